"""What is usual for one entity, and how far its cells lie from that, each by its own type."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from telemend.tasks.fusion.windows import GAUGE, TALLY

EDGE = 0.02  # of a gauge's values, this share at each end is drawn in, since training may hold faults
LEAST_SPREAD = 0.05  # of a gauge's logarithm
UNSEEN = 0.3  # records with a value that no record had
LEAST_NOISE, NOISE_ROWS = 0.6, 3  # of a share, against the binomial's; the rows that the binomial is worth


class Norms(NamedTuple):
    """Arrays of folds by columns.

    For a total or a gauge, `centre` and `spread` are those of its logarithm. For a tally, they are its share of the
    source's records, and that share's noise. `rows` counts the windows that have the column, `had` those where it is
    not 0, and `records` their records.
    """

    centre: np.ndarray
    spread: np.ndarray
    rows: np.ndarray
    had: np.ndarray
    records: np.ndarray


def logs(values: np.ndarray, kinds: np.ndarray, units: np.ndarray) -> np.ndarray:
    return np.where(kinds == GAUGE, np.arcsinh(values / units), np.log1p(abs(values)))


def learn(values: np.ndarray, totals: np.ndarray, kinds: np.ndarray, units: np.ndarray, folds: np.ndarray) -> Norms:
    """`totals` has the records of each cell's source. `folds` has a line of weights on the rows for each fold."""
    scaled, seen = logs(values, kinds, units), ~np.isnan(values)
    ordered, count, columns = np.sort(scaled, axis=0), seen.sum(axis=0), np.arange(len(kinds))
    edge = (EDGE * count).astype(int)
    scaled = np.nan_to_num(scaled.clip(ordered[edge, columns], ordered[np.maximum(count - 1 - edge, 0), columns]))
    rows = folds @ seen
    centre = folds @ scaled / np.maximum(rows, 1)
    variance = np.maximum(folds @ scaled**2 / np.maximum(rows, 1) - centre**2, 0) * (1 + 4 / np.maximum(rows, 1))
    spread = np.sqrt(variance + np.where(kinds == GAUGE, LEAST_SPREAD**2, np.exp(-abs(centre))))

    counts = np.where(kinds == TALLY, np.nan_to_num(abs(values)), 0)
    totals = np.maximum(np.nan_to_num(totals) * seen, counts)
    hits, records = folds @ counts, folds @ totals
    share = (hits + UNSEEN) / (records + 1)
    squares = folds @ (counts**2 / np.maximum(totals, 1)) - 2 * share * hits + share**2 * records
    noise = (squares / (share * (1 - share)) + NOISE_ROWS) / (folds @ (totals > 0) + NOISE_ROWS)
    return Norms(
        np.where(kinds == TALLY, share, centre),
        np.where(kinds == TALLY, np.sqrt(np.maximum(noise, LEAST_NOISE)), spread),
        rows,
        folds @ (np.nan_to_num(values) != 0),
        records,
    )


def of_unseen(total: Norms) -> Norms:
    """For a value that an entity never had, from the norms of its source's records."""
    noise = np.sqrt(np.maximum(NOISE_ROWS / (total.had + NOISE_ROWS), LEAST_NOISE))
    return Norms(UNSEEN / (total.records + 1), noise, total.rows, 0 * total.had, total.records)


class Block(NamedTuple):
    """One entity's `rows` of the columns `own`, as arrays of rows by columns.

    `totals` are what the tallies are shares of. `calm` is the same, cut down to what a busy window has.
    """

    rows: np.ndarray
    own: np.ndarray
    values: np.ndarray
    totals: np.ndarray
    calm: np.ndarray
    norms: Norms


def deviations(block: Block, kinds: np.ndarray, units: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Signed, and like standard scores.

    A tally adds up the binomial deviance of its share and the surprise that it occurs at all, where a value that was
    never seen counts as seen in `prior` windows.
    """
    values, norms, own = block.values, block.norms, kinds == TALLY
    found = (logs(values, kinds, units) - norms.centre) / norms.spread
    counts, share = abs(values[:, own]), norms.centre[:, own].clip(1e-12, 1 - 1e-12)
    records = np.maximum(block.totals[:, own], counts)
    usual, others = np.maximum(records, 1e-9) * share, np.maximum(records, 1e-9) * (1 - share)
    deviance = 2 * (xlogy(counts, counts / usual) + xlogy(records - counts, (records - counts) / others))
    rarity = -2 * np.log((norms.had[:, own] + prior[own]) / (norms.rows[:, own] + 1)) * (counts > 0)
    size = np.sqrt(np.maximum(deviance, 0) / norms.spread[:, own] ** 2 + np.maximum(rarity, 0))
    found[:, own] = np.where(counts < usual, -size, size)
    return found


def usual(block: Block, kinds: np.ndarray, units: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The values that lie `shifts` deviations from the norms; a tally's is its usual share, but not of a flood."""
    norms = block.norms
    centre = (norms.centre + shifts * norms.spread).clip(-200, 200)
    centre = np.where((norms.centre >= 0) & ~(block.values < 0), centre.clip(0), centre)
    plain = np.where(kinds == GAUGE, np.sinh(centre) * units, np.expm1(centre).clip(0))
    return np.where(kinds == TALLY, np.where(norms.had > 0, norms.centre * block.calm, 0), plain)
