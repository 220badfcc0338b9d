"""A Series, pushed in chunks."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from tasks.metrics import METRICS, ROW, bumped, emptied, fleet, metrics, punched, series, with_counter, with_state
from tasks.streaming import assert_as_batch, changes_of, chunks, examples, rows_of, size_of, streamed

import telemend as tm
from telemend.data.origin import Origin

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")


def full(frame):
    return with_state(with_counter(frame, 90_000)).with_columns(flat=1.0)


@cache
def fitted(history=600, budget=0.02, rich=False):
    train = pl.concat((full if rich else pl.DataFrame)(metrics(history, n, 0, f"web-{n}")) for n in range(2))
    return tm.Detector(false_alarms=budget).fit(series(train))


def in_time(*frames):
    return pl.concat(frames).sort("time", maintain_order=True)


def damaged(host, rng):
    """A host that comes and goes when it likes, with faults, holes, missing steps and repeated times."""
    rows = int(rng.choice([2, 40, 200, 500]))
    frame, at = full(metrics(rows, rng.integers(99), 600 + rng.integers(150))), rng.integers(rows, size=8)
    frame = frame.with_columns(host=pl.lit(host, pl.String))
    frame = bumped(bumped(frame, at[0], at[0] + rng.choice([3, 30, 400])), at[1], at[1] + 9, "flat", 2)
    frame = frame.with_columns(disk=pl.when(ROW.is_between(at[2], at[2] + 60)).then(30).otherwise("disk"))
    frame = emptied(frame, 0, at[3] * rng.integers(2), pl.col(rng.choice(["cpu", "sent"])))
    frame = punched(frame, at[4])[0] if rng.integers(2) else frame
    frame = frame.filter(~ROW.is_between(at[5] + 70, at[5] + 70 + rng.choice([1, 20, 62, 63, 150])))
    frame = frame.filter(rng.random(len(frame)) > rng.choice([0, 0.1]))
    twins = frame.filter(rng.random(len(frame)) < 0.02)
    return pl.concat([frame, bumped(twins, 0, 2, by=0.1), twins])


@examples(12)
@given(st.integers(0, 10**6), st.sampled_from([70, 200, 600]), st.sampled_from([0.02, "1/day"]), st.booleans())
def test_any_chunks_and_restarts_give_the_batch_result(tmp_path_factory, seed, history, budget, timed):
    rng, detector = np.random.default_rng(seed), fitted(history, budget if timed else 0.02, rich=True)
    frame = in_time(*(damaged(host, rng) for host in ("web-0", "web-1", "new", None)))
    lines = pl.DataFrame({"file": "in.csv", "line": np.arange(len(frame)) + 2})
    data = tm.Series(frame, time="time" if timed else None, by="host", origin=Origin("csv", ("in.csv",), lines))
    cuts = [*rng.integers(len(data) + 1, size=12), *(rng.integers(len(data)) + np.arange(8))]
    steps = streamed(detector, chunks(data, cuts), rng.integers(20, size=3), tmp_path_factory.mktemp("own") / "state")
    assert_as_batch(steps, detector.detect(data))


def test_a_past_that_outgrows_its_room_and_an_endless_incident():
    detector = tm.Detector(false_alarms=0.3, patience=5000).fit(series(metrics(100)))
    data = series(bumped(metrics(5000, 1, 100), 3000, 4500, by=ROW / 300))
    assert_as_batch(streamed(detector, chunks(data, range(0, 5000, 333))), found := detector.detect(data))
    assert found.incidents["rows"].max() > 1000


def test_a_file_sorted_by_host():
    data = series(bumped(fleet(3, 400, 5, 600), 600, 630))
    assert_as_batch(streamed(fitted(), chunks(data, range(0, 1200, 130)), in_order=False), fitted().detect(data))


@pytest.mark.parametrize("hosts", [1, 2])
def test_hosts_where_training_had_none(hosts):
    detector, data = tm.Detector().fit(series(metrics(600))), series(in_time(fleet(hosts, 200, 5, 600)))
    assert_as_batch(streamed(detector, chunks(data, range(0, 400, 50))), detector.detect(data))


def test_a_verdict_comes_within_a_block_of_the_lookahead():
    stream, frame, judged = fitted().stream(), metrics(90, 1, 600, "web-0"), 0
    for count, row in enumerate(frame.iter_slices(1), 1):
        judged += len(stream.push(row).rows)
        assert judged > count - 72


def test_a_host_that_dies_in_a_fault_alarms_while_the_others_go_on():
    data = series(in_time(metrics(400, 1, 600, "web-0"), bumped(metrics(200, 2, 600, "web-1"), 190, 200, by=20)))
    *running, _ = streamed(fitted(), chunks(data, range(0, 600, 20)))
    assert (rows_of(running)["host"] == "web-1").sum() == 200
    assert max(changes_of(running, "closed"), key=lambda own: own["score"])["entity"] == "web-1"


def test_late_rows_are_counted_and_change_nothing_else():
    frame, stream = metrics(400, 1, 600, "web-0"), fitted().stream()
    steps = [stream.push(part) for part in (frame[:200].reverse(), bumped(frame[50:60], 0, 9, by=99), frame[200:])]
    rows = rows_of([*steps, stream.finish()])
    assert stream.late == 10
    assert rows.filter(pl.col("score").is_null())["row"].to_list() == list(range(200, 210))
    assert_frame_equal(rows.drop_nulls("score").drop("row").sort("time"), fitted().detect(series(frame)).frame)


@pytest.mark.parametrize("wild", [[400], [398, 400], range(380, 440, 2), [380, 400]])
def test_a_few_wild_times_blind_no_host(wild):
    frame = in_time(bumped(metrics(600, 1, 600, "web-0"), 400, 420), metrics(600, 2, 600, "web-1"))
    frame = frame.with_columns(time=pl.col("time") + pl.duration(days=9999 * ROW.is_in(list(wild))))
    rows = rows_of(streamed(fitted(), chunks(series(frame), range(0, 1200, 20))))
    assert rows.filter(host="web-0")["alarm"][400:420].all()
    other = fitted().detect(series(frame.filter(host="web-1")))
    assert rows.filter(host="web-1")["score"].to_numpy() == pytest.approx(other.scores, rel=1e-4)


def test_hosts_that_come_and_go_leave_nothing_behind(tmp_path):
    stream, sizes = fitted().stream(idle="2d"), []
    stream.push(metrics(1, 0, 10**6, "wild"))
    for turn in range(20):
        stream.push(in_time(*(metrics(100, turn, 600 + 100 * turn, f"pod-{turn}-{own}") for own in range(3))))
        sizes += [size_of(stream, tmp_path)] if turn in (5, 19) else []
    assert sizes[1] < 1.1 * sizes[0]
    assert "wild" not in stream.state()["engine"]["hosts"]["keys"]


def test_the_state_stops_growing(tmp_path):
    stream, sizes = fitted(70).stream(), []
    for turn in range(3):
        stream.push(bumped(metrics(2500, turn, 2500 * turn, "web-0"), 0, 2500 * (turn == 2), by=ROW))
        sizes.append(size_of(stream, tmp_path))
    assert sizes[2] < 1.25 * sizes[0]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (10, 0), (0.01, 5)])
def test_a_new_host_neither_floods_nor_stays_blind(scale, shift):
    calm = [metrics(250, seed, 600, f"calm-{seed}") for seed in range(10, 20)]
    sick = [bumped(metrics(250, at, 600, f"sick-{at}"), at, at + 20) for at in (80, 150)]
    sick.append(bumped(metrics(250, 30, 600, "sick-at-once"), 20, 40, by=15))
    frame = in_time(*calm, *sick).with_columns(METRICS * scale + shift)
    rows = rows_of(streamed(fitted(), chunks(series(frame), range(0, 3250, 650))))
    assert rows.filter(pl.col("host").str.starts_with("calm"))["alarm"].mean() < 0.02
    assert rows.filter(host="sick-at-once")["alarm"][20:40].any()
    for at in (80, 150):
        assert rows.filter(host=f"sick-{at}")["alarm"][at : at + 15].all()


def test_a_rate_of_incidents_is_shared_by_the_hosts_that_are_there():
    old, detector = metrics(600, 1, 600, "web-0"), fitted(600, "1/day")
    frame = in_time(old, *(metrics(200, seed, 800, f"new-{seed}") for seed in range(20)))
    ours = rows_of(streamed(detector, chunks(series(frame), [1000, 3000]))).filter(host="web-0")["threshold"]
    ratios = ours.to_numpy() / detector.detect(series(old)).thresholds
    assert ratios[:190] == pytest.approx(1, rel=1e-4)
    assert np.median(ratios[200:400]) > 1.3 > np.median(ratios[500:])


@pytest.mark.parametrize("other", [(200, 0.02, False), (600, 0.02, True)])
def test_after_a_refit_no_row_is_lost_and_an_open_incident_keeps_its_id(other):
    frame, stream = bumped(metrics(800, 1, 600, "web-0"), 200, 420), fitted().stream()
    steps = [stream.push(frame[:340])]
    (running,) = stream.open
    stream.use(fitted(*other))
    steps += [stream.push(frame[340:]), stream.finish()]
    (closed,) = (own for own in changes_of(steps, "closed") if own["id"] == running["id"])
    assert (closed["first_row"], closed["last_row"]) == pytest.approx((200, 420), abs=32)
    assert rows_of(steps)["row"].to_list() == list(range(800))


def test_a_chunk_that_is_refused_changes_nothing():
    frame, stream = metrics(300, 1, 600, "web-0"), fitted().stream()
    steps, rest = [stream.push(frame[:100])], frame[100:]
    wrong = {"held numbers": rest.cast({"cpu": pl.String}), "by was 'host'": rest.drop("host")}
    for message, chunk in (wrong | {"'time' held": rest.cast({"time": pl.Datetime("ms")})}).items():
        with pytest.raises(tm.InputError, match=message):
            stream.push(chunk)
    assert_as_batch([*steps, stream.push(rest), stream.finish()], fitted().detect(series(frame)))
    with pytest.raises(tm.InputError, match="has finished"):
        stream.push(rest)


def test_columns_may_be_absent_from_a_chunk():
    frame = bumped(metrics(400, 1, 600, "web-0"), 150, 170)
    parts = [frame[:100], frame[100:200].drop("disk"), frame[:0], frame[200:]]
    assert_as_batch(streamed(fitted(), parts), fitted().detect(series(emptied(frame, 100, 200, pl.col("disk")))))


def test_what_cannot_stream_is_refused():
    with pytest.raises(tm.InputError, match="call fit first"):
        tm.Detector().stream()
    with pytest.raises(tm.InputError, match="not the state of a stream"):
        fitted().stream({"rows": 3})
