"""New event sequences: their shape, their coherence, and what they must not repeat. All data here is simulated."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.data.simulated_trace import server_trace, with_losses
from telemend.data.vocabulary import Vocabulary
from telemend.measures.copying import copied_runs
from telemend.support.errors import InputError
from telemend.tasks import model_file

pytestmark = pytest.mark.filterwarnings("ignore:only .* events to learn from")
START = 1_772_409_600 * 10**9 + 1


def visits(count=150, seed=0):
    """Logins, then a random mix of steps, then a logout. Only attacks delete."""
    rng, rows = np.random.default_rng(seed), []
    for visit in range(count):
        attack, now = visit % 5 == 0, START + visit * 10**10
        steps = rng.choice(["read", "list", "stat", "delete" if attack else "write"], rng.integers(50, 90))
        for step in ["login", *map(str, steps), "logout"]:
            now += int(rng.integers(1000, 2000)) * (100 if step == "logout" else 1)
            sent = int(rng.integers(1, 500)) if step == "read" else None
            rows.append(
                {"visit": f"v{visit}", "time": now, "event": step, "label": "attack" if attack else "normal"}
                | {"sent": sent, "twice": sent and 2 * sent, "zone": "abc"[visit % 3], "tid": 4000 + visit}
                | {
                    "user": ["alice", "bob"][visit % 2],
                    "peer": f"10.1.0.{visit % 3}",
                    "ticket": "qz" + "xyzw"[visit % 4] * (visit + 1),
                }
                | {"note": f"secret words number {rng.integers(3)}", "ret": 2**46 + visit if step == "stat" else -2}
            )
    return tm.Events(
        pl.DataFrame(rows, infer_schema_length=None),
        by="visit",
        time="time",
        time_unit="ns",
        label="label",
        thread="tid",
    )


def sessions(events):
    return events.frame.group_by(events.by, maintain_order=True).agg(events.event)[events.event].to_list()


def coded(events):
    return [np.array([sum(map(ord, name)) for name in session]) for session in sessions(events)]


@pytest.fixture(scope="module")
def real():
    return visits()


@pytest.fixture(scope="module")
def fitted(real):
    return tm.Synthesizer().fit(real)


@pytest.fixture(scope="module")
def made(fitted):
    return fitted.sample(300)


def test_sessions_start_end_and_last_like_real_ones(real, made):
    assert made.frame.schema == real.frame.schema
    assert set(made.frame["visit"]) == set(map(str, range(300)))
    assert all(own[0] == "login" and own[-1] == "logout" and own.count("login") == 1 for own in sessions(made))
    assert len(made) / 300 == pytest.approx(len(real) / 150, rel=0.05)


def test_what_no_two_real_sessions_share_is_not_repeated(real, made):
    assert copied_runs(coded(made), coded(real), 45).mean() < 0.01
    assert copied_runs(coded(made), coded(real), None).sum() == 0


def test_short_sessions_repeat_as_often_as_unseen_ones_and_keep_their_counts():
    def blocks(count, seed):
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(list("aaabbbccc")) if rng.random() < 0.3 else "abcabcabc" for _ in range(count)]
        return tm.Events(pl.DataFrame({"event": [["open", *map(str, own), "close"] for own in orders]}))

    train = blocks(1500, 0)
    made = tm.Synthesizer().fit(train).sample(1500)
    usual = copied_runs(coded(blocks(1500, 1)), coded(train), None).mean()
    assert copied_runs(coded(made), coded(train), None).mean() == pytest.approx(usual, abs=0.04)
    assert np.mean([sorted(own[1:-1]) == list("aaabbbccc") for own in sessions(made)]) > 0.95


def test_arguments_fit_their_event_and_session(made):
    frame = made.frame
    assert (frame["sent"].is_not_null() == (frame["event"] == "read")).all()
    assert (frame["twice"] == 2 * frame["sent"]).all()
    constants = frame.group_by("visit").agg(pl.col("zone", "user", "peer", "tid", "label", "ticket").n_unique())
    assert constants.drop("visit").max().row(0) == (1,) * 6
    assert (frame["tid"].n_unique(), frame["ticket"].n_unique(), frame["user"].n_unique()) == (300, 300, 2)
    assert set(frame["zone"]) == set("abc")


def test_waits_are_like_the_real_ones_but_new(real, made):
    waits = made.frame.select("event", wait=pl.col("time").diff().over("visit")).drop_nulls()
    assert waits.filter(event="logout")["wait"].is_between(100_000, 200_000).all()
    assert waits.filter(pl.col("event") != "logout")["wait"].is_between(1000, 2000).all()
    assert made.frame["time"].is_in(real.frame["time"].implode()).mean() < 0.05


def test_identifiers_are_in_neither_the_sample_nor_the_file(real, fitted, made, tmp_path):
    fitted.save(tmp_path / "model")
    parts = model_file.read(tmp_path / "model")["parts"]["composer_"]
    kept = parts["disguise"]["plain"]
    for name in ("user", "peer", "ticket", "note", "tid"):
        assert not set(made.frame[name]) & set(real.frame[name])
        assert kept[name].count() == 0
    assert set(made.frame["ret"]) & set(real.frame["ret"]) == {-2} == set(kept["ret"].drop_nulls())
    assert b"alice" not in (tmp_path / "model").read_bytes()
    assert tm.load(tmp_path / "model").sample(300).frame.equals(made.frame)
    assert not fitted.sample(300, seed=1).frame.equals(made.frame)


def test_a_given_type_decides_what_is_kept(real):
    events = tm.Events(real.frame, by="visit", time="time", types={"user": "categorical", "zone": "id"})
    frame = tm.Synthesizer().fit(events).sample(20).frame
    assert set(frame["user"]) == {"alice", "bob"}
    assert not set(frame["zone"]) & set("abc")


def test_labels_are_drawn_with_their_sessions_and_can_be_given(fitted, made):
    assert made.frame.unique("visit")["label"].eq("attack").sum() == 60
    assert set(made.frame.filter(event="delete")["label"]) == {"attack"}
    attacks = fitted.sample(40, given={"label": "attack", "zone": "b"}).frame
    assert (attacks["visit"].n_unique(), set(attacks["label"]), set(attacks["zone"])) == (40, {"attack"}, {"b"})
    assert "write" not in attacks["event"]


@pytest.mark.parametrize(
    ("n", "fixed", "message"),
    [
        (0, {}, "from 1 to"),
        (2.5, {}, "from 1 to"),
        (10**9, {}, "sequences of about"),
        (5, {"label": "other"}, "never saw"),
        (5, {"sent": 3}, "whole sequences keep"),
    ],
)
def test_bad_requests_name_their_cause(fitted, n, fixed, message):
    with pytest.raises(InputError, match=message):
        fitted.sample(n, given=fixed)


def test_a_kernel_trace_keeps_its_rules_and_can_be_written(tmp_path):
    trace = with_losses(server_trace(400), [5, 50, 200])[0]
    made = tm.Synthesizer().fit(trace).sample(3)
    event, frame = pl.col("event"), made.frame
    assert frame["time"].is_sorted()
    assert not frame["event"].has_nulls()
    calls = frame.filter(event.str.starts_with("syscall")).with_columns(after=event.shift(-1).over("cpu"))
    entries = calls.filter(event.str.contains("entry"))
    assert (entries["event"].str.replace("entry", "exit") == entries["after"]).all()
    running = pl.coalesce("next_tid", "tid").shift().over("cpu")
    assert frame.select((running == pl.col("tid")).all() & (pl.col("prev_tid") == pl.col("tid")).all()).item()
    assert frame.select("cpu", "tid").n_unique() == frame["tid"].n_unique()
    for name in ("made.parquet", "made.csv", "made.ctf"):
        tm.write(made, tmp_path / name)
        assert sorted(tm.read(tmp_path / name).frame["event"]) == sorted(frame["event"])


def test_events_on_either_side_of_a_loss_are_not_learned_as_neighbours():
    names = list("abcd") * 600
    names[1001] = None
    frame = pl.DataFrame({"event": names[:2002] + names[2003:]})
    made = tm.Synthesizer().fit(tm.Events(frame, losses=pl.DataFrame({"row": [2002]}))).sample(2200)
    assert "".join(made.frame["event"]) in "abcd" * 600


@pytest.mark.parametrize(
    "times",
    [
        pl.datetime_range(datetime(2026, 3, 1), datetime(2026, 3, 5), "1m", time_zone="Europe/Paris", eager=True),
        pl.date_range(date(2000, 1, 1), date(2020, 1, 1), eager=True),
        pl.Series(np.arange(2000) * 0.25),
        pl.Series(np.arange(2000) * 7 + 2**62 + 1),
    ],
    ids=lambda times: str(times.dtype)[:8],
)
def test_one_stream_gives_exactly_n_rows_at_its_own_pace(times):
    frame = pl.DataFrame({"at": times[:2000], "event": np.random.default_rng(0).integers(4, size=2000)})
    made = tm.Synthesizer().fit(tm.Events(frame, time="at")).sample(4500).frame
    assert (made.schema, len(made)) == (frame.schema, 4500)
    assert made["at"].diff().drop_nulls().unique().equals(frame["at"].diff()[1:2])
    assert copied_runs([made["event"].to_numpy()], [frame["event"].to_numpy()], 50)[0] < 0.01


def test_log_lines_become_templates_and_keep_the_labels_of_their_kind():
    rng = np.random.default_rng(0)
    bad = rng.random(1500) < 0.1
    lines = [f"{'disk failed on' if own else 'request was served by'} 10.0.0.{rng.integers(250)}" for own in bad]
    synthesizer = tm.Synthesizer().fit(tm.Events(pl.DataFrame({"event": lines, "label": bad}), label="label"))
    frame = synthesizer.sample(700).frame
    assert not frame["event"].str.contains("10.0", literal=True).any()
    assert (frame["event"].str.starts_with("disk") == frame["label"]).all()
    assert synthesizer.sample(400, given={"label": True}).frame["label"].sum() == 400


CELLS = st.tuples(
    st.integers(0, 3),
    st.sampled_from(["a", "b", "c", None]),
    st.none() | st.integers(-9, 9),
    st.sampled_from([0, 1, None]),
)
DTYPES = [pl.Int8, pl.Float32, pl.String, pl.Categorical, pl.Boolean, pl.Date, pl.Binary, pl.Decimal(5, 1)]


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.lists(CELLS, max_size=60),
    st.booleans(),
    st.integers(1, 30),
    st.sampled_from(DTYPES),
    st.sampled_from(["fd", "tid", "user", "x"]),
)
def test_any_small_trace_gives_as_much_as_was_asked(cells, grouped, n, dtype, name):
    frame = pl.DataFrame(
        [*cells, (0, "a", 0, 0)], ["key", "event", "time", "label"], orient="row", infer_schema_length=None
    )
    argument = frame["time"].cast(pl.String if dtype == pl.Categorical else pl.Int64).cast(dtype)
    frame = frame.with_columns(argument.alias(name))
    events = tm.Events(
        frame, by="key" if grouped else None, time="time", label="label", thread="tid" if name == "tid" else None
    )
    made = tm.Synthesizer().fit(events).sample(n).frame
    assert made.schema == frame.schema
    assert (made["key"].n_unique() if grouped else len(made)) == n
    assert set(made.select("event", "label").rows()) <= set(frame.drop_nulls("event").select("event", "label").rows())
    assert made.select((pl.col("time").diff().over("key" if grouped else 0) >= 0).all()).item()


def test_names_that_no_rule_finds_stay_out_of_a_synthetic_log():
    usual = ["Compactor swept 12 pages", "session opened for user alice", "Mailbox alice is full", "gandalf is now up"]
    lines = [*usual * 300, "add thornbury to the group"]
    log = tm.Events(pl.DataFrame({"event": lines, "host": "gandalf", "who": "bianca"}))
    synthesizer = tm.Synthesizer().fit(log)
    made = synthesizer.sample(5000)
    kinds = ["Compactor swept <*> pages", "session opened for user <*>", "Mailbox <*> is full", "<*> is now up"]
    assert {*kinds} <= {*made.frame["event"]} <= {*kinds, "add <*> to the group"}
    assert "bianca" not in made.frame["who"]
    real = Vocabulary.fit(log.frame["event"])
    assert real.codes(pl.Series([*kinds, "add <*> to the group"])).tolist() == [*real.codes(pl.Series(lines[-5:]))]
