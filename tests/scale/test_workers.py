"""Real processes: joblib's, and a Dask cluster on loopback."""

import json
import os
import signal
import sys
from contextlib import ExitStack

import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.tasks.large import intake, sampling
from telemend.tasks.parallel.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::telemend.TelemendWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "silence_logs": 50}
    local = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options, **local) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def run(run, tmp_path, monkeypatch, pairs):
    monkeypatch.chdir(tmp_path)
    train, later = pairs["series"]
    train.frame.write_csv("train.csv")
    later.frame.filter(pl.int_range(pl.len()) % 97 > 7).write_csv("today.csv")
    return run


@pytest.mark.parametrize(
    "command",
    [
        "detect today.csv --train train.csv --false-alarms 20/day --json",
        "fill today.csv --train train.csv --interval 0.9",
        "synth train.csv -n 2000",
    ],
)
def test_commands_give_the_same_with_any_workers(command, run, client, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "CHUNK_CELLS", 4000)
    plain = run(f"{command} -o plain.csv").out
    for how in ("--jobs 2", f"--cluster {client.scheduler.address}"):
        assert run(f"{command} -o other.csv {how}").out == plain
        assert (tmp_path / "other.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()
    assert len(list(tmp_path.iterdir())) == 4


def test_a_killed_worker_changes_nothing(client, pairs, detectors, tmp_path):
    class Fuse(WorkerPlugin):
        """The first worker to start detecting dies at once."""

        def transition(self, key, start, finish, **_):
            if finish == "executing" and "detecting" in key and not blown.exists():
                blown.mkdir()
                os.kill(os.getpid(), signal.SIGKILL)

    blown, data = tmp_path / "blown", pairs["table"][1]
    tm.write(data, path := tmp_path / "flows.parquet")
    before = set(client.run(os.getpid).values())
    client.register_plugin(Fuse(), name="fuse")
    summary = tm.Runner(cluster=client).detect(detectors["table"], path, out := tmp_path / "out.parquet")
    client.unregister_worker_plugin("fuse")
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1
    plain = detectors["table"].detect(tm.read(path))
    assert_frame_equal(pl.read_parquet(out), plain.frame)
    assert_frame_equal(summary.incidents, plain.incidents)


@pytest.mark.parametrize("how", ["--jobs 2", "--cluster"])
def test_a_workers_warning_and_error_are_one_line_each(how, run, client, tmp_path):
    how += f" {client.scheduler.address}" * (how == "--cluster")
    run("fit detect train.csv -o m.telemend")
    pl.read_csv("today.csv").drop("load").write_csv("fewer.csv")
    assert run(f"detect fewer.csv --load m.telemend {how}").err.count("'load': in the training data but not") == 1
    pl.read_csv("today.csv").rename({"cpu": "a", "load": "b"}).write_csv("other.csv")
    last = run(f"detect other.csv --load m.telemend -o out.csv {how}", 2).err.splitlines()[-1]
    assert last.startswith("error: other.csv: none of the training columns")
    assert not [file for file in tmp_path.iterdir() if file.name.startswith((".telemend", "out"))]


def test_local_workers_have_one_thread(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "3")
    sizes = Workers(2, None, ExitStack()).map(lambda _: (os.getpid(), pl.thread_pool_size()), range(4), "Asking")
    assert all(pid != os.getpid() and size == 1 for pid, size in sizes)


def test_large_files_go_in_chunks_unasked(run, small_chunks, monkeypatch):
    plain = json.loads(run("detect today.csv --json").out)
    monkeypatch.setattr(intake, "LARGE_BYTES", 10_000)
    printed = run("detect today.csv --json")
    assert "chunk(s)" in printed.err
    assert json.loads(printed.out) == plain
    monkeypatch.setattr(intake, "MOST_BYTES", 20_000)
    assert "too large for --report" in run("detect today.csv --report r.html", 2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--jobs 2 --report r.html", "--report needs all the data in one process"),
        ("--jobs 2 --cluster tcp://127.0.0.1:1", "give one or the other"),
        ("--chunks -o today.csv", "this is an input"),
        ("--chunks --scratch nowhere", "no such folder"),
    ],
)
def test_refusals(options, message, run):
    assert message in run(f"detect today.csv {options}", 2).err


def test_a_cluster_without_dask_names_the_install_command(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tm.InputError, match=r"pip install '\.\[cluster\]'"):
        tm.Runner(cluster=client.scheduler.address).fit(tm.Detector(), "a.csv")
