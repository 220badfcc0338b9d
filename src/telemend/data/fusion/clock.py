"""Each source's times on one clock: microseconds since 1970 in UTC."""

import numpy as np
import polars as pl

from telemend.data.shape import Shape
from telemend.data.times import DAY, PER_SECOND, epoch_unit
from telemend.support.errors import InputError

MICRO = 10**6
YEAR = 365 * DAY * MICRO
FURTHEST = 2**61  # leaves room for sums, and is as stray as any later time


def is_naive(data: Shape) -> bool:
    dtype = data.frame.schema.get(data.time or "")
    return dtype == pl.Date or (isinstance(dtype, pl.Datetime) and dtype.time_zone is None)


def instants(data: Shape, zone: str | None) -> pl.Series:
    """Each record's time. `zone` is that of times which name none."""
    if data.time is None or data.frame[data.time].dtype in (pl.Time, pl.Duration):
        raise InputError("has no dates and times to align; name their column with time= or --time")
    times = data.frame[data.time]
    if times.dtype.is_numeric():
        return _from_numbers(times, data.time_unit)
    if times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us"))
    if zone and is_naive(data):
        times = _in_zone(times, zone, data)
    return times.dt.epoch("us")


def _from_numbers(times: pl.Series, unit: str | None) -> pl.Series:
    if not times.dtype.is_integer():
        times = times.cast(pl.Float64).fill_nan(None)
    if not times.count():
        return times.cast(pl.Int64)
    if not (unit := unit or epoch_unit(times.drop_nulls().gather_every(times.count() // 10_000 + 1))):
        raise InputError(f"the unit of {times.name!r} is not known; give it with time_unit= or --time-unit")
    if times.dtype.is_float():
        return (times * (MICRO / PER_SECOND[unit])).clip(-FURTHEST, FURTHEST).round().cast(pl.Int64)
    if unit == "ns":
        return times.cast(pl.Int64) // 1000
    scale = MICRO // PER_SECOND[unit]
    return times.cast(pl.Int64).clip(-FURTHEST // scale, FURTHEST // scale) * scale


def _in_zone(times: pl.Series, zone: str, data: Shape) -> pl.Series:
    try:
        placed = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{zone!r} is not a time zone; give a name such as Europe/Paris or Etc/GMT-2") from error
    rows = (placed.is_null() & times.is_not_null()).arg_true()
    if rows.is_empty():
        return placed
    odd = times.gather(rows)
    if len(skipped := odd.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").is_null().arg_true()):
        raise InputError(
            f"{data.place(rows[skipped[0]])}: clocks in {zone} skipped {odd[skipped[0]]}; check the source's zone"
        )
    # The hour that comes twice: in rows that are in order, the clock is seen to go back.
    night = pl.DataFrame({"time": odd, "day": odd.dt.date(), "by": data.frame[data.by].gather(rows) if data.by else 0})
    step = pl.col("time").diff().dt.total_seconds()
    turns = night.select((step < -60).fill_null(False).cum_sum().over("day", "by")).to_series()
    if (turns > 1).any():
        raise InputError(
            f"{odd[0]} came twice in {zone}, and the rows' order does not tell which is meant; "
            "give the times with their offsets, or the rows in the order in which they were written"
        )
    choice = turns.replace_strict({0: "earliest", 1: "latest"})
    return placed.scatter(rows, odd.dt.replace_time_zone(zone, ambiguous=choice))


def usual_range(times: np.ndarray, margin: int) -> tuple[float, float]:
    """Bounds that lie beyond the middle half of the times by twenty times its length, and by `margin` at least."""
    low, high = np.quantile(times[:: len(times) // 100_000 + 1], [0.25, 0.75], method="nearest").astype(float)
    reach = max(20 * (high - low), margin)
    return low - reach, high + reach


def strays(times: np.ndarray) -> np.ndarray:
    """Which times cannot be meant: a few that lie years from the rest, and an unset clock's among modern ones."""
    if not len(times) or times.max() - times.min() < 5 * YEAR:
        return np.zeros(len(times), bool)
    low, high = usual_range(times, 5 * YEAR)
    far = (times < low) | (times > high)
    unset = (times < -70 * YEAR) | (np.abs(times) < 30 * DAY * MICRO) | (times > 200 * YEAR)
    are_modern = not unset.all() and times[~unset].min() > 10 * YEAR
    return (far & (far.mean() <= 0.05)) | (unset & are_modern)
