import polars as pl
import pytest
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.tasks.large import detecting, long_parts

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")
SHAPES = ("series", "table", "events")


def saved(data, path):
    tm.write(data, path)
    return {role: name for role in data.roles if (name := getattr(data, role))} | {"shape": data.shape}


def check(summary, out, plain, blanked=()):
    assert_frame_equal(pl.read_parquet(out), plain.frame, rel_tol=1e-4)
    assert (summary.alarms, summary.incident_count) == (plain.alarms.sum(), plain.incident_count)
    assert summary.incident_count > 3
    assert_frame_equal(summary.incidents.with_columns(*blanked), plain.incidents.with_columns(*blanked), rel_tol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_parts_of_a_file_give_a_plain_run(shape, pairs, detectors, small_chunks, tmp_path):
    reading = saved(pairs[shape][1], path := tmp_path / "today.csv")
    summary = tm.Runner(chunks=True).detect(detectors[shape], path, out := tmp_path / "out.parquet", **reading)
    check(summary, out, plain := detectors[shape].detect(tm.read(path, **reading)))
    if shape == "events":
        assert_frame_equal(summary.odd, plain.per_entity.filter("alarm"), rel_tol=1e-4)
    assert {file.name for file in tmp_path.iterdir()} == {"today.csv", "out.parquet"}


@pytest.mark.parametrize("shape", SHAPES)
def test_parts_too_long_for_memory_give_a_plain_run(shape, pairs, detectors, small_chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(detecting, "MOST_CELLS", 0)
    monkeypatch.setattr(long_parts, "PART_CELLS", 16_000)
    data = pairs[shape][1]
    data = data.with_frame(data.frame.reverse()) if shape == "series" else data  # newest first
    reading = saved(data, path := tmp_path / "today.parquet")
    summary = tm.Runner(chunks=True).detect(detectors[shape], path, out := tmp_path / "out.parquet", **reading)
    # A stream keeps the templates of a session's lines, not their text.
    text = pl.col("lines").list.eval(pl.element().struct.with_fields(text=pl.lit("")))
    check(summary, out, detectors[shape].detect(tm.read(path, **reading)), [text] if shape == "events" else [])


def test_the_top_incidents_are_those_of_all_parts(pairs, detectors):
    summary = tm.Runner().detect(detectors["series"], pairs["series"][1], top=3)
    assert_frame_equal(summary.incidents, detectors["series"].detect(pairs["series"][1]).worst(3))


def test_a_host_alone_in_its_part_is_not_taken_for_the_one_of_training(pairs, tmp_path):
    train, later = pairs["series"]
    detector = tm.Detector().fit(tm.Series(train.frame.filter(host="web-0").drop("host"), time="time"))
    later = later.with_frame(later.frame.with_columns(pl.col("cpu") * 3).filter(pl.col("host") < "web-2"))
    later = later.with_frame(pl.concat([later.frame, later.frame.with_columns(pl.col("time").dt.offset_by("1000m"))]))
    tm.Runner().detect(detector, later, out := tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(out), detector.detect(later).frame, check_exact=True)
