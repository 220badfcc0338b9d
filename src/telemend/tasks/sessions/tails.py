"""From held-out scores to thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

FEWEST = 5  # scores above the last level that is read off; beyond it, the tail is continued
MARGIN = 0.2  # nats; like events score a little differently in each fold, and must alarm all or none
APART = 1.5  # the ratio between neighbouring scores that sets the higher ones apart
LEAST = 2.5  # nats; what happens one time in twelve is no alarm, however dull the rest is


@dataclass(frozen=True)
class Tail:
    """Of `total` held-out scores, the `values` at some `ranks`, the highest having rank 1."""

    total: int
    ranks: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        scores = scores if len(scores) else np.zeros(1)
        ranks = np.unique(np.geomspace(1, len(scores), 1000).round().astype(np.int64))
        return cls(len(scores), ranks, np.sort(scores)[-ranks].astype(float))

    def level(self, allowed: float) -> float:
        """What about this many of as many new scores would pass, or fewer.

        The highest may be anomalies in training. They are left out if they stand well apart from the rest, and are no
        more than the budget could give by chance; else they would lift the threshold over themselves.
        """
        apart = (self.values[:-1] > APART * self.values[1:] + 1) & (self.ranks[:-1] <= allowed + 2 * allowed**0.5 + 3)
        apart &= 4 * self.ranks[:-1] < self.total
        dropped = int(self.ranks[:-1][apart].max(initial=0))
        level = self._beyond(allowed, dropped)
        if dropped:
            level = max(level, float(self.values[1:][apart][-1]))
        if allowed >= 1:
            level = min(level, self._at(allowed))
        return max(level + MARGIN, LEAST)

    def _beyond(self, allowed: float, dropped: int) -> float:
        """A level rarer than the scores can show comes from an exponential tail."""
        anchor = max(allowed, min(FEWEST, (self.total + 1) // 2))
        slope = max((self._at(dropped + anchor) - self._at(dropped + 4 * anchor)) / np.log(4), 1.0)
        return self._at(dropped + anchor) + slope * float(np.log(anchor / allowed))

    def _at(self, rank: float) -> float:
        return float(self.values[np.searchsorted(self.ranks, rank, side="right") - 1])
