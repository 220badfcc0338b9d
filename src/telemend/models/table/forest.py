"""The default filler for Tables: a random forest for each column, on top of one Gaussian over them all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from telemend.data.records import Records
from telemend.models.base import Imputed, Model, State
from telemend.models.table import gaussian, trees
from telemend.models.table.trees import BINS, Trees
from telemend.models.table.views import RANKS, Views
from telemend.support.errors import InputError
from telemend.support.progress import progress
from telemend.support.run import Run

MOST_ROWS, MOST_CELLS = 30_000, 1_000_000  # kept as donors
SHARE, WORK = 0.6, 250_000  # of those rows for one tree; and the most rows for one tree of each column together
MOST_FEATURES, MOST_LEVELS = 128, 16  # that trees look at; and of one category
NODES = (3, 12, 40, 150)  # rows in the nodes that vote: each column takes the size that does best out of bag
TRIED, DONORS = 1500, 8  # rows to choose that on; and donors from each tree


@dataclass
class Forest(Model):
    """The Gaussian completes a row's other holes and guesses the column itself, and the trees take it from there.

    A cell's distribution is that of the training rows in its nodes, as in a quantile regression forest (Meinshausen,
    JMLR 2006). So the model keeps up to 30,000 training rows, and drawn values are values of those rows.
    Where a row has less to go by than training rows had, that distribution is widened by the Gaussian's further doubt.
    """

    name = "forest"

    trees: int = 40

    def __post_init__(self) -> None:
        if not isinstance(self.trees, int) or self.trees < 1:
            raise InputError(f"a Forest needs 1 or more trees, not {self.trees!r}")

    def learn_table(self, records: Records, run: Run) -> State:
        rng, width = run.rng(), len(records.kinds)
        records = records[rng.permutation(len(records))[: min(MOST_ROWS, MOST_CELLS // width)]]
        views = Views.fit(records)
        points = views.of(records)[RANKS].astype(float)
        counts = np.sum(~np.isnan(points), axis=0).clip(1)
        centre = np.nansum(points, axis=0) / counts
        spread = np.sqrt(np.nansum((points - centre) ** 2, axis=0) / counts)
        useful = (spread > 0) & (views.places < MOST_LEVELS) & (np.arange(len(spread)) < len(spread) - len(views.gappy))
        features = np.flatnonzero(useful)[np.argsort(views.places[useful], kind="stable")[:MOST_FEATURES]]
        points = (points - centre)[:, features] / spread[features]
        self.state = views.state | {"donors": records.values}
        self.state |= {"features": features, "centre": centre[features], "spread": spread[features]}
        self.state["precision"] = gaussian.fit(points[:5000])
        for column in progress(range(width - records.derived), "Growing trees"):
            self.state |= {f"{column}.{name}": own for name, own in self._grown(records, points, column, rng).items()}
        return self.state

    def _grown(self, records: Records, points: np.ndarray, column: int, rng: np.random.Generator) -> State:
        known = np.flatnonzero(~np.isnan(records.values[:, column]))
        if not len(known):  # so rare that the donors lack it: they all stand for one value
            records.values[0, column], known = 0, np.zeros(1, int)
        values, bins = records.values[known, column], self._bins(points[known], column)
        size = max(min(int(SHARE * len(known)), WORK // (len(records.kinds) - records.derived)), 1)
        rows = np.stack([rng.permutation(len(known))[:size] for _ in range(self.trees)])
        targets, own = _targets(values, records.kinds[column]), self._owners == column
        odds = np.where(own, 0.5, min(max(0.2, 5 / max(len(own), 1)), 0.5))
        grown = trees.grow(np.ascontiguousarray(bins.T), targets, rows, odds, 2, rng)
        unseen = np.ones((len(known), self.trees), bool)
        unseen[rows, np.arange(self.trees)[:, None]] = False

        def error(most: int) -> float:
            means = _means(targets[grown.rows.ravel()], *trees.leaves(grown, bins[:TRIED], most))
            voters = unseen[:TRIED].sum(axis=1, keepdims=True).clip(1)
            guesses = np.sum(means * unseen[:TRIED, :, None], axis=1) / voters
            return np.sum((guesses - targets[:TRIED]) ** 2)

        doubt = self._doubt(points[known[:100]], column).mean()
        chosen = {"most": np.array(min(NODES, key=error)), "doubt": np.array(doubt)}
        return grown._replace(rows=known[grown.rows].astype(np.uint16))._asdict() | chosen

    @cached_property
    def _views(self) -> Views:
        return Views.stored_in(self.state)

    @cached_property
    def _owners(self) -> np.ndarray:
        return self._views.columns[self.state["features"]]

    def _points(self, records: Records) -> np.ndarray:
        points = self._views.of(records)[RANKS][:, self.state["features"]]
        return ((points - self.state["centre"]) / self.state["spread"]).clip(-30, 30)

    def _bins(self, points: np.ndarray, column: int) -> np.ndarray:
        """The Gaussian never sees the column itself, so nothing of it leaks into the other features."""
        whole = gaussian.completed(np.where(self._owners == column, np.nan, points), self.state["precision"])
        return ((whole / (2 + abs(whole)) * 1.3 + 1) * BINS / 2).clip(0, BINS - 1).astype(np.uint8)

    def _doubt(self, points: np.ndarray, column: int) -> np.ndarray:
        """The variance of the column's normal score, given each point's other columns."""
        own = self._owners == column
        doubt = gaussian.variances(np.where(own, np.nan, points), self.state["precision"])
        return doubt[:, own] @ self.state["spread"][own] ** 2

    def _further_doubt(self, points: np.ndarray, column: int) -> np.ndarray:
        return np.sqrt(np.maximum(self._doubt(points, column) - self.state[f"{column}.doubt"], 0))

    def _nodes(self, points: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The column's values in the trees' order, and where each point's nodes lie among them."""
        grown = Trees(*(self.state[f"{column}.{name}"] for name in Trees._fields))
        found = trees.leaves(grown, self._bins(points, column), int(self.state[f"{column}.most"]))
        return self.state["donors"][grown.rows.ravel(), column], *found

    def _ordered(self, column: int) -> np.ndarray:
        values = self.state["donors"][:, column]
        return np.sort(values[~np.isnan(values)])

    def impute(self, records: Records) -> Imputed:
        points, holes = self._points(records), records.holes
        best, chance = records.values.copy(), np.ones(holes.shape, np.float32)
        for column in np.flatnonzero(holes.any(axis=0)).tolist():
            rows, size = holes[:, column], records.sizes[column]
            values, starts, sizes = self._nodes(points[rows], column)
            if not size:
                best[rows, column] = _means(values[:, None], starts, sizes).mean(axis=1)[:, 0]
                continue
            votes = _donors(values, starts, sizes).astype(int) + size * np.arange(len(starts))[:, None]
            shares = np.bincount(votes.ravel(), minlength=size * len(starts)).reshape(-1, size) / votes.shape[1]
            ordered = records.kinds[column] == "ordinal"
            best[rows, column] = guess = (
                np.sum(shares.cumsum(axis=1) < 0.5, axis=1) if ordered else shares[:, :-1].argmax(axis=1)
            )
            chance[rows, column] = shares[np.arange(len(guess)), guess].clip(max=0.999)

        def quantile(level: float) -> np.ndarray:
            edges, points = records.values.copy(), self._points(records)
            for column in np.flatnonzero(holes.any(axis=0) & (np.array(records.sizes) == 0)).tolist():
                own, ordered = points[holes[:, column]], self._ordered(column)
                found = np.quantile(_donors(*self._nodes(own, column)), [0.5, level], axis=1, method="nearest")
                middle, edge = _scores(ordered, found)
                out = np.hypot(edge - middle, ndtri(level) * self._further_doubt(own, column))
                edges[holes[:, column], column] = _values(ordered, middle + np.copysign(out, level - 0.5))
            return edges

        return Imputed(best, chance, quantile, lambda rng: self._drawn(records, rng))

    def _drawn(self, records: Records, rng: np.random.Generator) -> np.ndarray:
        """Column by column, each given those drawn before it."""
        records = replace(records, values=records.values.copy())
        points = self._points(records)
        for column in rng.permutation(np.flatnonzero(records.holes.any(axis=0))):
            rows = np.flatnonzero(np.isnan(records.values[:, column]))
            values, starts, sizes = self._nodes(points[rows], column)
            tree = np.arange(len(rows)), rng.integers(self.trees, size=len(rows))
            drawn = values[starts[tree] + rng.integers(sizes[tree])]
            if records.kinds[column] != "categorical":
                ordered, noise = self._ordered(column), rng.normal(0, self._further_doubt(points[rows], column))
                drawn = _values(ordered, _scores(ordered, drawn) + noise)
            records.values[rows, column] = drawn
            points[rows] = self._points(records[rows])
        return records.values


