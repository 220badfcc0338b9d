import re
import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from report.results import charts, metrics
from report.tables import days, findings, holed, imputation, pairs, retimed, small_vae

import telemend as tm
from telemend.report import Comparison, latent, write
from telemend.report.buckets import Grid
from telemend.report.scale import Scale


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def figures(path):
    return {figure["title"]: figure for group in charts(path)[0]["groups"] for figure in group["figures"]}


def panels(view):
    return {panel["title"]: panel for panel in view["panels"]}


def text(path):
    page = path.read_text(encoding="utf-8")
    return " ".join(re.sub("<[^>]*>", " ", page[page.index("<main>") : page.index("<script")]).split())


def test_findings_count_every_row_and_list_the_worst_without_explaining_all(path):
    found = replace(findings())
    write(path, found)
    assert "incidents" not in vars(found)
    worst, overview = found.worst(1).row(0, named=True), panels(charts(path)[0]["views"][0])
    assert "{name} seen {seen}, expected {expected}".format(**worst["columns"][0]) in text(path)
    for counts in (overview["Rows"]["counts"], figures(path)["Scores"]["counts"]):
        assert np.nansum(counts["alarm"]) == found.alarms.sum()
        assert np.nansum(counts["no alarm"]) == (~found.alarms).sum()
    assert np.nanmax(overview["Highest score"]["score"]) == pytest.approx(found.scores.max())
    assert overview["Score by entity"]["names"][:2] == found.per_entity.sort("score")["src_ip"][:-3:-1].to_list()
    blame, leading = figures(path)["Blame by incident"], worst["columns"][0]
    assert blame["cells"][blame["rows"].index(leading["name"])][0] == pytest.approx(leading["share"], 1e-4)
    assert any(f"row {worst['peak_row']:,}," in own for own in figures(path)["Latent map"]["points"]["alarm"]["text"])


def test_many_rows_hosts_and_alarms_stay_small_and_the_page_says_what_it_left_out(path):
    frame = pairs(40_000).with_columns(host=pl.int_range(pl.len()) % 5000, ts=pl.int_range(pl.len()))
    table = tm.Table(frame, time="ts", by="host")
    write(path, tm.Detector(false_alarms=0.1).fit(table.take(np.arange(500))).detect(table))
    assert path.stat().st_size < 7e6
    for note in ("The worst 100 of", "The worst 20 of 5,000 entities", "of 40,000 rows, sampled"):
        assert note in text(path)


def test_rows_without_a_sound_time_do_not_squeeze_the_timeline(path):
    write(path, retimed(findings().data.frame["time"].clone().scatter([0, 1], [None, datetime(1970, 1, 1)])))
    assert np.ptp(charts(path)[0]["views"][0]["x"]) < 9 * 3600e3
    assert "The timeline leaves out 2 rows" in text(path)


@pytest.mark.parametrize("rows", [0, 1])
def test_no_alarms_and_no_holes(path, rows):
    table = days()[0].take(np.arange(300))
    part = table.take(np.arange(rows))
    write(path, replace(tm.Detector(false_alarms=0.1).fit(table).detect(part), threshold=1e9))
    assert "No incidents were found" in text(path)
    write(path, tm.Filler().fit(table).fill(part))
    assert "No cells were filled" in text(path)


def test_an_imputation_keeps_guesses_apart_and_gives_their_doubt(path):
    high = np.flatnonzero(pairs()["x"] > 0)
    filled = imputation(holed(tm.Table(pairs()), y=high[:60].tolist(), side=high[60:90].tolist()))
    write(path, filled)
    y, side = figures(path)["y"], figures(path)["side"]
    assert y["shares"]["filled"][y["bins"] < -0.5].sum() == 0 < y["shares"]["recorded"][y["bins"] < -0.5].sum()
    assert side["shares"]["filled"][side["levels"].index("high")] > 0.9
    low, top = (edge["y"].gather(high[:60]) for edge in filled.interval(0.9))
    assert f"y 60 10% {(top - low).median():.3g} " in text(path)
    assert "Latent map" not in figures(path)


def test_a_vae_adds_its_latent_map_and_sample_sizes(path, monkeypatch):
    monkeypatch.setattr(latent, "MOST_WEIGHED", 10)
    write(path, imputation(holed(tm.Table(pairs(200)), y=[3, 4]), small_vae()))
    marked = figures(path)["Latent map"]["points"]["filled"]["text"]
    assert [own.split(",")[0] for own in marked] == ["row 3", "row 4"]
    sizes = figures(path)["Effective sample size (ESS)"]
    assert sizes["shares"]["rows"].sum() == pytest.approx(1)
    assert 0 < sizes["mark"]["at"] <= 1


def test_a_comparison_puts_the_least_alike_first_and_shows_lost_correlation(path):
    made = pairs().with_columns(pl.col("y").shuffle(0), side=pl.lit("high"))
    write(path, Comparison(tm.Table(pairs()), tm.Table(made)))
    drawn = figures(path)
    assert list(drawn) == ["Real", "Synthetic", "Synthetic minus real", "Projection", "side", "x", "y"]
    assert drawn["side"]["distance"] == pytest.approx((pairs()["side"] == "low").mean())
    assert drawn["y"]["distance"] == 0
    assert drawn["Synthetic minus real"]["cells"][0][1] < -0.75
    assert drawn["Real"]["cells"][0][1] > 0.95 > 0.2 > abs(drawn["Synthetic"]["cells"][0][1])


@pytest.mark.parametrize("other", [tm.Series(metrics(5)), tm.Table(pairs(0)), tm.Table(pairs().cast(pl.String))])
def test_unlike_things_are_not_compared(path, other):
    with pytest.raises(tm.InputError):
        write(path, Comparison(tm.Table(pairs()), other))


def test_only_heavy_tails_get_a_logarithmic_scale():
    normal = np.random.default_rng(0).normal(size=1000)
    assert Scale.of(normal).unit is Scale.of(np.zeros(3)).unit is Scale.of(1e9 + normal).unit is None
    scale = Scale.of(np.r_[0, 1e-15 * np.exp(4 * normal)])
    assert 1 < np.median(scale.place(1e-15 * np.exp(4 * normal))) < 10
    assert scale.chart["ticks"][0] == 0
    assert 3 <= len(scale.chart["ticks"]) <= 6


def test_a_grid_has_equal_steps_and_leaves_empty_ones_blank():
    grid = Grid(np.array([0, 0.1, 3, 4.0]), 5, 1e-9)
    assert grid.x.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(grid.total(np.array([True, True, False, True])), [2, np.nan, np.nan, 0, 1])


def test_the_report_imports_nothing_heavy():
    script = "import sys, telemend.report; print(sorted({'numba', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_rows_that_hold_only_the_condition_claim_no_sample_size(path):
    table, model = tm.Table(pairs(200)["x", "y"]), tm.models.CVAE(given=["x"], widths=(16,), iterations=20)
    write(path, tm.Filler(model).fit(table).fill(holed(table, y=range(200))))
    assert list(figures(path)) == ["y", "Latent map"]
