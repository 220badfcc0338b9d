"""What the streams of all shapes share."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from telemend.data.frames import beside
from telemend.data.shape import Shape, Whole
from telemend.data.timeline import ticks
from telemend.tasks.budget import Budget
from telemend.tasks.streaming.ledger import Ledger

if TYPE_CHECKING:
    from telemend.tasks.detector import Detector

State = dict[str, Any]


class Settings(NamedTuple):
    """As `Detector.stream` describes them; `idle` is in seconds."""

    in_order: bool
    idle: float | None


class Verdicts(NamedTuple):
    rows: pl.DataFrame
    entities: pl.DataFrame = pl.DataFrame()
    late: int = 0


class Clock:
    """The data's own time, by which entities fall silent.

    It goes by the latest time in each of the last three pushes, so that one push with a wild time changes nothing.

    Attributes:
        now: The middle one of those times.
        latest: When the entities of the last push count as heard from.
        most: The latest that any entity can have been heard from.
    """

    def __init__(self, saved: list[float] | None = None) -> None:
        self._times = list(saved or [])
        self.hear(np.empty(0))

    def hear(self, moments: np.ndarray) -> None:
        if len(moments := moments[np.isfinite(moments)]):
            self._times = [*(self._times[1:] or 2 * [float(moments.max())]), float(moments.max())]
        times = self._times or [0.0] * 3
        _, self.now, self.most = sorted(times)
        self.latest = max(times[-1], self.now)

    def state(self) -> list[float]:
        return list(self._times)


class Engine:
    """Scores one shape. It may be given the `saved` state of another detector's engine, and goes on from there."""

    whole: Whole | None = None  # where the stream has only some entities of the data

    def __init__(self, detector: "Detector", settings: Settings, ledger: Ledger, saved: State) -> None:
        self.detector, self.settings, self.ledger = detector, settings, ledger
        self.model, self.budget = detector._fitted_model(), Budget.parse(detector.false_alarms)
        self.clock = Clock(saved.get("clock"))

    def push(self, chunk: Any, first: int) -> Verdicts:
        """`first` is the number of the chunk's first row."""
        raise NotImplementedError

    def finish(self, blank: Any) -> Verdicts:
        """`blank` is a chunk without rows."""
        raise NotImplementedError

    def state(self) -> State:
        return {"clock": self.clock.state()}


def keys_of(data: Shape) -> pl.Series:
    """Each row's entity as text."""
    return data.frame[data.by].cast(pl.String) if data.by else pl.Series(dtype=pl.String).clear(len(data))


def moments_of(data: Shape) -> np.ndarray:
    """Each row's time since the epoch, in seconds where the unit is known; NaN where it has none."""
    if data.time is None:
        return np.full(len(data), np.nan)
    times = data.frame[data.time]
    exact, per_second = ticks(data.with_frame(times.to_frame()))
    return np.where(np.isfinite(exact), exact / (per_second or 1), np.nan)


def places_of(data: Shape) -> pl.DataFrame:
    """Each row's `file` and `line`, or nulls."""
    schema = pl.Schema({"file": pl.String, "line": pl.Int64})
    return data.origin.lines.cast(schema) if data.origin else pl.DataFrame(schema=schema).clear(len(data))


def numbered_rows(numbers: np.ndarray, frame: pl.DataFrame) -> pl.DataFrame:
    if "row" in frame.columns:  # the user's own column gives way, since callers rely on this one
        frame = beside(pl.DataFrame({"row": numbers}), frame)[:, 1:]
    return frame.select(pl.Series("row", numbers, pl.Int64), pl.all())


def stacked(*frames: pl.DataFrame) -> pl.DataFrame:
    """Chunks may differ in their columns, and in the width of their numbers."""
    return pl.concat([own for own in frames if own.width] or frames, how="diagonal_relaxed", rechunk=True)


def renumbered(incidents: pl.DataFrame, numbers: np.ndarray, timed: bool) -> pl.DataFrame:
    """A batch's incidents in the order in which they began, with rows numbered as in the stream."""
    names = ["first_row", "last_row", "peak_row", *(() if timed else ("start", "end", "peak"))]
    ordered = incidents.drop("rank").sort("first_row")
    return ordered.with_columns(pl.Series(name, numbers[ordered[name].to_numpy()]) for name in names)
