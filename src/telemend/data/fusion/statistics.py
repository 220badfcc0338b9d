"""Summaries of the numbers and identifiers in each row's records."""

import numpy as np
import polars as pl

from telemend.data import counters
from telemend.data.fusion.clock import MICRO
from telemend.data.fusion.columns import Column
from telemend.data.fusion.fields import AMOUNT, IDENTIFIER, METRIC, NUMBER
from telemend.data.fusion.source import Source

TAILS = ("median", "p95", "max")
_STATISTICS = {IDENTIFIER: ("distinct",), NUMBER: TAILS, AMOUNT: (*TAILS, "sum")}
_FORMS = {
    "distinct": lambda values: values.n_unique() - values.is_null().any(),
    "p95": lambda values: values.quantile(0.95, "higher"),
    "rate": pl.Expr.mean,
} | {name: getattr(pl.Expr, name) for name in ("median", "max", "sum", "mean")}

Measure = tuple[pl.Series, tuple[str, ...]]  # a value for each record, and the statistics to take of it


def numbers(column: pl.Series) -> pl.Series:
    """As finite floats or nulls. Durations are in seconds."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.is_integer():
        return column.cast(pl.Float64)
    column = column.cast(pl.Float64)
    return column if (finite := column.is_finite()).all() else column.set(~finite.fill_null(False), None)


def measures(source: Source, records: np.ndarray) -> list[Measure]:
    frame, found = source.data.frame, []
    for name, kind in source.fields.items():
        if kind in _STATISTICS:
            found.append((frame[name] if kind == IDENTIFIER else numbers(frame[name]), _STATISTICS[kind]))
    metrics = [numbers(frame[name]) for name, kind in source.fields.items() if kind == METRIC]
    if not metrics or frame.is_empty():
        return found
    gauge = ("mean", "max") if np.median(records[records > 0]) > 1 else ("mean",)
    streams = _streams(source)
    for values in metrics:
        rates = _rates(values, source.times, streams)
        found.append((values, gauge) if rates is None else (rates, ("rate",)))
    return found


def summarize(source: str, rows: np.ndarray, measured: list[Measure], height: int) -> list[pl.Series]:
    """A column for each statistic. Over no records, sums and numbers of values are 0, and the others are null."""
    if not measured:
        return []
    frame = pl.DataFrame({"row": rows} | {str(place): values for place, (values, _) in enumerate(measured)})
    wanted = {
        Column(source, values.name, statistic=statistic): _FORMS[statistic](pl.col(str(place)))
        for place, (values, statistics) in enumerate(measured)
        for statistic in statistics
    }
    found = frame.group_by("row").agg(form.alias(column.name) for column, form in wanted.items())
    every = pl.select(row=pl.int_range(height)).join(found, on="row", how="left", maintain_order="left")
    return [_completed(every[column.name], column.statistic) for column in wanted]


def _completed(column: pl.Series, statistic: str | None) -> pl.Series:
    if statistic == "distinct":
        return column.fill_null(0).cast(pl.Int32)
    return column.fill_null(0) if statistic == "sum" else column


def _streams(source: Source) -> list[np.ndarray]:
    """Each entity's records in order of time."""
    frame = pl.DataFrame({"owner": source.owners, "time": source.times}).with_row_index()
    frame = frame if frame["time"].is_sorted() else frame.sort("time", maintain_order=True)
    return [rows.to_numpy() for rows in frame.group_by("owner", maintain_order=True).agg("index")["index"]]


def _rates(values: pl.Series, times: np.ndarray, streams: list[np.ndarray]) -> pl.Series | None:
    """The increase per second, if the metric is a counter."""
    column = values.to_numpy()
    if not counters.is_counter([column[rows] for rows in streams]):
        return None
    rates, lowest = np.full(len(column), np.nan), np.nanmin(column)
    for rows in streams:
        rates[rows] = counters.rates(column[rows], (times[rows] - times[rows[0]]) / MICRO, lowest)
    return pl.Series(values.name, rates, nan_to_null=True)
