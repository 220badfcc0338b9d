"""What `telemend watch` costs beside a real Prometheus, and how long an incident takes to be told.

Simulated hosts are backfilled, into the next minutes too. The watcher catches up, and then runs in real time, with a
checkpoint, a real Alertmanager, and /metrics scraped at every step. At each step another host's metric jumps.

    python benchmarks/live/watching.py [--hosts 1000] [--history 520] [--minutes 5]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from live.servers import alertmanager, eventually, free_port, get, prometheus

STEP, METRICS, CAUGHT_UP, AHEAD, FAULT_STEPS = 15, 10, 160, 100, 20


def backfill(folder, hosts, taught, first):
    """Host n's first metric jumps n steps after the watcher's start, if the data lasts that long."""
    steps, rng = np.arange(taught + CAUGHT_UP + AHEAD), np.random.default_rng(0)
    onsets = taught + np.arange(hosts)[:, None]
    with (folder / "samples").open("wb") as file:
        for metric in range(METRICS):
            wave = 10 * np.sin(steps / 12 + rng.uniform(0, 6, (hosts, 1)))
            values = 50 + wave + rng.normal(0, 1, wave.shape)
            values += 40 * (metric == 0) * ((steps >= onsets) & (steps < onsets + FAULT_STEPS))
            host, moment = np.repeat(np.arange(hosts), len(steps)), np.tile(first + STEP * steps, hosts)
            samples = pl.DataFrame({"host": host, "value": values.ravel().round(2), "time": moment})
            name = pl.concat_str(pl.lit(f'sim_{metric}{{instance="h'), "host", pl.lit('",job="node"}'))
            samples.select(name, "value", "time").write_csv(
                file, include_header=False, separator=" ", quote_style="never"
            )
        file.write(b"# EOF\n")
    command = "promtool tsdb create-blocks-from --max-block-duration=1000h -q openmetrics samples data"
    subprocess.run(command.split(), cwd=folder, check=True)


def scraped(url):
    lines = get(url).text.splitlines()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


def measure(url, hosts, start, minutes):
    """The scrapes of that many minutes, from when the watcher has caught up."""
    eventually(lambda: scraped(url)["telemend_rows_total"] >= hosts * ((time.time() - start) // STEP), 1200)
    time.sleep(STEP)
    began, scrapes = time.time(), []
    for step in range(round(minutes * 60 / STEP) + 1):
        time.sleep(max(began + step * STEP - time.time(), 0))
        scrapes.append(scraped(url))
    return began, time.time(), scrapes


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--history", type=int, default=520, help="steps to learn from")
    parser.add_argument("--minutes", type=float, default=5)
    options, port, told = parser.parse_args(), free_port(), []
    start = (int(time.time()) // STEP - CAUGHT_UP) * STEP
    with tempfile.TemporaryDirectory() as name:
        backfill(folder := Path(name), options.hosts, options.history, start - options.history * STEP)
        with prometheus(folder, {}) as source, alertmanager(folder / "receiver") as receiver:
            command = [sys.executable, "-m", "telemend", "watch", source.url, "--query", '{__name__=~"sim_.*"}']
            command += f"--step {STEP}s --start {start} --history {options.history * STEP}s --listen {port}".split()
            command += ["--checkpoint", str(folder / "kept"), "--alertmanager", receiver.url]
            threads = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | threads) as watcher:
                lines = ((time.time(), json.loads(line)) for line in watcher.stdout)
                (reader := threading.Thread(target=told.extend, args=(lines,))).start()
                try:
                    began, ended, scrapes = measure(
                        f"http://127.0.0.1:{port}/metrics", options.hosts, start, options.minutes
                    )
                finally:
                    watcher.terminate()
                    reader.join()
        size = (folder / "kept" / "state").stat().st_size

    def rise(metric):
        return scrapes[-1][metric] - scrapes[0][metric]

    delays = []
    for moment, change in told:
        onset = start + STEP * int(change["entity"][1:])
        is_planted = change["columns"][0]["name"] == "sim_0" and 0 < moment - onset < 100 * STEP
        if change["state"] == "open" and is_planted and began < moment < ended:
            delays.append(moment - onset)
    memory = [own["process_resident_memory_bytes"] / 1e6 for own in scrapes]
    print(f"{options.hosts * METRICS:,} series, {ended - began:.0f} s, {rise('telemend_rows_total'):,.0f} rows")
    print(f"share of one core: {rise('process_cpu_seconds_total') / (ended - began):.3f}")
    print(f"memory: {memory[0]:.0f} MB at first, {memory[-1]:.0f} MB at last; checkpoint: {size / 1e6:.0f} MB")
    print(f"incidents: {rise('telemend_incidents_total'):.0f}, of which planted: {len(delays)}")
    print(
        "seconds from a fault's first sample to its incident (least, median, most):",
        np.percentile(delays, [0, 50, 100]),
    )


if __name__ == "__main__":
    main()