def _targets(values: np.ndarray, kind: str) -> np.ndarray:
    """What splits must tell apart: the commonest levels, or a number's size and, for its tail's sake, its rank."""
    if kind == "categorical":
        return (values[:, None] == np.arange(min(values.max() + 1, 2 * MOST_LEVELS))).astype(np.float32)
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    both = np.c_[values / max(abs(values).max(), 1e-300), (counts.cumsum() - counts / 2)[places]]
    return ((both - both.mean(axis=0)) / (both.std(axis=0) + 1e-300) * [1, 0.5]).astype(np.float32)


def _scores(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The normal scores of some of the `ordered` values."""
    return ndtri((np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(ordered)))


def _values(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return ordered[(ndtr(scores) * len(ordered)).astype(int).clip(max=len(ordered) - 1)]


def _means(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Running totals would lose small values beside a huge one, so each node is summed apart."""
    firsts, where, back = np.unique(starts, return_index=True, return_inverse=True)
    counts = sizes.ravel()[where]
    edges = np.c_[firsts, firsts + counts].ravel()
    totals = np.add.reduceat(np.r_[values, values[:1]], edges, axis=0)[::2]
    return (totals / counts[:, None])[back.reshape(starts.shape)]


def _donors(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each point, `DONORS` evenly spaced values from each of its nodes."""
    places = starts[:, :, None] + sizes[:, :, None] * np.arange(1, 2 * DONORS, 2, dtype=np.int32) // (2 * DONORS)
    return values[places.reshape(len(starts), -1)]
