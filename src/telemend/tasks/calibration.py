"""From scores to thresholds, without labels.

Everything here works on logarithms of scores, where drift is a shift and tails are close to exponential.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from telemend.data.track import Track
from telemend.measures.runs import runs

COMMON = 0.01  # the smallest share of rows that one entity's recent history can pin down
SHARES = np.geomspace(0.5, 1e-12, 160)
SEEDS = 32  # training scores that a history starts with; few, so that a track soon speaks for itself
HISTORY = 1280  # scores, taken eight to a reach
LATEST = 128  # of those, the ones that show where drift has led
WARY = 0.5  # added to a new entity's threshold until it has scores of its own
CLEAR = 0.65  # how far over the threshold an incident is on average, where drift is only just over it


def logarithm(scores: np.ndarray) -> np.ndarray:
    return np.log(scores.astype(np.float64) + 1e-6)


def usual_top(logs: np.ndarray, share: float) -> float:
    """The level that this share of normal scores exceeds.

    Anomalies would push a plain quantile up among themselves, so scores are first dropped that lie beyond a fence: an
    exponential tail, continued from the median and the upper quartile.
    """
    ordered = np.sort(logs)
    median, quartile = ordered[len(logs) // 2], ordered[3 * len(logs) // 4]
    fence = quartile + 3.25 * (quartile - median) + 0.15
    count = np.searchsorted(ordered, fence, side="right")
    return float(ordered[min(int(count * (1 - share)), count - 1)])


def _middle(logs: np.ndarray) -> float:
    return float(np.partition(logs, len(logs) // 2)[len(logs) // 2])


def incident_spans(alarms: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs of alarms, merged where at most `gap` steps apart."""
    starts, stops = runs(alarms)
    apart = starts[1:] - stops[:-1] > gap
    return starts[np.r_[True, apart][: len(starts)]], stops[np.r_[apart, True][: len(stops)]]


@dataclass(frozen=True)
class Calibration:
    """What training scores say about thresholds.

    Attributes:
        reach: The steps over which scores move together.
        steps: The length of each entity's training history.
        rows: How many of its steps were scored for this.
        quantiles: Each entity's scores, as evenly spaced quantiles.
        excess: How far above an entity's level for `COMMON` each of `SHARES` lies, over all entities.
        incidents: The incidents per row at each of `SHARES`.
        wary: `WARY`, or what it was when the model was saved.
    """

    reach: int
    steps: np.ndarray
    rows: np.ndarray
    quantiles: np.ndarray
    excess: np.ndarray
    incidents: np.ndarray
    wary: float = 2.0

    @classmethod
    def fit(cls, scores: list[np.ndarray], reach: int, steps: list[int]) -> Self:
        logs = [logarithm(own) for own in scores]
        quantiles = np.array([np.quantile(own, (np.arange(512) + 0.5) / 512) for own in logs])
        above = np.concatenate([own - usual_top(own, COMMON) for own in logs])
        halvings = np.log2(COMMON / SHARES)
        # Past the data, the tail goes on as it began. Anomalies in training cannot lift it by more than twice that.
        slope = max(float(np.median(quantiles[:, 384] - quantiles[:, 256])), 0.1)
        seen = np.quantile(above, 1 - SHARES)
        seen = np.where(SHARES * len(above) < reach, np.maximum(seen, slope * halvings / 2), seen)
        excess = np.where(halvings > 0, np.clip(seen, 0, slope * halvings), np.minimum(seen, 0))
        counts = np.array([len(incident_spans(above > level, reach)[0]) for level in excess[SHARES * len(above) >= 1]])
        # A rare incident is no shorter than the shortest that was counted several times.
        lengths = np.minimum.accumulate(SHARES[: len(counts)] * len(above) / np.maximum(counts, 1))[counts >= 5]
        lengths = np.r_[lengths, np.full(len(SHARES) - len(lengths), lengths[-1] if len(lengths) else reach / 4)]
        rows = np.array([len(own) for own in logs])
        return cls(reach, np.array(steps), rows, quantiles, excess, SHARES / np.maximum(lengths, 1), WARY)

    def share_for(self, incidents_per_row: Any) -> Any:
        """The share of rows that are alarmed at this rate of incidents."""
        over = np.searchsorted(-np.maximum.accumulate(self.incidents[::-1])[::-1], -incidents_per_row)
        return SHARES[np.minimum(over, len(SHARES) - 1)]

    def rise(self, share: Any) -> Any:
        """How much higher the threshold is for a share under `COMMON`."""
        return np.where(share < COMMON, self.height(share), 0.0)

    def height(self, share: Any) -> Any:
        """How far above the level for `COMMON` this share of scores lies; negative for a larger share."""
        return np.interp(-np.log(share), -np.log(SHARES), self.excess)

    def thresholds(self, scores: np.ndarray, track: Track, share: np.ndarray | float, patience: int) -> np.ndarray:
        """Each score's threshold, for one share or a share for each.

        A score is NaN where a row has no values. It says nothing of what is usual, and stays out of the history.
        """
        bar = Bar(self, track.home, track.known, patience)
        return np.exp(bar.levels(logarithm(scores), np.broadcast_to(share, len(scores))) + self.rise(share))


