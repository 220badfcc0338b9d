import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import telemend as tm

FUSE = "fuse logs=logs.csv m=metrics.csv --by logs=box --by m=host --zone logs=Europe/Paris"
KINDS = ["start", "START", '=a,"b" ', "a;b.max", "(s)"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = [f"2024-05-01 02:0{minute}:00" for minute in (0, 0, 0, 1, 1)]
    boxes = ["first", "second", "first", "first", "first"]
    pl.DataFrame({"time": times, "box": boxes, "event": KINDS, "label": [0, 0, 0, 1, 0]}).write_csv("logs.csv")
    rows = [(1_714_521_600 + 60 * minute, host, minute / 2) for minute in range(4) for host in ("007", "1.10")]
    pl.DataFrame(rows, ["time", "host", "cpu"], orient="row").write_csv("metrics.csv")
    Path("names.txt").write_text("# alias, entity\nfirst, 007\n")


@pytest.mark.parametrize("ending", ["parquet", "csv", "tsv", "jsonl"])
def test_a_fused_file_is_read_back_as_the_same_table(run, ending):
    printed = run(f"{FUSE} --aliases names.txt --alias logs=second=1.10 -o fused.{ending} --json")
    assert "warning" not in printed.err
    assert [own["records"] for own in json.loads(printed.out)["sources"]] == [5, 8]
    sources = {"logs": tm.read("logs.csv", by="box"), "m": tm.read("metrics.csv")}
    table = tm.fuse(sources, entities={"first": "007", "second": "1.10"}, zones="Europe/Paris")
    again = tm.read(f"fused.{ending}")
    assert_frame_equal(again.frame, table.frame)
    assert (again.types, again.time, again.by, again.label) == (table.types, "time", "entity", "label")
    assert again.frame["logs:lines"].to_list()[:4] == ["logs.csv:2-4 (2 of them)", "logs.csv:3", "logs.csv:5-6", None]
    assert again.frame["label"].to_list()[:4] == [0, 0, 1, None]
    assert "absent_rows" in run(f"inspect fused.{ending}").out


def test_a_value_that_one_of_several_files_lacks_counts_zero():
    logs = tm.read("logs.csv", by="box", event="event")
    for name, part in {"a.csv": logs.take([0]), "b.csv": logs.take([4])}.items():
        tm.write(tm.fuse({"logs": part}), name)
    assert tm.read(["a.csv", "b.csv"]).frame["logs:event=start", "logs:event=(s)"].rows() == [(1, 0), (0, 1)]


def test_no_source_is_written_over(run):
    assert "is or holds an input" in run(f"{FUSE} -o metrics.csv", 2).err
    with pytest.raises(tm.InputError, match="read from this file"):
        tm.write(tm.fuse({"m": tm.read("metrics.csv")}), "metrics.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [("--time log=t", "did you mean 'logs'"), ("--alias a", "ALIAS=ENTITY"), ("--aliases logs.csv", "two columns")],
)
def test_mistakes_are_named(run, options, words):
    assert words in run(f"{FUSE} {options} -o fused.csv", 2).err
