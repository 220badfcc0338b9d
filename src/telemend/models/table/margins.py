"""Each column's own distribution: point masses where values recur, and straight lines between the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from telemend.models.base import State

KNOTS = 500  # about the most that a numeric column keeps


@dataclass(frozen=True)
class Margin:
    """The distribution function at sorted `knots`, and its limit from the left. They differ at a point mass."""

    knots: np.ndarray
    below: np.ndarray
    upto: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, discrete: bool) -> Self:
        knots, counts = np.unique(values, return_counts=True)
        upto = np.cumsum(counts) / len(values)
        below = np.r_[0, upto[:-1]]
        mass = discrete | (counts >= (2 if len(knots) <= KNOTS else max(len(values) / KNOTS, 2)))
        kept = mass | (len(knots) <= KNOTS)
        kept[np.searchsorted(upto, _grid(KNOTS))] = True
        kept[1:] |= mass[:-1]  # so that the gap beside a point mass stays empty
        kept[:-1] |= mass[1:]
        middle = (below + upto) / 2
        return cls(knots[kept], np.where(mass, below, middle)[kept], np.where(mass, upto, middle)[kept])

    def span(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F(x-) and F(x)."""
        knots, levels = self._curve()
        upto = np.interp(values, knots, levels)
        return np.minimum(np.interp(-values, -knots[::-1], levels[::-1]), upto), upto

    def rank(self, values: np.ndarray) -> np.ndarray:
        return np.mean(self.span(np.clip(values, self.knots[0], self.knots[-1])), axis=0)

    def score(self, values: np.ndarray) -> np.ndarray:
        """The rank as a standard normal number, which keeps the tails apart."""
        return ndtri(self.rank(values))

    def quantile(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, *self._curve()[::-1])

    def cuts(self, bins: int, discrete: bool) -> np.ndarray:
        """Ranks from 0 to 1 that bound about this many bins. They are finer in the tails, and split no point mass."""
        own = (self.upto > self.below) & (discrete or len(self.knots) <= bins)
        cuts = np.r_[0, 1, self.below[own], self.upto[own], *self.span(self.quantile(_grid(bins)[1:-1]))]
        return np.unique(cuts.round(12))

    def bin(self, values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        return np.searchsorted(cuts[1:-1], self.rank(values))

    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(self.knots, 2), np.c_[self.below, self.upto].ravel()


def _grid(steps: int) -> np.ndarray:
    return (1 - np.cos(np.linspace(0, np.pi, steps + 1))) / 2


def scores(margins: list[Margin], values: np.ndarray) -> np.ndarray:
    return np.column_stack([margin.score(column) for margin, column in zip(margins, values.T, strict=True)])


def packed(name: str, parts: list[np.ndarray]) -> State:
    """Arrays of unequal lengths, one for each column, as state."""
    return {name: np.concatenate(parts), f"{name}.ends": np.cumsum([len(part) for part in parts])}


def unpacked(name: str, state: State) -> list[np.ndarray]:
    return np.split(state[name], state[f"{name}.ends"][:-1])
