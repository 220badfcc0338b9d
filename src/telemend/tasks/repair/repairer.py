"""Fitting and filling, for Events."""

from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.sequences import Sequences
from telemend.data.vocabulary import Vocabulary
from telemend.models.base import OPTIONS, Model, Rebuilt
from telemend.support.errors import warn
from telemend.support.run import Run
from telemend.tasks.repair import sizes
from telemend.tasks.repair.layout import Layout
from telemend.tasks.repair.record import TRIALS, Record
from telemend.tasks.repair.result import Repair

FEW_EVENTS, FEW_GAPS = 1000, 10
MOST_TESTED = 600_000  # events to cut test gaps in, when filling


@dataclass(frozen=True)
class Repairer:
    """What a Filler learns of Events besides its model: the `kinds` of event, in one column, the model's record, and a
    `checksum` by which to know the training trace again. The kinds are templates if they were `mined`."""

    kinds: pl.DataFrame
    record: Record
    checksum: int = -1
    mined: bool = False

    @classmethod
    def fit(cls, events: Events, model: Model, run: Run) -> tuple[Self, Model]:
        vocabulary = Vocabulary.fit(events.frame[events.event], exact=True)
        if (recorded := events.frame[events.event].count()) < FEW_EVENTS:
            warn(f"only {recorded:,} recorded events, so guesses are rough; {FEW_EVENTS:,} or more give sound ones")
        sequences = _intact(Layout.of(events, vocabulary))
        hidden = sequences.cut(TRIALS, run.rng())
        trial = sequences.hiding(hidden)
        model = model.fitted(trial, run.part(0.9))
        trial = trial.only(hidden)
        record = Record.fit(trial, _rebuilt(model, trial), sequences.codes[hidden])
        repairer = cls(vocabulary.kinds, record, crc32(sequences.codes.data), vocabulary.mined)
        return repairer, model.extended(sequences, run)

    def fill(self, events: Events, model: Model, seed: int) -> Repair:
        layout = Layout.of(events, Vocabulary(self.kinds, self.mined))
        recorded = events.frame[events.event].count() or 1
        if (unseen := np.sum(layout.sequences.codes == len(self.kinds)) / recorded) > 0.05:
            warn(f"{unseen:.0%} of these events are of kinds that training never saw; fit on this trace instead")
        record = self._record_on(_intact(layout), model, seed) if len(events.losses) else self.record
        estimates = sizes.estimate(layout)
        if len(estimates):
            layout = Layout.of(events.sized(estimates), layout.vocabulary)
        losses = _with_estimates(layout.events.losses, layout, estimates)
        return Repair(events, layout, losses, _rebuilt(model, layout.sequences), record, model.name, seed)

    def _record_on(self, sequences: Sequences, model: Model, seed: int) -> Record:
        """A record holds for traces like the training trace, so any other gets test gaps of its own."""
        if crc32(sequences.codes.data) == self.checksum:
            return self.record
        sequences = sequences.thinned(MOST_TESTED, 20_000)
        hidden = sequences.cut(TRIALS, np.random.default_rng(seed))
        trial, truth = sequences.hiding(hidden).only(hidden), sequences.codes[hidden]
        if len(trial.gaps) < FEW_GAPS or not self.record.flatters(trial, rebuilt := model.rebuild(trial), truth):
            return self.record
        warn("the model guesses worse here than in its training trace, so confidence is lowered; fit on this trace")
        return Record.fit(trial, rebuilt, truth)


def _intact(layout: Layout) -> Sequences:
    return layout.broken_at_unknown_losses().compacted()


def _rebuilt(model: Model, sequences: Sequences) -> Rebuilt:
    if len(sequences.gaps):
        return model.rebuild(sequences)
    return Rebuilt(
        np.zeros((0, OPTIONS), np.int32), np.zeros((0, OPTIONS), np.float32), lambda _: np.zeros(0, np.int32)
    )


def _with_estimates(losses: pl.DataFrame, layout: Layout, estimates: pl.DataFrame) -> pl.DataFrame:
    """An estimated loss beside a counted one is one gap, whose interval takes in both."""
    doubts = np.zeros((3, len(losses)), np.int64)
    if len(estimates):
        # Both tables are in row order, and each estimate moves the later ones down by its count.
        counts = estimates["count"].to_numpy()
        placed = estimates.with_columns(pl.col("row") + (counts.cumsum() - counts))
        starts = layout.positions(losses)[0]
        order = np.argsort(starts)
        loss = order[np.searchsorted(starts[order], layout.positions(placed)[0], side="right") - 1]
        np.add.at(doubts.T, loss, np.c_[estimates["low"] - counts, estimates["high"] - counts, np.ones_like(counts)])
    return losses.with_columns(
        low=losses["count"] + doubts[0], high=losses["count"] + doubts[1], estimated=doubts[2] > 0
    )
