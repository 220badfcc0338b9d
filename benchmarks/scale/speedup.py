"""`detect` on 100 simulated hosts with one single-threaded worker and with two, and what each step costs.

    python benchmarks/scale/speedup.py [STEPS]

The clock's ratio needs two idle cores. The ratio from CPU seconds does not: it is one worker's time, over the calling
process's plus half of the workers'.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1"))
HOSTS, TAUGHT = 100, 1440


def command(*arguments: str) -> None:
    """Run the command line here, and print the CPU seconds of this process and of its workers."""
    from joblib.externals.loky import get_reusable_executor

    from telemend.cli.main import main

    try:
        main(list(arguments))
    except SystemExit as ended:
        if ended.code:
            raise
    get_reusable_executor(reuse=True).shutdown()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([time.process_time(), used.ru_utime + used.ru_stime]))


def timed(*arguments: object) -> tuple[float, float, float]:
    began = time.monotonic()
    printed = subprocess.check_output([sys.executable, __file__, *map(str, arguments)], stderr=subprocess.DEVNULL)
    return time.monotonic() - began, *json.loads(printed.splitlines()[-1])


def compare(steps: int, folder: Path) -> None:
    import polars as pl
    import simulate

    import telemend as tm
    from telemend.formats.writing import write_chunks

    taught, began = tm.Series(pl.concat(simulate.fleet(HOSTS, TAUGHT)), time="time", by="host"), time.process_time()
    tm.Detector(false_alarms="100/day").fit(taught).save(model := folder / "model.telemend")
    print(f"fit: {time.process_time() - began:.1f} CPU s for {len(taught):,} rows; {model.stat().st_size:,} bytes")
    write_chunks(simulate.fleet(HOSTS, steps, 1), path := folder / "in.parquet")
    one, two = (
        timed("detect", path, "--load", model, "--chunks", "--jobs", jobs, "-o", folder / f"{jobs}.parquet")
        for jobs in (1, 2)
    )
    assert pl.read_parquet(folder / "1.parquet").equals(pl.read_parquet(folder / "2.parquet"))
    sizes = (own.stat().st_size for own in (path, folder / "1.parquet"))
    print("{:,} rows, {:,} bytes in and {:,} out".format(HOSTS * steps, *sizes))
    print(f"one worker: {one[0]:.1f} s, {one[1]:.1f} CPU s")
    print(f"two workers: {two[0]:.1f} s, {two[1]:.1f} CPU s in the caller and {two[2]:.1f} in the workers")
    print(f"speed-up: {one[0] / two[0]:.2f}x by the clock, {one[1] / (two[1] + two[2] / 2):.2f}x from CPU seconds")


if __name__ == "__main__":
    if sys.argv[1:2] == ["detect"]:
        command(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(int(sys.argv[1]) if sys.argv[1:] else 40_320, Path(folder))
