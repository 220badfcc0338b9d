"""From held-out scores to thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

FEWEST = 5  # scores above the last level that is read off; beyond it, the tail is continued
MARGIN = 0.2  # nats; like events score a little differently in each fold, and must alarm all or none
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
        """What at most this many of as many new scores would pass.

        The few highest may be anomalies in training, so a rarer level comes from an exponential tail below them.
        """
        anchor = max(allowed, min(FEWEST, (self.total + 1) // 2))
        slope = max((self._at(anchor) - self._at(4 * anchor)) / np.log(4), 1.0)
        return max(self._at(anchor) + slope * float(np.log(anchor / allowed)) + MARGIN, LEAST)

    def _at(self, rank: float) -> float:
        return float(self.values[np.searchsorted(self.ranks, rank, side="right") - 1])
