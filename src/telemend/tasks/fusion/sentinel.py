"""Fitting and detecting, for fused tables."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.frames import beside
from telemend.data.fusion.grid import FEW_WINDOWS, window_of
from telemend.data.records import Records, split
from telemend.data.table import Table
from telemend.models.base import Model
from telemend.support.errors import InputError, listing, warn
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks.budget import Budget
from telemend.tasks.fusion import changes
from telemend.tasks.fusion.evidence import Evidence
from telemend.tasks.fusion.history import History
from telemend.tasks.fusion.result import Fused
from telemend.tasks.fusion.windows import Windows
from telemend.tasks.table.conformal import Conformal, share_of
from telemend.tasks.table.learner import entities_of, training_rows

HELD_OUT, BATCH_CELLS = 0.25, 2_000_000
BLUR = 0.5  # most deviations are exactly 0, and a model that learned so would find the least other one strange
MEMORY, FADING, FADING_WINDOWS = 3.0, 1800, 3  # the weight of a recent peak; the seconds or windows in which it fades


@dataclass(frozen=True)
class Sentinel:
    """What a Detector learns of a fused table besides its model.

    Attributes:
        window: In seconds.
        usual: The model's median score in training, which counts as 0.
        steady: The entities that had a row in nearly every window of training.
    """

    history: History
    window: float
    usual: float
    conformal: Conformal
    steady: list[str]

    @classmethod
    def fit(cls, table: Table, model: Model, budget: Budget, run: Run) -> tuple[Self, Model]:
        windows, rng = changes.heard(Windows.of(_checked(table))), run.rng()
        history, deviations = History.fit(windows, rng)
        records = Evidence.of(windows, deviations, len(windows.names), model).records
        held, rest = split(len(table), int(HELD_OUT * len(table)) * model.memorizes, None, rng)
        taught = _exact(records[np.sort(training_rows(rest))])
        if model.memorizes and model.sees_deviations:
            taught.values[:] += rng.normal(0, BLUR, taught.values.shape)
        model = model.fitted(taught, run.part(0.9))
        scores = np.concatenate([model.judge(_exact(records[rows]))[0] for rows in _batches(records, "Calibrating")])
        held, window = held if len(held) else rest, window_of(windows.seconds)
        per_second = len(table) / float(np.ptp(windows.seconds) + window) if window else None
        if len(held) + 1 < 1 / share_of(budget, per_second):
            warn(f"too few windows for a budget of {budget.words}; about one in {len(held) + 1:,} will alarm")
        conformal = Conformal(np.zeros(0), np.zeros(1), per_second)
        sentinel = cls(history, window, float(np.median(scores[held])), conformal, changes.steady(windows, window))
        scores = sentinel._remembering(scores, windows)[held]
        return replace(sentinel, conformal=replace(sentinel.conformal, scores=np.sort(scores))), model

    def detect(self, table: Table, model: Model, budget: Budget) -> Fused:
        windows = Windows.of(_checked(table), self.history.names)
        self._check(windows)
        windows = changes.comparable(windows, self.history)
        evidence = Evidence.of(windows, self.history.deviations(windows), len(self.history.names), model)
        own, shares = np.empty(len(table)), np.empty(windows.values.shape, np.float32, order="F")
        for rows in _batches(evidence.records, "Detecting"):
            own[rows], weights = model.judge(_exact(evidence.records[rows]))
            weights = evidence.spread(np.nan_to_num(weights), rows, len(windows.names))
            weights += 1e-20 * (~np.isnan(windows.values[rows]) + 1e-9) * np.array(list(map(bool, windows.parts)))
            shares[rows] = weights / weights.sum(axis=1, keepdims=True)
        scores, threshold = self._remembering(own, windows), self.conformal.threshold(budget)
        alarms = np.flatnonzero(scores > threshold)
        shares[alarms] = self._on_the_news(shares[alarms], windows.take(alarms))
        shares *= scores[:, None].astype(np.float32)
        return Fused(
            data=table,
            scores=scores,
            p_values=self.conformal.p_values(scores),
            threshold=threshold,
            blame=_by_column(shares, windows, table),
            per_entity=self._entities(table, scores, budget),
            false_alarms=budget.words,
            fitted=model,
            windows=windows,
            evidence=evidence,
            history=self.history,
            window=self.window,
            missing=changes.missing(table, windows, self.steady),
        )

    def _on_the_news(self, shares: np.ndarray, windows: Windows) -> np.ndarray:
        """When one value's share of a field rises, the others' fall. The news is the one that changed by most times."""
        every, usual = np.arange(len(windows.names)), self.history.usual(windows, np.zeros(shares.shape))
        folds = np.log((abs(np.nan_to_num(windows.values)) + 0.5) / (abs(np.nan_to_num(usual)) + 0.5))
        weights = shares * (folds**2 + 1e-6)
        return weights / (windows.by_field(weights, every) + 1e-300) * windows.by_field(shares, every)

    def _remembering(self, scores: np.ndarray, windows: Windows) -> np.ndarray:
        """The steps of an attack or a failure come close together, so a sign counts for more after a recent peak."""
        signs = np.maximum(scores - self.usual, 0)
        found = signs.copy()
        for _, rows in windows.by_entity():
            ages = (windows.seconds[rows] - windows.seconds[rows[0]]) / max(FADING, FADING_WINDOWS * self.window)
            peaks = np.maximum.accumulate(np.log(signs[rows] + 1e-30) + ages)
            found[rows[1:]] += MEMORY * np.sqrt(signs[rows[1:]] * np.exp(peaks[:-1] - ages[1:]))
        return found

    def _entities(self, table: Table, scores: np.ndarray, budget: Budget) -> pl.DataFrame:
        """An entity's score is its peak. It alarms if so many usual windows would seldom reach that."""
        keys, numbers = entities_of(table)
        peaks, known = np.zeros(len(keys)), self.conformal.scores
        np.maximum.at(peaks, numbers, scores)
        tail = np.log(known[-max(len(known) // 50, 10) :] + 1e-9)
        scale = max(np.median(tail - tail[0]) / np.log(2), 0.05)
        chances = len(tail) / len(known) * np.exp(-np.maximum(np.log(peaks + 1e-9) - tail[0], 0) / scale)
        alarms = (np.bincount(numbers) * chances < (budget.share or 0.01)) & (peaks > self.conformal.threshold(budget))
        return beside(keys, pl.DataFrame({"score": peaks, "alarm": alarms}))

    def _check(self, windows: Windows) -> None:
        window, fewest = window_of(windows.seconds), 2 if self.steady else FEW_WINDOWS
        if len(np.unique(windows.seconds)) > fewest and self.window and not np.isclose(window, self.window):
            raise InputError(f"the model learned windows of {self.window:g} s, not {window:g} s; fuse both alike")


def _checked(table: Table) -> Table:
    if others := [name for name in table.features if name not in table.sources]:
        warn(f"these columns belong to no source, so they are left out: {listing(others)}")
    return table


def _exact(records: Records) -> Records:
    return replace(records, values=records.values.astype(float))


def _batches(records: Records, doing: str) -> Iterable[slice]:
    size = max(BATCH_CELLS // len(records.names), 1)
    return progress([slice(first, first + size) for first in range(0, len(records), size)], doing)


def _by_column(parts: np.ndarray, windows: Windows, table: Table) -> pl.DataFrame:
    """Columns that were judged as one share its blame by their counts. One that the table lacks still gets its own."""
    blame = {name: np.zeros(len(table), np.float32) for name in table.features}
    for name, sources, own, total in zip(windows.names, windows.parts, parts.T, windows.values.T, strict=True):
        if len(sources) > 1:
            for source in sources:
                counts = table.frame[source].cast(pl.Float32).fill_null(0).to_numpy()
                blame[source] = own * np.where(total > 0, counts / np.fmax(total, 1), 1 / len(sources)).astype(
                    np.float32
                )
        elif sources or own.any():
            blame[sources[0] if sources else name] = own
    return pl.DataFrame(blame)
