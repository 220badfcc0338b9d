"""A simulated fused table."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl


def loaded_hosts(minutes=300, seed=0, start=0, names="abcde"):
    """Each host has its own size and load. Every source follows the load, and says nothing else."""
    rng, size = np.random.default_rng(seed), minutes * len(names)
    load = np.exp(0.5 * rng.normal(size=size)) * np.tile(np.arange(1, len(names) + 1) ** 2, minutes)
    lines = rng.poisson(60 * load)
    warnings = rng.binomial(lines, 0.05)
    return pl.DataFrame(
        {
            "time": np.repeat(
                [datetime(2026, 1, 1) + timedelta(minutes=start + at) for at in range(minutes)], len(names)
            ).tolist(),
            "entity": list(names) * minutes,
            "logs:records": lines,
            "logs:level=INFO": lines - warnings,
            "logs:level=WARN": warnings,
            "flows:records": rng.poisson(200 * load),
            "metrics:records": 1,
            "metrics:cpu.mean": load * np.exp(0.05 * rng.normal(size=size)),
        }
    )
