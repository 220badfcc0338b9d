"""Simulated metrics of two hosts, every 15 seconds."""

import numpy as np
import polars as pl

T0 = 1_700_000_040
FAULTS = {"a": (1100, 1120), "b": (1300, 1330)}


def simulated(start, stop):
    steps, rng, hosts = np.arange(2000), np.random.default_rng(0), []
    for host, (first, last) in FAULTS.items():
        cpu = 40 + 10 * np.sin(steps / 8) + rng.normal(0, 1, len(steps)) + 60 * ((steps >= first) & (steps < last))
        columns = {"time": T0 + 15 * steps, "instance": host, "cpu": cpu, "memory": rng.normal(70, 1, len(steps))}
        hosts.append(pl.DataFrame(columns)[start:stop])
    times = pl.from_epoch("time").dt.cast_time_unit("us").dt.replace_time_zone("UTC")
    return pl.concat(hosts).sort("time", "instance").with_columns(times, pl.col("cpu", "memory").round(2))


def as_samples(frame):
    return {
        f'{name}{{instance="{host}",job="node"}}': list(zip(own["time"].dt.epoch("s"), own[name], strict=True))
        for (host,), own in frame.partition_by("instance", as_dict=True).items()
        for name in ("cpu", "memory")
    }
