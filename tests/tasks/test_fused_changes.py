"""Later data that was collected or fused otherwise than training's, on simulated services."""

from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import telemend as tm
from telemend.data.simulated_services import START, services
from telemend.tasks.fusion.windows import Windows

c, LATER = pl.col, START + timedelta(minutes=200)


@cache
def detector():
    return tm.Detector().fit(tm.fuse(services(200)[0]))


@cache
def sources():
    return services(60, [], 5, LATER)[0]


@cache
def frame():
    return tm.fuse(sources()).frame


def edited(edit, only=None):
    return {name: own.with_frame(edit(own.frame)) if only in (None, name) else own for name, own in sources().items()}


def minute(number):
    return LATER.replace(tzinfo=None) + timedelta(minutes=number)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda own: own.drop("^calls:status=.*$"), "lacks fields.*'calls:status'"),
        (lambda own: own.with_columns(c("calls:records").alias("calls:region=eu")), "these fields.*'calls:region'"),
        (lambda own: own.rename({"calls:status=ok": "calls:status=(other)"}), "other values.*'calls:status'"),
        (lambda own: own.rename({"metrics:memory_mb.mean": "metrics:memory_mb.rate"}), "memory_mb"),
    ],
)
def test_a_change_of_format_is_named_and_is_no_flood(edit, words):
    with pytest.warns(tm.TelemendWarning, match=words):
        assert detector().detect(edit(frame())).alarms.mean() < 0.03


def test_a_rare_new_field_is_evidence():
    later = frame().with_columns((5 * (pl.int_range(pl.len()) == 300)).alias("calls:exception=Timeout"))
    assert detector().detect(later).frame["alarm", "leading_column"].row(300) == (True, "calls:exception=Timeout")


def test_the_peers_of_a_lost_source_mislead_no_other():
    later = tm.fuse({name: own for name, own in services(150, [], 5, LATER)[0].items() if name != "metrics"})
    assert detector().detect(later).alarms.mean() < 0.02


def test_data_may_start_and_end_within_a_window():
    later = edited(lambda own: own.filter(c("time").is_between(minute(0.85), minute(20.1))))
    assert detector().detect(tm.fuse(later)).alarms.mean() < 0.03


def test_a_few_windows_of_another_length_are_refused():
    with pytest.raises(tm.InputError, match="60 s, not 300 s"):
        detector().detect(tm.fuse(sources(), every="5m"))


def test_a_replaced_service_is_news_for_a_few_windows():
    later = edited(lambda own: own.with_columns(c("^(service|caller)$").replace({"cart": "cart-2"})))
    with pytest.warns(tm.TelemendWarning, match="no source has a record of 'cart'"):
        found = detector().detect(tm.fuse(later))
    alarms = found.frame.filter(entity="gateway")["alarm"]
    assert alarms[0]
    assert alarms.tail(20).mean() < 0.15  # once the memory of it has faded


def test_a_service_that_falls_silent_in_every_source_is_listed():
    later = frame().filter((c("entity") != "mail") | ~c("time").is_between(minute(30), minute(39)))
    with pytest.warns(tm.TelemendWarning, match="'mail'"):
        assert detector().detect(later).missing.rows() == [("mail", minute(30), minute(39), 10)]
    assert detector().detect(frame()).missing.is_empty()


@pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
def test_a_source_that_was_empty_in_training_is_heard():
    alerts = pl.DataFrame({"time": [minute(30.5)] * 3, "service": "auth", "event": "rootkit"})
    alerts = tm.Events(alerts, time="time", by="service")
    train = tm.fuse({"metrics": services(200)[0]["metrics"], "ids": alerts.take(np.zeros(0, int))})
    found = tm.Detector().fit(train).detect(tm.fuse({"metrics": sources()["metrics"], "ids": alerts})).frame
    assert found.filter(entity="auth")["alarm", "leading_column"].row(30) == (True, "ids:event=rootkit")


def test_a_link_is_judged_where_the_entity_has_no_records_of_its_own():
    """As at a server, whose flows are all under its clients' names."""
    counts = np.random.default_rng(0).poisson(50, (2, 400))
    counts[0, 350] = 0
    times = pl.Series([minute(at) for at in range(400)])
    links = pl.DataFrame(
        {"time": times, "entity": "db", "f:records": 0, "f:caller=a": counts[0], "f:caller=b": counts[1]}
    )
    worst = tm.Detector().fit(links[:300]).detect(links[300:]).worst(1)
    leading = worst["columns"][0][0]
    assert (worst["start"][0], leading["name"], leading["seen"]) == (minute(350), "f:caller=a", "0")
    windows = Windows.of(tm.Table(links, time="time", by="entity"))
    assert (windows.wholes(windows.values, np.arange(3))[:, 1] == counts.sum(axis=0)).all()


@pytest.mark.parametrize("errors", [18, 5000])
def test_an_explanation_gives_the_news_and_not_its_mirror_image(errors):
    row = frame().with_row_index().filter(entity="gateway", time=minute(30))["index"][0]
    names, here = ["calls:status=error", "calls:records"], pl.int_range(pl.len()) == row
    found = detector().detect(frame().with_columns(c(names) + errors * here))
    named = [own["name"] for own in found.explain(np.array([row]))[0]]
    assert "calls:status=error" in named
    assert "calls:status=ok" not in named
    assert found.blame["calls:status=ok"][row] < found.blame["calls:status=error"][row] / 10
    assert found.expected(np.array([row]))["calls:status=ok"][0] < 1000


def test_the_quiet_windows_of_a_sparse_source_are_not_taken_as_cut_short():
    times = pl.Series([minute(3 * at) for at in range(100)])
    sparse = pl.DataFrame({"time": times, "entity": "a", "ids:records": [0, 3] * 50})
    found = tm.Detector().fit(sparse).detect(sparse)
    assert not np.isnan(found.history.deviations(found.windows)).any()
