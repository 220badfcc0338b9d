"""What was seen and what was expected, in the user's units."""

import numpy as np
import polars as pl

from telemend.data.codec import Codec, Encoded, numbers
from telemend.data.columns import NUMERIC
from telemend.data.series import Series
from telemend.models.base import Surprise
from telemend.support.errors import unknown

Excerpt = dict[str, np.ndarray]  # arrays with an entry for each of some rows of one entity


class Bands:
    """Keeps each entity's bands as the model gave them, and converts only those that are asked for."""

    def __init__(self, series: Series, codec: Codec) -> None:
        self.series, self.codec = series, codec
        self.parts: list[Encoded] = []
        self._bands: list[Surprise] = []

    def add(self, part: Encoded, surprise: Surprise) -> None:
        self.parts.append(part)
        self._bands.append(surprise._replace(cells=np.empty(0)))

    @property
    def columns(self) -> list[str]:
        """Those that have a band."""
        return [name for name, kind in self.codec.types.items() if kind in NUMERIC and name in self.series.types]

    def frame(self, column: str) -> pl.DataFrame:
        if column not in self.columns:
            raise unknown("scored numeric column", column, self.columns)
        table, channel = np.empty((4, len(self.series))), self.codec.spans[column].start
        for entity, part in enumerate(self.parts):
            table[0, part.stream.rows] = self._seen(part, column)[part.stream.slots]
            table[1:, part.stream.rows] = part.scales[channel].restore(self._band(entity, part.stream.slots, channel))
        return pl.DataFrame(dict(zip(("seen", "expected", "low", "high"), table, strict=True))).fill_nan(None)

    def excerpt(self, entity: int, span: slice) -> Excerpt:
        """What `compared` gives, for this span of an entity's rows."""
        part, slots = self.parts[entity], self.parts[entity].stream.slots[span]
        center, spread = np.array(part.scales)[:, :2].T
        return compared(part.track.values[slots], self._band(entity, slots, slice(None)), center, spread)

    def _seen(self, part: Encoded, column: str) -> np.ndarray:
        if column not in self.codec.counters:
            return numbers(self.series.frame[column], part.stream)
        channel = self.codec.spans[column].start
        return part.scales[channel].restore(part.track.values[:, channel])

    def _band(self, entity: int, slots: np.ndarray, channels: int | slice) -> np.ndarray:
        own = self._bands[entity]
        arrays = np.broadcast_arrays(own.expected, own.below, own.above)
        return edged(*(array[slots // own.stride, channels] for array in arrays))


def edged(expected: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    return np.stack([expected, expected - below, expected + above])


def compared(values: np.ndarray, band: np.ndarray, center: np.ndarray, spread: np.ndarray) -> Excerpt:
    """Rows by channels: `seen` and `expected` in the user's units, their `gap`, and that gap `beyond` the band or 0."""
    expected, low, high = band
    return {
        "seen": center + spread * values.astype(np.float64),
        "expected": center + spread * expected.astype(np.float64),
        "gap": abs(values - expected),
        "beyond": np.where((values < low) | (values > high), values - expected, 0).astype(np.float64),
    }


def widest(excerpt: Excerpt, channels: slice) -> int:
    """The row in which these channels differ most from what was expected."""
    return int(np.nan_to_num(excerpt["gap"][:, channels].sum(axis=1), nan=-1).argmax())


def contrast(codec: Codec, column: pl.Series, excerpt: Excerpt) -> dict[str, object]:
    """A column's value `seen` and `expected` where they differ most. It has the same rows as the excerpt."""
    channels = codec.spans[column.name]
    at = widest(excerpt, channels)
    value, rate, usual = column[at], excerpt["seen"][at, channels.start], excerpt["expected"][at, channels]
    if codec.types[column.name] not in NUMERIC:
        return {"note": f"seen {value!r}, expected {codec.levels_of(column.name)[int(np.argmax(usual))]!r}"}
    if column.name in codec.counters:
        return {"seen": None if np.isnan(rate) else rate, "expected": usual[0], "note": "per step"}
    return {"seen": None if value is None else float(value), "expected": usual[0]}
