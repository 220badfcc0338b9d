"""Real processes that are killed, and real servers that go away."""

import json
import re
import subprocess
import time
from pathlib import Path

import polars as pl
import pytest
from live.metrics import T0, as_samples, simulated
from live.servers import alertmanager, eventually, get, needs_alertmanager, needs_prometheus, pretended, prometheus

import telemend as tm
from telemend.formats.prometheus.endpoint import Endpoint
from telemend.live import alerts
from telemend.live.learner import Learner
from telemend.live.source import Health
from telemend.live.window import Window

DEPLOY = Path(__file__).parents[2] / "deploy"


def expected(model, frame):
    stream = tm.load(model).stream()
    return stream.push(tm.Series(frame, time="time", by="instance"))


def news(changes):
    return {(own["id"], own["state"]) for own in changes}


@needs_alertmanager
def test_after_a_kill_a_rotation_and_an_outage_of_the_receiver_nothing_is_lost(watching, model, tmp_path):
    path, scores, receiver = tmp_path / "m.csv", tmp_path / "scores.jsonl", alertmanager(tmp_path / "receiver")
    with receiver:
        simulated(1000, 1090).write_csv(path)
        options = "--checkpoint", tmp_path / "kept", "--alertmanager", receiver.url, "--alert-label", "team=web"
        watcher = watching(path, "--load", model, "-o", scores, "--delay", "0.1s", *options)
        watcher.wait_for("rows_total", 180)
    with path.open("a") as file:
        simulated(1090, 1310).write_csv(file, include_header=False)
    watcher.wait_for("alertmanager_errors_total")
    watcher.kill()
    with path.open("a") as file:
        simulated(1310, 1320).write_csv(file, include_header=False)
    path.rename(f"{path}.1")
    simulated(1320, 1600).write_csv(path)
    watcher.start()
    step = expected(model, simulated(1000, 1600))
    assert {own["entity"] for own in step.changes if own["state"] == "closed"} == {"a", "b"}
    eventually(
        lambda: news(watcher.changes()) >= news(step.changes) and scores.read_text().count("\n") >= len(step.rows)
    )
    assert news(watcher.changes()) == news(step.changes)
    assert pl.read_ndjson(scores).sort("row")["score"].to_list() == pytest.approx(step.rows["score"], 1e-4, 1e-5)
    with receiver:
        labels = [own["labels"] for own in eventually(lambda: get(f"{receiver.url}/api/v2/alerts").json())]
    assert {(own["incident"], own["team"]) for own in labels} == {(own["id"], "web") for own in step.changes}


@needs_prometheus
def test_it_catches_up_after_an_outage_of_the_source_and_the_dashboard_shows_it(watching, model, tmp_path):
    with prometheus(tmp_path / "source", as_samples(simulated(1000, 1500))) as source:
        pass
    queries = "--query", "cpu", "--query", "memory", "--start", T0 + 15_000, "--checkpoint", tmp_path / "kept"
    watcher = watching(source.url, "--load", model, *queries)
    watcher.wait_for("source_errors_total")
    with source:
        wanted = news(expected(model, simulated(1000, 1500)).changes)
        eventually(lambda: news(watcher.changes()) >= wanted)
        errors = watcher.metric("source_errors_total")
    watcher.wait_for("source_errors_total", errors + 1)

    job = {"job_name": "telemend", "static_configs": [{"targets": [f"127.0.0.1:{watcher.port}"]}]}
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": every, "scrape_configs": [job], "rule_files": [str(DEPLOY / "rules.yml")]}
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    with prometheus(tmp_path / "scraper", {}, config=json.dumps(config)) as scraper:
        for query in (target["expr"] for panel in panels for target in panel["targets"]):
            text = re.sub(r"\$(job|entity)", ".*", query).replace("$__rate_interval", "1m")
            eventually(lambda text=text: get(f"{scraper.url}/api/v1/query", query=text).json()["data"]["result"])
        query = 'ALERTS{alertname="TelemendSourceDown"}'
        eventually(lambda: get(f"{scraper.url}/api/v1/query", query=query).json()["data"]["result"])


@needs_prometheus
def test_the_example_rules():
    subprocess.run(["promtool", "check", "rules", DEPLOY / "rules.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("rules_test.yml")], check=True)


def test_standard_input_is_learned_from_refitted_and_judged_despite_a_bad_line(watching):
    watcher = watching("-", "--shape", "series", "--delay", "0.2s")

    def send(text):
        watcher.process.stdin.write(text.encode())
        watcher.process.stdin.flush()

    send(simulated(600, 700).write_csv())
    watcher.wait_for("rows_total", 200)
    send("not,a,row\n" + simulated(700, 1050).write_csv(include_header=False))
    watcher.wait_for("refits_total")  # since the first model is outgrown
    assert watcher.metric("bad_records_total") == 1
    send(simulated(1050, 1200).write_csv(include_header=False))
    watcher.process.stdin.close()
    assert watcher.process.wait(180) == 0
    worst = max(watcher.changes(), key=lambda own: own["score"])
    assert (worst["entity"], worst["columns"][0]["name"]) == ("a", "cpu")
    assert (worst["id"], "closed") in news(watcher.changes())


def test_a_refit_whose_process_dies_is_counted_and_the_model_stays(model):
    class Source:
        def recent(self):
            return time.time

    learner, stream = Learner(Window(60, {}), Health(print), every=600, fitted_at=0), tm.load(model).stream()
    assert learner.newer(stream, Source(), True) is None
    learner._refit.process.kill()
    eventually(lambda: learner.newer(stream, Source(), True) or learner.health.counts["refit_errors"])
    assert learner.newer(stream, Source(), True) is None
    assert (learner.health.counts, learner.health.levels["refitting"]) == ({"refit_errors": 1}, False)


@needs_alertmanager
def test_an_alert_is_sent_again_while_open_and_resolved_when_closed(tmp_path, monkeypatch):
    monkeypatch.setattr(alerts, "RESEND", 0.2)
    monkeypatch.setattr(alerts, "RETRY", 0.1)
    heard, change = [], {"id": "1f", "state": "open", "entity": "web", "score": 9.5, "columns": [{"name": "cpu"}]}
    with pretended(lambda request: heard.append(json.loads(request.body)) or (200, "")) as webhook:
        receiver = alertmanager(tmp_path, webhook)
        with receiver:
            sender = alerts.Alertmanager(Endpoint(receiver.url, "Alertmanager"), {}, Health(print), hold=0.1)
            sender.start([])
            sender.add([change])
            eventually(lambda: heard)
        heard.clear()
        with receiver:  # which has forgotten the alert
            (alert,) = eventually(lambda: heard)[0]["alerts"]
            sender.add([change | {"state": "closed"}])
            eventually(lambda: heard[-1]["status"] == "resolved" and not sender.state())
            sender.stop()
    assert (alert["status"], alert["annotations"]["summary"]) == ("firing", "web: cpu")
