"""Whether synthetic rows or sequences are copies of training ones, exact or nudged.

Rows are as in `measures.synthetic`. Time grows in step with the number of training rows, and all of them are searched.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

NEAR = 1 / 3
CHUNK = 2048
LEVEL_AXES = 8
_BASE = 0x9E3779B97F4A7C15  # odd, so its powers never vanish modulo 2^64

Space = Callable[[np.ndarray], np.ndarray]


class Neighbours(NamedTuple):
    """How far each row is from its nearest and its second nearest, and in how many cells it differs: (rows, 2) each."""

    distances: np.ndarray
    changes: np.ndarray


def space(reference: np.ndarray, discrete: np.ndarray | None = None) -> Space:
    """Places rows where distance is fair to every column: a number by its rank among the reference rows, from 0 to 1,
    so that no unit or tail dominates, and a category about 0.7 from every other."""
    axes = [
        _corners(column) if discrete is not None and discrete[index] else _ranks(column)
        for index, column in enumerate(reference.T)
    ]
    return lambda rows: np.column_stack([axis(column) for axis, column in zip(axes, rows.T, strict=True)])


def nearest(rows: np.ndarray, among: np.ndarray, place: Space, own: np.ndarray | None = None) -> Neighbours:
    """`own` has each row's number in `among` where they are drawn from it, so that none finds itself."""
    points, every = place(rows), np.arange(len(rows))
    distances, numbers = [], []
    for first in range(0, len(among), CHUNK):
        others = place(among[first : first + CHUNK])
        rough = points @ (-2 * others.T)
        rough += (others**2).sum(axis=1)
        if own is not None:
            inside = (own >= first) & (own < first + len(others))
            rough[inside, own[inside] - first] = np.inf
        for _ in range(2):
            found = rough.argmin(axis=1)
            exact = np.linalg.norm(points - others[found], axis=1)  # the product loses the digits that settle ties
            distances.append(np.where(np.isinf(rough[every, found]), np.inf, exact))
            numbers.append(first + found)
            rough[every, found] = np.inf
    best = np.argsort(distances, axis=0, kind="stable")[:2], every
    theirs = among[np.array(numbers)[best]]
    changes = ((theirs != rows) & ~(np.isnan(theirs) & np.isnan(rows))).sum(axis=2)
    return Neighbours(np.array(distances)[best].T, changes.T)


def near_copies(to_train: Neighbours) -> float:
    """The share of rows three times nearer to one training row than to the next, in distance or in changed cells.

    The latter finds a count nudged from 0 to 1, which is a long way in ranks. A row that the training data holds twice
    is nobody's own, so repeating it does not count.
    """
    return float(np.any([own[:, 0] < NEAR * own[:, 1] for own in to_train], axis=0).mean())


def train_share(to_train: Neighbours, to_unseen: Neighbours, chance: float) -> float:
    """The share of rows whose nearest real row is a training row and not an unseen one.

    `chance` is the training rows' share of the real rows. Fresh rows score that, as does a tie, and a copier up to 1.
    """
    a, b = to_train.distances[:, 0], to_unseen.distances[:, 0]
    return float(np.where(np.isclose(a, b), chance, a < b).mean())


def copied_runs(made: Sequence[np.ndarray] | None, train: Sequence[np.ndarray], length: int | None) -> np.ndarray:
    """For each sequence of event codes, the share of its runs of `length` events that a training sequence has too.

    With no length, a run is the whole sequence. Shorter sequences are left out. Without `made`, each training sequence
    is compared with the others.
    """
    taught = [_runs(sequence, length) for sequence in train]
    known, holders = np.unique(np.concatenate([np.unique(runs) for runs in taught]), return_counts=True)
    known = known[holders > 1] if made is None else known
    asked = [runs for runs in (taught if made is None else (_runs(own, length) for own in made)) if len(runs)]
    if not asked:
        return np.zeros(0)
    sizes = np.array([len(runs) for runs in asked])
    return np.add.reduceat(np.isin(np.concatenate(asked), known).astype(int), sizes.cumsum() - sizes) / sizes


def _runs(sequence: np.ndarray, length: int | None) -> np.ndarray:
    """A polynomial hash of each run. Codes are scrambled first, since small ones would collide."""
    length = length or len(sequence)
    if not 0 < length <= len(sequence):
        return np.zeros(0, np.uint64)
    codes = (sequence.astype(np.uint64) + np.uint64(1)) * np.uint64(_BASE)
    powers = np.full(length, _BASE, np.uint64).cumprod()
    return np.correlate(codes ^ (codes >> np.uint64(29)), powers ^ (powers >> np.uint64(31)))


def _ranks(reference: np.ndarray) -> Space:
    # The inverse sine keeps the order, and keeps the gap between two huge numbers finite.
    values, counts = np.unique(np.arcsinh(reference[np.isfinite(reference)]), return_counts=True)
    values, counts = (values, counts) if len(values) else (np.zeros(1), np.ones(1, int))
    middles = (counts.cumsum() - counts / 2) / counts.sum()

    def place(column: np.ndarray) -> np.ndarray:
        inside = np.interp(np.arcsinh(column), values, middles)
        return np.select([np.isnan(column), np.isinf(column)], [-0.5, 0.5 + 0.75 * np.sign(column)], inside)

    return place


def _corners(reference: np.ndarray) -> Space:
    """An axis for each level and one for all others. Many levels, such as ports, get scattered directions instead.

    Those follow from the code alone: if levels that the reference lacks shared one, unseen rows would seem alike.
    """
    levels = np.unique(np.nan_to_num(reference, nan=-1))
    turns = np.random.default_rng(0).uniform(1e3, 1e4, LEVEL_AXES)

    def place(column: np.ndarray) -> np.ndarray:
        codes = np.nan_to_num(column, nan=-1, posinf=-2, neginf=-3)[:, None]
        if len(levels) < LEVEL_AXES:
            return np.c_[codes == levels, ~np.isin(codes, levels)] / 2
        return np.sin(turns * (codes + np.pi)) / np.sqrt(2 * LEVEL_AXES)

    return place
