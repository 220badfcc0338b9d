"""What one part of a detection is asked and finds, and how the incidents of many are put together."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from telemend.formats.spool import Spool
from telemend.tasks.large.errand import Errand

TIE = "__tie__"
EDGES = {"start": "first_row", "end": "last_row", "peak": "peak_row"}


@dataclass(frozen=True)
class Wish:
    """The `top` incidents, or all; whether rows are to be kept; whether long parts are streamed; whether times rise."""

    errand: Errand
    top: int | None
    keeps_rows: bool
    streams: bool
    is_in_order: bool


@dataclass
class Found:
    runs: list[Spool]
    alarms: int
    count: int
    incidents: pl.DataFrame
    odd: pl.DataFrame
    false_alarms: str


def ranked(incidents: list[pl.DataFrame], shape: str, top: int | None) -> pl.DataFrame:
    """Ties fall as they do in one process."""
    entity = pl.col("entity").cast(pl.String) if shape == "series" else pl.col("entity")
    ties = {"series": [-pl.col(TIE), entity, pl.col("start")], "events": [-pl.col("rows"), entity]}.get(shape, [])
    return pl.concat(incidents, how="diagonal_relaxed").sort(-pl.col("score"), *ties, "first_row")[:top]


def renumbered(incidents: pl.DataFrame, rows: np.ndarray, timed: bool) -> pl.DataFrame:
    """With rows numbered as in the whole input."""
    names = [name for name in (*EDGES.values(), *(() if timed else EDGES)) if name in incidents.columns]
    incidents = incidents.with_columns(pl.Series(name, rows[incidents[name].to_numpy()]) for name in names)
    if "lines" in incidents.columns and len(incidents):
        lines = incidents.select(pl.int_range(pl.len()).alias("at"), "lines").explode("lines").unnest("lines")
        each = lines.with_columns(row=rows[lines["row"].to_numpy()]).group_by("at", maintain_order=True)
        incidents = incidents.with_columns(each.agg(lines=pl.struct(pl.exclude("at")))["lines"])
    return incidents.drop("rank")
