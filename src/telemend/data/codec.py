"""From a Series to the tracks that models see."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data import counters
from telemend.data.columns import MOST_LEVELS, NUMERIC
from telemend.data.scales import Scale, Scales, measure
from telemend.data.series import Series
from telemend.data.shape import Whole
from telemend.data.timeline import Cadence, Stream, streams, ticks
from telemend.data.track import Track
from telemend.support.errors import InputError, listing, warn

MOST_CHANNELS = 2000
FEWEST_ROWS = 32  # an entity with less history borrows another's


@dataclass(frozen=True)
class Encoded:
    """A track, with what leads back to its rows and units."""

    stream: Stream
    track: Track
    scales: list[Scale]


@dataclass(frozen=True)
class Codec:
    """What training showed of the columns and entities.

    A numeric column is one channel. A discrete one has a channel of zeros and ones for each of its levels.

    Attributes:
        levels: One row, with a list for every training column: its levels, or each entity's name or first time.
        types: The type of each column that models see.
        decimals: How many decimals a numeric column is written with, where it keeps to a number.
        counters: The columns whose channel is an increase per step.
        extents: For each entity and counter, its lowest and highest value and how often it fell.
    """

    time: str | None
    by: str | None
    label: str | None
    time_unit: str | None
    levels: pl.DataFrame
    types: dict[str, str]
    decimals: dict[str, int]
    counters: list[str]
    extents: np.ndarray
    cadence: Cadence
    scales: Scales

    @classmethod
    def fit(cls, series: Series, whole_gaps: bool) -> tuple[Self, list[Encoded]]:
        found = streams(series, whole_gaps=whole_gaps)
        longest = max(found, key=lambda stream: len(stream.rows))
        found = [stream for stream in found if len(stream.rows) >= min(FEWEST_ROWS, len(longest.rows) / 2)]
        types = {name: series.types[name] for name in series.features if _has_values(series.frame[name])}
        if not types:
            raise InputError(f"there are no values to learn from in {listing(series.frame.columns)}; add a metric")
        levels = {column.name: column.clear() for column in series.frame}
        levels |= {name: _levels(series.frame[name]) for name, kind in types.items() if kind not in NUMERIC}
        firsts = [stream.rows[0] for stream in found]
        levels |= {name: series.frame[name].gather(firsts) for name in (series.time, series.by) if name}
        extents = {}
        for name in (name for name, kind in types.items() if kind in NUMERIC):
            columns = [numbers(series.frame[name], stream) for stream in found]
            if counters.is_counter(columns):
                extents[name] = [(np.fmin.reduce(c), np.fmax.reduce(c), np.sum(np.diff(c) < 0)) for c in columns]
        codec = cls(
            *(series.time, series.by, series.label, series.time_unit),
            levels=pl.DataFrame([column.implode() for column in levels.values()]),
            types=types,
            decimals={name: d for name in types if (d := _decimals(series.frame[name])) is not None},
            counters=list(extents),
            extents=np.array(list(extents.values())).reshape(len(extents), len(found), 3).swapaxes(0, 1),
            cadence=longest.cadence,
            scales=Scales(np.empty(0)),
        )
        if codec.width > MOST_CHANNELS:
            raise InputError(f"{codec.width:,} columns and levels are over the limit of {MOST_CHANNELS:,}; split them")
        table = [
            [codec.sample(*own, stream.clock, home) for own in codec.channels(series, stream)]
            for home, stream in enumerate(found)
        ]
        codec = replace(codec, scales=Scales.pooled(np.array(table)))
        return codec, [codec._encoded(series, stream, home) for home, stream in enumerate(found)]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each column's channels."""
        widths = [1 if kind in NUMERIC else len(self.levels_of(name)) for name, kind in self.types.items()]
        stops = np.cumsum(widths).tolist()
        return {name: slice(stop - width, stop) for name, width, stop in zip(self.types, widths, stops, strict=True)}

    @property
    def width(self) -> int:
        return max(span.stop for span in self.spans.values())

    @cached_property
    def homes(self) -> dict[str | None, int]:
        keys = self.levels_of(self.by).cast(pl.String) if self.by else [None]
        return {key: home for home, key in enumerate(keys)}

    def levels_of(self, name: str) -> pl.Series:
        return self.levels[name][0].alias(name)

    @cached_property
    def counted(self) -> list[int]:
        """The channel of each counter."""
        return [self.spans[name].start for name in self.counters]

    def encode(self, series: Series, whole_gaps: bool, warm_up: int | None = None) -> list[Encoded]:
        """Later data as tracks. What has to be sized up is so from the first `warm_up` steps, or from all."""
        self.check_columns(series)
        found, encoded = streams(series, self.cadence, whole_gaps, warm_up), []
        self.check_cadences([stream.cadence for stream in found])
        times = ticks(series)[0]
        firsts = np.sort([times[stream.rows[0]] for stream in found])
        whole = series.whole or Whole(len(found), firsts[1] if len(found) > 1 else np.inf)
        for stream in found:
            alone = whole.entities == 1 or bool(warm_up and whole.second > times[stream.rows[:warm_up][-1]])
            home, samples = self.home_of(stream.key, series.by, alone), None
            if home is None:
                home, samples = self.sized_up(self.channels(series, stream), stream.clock, warm_up)
            encoded.append(self._encoded(series, stream, home, samples, warm_up))
        return encoded

    def home_of(self, key: str | None, by: str | None, alone: bool) -> int | None:
        """Where one side has no names, an entity that begins `alone` is the only one of training."""
        return 0 if alone and len(self.homes) == 1 and not (by and self.by) else self.homes.get(key)

    def sized_up(
        self, channels: Iterable[tuple[int, np.ndarray]], clock: np.ndarray, warm_up: int | None
    ) -> tuple[int, list[Scale]]:
        """A new entity's home, by the channels that it begins with, and a sample of each channel."""
        samples, early = [], []
        for index, column in channels:
            samples.append(self.sample(index, column, clock, None, warm_up))
            early.append(measure(column[:0]) if np.isnan(column[:warm_up]).all() else samples[-1])
        return self.scales.nearest(early), samples

    def sample(
        self, index: int, column: np.ndarray, clock: np.ndarray, home: int | None, warm_up: int | None = None
    ) -> Scale:
        """Of a channel's first `warm_up` steps. It depends on no step more than `settling` after its first value."""
        own = slice(first := int(np.isnan(column).argmin()), warm_up and first + settling(warm_up))
        channel = self._paced(index, column[own], clock[own], home, warm_up)
        scale = measure(channel[np.isnan(channel).argmin() :][:warm_up])
        if index in self.counted:  # a steady counter's rate varies by rounding alone
            return scale._replace(spread=max(scale.spread, abs(scale.center) / 100))
        return scale

    def check_cadences(self, found: list[Cadence]) -> None:
        if found and self.cadence.real and all(own.real and not own.matches(self.cadence) for own in found):
            seconds = found[0].step, self.cadence.step
            warn("rows are {:g} s apart, but were {:g} s apart in training; resample one to match".format(*seconds))

    def check_columns(self, series: Series) -> None:
        present = [name for name in self.types if name in series.types]
        if not present:
            raise InputError(f"none of the training columns ({listing(self.types)}) is here; use the same names")
        for name in present:
            column = series.frame[name]
            if self.types[name] in NUMERIC and column.count() and not _is_number(column):
                raise InputError(f"column {name!r} holds {column.dtype}, but held numbers in training; convert it")
        if absent := [name for name in self.types if name not in present]:
            warn(f"{listing(absent)}: in the training data but not here, so taken as missing")
        if new := [name for name in series.features if name not in self.types and _has_values(series.frame[name])]:
            warn(f"{listing(new)}: no values in the training data, so left out; fit again to include them")

    def channels(self, series: Series, stream: Stream) -> Iterator[tuple[int, np.ndarray]]:
        """Each channel's number, and its values as they were given."""
        for name, span in self.spans.items():
            yield from enumerate(self._columns(series, stream, name), span.start)

    def _columns(self, series: Series, stream: Stream, name: str) -> list[np.ndarray]:
        span = self.spans[name]
        if name not in series.types:
            return [np.full(len(stream.clock), np.nan)] * (span.stop - span.start)
        column = series.frame[name]
        if self.types[name] not in NUMERIC:
            own, alone = column.gather(stream.rows), replace(stream, rows=np.arange(len(stream.rows)))
            own = own.fill_nan(None) if own.dtype.is_float() else own
            common = pl.Float64 if _is_number(own) and _is_number(self.levels_of(name)) else pl.String
            return [numbers(own.cast(common) == level, alone) for level in self.levels_of(name).cast(common)]
        return [numbers(column, stream)]

    def _paced(
        self, index: int, column: np.ndarray, clock: np.ndarray, home: int | None, warm_up: int | None
    ) -> np.ndarray:
        """A counter's increase per step; any other channel as it is."""
        if index not in self.counted:
            return column
        lowest = np.nan if home is None else self.extents[home, self.counted.index(index), 0]
        return counters.rates(column, clock, lowest, warm_up)

    def _encoded(
        self, series: Series, stream: Stream, home: int, samples: list[Scale] | None = None, warm_up: int | None = None
    ) -> Encoded:
        values, scales = np.empty((len(stream.clock), self.width), np.float32), []
        for index, column in self.channels(series, stream):
            channel = self._paced(index, column, stream.clock, None if samples else home, warm_up)
            scales.append(self.scales.of(home, index, channel, samples[index] if samples else None))
            values[:, index] = scales[-1].standardize(channel)
        day = 86400 / stream.cadence.step if stream.cadence.real else None
        return Encoded(stream, Track(values, stream.clock, day, home, samples is None, stream.away), scales)


