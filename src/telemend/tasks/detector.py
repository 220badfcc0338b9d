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
from telemend.support.errors import InputError, warn
from telemend.support.progress import progress
from telemend.support.run import Run, seconds
from telemend.tasks.bands import Bands
from telemend.tasks.budget import Budget
from telemend.tasks.calibration import Calibration
from telemend.tasks.detection import Detection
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
        self._incidents_per_row(tracks[0].day, 1)  # a budget that cannot be kept is refused before the work
        judged = [_has_values(track) for track in tracks]
        if model.memorizes:
            judged = [seen & _held_out(seen) for seen in judged]
            taught = [track.hiding(rows[:, None]) for track, rows in zip(tracks, judged, strict=True)]
        model = model.fitted(taught if model.memorizes else tracks, run.part(0.8))
        scores = []
        for track, rows in progress(list(zip(tracks, judged, strict=True)), "Calibrating"):
            own = model.surprise(track, self._patience(track.day, len(track))).cells.sum(axis=1)
            scores.append(own[rows] if rows.any() else own)
        self._warn_if_short(tracks, sum(map(len, scores)))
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
        self,
        state: dict[str, Any] | None = None,
        *,
        in_order: bool = True,
        idle: str | float | None = None,
        entities: int | None = None,
    ) -> Stream:
        """Detect a chunk at a time, in bounded memory.

        Args:
            state: What `Stream.state` gave, to go on from there.
            in_order: Whether rows come roughly in order of time over all entities, so that silence means something.
                With False, each entity's rows need only be in order among themselves, and none is taken for gone.
            idle: How long a silent entity is remembered, and so when a session has ended; such as "10m".
            entities: For a Series, how many share a budget such as "1/day", if not those that are in the stream.
        """
        return Stream(self, Settings(in_order, None if idle is None else seconds(idle), entities), state)

    def _detect_series(self, model: Model, series: Series) -> Detection:
        calibration = self.calibration_
        encoded = self.codec_.encode(series, whole_gaps=False, warm_up=model.lookahead)
        scores, thresholds = np.empty((2, len(series)))
        blame = np.zeros((len(series), len(self.codec_.spans)), np.float32, order="F")
        bands, entities, sizes = Bands(series, self.codec_), [], self._fleet_sizes(series, encoded)
        for part in progress(encoded, "Detecting"):
            track, rows, slots = part.track, part.stream.rows, part.stream.slots
            patience = self._patience(track.day, calibration.steps[track.home])
            share = self._share(track.day, sizes[rows])
            surprise = model.surprise(track, patience)
            own = surprise.cells.sum(axis=1)[slots]
            telling = np.where(_has_values(track)[slots], own, np.nan)
            scores[rows], thresholds[rows] = own, calibration.thresholds(telling, track, share, patience)
            for index, parts in enumerate(self._shared_out(surprise.cells, slots, own, series)):
                blame[rows, index] = parts
            bands.add(part, surprise)
            entities.append(self._judge_entity(own / thresholds[rows], float(np.median(share))))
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
            false_alarms=Budget.parse(self.false_alarms).words,
            bands=bands,
        )

    def _shared_out(self, cells: np.ndarray, steps: np.ndarray, scores: np.ndarray, series: Series) -> list[np.ndarray]:
        """Each training column's part in the scores of these steps. Those that the data lacks can have none."""
        parts = [cells[:, span].sum(axis=1)[steps] * (name in series.types) for name, span in self.codec_.spans.items()]
        factor = scores / np.maximum(sum(parts), 1e-30)
        return [own * factor for own in parts]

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

    def _patience(self, day: float | None, history: int) -> int:
        """`day` is the number of steps in one, where times are real."""
        if self.patience is None:
            return min(max(int(history) // 4, 256), 1440)
        if str(self.patience).isdigit():
            return int(self.patience)
        return int(seconds(self.patience) / _step_seconds(day, f"a patience of {self.patience}", "a number of steps"))

    def _incidents_per_row(self, day: Any, entities: Any) -> Any:
        budget = Budget.parse(self.false_alarms)
        if budget.per_second is None:
            return 0
        step = _step_seconds(day, f"a budget of {budget.words}", "a share of rows such as 0.01")
        return budget.per_second * step / entities

    def _share(self, day: Any, entities: np.ndarray) -> Any:
        """The budget as a share of rows, for rows that share it among so many entities."""
        share = Budget.parse(self.false_alarms).share
        return share or self.calibration_.share_for(self._incidents_per_row(day, entities))

    def _judge_entity(self, ratios: np.ndarray, share: float) -> tuple[float, bool]:
        """An entity has a chance to alarm in every stretch of scores, so a share of entities is a far stricter test."""
        calibration, strict = self.calibration_, share
        if Budget.parse(self.false_alarms).share:
            strict = min(share, calibration.share_for(share / len(ratios)))
        worst = float(ratios.max())
        return worst, bool(np.log(worst + 1e-30) > calibration.height(strict) - calibration.height(share))

    def _warn_if_short(self, tracks: list[Track], rows: int) -> None:
        budget = Budget.parse(self.false_alarms)
        needed = 10 / budget.share if budget.share else 3 / self._incidents_per_row(tracks[0].day, len(tracks))
        if rows < needed:
            needed *= (given := sum(map(len, tracks))) / rows
            days = f" ({needed / len(tracks) / tracks[0].day:.3g} days)" if tracks[0].day else ""
            warn(
                f"a budget of {budget.words} needs about {needed:,.0f} training rows{days}, and there are {given:,}; "
                "alarms will be cautious"
            )


def _step_seconds(day: Any, wish: str, remedy: str) -> Any:
    if day is None:
        raise InputError(f"{wish} needs real times; name the time column and its unit, or give {remedy}")
    return 86400 / day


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
