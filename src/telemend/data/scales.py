"""Each entity's usual level and spread in each channel, which make its values free of units."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from telemend.data import holes

FARTHEST = 1e4  # in standard deviations; farther values say no more, and would overflow when squared twice
FIRST_CHANGE = 4.0  # the standard deviations that a constant channel's first change counts as


class Scale(NamedTuple):
    """One channel of one entity. `noise` is the mean change from one value to the next."""

    center: float
    spread: float
    noise: float
    low: float
    high: float

    def standardize(self, values: np.ndarray) -> np.ndarray:
        return standardized(values, self.center, self.spread)

    def restore(self, values: np.ndarray) -> np.ndarray:
        return self.center + self.spread * values.astype(np.float64)


def standardized(values: np.ndarray, center: Any, spread: Any) -> np.ndarray:
    return np.clip((values - center) / np.where(spread == 0, 1, spread), -FARTHEST, FARTHEST)


def woken(values: np.ndarray, center: Any, spread: Any) -> np.ndarray:
    """The spread, once a constant channel's first change among these steps has given it one."""
    if not len(values) or np.all(spread):
        return spread
    changes = holes.zeroed(abs(values - center))
    first = np.take_along_axis(changes, (changes > 0).argmax(axis=0, keepdims=True), axis=0)[0]
    return np.where(spread == 0, first / FIRST_CHANGE, spread)


def measure(values: np.ndarray) -> Scale:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return Scale(*[np.nan] * 5)
    low, high = seen.min(), seen.max()
    if low == high:
        return Scale(low, 0, 0, low, high)
    # One wild value must not flatten all the others.
    ordered, trim = np.sort(seen), max(len(seen) // 200, int(len(seen) >= 16))
    bottom, top = ordered[trim], ordered[-1 - trim]
    tame = np.clip(seen, bottom - 10 * (top - bottom), top + 10 * (top - bottom)) if top > bottom else seen
    return Scale(tame.mean(), tame.std(), abs(np.diff(tame)).mean(), low, high)


@dataclass(frozen=True)
class Scales:
    """A `Scale` for each training entity and channel."""

    table: np.ndarray

    @classmethod
    def pooled(cls, table: np.ndarray) -> Self:
        """An entity that never reported a channel takes what the others show, their differences included."""
        center, spread, noise, low, high = np.moveaxis(table, 2, 0)
        middle = holes.mean(center)
        wide = np.sqrt(holes.mean(spread**2 + (center - middle) ** 2))
        shared = np.stack([middle, wide, holes.mean(noise), np.fmin.reduce(low), np.fmax.reduce(high)], axis=1)
        return cls(np.where(np.isnan(table), shared, table))

    def nearest(self, samples: list[Scale]) -> int:
        """The training entity whose levels are most like these."""
        center, spread = self.table[..., 0], self.table[..., 1]
        apart = abs(np.array([sample.center for sample in samples]) - center)
        return int(holes.mean(apart / np.maximum(apart + spread, 1e-300), axis=1).argmin())

    def of(self, home: int, channel: int, values: np.ndarray, sample: Scale | None = None) -> Scale:
        """The scale for these values. A new entity's `sample` overrules what plainly does not fit it."""
        scale = Scale(*self.table[home, channel])
        if sample is not None and not np.isnan(sample.center):
            moved = abs(sample.center - scale.center) > 3 * scale.spread
            if sample.noise > 2 * scale.noise or (moved and sample.noise):
                spread = scale.spread * sample.noise / scale.noise if scale.noise else sample.spread
                scale = sample._replace(spread=spread)
            elif moved:
                scale = sample._replace(spread=scale.spread)
        return scale._replace(spread=np.float64(woken(values, scale.center, scale.spread)))
