"""Noise for rows that were made from few real ones, so that they cover what those few stand for."""

import numpy as np

from telemend.data.records import Records
from telemend.models.base import State

ALONE, FIXED = -1, -2  # a cell has noise of its own, or none; any other number is a column whose noise it takes
FEW, WIDEST = 20, 0.5  # from n rows, the noise is (FEW / n)^2 of a column's spread, up to WIDEST
LEAST_SPREAD = 0.2
USUAL = 0.2  # the share of a column's amounts that makes a value a setting, such as a TTL of 64


def learn(records: Records) -> State:
    """For each column's logarithm: its spread, and its correlation with the size of the row's counts."""
    logs = np.log(np.where((records.values != 0) & (np.array(records.sizes) == 0), abs(records.values), np.nan))
    size = np.log1p(np.nansum(abs(records.values[:, records.of_kind("count")]), axis=1))
    spread, loading, usual = (np.full(logs.shape[1], own) for own in (LEAST_SPREAD, 0.0, np.nan))
    for column, own in enumerate(logs.T):
        seen = ~np.isnan(own)
        if seen.sum() > 2 and (deviation := own[seen].std()) > 1e-9:
            values, counts = np.unique(records.values[seen, column], return_counts=True)
            spread[column] = deviation
            usual[column] = values[counts.argmax()] if counts.max() > max(USUAL * seen.sum(), 2) else np.nan
            if records.kinds[column] == "count" and size[seen].std() > 1e-9:
                loading[column] = np.corrcoef(own[seen], size[seen])[0, 1]
    return {"spread": spread, "loading": loading, "usual": usual}


def widened(rows: np.ndarray, follows: np.ndarray, real: int, state: State, rng: np.random.Generator) -> np.ndarray:
    """Each amount is multiplied by noise, part of which the whole row shares."""

    loading = state["loading"]
    own = rng.normal(size=rows.shape) * np.sqrt(np.maximum(1 - loading**2, 0))
    noise = (own + loading * rng.normal(size=(len(rows), 1))) * state["spread"] * min((FEW / real) ** 2, WIDEST)
    noise[(follows.T == FIXED) | (rows == state["usual"])] = 0
    leader = np.where(follows.T < 0, np.arange(rows.shape[1]), follows.T)
    while not np.array_equal(leader, further := np.take_along_axis(leader, leader, axis=1)):
        leader = further
    return rows * np.exp(np.take_along_axis(noise, leader, axis=1))
