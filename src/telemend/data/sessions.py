"""Cutting events into sessions."""

from itertools import count

import polars as pl

from telemend.data.shape import Shape
from telemend.data.timeline import ticks
from telemend.support.errors import InputError, warn
from telemend.support.run import seconds

SESSION = "session"


def free_name(frame: pl.DataFrame) -> str:
    """A name for a new column of sessions."""
    return next(name for n in count(1) if (name := SESSION if n == 1 else f"{SESSION}_{n}") not in frame.columns)


def label_twins(frame: pl.DataFrame, label: str | None) -> dict[str, str]:
    """The type `id` for the columns that spell the label out, and so would give it away."""
    if label is None:
        return {}
    named = [name for name in ("alert", "family") if name != label and frame.schema.get(name) == pl.String]
    return {name: "id" for name in named if frame.n_unique([name, label]) == frame[name].n_unique()}


def one_event_a_row(frame: pl.DataFrame, event: str, is_numbered: bool = False) -> tuple[pl.DataFrame, str | None]:
    """Rows with a list of events, spread out; and the new column that numbers the lists, if one is asked for.

    Other lists of the same lengths, such as times, go along. All other cells are repeated.
    """
    frame = frame.with_columns(own.arr.to_list() for own in frame if own.dtype == pl.Array)
    numbers = free_name(frame) if is_numbered else None
    if numbers:
        frame = frame.insert_column(0, pl.int_range(len(frame), eager=True).alias(numbers))
    if empty := len(frame) - len(frame := frame.filter(pl.col(event).list.len() > 0)):
        warn(f"left out {empty:,} session(s) without events")
    sizes = frame[event].list.len()
    return frame.explode([own.name for own in frame if own.dtype == pl.List and own.list.len().equals(sizes)]), numbers


def session_keys(
    data: Shape, event: str, by: str | None, pattern: str | None, window: str | float | None
) -> tuple[pl.Series | None, pl.Series, pl.DataFrame]:
    """The rows that are in sessions: their session (None if `by` says it), their numbers, and their frame.

    A lost event says nothing of itself, so it joins the session of the event before it in its stream.
    """
    parts = {}
    if by:
        parts["by"] = data.frame[by]
    if pattern is not None:
        parts["named"] = _mentions(data.frame[event], pattern)
    if window is not None:
        parts["start"] = _windows(data, window)
    keys = pl.DataFrame(parts)
    if (lost := data.frame[event].is_null()).any():
        near = pl.all().forward_fill().backward_fill()
        keys = keys.select(pl.when(lost).then(near.over(data.frame[data.by]) if data.by else near).otherwise(pl.all()))
    keys = keys.with_columns(row=pl.int_range(pl.len()))
    if pattern is None and window is None:
        return None, keys["row"], data.frame.with_columns(keys["by"].alias(str(by)))
    if pattern is not None:
        keys = keys.explode("named").drop_nulls("named")
    joined = pl.concat_str(pl.col(*parts).cast(pl.String).fill_null(""), separator="/")
    return keys.select(joined).to_series(), keys["row"], data.frame[keys["row"]]


def _mentions(column: pl.Series, pattern: str) -> pl.Series:
    """For each line, the distinct texts that match the pattern, or its first group."""
    text = column.cast(pl.String)
    try:
        found = text.str.extract_all(pattern)
        if len(text.head(0).str.extract_groups(pattern).struct.fields):
            # A match is taken apart again, which needs it to stand without its surroundings.
            found = found.list.eval(pl.element().str.extract(pattern, 1))
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().splitlines()[-1].removeprefix("error: ")
        raise InputError(f"{pattern!r} is not a regular expression that can be used ({cause}); correct it") from error
    found = found.list.eval(pl.element().filter(pl.element() != "")).list.unique(maintain_order=True)
    if not found.list.len().sum():
        raise InputError(f"no value of {column.name!r} matches {pattern!r}; correct the pattern")
    return found


def _windows(data: Shape, span: str | float) -> pl.Series:
    """The start of each row's window, as text. A row without a time takes the window of a neighbour in its stream."""
    length = seconds(span)
    if data.time is None or not data.frame[data.time].count():
        raise InputError("a window needs times, and these events have none; name their column with time= or --time")
    clock = pl.col(data.time).fill_nan(None) if data.frame[data.time].dtype.is_float() else pl.col(data.time)
    near = clock.forward_fill().backward_fill()
    times = data.frame.select((near.over(data.by) if data.by else near).fill_null(strategy="min"))
    exact, per_second = ticks(data.with_frame(times))
    if per_second is None:
        raise InputError(f"the unit of {data.time!r} is not known; give it with time_unit= or --time-unit")
    step = length * per_second
    step = step if exact.dtype.kind == "f" else max(round(step), 1)
    starts = pl.Series(exact // step * step).cast(times.dtypes[0])
    return starts.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") if starts.dtype == pl.Datetime else starts.cast(pl.String)
