"""From a code for each lost event to whole rows."""

from functools import cached_property

import numpy as np
import polars as pl

from telemend.data.timeline import as_times, ticks
from telemend.tasks.repair import arguments, grammar, timing
from telemend.tasks.repair.donors import Donors
from telemend.tasks.repair.layout import Layout


class Writer:
    """Times and arguments come from the recorded events of the trace that is being filled, never from a model."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.sequences, self.lost = layout, layout.sequences, layout.lost
        threads, following = arguments.running(layout)
        self.rules = grammar.learn(layout.names.cast(pl.String).to_list(), self.sequences, threads)
        start, stop, first, end = self.sequences.gaps.T
        before, after = following[start - 1], threads.take(stop, mode="clip")
        self._switched = (start > first) & (stop < end) & (np.minimum(before, after) >= 0) & (before != after)

    @cached_property
    def _donors(self) -> Donors:
        return Donors(self.sequences)

    @cached_property
    def _words(self) -> pl.Series:
        """What is written for each code. A template stands as it is, unless all its recorded lines are the same."""
        layout = self.layout
        if not layout.vocabulary.mined:
            return layout.names
        lines = layout.events.frame[layout.events.event].cast(pl.String).gather(layout.rows)
        seen = pl.DataFrame({"code": self.sequences.codes, "line": lines}).unique().unique("code", keep="none")
        seen = seen.filter(pl.col("code").is_between(0, len(layout.names) - 1))
        return layout.names.clone().scatter(seen["code"], seen["line"])

    def mended(self, options: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Of each lost event's options, the likeliest that make sense together."""
        if self.rules is None:
            return options[:, 0]
        options, chances = np.ascontiguousarray(options, np.int32), np.ascontiguousarray(chances, np.float32)
        return grammar.mend(self.rules, self.sequences.codes, self.sequences.gaps, self._switched, options, chances)

    def frame(self, guessed: np.ndarray, rng: np.random.Generator, trust: np.ndarray | None = None) -> pl.DataFrame:
        """The trace with these codes for its lost events. Cells that have a value keep it.

        Times are drawn, or with each gap's `trust` they are best guesses.
        """
        events, codes = self.layout.events, self.sequences.codes.copy()
        if not len(self.lost):
            return events.frame
        codes[self.lost] = guessed
        values = {events.event: self._words.gather(guessed)}
        if set(events.frame.columns) - {events.event, events.time, events.by, events.label}:
            values |= arguments.rebuilt(self.layout, codes, self._donors.of_lost(codes), self.rules)
        if events.time and not np.isnan(self.sequences.times).all():
            values[events.time] = self._times(events.frame[events.time], codes, rng, trust)
        rows = self.layout.rows[self.lost]
        sources = pl.int_range(len(events), dtype=pl.UInt32, eager=True).scatter(
            rows, len(events) + np.arange(len(rows))
        )
        return events.frame.with_columns(
            _patched(events.frame[name], own, rows, sources) for name, own in values.items() if own.count()
        )

    def _times(
        self, column: pl.Series, codes: np.ndarray, rng: np.random.Generator, trust: np.ndarray | None
    ) -> pl.Series:
        """Exact offsets from the time before each gap, or else back from the time after it."""
        events, gaps = self.layout.events, self.sequences.gaps
        order = pl.DataFrame({"row": self.layout.rows[gaps[:, 0]]})
        losses = order.join(events.losses.drop_nulls("count"), on="row", how="left", maintain_order="left")
        opened, closed = (losses[edge].is_not_null().to_numpy() for edge in ("start", "end"))
        first = column.bottom_k(1)  # as a Series: a Python datetime would drop the nanoseconds
        edges = [losses[edge].fill_null(first).to_frame(column.name) for edge in ("start", "end")]
        (start, per_second), (end, _) = (ticks(events.with_frame(own)) for own in edges)
        room, sizes = np.maximum(end - start, 0), self.sequences.sizes
        spans = np.where(opened & closed, room / (per_second or 1), np.nan)
        moments = timing.offsets(self.sequences, codes, self._donors, spans, rng, trust) * (per_second or 1)
        lasts = np.cumsum(sizes + 1) - 1
        if start.dtype.kind != "f":
            moments = moments.round().astype(np.int64)
        start = np.where(closed & ~opened, end - moments[lasts], start)
        offsets = np.minimum(np.delete(moments, lasts), np.where(opened & closed, room, moments[lasts]).repeat(sizes))
        values = start.repeat(sizes) + offsets
        return as_times(values if self.layout.signed else np.maximum(values, 0), column)


def _patched(column: pl.Series, values: pl.Series, rows: np.ndarray, sources: pl.Series) -> pl.Series:
    """`sources` point into the column followed by the values."""
    if isinstance(column.dtype, pl.Enum) and not values.cast(pl.String).is_in(column.dtype.categories.implode()).all():
        column = column.cast(pl.Categorical)
    dtype = values.dtype if column.dtype == pl.Null else column.dtype
    given = column.gather(rows).cast(dtype)
    given = given.fill_nan(None) if dtype.is_float() else given
    values = given.zip_with(given.is_not_null(), values.cast(dtype, strict=False))
    return pl.concat([column.cast(dtype), values], rechunk=False).gather(sources)