def settling(warm_up: int) -> int:
    """A little over `warm_up`, since a counter's first rate comes with its second reading."""
    return warm_up + -(-warm_up // 8)


def numbers(column: pl.Series, stream: Stream) -> np.ndarray:
    """A column's values in a stream's slots. Nulls, infinities and empty slots are NaN."""
    values = np.full(len(stream.clock), np.nan)
    values[stream.slots[::-1]] = column[stream.rows].cast(pl.Float64).to_numpy()[::-1]  # a copy overwrites nothing
    return np.where(np.isinf(values), np.nan, np.clip(values, -1e150, 1e150))


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _has_values(column: pl.Series) -> bool:
    return bool(column.is_finite().any() if column.dtype.is_float() else column.count())


def _decimals(column: pl.Series) -> int | None:
    if not column.dtype.is_float():
        return None
    sample = column.gather_every(len(column) // 2000 + 1).to_numpy()
    exact = sample[abs(sample.astype(np.float64)) < 1e20]
    wide = exact.astype(np.float64)
    return next((d for d in range(8) if len(exact) and (wide.round(d).astype(exact.dtype) == exact).all()), None)


def _levels(column: pl.Series) -> pl.Series:
    seen = column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()
    counted = seen.rename("level").value_counts().sort("count", "level", descending=[True, False])
    return counted["level"].head(MOST_LEVELS).rename(column.name)
