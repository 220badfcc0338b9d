"""What `Detector.detect` returns for Events."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.frames import beside, largest_column
from telemend.data.sequences import LOST
from telemend.models.base import Model
from telemend.tasks.budget import Budget
from telemend.tasks.incidents import sources
from telemend.tasks.sessions.reasons import Reasons
from telemend.tasks.sessions.streams import FOLDS, Streams
from telemend.tasks.sessions.watcher import Edges, Models, Watcher


@dataclass(frozen=True, repr=False)
class Surprises:
    """Scores, alarms and their reasons. Arrays and frames have a row for each row of `data`, in its order.

    Attributes:
        scores: Each event's surprise in nats, given the events before it in its stream; 0 for a lost one.
        threshold: The score that an event has to pass to alarm; `entity_threshold` is that for `per_entity`.
        blame: Each column's part in the score: the event's for the order, the time's for the wait, and the arguments'.
        per_entity: The `by` column, `score` and `alarm`, a row for each entity.
        model: The model's name.
        false_alarms: The alarm budget, in words.
    """

    data: Events
    scores: np.ndarray
    threshold: float
    blame: pl.DataFrame
    per_entity: pl.DataFrame
    entity_threshold: float
    model: str
    false_alarms: str
    reasons: Reasons

    @classmethod
    def of(cls, events: Events, watcher: Watcher, model: Model, budget: Budget) -> Self:
        return cls.judged(Streams.of(events, watcher.vocabulary), watcher, Models(model, watcher.folds), budget)

    @classmethod
    def judged(
        cls, streams: Streams, watcher: Watcher, models: Models, budget: Budget, edges: Edges | None = None
    ) -> Self:
        events, model = streams.events, models[FOLDS]
        threshold, entity_threshold = watcher.thresholds(budget, model.knows_sessions)
        recorded = streams.sequences.codes != LOST
        scored = watcher.score(streams, models, watcher.recognized(streams), recorded, edges)
        views = scored.views(streams, streams.firsts, recorded)
        judged = watcher.scales.judge(views)
        verdicts = pl.DataFrame({"score": judged, "alarm": judged > entity_threshold})

        def by_row(values: np.ndarray) -> np.ndarray:
            rows = np.zeros(len(events), values.dtype)
            rows[streams.rows[recorded]] = values[recorded]
            return rows

        scores = scored.faded(streams)
        kept = (scores / scored.total().clip(1e-30)).astype(np.float32)
        parts = {events.event: scored.order} | scored.parts
        blame = {name: pl.Series(by_row(own * kept)) for name, own in parts.items()}
        others = [name for name in events.frame.columns if name not in (*parts, events.by, events.label, events.time)]
        odd = np.flatnonzero(verdicts["alarm"].to_numpy() & model.knows_sessions)
        return cls(
            data=events,
            scores=by_row(scores),
            threshold=threshold,
            blame=pl.DataFrame(blame | dict.fromkeys(others, pl.zeros(len(events), pl.Float32, eager=True))),
            per_entity=beside(streams.keys.to_frame(), verdicts) if events.by else verdicts,
            entity_threshold=entity_threshold,
            model=model.name,
            false_alarms=budget.words.replace("rows", "events"),
            reasons=Reasons(streams, scored, scores, watcher, models, threshold, odd, views[odd], entity_threshold),
        )

    @cached_property
    def alarms(self) -> np.ndarray:
        return self.scores > self.threshold

    @cached_property
    def incidents(self) -> pl.DataFrame:
        """Alarms up to eight events apart in a stream, and sessions that are odd as a whole, worst first.

        The columns are those for a Table, and `what` (a sentence), `whole` (whether it is a session) and `lines`: up to
        five of its events, each with its `row`, `source`, `score` and `text`.
        """
        return self.worst(self.incident_count)

    @property
    def incident_count(self) -> int:
        return len(self.reasons.spans)

    def worst(self, count: int) -> pl.DataFrame:
        """The first of the `incidents`, without the work of explaining the rest."""
        return self.reasons.described(count)

    @property
    def frame(self) -> pl.DataFrame:
        """Each row's time, entity, event and label, its `score` and `alarm`, most blamed column and `source`.

        With `by`, `entity_score` and `entity_alarm` are those of its entity.
        """
        data, blamed = self.data, self.blame.select(self.judged_columns)
        table = pl.DataFrame({"score": self.scores, "alarm": self.alarms, "leading_column": largest_column(blamed)})
        if data.by:
            verdicts = self.per_entity[:, 1:][self.entities]
            table = table.with_columns(entity_score=verdicts["score"], entity_alarm=verdicts["alarm"])
        if data.origin:
            table = table.with_columns(source=sources(data, np.arange(len(data))))
        return beside(data.frame.select(name for name in (data.time, data.by, data.event, data.label) if name), table)

    @property
    def judged_columns(self) -> list[str]:
        """The columns that can have a part in a score."""
        return [self.data.event, *self.reasons.scored.parts]

    @property
    def entities(self) -> np.ndarray:
        """Each row's place in `per_entity`."""
        streams, places = self.reasons.streams, np.zeros(len(self.data), np.int32)
        places[streams.rows[streams.rows >= 0]] = streams.owners[streams.rows >= 0]
        return places

    def __repr__(self) -> str:
        counts = f"{len(self.scores):,} events, {self.alarms.sum():,} alarms, {self.incident_count:,} incidents"
        return f"Surprises({counts}, model={self.model!r})"
