import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.tasks.large import sampling

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")


@pytest.fixture(autouse=True)
def short_chunks(small_chunks, monkeypatch):
    monkeypatch.setattr(sampling, "CHUNK_CELLS", 4000)


@pytest.fixture(scope="module")
def flows():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"ts": np.sort(rng.integers(10**9, 10**9 + 10**5, 400)), "bytes": rng.integers(1, 999, 400)})
    frame = frame.with_columns(uid=pl.format("c{}", pl.int_range(400)), src=pl.format("10.0.{}.{}", "bytes", "bytes"))
    frame = frame.with_columns(src=pl.format("10.0.{}.{}", pl.int_range(400) // 200, pl.int_range(400) % 200))
    return tm.Synthesizer().fit(tm.Table(frame, time="ts", time_unit="s", types={"uid": "id", "src": "id"}))


def test_rows_keep_their_identifiers_apart_and_their_times_in_order(flows, tmp_path):
    summary = tm.Runner().sample(flows, 2300, out := tmp_path / "out.parquet")
    made = tm.read(out)
    assert (made.shape, made.time, made.types["uid"]) == ("table", "ts", "id")
    assert summary.rows == made.frame["uid"].n_unique() == made.frame["src"].n_unique() == len(made) == 2300
    assert made.frame["ts"].is_sorted()
    assert made.frame.select("ts", "bytes").n_unique() > 2200  # each chunk has its own seed


def test_one_chunk_is_a_plain_sample(flows, tmp_path):
    tm.Runner().sample(flows, 300, out := tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(out), flows.sample(300).frame)


def test_more_rows_than_there_are_addresses_are_refused(flows, tmp_path):
    with pytest.raises(tm.InputError, match="'src' has room for 16,777,216"):
        tm.Runner().sample(flows, 20_000_000, tmp_path / "out.csv")


def test_a_series_runs_on_from_chunk_to_chunk(pairs, tmp_path):
    data = pairs["series"][0]
    frame = data.frame.with_columns(sent=pl.col("cpu").cast(pl.Int64).cum_sum().over("host"))
    synthesizer = tm.Synthesizer().fit(tm.Series(frame, time="time", by="host"))
    tm.Runner().sample(synthesizer, 3003, out := tmp_path / "out.csv")
    made = pl.read_csv(out, try_parse_dates=True)
    assert_frame_equal(made["time", "host"], synthesizer.sample(3003).frame["time", "host"])
    assert made.select(pl.col("sent").diff().over("host").is_between(0, 200).all()).item()


@pytest.mark.parametrize("by", ["order", None])
def test_sessions_and_their_names_do_not_repeat(by, pairs, tmp_path):
    frame = pairs["events"][0].frame.with_columns(request_id=pl.format("r{}", pl.int_range(pl.len())))
    synthesizer = tm.Synthesizer().fit(tm.Events(frame, event="message", time="time", by=by))
    summary = tm.Runner().sample(synthesizer, n := 400 if by else 1700, out := tmp_path / "out.parquet")
    made = tm.read(out)
    assert n > 2 * sampling.chunk_size(synthesizer)
    assert (made.event, made.by) == ("message", by)
    assert (made.frame[by].n_unique() if by else len(made)) == n
    assert made.frame["request_id"].n_unique() == len(made) == summary.rows
    assert made.frame["time"].is_sorted()
