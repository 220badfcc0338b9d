"""The cheap ways to make classes equal, which synthetic data has to beat.

Each takes finite rows, their class numbers, the mask of the columns that are categories, and a seed.
"""

from collections.abc import Callable, Iterator

import numpy as np
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

NEIGHBOURS = 5

Rows = tuple[np.ndarray, np.ndarray]


def random_rows(rows: np.ndarray, classes: np.ndarray, discrete: np.ndarray, seed: int) -> Rows:
    """Each cell uniform over its class's range or levels, and whole where the real ones are."""
    rng, parts = np.random.default_rng(seed), [(rows, classes)]
    for number, lacking in _shortfalls(classes):
        own = rows[classes == number]
        whole = (own == own.round()).all(axis=0)
        drawn = rng.uniform(own.min(axis=0), own.max(axis=0) + whole, (lacking, own.shape[1]))
        drawn = np.where(whole, np.floor(drawn), drawn)
        for column in np.flatnonzero(discrete):
            drawn[:, column] = rng.choice(np.unique(own[:, column]), lacking)
        parts.append((drawn, np.full(lacking, number)))
    return joined(parts)


def undersampled(rows: np.ndarray, classes: np.ndarray, discrete: np.ndarray, seed: int) -> Rows:
    return RandomUnderSampler(random_state=seed).fit_resample(rows, classes)


def oversampled(rows: np.ndarray, classes: np.ndarray, discrete: np.ndarray, seed: int) -> Rows:
    return RandomOverSampler(random_state=seed).fit_resample(rows, classes)


def smote(rows: np.ndarray, classes: np.ndarray, discrete: np.ndarray, seed: int) -> Rows:
    """SMOTE, or its variant for categories. One class at a time, since a small class has fewer neighbours to offer."""
    parts = [(rows, classes)]
    for number, lacking in _shortfalls(classes):
        size = int((classes == number).sum())
        options = {"sampling_strategy": {number: size + lacking}, "random_state": seed}
        near = options | {"k_neighbors": min(NEIGHBOURS, size - 1)}
        if size == 1:
            sampler = RandomOverSampler(**options)
        elif discrete.all():
            sampler = SMOTEN(**near)
        else:
            sampler = SMOTENC(discrete.tolist(), **near) if discrete.any() else SMOTE(**near)
        grown, numbers = sampler.fit_resample(rows, classes)
        parts.append((grown[len(rows) :], numbers[len(rows) :]))
    return joined(parts)


def joined(parts: list[Rows]) -> Rows:
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([classes for _, classes in parts])


def _shortfalls(classes: np.ndarray) -> Iterator[tuple[int, int]]:
    counts = np.bincount(classes)
    return ((number, int(counts.max() - count)) for number, count in enumerate(counts) if 0 < count < counts.max())


METHODS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, int], Rows]] = {
    "Random": random_rows,
    "RUS": undersampled,
    "ROS": oversampled,
    "SMOTE": smote,
}
