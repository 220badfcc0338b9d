import json
from pathlib import Path

import polars as pl
import pytest

import telemend as tm
from telemend.data.simulated_trace import server_trace, with_losses


@pytest.fixture(autouse=True)
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tm.write(with_losses(server_trace(150), [7, 120])[0], "trace.parquet")


def test_inspect_lists_the_losses(run):
    summary = json.loads(run("inspect trace.parquet --json").out)
    assert [(loss["stream"], loss["count"]) for loss in summary["losses"]] == [(0, 7), (1, 120)]
    assert "events lost" in run("inspect trace.parquet").out


@pytest.mark.parametrize("out", ["ctf", "out.parquet", "out.csv"])
def test_fill_marks_what_it_rebuilt(run, out):
    assert "Rebuilt 127 events in 2 gaps" in run(f"fill trace.parquet -o {out}").out
    frame = tm.read(out).frame
    assert frame["generated"].sum() == 127 == (frame["confidence"] < 1).sum()


def test_fill_writes_counts_a_report_and_json_from_a_saved_model(run):
    run("fit fill trace.parquet -o m")
    summary = json.loads(run("fill trace.parquet --load m -o out.json --counts n.csv --report r.html --json").out)
    assert summary["rebuilt"] == 127 == pytest.approx(pl.read_csv("n.csv")["expected"].sum())
    assert json.loads(Path("out.json").read_text())["traceEvents"]
    assert "syscall_entry_close" in Path("r.html").read_text()


def test_evaluate_fill(run):
    rows = json.loads(run("evaluate fill trace.parquet --gap 4 --json").out)
    assert [row["method"] for row in rows] == ["ensemble", "random"]


def test_mistakes_get_one_line(run):
    run("fill trace.parquet -o ctf")
    assert "input" in run("fill ctf -o ctf", 2).err
    assert "--interval is for" in run("fill trace.parquet -o x.csv --interval 0.9", 2).err
    assert "not an alarm budget" in run("detect trace.parquet --false-alarms often", 2).err


def test_synth_counts_sequences(run):
    assert "Made 3 synthetic sequences with " in run("synth trace.parquet -n 3 -o made.parquet").out
