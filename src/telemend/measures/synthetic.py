"""How closely synthetic rows resemble real ones.

Rows are (rows, columns) arrays of numbers. NaN is a null, and like each infinity it counts as a value of its own.
Where a measure takes `discrete`, that marks the columns whose numbers are only codes of categories.
"""

import numpy as np
import polars as pl

PARTS = 8
ATOM = 0.05  # a value with this share of a column gets a bin to itself
FOLDS, TREES = 4, 50


def hellinger(
    a: np.ndarray, b: np.ndarray, discrete: np.ndarray | None = None, reference: np.ndarray | None = None
) -> float:
    """The mean of the columns' Hellinger distances, from 0 (the same shares) to 1 (no overlap).

    Bins are cut from `reference`, by default both sides together, at the octiles of a column's values and of its
    distinct values. The latter resolve the tail of a column that is nearly always 0. Under 200 rows get fewer cuts.
    """
    return float(hellinger_by_column(a, b, discrete, reference).mean())


def hellinger_by_column(
    a: np.ndarray, b: np.ndarray, discrete: np.ndarray | None = None, reference: np.ndarray | None = None
) -> np.ndarray:
    both = _stacked(a, b)
    distances, parts = np.zeros(both.shape[1]), int(np.clip(np.ceil(min(len(a), len(b)) ** 0.5 / 2), 2, PARTS))
    for index, column in enumerate(both.T):
        if discrete is not None and discrete[index]:
            bins = np.unique(column, return_inverse=True)[1]
        else:
            edges = _edges(column if reference is None else reference[:, index], parts)
            bins = np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
        p, q = (np.bincount(side, minlength=bins.max() + 1) / len(side) for side in np.split(bins, [len(a)]))
        distances[index] = np.linalg.norm(np.sqrt(p) - np.sqrt(q)) / np.sqrt(2)
    return distances


def pcd(a: np.ndarray, b: np.ndarray) -> float:
    """The pairwise correlation difference: the Frobenius distance between the two Pearson matrices."""
    difference = correlations(a) - correlations(b)
    np.fill_diagonal(difference, 0)
    return float(np.linalg.norm(difference))


def correlations(rows: np.ndarray) -> np.ndarray:
    """Pearson's matrix. A cell that is not finite takes its column's mean, and a constant column correlates 0."""
    known = np.isfinite(rows)
    values = np.where(known, rows, 0.0).astype(float)
    values /= np.abs(values).max(axis=0, initial=1e-300)  # no square overflows, and a constant is exactly 1
    centred = np.where(known, values - values.sum(axis=0) / known.sum(axis=0).clip(1), 0)
    centred /= np.linalg.norm(centred, axis=0).clip(1e-300)
    return centred.T @ centred


def novelty(made: np.ndarray, train: np.ndarray) -> float:
    """The share of rows that are not among the training rows."""
    return float(1 - np.isin(_keys(made), _keys(train)).mean())


def diversity(rows: np.ndarray) -> float:
    """The share of rows that occur once. It falls as a sample grows, so compare only samples of one size."""
    return float((np.unique(_keys(rows), return_counts=True)[1] == 1).sum() / len(rows))


def tell_apart(a: np.ndarray, b: np.ndarray, seed: int = 0, most: int = 1000) -> float:
    """The cross-validated AUROC of a forest that tells up to `most` rows of each side apart. 0.5 is guessing.

    Give real rows that the generator never saw: a copy and its original, in different folds, mislead the forest.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    rng, size = np.random.default_rng(seed), min(len(a), len(b), most)
    if size < FOLDS:
        return np.nan
    rows = _stacked(*(side[rng.choice(len(side), size, replace=False)] for side in (a, b)))
    # Trees cannot add, so they are given two figures of the whole row, which for counts are its length and breadth.
    rows = np.c_[rows, np.where(np.isfinite(rows), rows / rows.shape[1] / 2, 0).sum(axis=1), (rows != 0).sum(axis=1)]
    ranks = np.transpose([np.unique(column, return_inverse=True)[1] for column in rows.T])
    if not ranks.any():
        return 0.5
    sides, state = np.repeat([0, 1], size), int(rng.integers(2**31))
    forest, folds = RandomForestClassifier(TREES, random_state=state), StratifiedKFold(FOLDS)
    odds = cross_val_predict(forest, ranks[:, ranks.any(axis=0)], sides, cv=folds, method="predict_proba")
    return float(roc_auc_score(sides, odds[:, 1]))


def _stacked(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.ndim != 2 or a.shape[1:] != b.shape[1:] or not (a.size and b.size):
        raise ValueError(f"expected rows of the same columns, but the shapes are {a.shape} and {b.shape}")
    return np.asfortranarray(np.concatenate([a, b]), dtype=float)


def _edges(column: np.ndarray, parts: int) -> np.ndarray:
    """The upper ends of the bins. The outermost set the infinities apart."""
    values = np.sort(column[np.isfinite(column)]).astype(float)
    ends = [-np.inf, np.finfo(float).max]
    if not len(values):
        return np.array(ends)
    distinct, counts = np.unique(values, return_counts=True)
    atoms = distinct[counts >= max(ATOM * len(values), 2)]
    cuts = [own[np.arange(1, parts) * len(own) // parts] for own in (values, distinct)]
    with np.errstate(over="ignore"):
        return np.unique(np.concatenate([*cuts, atoms, np.nextafter(atoms, -np.inf), ends]))


def _keys(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row, the same for every NaN and for both zeros."""
    return pl.DataFrame(np.asarray(rows, float), orient="row").hash_rows().to_numpy()
