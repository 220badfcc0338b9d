import json

import pytest
from evaluate.test_synthetic_events import calls
from evaluate.test_synthetic_tables import attacks, small_forests  # noqa: F401
from report.results import charts


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "unseen", "made")):
        attacks(seed, 40, 200).with_columns(host=attacks(seed, 40, 200)["x"].cast(str) + "<i>").write_csv(f"{name}.csv")
        calls(seed, 40).write_csv(f"{name}-calls.csv")
    return tmp_path


def test_another_tools_file_is_judged_and_drawn(run, files):
    command = "evaluate synth train.csv --shape table --unseen unseen.csv --classifier logistic --seeds 2 --synthetic"
    printed = run(f"{command} train.csv --report out.html").out
    for said in ("repeats training rows", "were copied: 'host'", "SMOTE"):
        assert said in printed
        assert said in (files / "out.html").read_text("utf-8").replace("&#39;", "'")
    drawn = {own["title"]: own for own in charts(files / "out.html")[0]["groups"][0]["figures"]}
    assert not drawn["Synthetic minus real"]["cells"][0].any()
    assert list(drawn["Projection"]["points"]) == ["real", "synthetic"]
    found = json.loads(run(f"{command} made.csv --json").out)
    assert {own["verdict"] for own in found["quality"]} == {"ok"}
    assert len(found["utility"]) == 7


def test_events_are_judged_and_drawn(run, files):
    printed = run(
        "evaluate synth train-calls.csv --event event --by session --synthetic made-calls.csv --report out.html"
    )
    assert "copied_runs" in printed.out
    assert "cannot be judged" in printed.err
    assert "n2(call1 &gt; call2)" in (files / "out.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape series --synthetic made.csv", "is for table or events"),
        ("--synthetic made.csv --model vine", "cannot go with --synthetic"),
        ("--shape table --synthetic made.csv --report made.csv", "is or holds an input"),
    ],
)
def test_mistakes_end_in_one_line(run, files, options, message):
    assert message in run(f"evaluate synth train.csv {options}", 2).err
