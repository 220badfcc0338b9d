"""Each entity's own past, and that of its peers for what it has no past of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from telemend.measures.tails import tail_of
from telemend.tasks.fusion import norms
from telemend.tasks.fusion.edges import cut_short
from telemend.tasks.fusion.norms import Block, Norms
from telemend.tasks.fusion.windows import GAUGE, TALLY, TOTAL, Windows

FOLDS = 12
FEWEST_ROWS, PEER_ROWS = 8, 20_000
RECENT, SUDDEN, LEAST_PACE = 15, 3, 0.15  # the windows that a change is from; the least that counts; its least scale
BUSY = 3  # the deviations past which a source's records are a flood
PRIOR = 0.1, 0.5  # windows in which a value counts as seen: if no entity has it, and if all do


@dataclass(frozen=True)
class History:
    """Training time is cut into folds, and a window from that time is judged without its own fold or the half on each
    side. So a fault in the training data does not vouch for itself. The last fold leaves nothing out.

    Attributes:
        span: The first and last time of training.
        bounds: Where each entity's columns start in `columns` and `figures`. The last entity is all of them together.
        figures: The fields of `Norms`, by fold and column.
        units: For each column, the size under which it counts as nearly 0.
        tails: How much heavier than a Gaussian's its tails are.
        paces: The same, for a gauge's change from its recent windows.
        priors: As for `norms.deviations`.
    """

    names: list[str]
    entities: list[str]
    span: list[float]
    bounds: np.ndarray
    columns: np.ndarray
    figures: np.ndarray
    units: np.ndarray
    tails: np.ndarray
    paces: np.ndarray
    priors: np.ndarray

    @classmethod
    def fit(cls, windows: Windows, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """With the training rows' deviations."""
        kinds, span = windows.kinds, [windows.seconds.min(), windows.seconds.max()]
        entities, groups = map(list, zip(*windows.by_entity(), strict=True))
        groups.append(rng.permutation(len(windows.values))[:PEER_ROWS])
        units = np.array([_unit(own) for own in windows.values[groups[-1]].T])
        columns, figures = [], []
        for rows in groups:
            values, places = windows.values[rows], _places(windows.seconds[rows], span)
            own = np.flatnonzero((kinds != TALLY) | (np.nan_to_num(values) != 0).any(axis=0))
            folds = np.r_[abs(places - np.arange(FOLDS)[:, None] - 0.5) > 1, np.ones((1, len(rows)))]
            totals = windows.wholes(values, own)
            columns.append(own)
            figures.append(norms.learn(values[:, own].astype(float), totals, kinds[own], units[own], folds))
        priors = np.interp(
            np.bincount(np.concatenate(columns[:-1]), minlength=len(kinds)), [1, max(len(entities), 2)], PRIOR
        )
        bounds, stacked = np.cumsum([0, *map(len, columns)]), np.concatenate(figures, axis=2, dtype=np.float32)
        ones = np.ones(len(kinds))
        history = cls(
            windows.names, entities, span, bounds, np.concatenate(columns), stacked, units, ones, ones, priors
        )
        found, gauges = history._standard(windows), np.flatnonzero(kinds == GAUGE)
        tails, paces = ones.copy(), ones.copy()
        tails[kinds != TALLY] = [max(tail_of(own), 1) for own in found.T[kinds != TALLY]]
        paces[gauges] = [max(tail_of(own), LEAST_PACE) for own in _changes(found[:, gauges], windows).T]
        history = replace(history, tails=tails, paces=paces)
        return history, history._scaled(found, windows)

    def deviations(self, windows: Windows) -> np.ndarray:
        """NaN where there is nothing to judge, or nothing to judge it by."""
        return self._scaled(self._standard(windows), windows)

    def _standard(self, windows: Windows) -> np.ndarray:
        units, _, priors = self._widened(windows)
        found = np.where(np.isnan(windows.values), np.float32(np.nan), np.float32(0))
        for block in self._blocks(windows):
            judged = norms.deviations(block, windows.kinds[own := block.own], units[own], priors[own])
            found[np.ix_(block.rows, own)] = np.where(block.norms.rows < 2, np.nan, judged)
        for cells in cut_short(found, windows, self._norms(len(self.entities), windows)[0, -1]):
            found[cells] = np.nan
        return found

    def _scaled(self, found: np.ndarray, windows: Windows) -> np.ndarray:
        """A gauge that drifts widely but slowly, as memory does, is judged by how fast it moves away too."""
        gauges = np.flatnonzero(windows.kinds[: len(self.names)] == GAUGE)
        changes = _changes(found[:, gauges], windows) / self.paces[gauges]
        found /= self._widened(windows)[1].astype(np.float32)
        own = found[:, gauges]
        found[:, gauges] = np.where((changes * own > 0) & (abs(changes) > np.maximum(abs(own), SUDDEN)), changes, own)
        return found

    def usual(self, windows: Windows, shifts: np.ndarray) -> np.ndarray:
        """The value of each cell that would have the deviation `shifts`."""
        units, tails, _ = self._widened(windows)
        found = np.zeros(windows.values.shape)
        for block in self._blocks(windows):
            cells = np.ix_(block.rows, own := block.own)
            values = norms.usual(block, windows.kinds[own], units[own], shifts[cells] * tails[own])
            found[cells] = np.where(block.norms.rows < 2, np.nan, values)
        return found

    def _blocks(self, windows: Windows) -> Iterator[Block]:
        """For each entity, with the columns that it has now or had."""
        kinds, peers = windows.kinds, self._norms(len(self.entities), windows)
        places = _places(windows.seconds, self.span)
        folds = np.where((places >= 0) & (places < FOLDS), places, FOLDS).astype(int)
        # A source that others report in a window is not absent for an entity that always had it, but silent.
        moment = np.unique(windows.seconds, return_inverse=True)[1]
        running = {at: np.bincount(moment, windows.values[:, at] > 0) > 0 for at in np.flatnonzero(kinds == TOTAL)}
        for entity, rows in windows.by_entity():
            mine = self._norms(self._numbers[entity], windows) if entity in self._numbers else peers
            values = windows.values[rows].astype(float)
            for at, reports in running.items():
                if mine is not peers and mine[3, -1, at] >= max(FEWEST_ROWS, mine[2, -1, at] / 2):
                    values[np.isnan(values[:, at]) & reports[moment[rows]], at] = 0
            own = np.flatnonzero((kinds != TALLY) | (mine[3, -1] > 0) | (np.nan_to_num(values) != 0).any(axis=0))
            chosen = np.where(mine[2][:, own] >= FEWEST_ROWS, mine[:, :, own], peers[:, :, own])
            chosen = np.where(chosen[2] >= FEWEST_ROWS, chosen, chosen[:, -1:])
            usual, totals = Norms(*chosen[:, folds[rows]]), windows.wholes(values, own)
            busy = (usual.centre + BUSY * usual.spread)[:, np.searchsorted(own, windows.totals[own])]
            most = np.where(windows.links[own], np.inf, np.expm1(busy.clip(max=200)))
            yield Block(rows, own, values[:, own], totals, np.minimum(totals, most), usual)

    def commonness(self) -> np.ndarray:
        """For each column, in how many of at most `PEER_ROWS` training rows it is not 0."""
        own, found = slice(*self.bounds[-2:]), np.zeros(len(self.names))
        found[self.columns[own]] = self.figures[3, -1, own]
        return found

    def _norms(self, entity: int, windows: Windows) -> np.ndarray:
        """Over all the columns of `windows`."""
        own, found = (
            slice(*self.bounds[entity : entity + 2]),
            np.zeros((len(Norms._fields), FOLDS + 1, len(windows.names))),
        )
        found[1], unseen = 1, windows.kinds == TALLY
        found[:, :, self.columns[own]], unseen[self.columns[own]] = self.figures[:, :, own], False
        found[:, :, unseen] = norms.of_unseen(Norms(*found[:, :, windows.totals[unseen]]))
        return found

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {entity: number for number, entity in enumerate(self.entities)}

    def _widened(self, windows: Windows) -> list[np.ndarray]:
        pairs = (self.units, 1), (self.tails, 1), (self.priors, PRIOR[0])
        return [np.r_[own, np.full(len(windows.names) - len(own), new)] for own, new in pairs]


def _places(seconds: np.ndarray, span: list[float]) -> np.ndarray:
    return (seconds - span[0]) / (span[1] - span[0] + 1e-3) * FOLDS


def _unit(values: np.ndarray) -> float:
    sizes = abs(values[np.nan_to_num(values) != 0])
    return float(np.median(sizes)) / 10 if len(sizes) else 1.0


def _changes(deviations: np.ndarray, windows: Windows) -> np.ndarray:
    """From the mean of the entity's `RECENT` windows."""
    found = np.empty_like(deviations)
    for _, rows in windows.by_entity():
        own, past = deviations[rows], np.arange(len(rows))
        sums = np.cumsum(np.pad([np.nan_to_num(own), ~np.isnan(own)], [(0, 0), (1, 0), (0, 0)]), axis=1, dtype=float)
        total, count = sums[:, past] - sums[:, np.maximum(past - RECENT, 0)]
        found[rows] = np.where(count >= RECENT / 3, own - total / np.maximum(count, 1), np.nan)
    return found
