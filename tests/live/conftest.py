import json
import subprocess
import sys
import warnings

import pytest
from live.metrics import simulated
from live.servers import eventually, free_port, get
from prometheus_client.parser import text_string_to_metric_families

import telemend as tm


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The file of a detector that has learned the simulated metrics."""
    with warnings.catch_warnings(action="ignore"):
        detector = tm.Detector(false_alarms=0.002).fit(tm.Series(simulated(0, 1000), time="time", by="instance"))
    detector.save(path := tmp_path_factory.mktemp("model") / "metrics.telemend")
    return path


class Watching:
    """A real `telemend watch`, which can be killed and started again."""

    def __init__(self, folder, *arguments):
        self.out, self.errors, self.port = folder / "incidents", folder / "errors", free_port()
        self.command = [sys.executable, "-m", "telemend", "watch", *map(str, arguments), "--listen", str(self.port)]
        self.start()

    def start(self):
        with self.out.open("a") as out, self.errors.open("a") as errors:
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=out, stderr=errors)

    def kill(self):
        self.process.kill()
        self.process.stdin.close()
        self.process.wait()

    def changes(self):
        return [json.loads(line) for line in self.out.read_text().splitlines(keepends=True) if line.endswith("\n")]

    def metric(self, name):
        assert self.process.poll() is None, self.errors.read_text()
        families = text_string_to_metric_families(get(f"http://127.0.0.1:{self.port}/metrics").text)
        return sum(own.value for family in families for own in family.samples if own.name == f"telemend_{name}")

    def wait_for(self, name, least=1):
        eventually(lambda: self.metric(name) >= least)


@pytest.fixture
def watching(tmp_path):
    started = []
    yield lambda *arguments: started.append(Watching(tmp_path, *arguments)) or started[-1]
    for own in started:
        own.kill()
