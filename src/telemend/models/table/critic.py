"""Choosing among drawn rows by how real a classifier finds them, which mends what single cells could not know."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

MOST_ROWS, MOST_CELLS = 8000, 500_000  # of each side, to learn from
TREES, LEAF = 30, 3
DOUBT = 0.02, 0.9  # the least and the most chance of being real


def likeliest(drawn: np.ndarray, real: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of `n` of the shuffled rows `drawn`, each taken with its odds of being real."""
    most = min(MOST_ROWS, MOST_CELLS // real.shape[1], len(drawn))
    real = real[rng.permutation(len(real))[:most]]
    points = np.arcsinh(np.nan_to_num(np.concatenate([real, drawn]), nan=-1e300)).astype(np.float32)
    taught = points[: len(real) + most]
    forest = ExtraTreesClassifier(
        TREES, min_samples_leaf=LEAF, bootstrap=True, class_weight="balanced", random_state=rng.integers(2**31)
    ).fit(taught, np.arange(len(taught)) < len(real))
    votes, voters = np.full(len(drawn), 0.5), np.ones(len(drawn))
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.bincount(seen, minlength=len(points))[len(real) :] == 0
        votes, voters = (
            votes + unseen * tree.predict_proba(points[len(real) :], check_input=False)[:, 1],
            voters + unseen,
        )
    chances = (votes / voters).clip(*DOUBT)
    return np.sort(np.argsort(rng.exponential(size=len(drawn)) * (1 - chances) / chances)[:n])