class Bar:
    """An entity's level: the usual top of a history that starts as training scores and fills with its own."""

    def __init__(self, calibration: Calibration, home: int, known: bool, patience: int) -> None:
        self._own, self._reach, self._known = calibration.quantiles[home], calibration.reach, known
        self._every, seeds = max(self._reach // 8, 1), SEEDS if known else SEEDS // 4
        self._rows = calibration.rows[home] if known else self._reach / 2
        seeded = self._own[len(self._own) // (2 * seeds) :: len(self._own) // seeds]
        self._history, self._done, self._level = History(seeded, patience // self._every), 0, 0.0
        self._wary = calibration.wary
        self._trained = 0.0, 0.0  # a share, and its level in training

    def levels(self, logs: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """For the entity's next rows."""
        levels, size, first = np.empty(len(logs)), 4 * self._every, self._done
        for start in range(first - first % size, first + len(logs), size):
            own = slice(max(start - first, 0), start + size - first)
            if start >= first:
                self._level = self._next_level(start, max(float(shares[own.start]), COMMON))
            levels[own], settled = self._level, self._known or start >= 2 * self._reach
            for value in logs[own][-(first + own.start) % self._every :: self._every].tolist():
                if not math.isnan(value):
                    self._history.add(value, value - self._level if settled else 0)
        if not self._known and first < self._reach:
            levels[: self._reach - first] += self._wary
        self._done += len(logs)
        return levels

    def _next_level(self, start: int, common: float) -> float:
        if common != self._trained[0]:
            self._trained = common, usual_top(self._own, common)
        level = usual_top(self._history.recent(), common) + self._history.climb()
        level = max(level, 0.75 * level + 0.25 * self._trained[1])
        # Few scores underestimate their tail, so caution is added that fades as they gather.
        return level + 0.7 / math.sqrt((self._rows + start) / self._reach) + 1e-3

    def state(self) -> np.ndarray:
        return np.concatenate([[self._done, self._level], *self._history.state()])

    def restored(self, state: np.ndarray) -> Self:
        self._done, self._level = int(state[0]), float(state[1])
        self._history.restore(state[2:])
        return self


class History:
    """Recent scores. Those of an incident wait outside, so that an outage cannot lift the threshold over itself.

    When an incident ends, its first few scores are let in, since incidents that keep coming are drift. When it outlasts
    `patience` scores it is the new normal, and all are let in.
    """

    def __init__(self, seeds: np.ndarray, patience: int) -> None:
        self._ring, self._count, self._patience = np.empty(HISTORY), 0, patience
        self._waiting: list[float] = []
        self._excess = 0.0
        self._admit(seeds.tolist())

    def add(self, value: float, excess: float) -> None:
        self._excess += excess - CLEAR
        if excess <= 0 or self._excess <= 0:
            self._excess = 0.0
            self._admit([*self._waiting[:8], value])
            self._waiting = []
            return
        if len(self._waiting) <= max(self._patience, 8):  # more would never be let in together
            self._waiting.append(value)
        if len(self._waiting) >= self._patience:
            self._admit(self._waiting if len(self._waiting) == self._patience else [value])

    def recent(self) -> np.ndarray:
        return self._ring[: self._count]

    def climb(self) -> float:
        """How far the latest scores lie above all of them. Under steady drift, a level from all would always lag."""
        if self._count < 2 * LATEST:
            return 0.0
        latest = self._ring.take(np.arange(self._count - LATEST, self._count), mode="wrap")
        return max(_middle(latest) - _middle(self.recent()), 0.0)

    def state(self) -> tuple[Any, ...]:
        return [self._count, self._excess], self.recent(), self._waiting

    def restore(self, state: np.ndarray) -> None:
        self._count, self._excess = int(state[0]), float(state[1])
        size = min(self._count, HISTORY)
        self._ring[:size], self._waiting = state[2 : 2 + size], state[2 + size :].tolist()

    def _admit(self, values: list[float]) -> None:
        for value in values:
            self._ring[self._count % HISTORY] = value
            self._count += 1
