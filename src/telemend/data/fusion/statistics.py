"""Summaries of the numbers and identifiers in each row's records."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data import counters
from telemend.data.fusion.clock import MICRO
from telemend.data.fusion.columns import Column
from telemend.data.fusion.fields import AMOUNT, IDENTIFIER, METRIC, NUMBER
from telemend.data.fusion.source import Source
from telemend.data.table_types import words_of

TAILS = ("median", "p95", "max")
_STATISTICS = {IDENTIFIER: ("distinct",), NUMBER: TAILS, AMOUNT: (*TAILS, "sum")}
_FORMS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "distinct": lambda values: values.n_unique() - values.is_null().any(),
    "p95": lambda values: values.quantile(0.95, "higher"),
    "rate": pl.Expr.mean,
} | {name: getattr(pl.Expr, name) for name in ("median", "max", "sum", "mean")}
_LEVELS = "mem memory rss heap usage used free available pct percent ratio rate util temperature queue load size open"
_TOTALS = {"total", "count", "sum", "counter"}


@dataclass(frozen=True)
class Summary:
    """`measures` have a value for each item of `rows`, and the statistics to take of it."""

    rows: np.ndarray
    measures: list[tuple[pl.Series, tuple[str, ...]]]

    @classmethod
    def of(cls, source: Source, records: np.ndarray) -> Self:
        frame, measures = source.data.frame, []
        streams = _streams(source) if METRIC in source.fields.values() else []
        gauge = ("mean", "max") if records.any() and np.median(records[records > 0]) > 1 else ("mean",)
        for name, kind in source.fields.items():
            if kind in _STATISTICS:
                measures.append((frame[name] if kind == IDENTIFIER else numbers(frame[name]), _STATISTICS[kind]))
            elif kind == METRIC:
                values = numbers(frame[name])
                wanted = tuple(column.statistic for column in source.like(name) if column.statistic)
                wanted = wanted or (("rate",) if _is_counter(values, streams) else gauge)
                measures.append((_rates(values, source.times, streams) if "rate" in wanted else values, wanted))
        return cls(source.rows, measures)

    @property
    def width(self) -> int:
        return sum(len(statistics) for _, statistics in self.measures)

    def columns(self, source: str, height: int) -> list[pl.Series]:
        """Over no records, sums and numbers of values are 0, and the others are null."""
        if not self.measures:
            return []
        frame = pl.DataFrame({"row": self.rows} | {str(n): values for n, (values, _) in enumerate(self.measures)})
        wanted = [
            (Column(source, values.name, statistic=statistic), _FORMS[statistic](pl.col(str(place))))
            for place, (values, statistics) in enumerate(self.measures)
            for statistic in statistics
        ]
        found = frame.group_by("row").agg(form.alias(str(place)) for place, (_, form) in enumerate(wanted))
        every = pl.select(row=pl.int_range(height)).join(found, on="row", how="left", maintain_order="left")
        return [_completed(every[str(place)], column) for place, (column, _) in enumerate(wanted)]


def numbers(column: pl.Series) -> pl.Series:
    """As finite floats or nulls. Durations are in seconds."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    column = column.cast(pl.Float64)
    return column if (finite := column.is_finite()).all() else column.set(~finite.fill_null(False), None)


def _completed(values: pl.Series, column: Column) -> pl.Series:
    if column.statistic == "distinct":
        values = values.cast(pl.Int32)
    return (values.fill_null(0) if column.statistic in ("sum", "distinct") else values).alias(column.name)


def _streams(source: Source) -> list[np.ndarray]:
    """Each entity's records in order of time."""
    frame = pl.DataFrame({"owner": source.owners, "time": source.times}).with_row_index()
    frame = frame if frame["time"].is_sorted() else frame.sort("time", maintain_order=True)
    return [rows.to_numpy() for rows in frame.group_by("owner", maintain_order=True).agg("index")["index"]]


def _is_counter(values: pl.Series, streams: list[np.ndarray]) -> bool:
    """Where it can, the name decides: memory that leaks is no counter, and an idle `errors_total` is one."""
    words, column = words_of(values.name), values.to_numpy()
    if not _TOTALS.intersection(words[-1:]) and set(_LEVELS.split()).intersection(words):
        return False
    own = [column[rows] for rows in streams]
    if words[-1:] == ["total"]:
        steps = np.concatenate([[], *(np.diff(part[~np.isnan(part)]) for part in own)])
        return bool(np.sum(steps < 0) <= np.sum(steps > 0) / 4)
    return counters.is_counter(own)


def _rates(values: pl.Series, times: np.ndarray, streams: list[np.ndarray]) -> pl.Series:
    """The increase per second. It is unknown after any fall, which is a reset."""
    column = values.to_numpy()
    rates, lowest = np.full(len(column), np.nan), np.nanmin(column, initial=np.inf)
    for rows in streams:
        rates[rows] = counters.rates(column[rows], (times[rows] - times[rows[0]]) / MICRO, lowest)
    return pl.Series(values.name, np.where(rates >= 0, rates, np.nan), nan_to_null=True)
