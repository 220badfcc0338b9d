"""A file in chunks reads as it does whole."""

import bz2
import gzip
import io
import json
import lzma
import os
import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.formats import spool
from telemend.formats.writing import write_chunks
from telemend.tasks.large import training

pytestmark = [pytest.mark.usefixtures("small_chunks"), pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")]
ROWS = 3000
TIMES = [datetime(2024, 3, 1) + timedelta(minutes=8 * step) for step in range(ROWS)]


def chunked(source, **reading):
    with tm.Runner(chunks=True).session(None) as session:
        data = session.open(source, reading)
        assert len(data.pieces) > 2
        return data.form.shaped(data.whole().frame())


def check(source, **reading):
    mine, whole = chunked(source, **reading), tm.read(source, **reading)
    assert_frame_equal(mine.frame, whole.frame, check_exact=True)
    assert_frame_equal(mine.origin.lines, whole.origin.lines, check_dtypes=False)
    for name in ("shape", *whole.roles, "time_unit", "types"):
        assert getattr(mine, name) == getattr(whole, name)
    return mine


def table(path, cell, head="time,cpu,note\n", form="%Y-%m-%d %H:%M:%S", foot=""):
    mark = ";" if ";" in head else ","
    rows = (f"{time:{form}}{mark}{row % 7}{mark}{cell(row)}\n" for row, time in enumerate(TIMES))
    path.write_text(head + "".join(rows) + foot)
    return path


CELLS = {
    "whole numbers, then fractions": lambda row: row if row < 2000 else row + 0.5,
    "empty at first": lambda row: "" if row < 2500 else 1.5,
    "numbers, then words": lambda row: f"{row % 9}.50" if row < 800 else "up",
    "one code among numbers": lambda row: "007" if row == 1500 else row % 90,
    "flags, then words": lambda row: "TRUE" if row < 1500 else "maybe",
    "quoted lines": lambda row: '"one\nand, ""two""\n3"',
    "a stray quote": lambda row: '5" disk' if row == 1000 else "disk",
}


@pytest.mark.parametrize("case", CELLS)
def test_later_chunks_may_disagree_with_the_first(case, tmp_path):
    check(table(tmp_path / "a.csv", CELLS[case]))


def test_titles_footers_and_local_habits(tmp_path):
    head, foot = "Report;;\n\ntime;cpu;size\n", "Total;9;9\n"
    data = check(table(tmp_path / "a.csv", lambda row: "1,5" if row == 2990 else "1,234", head, "%d/%m/%Y %H:%M", foot))
    assert data.frame.row(0) == (datetime(2024, 3, 1), 0, 1.234)


def test_a_decimal_comma_that_the_sample_misses(tmp_path):
    data = check(table(tmp_path / "a.csv", lambda row: '"1,5"' if row == 1500 else '"1,234"'))
    assert data.frame["note"].max() == 1.5


@pytest.mark.parametrize("bad", [range(1500, 1501), range(1200, 2400)])
def test_an_error_names_the_line_in_the_file(bad, tmp_path):
    path = table(tmp_path / "a.csv", lambda row: "oops" if row in bad else 0.5)
    with pytest.raises(tm.InputError, match=f"^{path}, line {bad[0] + 2}: 'oops'"):
        chunked(path)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", data)
    return buffer.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress, "zip": zipped}


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_files(ending, tmp_path):
    text = table(tmp_path / "a.csv", lambda row: row / 8).read_bytes().replace(b"\n", b"\r\n")
    (path := tmp_path / f"a.csv.{ending}").write_bytes(PACKERS[ending](text))
    check(path)


def test_json_lines_gain_a_key(tmp_path):
    records = ({"ts": 1.7e9 + row, "cpu": row % 7} | ({"mem": 2} if 1400 < row < 1500 else {}) for row in range(ROWS))
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    check(path)


