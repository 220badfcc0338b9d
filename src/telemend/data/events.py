"""Traces and logs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.columns import column_kinds
from telemend.data.frames import to_frame
from telemend.data.origin import Origin
from telemend.data.sessions import free_name, one_event_a_row, session_keys
from telemend.data.shape import Shape
from telemend.support.errors import InputError, unknown, warn

MOST_LOST = 20_000_000


class Events(Shape):
    """Events in streams. Each stream's rows are in the order in which they happened, and are never sorted.

    A row with a null event is one lost event.

    Args:
        data: A Polars or pandas frame, or an Arrow table. Columns without a role are the events' arguments.
        event: The column that says what happened: a name, a number, or a raw log line. A list is a whole session, and
            becomes a row for each of its events; without `by`, the lists are numbered in a column `session`.
        by: The column that names each row's stream, such as its CPU or thread.
        thread: The column of thread ids. It may be `by` as well.
        losses: Losses that have no rows yet: `row`, the number of the row that each lies before (the number of rows,
            for the very end), and optionally its `stream` (by default that row's), its `count`, and the `start` and
            `end` of its time. A loss with a count becomes that many null rows.

    The other arguments are as for `Series`. `given_types` has the `types` that were given, without the inferred ones.
    """

    shape = "events"
    roles = ("event", "time", "by", "label")

    def __init__(
        self,
        data: Any,
        *,
        event: str = "event",
        time: str | None = None,
        by: str | None = None,
        thread: str | None = None,
        label: str | None = None,
        types: Mapping[str, str] | None = None,
        time_unit: str | None = None,
        losses: Any = None,
        origin: Origin | None = None,
    ) -> None:
        self.frame, self.event, self.thread, self.origin = to_frame(data), event, thread, origin
        self.time, self.by, self.label, self.time_unit = time, by, label, time_unit
        if self.frame.schema.get(event) in (pl.List, pl.Array):
            self.frame, numbers = one_event_a_row(self.frame, event, is_numbered=by is None)
            self.by = by or numbers
        self._arguments, self.given_types = self._check_roles(), dict(types or {})
        if thread is not None and thread not in self.frame.columns:
            raise unknown("column", thread, self.frame.columns)
        if self.frame[event].dtype.is_nested():
            raise InputError(f"column {event!r} holds {self.frame[event].dtype}; give one event a row")
        if self.frame[event].dtype.is_float():  # pandas has no other way to leave a number out
            self.frame = self.frame.with_columns(self.frame[event].fill_nan(None))
        column_kinds(self.frame.head(0), self._arguments, self.given_types)
        self.reported = self._checked_losses(losses)
        self._make_room()

    @cached_property
    def types(self) -> dict[str, str]:  # type: ignore[override]
        """The type of each argument. Traces have hundreds, so they are inferred only when asked for."""
        return column_kinds(self.frame, self._arguments, self.given_types)

    @property
    def _loss_schema(self) -> dict[str, Any]:
        stream, time = (self.frame[name].dtype if name else pl.Null for name in (self.by, self.time))
        return {"stream": stream, "row": pl.Int64, "count": pl.Int64, "start": time, "end": time}

    def _checked_losses(self, losses: Any) -> pl.DataFrame:
        given = pl.DataFrame() if losses is None else to_frame(losses)
        table = (
            pl.DataFrame(
                given[name].cast(dtype)
                if name in given.columns and dtype != pl.Null
                else pl.Series(name, [], dtype).clear(len(given))
                for name, dtype in self._loss_schema.items()
            )
            if len(given)
            else pl.DataFrame(schema=self._loss_schema)
        )
        if table["row"].has_nulls() or not table["row"].is_between(0, len(self)).all() or (table["count"] < 0).any():
            raise InputError(
                f"each loss needs a `row` from 0 to {len(self):,}, and a `count` that is null or 0 or more"
            )
        if self.by and len(self) and len(table) and "stream" not in given.columns:
            table = table.with_columns(stream=self.frame[self.by].gather(table["row"].clip(0, len(self) - 1)))
        if (total := table["count"].cast(pl.Float64).sum()) > MOST_LOST:
            raise InputError(
                f"{total:,.0f} events were lost, over the limit of {MOST_LOST:,}; take a part of the trace"
            )
        return table.filter(pl.col("count").ne_missing(0)).sort("row", maintain_order=True)

    def _make_room(self) -> None:
        """Null rows for the reported losses that have a count."""
        counts, rows = self.reported["count"].fill_null(0).to_numpy(), self.reported["row"].to_numpy()
        if not counts.any():
            return
        sources = pl.Series(np.insert(np.arange(len(self)), rows.repeat(counts), -1)).replace(-1, None)
        self.frame = self.frame.select(pl.all().gather(sources))
        if self.by:
            losses = pl.Series(
                np.insert(
                    np.full(len(sources) - counts.sum(), -1), rows.repeat(counts), np.arange(len(rows)).repeat(counts)
                )
            )
            streams = self.reported["stream"].gather(losses.replace(-1, None))
            self.frame = self.frame.with_columns(self.frame[self.by].zip_with(sources.is_not_null(), streams))
        self.origin = self.origin and replace(self.origin, lines=self.origin.lines.select(pl.all().gather(sources)))
        self.reported = self.reported.with_columns(row=rows + counts.cumsum() - counts)

    def with_frame(self, frame: pl.DataFrame) -> Self:
        other = super().with_frame(frame)
        other.reported = self.reported.clear()
        other.__dict__.pop("losses", None)
        return other

    def sessions(self, by: str | None = None, *, pattern: str | None = None, window: str | float | None = None) -> Self:
        r"""The events in sessions, whose names are in the result's `by` column. The three ways can be combined.

        Args:
            by: A column, such as a request's id or a host.
            pattern: A regular expression, such as `blk_-?\d+`. Each text that it (or its first group) finds in an
                event names a session. An event that names several is repeated, and one that names none is left out.
            window: A length of time, such as "5m". Without `by` or `pattern`, present streams stay apart.
        """
        if by is not None and by not in self.frame.columns:
            raise unknown("column", by, self.frame.columns)
        if by is None and pattern is None and window is None:
            raise InputError("say what makes a session: a column, a pattern or a window")
        by = by or (self.by if pattern is None else None)
        keys, rows, frame = session_keys(self, self.event, by, pattern, window)
        name = by if keys is None else free_name(frame)
        frame = frame if keys is None else frame.insert_column(0, keys.alias(str(name)))
        notes = []
        if left := len(self) - rows.n_unique():
            notes = [f"left out {left:,} of {len(self):,} events, which do not match {pattern!r}"]
            if self.origin is None:
                warn(notes[0])
        losses = self.reported.filter(pl.col("count").is_null())
        return type(self)(
            frame,
            **{role: getattr(self, role) for role in ("event", "time", "thread", "label", "time_unit")},
            by=name,
            types={column: kind for column, kind in self.given_types.items() if column != name},
            losses=losses.drop("stream").with_columns(row=rows.search_sorted(losses["row"])),
            origin=self.origin
            and replace(self.origin, lines=self.origin.lines[rows], notes=(*self.origin.notes, *notes)),
        )

    def hiding(self, lost: np.ndarray) -> Self:
        """With the rows under this mask lost: they keep nothing but their stream."""
        others = [index for index, name in enumerate(self.frame.columns) if name != self.by]
        other = self.with_frame(self.frame.with_columns(pl.when(pl.Series(~lost)).then(pl.nth(others))))
        other.origin, other.reported = self.origin, self.reported
        return other

    def sized(self, estimates: pl.DataFrame) -> Self:
        """With null rows for the losses of unknown size, given again with a `count`."""
        other, counted = self.with_frame(self.frame), self.reported.drop_nulls("count")
        other.origin, other.reported = self.origin, other._checked_losses(estimates)
        added = np.r_[0, other.reported["count"].cum_sum()][
            other.reported["row"].search_sorted(counted["row"], "right")
        ]
        other._make_room()
        other.reported = pl.concat([other.reported, counted.with_columns(pl.col("row") + added)])
        return other

    @cached_property
    def losses(self) -> pl.DataFrame:
        """Every loss: its `stream`, its first `row`, its `count` (null if unknown), and its `start` and `end`.

        A loss of unknown size lies just before its `row`. The times are those of the recorded events on either side, or
        the tracer's own where there is none.
        """
        none = pl.lit(None)
        rows = self.frame.select(
            stream=self.frame[self.by] if self.by else none,
            row=pl.int_range(pl.len()),
            lost=self.frame[self.event].is_null(),
            time=self.frame[self.time] if self.time else none,
        )
        runs = rows.with_columns(
            run=(~pl.col("lost")).cum_sum().over("stream") if self.by else (~pl.col("lost")).cum_sum()
        )
        counted = (
            runs.filter("lost").group_by("stream", "run").agg(pl.min("row"), count=pl.len().cast(pl.Int64)).drop("run")
        )
        reported = self.reported if len(self.reported) else pl.DataFrame(schema=self._loss_schema)
        table = pl.concat([counted, reported.filter(pl.col("count").is_null())[:, :3]]).sort("row", "stream")
        if not self.time or table.is_empty():
            return table.with_columns(start=none, end=none).cast(pl.Schema(self._loss_schema))
        key = pl.col("stream").cast(pl.String).fill_null("\0").alias("key")
        recorded = rows.filter(~pl.col("lost")).select(key, "row", "time").fill_nan(None).drop_nulls("time")
        reported, table = reported.select(key, "row", "start", "end"), table.with_columns(key)
        edges = {}
        for edge in ("start", "end"):
            beside = table.join_asof(
                recorded,
                on="row",
                by="key",
                strategy="backward" if edge == "start" else "forward",
                allow_exact_matches=edge == "end",
                check_sortedness=False,
            )
            own = table.join(
                reported.unique(["key", "row"], keep="first"), on=["key", "row"], how="left", maintain_order="left"
            )
            edges[edge] = beside["time"].fill_null(own[edge])
        return table.drop("key").with_columns(**edges)
