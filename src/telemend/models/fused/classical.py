"""The three classical forms of fusion, each around the default detector for plain tables."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from telemend.data.records import Records
from telemend.models.base import Model, State
from telemend.models.table.clusters import Clusters
from telemend.models.table.views import LOGS, Views
from telemend.support.run import Run

FEATURES, MOST_ROWS = 8, 20_000


@dataclass
class Classical(Model):
    """With `history`, it sees each cell's deviation from its entity's past, and otherwise the cell itself."""

    memorizes: ClassVar[bool] = True

    history: bool = False

    @property
    def sees_deviations(self) -> bool:  # type: ignore[override]
        return self.history

    def _judged(self, key: str, records: Records) -> tuple[np.ndarray, np.ndarray]:
        detector = Clusters()
        detector.state = _under(key, self.state)
        return detector.judge(records)


@dataclass
class FusedColumns(Classical):
    """Early fusion: one detector on all columns side by side."""

    name = "fused-columns"

    def learn_table(self, records: Records, run: Run) -> State:
        return _named("all", Clusters().fitted(records, run).state)

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        return self._judged("all", records)


@dataclass
class FusedFeatures(Classical):
    """Intermediate fusion: one detector on each source's principal components, and the size of what they miss."""

    name = "fused-features"

    def learn_table(self, records: Records, run: Run) -> State:
        records, self.state = records[run.rng().permutation(len(records))[:MOST_ROWS]], {}
        for key, _, part in _sources(records):
            views = Views.fit(part)
            points = np.nan_to_num(views.of(part)[LOGS][:, : len(part.names)])
            directions = np.linalg.eigh(points.T @ points)[1][:, -FEATURES:]
            self.state |= _named(key, views.state | {"directions": directions})
        return self.state | _named("all", Clusters().fitted(self._features(records)[0], run).state)

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        features, sizes = self._features(records)
        scores, weights = self._judged("all", features)
        for key, own, _ in _sources(records):
            share = weights[:, np.array(features.sources) == key].sum(axis=1, keepdims=True)
            sizes[:, own] *= share / (sizes[:, own].sum(axis=1, keepdims=True) + 1e-30)
        return scores, sizes

    def _features(self, records: Records) -> tuple[Records, np.ndarray]:
        """With the square of each cell's distance from its mean."""
        parts, owners, sizes = [], list[str](), np.zeros(records.values.shape)
        for key, own, part in _sources(records):
            state = _under(key, self.state)
            points = np.nan_to_num(Views.stored_in(state).of(part)[LOGS][:, : len(own)])
            found = points @ state["directions"]
            found = np.c_[found, np.linalg.norm(points - found @ state["directions"].T, axis=1).round(4)]
            parts.append(np.where(np.isnan(part.values).all(axis=1, keepdims=True), np.nan, found))
            owners, sizes[:, own] = owners + [key] * found.shape[1], points**2
        names, width = tuple(f"{key} {at}" for at, key in enumerate(owners)), len(owners)
        return Records(
            np.concatenate(parts, axis=1, dtype=float), names, ("real",) * width, (0,) * width, None, tuple(owners)
        ), sizes


@dataclass
class FusedDecisions(Classical):
    """Late fusion: a detector for each source, whose p-values are combined by Fisher's method."""

    name = "fused-decisions"

    def learn_table(self, records: Records, run: Run) -> State:
        state: State = {}
        for key, _, part in _sources(records):
            if len(part := part[~np.isnan(part.values).all(axis=1)]):
                detector = Clusters().fitted(part, run)
                state |= _named(key, detector.state | {"scores": np.sort(detector.judge(part[:MOST_ROWS])[0])})
        return state

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        total, weights = np.zeros(len(records)), np.zeros(records.values.shape)
        for key, own, part in _sources(records):
            rows, known = np.flatnonzero(~np.isnan(part.values).all(axis=1)), self.state.get(f"{key}/scores")
            if len(rows) and known is not None:
                scores, blame = self._judged(key, part[rows])
                ranks = len(known) - np.searchsorted(known, scores)
                # Past the last training score, p-values would all tie.
                surprise = -np.log((ranks + 1) / (len(known) + 1)) + np.log1p(np.maximum(scores - known[-1], 0))
                total[rows] += surprise - 1  # its mean, so that an absent source counts for nothing
                weights[np.ix_(rows, own)] = blame * (surprise / (blame.sum(axis=1) + 1e-30))[:, None]
        return total, weights


def _sources(records: Records) -> list[tuple[str, np.ndarray, Records]]:
    """Each source's key in a state, its columns, and its records."""
    found = []
    for number, source in enumerate(dict.fromkeys(records.sources)):
        own = np.flatnonzero(np.array(records.sources) == source)
        names, kinds = (tuple(every[at] for at in own) for every in (records.names, records.kinds))
        found.append((str(number), own, Records(records.values[:, own], names, kinds, (0,) * len(own))))
    return found


def _named(key: str, state: State) -> State:
    return {f"{key}/{name}": own for name, own in state.items()}


def _under(key: str, state: State) -> State:
    return {name.removeprefix(f"{key}/"): own for name, own in state.items() if name.startswith(f"{key}/")}