def test_files_that_are_hosts(tmp_path):
    for host in ("web", "db", "cache"):
        table(tmp_path / f"{host}.csv", lambda row: row / 8)
    assert check(tmp_path).by == "entity"


@pytest.mark.parametrize("reading", [{}, {"pattern": r"job_\d+"}, {"window": "1h"}])
def test_a_log_with_stack_traces_and_no_year(reading, tmp_path):
    times = (time - timedelta(70) for time in TIMES)  # over New Year
    lines = (f"{time:%b %d %H:%M:%S} web app[7]: job_{row // 5} has failed\n" for row, time in enumerate(times))
    (path := tmp_path / "app.log").write_text("".join(line + "\tat Main.run(Main.java)\n" * 2 for line in lines))
    os.utime(path, (changed := datetime(2024, 12, 30).timestamp(), changed))
    check(path, **reading)


def test_a_zeek_log(tmp_path):
    head = "#separator \\x09\n#path\tconn\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\torig_bytes\n"
    rows = (
        f"{1.7e9 + row}\tC{row}\t10.0.0.{row % 9}\t{row}\t10.0.1.1\t80\t{-1 if row == 1500 else row % 50 or '-'}\n"
        for row in range(ROWS)
    )
    (path := tmp_path / "conn.log").write_text(head + "".join(rows))
    assert check(path).by == "id.orig_h"


def test_what_cannot_be_cut_is_read_whole_or_refused(tmp_path, monkeypatch):
    rows = (f"{time},{metric},1\n" for metric in ("cpu", "mem") for time in TIMES)
    (path := tmp_path / "long.csv").write_text("time,metric,value\n" + "".join(rows))
    with tm.Runner(chunks=True, say=(said := []).append).session(None) as session:
        assert session.open(path, {}).features == ["cpu", "mem"]
        assert "a row or a file for each metric" in said[0]
        monkeypatch.setattr("telemend.tasks.large.intake.MOST_BYTES", 1000)
        with pytest.raises(tm.InputError, match="too large to read whole"):
            session.open(path, {})


def test_a_model_learns_from_a_bounded_part_of_every_host(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MOST_CELLS", 8 * 1800)
    pairs["series"][1].frame.sort("host", "time").write_parquet(path := tmp_path / "a.parquet")
    detector = tm.Runner(chunks=True, say=(said := []).append).fit(tm.Detector(), path)
    assert said == ["learning from the first 300 rows of each of 6 entities, 1,800 of 5,700 in all"]
    assert len(detector.codec_.homes) == 6


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 5), max_size=12), min_size=1, max_size=6))
def test_merging_sorts(tmp_path_factory, runs):
    folder = tmp_path_factory.mktemp("runs")
    frames = [pl.DataFrame({"a": sorted(run)}, {"a": pl.Int64}).with_columns(b=-at) for at, run in enumerate(runs)]
    frames = [frame.with_row_index("c") for frame in frames]
    spools = [[path for own in frame.iter_slices(3) for path in spool.spooled([own], folder)] for frame in frames]
    merged = [row for frame in spool.merged(spools, ["a", "b", "c"], folder) for row in frame.rows()]
    assert merged == pl.concat(frames).sort("a", "b", "c").rows()


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet"])
def test_chunks_are_written_as_a_whole_is_or_not_at_all(ending, tmp_path):
    frame = pl.DataFrame({"time": TIMES * 3}).with_columns(note=pl.lit("=1+1"))
    write_chunks(frame.iter_slices(700), out := tmp_path / f"out.{ending}")
    tm.write(frame, whole := tmp_path / f"whole.{ending}")
    assert pl.read_parquet(out).equals(frame) if ending == "parquet" else out.read_bytes() == whole.read_bytes()

    def failing():
        yield from frame.reverse().iter_slices(700)
        raise tm.InputError("in mid-run")

    before = out.read_bytes()
    with pytest.raises(tm.InputError, match="in mid-run"):
        write_chunks(failing(), out)
    assert out.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2
