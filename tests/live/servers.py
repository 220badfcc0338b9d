"""Real and pretended servers, on free ports of loopback."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)
needs_alertmanager = pytest.mark.skipif(not ALERTMANAGER, reason="needs Alertmanager")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(test, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := test():
                return found
        time.sleep(0.1)
    raise AssertionError("it never happened")


def get(url, **params):
    return _client.get(url, params=params)


_client = httpx.Client(trust_env=False, timeout=60, headers={"Connection": "close"})


class Program:
    """A server that can be stopped and started again on the same port."""

    def __init__(self, *command):
        port = free_port()
        self.command, self.url = [*command, f"--web.listen-address=127.0.0.1:{port}"], f"http://127.0.0.1:{port}"

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            eventually(lambda: self.process.poll() is not None or get(f"{self.url}/-/ready").is_success)
            assert self.process.poll() is None, self.command
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop


def prometheus(folder, series, *flags, config="{}"):
    """A server backfilled with `series`: pairs of times and values, by selector."""
    folder.mkdir(exist_ok=True)
    if series:
        with (folder / "samples").open("w") as file:
            for name, points in series.items():
                file.writelines(f"{name} {value} {moment}\n" for moment, value in points)
            file.write("# EOF\n")
        command = "promtool tsdb create-blocks-from --max-block-duration=1000h -q openmetrics samples data"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "config.yml").write_text(config)
    places = f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data"
    return Program("prometheus", *places, "--storage.tsdb.retention.time=100y", *flags)


def alertmanager(folder, webhook=None):
    folder.mkdir(exist_ok=True)
    route = {"receiver": "all", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"name": "all", "webhook_configs": [{"url": webhook}] if webhook else []}
    (folder / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
    places = f"--config.file={folder}/config.yml", f"--storage.path={folder}/data"
    return Program(ALERTMANAGER, *places, "--cluster.listen-address=")


@contextmanager
def pretended(answer):
    """The URL of a server that sends `answer(request)`: a status, a body, and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            status, body, *headers = answer(self)
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in [*headers, ("Content-Length", len(body))]:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
