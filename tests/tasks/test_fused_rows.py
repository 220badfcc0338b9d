"""Filling and synthesizing fused tables, on simulated hosts."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.support.errors import InputError, TelemendWarning
from telemend.tasks.fusion import margins
from telemend.tasks.fusion.sums import apportioned

HOSTS = {"web": (30, ["GET", "POST"]), "db": (2, ["SELECT", "INSERT", "GET"]), "cache": (200, ["HIT", "MISS"])}
CALLS, WINDOWS = cs.starts_with("calls:"), 120


def table(frame):
    return tm.Table(frame, time="time", by="entity")


@pytest.fixture(scope="module")
def real():
    """A host's calls follow its load. The router has none."""
    rng, calls, metrics = np.random.default_rng(0), [], []
    for host, (rate, kinds) in (HOSTS | {"router": (0, ["none"])}).items():
        load, minutes = rng.gamma(2, 0.5, WINDOWS), np.arange(WINDOWS) * 60_000 + 1_699_999_980_000
        times = minutes.repeat(rng.poisson(rate * load))
        rows = {"time": times, "op": rng.choice(kinds, len(times)), "duration": rng.lognormal(0, 1, len(times))}
        calls.append(pl.DataFrame(rows).with_columns(host=pl.lit(host)))
        metrics.append(pl.DataFrame({"time": minutes, "cpu": load * (5 + rate) + rng.random(WINDOWS), "host": host}))
    calls, metrics = (pl.concat(own).with_columns(pl.from_epoch("time", "ms")) for own in (calls, metrics))
    sources = {
        "calls": tm.Events(calls, event="op", time="time", by="host"),
        "metrics": tm.Series(metrics, time="time", by="host"),
    }
    return tm.fuse(sources).frame.drop(cs.ends_with(":lines"))


