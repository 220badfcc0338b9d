"""The loop: read, judge, checkpoint, tell.

A change is in the checkpoint before anyone hears of it. So whatever a restart reads or learns anew, it can repeat an
incident only under the id that it had.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from telemend.live.checkpoint import Checkpoint
from telemend.live.layout import Layout
from telemend.live.learner import Learner
from telemend.live.outputs import Outputs
from telemend.live.source import Batch, Health, Source, State
from telemend.support.errors import InputError
from telemend.tasks.detector import Detector

SAVE_SECONDS, LONGEST_PAUSE = 10.0, 1.0
MOST_SPLITS = 64  # of a batch that the detector refuses, to find the rows at fault


@dataclass
class Watcher:
    """`blank` has the settings to learn with, unless `given` makes the first detector.

    `signature` stands for both. Where it differs from the checkpoint's, the checkpoint's model is replaced.
    """

    source: Source
    learner: Learner
    outputs: Outputs
    health: Health
    blank: Detector
    given: Callable[[], Detector] | None = None
    signature: str = ""
    checkpoint: Checkpoint | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    stream: Any = None
    _position: State | None = None  # the source's, while that agrees with the stream
    _saved_at: float = 0
    _is_saved: bool = True
    _held: int = 0  # alerts, when last saved

    def run(self) -> None:
        try:
            self.start()
            while not (batch := self.turn()).ended:
                time.sleep(min(batch.pause, LONGEST_PAUSE))
            if not self.checkpoint:  # with one, a later run goes on from here
                self._publish([self.stream.finish()])
        finally:
            self.close()
        if not self.checkpoint and self.outputs.alerts and (count := self.outputs.alerts.undelivered):
            raise InputError(f"{count:,} incident(s) did not reach Alertmanager; with --checkpoint they are kept")

    def start(self) -> None:
        settings = {name: getattr(self.blank, name) for name in ("device", "text_encoder")}
        state, detector = (self.checkpoint and self.checkpoint.load(**settings)) or ({}, None)
        if detector:
            self.stream, self.layout = detector.stream(state["stream"]), Layout(**state["layout"])
            self.learner.resume(state["learner"], self.source)
            self.health.say(f"going on from the checkpoint, after {self.stream.rows:,} rows")
            if state["signature"] != self.signature:
                self._replace_model(detector)
        elif self.given:
            self.stream = self.given().stream()
        shape = self.stream and self.stream.detector.shape_
        self.source.resume(state.get("source"), shape, not self.stream, bool(self.stream and _is_timed(self.stream)))
        self.health.levels |= {"learning": self.stream is None, "model_timestamp_seconds": self.learner.fitted_at}
        self.outputs.start(state.get("outputs", {}))
        self.outputs.alert([*(self.stream.open if self.stream else ()), *state.get("changes", ())])
        self.outputs.tell(state.get("untold", []))
        if self.stream:
            self._publish([], save=True)

    def _replace_model(self, detector: Detector) -> None:
        if self.given:
            self.stream.use(self.given())
            return
        if any(getattr(self.blank, name) != getattr(detector, name) for name in ("model", "seed")):
            raise InputError("the checkpoint's model was learned with another --model or --seed; name another folder")
        self.stream.use(detector.set_params(**self.blank.get_params()))

    def turn(self) -> Batch:
        if self.outputs.alerts and self.outputs.alerts.is_full:
            return Batch(pause=LONGEST_PAUSE)
        batch = self.source.poll()
        self._position = None if batch.data else self._position
        batch = batch._replace(data=self._conformed(batch.data) if batch.data else None)
        if self.stream:
            self.learner.remember(batch.data, self.source)
            data, is_new = None if batch.past else batch.data, self._refitted(batch)
        elif learned := self.learner.first(batch, self.blank):
            self.stream, data, is_new = learned[0].stream(), learned[1], True
            self.health.levels["learning"] = 0
        else:
            return batch
        self._publish(self._pushed(data) if data else [], save=is_new)
        return batch

    def _conformed(self, data: Any) -> Any:
        self.health.levels["last_rows_timestamp_seconds"] = time.time()
        try:
            return self.layout.conformed(data, self.types)
        except (InputError, pl.exceptions.PolarsError) as error:
            self.health.trouble("bad_records", f"rows are not like the first ones: {error}", len(data))
            return None

    def _refitted(self, batch: Batch) -> bool:
        if detector := self.learner.newer(self.stream, self.source, batch.caught_up and not batch.ended):
            try:
                self.stream.use(detector)
            except InputError as error:
                self.learner.failed(error)
                return False
            self.health.say("a new model has taken over")
        return bool(detector)

    def _pushed(self, data: Any) -> list[Any]:
        steps, waiting, splits = [], [data], 0
        while waiting:
            part = waiting.pop()
            try:
                late = self.stream.late
                steps.append(self.stream.push(part))
                self.health.counts["rows"] += len(part)
                if self.stream.late > late:
                    self.health.trouble("late_rows", "rows came after later ones", self.stream.late - late)
            except (Exception, pl.exceptions.PanicException) as error:
                if not self.stream.rows and isinstance(error, InputError):  # the model does not suit the source
                    raise
                if len(part) > 1 and (splits := splits + 1) <= MOST_SPLITS:
                    waiting += [part.take(half) for half in np.array_split(np.arange(len(part)), 2)[::-1]]
                else:
                    self.health.trouble("bad_records", f"{part.place(0)}: cannot be judged ({error})", len(part))
        return steps

    def _publish(self, steps: list[Any], save: bool = False) -> None:
        changes, roles = [change for step in steps for change in step.changes], self.layout.roles
        for rows in (step.rows for step in steps if len(step.rows)):
            try:
                self.outputs.write(rows, roles["by"], self.stream.detector.shape_ == "series")
            except OSError as error:
                self.health.trouble("write_errors", f"the scores cannot be written: {error}")
            self.health.counts["alarms"] += rows["alarm"].sum()
            if getattr(rows.schema.get(roles["time"]), "time_zone", None) and rows[roles["time"]].count():
                self.health.levels["judged_timestamp_seconds"] = rows[roles["time"]].max().timestamp()
        if steps:
            self.health.counts["incidents"] += sum(change["state"] == "open" for change in changes)
            self.health.levels["open_incidents"] = len(self.stream.open)
        position = self.source.state()
        self._is_saved = self._is_saved and not steps and self._held == self.outputs.held
        if save or changes or (not self._is_saved and time.monotonic() > self._saved_at + SAVE_SECONDS):
            self._save(position, changes)
        self.outputs.tell(changes)
        if changes and self.checkpoint and self._is_saved:
            with suppress(OSError):
                self.checkpoint.mark_told()
        self._position = position

    def _save(self, position: State, changes: list[dict[str, Any]]) -> None:
        """A full disk is no reason to keep an incident secret."""
        if not self.checkpoint:
            return
        self._position, self._saved_at = None, time.monotonic()
        self._held = -1 if changes else self.outputs.held  # changes leave the checkpoint at the next save
        state = {"source": position, "stream": self.stream.state(), "changes": changes, "signature": self.signature}
        state |= {"layout": asdict(self.layout), "learner": self.learner.state(), "outputs": self.outputs.state()}
        try:
            self.checkpoint.save(state, self.stream.detector)
            self._is_saved, self.health.levels["checkpoint_timestamp_seconds"] = True, time.time()
        except (OSError, InputError) as error:
            self.health.trouble("write_errors", f"the checkpoint cannot be written: {error}")

    def close(self) -> None:
        """Stopped in the middle of a batch, it leaves the checkpoint from before."""
        self.learner.close()
        self.outputs.close()
        if self._position is not None:
            self._save(self._position, [])
        self.source.close()
        if self.checkpoint:
            self.checkpoint.close()


def _is_timed(stream: Any) -> bool:
    """Whether the model is of events that had times. Only a log's lines can be read without theirs."""
    return stream.detector.shape_ == "events" and stream.detector.watcher_.seconds > 0
