"""The peak memory and the pace of `telemend watch` on a file of each shape, and on one ten times as long.

The data is simulated.

    python benchmarks/live/following.py [--rows 100000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import order_logs

HOSTS, TAUGHT = 20, 12_000


def times(seconds):
    return pl.from_epoch(pl.Series(1_700_000_000 + seconds), "s").dt.to_string("%F %T")


def series(rows):
    row, rng = np.arange(rows), np.random.default_rng(0)
    metrics = {f"m{n}": (np.sin(row // HOSTS / (9 + n)) + rng.normal(0, 0.1, rows)).round(3) for n in range(5)}
    return pl.DataFrame(
        {"time": times(row // HOSTS * 15), "host": np.char.add("h", (row % HOSTS).astype(str))} | metrics
    )


def events(rows):
    logs = order_logs(2000)
    messages = logs.frame[logs.event].gather(np.arange(rows) % len(logs))
    return (times(np.arange(rows) // 10) + " INFO " + messages).to_frame()


def table(rows):
    flows = office()[0]
    frame = flows.frame[np.arange(rows) % len(flows)]
    return frame.with_columns(times(np.arange(rows) // 10).alias(flows.time))


def cost(*arguments):
    """Peak megabytes and CPU seconds."""
    command, threads = [sys.executable, "-m", "telemend", *map(str, arguments)], {"POLARS_MAX_THREADS": "1"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | threads) as process:
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = int(status[0]) if status else peak  # the usage's own peak would count the parent's memory
            time.sleep(0.1)
    assert not ended[1]
    return peak / 1000, ended[2].ru_utime + ended[2].ru_stime


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        for make, name in ((series, "metrics.csv"), (events, "app.log"), (table, "flows.csv")):
            path, model, frame = Path(folder, name), Path(folder, "model"), make(TAUGHT + 10 * rows)
            style = {"include_header": False, "quote_style": "never"} if make is events else {}
            frame.head(TAUGHT).write_csv(path, **style)
            cost("fit", "detect", path, "-o", model)
            for size in (rows, 10 * rows):
                frame.slice(TAUGHT, size).write_csv(path, **style)
                peak, seconds = cost("watch", path, "--load", model, "--once")
                print(f"{make.__name__}: {size:,} rows, {peak:.0f} MB, {size / seconds:,.0f} rows a CPU second")


if __name__ == "__main__":
    main()
