"""Odd events by their order, and odd sessions by how far their counts lie from those of known sessions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from telemend.data.sequences import LOST, Sequences
from telemend.models.events.context import Context

MOST_KNOWN = 2048  # distinct sessions; the commonest are kept
BATCH = 1024
COMPANY = 0.1  # a session is common when this share of the known ones are like it


@dataclass
class Routine(Context):
    """`Context` for each event, and nearest neighbours for each session.

    Concurrent steps come in any order, so a step that is lacking or repeated may surprise nowhere. It still shows in
    the session's counts. Sessions are compared by cosine distance: of the sets of their kinds, and of the logarithms of
    their counts. The model keeps each training event's kind.
    """

    name = "routine"

    @cached_property
    def _known(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The distinct counts of sessions that lost nothing, and how many sessions have each."""
        taught = self._taught
        counts = _counts(taught, np.flatnonzero(np.minimum.reduceat(taught.codes, taught.bounds[:-1]) != LOST))
        firsts, copies = _distinct(counts)
        commonest = np.argsort(-np.bincount(copies), kind="stable")[:MOST_KNOWN]
        return counts[firsts[commonest]], np.bincount(copies)[commonest]

    def compare(self, sequences: Sequences, streams: np.ndarray) -> np.ndarray:
        """To the nearest set, to the nearest counts, and the mean distance to the nearest `COMPANY` of sets."""
        known, copies = self._known
        if not (self.knows_sessions and len(copies)):
            return np.full((len(streams), 3), np.nan)
        counts = _counts(sequences, streams)
        firsts, places = _distinct(counts)
        distances, company = np.empty((len(firsts), 3)), max(int(COMPANY * copies.sum()), 1)
        sets, logs = (_unit(own).T.toarray(order="C") for own in (known.sign(), known.log1p()))
        for start in range(0, len(firsts), BATCH):
            some = counts[firsts[start : start + BATCH]]
            apart = 1 - _unit(some.sign()) @ sets
            nearest = apart.min(axis=1), 1 - (_unit(some.log1p()) @ logs).max(axis=1)
            distances[start : start + BATCH] = np.c_[*nearest, _mean_of_nearest(apart, copies, company)]
        return distances.clip(0)[places]

    def contrast(self, sequences: Sequences, streams: np.ndarray) -> np.ndarray:
        known, copies = self._known
        found = np.full((len(streams), 3), LOST)
        logs, counts = _unit(known.log1p()).T.toarray(order="C"), _counts(sequences, streams)
        for start in range(0, len(streams) if len(copies) else 0, BATCH):
            some = counts[start : start + BATCH]
            alike = _unit(some.log1p()) @ logs
            # A session is no example for itself, and of those about as near the commonest is the best one.
            twin = known[np.where(alike > 1 - 1e-6, -1, alike + 0.01 * np.log(copies)).argmax(axis=1)]
            kinds, rows = abs(some.log1p() - twin.log1p()).argmax(axis=1), np.arange(some.shape[0])
            found[start : start + BATCH] = np.c_[kinds, some[rows, kinds], twin[rows, kinds]]
        return found


def _counts(sequences: Sequences, streams: np.ndarray) -> sparse.csr_array:
    cells = (sequences.codes != LOST).astype(np.float32), sequences.codes.clip(0), sequences.bounds
    counts = sparse.csr_array(cells, shape=(len(sequences.bounds) - 1, sequences.kinds + 1))[streams]
    counts.sum_duplicates()
    return counts


def _distinct(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row, and each row's number among those. A random projection tells them apart."""
    projected = counts @ np.random.default_rng(0).random(counts.shape[1])
    return np.unique(projected, return_index=True, return_inverse=True)[1:]


def _unit(rows: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.sqrt(rows.power(2).sum(axis=1)).clip(1e-9)) @ rows


def _mean_of_nearest(apart: np.ndarray, copies: np.ndarray, count: int) -> np.ndarray:
    """Each column of `apart` stands for its number of `copies`."""
    near = np.argpartition(apart, min(count, len(copies)) - 1, axis=1)[:, :count]
    near = np.take_along_axis(near, np.take_along_axis(apart, near, axis=1).argsort(axis=1), axis=1)
    weights = np.diff(copies[near].cumsum(axis=1).clip(max=count), axis=1, prepend=0)
    return (np.take_along_axis(apart, near, axis=1) * weights).sum(axis=1) / count
