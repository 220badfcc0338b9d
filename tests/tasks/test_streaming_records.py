"""Tables and Events, pushed in chunks."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from tasks.metrics import ROW
from tasks.mixed import holed, mixed
from tasks.streaming import assert_as_batch, changes_of, chunks, examples, rows_of, size_of, streamed

import telemend as tm
from telemend.data.origin import Origin
from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import FAULTS, order_logs
from telemend.data.simulated_trace import server_trace, with_losses

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
QUIET_DAY, ATTACKED = office(1500)
ORDERS, seeds = order_logs(150, faults=len(FAULTS), seed=1), st.integers(0, 10**6)


@cache
def fitted(kind):
    data = {"flows": lambda: QUIET_DAY, "rows": lambda: tm.Table(mixed(300)), "logs": lambda: order_logs(400)}
    return tm.Detector().fit(data.get(kind, lambda: server_trace(60))())


def check(detector, data, rng, folder):
    data.origin = Origin("text", ("in",), pl.DataFrame({"file": "in", "line": np.arange(len(data)) + 1}))
    cuts = [*rng.integers(len(data), size=6), *(rng.integers(len(data)) + np.arange(3))]
    steps = streamed(detector, chunks(data, cuts), rng.integers(10, size=2), folder.mktemp("own") / "state")
    assert_as_batch(steps, found := detector.detect(data))
    assert found.incident_count
    return steps, found


@examples(2)
@given(seeds)
def test_flows_with_holes_and_equal_times_give_the_batch_result(tmp_path_factory, seed):
    rng, names = np.random.default_rng(seed), [name for name in ATTACKED.frame.columns if name != "label"]
    frame = ATTACKED.frame.with_columns(pl.col(ATTACKED.time).dt.truncate("5s"))
    frame = frame.with_columns(pl.when(pl.Series(rng.random(len(frame)) > 0.02)).then(name) for name in names)
    check(fitted("flows"), ATTACKED.with_frame(frame), rng, tmp_path_factory)


def test_rows_without_times_give_the_batch_result(tmp_path_factory):
    check(fitted("rows"), tm.Table(holed(mixed(400, seed=1))), np.random.default_rng(0), tmp_path_factory)


@examples(2)
@given(seeds)
def test_raw_lines_give_the_batch_result(tmp_path_factory, seed):
    rng, data = np.random.default_rng(seed), order_logs(150, faults=len(FAULTS), seed=1 + seed % 9)
    steps, found = check(fitted("logs"), data.hiding(rng.random(len(data)) < 0.005), rng, tmp_path_factory)
    sessions = pl.concat(step.entities for step in steps if len(step.entities))
    assert_frame_equal(sessions.sort("order"), found.per_entity, rel_tol=1e-4)


@examples(1)
@given(seeds)
def test_a_long_trace_with_losses_gives_the_batch_result(tmp_path_factory, seed):
    rng, trace = np.random.default_rng(seed), with_losses(server_trace(200, seed), [2, 5, 30])[0]
    spoiled = trace.frame[np.where(rng.random(len(trace)) < 0.03, rng.permutation(len(trace)), np.arange(len(trace)))]
    check(fitted("trace"), trace.with_frame(trace.frame.with_columns(spoiled["event"])), rng, tmp_path_factory)


def test_a_loss_of_unknown_size_breaks_the_context_as_in_a_batch():
    frame = server_trace(20, 1).frame.filter(~ROW.is_between(100, 112) & ~ROW.is_between(213, 220))
    roles = {role: getattr(server_trace(1), role) for role in ("time", "by", "time_unit")}

    def lossy(rows, *places):
        return tm.Events(rows, losses=pl.DataFrame({"row": places}), **roles)

    steps = streamed(fitted("trace"), [lossy(frame[:200], 100), lossy(frame[200:], 0)])
    assert_as_batch(steps, fitted("trace").detect(lossy(frame, 100, 200)))


def test_a_session_that_ends_too_early_alarms_while_the_log_goes_on():
    calm = order_logs(200, seed=2)
    cut = calm.frame["order"][300]
    frame = calm.frame.filter((pl.col("order") != cut) | (ROW.over("order") < 2))
    *running, _ = streamed(fitted("logs"), chunks(calm.with_frame(frame), range(0, len(frame), 200)))
    (incident,) = (own for own in changes_of(running, "closed") if own["entity"] == cut)
    assert incident["whole"]
    assert incident["what"].startswith("ends after")


def test_the_state_is_flat_and_holds_no_raw_line_or_address(tmp_path):
    stream, sizes = fitted("logs").stream(), []
    for part in chunks(order_logs(1500, seed=2), range(1500, 13_000, 1500)):
        stream.push(part)
        sizes.append(size_of(stream, tmp_path))
    assert sizes[-2] < 1.3 * sizes[3]
    assert not stream.state()["engine"]["kept"]["message"].str.contains("ord-").any()

    stream, sizes = fitted("flows").stream(), []
    for day in range(4):
        later = pl.col(QUIET_DAY.time) + pl.duration(days=day), pl.col(QUIET_DAY.by) + f".{day}"
        for part in chunks(QUIET_DAY.with_frame(QUIET_DAY.frame.with_columns(later)), [1400]):
            stream.push(part)
        sizes.append(size_of(stream, tmp_path))
    assert sizes[-1] < 1.1 * sizes[1]
    assert stream.state()["engine"]["deeds"].select(pl.col(pl.String)).columns == ["host"]


def test_a_late_flow_is_scored_and_counted():
    stream, frame = fitted("flows").stream(), QUIET_DAY.frame.filter(pl.col(QUIET_DAY.by) == pl.first(QUIET_DAY.by))
    steps = [stream.push(frame[3:]), stream.push(frame[:3])]
    assert stream.late == 3
    assert rows_of(steps)["score"].is_finite().sum() == len(frame)


@pytest.mark.parametrize("kind", ["flows", "logs"])
def test_after_a_refit_open_incidents_keep_their_ids(kind):
    data, again = (ATTACKED, office(1500, seed=1)[0]) if kind == "flows" else (ORDERS, order_logs(300, seed=5))
    longest = fitted(kind).detect(data).incidents.filter(pl.col("rows") > 1).row(0, named=True)
    stream, (before, after) = fitted(kind).stream(), chunks(data, [longest["first_row"] + 1])
    stream.push(before)
    running = {own["id"] for own in stream.open}
    stream.use(tm.Detector().fit(again))
    steps = [stream.push(after), stream.finish()]
    assert running
    assert running <= {own["id"] for own in changes_of(steps, "closed")}
    assert rows_of(steps)["alarm"].mean() < 2 * fitted(kind).detect(data).alarms.mean()


def test_what_cannot_stream_is_refused():
    with pytest.raises(tm.InputError, match="which column is the event"):
        fitted("logs").stream().push(ORDERS.frame)
    with pytest.raises(tm.InputError, match="is of shape 'events'"):
        fitted("logs").stream().use(fitted("flows"))
    with pytest.raises(tm.InputError, match="dghl cannot score a chunk at a time"):
        tm.load(Path(__file__).parents[1] / "fixtures/format-1/series-dghl-detect.telemend").stream()
