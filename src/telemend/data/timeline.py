"""A Series' rows as streams: one entity each, in time order, with room for the steps that are missing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.times import DAY, PER_SECOND
from telemend.support.errors import InputError

SHORT_GAP = 64  # the room left for a gap that is not to be filled
MOST_GAP_STEPS = 100_000  # longer gaps are never filled, nor are those ten times longer than their stream
MONTH = 365.2425 / 12 * DAY


@dataclass(frozen=True)
class Cadence:
    """The usual time between rows, in seconds where `real`, and whether rows keep to it."""

    step: float = 1.0
    regular: bool = True
    real: bool = False

    def matches(self, other: "Cadence") -> bool:
        return self.real == other.real and 2 / 3 < self.step / other.step < 3 / 2


@dataclass(frozen=True)
class Stream:
    """One entity's `rows` of the Series, in time order, and the `slots` that they take among its steps.

    `clock` is the time of every slot, counted in steps. `missing` counts the steps lost after each row; a very
    long gap has fewer slots than that. Unless gaps are whole, a row and its exact copy share a slot.
    """

    key: str | None
    rows: np.ndarray
    slots: np.ndarray
    clock: np.ndarray
    missing: np.ndarray
    cadence: Cadence

    @property
    def leaps(self) -> np.ndarray:
        """Whether each row comes after a long gap."""
        return np.r_[False, self.missing >= SHORT_GAP]

    @property
    def away(self) -> np.ndarray:
        """Whether each slot is in a long gap."""
        away = self.leaps[np.searchsorted(self.slots, np.arange(len(self.clock)))]
        away[self.slots] = False
        return away

    @property
    def skipped(self) -> np.ndarray:
        return self.missing > np.maximum(np.diff(self.slots) - 1, 0)


def ticks(series: Shape) -> tuple[np.ndarray, float | None]:
    """Each row's time as an exact number, and how many make a second, if that is known."""
    if series.time is None:
        return np.arange(len(series)), None
    times = series.frame[series.time]
    values = times.cast(pl.Float64 if times.dtype.is_float() or times.dtype.is_decimal() else pl.Int64)
    if times.dtype == pl.Date:
        return values.to_numpy(), 1 / DAY
    unit = "ns" if times.dtype == pl.Time else getattr(times.dtype, "time_unit", series.time_unit)
    return values.to_numpy(), PER_SECOND.get(unit or "")


def seconds_of(data: Shape) -> np.ndarray | None:
    """Each row's seconds since the earliest, NaN where it has no time; None unless these are real times."""
    clock = data.frame[data.time] if data.time else pl.Series([])
    clock = clock.set(~clock.is_finite().fill_null(False), None) if clock.dtype.is_float() else clock
    if not clock.count():
        return None
    exact, per_second = ticks(data.with_frame(clock.fill_null(strategy="min").to_frame()))
    return np.where(clock.is_null().to_numpy(), np.nan, (exact - exact.min()) / per_second) if per_second else None


def as_times(values: np.ndarray, like: pl.Series) -> pl.Series:
    """The inverse of `ticks`."""
    times = pl.Series(like.name, values).cast(like.dtype, strict=False)
    if times.has_nulls():
        raise InputError(f"the new times do not fit the {like.dtype} of column {like.name!r}; give it a wider type")
    return times


def on_calendar(times: pl.Series, anchors: pl.Series, cadence: Cadence) -> pl.Series:
    """Evenly spaced times, moved to their anchors' time of day or day of the month. Days and months vary in length."""
    if times.dtype not in (pl.Date, pl.Datetime) or (cadence.step != MONTH and cadence.step % DAY):
        return times
    unit, zone = "1mo" if cadence.step == MONTH else "1d", getattr(times.dtype, "time_zone", None)
    wall, start = (own.dt.replace_time_zone(None) if zone else own for own in (times, anchors))
    offset = start - start.dt.round(unit)
    moved = (wall - offset).dt.round(unit) + offset
    if zone:
        moved = moved.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return moved.cast(times.dtype).fill_null(times)


def entity_rows(series: Series) -> dict[str | None, np.ndarray]:
    """Each entity's row numbers in time order. Entities are sorted by name, so that row order changes nothing."""
    keys = series.frame[series.by].cast(pl.String) if series.by else pl.repeat(None, len(series), dtype=pl.String)
    table = pl.DataFrame({"time": ticks(series)[0]}).with_columns(key=keys).with_row_index("row")
    groups = table.sort("key", "time", "row").group_by("key", maintain_order=True).agg("row")
    return {key: rows.to_numpy().astype(np.int64) for key, rows in zip(groups["key"], groups["row"], strict=True)}


