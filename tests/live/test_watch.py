"""The command, in this process: its verdicts are those of `detect`."""

import json
import os
import pickle

import numpy as np
import polars as pl
import pytest
from live.metrics import T0, as_samples, simulated
from live.servers import needs_prometheus, pretended, prometheus

import telemend as tm
from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import order_logs
from telemend.formats.options import Options
from telemend.formats.prometheus.reading import Request
from telemend.live.checkpoint import Checkpoint
from telemend.live.polling import ServerSource
from telemend.live.refitting import settled
from telemend.live.source import Health
from telemend.live.window import Window

QUERIES = "--query cpu --query memory --step 15s"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), as_samples(simulated(0, 1500))) as server:
        yield server.url


def assert_alike(run, arguments, more=""):
    changes = [json.loads(line) for line in run(f"watch {arguments} {more} --once -o live.jsonl").out.splitlines()]
    run(f"detect {arguments} -o batch.parquet")
    live, batch = pl.read_ndjson("live.jsonl").sort("row"), pl.read_parquet("batch.parquet")
    assert live["score"].to_numpy() == pytest.approx(batch["score"].to_numpy(), rel=1e-4, abs=1e-5)
    assert live["alarm"].equals(batch["alarm"])
    opened, closed = ({own["id"] for own in changes if own["state"] == state} for state in ("open", "closed"))
    assert opened == closed != set()


def write_log(path, events):
    lines = events.frame.select(pl.format("{} INFO {}", pl.col(events.time).dt.to_string("%F %T%.3f"), events.event))
    path.write_text("\n".join(lines.to_series()) + "\n")


@pytest.mark.parametrize("shape", ["series", "events", "table"])
def test_a_file_in_batches_is_judged_as_by_detect(shape, run, tmp_path, monkeypatch):
    for module in ("lines", "files"):
        monkeypatch.setattr(f"telemend.live.{module}.BATCH_BYTES", 25_000)
    if shape == "events":
        write_log(tmp_path / "old.log", order_logs(150))
        write_log(tmp_path / "new.log", order_logs(100, faults=10, seed=1))
    else:
        old, new = (
            (simulated(0, 1000), simulated(1000, 1500)) if shape == "series" else (own.frame for own in office(800))
        )
        old.write_csv("old.csv")
        new.tail(1000).write_csv("new.csv")
    ending = "log" if shape == "events" else "csv"
    run(f"fit detect old.{ending} -o model")
    assert_alike(run, f"new.{ending} --load model")


def eve(count, **more):
    rng = np.random.default_rng(count)
    for n in range(count):
        flow = {"src_ip": f"10.0.0.{n % 3}", "dest_ip": "10.0.1.1", "dest_port": int(rng.choice([53, 80, 443]))}
        time = f"2024-01-01T00:{n // 60:02}:{n % 60:02}.000000+0000"
        yield json.dumps({"timestamp": time, "flow": {}, "event_type": "flow", "proto": "TCP"} | flow | more) + "\n"


def test_a_column_without_values_is_not_taken_for_absent(run, tmp_path):
    (tmp_path / "old.json").write_text("".join(eve(400)))
    (tmp_path / "new.json").write_text("".join(eve(300, proto="SCTP")))
    run("fit detect old.json -o model")
    assert_alike(run, "new.json --load model")
    assert "absent" not in run("watch new.json --load model --once").err


def test_a_warning_comes_once(run, model, monkeypatch):
    for module in ("lines", "files"):
        monkeypatch.setattr(f"telemend.live.{module}.BATCH_BYTES", 10_000)
    simulated(1000, 1300).with_columns(disk=1.5).write_csv("new.csv")
    assert run(f"watch new.csv --load {model} --once").err.count("left out") == 1


def test_suricata_s_own_records_are_not_bad(run, tmp_path, monkeypatch):
    for module in ("lines", "files"):
        monkeypatch.setattr(f"telemend.live.{module}.BATCH_BYTES", 10_000)
    stats = json.dumps({"timestamp": "2024-01-01T00:05:00.000000+0000", "event_type": "stats", "stats": {"uptime": 1}})
    (tmp_path / "old.json").write_text("".join(eve(400)))
    (tmp_path / "new.json").write_text("".join(eve(300)) + f"{stats}\n" * 300)
    run("fit detect old.json -o model")
    assert "bad records" not in run("watch new.json --load model --once").err


