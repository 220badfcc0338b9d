"""Values as normal scores within their own entity, so that one model serves entities of any size."""

import numpy as np
from scipy.special import ndtr, ndtri

EDGE = 2.8  # the score of an entity's lowest and highest value
FEWEST_KNOTS, MOST_KNOTS, MOST_NUMBERS = 9, 65, 3_000_000


def knots_of(values: np.ndarray, owners: np.ndarray, entities: int, count: int | None = None) -> np.ndarray:
    """Quantiles at evenly spaced scores, as (column, entity, knot). They are NaN where an entity has no value."""
    count = count or int(np.clip(MOST_NUMBERS // max(entities * values.shape[1], 1), FEWEST_KNOTS, MOST_KNOTS))
    levels, knots = np.r_[0, ndtr(np.linspace(-EDGE, EDGE, count))[1:-1], 1], []
    for column in values.T:
        own = np.flatnonzero(~np.isnan(column))
        ordered = np.r_[column[own[np.lexsort((column[own], owners[own]))]], np.nan]
        sizes = np.bincount(owners[own], minlength=entities)[:, None]
        places = sizes.cumsum()[:, None] - sizes + np.minimum((levels * sizes).astype(int), sizes - 1)
        knots.append(np.where(sizes > 0, ordered[places], np.nan))
    return np.stack(knots)


def scores_of(values: np.ndarray, owners: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Equal values share the score at the middle of their share, so a constant is 0."""
    count, scores = knots.shape[2], np.full(values.shape, np.nan)
    grid = np.linspace(-EDGE, EDGE, count)
    for place, (column, table) in enumerate(zip(values.T, knots, strict=True)):
        rows = np.flatnonzero(~np.isnan(column + table[owners, 0]))
        own = table[owners[rows]]
        value = column[rows].clip(own[:, 0], own[:, -1])
        first, last = (own < value[:, None]).sum(axis=1), (own <= value[:, None]).sum(axis=1) - 1
        below, above = table[owners[rows], last], table[owners[rows], first]
        between = grid[last] + (value - below) / np.where(last < first, above - below, 1) * (grid[1] - grid[0])
        scores[rows, place] = np.where(last > first, ndtri((ndtr(grid[first]) + ndtr(grid[last])) / 2), between)
    return scores.round(6)


def values_of(scores: np.ndarray, owners: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A missing score stands for the entity's median."""
    last = knots.shape[2] - 1
    places = (np.nan_to_num(scores).clip(-EDGE, EDGE) + EDGE) / (2 * EDGE) * last
    below, columns = places.astype(int).clip(max=last - 1), np.arange(len(knots))
    low, high = knots[columns, owners[:, None], below], knots[columns, owners[:, None], below + 1]
    return (low + (places - below) * (high - low)).clip(low, high)
