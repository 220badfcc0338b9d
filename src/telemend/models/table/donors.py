"""A donor for each new row, from its leaf of a tree that is grown only where new rows go, and is never stored."""

from typing import NamedTuple

import numpy as np
from numba import njit

TRIED_ROWS = 256  # a larger node chooses its split on this many
CUTS = 4  # random cuts of each feature in a node
BASE_ROWS, BASE_GAIN = 16, 0.8  # the size of node that chooses a base, and the variance that one may leave
NONE, OPEN = -1, -2


class Donors(NamedTuple):
    """For each new row: a real `row`, whether its leaf `repeats` that row's value, and the number of the amount, or
    `NONE`, that the value keeps a steady ratio to in that part of the tree."""

    row: np.ndarray
    repeats: np.ndarray
    base: np.ndarray


@njit(cache=True, fastmath=True)
def _best_split(
    features: np.ndarray,
    usable: np.ndarray,
    named: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    least: int,
    evidence: float,
    rng: np.random.Generator,
) -> tuple[int, float, float]:
    """A feature, and the range of it that goes left. The split's F statistic must pass `evidence`."""
    size, width = len(rows), len(targets)
    centred, values = np.empty((width, size), np.float32), np.empty(size, np.float32)
    squares, varied = 0.0, False
    for target in range(width):
        mean = 0.0
        for at in range(size):
            centred[target, at] = targets[target, rows[at]]
            mean += centred[target, at]
            varied |= centred[target, at] != centred[target, 0]
        for at in range(size):
            centred[target, at] -= mean / size
            squares += centred[target, at] ** 2
    best, chosen = max(1e-14, squares * evidence / (size - 1.999 + evidence) / size), (NONE, 0.0, 0.0)
    for feature in usable[: len(usable) * varied]:
        lowest, highest = np.float32(3e38), np.float32(-3e38)
        for at in range(size):
            values[at] = features[feature, rows[at]]
            lowest, highest = min(lowest, values[at]), max(highest, values[at])
        is_flag = named[feature] and highest - lowest == 1
        for _ in range(0 if lowest == highest else 1 if is_flag else CUTS):
            at = int(rng.random() * size)
            one, at = values[at], int(rng.random() * size)
            while values[at] == one:
                at = at + 1 if at + 1 < size else 0
            low = high = values[at]
            if not named[feature]:
                low, high = np.float32(-3e38), np.float32(min(one, high) + abs(one - high) * 0.99 * rng.random())
            count, gain = 0, 0.0
            for at in range(size):
                count += (low <= values[at]) & (values[at] <= high)
            if least <= count <= size - least:
                for target in range(width):
                    left = np.float32(0)
                    for at in range(size):
                        left += centred[target, at] * np.float32((low <= values[at]) & (values[at] <= high))
                    gain += float(left) ** 2 / (count * (size - count))
                if gain > best:
                    best, chosen = gain, (feature, float(low), float(high))
    return chosen


@njit(cache=True, fastmath=True)
def strengths(features: np.ndarray, centred: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each feature, in proportion to the size of its correlation with the target over these rows."""
    found = np.empty(len(features))
    for feature in range(len(features)):
        line, total, squares, product = features[feature], np.float32(0), np.float32(0), np.float32(0)
        for at in range(len(rows)):
            value = line[np.uint64(rows[at])] - line[rows[0]]  # an unsigned index needs no check for wrapping
            total, squares, product = total + value, squares + value * value, product + value * centred[at]
        found[feature] = abs(product) / (np.sqrt(abs(squares - total * total / len(rows))) + 1e-9)
    return found


@njit(cache=True)
def _best_base(logs: np.ndarray, bases: np.ndarray, rows: np.ndarray) -> int:
    best, chosen = 0.0, NONE
    for base in range(NONE, len(bases) if len(rows) > 2 else 0):
        total, squares = 0.0, 0.0
        for row in rows:
            gap = logs[row] - (0.0 if base == NONE else bases[base, row])
            total, squares = total + gap, squares + gap * gap
        variance = squares / len(rows) - (total / len(rows)) ** 2
        if base == NONE:
            best = BASE_GAIN * variance - 1e-9
        elif variance < best:
            best, chosen = variance - 1e-9, base
    return chosen


@njit(cache=True)
def _partition(values: np.ndarray, rows: np.ndarray, low: float, high: float) -> int:
    left = 0
    for at in range(len(rows)):
        if low <= values[rows[at]] <= high:
            rows[left], rows[at], left = rows[at], rows[left], left + 1
    return left


@njit(cache=True)
def choose(
    features: np.ndarray,
    usable: np.ndarray,
    named: np.ndarray,
    targets: np.ndarray,
    real: np.ndarray,
    new: np.ndarray,
    logs: np.ndarray,
    bases: np.ndarray,
    least: int,
    evidence: float,
    rng: np.random.Generator,
) -> Donors:
    """`features` has a line for each feature, over real and new rows alike; `real` and `new` number the rows in it.

    A `named` feature is split by one level against the rest. `logs` is the value's logarithm, and `bases` has those
    of the amounts that it might be in proportion to.
    """
    found = Donors(np.zeros(len(new), np.int64), np.zeros(len(new), np.bool_), np.full(len(new), NONE))
    places = np.zeros(features.shape[1], np.int64)
    for at in range(len(new)):
        places[new[at]] = at
    stack = [(real.copy(), new.copy(), OPEN)]
    while stack:
        rows, asking, base = stack.pop()
        feature, low, high = NONE, 0.0, 0.0
        stride = (len(rows) - 1) // TRIED_ROWS + 1
        while feature == NONE and stride and len(rows) >= 2 * least:  # a few rows may hold all that varies
            feature, low, high = _best_split(
                features, usable, named, targets, rows[::stride].copy(), least, evidence, rng
            )
            stride = 0 if stride == 1 else max(stride // 8, 1)
        if base == OPEN and (feature == NONE or len(rows) <= BASE_ROWS):
            base = _best_base(logs, bases, rows[:TRIED_ROWS])
        if feature != NONE:
            left, going = (
                _partition(features[feature], rows, low, high),
                _partition(features[feature], asking, low, high),
            )
            if going:
                stack.append((rows[:left], asking[:going], base))
            if going < len(asking):
                stack.append((rows[left:], asking[going:], base))
            continue
        for row in asking:
            donor, alike = rows[int(rng.random() * len(rows))], 0
            for other in rows[:TRIED_ROWS]:
                alike += other != donor and logs[other] == logs[donor]
            found.row[places[row]], found.repeats[places[row]], found.base[places[row]] = donor, alike > 0, base
    return found
