"""The times of new events: each waits about as long as the real event that it stands for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.timeline import ticks
from telemend.support.errors import InputError

NEAR = 3  # ranks between a wait and the one that it is blended with


@dataclass(frozen=True)
class Pace:
    """In the ticks of the time column, and exact where those are integers.

    Attributes:
        waits: For each event, its wait since the last, and a wait of nearby rank between the same two kinds.
        starts: For each stream, its first time and a first time of nearby rank.
        grain: What all waits and starts are apart by multiples of; 0 for floats.
        merged: Whether the streams' rows are in order of time.
    """

    waits: np.ndarray
    starts: np.ndarray
    grain: int
    merged: bool

    @classmethod
    def of(
        cls,
        events: Events,
        rows: np.ndarray,
        codes: np.ndarray,
        bounds: np.ndarray,
        broken: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """From the recorded `rows`, stream by stream. No wait is learned across a loss, which `broken` rows follow."""
        clock = events.frame[events.time] if events.time else pl.Series([])
        clock = clock.set(~clock.is_finite().fill_null(False), None) if clock.dtype.is_float() else clock
        if not clock.count() or not (timed := clock.is_not_null().to_numpy()[rows]).any():
            return cls(np.zeros((0, 2)), np.zeros((0, 2)), 0, False)
        times = ticks(events.with_frame(clock.fill_null(strategy="min").to_frame()))[0][rows]
        waits, known = np.diff(times, prepend=times[0]).clip(0), timed & np.r_[False, timed[:-1]] & ~broken
        known[bounds[:-1]] = False
        waits[~known] = np.quantile(waits[known], 0.5, method="lower") if known.any() else 0
        firsts = np.minimum.reduceat(np.where(timed, times, times.max()), bounds[:-1])
        grain = 0 if times.dtype.kind == "f" else max(int(np.gcd.reduce(times[timed] - times.min())), 1)
        pairs = (codes.astype(np.int64) << 32) + np.roll(codes, 1)
        in_file, others = np.argsort(rows[timed]), _nearby(waits, pairs, rng)
        # Rows that go back in time are few beside the changes of stream, where streams are merged.
        changes = np.diff(np.searchsorted(bounds, np.flatnonzero(timed), "right")[in_file]) != 0
        merged = 10 * np.sum(np.diff(times[timed][in_file])[changes] < 0) <= changes.sum()
        reach = waits // 2 if grain else waits / 2  # between a short wait and a long one lie none that are real
        waits = np.c_[waits, others.clip(waits - reach, waits + reach)]
        return cls(waits, np.c_[firsts, _nearby(firsts, 0 * bounds[1:], rng)], grain, bool(merged))

    def draw(self, places: np.ndarray, bounds: np.ndarray, guides: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A time for each place; none at all if training had none."""
        if not len(self.waits):
            return np.zeros(0)
        waits, sizes = self._blended(self.waits[places], rng), np.diff(bounds)
        waits[bounds[:-1]] = 0
        starts = self._blended(self.starts[guides], rng)
        if self.grain and (starts + np.add.reduceat(waits, bounds[:-1], dtype=float)).max() >= 2**63:
            raise InputError("the new times would pass 2^63; ask for fewer events, or give times in a larger unit")
        rows = pl.DataFrame({"wait": waits, "stream": np.arange(len(sizes)).repeat(sizes)})
        return rows.select(pl.col("wait").cum_sum().over("stream")).to_series().to_numpy() + starts.repeat(sizes)

    def _blended(self, pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        moves = (pairs[:, 1] - pairs[:, 0]) * rng.random(len(pairs))
        return pairs[:, 0] + (np.round(moves / self.grain).astype(np.int64) * self.grain if self.grain else moves)


def _nearby(values: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each value, one of its kind that is a few ranks away."""
    order = np.lexsort((values, kinds))
    ranks = np.arange(len(order)) + rng.choice([-1, 1], len(order)) * rng.integers(1, NEAR + 1, len(order))
    low, high = (np.searchsorted(kinds[order], kinds[order], side) for side in ("left", "right"))
    others = np.empty_like(values)
    others[order] = values[order[ranks.clip(low, high - 1)]]
    return others
