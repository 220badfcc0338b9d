"""Synthetic rows are valid, new and free of identifiers."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.settings import new_task

import telemend as tm
from telemend.data.surrogates import Surrogates

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
c = pl.col


def flows(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    sizes = [rng.integers(40, 41 + rng.integers(1400), 1 + rng.poisson(4)) for _ in range(rows)]
    proto = rng.choice(["tcp", "udp", "icmp"], rows, p=[0.6, 0.3, 0.1])
    starts = [datetime(2026, 1, 1) + timedelta(seconds=int(own)) for own in rng.integers(10**6, size=rows)]
    return pl.DataFrame(
        {
            "uid": [f"C{own:x}" for own in rng.integers(2**60, size=rows)],
            "src_ip": [f"10.0.0.{own}" for own in rng.zipf(2, rows) % 200],
            "user": rng.choice(["ann", "raj", "li"], rows),
            "note": [f"seen at gate {row}" for row in range(rows)],
            "start": starts,
            "proto": proto,
            "syns": (proto == "tcp") * rng.integers(1, 4, rows),
            "packets": [len(own) for own in sizes],
            "sent": [int(own.sum()) for own in sizes],
            "received": rng.poisson(np.exp(rng.normal(6, 1, rows))),
            "size_min": [int(own.min()) for own in sizes],
            "size_max": [int(own.max()) for own in sizes],
            "seconds": (rng.exponential(3, rows) * (rng.random(rows) > 0.1)).round(3),
            "window": pl.Series(rng.integers(100, 9000, rows)).set(pl.Series(proto != "tcp"), None),
        }
    ).with_columns(
        end=c("start") + pl.duration(seconds=c("seconds").ceil()),
        size_mean=c("sent") / c("packets"),
        total=c("sent") + c("received"),
        rate=c("sent") / c("seconds"),
    )


REAL = flows()
VALID = [
    c("size_min") <= c("size_mean"),
    c("size_mean") <= c("size_max"),
    c("total") == c("sent") + c("received"),
    (c("size_mean") - c("sent") / c("packets")).abs() < 1e-6,
    (c("proto") == "tcp") | (c("syns") == 0),
    c("window").is_null() == (c("proto") != "tcp"),
    c("rate").is_infinite() == (c("seconds") == 0),
    (c("seconds") - c("seconds").round(3)).abs() < 1e-12,
    c("start") <= c("end"),
    c("start").dt.microsecond() == 0,
    *(c(name).is_between(REAL[name].min(), REAL[name].max()) for name in ("start", "sent", "total", "size_mean")),
]


@cache
def fitted(name="cascade"):
    return new_task(name, "synth").fit(tm.Table(REAL, time="start"))


@pytest.mark.parametrize("name", ["cascade", "hvae", "vine"])
def test_rows_keep_what_holds_in_every_real_row(name):
    made = fitted(name).sample(1500).frame
    assert (made.schema, len(made)) == (REAL.schema, 1500)
    assert [str(rule) for rule in VALID if not made.select(rule.all()).item()] == []
    assert made["window"].null_count() / 1500 == pytest.approx(0.4, abs=0.12)
    assert made["rate"].is_infinite().mean() == pytest.approx(0.1, abs=0.07)


def test_identifiers_and_text_are_made_up_and_not_saved(tmp_path):
    made = fitted().sample(900).frame
    fitted().save(tmp_path / "model")
    kept = tm.load(tmp_path / "model").learner_.codec.levels
    for name in ("uid", "src_ip", "user", "note"):
        assert made[name].null_count() == 0 == kept[name].count()
        assert not set(made[name]) & set(REAL[name])
        assert made[name].n_unique() == pytest.approx(REAL[name].n_unique(), rel=0.35)
    assert REAL["uid"][0].encode() not in (tmp_path / "model").read_bytes()
    assert made["src_ip"].str.contains(r"^240\.\d+\.\d+\.\d+$").all()


def test_names_are_kept_when_typed_as_categories():
    made = tm.Synthesizer().fit(tm.Table(REAL, types={"user": "categorical"})).sample(50, {"user": "li"})
    assert set(made.frame["user"]) == {"li"}
    with pytest.raises(tm.InputError, match="make it categorical"):
        fitted().sample(5, {"user": "li"})


def test_rows_are_new():
    numbers = ["packets", "sent", "received", "seconds"]
    assert len(fitted().sample(1000).frame.join(REAL, on=numbers, how="semi")) < 20


@pytest.mark.parametrize("fixed", [{"proto": "icmp"}, {"total": 3000}, {"packets": 9, "proto": "udp"}, {"window": 500}])
def test_given_values_condition_the_rest(fixed):
    made = fitted().sample(300, fixed).frame
    assert all(made[name].to_list() == [value] * 300 for name, value in fixed.items())
    assert [str(rule) for rule in VALID if not made.select(rule.all()).item()] == []
    assert made["received"].n_unique() > 15
    assert "packets" not in fixed or made["sent"].mean() > 1.3 * REAL["sent"].mean()


def test_given_values_that_no_row_could_have_are_refused():
    with pytest.raises(tm.InputError, match="give values that real rows could have"):
        fitted().sample(10, {"size_min": 300, "size_max": 100})


def test_shares_still_add_up_and_rare_categories_stay_rare():
    rng = np.random.default_rng(0)
    shares = pl.DataFrame(100 * rng.dirichlet([3, 2, 1, 1], 3000), schema=list("abcd"), orient="row")
    real = shares.with_columns(pl.all().round(2), port=rng.zipf(1.3, 3000) % 60000)
    made = tm.Synthesizer().fit(tm.Table(real)).sample(3000).frame
    assert (abs(made.drop("port").sum_horizontal() - 100) < 0.021).all()
    assert set(made["port"]) <= set(real["port"])
    assert made["port"].n_unique() > 0.6 * real["port"].n_unique()


def test_a_rare_class_of_a_long_table_can_be_given(monkeypatch):
    monkeypatch.setattr("telemend.tasks.table.learner.MOST_ROWS", 300)
    rng = np.random.default_rng(0)
    real = pl.DataFrame({"x": np.r_[rng.normal(size=9997), 50, 51, 52], "label": ["a"] * 9997 + ["b"] * 3})
    assert tm.Synthesizer().fit(tm.Table(real)).sample(100, {"label": "b"}).frame["x"].median() > 30


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.one_of(
        st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1),
        st.lists(st.sampled_from(["synthetic-1", "synthetic-synthetic-2", "a", ""]), min_size=1),
        st.lists(st.sampled_from(["240.0.0.1", "241.0.0.2", "10.0.0.1"]), min_size=1),
    )
)
def test_no_surrogate_is_a_real_value(values):
    real = pl.Series(values)
    made = Surrogates.fit(real).draw(200, real.dtype, np.random.default_rng(0))
    assert (made.dtype, made.null_count()) == (real.dtype, 0)
    assert not set(made) & set(values)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 120), st.floats(0, 0.6), st.sampled_from([pl.Int16, pl.Float32, pl.UInt64]))
def test_any_small_table_keeps_its_types_and_ranges(seed, rows, holes, dtype):
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random((rows, 4)) < [0, holes, holes, 0], np.nan, rng.poisson([0.1, 3, 50, 900], (rows, 4)))
    real = pl.DataFrame(numbers, schema=list("abcd"), orient="row").fill_nan(None).cast(dtype)
    made = tm.Synthesizer(seed=seed).fit(tm.Table(real)).sample(40).frame
    assert made.schema == real.schema
    for own in real:
        assert all(own.min() <= value <= own.max() for value in made[own.name].drop_nulls())
        assert own.has_nulls() or not made[own.name].has_nulls()


def test_addresses_and_one_off_text_among_categories_are_made_up(tmp_path):
    real = pl.DataFrame(
        {
            "peer": ["-"] * 270 + ["10.1.2.3", "fe80::1cf4", "via 10.9.9.9:22"] * 10,
            "reply": ["all is as it should be"] * 260 + [f"bad password hunter{own} for ann" for own in range(40)],
            "agent": ["Chrome/120.0.0.0"] * 280 + [f"tool{own}" for own in range(20)],
            "contact": ["none"] * 300,
        }
    )
    real = pl.concat([real[:250]] * 4 + [real.with_columns(contact=pl.lit("ann@example.org"))])
    fit = tm.Synthesizer().fit(tm.Table(real))
    fit.save(tmp_path / "model")
    made, kept = fit.sample(3000).frame, tm.load(tmp_path / "model").learner_.codec.levels
    for frame in (made, kept):
        assert not any(own.str.contains(r"10\.|fe80|hunter|@").any() for own in frame.select(real.columns))
    assert (made["peer"] == "-").mean() == pytest.approx(0.977, abs=0.015)
    assert "all is as it should be" in made["reply"]
    assert set(made["agent"]) <= set(real["agent"])


def test_a_second_label_agrees_with_the_first_and_stays_no_feature():
    kinds = pl.Series(["normal"] * 200 + ["dos"] * 30 + ["scan"] * 20)
    real = tm.Table(REAL[:250].select("sent", attack_cat=kinds, label=kinds != "normal"))
    made = tm.Synthesizer().fit(real).sample(300)
    for frame in (made.frame, tm.augment(real).frame[250:]):
        assert {"dos", "scan"} <= set(frame["attack_cat"]) <= set(kinds)
        assert ((frame["attack_cat"] != "normal") == frame["label"]).all()
    assert made.features == real.features


def test_numbers_too_large_for_a_float_keep_their_ends():
    rng = np.random.default_rng(0)
    real = pl.DataFrame(
        {
            "limit": pl.Series([2**64 - 1] * 30 + rng.integers(9, size=90).tolist(), dtype=pl.UInt64),
            "steady": [2**60 + 1] * 120,
            "close": 2**60 + 1 + rng.integers(40, size=120),
            "most": np.where(rng.random(120) < 0.3, np.finfo(float).max, 1.5),
        }
    )
    fit = tm.Synthesizer().fit(tm.Table(real))
    made = fit.sample(200).frame
    assert all(real[own.name].min() <= own.min() and own.max() == real[own.name].max() for own in made)
    assert fit.sample(1, {"close": 2**60 + 3}).frame["close"][0] == 2**60 + 3


def test_rows_of_categories_repeat_real_ones_about_as_often_as_unseen_rows_do():
    rows = pl.DataFrame(np.random.default_rng(0).choice(list("abcd"), (1200, 6)))
    made = tm.Synthesizer().fit(tm.Table(rows[:600])).sample(600).frame
    ours, usual = (len(own.join(rows[:600], on=rows.columns, how="semi")) / 600 for own in (made, rows[600:]))
    assert ours < usual + 0.1


def test_many_small_levels_keep_to_each_other():
    real = pl.DataFrame({"vendor": [f"v{own % 50}" for own in range(250)]}).with_columns(product=c("vendor") + "p")
    made = tm.Synthesizer().fit(tm.Table(real)).sample(500).frame
    assert (made["product"] == made["vendor"] + "p").mean() > 0.95


def test_a_narrow_table_gives_new_numbers():
    real = pl.DataFrame({"delay": np.random.default_rng(0).normal(size=30_000)})
    assert not set(tm.Synthesizer().fit(tm.Table(real)).sample(200).frame["delay"]) & set(real["delay"])


def test_records_of_several_kinds_each_keep_their_own_fields():
    rng = np.random.default_rng(0)
    kinds = pl.Series("kind", rng.choice(["dns", "http", "flow"], 300))
    fields = {
        f"{kind}.{number}": pl.Series(rng.choice(["a", "b"], 300)).set(kinds != kind, None)
        for kind in ("dns", "http")
        for number in range(2)
    }
    made = tm.Synthesizer("genetic").fit(tm.Table(pl.DataFrame({"kind": kinds} | fields))).sample(300).frame
    assert all((made[name].is_not_null() == (made["kind"] == name[:-2])).all() for name in fields)
    assert made["kind"].value_counts()["count"].to_list() == pytest.approx([100] * 3, abs=40)


@pytest.mark.parametrize("pair", [("10.0.0.1", "10.0.0.2"), ("fe80::1", "fe80::2")])
def test_no_made_up_host_talks_to_itself(pair):
    real = REAL[:50].select("sent", src_ip=pl.lit(pair[0]), dst_ip=pl.lit(pair[1]))
    made = tm.Synthesizer().fit(tm.Table(real)).sample(20).frame
    assert (made["src_ip"] != made["dst_ip"]).all()
