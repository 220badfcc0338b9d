"""Channels that stick at one value, as those of a dead service or a frozen exporter do.

A forecast finds nothing easier than a flat line, so this needs evidence of its own.
"""

import numpy as np

from telemend.data.carry import Carry

RECENT = 64  # readings that show whether a channel was lively


def longest_pauses(values: np.ndarray) -> np.ndarray:
    """For each channel, how many equal values in a row are too many; infinite where long pauses are usual."""
    limits = np.full(values.shape[1], np.inf, np.float32)
    for index, channel in enumerate(values.T):
        lengths = np.diff(np.flatnonzero(np.r_[True, np.diff(channel[~np.isnan(channel)]) != 0, True]))
        # The very longest pause may itself have been an outage.
        if len(lengths) > 100 and (longest := np.partition(lengths, -2)[-2]) <= 32:
            limits[index] = 4 * longest + 8
    return limits


def stuck(values: np.ndarray, before: np.ndarray, limits: np.ndarray, patience: np.ndarray, carry: Carry) -> np.ndarray:
    """The cells past their limit of equal values, in a channel that moved at most steps until it stopped.

    `before` has the last value seen before each.
    """
    seen = ~np.isnan(values)
    moved, readings = seen & (values != before), carry.running("readings", seen.astype(np.int64), np.add, 0)
    last = carry.running("moved", readings[1:] * moved, np.maximum, 0)[1:]
    age = readings[1:] - last
    flags = seen & (age > limits) & (age <= limits + patience)
    # The count of moves at each reading, where holes take no room. It may wrap, since only differences are used.
    ranks, moves = readings[1:] - readings[0], carry.joined("moves", np.zeros(seen.shape, np.uint8), RECENT + 1, 0)
    counts = moves[RECENT] + np.cumsum(moved & ~np.isnan(before), axis=0, dtype=np.uint8)
    np.put_along_axis(moves, RECENT + ranks, counts, axis=0)
    kept = np.arange(RECENT + 1).reshape(-1, *[1] * (seen.ndim - 1))
    carry["moves"] = np.take_along_axis(moves, ranks[-1] + kept, axis=0)
    lively = 2 * (counts - np.take_along_axis(moves, ranks, axis=0)) > np.clip(last - 1, RECENT // 2, RECENT)
    # The last move's number, doubled, and odd if the channel was lively then.
    return flags & (carry.running("lively", (2 * last + lively) * moved, np.maximum, 0)[1:] % 2 == 1)
