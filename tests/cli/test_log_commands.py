import json

import pytest
from scipy.sparse import load_npz

import telemend as tm


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"2024-03-05 06:0{n}:00 INFO {'Wrote' if n % 2 else 'Opened'} block b{n // 2} here\n" for n in range(6)]
    (tmp_path / "a.log").write_text("".join(lines))
    (tmp_path / "b.log").write_text(lines[0] + "2024-03-05 06:09:00 ERROR Lost all of b0\n")


def test_inspect_lists_templates(run):
    assert "Opened block <*> here" in run("inspect a.log").out
    assert json.loads(run("inspect a.log --window 2m --json").out)["streams"] == 3


@pytest.mark.parametrize("first", ["a.csv", "a.parquet", "a.npz"])
def test_vectors_of_later_data_have_the_same_columns(run, first):
    run(rf"vectors a.log --pattern b\d --ngrams 2 -o {first}")
    assert "1 events of unseen kinds" in run(rf"vectors b.log --pattern b\d --like {first} -o b.npz").out
    assert load_npz("b.npz").toarray().tolist() == [[1, 0, 1, 0, 1]]
    if first != "a.npz":
        assert tm.read(first, shape="table").types["n(Opened block <*> here)"] == "count"


def test_vectors_need_sessions(run):
    assert "--pattern" in run("vectors a.log -o a.csv", 2).err
