"""Two linear predictions of a channel: from its own past, and from the other channels at the same step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from telemend.data import holes
from telemend.data.carry import Carry

MOST_ROWS = 8192  # to fit on, spread over the whole track
LONG_HOLE = 8  # steps
TAME = 40  # standard deviations; wilder values would decide a least-squares fit alone


def _lagged(values: np.ndarray, order: int, carry: Carry) -> np.ndarray:
    """The values with their holes carried over, after a lead-in at the level of their first steps."""
    filled = carry.carried("lagged", values, order)
    lead = carry.setdefault("lead", holes.mean(filled[order : 2 * order])[None])
    return np.where(np.isnan(filled), lead, filled)


def autoregression(values: np.ndarray, order: int) -> np.ndarray:
    """Each channel's ridge weights on its last `order` values, oldest first."""
    weights = np.zeros((values.shape[1], order), np.float32)
    for index, channel in enumerate(values.T):
        rows = np.flatnonzero(~np.isnan(channel))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).astype(int)]
        table = sliding_window_view(_lagged(channel.clip(-TAME, TAME), order, Carry()), order + 1)[rows].astype(
            np.float64
        )
        gram = table.T @ table
        ridge = 0.0016 * len(rows) + order / 4
        weights[index] = np.linalg.solve(gram[:-1, :-1] + ridge * np.eye(order), gram[:-1, -1])
    return weights


def forecast_errors(values: np.ndarray, before: np.ndarray, weights: np.ndarray, carry: Carry) -> np.ndarray:
    """How far each value is from its forecast. `before` has the last value seen before each.

    The first value after a long hole has no forecast worth judging it by. The next few have one that leans on
    made-up values, so they are wrong only as far as they also differ from the value before.
    """
    order, seen = weights.shape[-1], ~np.isnan(values)
    lagged = np.ascontiguousarray(np.moveaxis(_lagged(values, order, carry)[:-1], 0, -1))
    forecasts = np.einsum("...tw,...w->...t", sliding_window_view(lagged, order, axis=-1), weights)
    errors = values - np.moveaxis(forecasts, -1, 0)
    recent = carry.joined("seen", seen, LONG_HOLE, False)
    first = seen & ~np.logical_or.reduce([recent[back : back + len(seen)] for back in range(LONG_HOLE)])
    readings = carry.running("forecasts", seen.astype(np.int64), np.add, 0)[1:]
    fresh = readings - carry.running("first", readings * first, np.maximum, 0)[1:] < order
    errors[fresh] = np.minimum(abs(errors[fresh]), abs(values[fresh] - before[fresh]))
    errors[first] = np.nan
    return errors


def relations(values: np.ndarray) -> np.ndarray:
    """A matrix that turns a row and a 1 into each channel's departure from what the others imply.

    Most relations between metrics drift, and alarm for nothing. A channel therefore counts only as far as its
    relation is nearly exact, and holds as well in each quarter of the track when learned from the other three.
    """
    width = values.shape[1]
    matrix = np.zeros((width + 1, width), np.float32)
    rows = values[:: -(-len(values) // (4 * MOST_ROWS))]
    usable = np.flatnonzero(np.isnan(rows).mean(axis=0) < 0.5)
    rows = rows[:, usable].clip(-TAME, TAME).astype(np.float64)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(usable) < 2 or len(rows) < 8 * len(usable):
        return matrix
    whole = _departures(rows)
    quarters = np.array_split(np.arange(len(rows)), 4)
    unseen = np.concatenate([apply(rows[part], _departures(np.delete(rows, part, axis=0))) for part in quarters])
    error = np.square(unseen).mean(axis=0) + 1e-12
    exact = np.clip(1 - error / (rows.var(axis=0) + 1e-12), 0, 1) ** 32
    stable = np.minimum(np.square(apply(rows, whole)).mean(axis=0) / error, 1) ** 8
    trust = np.where(exact * stable > 0.01, exact * stable, 0)
    matrix[np.ix_([*usable, width], usable)] = whole * np.sqrt(0.16 * trust / (error + 0.016))
    return matrix


def _departures(rows: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(np.cov(rows.T) + 0.016 * np.eye(rows.shape[1]))
    slopes = precision / np.diag(precision)
    return np.vstack([slopes, -rows.mean(axis=0) @ slopes])


def apply(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Departures from relations; unknown where a channel that matters to one is missing."""
    missing, slopes, offsets = np.isnan(values), matrix[..., :-1, :], matrix[..., -1:, :]
    if not missing.any():
        return values @ slopes + offsets
    blind = missing.astype(np.float32) @ abs(slopes) > 0.05 * abs(slopes).max(axis=-2, keepdims=True)
    return np.where(blind, np.nan, holes.zeroed(values) @ slopes + offsets)
