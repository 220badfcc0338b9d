"""Detection in fused tables, on simulated sources."""

from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from models.settings import fused, new_task
from polars.testing import assert_frame_equal
from tasks.loaded import loaded_hosts

import telemend as tm
from telemend.data.simulated_accounts import START as MONDAY
from telemend.data.simulated_accounts import accounts
from telemend.data.simulated_services import FAULTS, START, services
from telemend.models import registry

c, ROW = pl.col, pl.int_range(pl.len())
MODELS = registry.model_names("fused", "detect")


TRAIN, LATER = loaded_hosts(), loaded_hosts(200, 1, 300)
HERE = ROW == 501  # host b


@cache
def fitted(name="accord"):
    return new_task(name, "detect").fit(fused(TRAIN))


def changed(frame, where, **columns):
    return frame.with_columns(pl.when(where).then(value).otherwise(name).alias(name) for name, value in columns.items())


def with_panics(frame):
    return frame.with_columns(pl.when(HERE).then(30).otherwise(0).alias("logs:level=PANIC"))


@pytest.mark.parametrize("name", MODELS)
def test_every_model_finds_a_new_kind_of_event_and_blames_it(name, tmp_path):
    later = fused(with_panics(LATER))
    found = fitted(name).detect(later)
    assert found.p_values[501] < (0.05 if name == "fused-decisions" else 0.01)  # whose sources' p-values level off
    assert found.alarms.mean() < 0.06
    assert found.frame["leading_column"][501] == "logs:level=PANIC"
    assert np.allclose(found.blame.sum_horizontal(), found.scores, rtol=1e-3, atol=1e-4)
    fitted(name).save(tmp_path / "model")
    assert_frame_equal(tm.load(tmp_path / "model").detect(later).incidents, found.incidents)


@pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
@pytest.mark.parametrize("name", MODELS)
def test_every_model_takes_tiny_and_wild_tables(name):
    wild = changed(LATER[:60], ROW % 7 == 0, **{"metrics:cpu.mean": np.inf, "flows:records": None})
    for rows in (1, 12):
        found = new_task(name, "detect").fit(fused(wild[:rows])).detect(fused(wild))
        assert np.isfinite(found.scores).all()
        assert len(found.incidents) == found.incident_count


@pytest.mark.parametrize("name", ["accord", "hvae"])
def test_it_catches_a_combination_that_no_source_shows_alone(name):
    """In twenty windows the flows are those of a busy time, and the rest those of a quiet one."""
    own = LATER.with_row_index("row").filter(entity="c").sort("metrics:cpu.mean")
    quiet, busy = own[10:30], own[-30:-10]
    later = LATER.with_columns(LATER["flows:records"].clone().scatter(quiet["row"], busy["flows:records"]))
    rows = quiet["row"].to_numpy()
    found = fitted(name).detect(fused(later))
    assert found.alarms[rows].mean() >= 0.9
    for source in ("logs", "flows", "metrics"):
        keep = c("time", "entity", f"^{source}:.*$")
        alone = tm.Detector().fit(fused(TRAIN.select(keep))).detect(fused(later.select(keep)))
        assert alone.alarms[rows].mean() <= 0.15


def test_the_budget_holds_whatever_source_is_lost():
    for lost in ("none", "logs", "flows", "metrics"):
        assert fitted().detect(fused(LATER.drop(f"^{lost}:.*$"))).alarms.mean() < 0.03


def test_an_entity_is_judged_by_its_own_past_and_a_new_one_by_its_peers():
    swapped = LATER.with_columns(c("entity").replace({"a": "e", "e": "a", "c": "new"}))
    with pytest.warns(tm.TelemendWarning, match="no source has a record of 'c'"):
        verdicts = dict(fitted().detect(fused(swapped)).per_entity["entity", "alarm"].rows())
    assert verdicts == {"a": True, "e": True, "b": False, "d": False, "new": False}


def test_an_entity_that_does_not_follow_its_peers_stands_out():
    rng = np.random.default_rng(0)
    load = np.exp(rng.normal(size=500)).repeat(5)
    frame = loaded_hosts(500).select("time", "entity", pl.Series("flows:records", rng.poisson(500 * load)))
    row = 1500 + int(np.flatnonzero((load[1500:] > 2) & (load[1500:] < 3))[0])
    later = changed(frame, row == ROW, **{"flows:records": 200})[1500:]
    assert tm.Detector().fit(fused(frame[:1500])).detect(fused(later)).scores.argmax() == row - 1500


