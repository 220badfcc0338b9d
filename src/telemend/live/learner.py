"""When a watcher learns, and from what."""

import time
from dataclasses import dataclass, field
from typing import Any

from telemend.live.refitting import Refit
from telemend.live.source import Batch, Health, Source, State
from telemend.live.window import Window
from telemend.support.errors import InputError
from telemend.tasks.detector import Detector

RETRY_SECONDS = 600
GROWTH = 3  # a model of little history is replaced once there is this many times more


@dataclass
class Learner:
    """Refits `every` so many seconds, if that is given. `warm_up` is the fewest rows to learn from.

    `young` is the stream's row at which the model counts as outgrown.
    """

    window: Window
    health: Health
    every: float | None = None
    warm_up: int | None = None
    fitted_at: float = field(default_factory=time.time)
    young: int | None = None
    _refit: Refit | None = None
    _unjudged: int = 0
    _not_before: float = 0
    _is_complete: bool = False  # whether the window has had to let rows go

    def resume(self, state: State, source: Source) -> None:
        """A window in memory is lost with its process, and has to fill again."""
        if source.recent():
            self.fitted_at, self.young = state["fitted_at"], state["young"]

    def state(self) -> State:
        return {"fitted_at": self.fitted_at, "young": self.young}

    def first(self, batch: Batch, blank: Detector) -> tuple[Detector, Any] | None:
        """Once there is enough to learn from: the detector, and the rows that it has yet to judge."""
        if not batch.past and not self._unjudged and self.window.is_enough(self.warm_up):  # the past alone will do
            detector = self._fitted(blank)[0]
            if batch.data:
                self.window.add(batch.data)
            return detector, batch.data
        if batch.data:
            self.window.add(batch.data)
            self._unjudged += 0 if batch.past else len(batch.data)
        self._is_complete |= (is_full := self.window.excess > 0)
        if batch.past:
            self.window.trim()
        # A span of sparse data may hold too few rows. It is then stretched.
        is_ready = not batch.past and (is_full or batch.caught_up) and self.window.is_enough(self.warm_up)
        is_ready |= not batch.past and len(self.window) >= self.window.capacity
        if not (is_ready or batch.ended):
            return None
        if not len(self.window):
            raise InputError("the source ended without any rows to learn from; check it, or the query and its range")
        detector, data = self._fitted(blank)
        return detector, data.take(slice(len(data) - self._unjudged, None))

    def _fitted(self, blank: Detector) -> tuple[Detector, Any]:
        data = self.window.data()
        self.health.say(f"learning from {len(data):,} rows, as {'a ' * (data.shape != 'events')}{data.shape}")
        detector = blank.fit(data)
        self._note_fit(len(data), self._unjudged)
        return detector, data

    def _note_fit(self, rows: int, pushed: int) -> None:
        self.fitted_at = self.health.levels["model_timestamp_seconds"] = time.time()
        self.young = None if self._is_complete else pushed + GROWTH * rows

    def remember(self, data: Any, source: Source) -> None:
        if self.every is None or source.recent():
            self.window.clear()
        elif data:
            self.window.add(data)
            self._is_complete |= self.window.excess > 0
            self.window.trim()

    def newer(self, stream: Any, source: Source, caught_up: bool) -> Detector | None:
        """Starts a refit when one is due, and gives its detector when it is done."""
        try:
            if self._refit is None:
                self._refit = self._started(stream, source) if caught_up else None
            elif result := self._refit.result():
                self._refit, self.health.counts["refits"] = None, self.health.counts["refits"] + 1
                self._note_fit(result[1], stream.rows)
                return result[0]
        except (InputError, OSError) as error:
            self.failed(error)
        finally:
            self.health.levels["refitting"] = self._refit is not None
        return None

    def failed(self, error: Exception) -> None:
        self.health.trouble("refit_errors", f"the refit failed, so the present model stays: {error}")
        self._refit, self._not_before = None, time.time() + min(self.every or 0, RETRY_SECONDS)

    def _started(self, stream: Any, source: Source) -> Refit | None:
        if self.every is None or time.time() < self._not_before:
            return None
        if time.time() < self.fitted_at + self.every and (self.young is None or stream.rows < self.young):
            return None
        lesson = source.recent() or (self.window.data() if self.window.is_enough(self.warm_up) else None)
        return lesson and Refit(stream.detector, lesson, stream.open, stream.rows)

    def close(self) -> None:
        if self._refit:
            self._refit.stop()
