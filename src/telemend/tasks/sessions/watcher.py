"""Fitting and scoring, for Events."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.events import Events
from telemend.data.sequences import LOST, Sequences
from telemend.data.timeline import seconds_of
from telemend.data.vocabulary import Vocabulary
from telemend.models.base import NEVER_SEEN, Model
from telemend.support.errors import InputError, warn
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks.budget import Budget
from telemend.tasks.model_file import rebuilt
from telemend.tasks.sessions.habits import Habit, learn_habits
from telemend.tasks.sessions.streams import FOLDS, Streams
from telemend.tasks.sessions.tails import Tail
from telemend.tasks.sessions.verdicts import Scales, Scored

GAP = 8  # alarms up to this many events apart in a stream are one incident
BATCH = 1_000_000
USUAL = 0.01  # the share of entities that alarm where the budget is a rate and there are no sessions to spend it on

Edges = tuple[np.ndarray, np.ndarray]  # which streams may have begun before the data, and which may go on after it


class Models(dict[int, Model]):
    """The model without each fold, made when it is needed."""

    def __init__(self, model: Model, folds: np.ndarray) -> None:
        super().__init__({FOLDS: model})
        self._folds = folds

    def __missing__(self, fold: int) -> Model:
        return self.setdefault(fold, self[FOLDS].without(self._folds == fold))


@dataclass(frozen=True)
class Watcher:
    """What a Detector learns of Events besides its model.

    Attributes:
        folds: The fold of each event that the model learned from.
        marks: The `mark` and `fold` of those events. When one comes again, it is scored without its fold.
        quiet: How long a session that is not over may be silent.
        seconds: The real time that the held-out events stand for, or 0.
        events: The held-out scores of events; `peaks` has those that would lead an incident.
    """

    vocabulary: Vocabulary
    habits: list[Habit]
    folds: np.ndarray
    marks: pl.DataFrame
    quiet: float
    seconds: float
    scales: Scales
    events: Tail
    peaks: Tail
    entities: Tail

    def __post_init__(self) -> None:
        self.habits[:] = [rebuilt(Habit, own) if isinstance(own, dict) else own for own in self.habits]

    @classmethod
    def fit(cls, events: Events, model: Model, budget: Budget, run: Run) -> tuple[Self, Model]:
        clock, vocabulary = seconds_of(events), Vocabulary.fit(events.frame[events.event])
        seconds = 0.0 if clock is None else float(np.nanmax(clock))
        _check(budget, seconds)
        streams, rng = Streams.of(events, vocabulary), run.rng()
        folds, recorded, quiet = streams.folds(rng), streams.sequences.codes != LOST, _quiet(streams)
        taught, taught_folds = _taught(streams, folds, quiet)
        model, held, none = model.fitted(taught, run), recorded & (folds < FOLDS), Tail.of(np.zeros(0))
        marks = pl.DataFrame({"mark": streams.marks()[held], "fold": folds[held]}).unique("mark", keep="first")
        habits, seconds = learn_habits(streams, folds, rng), seconds * held.sum() / recorded.sum()
        unscaled = Scales(np.zeros(0), np.zeros(0))
        draft = cls(vocabulary, habits, taught_folds, marks.sort("mark"), quiet, seconds, unscaled, none, none, none)

        scored = draft.score(streams, Models(model, taught_folds), folds, held)
        total = scored.faded(streams)
        firsts = streams.firsts if model.knows_sessions else streams.pieces()
        views = scored.views(streams, firsts, held)[np.add.reduceat(held, firsts) > 0]
        scales = Scales.fit(views)
        every, peaks = Tail.of(total[held]), Tail.of(total[held & _leads(total, streams)])
        watcher = replace(draft, scales=scales, events=every, peaks=peaks, entities=Tail.of(scales.judge(views)))
        watcher._warn_if_short(budget)
        if (new := np.mean(scored.order[held] == NEVER_SEEN)) and watcher._is_deaf(budget, model):
            warn(
                f"{new:.1%} of the training events are of kinds that the rest lack, so on a budget of {budget.words} "
                "a new kind alone raises no alarm; learn from a longer history, raise the budget, or read the ranking"
            )
        return watcher, model

    def recognized(self, streams: Streams) -> np.ndarray:
        """Each position's fold in training, or `FOLDS`."""
        marks = pl.DataFrame({"mark": streams.marks()}).join(self.marks, "mark", "left", maintain_order="left")
        return marks["fold"].fill_null(FOLDS).to_numpy()

    def habits_for(self, streams: Streams) -> dict[str, Habit]:
        """By column. Later data may lack some, or have another name or no unit for its times."""
        events = streams.events
        roles = (events.event, events.time, events.by, events.label)
        there = [name for name, dtype in events.frame.schema.items() if name not in roles and is_nameable(dtype)]
        habits = {own.name: own for own in self.habits if own.form != "wait" and own.name in there}
        for own in self.habits:
            if own.form == "wait" and events.time and streams.has_seconds == bool(self.seconds):
                habits[events.time] = own
        return habits

    def score(
        self, streams: Streams, models: Models, folds: np.ndarray, wanted: np.ndarray, edges: Edges | None = None
    ) -> Scored:
        """The `wanted` positions, each by what was learned without its fold."""
        own, firsts, stops = streams.sequences, streams.firsts, streams.sequences.bounds[1:]
        habits, (early, late) = self.habits_for(streams), edges or streams.cut_off(self.quiet)
        order, *parts = np.zeros((1 + len(habits), len(streams)), np.float32)
        ends, distances = np.zeros(len(firsts)), np.full((len(firsts), 3), np.nan)
        homes, over = np.minimum.reduceat(folds, firsts), wanted[stops - 1] & ~late & models[FOLDS].knows_sessions
        whole = over & ~early & np.minimum.reduceat(wanted, firsts)
        for fold in progress(np.flatnonzero(np.bincount(folds[wanted])).tolist(), "Scoring"):
            chosen = np.flatnonzero(wanted & (folds == fold))
            for at in np.array_split(chosen, len(chosen) // BATCH + 1):
                order[at] = models[fold].foresee(own, firsts[streams.owners[at]], at, own.codes[at])
                for habit, part in zip(habits.values(), parts, strict=True):
                    part[at] = habit.surprise(streams, at, folds[at])
        for fold in np.unique(homes[over]).tolist():
            ended, compared = (np.flatnonzero(mask & (homes == fold)) for mask in (over, whole))
            asked = np.full(len(ended), own.kinds + 1, np.int32)
            ends[ended] = models[fold].foresee(own, firsts[ended], stops[ended], asked)
            distances[compared] = models[fold].compare(own, compared)
        return Scored(folds, order, dict(zip(habits, parts, strict=True)), ends, distances, early, homes)

    def thresholds(self, budget: Budget, sessions: bool) -> tuple[float, float]:
        """For events and for entities. Odd `sessions` are incidents too, so they get half of a rate."""
        _check(budget, self.seconds)
        if budget.share:
            events, entities = (own.level(budget.share * own.total) for own in (self.events, self.entities))
            return events, entities
        allowed = (budget.per_second or 0) * self.seconds / (1 + sessions)
        return self.peaks.level(allowed), self.entities.level(allowed if sessions else USUAL * self.entities.total)

    def _is_deaf(self, budget: Budget, model: Model) -> bool:
        """Whether new kinds, and not a want of data, put the threshold above the surprise at one."""
        allowed = budget.share * self.events.total if budget.share else (budget.per_second or 0) * self.seconds
        return allowed >= 1 and self.thresholds(budget, model.knows_sessions)[0] > NEVER_SEEN

    def _warn_if_short(self, budget: Budget) -> None:
        if budget.share and self.events.total * budget.share < 1:
            needed = f"{1 / budget.share:,.0f} training events, and there are {self.events.total:,}"
        elif budget.per_second and self.seconds * budget.per_second < 1:
            needed = f"{1 / (budget.per_second * self.seconds):,.3g} times as long a history"
        else:
            return
        warn(f"a budget of {budget.words} needs about {needed}; the threshold is an estimate")


def _check(budget: Budget, seconds: float) -> None:
    if budget.per_second and not seconds:
        raise InputError(
            f"a budget of {budget.words} needs real times; name the time column and its unit, "
            "or give a share of rows such as 0.01"
        )


def _quiet(streams: Streams) -> float:
    longest = np.fmax.reduceat(streams.waits, streams.firsts)
    return float(np.nanquantile(longest, 0.9)) if np.isfinite(longest).any() else 0.0


def _taught(streams: Streams, folds: np.ndarray, quiet: float) -> tuple[Sequences, np.ndarray]:
    """The events that have a fold, and those folds. Where a stream is cut, it has a lost event."""
    own, (early, late) = streams.sequences, streams.cut_off(quiet)
    codes = np.where(folds < FOLDS, own.codes, LOST)
    codes[streams.firsts[early & (streams.sizes > 2)]] = codes[own.bounds[1:][late & (streams.sizes > 2)] - 1] = LOST
    kept = (codes != LOST) | np.r_[False, codes[:-1] != LOST]
    kept[streams.firsts] = True
    kept &= np.maximum.reduceat(codes != LOST, streams.firsts)[streams.owners]
    bounds = np.r_[np.flatnonzero(np.diff(streams.owners[kept], prepend=-1)), kept.sum()]
    return Sequences(codes[kept], bounds, own.kinds, np.zeros(0), np.zeros(0)), folds[kept]


def _leads(scores: np.ndarray, streams: Streams) -> np.ndarray:
    """Whether each score is the first highest within `GAP` of it. At any threshold, each incident has one such."""
    leads = np.ones(len(scores), bool)
    for step in range(1, GAP + 1):
        apart, rises = streams.owners[step:] != streams.owners[:-step], scores[step:] > scores[:-step]
        leads[step:] &= apart | rises
        leads[:-step] &= apart | ~rises
    return leads