def test_a_source_that_never_mentions_a_known_entity_is_silent():
    gone = changed(LATER, c("entity") == "d", **dict.fromkeys(LATER.columns[2:5]))
    worst = fitted().detect(fused(gone)).worst(1).row(0, named=True)
    assert (worst["entity"], worst["columns"][0]["name"], worst["columns"][0]["seen"]) == ("d", "logs:records", "0")


def test_a_wide_noisy_source_does_not_drown_a_small_one():
    def widened(frame, seed):
        noise = np.random.default_rng(seed).lognormal(size=(300, len(frame)))
        return frame.with_columns(**{"wide:records": 1} | {f"wide:x{at}.mean": own for at, own in enumerate(noise)})

    later = changed(LATER, HERE, **{"metrics:cpu.mean": 60})
    found = tm.Detector().fit(fused(widened(TRAIN, 1))).detect(fused(widened(later, 2)))
    assert found.worst(1)["sources"][0][0]["name"] == "metrics"
    assert found.alarms[501]


def test_a_fault_in_the_training_data_does_not_vouch_for_itself():
    frame = TRAIN.with_columns((20 * (ROW.is_between(600, 650) & (c("entity") == "b"))).alias("logs:level=PANIC"))
    worst = tm.Detector().fit(frame).detect(frame).worst(1).row(0, named=True)
    assert (worst["entity"], worst["columns"][0]["name"], worst["columns"][0]["expected"]) == (
        "b",
        "logs:level=PANIC",
        "0",
    )


def test_a_score_uses_no_later_window_and_no_order_of_rows():
    """But for the last window's, which may be cut short."""
    later = with_panics(LATER)
    whole = fitted().detect(fused(later)).scores
    assert np.allclose(fitted().detect(fused(later[:600])).scores[:595], whole[:595], atol=1e-4)
    assert np.allclose(fitted().detect(fused(later.reverse())).scores[::-1], whole, atol=1e-4)


def test_a_narrower_template_is_not_new():
    train, later = (
        own.rename({"logs:level=WARN": f"logs:message=slow reply from {word}"})
        for own, word in ((TRAIN, "<*>"), (LATER, "bob"))
    )
    assert np.allclose(tm.Detector().fit(train).detect(later).scores, fitted().detect(LATER).scores, atol=1e-3)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (LATER.filter(c("time").dt.minute() % 5 == 0), "windows of 60 s, not 300 s"),
        (LATER.rename(lambda name: name.replace("s:", "z:")), "this has none"),
        (LATER.clear(), "no rows"),
        (tm.Table(LATER["entity", "metrics:cpu.mean"]), "shape 'fused'"),
    ],
)
def test_mistakes_are_named(later, message):
    with pytest.raises(tm.InputError, match=message):
        fitted().detect(later)


@cache
def service_detector():
    return tm.Detector().fit(tm.fuse(services(300)[0], every="1m"))


@pytest.mark.parametrize("kind", FAULTS)
def test_the_faulty_service_ranks_first(kind):
    sources, truth = services(90, [kind], 1, START + timedelta(minutes=300))
    found, (_, entity, start, end) = service_detector().detect(tm.fuse(sources, every="1m")), truth.row(0)
    during = found.frame.filter("alarm", c("time").is_between(start, end, "left")).sort("score", descending=True)
    # These spans have no client side, so the caller's own time takes in the slow way too.
    assert entity in during["entity"].unique(maintain_order=True)[: 2 if kind == "slow link" else 1]
    rank = found.incidents.filter(entity=entity)["rank"][0]
    assert sum(map(len, found.records(rank).values())) > 0


def test_three_sources_together_reveal_a_misused_account():
    (usual, _, aliases), (later, truth, _) = accounts(14), accounts(7, True, 1, MONDAY + timedelta(days=14))
    train, test = (tm.fuse(own, every="1h", entities=aliases) for own in (usual, later))
    worst = tm.Detector().fit(train).detect(test).worst(1).row(0, named=True)
    assert worst["entity"] == truth["entity"][0]
    assert min(own["share"] for own in worst["sources"]) > 0.1
