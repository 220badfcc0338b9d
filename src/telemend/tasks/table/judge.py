"""Fitting and detecting, for Tables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.frames import beside
from telemend.data.records import split
from telemend.data.table import Table
from telemend.data.table_codec import TableCodec
from telemend.data.table_extras import Extras
from telemend.data.timeline import seconds_of
from telemend.models.base import Model
from telemend.support.errors import InputError, warn
from telemend.support.run import Run
from telemend.tasks.budget import Budget
from telemend.tasks.table.batches import batches
from telemend.tasks.table.behaviour import Behaviour, bursts
from telemend.tasks.table.conformal import Conformal, share_of
from telemend.tasks.table.findings import Findings
from telemend.tasks.table.learner import Learner, entities_of, groups_of, taught, training_rows

HELD_OUT, MOST_HELD_OUT = 0.2, 200_000
TOPICS = 4  # of all text columns together; more would drown the other columns


@dataclass(frozen=True)
class Judge(Learner):
    """What a Detector learns of a Table besides its model."""

    behaviour: Behaviour
    conformal: Conformal
    budget: str  # as it was when fitted

    @classmethod
    def calibrated(cls, table: Table, model: Model, budget: Budget, run: Run) -> tuple[Self, Model]:
        clock = seconds_of(table)
        lasted = 0 if clock is None else np.nanmax(clock) - np.nanmin(clock)
        per_second = len(table) / float(lasted) if lasted else None
        share, behaviour = share_of(budget, per_second), Behaviour.fit(table)
        table, given = _widened(table, behaviour), table.frame.columns
        groups, burst = groups_of(table), bursts(table, table.frame.columns[len(given) :])
        held, rest = split(len(table), int(np.clip(HELD_OUT * len(table), 1, MOST_HELD_OUT)), groups, run.rng())
        # Bursts stay among the rows held out, so the budget holds even if they are harmless.
        rows = training_rows(rest[~burst[rest]] if not burst[rest].all() else np.r_[held, rest])
        extras = Extras.fit(table, rows, TOPICS, run.text_encoder, numbers=False)
        # Levels are those of all rows, so that training rows are coded like those held out.
        codec = TableCodec.fit(table, strict=True, extras=extras)
        model = model.fitted(taught(codec, table, rows, groups), run.part(0.9))
        scores = np.concatenate([model.judge(own)[0] for _, own in batches(codec, table.frame[held], "Calibrating")])
        _warn_if_short(budget, share, len(held))
        conformal = Conformal(np.sort(scores), np.zeros(0), per_second)
        entities = conformal.judge_entities(scores, entities_of(table.take(held))[1]) if table.by else np.zeros(1)
        return cls(codec, behaviour, replace(conformal, entities=np.sort(entities)), budget.words), model

    def prepared(self, table: Table, earlier: pl.DataFrame | None = None) -> Table:
        if table.label in self.codec.types:
            raise InputError(f"the model learned {table.label!r} as a feature; fit it again with that as the label")
        for role in ("by", "time") if self.behaviour.watched else ():
            if (name := self.codec.roles[role]) in table.frame.columns and name != getattr(table, role):
                raise InputError(f"the model learned with {role}={name!r}; give that here too (--{role})")
        wide = _widened(table, self.behaviour, earlier)
        if self.behaviour.watched and wide is table:
            if len(table):
                raise InputError(
                    "the model judges each host's recent behaviour; name the host and time columns here too"
                )
            return table
        return super().prepared(wide)

    def detect(self, table: Table, model: Model, budget: Budget, earlier: pl.DataFrame | None = None) -> Findings:
        """`earlier` has the deeds of the hosts before these rows."""
        wide, names = self.prepared(table, earlier), list(dict.fromkeys(self.codec.owners))
        if budget.words != self.budget:
            _warn_if_short(budget, share_of(budget, self.conformal.per_second), len(self.conformal.scores))
        scores, blame = np.empty(len(table)), np.zeros((len(names), len(table)), np.float32)
        absent = [name not in wide.frame.columns for name in names]
        for rows, records in batches(self.codec, wide.frame, "Detecting"):
            scores[rows], weights = model.judge(records)
            weights = np.where(absent, 0, self.codec.by_owner(weights) + 1e-30)
            blame[:, rows] = (weights / weights.sum(axis=1, keepdims=True)).T
        # Some models score below zero, so parts are of the height above the least strange row that was held out.
        blame *= np.maximum(scores - self.conformal.scores[0], 1e-6).clip(max=1e30).astype(np.float32)
        parts = dict(zip(names, blame, strict=True))
        features = [name for name in wide.frame.columns if name in parts or name in wide.features]
        blamed = pl.DataFrame({name: parts.get(name, np.zeros(len(table), np.float32)) for name in features})
        keys, entities = entities_of(table)
        judged = self.conformal.judge_entities(scores, entities)
        verdicts = pl.DataFrame({"score": judged, "alarm": judged > self.conformal.entity_threshold(budget)})
        return Findings(
            data=table,
            scores=scores,
            p_values=self.conformal.p_values(scores),
            threshold=self.conformal.threshold(budget),
            blame=blamed,
            per_entity=beside(keys, verdicts) if table.by else verdicts,
            false_alarms=budget.words,
            seen=wide,
            codec=self.codec,
            fitted=model,
        )


def _warn_if_short(budget: Budget, share: float, held: int) -> None:
    if held + 1 < 1 / share:
        warn(
            f"a budget of {budget.words} needs about {1 / share / HELD_OUT:,.0f} training rows; with fewer, rows "
            f"stranger than all {held:,} that were held out will alarm, about one in {held + 1:,}"
        )


def _widened(table: Table, behaviour: Behaviour, earlier: pl.DataFrame | None = None) -> Table:
    if (recent := behaviour.columns(table, earlier)).is_empty():
        return table
    wide = table.with_frame(table.frame.with_columns(recent))
    wide.types, wide.origin = table.types | dict.fromkeys(recent.columns, "count"), table.origin
    return wide
