"""A memory of windows, and how far new ones are from the nearest of them.

A window is described by each channel's mean, spread, roughness, highest and lowest value. These do not depend on
where in the window something happens, so a few windows stand for many.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from telemend.data import holes

BLOCKS = 8  # in a window
WEIGHTS = np.array([1, 1.5, 1.5, 0.7, 0.7], np.float32)
MEAN, SPREAD, ROUGHNESS, HIGHEST, LOWEST = range(5)
MOST_KEPT = 2048
NOVEL, STRAY = 6, 12  # how many times their usual distance a window, or one channel's level, is off in a change


class Memory(NamedTuple):
    """Training `windows` and their `times`. None within `apart` steps of a time is a precedent for it.

    A window is a change if its novelty is over `limit`, or the squared errors of its means are over `tolerance`.
    """

    windows: np.ndarray
    times: np.ndarray
    apart: float
    limit: float
    tolerance: np.ndarray


def describe(values: np.ndarray, before: np.ndarray, block: int) -> np.ndarray:
    """The window around each block, as blocks by channels by features; NaN where too little of it was seen.

    `before` has the last value that was seen before each step.
    """
    groups = channel_groups(values)
    return np.concatenate([_describe(values[:, own], before[:, own], block) for own in groups], axis=1)


def fullness(values: np.ndarray, block: int) -> np.ndarray:
    """The share of each window's blocks that have values. Part of a window is unlike any whole one, yet not novel."""
    seen = np.logical_or.reduceat(~np.isnan(values), np.arange(0, len(values), block))
    return _over_windows(seen.astype(np.float32), np.add, 0) / BLOCKS


def _over_windows(parts: np.ndarray, combine: np.ufunc, empty: float) -> np.ndarray:
    padded = np.full((len(parts) + BLOCKS - 1, parts.shape[1]), empty, parts.dtype)
    padded[BLOCKS // 2 :][: len(parts)] = parts
    return combine.reduce([padded[shift : shift + len(parts)] for shift in range(BLOCKS)])


def channel_groups(values: np.ndarray) -> Iterator[slice]:
    """Channels to work on together, few enough to keep temporary arrays small."""
    size = max(2_000_000 // len(values), 1)
    return (slice(first, first + size) for first in range(0, values.shape[1], size))


def _describe(values: np.ndarray, before: np.ndarray, block: int) -> np.ndarray:
    def around(cells: np.ndarray, combine: np.ufunc, empty: float = 0) -> np.ndarray:
        parts = combine.reduce(holes.blocks(cells, block), axis=1) if empty else _block_sums(cells, block)
        return _over_windows(parts, combine, empty)

    steps = abs(values - before)
    count, moves = (np.maximum(around(1 + 0 * cells, np.add), 1) for cells in (values, steps))
    mean = around(values, np.add) / count
    spread = np.sqrt(np.maximum(around(np.square(values, dtype=np.float64), np.add) / count - mean**2, 0))
    roughness = around(steps, np.add) / moves
    roughness += 0.4 * np.log1p(roughness / 0.03)  # going quiet is as much of a change as getting loud
    extremes = around(values, np.fmax, np.nan), around(values, np.fmin, np.nan)
    features = np.stack([mean, spread, roughness, *extremes], axis=2, dtype=np.float32) * WEIGHTS
    features[count < min(4, block)] = np.nan
    return features + 0 * features[..., [HIGHEST]]


def _block_sums(cells: np.ndarray, block: int) -> np.ndarray:
    return holes.zeroed(holes.blocks(cells, block)).sum(axis=1, dtype=np.float64)


def remember(windows: np.ndarray, times: np.ndarray, block: int) -> tuple[Memory, np.ndarray]:
    """The memory of a training track, and each channel's usual squared distance."""
    kept = np.flatnonzero(~np.isnan(windows).all(axis=(1, 2)))[::2]
    kept = np.r_[kept, 0][: max(len(kept), 1)]
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), MOST_KEPT)).astype(int)]
    sample, average = windows[kept], holes.mean(windows)[None]
    # The average window is a precedent at any time, so that even the shortest history has one.
    whole, when = np.concatenate([average, _patched(sample, average)]), np.r_[np.inf, times[kept]]
    apart = max(BLOCKS * block, min(len(windows) * block / 8, 2000))
    # Squared distances over the channels that were seen, less a constant for each row.
    products = holes.zeroed(sample).reshape(len(sample), -1) @ whole.reshape(len(whole), -1).T
    distances = np.square(whole).sum(axis=(1, 2)) - 2 * products - unseen_part(np.isnan(sample[..., MEAN]), whole)
    distances[abs(times[kept, None] - when) < apart] = np.inf
    errors = np.square(sample - whole[distances.argmin(axis=1)])
    limit = NOVEL * np.quantile(novelty(errors), 0.9) + 1e-5
    tolerance = STRAY * (np.quantile(holes.zeroed(errors[..., MEAN]), 0.9, axis=0) + 0.1) / _steadiness(windows)
    return Memory(whole, when, apart, limit, tolerance), holes.mean(errors.mean(axis=2))


def _steadiness(windows: np.ndarray) -> np.ndarray:
    """Near 1 for a channel that keeps its level, and near 0 for one that wanders, as memory in use does."""
    levels = windows[..., MEAN] - holes.mean(windows[..., MEAN])
    between = np.mean([holes.mean(quarter) ** 2 for quarter in np.array_split(levels, 4)], axis=0)
    total = holes.mean(levels**2 + (windows[..., SPREAD] / WEIGHTS[SPREAD]) ** 2)
    return np.clip(1 - between / (total + 1e-9), 0.5, 1) ** 16


def _patched(windows: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Each missing channel is taken from the most similar window that has it."""
    missing = np.isnan(windows[..., MEAN])
    if not missing.any():
        return windows
    seen, flat = (~missing).astype(np.float32), holes.zeroed(windows).reshape(len(windows), -1)
    squares = holes.zeroed(np.square(windows).sum(axis=2)) @ seen.T
    distances = (squares + squares.T - 2 * flat @ flat.T + 1) / (seen @ seen.T + 1e-3)
    patched = np.where(np.isnan(windows), average, windows)
    for channel in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        takers, givers = np.flatnonzero(missing[:, channel]), np.flatnonzero(~missing[:, channel])
        patched[takers, channel] = windows[givers[distances[takers][:, givers].argmin(axis=1)], channel]
    return patched


def unseen_part(missing: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each row of `missing`, what those channels add to the squared norm of each window."""
    absent = missing.any(axis=0)
    part = among[:, absent]
    return missing[:, absent].astype(np.float32) @ np.einsum("wcf,wcf->cw", part, part)


def novelty(errors: np.ndarray) -> np.ndarray:
    return holes.mean(np.log1p(errors.mean(axis=-1) / 1.6), axis=-1)