@pytest.fixture(scope="module", params=[None, tm.models.HVAE(iterations=150, widths=(32, 32))], ids=["auto", "hvae"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def split(real):
    late = pl.col("time") > real["time"].quantile(0.75)
    return real.filter(~late), real.filter(
        late & (pl.col("entity") != "router") & pl.col("calls:records").is_not_null()
    )


@pytest.fixture(scope="module")
def filler(split, model):
    return tm.Filler(model).fit(table(split[0]))


def without_calls(frame):
    return frame.with_columns(pl.when(False).then(CALLS).name.keep())


def assert_tied(frame):
    frame = frame.filter(pl.col("calls:records").is_not_null())
    records = frame["calls:records"]
    assert frame.select(cs.starts_with("calls:op=")).sum_horizontal().equals(records, check_names=False)
    assert (frame["calls:duration.p95"].is_null() == (records == 0)).all()
    assert (frame["calls:duration.median"] <= frame["calls:duration.p95"]).all()
    assert (frame["calls:duration.p95"] <= frame["calls:duration.max"]).all()
    assert (frame["calls:duration.median"] == frame["calls:duration.max"]).filter(records == 1).all()


def test_an_absent_source_is_filled_from_the_entity_and_the_other_source(filler, split):
    train, truth = split
    filled = filler.fill(table(without_calls(truth)))
    medians = truth.join(
        train.group_by("entity").agg(usual=pl.median("calls:records")), on="entity", maintain_order="left"
    )
    errors = [(own - truth["calls:records"]).abs().mean() for own in (filled.frame["calls:records"], medians["usual"])]
    assert errors[0] < 0.5 * errors[1]
    assert filled.frame.schema == truth.schema
    assert filled.frame.drop(CALLS).equals(truth.drop(CALLS))
    assert filled.frame.filter(entity="web")["calls:op=HIT"].sum() == 0
    for frame in (filled.frame, *filled.draw(2)):
        assert not frame["calls:records"].has_nulls()
        assert_tied(frame)
    low, high = (own["calls:records"] for own in filled.interval(0.9))
    assert truth["calls:records"].is_between(low, high).mean() > 0.7
    assert "calls:records_low" in filled.marked(0.9).columns


def test_nulls_without_meaning_stay(filler, real):
    assert real.filter(pl.col("calls:records") == 0)["calls:duration.p95"].has_nulls()
    with pytest.warns(TelemendWarning, match="never had these sources.*calls"):
        filled = filler.fill(table(real))
    kept = pl.col("calls:records").is_not_null() | (pl.col("entity") == "router")
    assert filled.frame.filter(real.select(kept).to_series()).equals(real.filter(kept))


def test_one_lost_count_is_what_the_others_leave(filler, split):
    for name in ("calls:op=GET", "calls:records"):
        holed = split[1].with_columns(pl.when(False).then(name).name.keep())
        assert filler.fill(table(holed)).frame.equals(split[1])


def test_later_tables_may_have_other_columns_and_entities(filler, split, tmp_path):
    truth = split[1].filter(entity="web").with_columns(entity=pl.lit("web-2"))
    later = (
        without_calls(truth)
        .drop("calls:op=POST", "calls:op=HIT")
        .with_columns(**{"calls:op=PUT": pl.lit(None, pl.Int32)})
    )
    filler.save(tmp_path / "model")
    filled = tm.load(tmp_path / "model").fill(table(later)).frame
    assert filled.equals(filler.fill(table(later)).frame)
    assert_tied(filled)
    assert filled["calls:op=POST"].sum() > 0 == filled["calls:op=HIT"].sum() == filled["calls:op=PUT"].abs().sum()
    with pytest.raises(InputError, match="fused table of 'calls"):
        filler.fill(tm.Table(pl.DataFrame({"x": [1.0, None]})))


def test_synthetic_rows_are_those_of_made_up_entities_on_the_grid(real, model, tmp_path):
    synthesizer = tm.Synthesizer(model).fit(table(real))
    made = synthesizer.sample(2 * len(real)).frame
    assert made.schema == real.schema
    assert len(made) == 2 * len(real) == made.n_unique(["time", "entity"])
    assert (made["time"].dt.truncate("1m") == made["time"]).all()
    assert not set(made["entity"]) & set(real["entity"])
    assert made["entity"].n_unique() == 8
    assert_tied(made)
    absent = made.filter(pl.col("calls:records").is_null())
    assert sum(absent.select(CALLS).count().row(0)) == 0 < len(absent)
    for own in made.filter(pl.col("calls:records") > 0).partition_by("entity"):
        used = {name.partition("=")[2] for name in own.columns if "=" in name and own[name].sum()}
        rate = next(rate for rate, kinds in HOSTS.values() if set(kinds) == used)
        assert 0.6 * rate < own["calls:records"].mean() < 1.6 * rate
        assert rate < 10 or own.select(pl.corr("calls:records", "metrics:cpu.mean", method="spearman")).item() > 0.6
    synthesizer.save(tmp_path / "model")
    assert b"router" not in (tmp_path / "model").read_bytes()
    assert tm.load(tmp_path / "model").sample(len(made)).frame.equals(made)
    with pytest.raises(InputError, match="cannot be given"):
        synthesizer.sample(5, given={"calls:records": 3})


def test_entities_with_few_rows_are_not_given_back(real):
    rare = real.with_columns(entity=pl.int_range(pl.len()).cast(pl.String), label=pl.col("metrics:cpu.mean") > 50)
    made = tm.Synthesizer().fit(table(rare)).sample(300, given={"label": True}).frame
    assert made["label"].all()
    assert made["metrics:cpu.mean"].median() > 50
    assert made.join(real, on=["metrics:cpu.mean", "calls:duration.median"]).height < 15


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**9), st.lists(st.floats(0, 1e6), min_size=1, max_size=9), st.booleans())
def test_apportioned_counts_add_up_and_stay_near_their_shares(total, weights, randomly):
    weights = np.array([[*weights, 1e-3, 0]])
    counts = apportioned(np.array([total]), weights, np.random.default_rng(total) if randomly else None)
    assert counts.sum() == total
    assert counts[0, -1] == 0
    assert (abs(counts - total * weights / weights.sum()) <= 1).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5) | st.integers(0, 1000)), min_size=1, max_size=60))
def test_scores_lead_back_to_their_values(rows):
    owners, values = np.array(rows).T
    values = values[:, None].astype(float)
    knots = margins.knots_of(values, owners, 3)
    assert np.allclose(margins.values_of(margins.scores_of(values, owners, knots), owners, knots), values, atol=0.05)


@pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
def test_no_column_of_a_sample_names_a_real_entity_or_address(real, tmp_path):
    names = {"GET": "caller=db", "HIT": "op=hit in cache, as usual", "POST": "op=from 192.168.7.9"}
    real = table(real.rename({f"calls:op={old}": f"calls:{new}" for old, new in names.items()}))
    synthesizer = tm.Synthesizer().fit(real)
    made = synthesizer.sample(len(real)).frame
    synthesizer.save(tmp_path / "model")
    for secret in ("=db", "in cache", "192.168"):
        assert secret not in " ".join(made.columns)
        assert secret.encode() not in (tmp_path / "model").read_bytes()
    database = made.filter(pl.col("calls:op=SELECT") > 0)["entity"].unique().item()
    assert f"calls:caller={database}" in made.columns
    assert not any("Only the synthetic" in note for note in tm.evaluate.synth(real, synthetic=made).notes)


def test_a_filler_refuses_shorter_windows(real):
    hourly = real.with_columns(pl.col("time").min() + (pl.col("time") - pl.col("time").min()) * 60)
    with pytest.raises(InputError, match="3600 s, not 60 s"):
        tm.Filler().fit(table(hourly)).fill(table(real))