def streams(
    series: Series, expected: Cadence | None = None, whole_gaps: bool = False, warm_up: int | None = None
) -> list[Stream]:
    """The entities of `series`, on the `expected` cadence where that of their first `warm_up` rows is close to it."""
    times, per_second = ticks(series)
    repeated, found = np.zeros(len(series), bool) if whole_gaps else copies(series), []
    for key, rows in entity_rows(series).items():
        own = times[rows] if series.time else np.arange(len(rows))
        waits = waits_of(own[:-1], own[1:], per_second)
        cadence = cadence_of(waits[: warm_up and warm_up - 1], per_second is not None, expected)
        missing = missing_steps(waits, cadence.step, cadence.regular)
        longest = min(max(10 * len(rows), SHORT_GAP), MOST_GAP_STEPS) if whole_gaps else SHORT_GAP
        skipped = missing > longest
        if missing[~skipped].sum() > 20 * len(rows) + SHORT_GAP:  # bursts far apart: the gaps would swamp the data
            skipped = missing > 20
        room = np.where(skipped, np.minimum(missing, SHORT_GAP), missing).astype(np.int64)
        slots = np.r_[0, np.cumsum(room + ~repeated[rows[1:]])]
        clock = np.interp(np.arange(slots[-1] + 1), slots, own / (per_second or 1) / cadence.step)
        found.append(Stream(key, rows, slots, clock, missing, cadence))
    return found


def waits_of(earlier: np.ndarray, later: np.ndarray, per_second: float | None) -> np.ndarray:
    """Unsigned, since centuries of nanoseconds overflow a signed difference."""
    kind = later.dtype if later.dtype.kind == "f" else np.uint64
    return (later.astype(kind) - earlier.astype(kind)) / (per_second or 1)


def missing_steps(waits: np.ndarray, step: np.ndarray | float, regular: np.ndarray | bool) -> np.ndarray:
    missing = np.maximum(np.floor(waits / step + 0.5) - 1, 0)
    return np.where(regular | (missing >= 16), missing, 0)


def cadence_of(waits: np.ndarray, real: bool, expected: Cadence | None) -> Cadence:
    if expected and expected.real == real and (len(waits) < 3 or (abs(waits / expected.step - 1) < 0.2).all()):
        return expected
    cadence = _cadence(waits, real)
    return expected if expected and cadence.matches(expected) else cadence


def copies(series: Series) -> np.ndarray:
    """The rows that repeat an earlier one in time, entity and values, as exports that overlap do."""
    keys = [name for name in (series.time, series.by) if name]
    suspects = np.flatnonzero(series.frame.select(keys).is_duplicated()) if series.time else np.empty(0, int)
    copies = np.zeros(len(series), bool)
    if len(suspects):
        rows = series.frame.select(*keys, *series.features)[suspects]
        copies[suspects] = ~rows.to_struct().is_first_distinct().to_numpy()
    return copies


def _cadence(waits: np.ndarray, real: bool) -> Cadence:
    waits = waits[waits > 0]
    if not len(waits):
        return Cadence(real=real)
    # Lost rows only lengthen waits, so the step is found among the short ones.
    for short in np.quantile(waits, [0.25, 0.5], method="lower"):
        step = float(np.quantile(waits[abs(waits / short - 1) < 0.4], 0.5, method="lower"))
        steps = waits / step
        if np.mean(abs(steps - np.maximum(steps.round(), 1)) < 0.25) >= 0.75:
            return Cadence(MONTH if real and 28 <= step / DAY <= 31 and (steps % 1).any() else step, True, real)
    return Cadence(float(np.median(waits)), False, real)


def with_missing_rows(series: Series, found: list[Stream]) -> tuple[Series, list[np.ndarray]]:
    """`series` with a row of nulls for each missing step, and the row in each stream's slots (-1 where none)."""
    times, count = ticks(series)[0], len(series)
    places, sources, stamps = [], [np.arange(count)], [times]
    for stream in found:
        place = np.full(len(stream.clock), -1)
        place[stream.slots] = stream.rows
        empty = np.flatnonzero(place < 0)
        before = np.searchsorted(stream.slots, empty) - 1
        wanted = ~stream.skipped[before] & stream.cadence.regular
        empty, before = empty[wanted], before[wanted]
        start, stop = times[stream.rows[before]], times[stream.rows[before + 1]]
        offset = (stop - start) / np.diff(stream.slots)[before] * (empty - stream.slots[before])
        stamps.append(start + (offset if times.dtype.kind == "f" else offset.round().astype(np.int64)))
        sources.append(stream.rows[before])
        place[empty] = count + np.arange(len(empty))
        places.append(place)
        count += len(empty)
    if series.time is None or count == len(series):
        return series, places
    source, stamp = np.concatenate(sources), np.concatenate(stamps)
    order = _merged_order(times, found, source, stamp)
    known, cadence = series.frame[series.time], min(found, key=lambda stream: stream.cadence.step).cadence
    added = on_calendar(as_times(stamp[len(series) :], known), known.gather(source[len(series) :]), cadence).to_frame()
    if series.by:
        added = added.with_columns(series.frame[series.by].gather(source[len(series) :]))
    moved = np.r_[np.argsort(order), -1]
    return series.with_frame(pl.concat([series.frame, added], how="diagonal")[order]), [moved[p] for p in places]


def _merged_order(times: np.ndarray, found: list[Stream], source: np.ndarray, stamp: np.ndarray) -> np.ndarray:
    """Added rows go by time where the whole file does, and else beside the row that they follow."""
    sign = -1 if all(stream.rows[0] >= stream.rows[-1] for stream in found) else 1
    if (sign * times[1:] >= sign * times[:-1]).all():
        return np.argsort(sign * stamp, kind="stable")
    return np.lexsort((sign * stamp, source))
