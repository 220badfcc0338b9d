"""The default detector for fused tables: how far each source is from its past, and from what the others call for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from telemend.data.fusion.columns import Column
from telemend.data.records import PEERS, Records
from telemend.measures.tails import tail_of
from telemend.models.base import Model, State
from telemend.support.run import Run

FREEDOM, OF_COUNTS = 10, 25  # of Student's t; a statistic can jump with one record, and a count cannot
CHANCE = 3  # the surprise that any one of many cells has by chance
# Slowness shows all along the callers. These say where it starts, and a slow link's likelier cause is the end called.
CAUSES = {"own_time": 1.3, "transit_in": 1.3, "transit_out": 0.5}
REPEATS = 4  # the norm that adds up a source's statistics, which tend to say the same thing
FACTORS, EDGE = 4, 3  # for each source; deviations are cut here to learn and to predict from
LEAST_NOISE, FEWEST_ROWS, MOST_SHARED = 0.25, 30, 300


@dataclass
class Accord(Model):
    """A cell's surprise is the greater of two: that of its deviation from its entity's past, and that of what is left
    once the other sources and the entity's peers have predicted it, through a few linear factors of each.

    Only the cells that stand out count, so a wide or noisy source does not drown a small one.
    """

    name = "accord"
    sees_peers: ClassVar[bool] = True

    def learn_table(self, records: Records, run: Run) -> State:
        owners, values = _owners(records), records.values
        seen = ~np.isnan(values)
        dense = (seen & (values != 0)).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        shared = np.flatnonzero((dense > 0.8) & (seen.sum(axis=0) >= FEWEST_ROWS))
        shared = np.sort(shared[np.argsort(-seen[:, shared].sum(axis=0), kind="stable")[:MOST_SHARED]])
        cells, seen = np.nan_to_num(values[:, shared].clip(-EDGE, EDGE)), seen[:, shared].astype(float)
        loadings, makers = [np.zeros((len(shared), 0))], []
        for source in np.unique(owners[shared]):
            own = cells * (owners[shared] == source)
            sizes, directions = np.linalg.eigh(own.T @ own / own.any(axis=1).sum())
            kept = np.flatnonzero(sizes > 0.02)[-FACTORS:]
            loadings.append(directions[:, kept] / np.sqrt(sizes[kept]))
            makers += [source] * len(kept)
        state = {"shared": shared, "loadings": np.concatenate(loadings, axis=1), "makers": np.array(makers, int)}
        factors, present = _factors(records, state)
        both, there = np.c_[factors, cells], np.c_[present, seen]
        # Each pair is measured on the rows that have both, and shrunk where those are few.
        pairs = there.T @ present
        state["moments"] = both.T @ factors / (pairs + FEWEST_ROWS / 3)
        state["variances"] = (cells**2).sum(axis=0) / seen.sum(axis=0)
        self.state = state | {"noises": np.ones(len(owners))}
        left = np.full(values.shape, np.nan, np.float32)
        for index, means, noise in self._predictions(records):
            left[index] = (values[index] - means) / noise
        self.state["noises"][shared] = [max(tail_of(left[:, column]), 1) for column in shared]
        return self.state

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        owners, sizes = _owners(records), abs(np.nan_to_num(records.values))
        for cells, means, noise in self._predictions(records):
            sizes[cells] = np.fmax(sizes[cells], abs(records.values[cells] - means) / noise)
        sizes[:, np.array(records.sources) == PEERS] = 0
        columns = [Column.parse(name) or Column(PEERS, name) for name in records.names]
        sizes *= [CAUSES.get(own.field, 1) for own in columns]
        freedom = np.array([FREEDOM if own.statistic else OF_COUNTS for own in columns])
        faint = freedom * np.log1p(sizes**2 / freedom)
        parts, scores = np.maximum(faint - CHANCE, faint / 100), np.zeros(len(records))
        is_tally = np.array([own.is_tally for own in columns])
        for source in range(owners.max() + 1):
            statistics, own = (owners == source) & ~is_tally, owners == source
            powers = parts[:, statistics] ** REPEATS
            total = powers.sum(axis=1, keepdims=True) + 1e-60
            parts[:, statistics] = total ** (1 / REPEATS) * np.sqrt(powers / total)
            size = np.linalg.norm(parts[:, own], axis=1)
            parts[:, own], scores = parts[:, own] ** 2 / (size[:, None] + 1e-30), scores + size
        return scores, parts

    def expect(self, records: Records, suspect: np.ndarray) -> np.ndarray:
        usual = np.zeros(records.values.shape)
        for cells, means, noise in self._predictions(records):
            usual[cells] = np.where(abs(records.values[cells] - means) / noise > abs(records.values[cells]), means, 0)
        return usual

    def _predictions(self, records: Records) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]]:
        """For each source and each set of others that are present: an index of cells, their means and their noise."""
        shared, makers, moments = (self.state[name] for name in ("shared", "makers", "moments"))
        owners, (factors, present) = _owners(records)[shared], _factors(records, self.state)
        patterns, numbers = np.unique(present, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows = np.flatnonzero(numbers == number)
            for source in np.unique(makers[pattern > 0]):
                if len(others := np.flatnonzero((pattern > 0) & (makers != source))):
                    own = np.flatnonzero(owners == source)
                    links = moments[np.ix_(len(makers) + own, others)]
                    sizes, directions = np.linalg.eigh(moments[np.ix_(others, others)])
                    slopes = links @ (directions / np.maximum(sizes, 0.05)) @ directions.T
                    left = 1 - (slopes * links).sum(axis=1) / self.state["variances"][own]
                    yield (
                        np.ix_(rows, shared[own]),
                        factors[np.ix_(rows, others)] @ slopes.T,
                        np.sqrt(left.clip(LEAST_NOISE**2, 1)) * self.state["noises"][shared[own]],
                    )


def _owners(records: Records) -> np.ndarray:
    """The peers are taken apart by source, since any one may be absent."""
    pairs = zip(records.sources, records.names, strict=True)
    owners = [PEERS + name.split(":")[1] if source == PEERS else source for source, name in pairs]
    return np.unique(owners, return_inverse=True)[1]


def _factors(records: Records, state: State) -> tuple[np.ndarray, np.ndarray]:
    """With whether each is present, which takes most of what it is made of."""
    cells, loadings = records.values[:, state["shared"]], state["loadings"]
    present = ~np.isnan(cells) @ (loadings**2 / (loadings**2).sum(axis=0)) > 0.5
    whole = (
        np.stack([present[:, state["makers"] == own].any(axis=1) for own in state["makers"]], axis=1)
        if present.size
        else present
    )
    return np.nan_to_num(cells.clip(-EDGE, EDGE)) @ loadings * whole, whole.astype(float)
