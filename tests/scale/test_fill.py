import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.data.simulated_trace import server_trace
from telemend.tasks.large import filling, repairing

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")


def holed(frame, *names):
    rng = np.random.default_rng(0)
    return frame.with_columns(pl.when(pl.Series(rng.random(len(frame)) > 0.05)).then(name) for name in names)


@pytest.fixture(scope="module")
def filler(pairs):
    return tm.Filler().fit(pairs["series"][0])


@pytest.fixture(scope="module")
def gappy(pairs):
    """With missing steps, and with holes in `load` on one host only."""
    frame = holed(pairs["series"][1].frame, "cpu").filter(pl.int_range(pl.len()) % 97 >= 8)
    return frame.with_columns(pl.when((pl.col("host") != "web-1") | (pl.col("load") < 3)).then("load"))


@pytest.mark.parametrize("order", [{"by": "time"}, {"by": "time", "descending": True}, {"by": ["host", "time"]}])
def test_a_series_is_filled_as_in_a_plain_run(order, filler, gappy, small_chunks, tmp_path):
    gappy.sort(**order, maintain_order=True).write_parquet(path := tmp_path / "in.parquet")
    summary = tm.Runner(chunks=True).fill(filler, path, out := tmp_path / "out.parquet", interval=0.9)
    plain = filler.fill(tm.read(path))
    assert_frame_equal(pl.read_parquet(out), plain.marked(0.9), check_exact=True)
    assert summary.added == len(plain.frame) - len(gappy) > 0
    assert summary.cells == {name: plain.generated[name].sum() for name in ("cpu", "load")}


def test_a_long_entity_is_filled_in_stretches(filler, gappy, small_chunks, tmp_path, monkeypatch):
    for name, value in {"MOST_CELLS": 0, "PART_CELLS": 3000, "CONTEXT": 100}.items():
        monkeypatch.setattr(filling, name, value)
    gappy.filter(pl.col("host") < "web-3").write_csv(path := tmp_path / "in.csv")
    tm.Runner(chunks=True).fill(filler, path, out := tmp_path / "out.parquet")
    made, plain = pl.read_parquet(out), filler.fill(tm.read(path)).marked()
    assert_frame_equal(made.drop("cpu", "load"), plain.drop("cpu", "load"))
    assert_frame_equal(made.filter(pl.col("generated").is_null()), plain.filter(pl.col("generated").is_null()))
    assert (made["cpu"] - plain["cpu"]).filter(made["generated"].is_not_null()).abs().mean() < 0.5  # the noise is 1


def test_a_table_is_filled_as_in_a_plain_run(small_chunks, tmp_path):
    rng = np.random.default_rng(0)
    size = rng.lognormal(size=6000).round(3)
    frame = pl.DataFrame({"size": size, "cost": (2 * size).round(1), "kind": np.where(size > 1, "big", "small")})
    filler = tm.Filler().fit(tm.Table(frame[:500]))
    holed(frame, "cost", "kind").write_csv(path := tmp_path / "in.csv")
    tm.Runner(chunks=True).fill(filler, path, out := tmp_path / "out.parquet", interval=0.8)
    assert_frame_equal(pl.read_parquet(out), filler.fill(tm.read(path, shape="table")).marked(0.8))


def test_a_trace_is_rebuilt_in_stretches(small_chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(repairing, "CONTEXT", 500)
    trace = server_trace(300)
    lost = np.arange(len(trace)) % 100 >= 90
    filler = tm.Filler("context").fit(trace)
    tm.write(trace.hiding(lost), path := tmp_path / "in.parquet")
    summary = tm.Runner(chunks=True).fill(filler, path, out := tmp_path / "out.parquet")
    made, plain = tm.read(out), filler.fill(tm.read(path))
    assert (made.by, made.thread, made.time_unit) == (trace.by, trace.thread, trace.time_unit)
    assert_frame_equal(summary.losses, plain.losses)
    assert summary.counts()["expected"].sum() == pytest.approx(lost.sum())
    frame, whole = (own.frame.sort(trace.by, maintain_order=True) for own in (made, plain.marked()))
    assert_frame_equal(frame.filter(~pl.col("generated")), whole.filter(~pl.col("generated")))
    assert (frame[trace.event] == whole[trace.event]).filter(frame["generated"]).mean() > 0.8
    assert frame.select((pl.col(trace.time).diff().over(trace.by) >= 0).all()).item()


def test_a_seam_is_moved_out_of_a_loss():
    lost, streams = pl.Series([0, 0, 1, 0, 1, 0, 1, 0, 0]) > 0, pl.Series([0, 1, 0, 1, 0, 1, 0, 1, 0])
    assert [repairing._seam(lost, streams, at) for at in (1, 2, 3, 6, 7)] == [1, 2, 7, 7, 7]
