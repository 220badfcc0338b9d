"""Simulated inputs of any size, made a block at a time."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import order_logs
from telemend.data.simulated_trace import server_trace
from telemend.formats.writing import write_chunks

METRICS = 8


def fleet(hosts: int, steps: int, seed: int = 0, holes: float = 0) -> Iterator[pl.DataFrame]:
    """A row a minute for each host, in order of time."""
    rng, size = np.random.default_rng(seed), max(100_000 // hosts, 1)
    names, phases = pl.Series([f"host-{number}" for number in range(hosts)]), np.arange(METRICS)
    for top in range(0, steps, size):
        step = np.arange(top, min(top + size, steps)).repeat(hosts)
        host = np.resize(np.arange(hosts), len(step))
        values = 50 + (10 + host % 7)[:, None] * np.sin(step[:, None] / 229.18 + phases)
        values += rng.normal(size=values.shape)
        values[rng.random(values.shape) < holes] = np.nan
        keys = pl.select(time=datetime(2024, 3, 1) + pl.duration(minutes=pl.lit(step)), host=names.gather(host))
        yield keys.hstack(pl.DataFrame(values.round(2), [f"m{own}" for own in phases]).fill_nan(None))


def flows(days: int, holes: float = 0) -> Iterator[pl.DataFrame]:
    table, rng = office(20_000)[0], np.random.default_rng(0)
    amount = next(name for name, kind in table.types.items() if kind in ("count", "positive"))
    for day in range(days):
        kept = pl.when(pl.Series(rng.random(len(table)) >= holes)).then(amount)
        yield table.frame.with_columns(pl.col(table.time) + timedelta(day), kept)


def log(path: Path, days: int) -> None:
    """Raw lines, in which `order_123` names the session."""
    frame = order_logs(2500).frame
    with path.open("wb") as file:
        for day in range(days):
            time = (pl.col("time") + timedelta(day)).dt.to_string("%Y-%m-%d %H:%M:%S%.3f")
            order = pl.col("order").rank("dense") + day * 10_000
            lines = frame.select(pl.format("{} INFO order_{} {}", time, order, "message"))
            lines.write_csv(file, include_header=False, quote_style="never")


def trace(path: Path, repeats: int, lossy: bool) -> None:
    events = server_trace(1500)
    clock = events.frame[events.time]
    frame = events.hiding((np.arange(len(events)) % 2000 > 1989) & lossy).frame
    length = clock.max() - clock.min() + 1000
    blocks = (frame.with_columns(pl.col(events.time) + turn * length) for turn in range(repeats))
    write_chunks(blocks, path, events, repeats * len(frame))
