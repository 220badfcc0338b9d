"""The times that a range query asks for, in milliseconds since 1970."""

import re
import time
from datetime import UTC, date, datetime, timedelta

import polars as pl

from telemend.data.times import TimeError, parse_times
from telemend.support.errors import InputError
from telemend.support.run import seconds

Moment = str | float | date
Span = str | float | timedelta
DEFAULT_STEP, DEFAULT_SPAN = "1m", 86_400_000
MOST_STEPS = 10_000_000


def milliseconds(span: Span) -> int:
    """Also in Prometheus' own spelling, such as 1h30m or 500ms."""
    if isinstance(span, timedelta):
        return milliseconds(span.total_seconds())
    if re.fullmatch(r"(?:[1-9]\d*(?:ms|[smhdwy]))+", str(span)):
        own = {"ms": 1, "y": 365 * 86_400_000}
        parts = re.findall(r"(\d+)(ms|\w)", str(span))
        return sum(int(count) * (own.get(unit) or milliseconds(seconds(unit))) for count, unit in parts)
    return max(round(seconds(span) * 1000), 1)


def moment(given: Moment, step: int, now: int) -> int:
    """A time relative to `now` falls on a multiple of `step`, so that calls a moment apart ask for the same points."""
    if isinstance(given, datetime):
        return round((given if given.tzinfo else given.replace(tzinfo=UTC)).timestamp() * 1000)
    if found := re.fullmatch(r"now|(?:now)? ?- ?(.+)", text := str(given).strip()):
        return (now - (milliseconds(found[1]) if found[1] else 0)) // step * step
    if re.fullmatch(r"\d{1,10}(?:\.\d*)?", text) and not re.fullmatch(r"20\d{6}", text):
        return round(float(text) * 1000)
    try:
        if re.search(r"\d{4}", text):
            return parse_times(pl.Series([text])).dt.epoch("ms").item()
    except TimeError:
        pass
    raise InputError(f"{given!r} is not a time; write it like -7d, now, 2024-01-31T12:00:00Z, or in Unix seconds")


def now() -> int:
    return int(time.time() * 1000)


def points(start: Moment | None, end: Moment | None, step: Span | None) -> range:
    """From `start` to `end`, both included. By default the last day."""
    size, present = milliseconds(DEFAULT_STEP if step is None else step), now()
    last = moment("now" if end is None else end, size, present)
    first = last - DEFAULT_SPAN // size * size if start is None else moment(start, size, present)
    if first > last:
        raise InputError(f"the start, {written(first)}, is after the end, {written(last)}; a week ago is -7d")
    if (count := (last - first) // size + 1) > MOST_STEPS:
        raise InputError(f"the range has {count:,} steps, over the limit of {MOST_STEPS:,}; take a longer step")
    return range(first, last + 1, size)


def written(point: int) -> str:
    return str(pl.from_epoch(pl.Series([point]), "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").item())
