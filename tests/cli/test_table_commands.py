import json
from pathlib import Path

import polars as pl
import pytest
from tasks.mixed import holed, mixed

import telemend as tm
from telemend.cli.options import pairs
from telemend.data.simulated_flows import office


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, day in zip(("monday.csv", "tuesday.csv"), office(2000), strict=True):
        tm.write(day, name)
    holed(mixed(300)).write_csv("gappy.csv")


def test_inspect_shows_types_that_can_be_overridden(run):
    summary = json.loads(run("inspect monday.csv --type packets=real --json").out)
    types = {own["column"]: own["type"] for own in summary["columns"]}
    assert (types["dst_port"], types["dst_ip"], types["packets"]) == ("categorical", "id", "real")


def test_detect_ranks_attacks_and_says_why(run):
    out = run("detect tuesday.csv --train monday.csv -o scores.csv --report report.html").out
    assert all(word in out for word in ("10.0.8.17", "host: ", "expected", "tuesday.csv:"))
    assert pl.read_csv("scores.csv").filter(label="sweep")["alarm"].mean() > 0.9
    assert "10.0.8.17" in Path("report.html").read_text()
    run("fit detect monday.csv -o m")
    assert run("detect tuesday.csv --load m --json").out == run("detect tuesday.csv --train monday.csv --json").out
    assert json.loads(run("evaluate detect tuesday.csv --load m --json").out)[0]["auroc"] > 0.95


def test_fill_marks_what_it_guessed(run):
    run("fill gappy.csv -o out.csv --interval 0.9 --report r.html")
    out = pl.read_csv("out.csv")
    assert (out["generated"].str.contains("offset").fill_null(False) == (out["offset_low"] < out["offset_high"])).all()


def test_synth_and_embed_from_one_saved_model(run):
    run("fit synth gappy.csv -o m --model hvae --time-budget 1s")
    run("synth --load m -n 50 --given kind=bulk -o made.csv")
    assert pl.read_csv("made.csv")["kind"].to_list() == ["bulk"] * 50
    run("embed gappy.csv --load m -o latent.csv --draws 20")
    assert pl.read_csv("latent.csv").select("z0", "cluster", "ess")["ess"].is_between(0.99, 20.01).all()


def test_the_marks_of_a_filled_file_are_no_feature(run):
    run("fill gappy.csv -o out.csv")
    assert "generated" not in tm.read("out.csv").features


def test_a_given_value_may_hold_an_equals_sign():
    assert pairs(["uri=/?a=1"], "--given") == {"uri": "/?a=1"}
    assert pairs(["a=1=real"], "--type") == {"a=1": "real"}


def test_balance_marks_the_new_rows(run):
    printed = run("synth gappy.csv --balance KIND -o even.csv --report even.html").out
    even = pl.read_csv("even.csv", infer_schema_length=None)
    assert even["kind"].drop_nulls().value_counts()["count"].n_unique() == 1
    assert even["generated"].null_count() == len(pl.read_csv("gappy.csv")) < len(even)
    assert "synthetic" in printed
    assert "leave out -n" in run("synth gappy.csv --balance kind -n 5 -o even.csv", 2).err
