"""Detection on Events."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.data.simulated_logs import FAULTS, order_logs
from telemend.data.simulated_trace import server_trace, with_losses
from telemend.models import registry
from telemend.tasks.sessions.verdicts import MEMORY

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
every_model = pytest.mark.parametrize("name", registry.model_names("events", "detect"))

NORMAL, FAULTY = order_logs(1500), order_logs(1000, faults=len(FAULTS), seed=1)


@cache
def fitted(name=None):
    return tm.Detector(name).fit(NORMAL)


def sessions(texts, first=0):
    """A session for each text, and an event for each letter."""
    frame = pl.DataFrame({"event": [list(text) for text in texts]}).with_row_index("id", first).explode("event")
    return tm.Events(frame, by="id")


def labels_of(found, table, column):
    return table.join(found.data.frame.select("order", "label").unique(), left_on=column, right_on="order")["label"]


@every_model
def test_every_kind_of_fault_alarms_and_few_others_do(name):
    found = fitted(name).detect(FAULTY)
    alarmed = labels_of(found, found.per_entity.filter("alarm"), "order")
    assert set(FAULTS) <= set(alarmed)
    assert (alarmed == "normal").sum() <= 15
    assert found.alarms[FAULTY.frame["label"] == "normal"].mean() < 0.015
    assert set(labels_of(found, found.worst(len(FAULTS)), "entity")) == set(FAULTS)


@every_model
def test_the_seed_and_a_saved_file_give_the_same(name, tmp_path):
    fitted(name).save(tmp_path / "model")
    expected = fitted(name).detect(FAULTY)
    for other in (tm.load(tmp_path / "model"), tm.Detector(name).fit(NORMAL)):
        assert_frame_equal(other.detect(FAULTY).frame, expected.frame, check_exact=True)
        assert_frame_equal(other.detect(FAULTY).incidents, expected.incidents, check_exact=True)
    assert b"ord-0" not in (tmp_path / "model").read_bytes()


def test_incidents_say_what_was_seen_and_expected():
    found = fitted().detect(FAULTY)
    worst = found.worst(len(FAULTS))
    by_fault = dict(zip(FAULTY.frame["label"].gather(worst["peak_row"]), worst.to_dicts(), strict=True))
    leading = {fault: incident["columns"][0] for fault, incident in by_fault.items()}
    assert leading["new error"]["seen"] == "ledger database refused the connection"
    assert leading["lacks a step"]["expected"].startswith("charged card")
    assert [leading["odd status"][key] for key in ("name", "seen", "expected")] == ["status", "550", "250"]
    assert (leading["long wait"]["name"], leading["long wait"]["expected"][-2:]) == ("time", " s")
    assert (by_fault["ends early"]["whole"], leading["ends early"]["seen"]) == (True, "the end")
    assert by_fault["ends early"]["lines"][-1]["text"].startswith("invoice")
    assert np.allclose(found.blame.sum_horizontal(), found.scores, atol=1e-4)


def test_a_step_lacking_among_concurrent_ones_shows_in_the_counts():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.permutation(list("aaabbbcccdddeeefffg"))) for _ in range(600)]
    found = tm.Detector().fit(sessions(texts[:500])).detect(sessions([texts[500].replace("g", ""), *texts[501:]], 500))
    assert found.per_entity["score"].arg_max() == 0
    assert found.per_entity["alarm"][0]
    assert "has 0 of g; like sessions have 1" in found.incidents.filter(entity=500)["what"]


def test_a_file_does_not_vouch_for_its_own_faults():
    found = tm.Detector().fit(FAULTY).detect(FAULTY)
    assert set(FAULTS) <= set(labels_of(found, found.per_entity.filter("alarm"), "order"))
    looping = sessions(["abcd"] * 200 + ["ab" + "xy" * 10 + "cd"])
    part = looping.take(np.arange(400, len(looping)))
    found = tm.Detector().fit(looping).detect(part)
    assert found.per_entity.filter("alarm")["id"].to_list() == [200]
    assert found.alarms[-22:-18].all()


def test_a_few_anomalies_in_training_do_not_lift_the_threshold_over_themselves():
    events = sessions(["abcd"] * 195 + ["abxcd", "ayd", "ab", "dcba", "abzzcd"])
    assert tm.Detector().fit(events).detect(events).per_entity["alarm"].arg_true().to_list() == list(range(195, 200))


@pytest.mark.parametrize("rare", [0, 0.02, 0.05])
def test_ties_do_not_break_the_budget(rare):
    rng = np.random.default_rng(0)
    train, later = (sessions(np.where(rng.random(4000) < rare, "ax", "ab"), first) for first in (0, 4000))
    detector = tm.Detector(false_alarms=0.005).fit(train)
    for found in (detector.detect(train), detector.detect(later)):
        assert not found.alarms.any()
        assert not found.per_entity["alarm"].any()


def test_a_rate_counts_incidents_over_all_entities():
    later = order_logs(3000, seed=2)  # about a day
    loose, strict = (tm.Detector(false_alarms=rate).fit(NORMAL).detect(later) for rate in ("100/day", "1/day"))
    assert 20 < loose.incident_count < 130
    assert strict.incident_count <= 3
    with pytest.raises(tm.InputError, match="needs real times"):
        tm.Detector(false_alarms="1/day").fit(sessions(["ab"]))


def test_a_score_depends_on_a_bounded_number_of_earlier_events_of_its_stream():
    detector, later = tm.Detector().fit(server_trace(300)), server_trace(300, seed=1)
    scores, rows = detector.detect(later).scores, np.flatnonzero(later.frame["cpu"] == 1)[500:3000]
    reach = MEMORY + detector.model_.order + 1
    assert detector.lookahead == 0
    assert np.array_equal(detector.detect(later.take(rows)).scores[reach:], scores[rows][reach:])


def test_sessions_that_the_file_cuts_off_do_not_alarm():
    frame = NORMAL.frame.with_columns(pl.col("time") - pl.col("time").min().over("order"))
    frame = frame.with_columns(time=pl.col("time").dt.total_milliseconds() + 1000 * pl.col("order").rank("dense"))
    busy = tm.Events(frame.sort("time"), event="message", time="time", time_unit="ms", by="order", label="label")
    found = tm.Detector().fit(busy.take(np.arange(9000))).detect(busy.take(np.arange(10_000, 11_000)))
    assert found.per_entity["alarm"].sum() <= 4  # some forty are cut


def test_losses_are_no_surprise():
    detector, whole = tm.Detector().fit(with_losses(server_trace(300), [5] * 20)[0]), server_trace(100, seed=1)
    damaged, lost = with_losses(whole, [3, 5, 7] * 10)
    found = detector.detect(damaged)
    assert not found.scores[lost].any()
    assert found.alarms.mean() < 0.015
    cut = pl.DataFrame({"event": list("abcdabdabcd")})
    detector = tm.Detector().fit(tm.Events(pl.DataFrame({"event": list("abcd" * 500)})))
    assert detector.detect(tm.Events(cut)).alarms[6]
    assert not detector.detect(tm.Events(cut, losses=pl.DataFrame({"row": [6]}))).alarms.any()


def test_later_data_may_have_other_roles_and_columns():
    one = FAULTY.frame.filter(label="new error")
    for events in (
        tm.Events(one.select(event="message")),
        tm.Events(one.rename({"order": "o"}), event="message", by="o"),
    ):
        found = fitted().detect(events)
        assert one["message"][int(found.scores.argmax())].startswith("ledger")
        assert found.per_entity["alarm"].to_list() == [True]


def test_columns_that_drift_or_describe_the_file_are_not_judged():
    def day(number):
        frame = server_trace(200, seed=number).frame.with_row_index("line")
        extra = {"date": pl.lit(f"day {number}"), "batch": pl.format("b{}", pl.col("line") // 200 + 100 * number)}
        return tm.Events(frame.with_columns(**extra), by="cpu", thread="tid")

    assert tm.Detector().fit(day(0)).detect(day(1)).alarms.mean() < 0.02


def test_no_rows():
    found = fitted().detect(FAULTY.take(np.arange(0)))
    assert (len(found.scores), len(found.per_entity), len(found.incidents), len(found.frame)) == (0, 0, 0, 0)


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "c", None]),
        st.none() | st.integers(0, 40),
        st.none() | st.integers(0, 5) | st.floats(),
        st.none() | st.floats(),
    ),
    min_size=1,
    max_size=60,
)


@settings(max_examples=30, deadline=None, derandomize=True, phases=[Phase.generate])
@given(ROWS, ROWS, st.sampled_from(["by", None]), st.sampled_from(["time", None]), st.sampled_from([1, 5]))
def test_any_small_input_gets_a_whole_answer(first, second, by, time, copies):
    schema = {"event": pl.String, "by": pl.Int64, "time": pl.Float64, "size": pl.Float64}
    train, later = (
        tm.Events(pl.DataFrame(rows * copies, schema, orient="row"), by=by, time=time)
        for rows in ([("a", 0, 0, 0), *first], [*second, ("new", 1, None, 1e300)])
    )
    detector = tm.Detector().fit(train)
    for events in (train, later):
        found = detector.detect(events)
        assert np.isfinite(found.scores).all()
        assert found.per_entity["score"].is_finite().all()
        assert len(found.per_entity) == (events.frame[by].n_unique() if by else 1)
        assert np.allclose(found.blame.sum_horizontal(), found.scores, atol=1e-4)
        assert found.incidents.filter(~pl.col("whole"))["rows"].sum() == found.alarms.sum()
        assert not found.incidents["what"].has_nulls()


def test_evaluation_judges_events_or_sessions_by_the_labels():
    table = tm.evaluate.detect(FAULTY, detector=fitted())
    assert table.select("scores", "of").rows() == [("routine", "sessions"), ("random", "sessions")]
    assert table["auc_pr"][0] > 0.95 > 0.2 > table["auc_pr"][1]
    lines = FAULTY.with_frame(FAULTY.frame.with_columns(label=pl.col("message").str.contains("refused")))
    assert tm.evaluate.detect(lines, detector=fitted()).select("of", "auroc").row(0) == ("events", 1)


def _requests(count, **columns):
    rng = np.random.default_rng(count)
    frame = pl.DataFrame({"event": rng.choice(["get", "put"], count), "user": rng.choice(["alice", "bianca"], count)})
    return tm.Events(frame.with_columns(**({"status": 200, "level": pl.lit("info")} | columns)))


@pytest.mark.parametrize(("name", "usual", "odd"), [("status", 200, 500), ("level", "info", "error")])
def test_the_first_bad_outcome_alarms(name, usual, odd):
    column = pl.when(pl.int_range(pl.len()) == 50).then(pl.lit(odd)).otherwise(pl.lit(usual))
    found = tm.Detector().fit(_requests(2000)).detect(_requests(100, **{name: column}))
    assert found.alarms[50]
    assert found.incidents["what"][0].endswith(f"has {name} {odd}; usually {usual}")


def test_users_are_judged_but_not_kept():
    detector = tm.Detector().fit(_requests(2000))
    stranger = pl.when(pl.int_range(pl.len()) == 50).then(pl.lit("mallory")).otherwise("user")
    assert detector.detect(_requests(100, user=stranger)).incidents["what"][0].endswith("mallory; usually another")
    assert not {"alice", "bianca"} & {usual for habit in detector.watcher_.habits for usual in habit.table["usual"]}


def test_a_warning_says_when_a_new_kind_cannot_alarm():
    events = tm.Events(pl.DataFrame({"event": [n if n % 20 == 0 else n % 2 for n in range(2000)]}))
    with pytest.warns(UserWarning, match="a new kind alone raises no alarm"):
        tm.Detector().fit(events)
