"""Finding what is abnormal."""

from typing import Any, ClassVar, Self, overload

import numpy as np
import polars as pl

from telemend.data.codec import Encoded
from telemend.data.events import Events
from telemend.data.frames import beside
from telemend.data.fusion.columns import ENTITY, TIME, fused_columns
from telemend.data.series import Series
from telemend.data.shape import Shape, Whole
from telemend.data.table import Table
from telemend.data.timeline import ticks
from telemend.data.track import Track
from telemend.models.base import Model
from telemend.support.progress import progress
from telemend.support.run import Run, seconds
from telemend.tasks.allowance import Allowance
from telemend.tasks.bands import Bands
from telemend.tasks.budget import Budget
from telemend.tasks.calibration import Calibration
from telemend.tasks.detection import Detection, shared_out
from telemend.tasks.fleet import Fleet
from telemend.tasks.fusion.result import Fused
from telemend.tasks.fusion.sentinel import Sentinel
from telemend.tasks.incidents import find_incidents
from telemend.tasks.sessions.result import Surprises
from telemend.tasks.sessions.watcher import Watcher
from telemend.tasks.streaming.engine import Settings
from telemend.tasks.streaming.stream import Stream
from telemend.tasks.table.findings import Findings
from telemend.tasks.table.judge import Judge
from telemend.tasks.task import Task

FUSED = "fused"


