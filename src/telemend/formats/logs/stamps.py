"""The times of log lines, which may lack a year."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from telemend.data.times import TimeError, parse_times
from telemend.formats.logs.layouts import MONTH, SPARK
from telemend.formats.rows import Rows
from telemend.support.errors import InputError

_RESPELLINGS = {
    r"^(\d\d)(\d\d)(\d\d) (\d\d)(\d\d)(\d\d)$": "20${1}-${2}-${3} ${4}:${5}:${6}",
    r"^(\d{4})(\d\d)(\d\d)-": "${1}-${2}-${3} ",
    r"^(\d\d)[-.]?(\d\d) ": "${1}-${2} ",
    r"^(\d{4})[/.](\d\d)[/.]": "${1}-${2}-",
}
_YEARLESS = rf"^(?:{MONTH} +\d+|\d\d-\d\d) \d+:\S+$"
_LEAP = 2000  # has every day that another year has
_TOGETHER = timedelta(hours=1)  # files changed within this time were copied, so their dates say nothing of their order


def with_times(parts: list[Rows], time: str | None, day_first: bool | None) -> list[Rows]:
    """The files with their `time` read, if it is text."""
    timed, before = [], None
    for part in parts:
        if time and part.frame.schema.get(time) == pl.String and part.frame[time].count():
            is_spark = part.format == SPARK and day_first is None
            try:
                times, is_yearless = _parsed("20" + part.frame[time] if is_spark else part.frame[time], day_first)
            except TimeError as error:
                row = part.frame[time].index_of(part.frame[time].unique(maintain_order=True)[error.row])
                raise InputError(f"{part.place(row or 0)}: {error.problem}") from error
            notes = [
                f"{part.frame[time].drop_nulls()[0]!r} is read year first; if it is not, give day_first="
            ] * is_spark
            if is_yearless:
                changed = datetime.fromtimestamp(Path(part.files[0]).stat().st_mtime, UTC).replace(tzinfo=None)
                is_copy = before is not None and abs(changed - before[0]) < _TOGETHER
                times = _with_years(times, before[1] + timedelta(183) if before and is_copy else changed + timedelta(2))
                before = changed, times.drop_nulls()[-1]
                notes = [f"the times have no year; by the date of the file, they end in {before[1].year}"]
            part = part.with_frame(part.frame.with_columns(times.alias(time)), *notes)
        timed.append(part)
    return timed


def _parsed(stamps: pl.Series, day_first: bool | None) -> tuple[pl.Series, bool]:
    """Stamps repeat, so each is read once."""
    written = stamps.unique(maintain_order=True)
    text, first = written.replace("-", None), written.replace("-", None).drop_nulls().head(1)
    for pattern, replacement in _RESPELLINGS.items():
        if first.str.contains(pattern).any():
            text, first = text.str.replace(pattern, replacement), first.str.replace(pattern, replacement)
    if is_yearless := bool(first.str.contains(_YEARLESS).any()):
        text = text.str.replace(r"^(\w{3}) +(\d+) ", f"${{1}} ${{2}} {_LEAP} ").str.replace(
            r"^\d\d-", f"{_LEAP}-${{0}}"
        )
    if first.str.contains(r"^\d+$").all():
        times = pl.from_epoch(text.cast(pl.Int64), "s").dt.cast_time_unit("us").dt.replace_time_zone("UTC")
    elif first.str.contains(r"^\S+ \d+:\d+:\d+:\d{1,3}$").all():  # milliseconds and the rest, without their zeros
        whole = text.str.replace(r":\d+$", "").str.replace_all(r":(\d)\b", ":0${1}")
        times = parse_times(whole, day_first) + (text.str.extract(r"(\d+)$").cast(pl.Int64) * 1000).cast(
            pl.Duration("us")
        )
    else:
        times = parse_times(text.str.replace(",", ".", literal=True), day_first)
    return stamps.replace_strict(written, times, return_dtype=times.dtype), is_yearless


def _with_years(times: pl.Series, latest: datetime) -> pl.Series:
    """A year ends where the month falls back. A step back of one month is a line that came late."""
    step = times.dt.month().forward_fill().diff().fill_null(0)
    years = ((step < -1).cast(pl.Int32) - (step == 11).cast(pl.Int32)).cum_sum()
    years -= years[-1]
    end = latest.year - (times.drop_nulls()[-1] > latest.replace(year=_LEAP))
    leaps = years.filter((times.dt.month() == 2) & (times.dt.day() == 29))
    if len(leaps):
        end -= (end + leaps[-1]) % 4
    return times.dt.offset_by((years + end - _LEAP).cast(pl.String) + "y")
