"""One score for each session, from several views of it.

A session can be odd throughout, at one event, in one wait or argument, or only in its counts. Each view is measured
against its spread over held-out sessions, and the root of the sum of squares lets any one of them raise the alarm.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from telemend.tasks.sessions.streams import Streams

# The views: mean surprise; the highest of the order, and of a habit; the model's three distances.
WEIGHTS = np.array([1, 1, 1, 0.6, 0.35, 0.7])
LEAST_SPREADS = np.array([0.4, 2, 3, 0.005, 0.005, 0.015])  # where sessions are all alike, a trifle must stay one
HABIT, COUNTS = 2, slice(3, None)
HIGH = 0.95
SURPRISING, MEMORY, FAINTEST = 4.0, 1024, 0.2  # nats; events; the least share of its excess that a repeat keeps


class Scored(NamedTuple):
    """By position: the `folds`, the surprise at the `order`, and the `parts` that habits add. By stream: the surprise
    at its `ends`, its `distances` from known sessions, whether it may have begun `early`, and its fold (`homes`)."""

    folds: np.ndarray
    order: np.ndarray
    parts: dict[str, np.ndarray]
    ends: np.ndarray
    distances: np.ndarray
    early: np.ndarray
    homes: np.ndarray

    def total(self) -> np.ndarray:
        return sum(self.parts.values(), self.order)

    def faded(self, streams: Streams) -> np.ndarray:
        """Each event's score: its total, of which the nth like surprise within `MEMORY` keeps 1/n of the excess.

        Harmless novelty, such as a new program, comes in bursts. At full height it would take the whole alarm budget.
        """
        scores, codes = self.total().astype(float), streams.sequences.codes
        at = np.flatnonzero(scores > SURPRISING)
        places = at - streams.firsts[streams.owners[at]]
        pairs = codes[at] + np.where(places > 0, codes[at - 1] + 2, 0).astype(np.int64) * (streams.sequences.kinds + 1)
        keys = np.sort(pairs * len(codes) + at)
        at = keys % len(codes)
        reach = np.minimum(at - streams.firsts[streams.owners[at]], MEMORY)
        repeats = np.arange(len(keys)) - np.searchsorted(keys, keys - reach)
        scores[at] = SURPRISING + (scores[at] - SURPRISING) * np.maximum(1 / (1 + repeats), FAINTEST)
        return scores

    def views(self, streams: Streams, firsts: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """A row for each stream, or for each of the shorter pieces that start at `firsts`."""
        counted, whole = counted.copy(), len(firsts) == len(streams.firsts)
        counted[streams.firsts[self.early]] = False
        order, sizes = self.order * counted, np.add.reduceat(counted, firsts) + 1
        ends, distances = (self.ends, self.distances) if whole else (0, np.full((len(firsts), 3), np.nan))
        mean = (np.add.reduceat(order, firsts, dtype=float) + ends) / sizes
        peaks = np.c_[
            np.maximum(np.maximum.reduceat(order, firsts), ends),
            np.maximum.reduceat(self.total() - self.order, firsts),
        ]
        # Among n events, one with a chance of 1/n is to be expected.
        return np.c_[mean, (peaks - np.log(sizes)[:, None]).clip(0), distances]


@dataclass(frozen=True)
class Scales:
    """Each view's median and spread; NaN for one that training could not measure."""

    middles: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fit(cls, views: np.ndarray) -> Self:
        seen = [own[~np.isnan(own)] for own in views.T]
        middles, highs = np.transpose([np.quantile(own, [0.5, HIGH]) if len(own) else [np.nan] * 2 for own in seen])
        return cls(middles, highs - middles + LEAST_SPREADS)

    def excesses(self, views: np.ndarray) -> np.ndarray:
        """Scaled so that a view's `HIGH` quantile is about as many nats as such a chance would be."""
        above = np.nan_to_num((views - self.middles) / self.spreads, nan=-np.inf)
        return -np.log(1 - HIGH) * WEIGHTS * np.logaddexp(0, 10 * above) / 10

    def judge(self, views: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.excesses(views), axis=1)
