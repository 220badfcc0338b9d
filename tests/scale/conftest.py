"""Small simulated data of each shape, and limits so low that it is read, run and merged in many parts."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import telemend as tm
from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import order_logs
from telemend.formats import chunks, cutting, spool, writing
from telemend.tasks.large import staging


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(cutting, "LEAF_BYTES", 4000)
    monkeypatch.setattr(cutting, "LEAF_CELLS", 500)
    monkeypatch.setattr(chunks, "CHUNK_LEAVES", 8)
    monkeypatch.setattr(chunks, "SAMPLE_LEAVES", 4)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 8000)
    monkeypatch.setattr(spool, "MOST_RUNS", 3)
    monkeypatch.setattr(staging, "PART_CELLS", 12_000)
    monkeypatch.setattr(writing, "CHUNK_CELLS", 20_000)


def metrics(hosts, steps, seed):
    rng, wave = np.random.default_rng(seed), np.sin(np.arange(steps) / 20).repeat(hosts)
    times = pl.datetime_range(start := datetime(2024, 3, 1), start + timedelta(minutes=steps - 1), "1m", eager=True)
    frame = pl.DataFrame(
        {
            "time": times.gather(np.arange(steps).repeat(hosts)),
            "host": np.tile([f"web-{number}" for number in range(hosts)], steps),
            "cpu": (50 + 10 * wave + rng.normal(size=len(wave)) + 30 * (rng.random(len(wave)) < 0.002)).round(2),
            "load": (2 + wave + rng.normal(0, 0.1, len(wave))).round(3),
        }
    )
    return tm.Series(frame, time="time", by="host")


@pytest.fixture(scope="session")
def pairs():
    """For each shape, data to learn from and later data. The later fleet has new hosts, and one that is away."""
    fleet = metrics(6, 1000, 1)
    leaves = (pl.col("host") == "web-2") & (pl.col("time").dt.hour().is_between(5, 9))
    return {
        "series": (metrics(4, 800, 0), fleet.with_frame(fleet.frame.filter(~leaves))),
        "table": office(3000),
        "events": (order_logs(300), order_logs(700, faults=10, seed=1)),
    }


@pytest.fixture(scope="session")
def detectors(pairs):
    budgets = {"series": "20/day", "table": 0.02, "events": 0.02}
    return {shape: tm.Detector(false_alarms=budgets[shape]).fit(pair[0]) for shape, pair in pairs.items()}