class Detector(Task):
    """Scores rows, and raises alarms within a budget. It needs no labels, and tolerates anomalies in training.

    Args:
        false_alarms: A share of rows, or a count of incidents over all entities, such as "1/day".
        patience: For a Series, how long a change stays an alarm before it is the new normal: a number of steps, or
            a time such as "12h". By default a quarter of the entity's training history, from 256 to 1,440 steps.

    The other arguments are those of `Task`.
    """

    job = "detect"
    learned: ClassVar[dict[str, type]] = Task.learned | {"calibration_": Calibration}
    table_learner: ClassVar[type] = Judge
    calibration_: Calibration
    learner_: Judge
    watcher_: Watcher
    sentinel_: Sentinel

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        false_alarms: str | float = 0.01,
        patience: str | int | None = None,
        seed: int = 0,
        device: str | None = None,
        time_budget: str | float | None = None,
        text_encoder: str | None = None,
    ) -> None:
        super().__init__(model, seed=seed, device=device, time_budget=time_budget, text_encoder=text_encoder)
        self.false_alarms, self.patience = false_alarms, patience

    @property
    def lookahead(self) -> int:
        """How many later rows of its entity a row's score and alarm may depend on."""
        model = self._fitted_model()
        return model.lookahead if self.shape_ == Series.shape else 0

    def fit(self, data: Any) -> Self:
        Budget.parse(self.false_alarms)
        return super().fit(_recognised(data))

    def parts(self) -> dict[str, type]:
        own: dict[str, dict[str, type]] = {Events.shape: {"watcher_": Watcher}, FUSED: {"sentinel_": Sentinel}}
        return own.get(self.shape_) or super().parts()

    def _shape_of(self, data: Shape) -> str:
        return FUSED if isinstance(data, Table) and data.sources and data.time and data.by else data.shape

    def _fit_fused(self, model: Model, table: Any, run: Run) -> None:
        self.sentinel_, self.model_ = Sentinel.fit(table, model, Budget.parse(self.false_alarms), run)

    def _fit_events(self, model: Model, events: Any, run: Run) -> None:
        self.watcher_, self.model_ = Watcher.fit(events, model, Budget.parse(self.false_alarms), run)

    def _fit_table(self, model: Model, table: Any, run: Run) -> None:
        self.learner_, self.model_ = Judge.calibrated(table, model, Budget.parse(self.false_alarms), run)

    def _learn(self, model: Model, tracks: list[Track], run: Run) -> None:
        allowance = Allowance(Budget.parse(self.false_alarms), self.patience)
        allowance.check(tracks[0].day)
        judged = [_has_values(track) for track in tracks]
        if model.memorizes:
            judged = [seen & _held_out(seen) for seen in judged]
            taught = [track.hiding(rows[:, None]) for track, rows in zip(tracks, judged, strict=True)]
        model = model.fitted(taught if model.memorizes else tracks, run.part(0.8))
        scores = []
        for track, rows in progress(list(zip(tracks, judged, strict=True)), "Calibrating"):
            own = model.surprise(track, allowance.patient_steps(track.day, len(track))).cells.sum(axis=1)
            scores.append(own[rows] if rows.any() else own)
        allowance.warn_if_short(tracks, sum(map(len, scores)))
        self.model_, self.calibration_ = model, Calibration.fit(scores, model.reach, [len(track) for track in tracks])

    @overload
    def detect(self, data: Series) -> Detection: ...
    @overload
    def detect(self, data: Table) -> Findings | Fused: ...
    @overload
    def detect(self, data: Events) -> Surprises: ...
    @overload
    def detect(self, data: Any) -> Any: ...
    def detect(self, data: Any) -> Detection | Findings | Fused | Surprises:
        model, data = self._fitted_model(), self._as_fitted(_recognised(data))
        if self.shape_ == FUSED:
            return self.sentinel_.detect(data, model, Budget.parse(self.false_alarms))
        if isinstance(data, Events):
            return Surprises.of(data, self.watcher_, model, Budget.parse(self.false_alarms))
        if isinstance(data, Table):
            return self.learner_.detect(data, model, Budget.parse(self.false_alarms))
        return self._detect_series(model, data)

    def stream(
        self, state: dict[str, Any] | None = None, *, in_order: bool = True, idle: str | float | None = None
    ) -> Stream:
        """Detect a chunk at a time, in bounded memory.

        Args:
            state: What `Stream.state` gave, to go on from there.
            in_order: Whether rows come roughly in order of time over all entities, so that silence means something.
                With False, each entity's rows need only be in order among themselves, and none is taken for gone.
            idle: How long a silent entity is remembered, and so when a session has ended; such as "10m".
        """
        return Stream(self, Settings(in_order, None if idle is None else seconds(idle)), state)

    def _detect_series(self, model: Model, series: Series) -> Detection:
        calibration, allowance = self.calibration_, Allowance(Budget.parse(self.false_alarms), self.patience)
        encoded = self.codec_.encode(series, whole_gaps=False, warm_up=model.lookahead)
        scores, thresholds = np.empty((2, len(series)))
        blame = np.zeros((len(series), len(self.codec_.spans)), np.float32, order="F")
        bands, entities, sizes = Bands(series, self.codec_), [], self._fleet_sizes(series, encoded)
        for part in progress(encoded, "Detecting"):
            track, rows, slots = part.track, part.stream.rows, part.stream.slots
            patience = allowance.patient_steps(track.day, calibration.steps[track.home])
            share = allowance.share(calibration, track.day, sizes[rows])
            surprise = model.surprise(track, patience)
            own = surprise.cells.sum(axis=1)[slots]
            telling = np.where(_has_values(track)[slots], own, np.nan)
            scores[rows], thresholds[rows] = own, calibration.thresholds(telling, track, share, patience)
            for index, parts in enumerate(shared_out(self.codec_, series, surprise.cells, slots, own)):
                blame[rows, index] = parts
            bands.add(part, surprise)
            entities.append(allowance.judge_entity(calibration, own / thresholds[rows], float(np.median(share))))
        alarms, parts_of = scores > thresholds, dict(zip(self.codec_.spans, blame.T, strict=True))
        features = [name for name in series.types if name in parts_of or name in series.features]
        blamed = pl.DataFrame({name: parts_of.get(name, np.zeros(len(series), np.float32)) for name in features})
        return Detection(
            data=series,
            scores=scores,
            thresholds=thresholds,
            alarms=alarms,
            blame=blamed,
            incidents=find_incidents(scores, alarms, blame, bands, calibration.reach),
            per_entity=_per_entity(series, encoded, entities),
            model=model.name,
            false_alarms=allowance.budget.words,
            bands=bands,
        )

    def _fleet_sizes(self, series: Series, encoded: list[Encoded]) -> np.ndarray:
        """How many entities share the budget at each row's time."""
        whole = series.whole or Whole(len(encoded))
        if Budget.parse(self.false_alarms).share or whole.entities < 2:
            return np.ones(len(series), int)
        (exact, per_second), owners = ticks(series), np.empty(len(series))
        for number, part in enumerate(encoded):
            owners[part.stream.rows] = number
        times = exact / (per_second or 1) / self.codec_.cadence.step
        return (Fleet().with_rows(owners, times) if whole.spells is None else Fleet(whole.spells)).sizes(times)


def _recognised(data: Any) -> Any:
    """The bare frame of a fused table is one still."""
    names = [] if isinstance(data, Shape) else list(map(str, getattr(data, "columns", ())))
    return Table(data, time=TIME, by=ENTITY) if {TIME, ENTITY} <= set(names) and fused_columns(names) else data


def _has_values(track: Track) -> np.ndarray:
    return ~np.isnan(track.values).all(axis=1)


def _held_out(seen: np.ndarray) -> np.ndarray:
    """A fifth of the rows, in four stretches."""
    return np.cumsum(seen) * 20 // max(seen.sum(), 1) % 5 == 3


def _per_entity(series: Series, encoded: list[Encoded], verdicts: list[tuple[float, bool]]) -> pl.DataFrame:
    table = pl.DataFrame(verdicts, schema={"score": pl.Float64, "alarm": pl.Boolean}, orient="row")
    if series.by is None:
        return table
    keys = series.frame[series.by].gather([part.stream.rows[0] for part in encoded])
    return beside(keys.to_frame(), table)
