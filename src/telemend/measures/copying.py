"""Whether synthetic rows or sequences are copies of training ones, exact or nudged.

Rows are as in `measures.synthetic`. Time grows in step with the number of training rows, and all of them are searched.
"""

from collections.abc import Callable, Sequence

import numpy as np

NEAR = 1 / 3
CHUNK = 2048
LEVEL_AXES = 8
_BASE = 0x9E3779B97F4A7C15  # odd, so its powers never vanish modulo 2^64

Space = Callable[[np.ndarray], np.ndarray]


def space(reference: np.ndarray, discrete: np.ndarray | None = None) -> Space:
    """Places rows where distance is fair to every column: a number by its rank among the reference rows, from 0 to 1,
    so that no unit or tail dominates, and a category about 0.7 from every other."""
    axes = [
        _corners(column) if discrete is not None and discrete[index] else _ranks(column)
        for index, column in enumerate(reference.T)
    ]
    return lambda rows: np.column_stack([axis(column) for axis, column in zip(axes, rows.T, strict=True)])


def nearest(rows: np.ndarray, among: np.ndarray, place: Space, own: np.ndarray | None = None) -> np.ndarray:
    """Each row's distance to its nearest and second nearest in `among`, as (rows, 2).

    `own` has each row's number in `among` where they are drawn from it, so that none finds itself.
    """
    points, best = place(rows), np.full((len(rows), 2), np.inf)
    every = np.arange(len(rows))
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
            best = np.sort(np.c_[best, np.where(np.isinf(rough[every, found]), np.inf, exact)])[:, :2]
            rough[every, found] = np.inf
    return best


def near_copies(to_train: np.ndarray) -> float:
    """From `nearest`: the share of rows three times nearer to one training row than to any other.

    A row that the training data holds twice is nobody's own, so repeating it does not count.
    """
    return float((to_train[:, 0] < NEAR * to_train[:, 1]).mean())


def train_share(to_train: np.ndarray, to_unseen: np.ndarray, chance: float) -> float:
    """From `nearest`: the share of rows whose nearest real row is a training row and not an unseen one.

    `chance` is the training rows' share of the real rows. Fresh rows score that, as does a tie, and a copier up to 1.
    """
    a, b = to_train[:, 0], to_unseen[:, 0]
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
