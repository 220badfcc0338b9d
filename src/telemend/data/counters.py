"""Columns that only count up, apart from resets. Models see their increase per step.

No test here refers to zero, so a counter stays one when it is shifted or rescaled.
"""

import numpy as np

from telemend.data.carry import Carry
from telemend.data.holes import last_seen, mean, next_seen

Floats = np.ndarray | float


def is_counter(columns: list[np.ndarray]) -> bool:
    """Whether a column, given for each entity, rises often and falls only to start again."""
    rises = falls = resets = 0
    for column in columns:
        seen = column[~np.isnan(column)]
        changes = np.diff(seen)
        rises, falls = rises + np.sum(changes > 0), falls + np.sum(changes < 0)
        if len(seen):
            resets += np.sum(_resets(seen[1:], seen[:-1], seen.min()))
    return bool(rises >= 16 and falls <= 0.04 * rises and resets >= 0.75 * falls)


def pace(column: np.ndarray, warm_up: int | None = None) -> float:
    """The usual steps between readings, in the first `warm_up`. It may be read less often than its neighbours."""
    seen = np.flatnonzero(~np.isnan(column))
    seen = seen[seen < seen[:1] + warm_up] if warm_up else seen
    return float(np.median(np.diff(seen))) if len(seen) > 1 else np.inf


def rates(column: np.ndarray, clock: np.ndarray, lowest: float, warm_up: int | None = None) -> np.ndarray:
    """The `next_rates` of a whole column."""
    return next_rates(column, clock, np.arange(len(clock)), lowest, pace(column, warm_up), Carry())


def next_rates(
    values: np.ndarray, clock: np.ndarray, steps: np.ndarray, lowest: Floats, pace: Floats, carry: Carry
) -> np.ndarray:
    """The increase per step since the reading before each value; unknown after a reset or a missed reading."""
    blank = 0 * values
    waits, apart = (
        own - carry.carried(name, own + blank)[:-1] for name, own in (("read at", clock), ("read in", steps))
    )
    before, floor = carry.carried("read", values)[:-1], carry.running("floor", values, np.fmin, np.nan)[:-1]
    known = (waits > 0) & (apart < 2 * pace) & ~_resets(values, before, np.fmin(floor, lowest))
    return (values - before) / np.where(known, waits, np.nan)


def _resets(values: np.ndarray, before: np.ndarray, floor: Floats) -> np.ndarray:
    """A reset loses at least half of the way down to the `floor`, the lowest value so far."""
    return (values < before) & (values - floor <= (before - floor) / 2)


def bridged(column: np.ndarray, clock: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """The column's holes filled by counting up at `rate`, stretched to meet the value after each hole."""
    start, since, stop, until = _anchors(column, clock, rate)
    share = since / np.maximum(since + until, 1e-300)
    limit = _trend_limit(column)
    onward = np.where(np.isnan(start), stop - until / (1 + until / limit), start + since / (1 + since / limit))
    return np.where(stop >= start, start + share * (stop - start), onward)


def _trend_limit(column: np.ndarray) -> float:
    """The most to count on past the last value: without end for a steady rate, little for one that comes and goes."""
    rises = np.diff(column)
    quarters = np.array([mean(part) for part in np.array_split(rises[rises >= 0], 4)])
    if not quarters.any():
        return np.inf
    return quarters.mean() * np.sum(rises >= 0) / (50 * np.var(quarters / quarters.mean()) + 1e-9)


def bounds(column: np.ndarray, clock: np.ndarray, slow: np.ndarray, fast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that the column can be, if its rate stays between `slow` and `fast`."""
    start, slow_since, stop, slow_until = _anchors(column, clock, slow)
    _, fast_since, _, fast_until = _anchors(column, clock, fast)
    reset = stop < start
    low = np.where(reset, np.fmin.reduce(column), np.fmax(start + slow_since, stop - fast_until))
    high = np.where(reset, start + fast_since, np.fmin(start + fast_since, stop - slow_until))
    low, high = np.minimum(low, high), np.maximum(low, high)
    return np.where(reset, low, np.fmax(low, start)), np.where(reset, high, np.fmin(high, stop))


def _anchors(column: np.ndarray, clock: np.ndarray, rate: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each step: the last value seen, the count since, the next value seen, and the count until it."""
    seen, counted = ~np.isnan(column), np.cumsum(np.maximum(rate, 0) * np.diff(clock, prepend=clock[0]))
    before, after = last_seen(seen), next_seen(seen)
    values, totals = np.r_[column, np.nan], np.r_[counted, np.nan]
    return values[before], counted - totals[before], values[after], totals[after] - counted
