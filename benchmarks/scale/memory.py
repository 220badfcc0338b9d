"""Peak memory of each command on simulated input, and on ten times as much.

    python benchmarks/scale/memory.py [CASE ...]

Models are fitted beforehand, since a fit's fixed cost would hide any growth. The inputs are smaller than those that
are read in chunks unasked, so the commands get --chunks.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import simulate

from telemend.formats.writing import write_chunks

ORDERS = ["--pattern", r"order_\d+"]
# For each case: the input's ending, how to write one of a size, the size to learn from, the first size, and options.
INPUTS = {
    "detect-series": (".csv", lambda path, n: write_chunks(simulate.fleet(100, n), path), 500, 1000, []),
    "detect-host": (".parquet", lambda path, n: write_chunks(simulate.fleet(1, n), path), 5000, 120_000, []),
    "detect-events": (".log", simulate.log, 1, 4, ORDERS),
    "detect-table": (".csv", lambda path, n: write_chunks(simulate.flows(n), path), 1, 3, []),
    "fill-series": (".parquet", lambda path, n: write_chunks(simulate.fleet(100, n, 0, 0.001), path), 300, 1000, []),
    "fill-events": (".parquet", lambda path, n: simulate.trace(path, n, n > 1), 1, 6, []),
    "fill-table": (".csv", lambda path, n: write_chunks(simulate.flows(n, 0.01), path), 1, 3, []),
}
SAMPLES = {
    "synth-series": ("fill-series", 250_000),
    "synth-events": ("detect-events", 30_000),
    "synth-table": ("fill-table", 150_000),
}


def run(*arguments: object) -> tuple[float, float]:
    """Peak megabytes and CPU seconds, by way of a small process: a child's peak starts at its parent's size."""
    command = [sys.executable, "-m", "telemend", *map(str, arguments)]
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    )
    threads = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    done = subprocess.run(
        [sys.executable, "-c", script, *command], capture_output=True, text=True, env=os.environ | threads
    )
    if done.returncode:
        sys.exit(done.stderr)
    peak, seconds = map(float, done.stdout.split())
    return peak / 1024, seconds


def measure(case: str, folder: Path) -> str:
    job, (source, first) = case.split("-")[0], SAMPLES.get(case, (case, None))
    ending, write, taught, size, options = INPUTS[source]
    path, model, out = folder / f"in{ending}", folder / "model.telemend", folder / "out.parquet"
    write(path, taught)
    run("fit", job, path, "-o", model, *options)
    figures = []
    for factor in (1, 10):
        if first:
            figures.append(run(job, "--load", model, "-n", first * factor, "-o", out))
        else:
            write(path, size * factor)
            figures.append(run(job, path, "--load", model, "--chunks", "-o", out, *options))
    (small, quick), (large, slow) = figures
    rows = pl.scan_parquet(out).select(pl.len()).collect().item()
    return f"| {case} | {rows:,} | {small:.0f} | {large:.0f} | {large / small - 1:+.0%} | {quick:.0f} | {slow:.0f} |"


if __name__ == "__main__":
    print(
        "| Case | Rows at 10x | MB at 1x | MB at 10x | Growth | CPU s at 1x | CPU s at 10x |",
        "|---" * 7 + "|",
        sep="\n",
    )
    for case in sys.argv[1:] or [*INPUTS, *SAMPLES]:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(case, Path(folder)), flush=True)