def test_runs_with_a_checkpoint_continue_each_other(run, tmp_path):
    write_log(tmp_path / "old.log", order_logs(60))
    write_log(tmp_path / "new.log", order_logs(60, faults=10, seed=1))
    run("fit detect old.log -o model")
    whole, printed = run("watch new.log --load model --once --checkpoint one -o one.jsonl").out, ""
    text = (tmp_path / "new.log").read_text()
    for size in (len(text) // 2 + 7, len(text)):
        (tmp_path / "new.log").write_text(text[:size])
        printed += run("watch new.log --load model --once --checkpoint two -o two.jsonl").out
    ids = [[(own["id"], own["state"]) for own in map(json.loads, out.splitlines())] for out in (whole, printed)]
    assert ids[0] == ids[1] != []
    assert pl.read_ndjson("two.jsonl")["score"].to_list() == pytest.approx(pl.read_ndjson("one.jsonl")["score"], 1e-4)


def test_without_a_model_it_learns_from_what_is_there(run):
    simulated(600, 1200).write_csv("data.csv")
    assert_alike(run, "data.csv")


@needs_prometheus
def test_a_server_is_judged_as_by_detect_after_learning_from_an_earlier_range(run, url):
    assert_alike(run, f"{url} {QUERIES} --start {T0 + 15000} --end {T0 + 22000} --train {T0}..{T0 + 14985}")


@needs_prometheus
def test_a_server_s_own_past_is_learned_from_and_not_judged(run, url):
    printed = run(f"watch {url} {QUERIES} --start {T0 + 15000} --end {T0 + 17985} --history 2h -o live.jsonl")
    assert "learning from 96" in printed.err
    assert len(pl.read_ndjson("live.jsonl")) == 400
    worst = max(map(json.loads, printed.out.splitlines()), key=lambda own: own["score"])
    assert (worst["entity"], worst["columns"][0]["name"]) == ("a", "cpu")


@needs_prometheus
def test_a_refit_asks_the_server_for_its_history_again(url):
    options = Options(None, None, [], None, None, None, {}, None, None, None)
    source = ServerSource(url, Request("cpu", T0 + 15_000, None, "15s"), options, Health(print), 10, 1500, False)
    lesson = pickle.loads(pickle.dumps(source.recent()))
    assert lesson().frame.equals(simulated(900, 1000).drop("memory"))


@needs_prometheus
def test_a_checkpoint_goes_on_at_the_server_s_next_point(run, url, model):
    for start, end in ((1000, 1100), (1400, 1200)):  # the later start gives way to the checkpoint
        times = f"--start {T0 + 15 * start} --end {T0 + 15 * end}"
        run(f"watch {url} {QUERIES} {times} --load {model} --checkpoint kept -o live.jsonl")
    step = tm.load(model).stream().push(tm.Series(simulated(1000, 1201), time="time", by="instance"))
    assert pl.read_ndjson("live.jsonl").sort("row")["score"].to_list() == pytest.approx(step.rows["score"], 1e-4, 1e-5)


@needs_prometheus
def test_no_file_holds_a_password(run, url, tmp_path):
    source = f"{url.replace('//', '//me:hunter2@')} {QUERIES} --start {T0 + 15000} --end {T0 + 18000}"
    printed = [run(f"{command} {source}") for command in ("fit detect -o model", "detect --load model --report r.html")]
    printed.append(run(f"watch {source} --load model --checkpoint kept -o scores.jsonl"))
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 5
    assert not any(b"hunter2" in content for content in [*files, str(printed).encode()])


def test_a_point_without_an_answer_is_skipped_and_counted(run, model):
    def answer(request):
        start, end = (int(float(request.body.split(f"{key}=")[1].split("&")[0])) for key in ("start", "end"))
        if start <= T0 + 15 * 60 <= end:
            return 422, {"status": "error", "errorType": "execution", "error": "many-to-many matching"}
        series = {
            "metric": {"__name__": "cpu", "instance": "a"},
            "values": [[t, "40"] for t in range(start, end + 1, 15)],
        }
        return 200, {"status": "success", "data": {"resultType": "matrix", "result": [series]}}

    with pretended(answer) as url:
        printed = run(f"watch {url} --query cpu --load {model} --start {T0} --end {T0 + 15 * 69} -o live.jsonl")
    assert "bad records so far: 1" in printed.err
    assert len(pl.read_ndjson("live.jsonl")) == 69


def test_series_that_clash_do_not_prevent_a_restart(run, model):
    def answer(request):
        start, end = (int(float(request.body.split(f"{key}=")[1].split("&")[0])) for key in ("start", "end"))
        series = [
            {"metric": {"__name__": "cpu", "instance": "a", "job": str(job)}, "values": values}
            for job in (0, 1)
            if (values := [[t, str(40 + job)] for t in range(start, end + 1, 15) if not job or t > T0 + 150])
        ]
        return 200, {"status": "success", "data": {"resultType": "matrix", "result": series}}

    with pretended(answer) as url:
        command = f"watch {url} --query cpu --load {model} --start {T0}"
        assert "two series give" in run(f"{command} --end {T0 + 300}", status=2).err
        run(f"{command} --end {T0 + 150} --checkpoint kept")
        assert "bad records so far: 10" in run(f"{command} --end {T0 + 300} --checkpoint kept").err


def test_a_full_disk_keeps_no_incident_secret(run, model, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    simulated(1000, 1500).write_csv("new.csv")
    monkeypatch.setattr(pl.DataFrame, "write_ndjson", refuse)
    printed = run(f"watch new.csv --load {model} --once -o live.jsonl")
    assert "scores cannot be written" in printed.err
    assert {json.loads(line)["entity"] for line in printed.out.splitlines()} == {"a", "b"}


def test_columns_past_the_limit_are_not_left_out_in_silence(run, model, monkeypatch):
    monkeypatch.setattr("telemend.live.layout.MOST_COLUMNS", 3)
    simulated(1000, 1100).write_csv("new.csv")
    assert "only the first 3 columns" in run(f"watch new.csv --load {model} --once").err


def test_a_checkpoint_serves_one_watcher_of_one_source(run, model, tmp_path):
    for name in ("a.csv", "b.csv"):
        simulated(1000, 1010).write_csv(name)
    run(f"watch a.csv --load {model} --once --checkpoint kept")
    assert "another source" in run(f"watch b.csv --load {model} --once --checkpoint kept", 2).err
    held = Checkpoint(tmp_path / "kept", "")
    assert "another watcher" in run(f"watch a.csv --load {model} --once --checkpoint kept", 2).err
    held.close()
    os.truncate("kept/state", 100)
    assert "damaged" in run(f"watch a.csv --load {model} --once --checkpoint kept", 2).err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("absent.csv", "no such file"),
        ("a.jsonl -o a.jsonl", "an input"),
        ("a.jsonl -o scores.csv", ".jsonl"),
        ("a.jsonl --listen everywhere", "takes a port"),
        ("a.jsonl --checkpoint .", "no checkpoint"),
        ("a.jsonl --query up", "for a server"),
        ("a.jsonl --load {model}", "none of the training columns"),
    ],
)
def test_mistakes(arguments, problem, run, model):
    simulated(0, 10).rename({"cpu": "x", "memory": "y"}).write_ndjson("a.jsonl")
    assert problem in run(f"watch {arguments.format(model=model)} --once", 2).err


@pytest.mark.parametrize("time", ["time", None])
def test_a_refit_sees_no_open_incident_and_no_row_without_a_verdict(time):
    frame = simulated(0, 100)
    incident = {"entity": "b", "start": frame["time"][161].isoformat(), "first_row": 1161}
    kept = settled(tm.Series(frame, time=time, by="instance"), [incident], 1200, 5).frame
    assert kept.equals(frame.filter(np.arange(200) < np.where(frame["instance"] == "a", 190, 161)))


def test_the_window_keeps_to_its_span_and_its_size(monkeypatch):
    window, frame = Window(600, {}), simulated(0, 400)
    for part in frame.iter_slices(10):
        window.add(tm.Series(part, time="time", by="instance"))
        window.trim()
    assert window.data().frame.equals(frame.tail(86))
    monkeypatch.setattr("telemend.live.window.MOST_CELLS", 40)
    window.trim()
    assert len(window) == 20
