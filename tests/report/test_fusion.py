from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from report.results import charts
from report.test_browser import COLUMN, HOST, SHORT, Page
from report.test_tables import panels, text

import telemend as tm
from telemend.data.simulated_services import START, services
from telemend.report import write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@cache
def detector():
    return tm.Detector().fit(tm.fuse(services(90)[0]))


@cache
def errors():
    """Errors in one service, and no metrics in the three minutes before them."""
    sources, truth = services(40, ["errors"], 1, START + timedelta(days=1))
    _, entity, start, _ = truth.row(0)
    is_lost = pl.col("time").is_between(start - timedelta(minutes=3), start, "left")
    sources["metrics"] = sources["metrics"].with_frame(sources["metrics"].frame.filter(~is_lost))
    return sources, entity


def test_an_incident_draws_each_source_with_its_part_its_columns_and_its_absence(path):
    found = detector().detect(tm.fuse(errors()[0]))
    write(path, found)
    page, worst = charts(path)[0], found.worst(1).row(0, named=True)
    view = page["views"][page["incidents"][0]["view"]]
    drawn, times = panels(view), found.data.frame["time"].dt.epoch("ms")
    rows = np.flatnonzero((found.data.frame["entity"] == worst["entity"]) & times.is_in(view["x"].astype(int)))
    for source in ("logs", "calls", "metrics"):
        part = drawn[f"{source}: its part of the score"]
        assert part["part"] == pytest.approx(found.by_source[source].to_numpy()[rows], rel=1e-5, abs=1e-6)
        assert part["absent"].sum() == 3 * (source == "metrics")
    name = worst["columns"][0]["name"]
    assert drawn[name]["lines"]["seen"]["high"] == pytest.approx(found.data.frame[name].to_numpy()[rows], rel=1e-5)
    assert drawn[name]["lines"]["expected"]["high"] == pytest.approx(found.expected(rows)[name].to_numpy(), rel=1e-5)
    assert panels(page["views"][0])["Absent"]["names"] == ["metrics"]
    assert page["views"][1]["name"] == found.per_entity.sort("score")["entity"][-1]


def test_the_quoted_records_are_those_that_were_blamed(path):
    write(path, detector().detect(tm.fuse(errors()[0])))
    first = text(path).partition("Records of incident 1")[2].partition("Records of incident 2")[0]
    assert first.count("could not complete transaction") == 4
    assert " ok " not in first


def test_a_table_from_a_file_has_lines_and_no_records(path, tmp_path):
    sources = errors()[0]
    sources["logs"].frame.write_csv(tmp_path / "shop.csv")
    logs = tm.read(tmp_path / "shop.csv", event="message", time="time", by="service")
    table = tm.fuse(sources | {"logs": logs})
    write(path, detector().detect(tm.Table(table.frame, time="time", by="entity")))
    assert "shop.csv:" in text(path)
    assert "Records of incident" not in text(path)


def test_a_lost_source_and_a_single_row(path):
    table = tm.fuse({"calls": errors()[0]["calls"]})
    for data in (table, table.take(np.arange(1))):
        write(path, found := detector().detect(data))
        assert len(charts(path)[0]["incidents"]) == found.incident_count
        assert np.nanmax(charts(path)[0]["views"][0]["panels"][0]["score"]) == pytest.approx(found.scores.max())


def test_the_page_opens_on_the_worst_incident_and_users_text_stays_text(browser, path):
    def renamed(sources):
        names = {"logs": SHORT, "calls": HOST, "metrics": "metrics"}
        frames = {
            name: own.frame.with_columns(pl.col("service").replace(errors()[1], HOST)) for name, own in sources.items()
        }
        frames["logs"] = frames["logs"].with_columns(pl.col("level").replace("ERROR", COLUMN))
        return tm.fuse({names[name]: own.with_frame(frames[name]) for name, own in sources.items()})

    write(path, tm.Detector().fit(renamed(services(60)[0])).detect(renamed(errors()[0])))
    page, shown = Page(browser, path), ".records:not([hidden]) h3"
    assert page.texts(".viewer h3") == [f"Incident 1 on {HOST}"]
    assert f"{SHORT}: its part of the score" in page.texts(".viewer .annotation-text")
    assert "source absent" in page.texts(".viewer .legendtext")
    assert COLUMN in page.texts(".records td")
    assert page.texts(shown) == ["Records of incident 1"]
    page.click(".incidents tbody tr:nth-child(2)")
    assert page.texts(shown) == ["Records of incident 2"]
    page.click(".viewer button")
    assert (page.texts(".viewer h3"), page.texts(shown)) == (["All 10 entities"], [])
    assert page.run("return [window.ran, document.querySelectorAll('main img').length]") == [None, 0]
    assert page.complaints() == []
