"""Following a Prometheus server, by range queries from the last point that was judged."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from telemend.formats.options import Options
from telemend.formats.prometheus import ranges, replies
from telemend.formats.prometheus.endpoint import TooMuchError, UnavailableError
from telemend.formats.prometheus.reading import Request, placer_for, read_server, to_shape
from telemend.formats.prometheus.server import PAUSES, UnanswerableError
from telemend.live.source import Batch, Health, State
from telemend.live.window import MOST_CELLS
from telemend.support.errors import InputError

LONGEST_PAUSE = 30.0
MOST_FAILURES = 6  # in a row, for a run that has an end


class ServerSource:
    """A point is asked for `delay` seconds after its time, when the scrapes that it rests on are stored."""

    def __init__(
        self, url: str, request: Request, options: Options, health: Health, delay: float, history: float, once: bool
    ) -> None:
        self.server, asked = request.to(url)
        self.server.pauses, self.name = (), self.server.endpoint.address
        self.options, self.health, self.delay = options, health, round(delay * 1000)
        self.step = ranges.milliseconds(asked.step or ranges.DEFAULT_STEP)
        now = ranges.now() - self.delay
        self.start = self.next = ranges.moment(asked.start or "now", self.step, now)
        self.end = ranges.moment(asked.end or "now", self.step, now) if asked.end or once else None
        self._history = max(round(history * 1000) // self.step, 1)  # in steps
        self._series, self._failures, self._has_worked, self._is_sized = 1, 0, False, False
        self._not_before = 0.0
        self._is_new = True  # then labels that do not fit are the user's mistake; later they are bad records

    def resume(self, state: State | None, shape: str | None, learns: bool, is_timed: bool = False) -> None:
        self.options = replace(self.options, shape=self.options.shape or shape)
        placer_for(self.name, self.options)
        if state:
            if state["step"] != self.step:
                raise InputError(
                    f"the checkpoint has a step of {state['step'] / 1000:g}s; give that, or another folder"
                )
            self.start = self.next = state["next"]
            self._series, self._has_worked, self._is_new = state["series"], True, False
        elif learns:
            self.next -= self._history * self.step

    def state(self) -> State:
        return {"next": self.next, "step": self.step, "series": self._series}

    def recent(self) -> Callable[[], Any]:
        points = range(self.next - self._reach, self.next, self.step)
        return partial(read_server, replace(self.server, pauses=PAUSES), points, self.options, strict=False)

    def close(self) -> None:
        pass

    @property
    def _reach(self) -> int:
        """As much of the history as is learned from."""
        return max(min(self._history, MOST_CELLS // self._series), 1) * self.step

    def poll(self) -> Batch:
        latest, past = ranges.now() - self.delay, self.next < self.start
        if self.end is not None and self.next > self.end:
            return Batch(caught_up=True, ended=True)
        if self.next > latest:
            return Batch(caught_up=True, pause=(self.next - latest) / 1000)
        last = min(latest, self.start - 1 if past else self.end or latest)
        points = range(self.next, last + 1, self.step)
        if (wait := self._not_before - time.monotonic()) > 0:
            return Batch(pause=wait)
        try:
            if not self._is_sized and len(points) > 1:
                self._size_up(points[-1])
                return Batch(past=past)
            samples, count = self.server.page(points)
        except InputError as error:
            return self._failed(error, len(points))
        self.next, self._failures, self._has_worked = self.next + count * self.step, 0, True
        self.health.levels["source_up"] = 1
        while self.server.warnings:
            self.health.trouble("source_warnings", f"{self.name} warns: {self.server.warnings.popitem()[0]}")
        if samples.is_empty():
            if not past:
                self.health.trouble("empty_replies", f"{self.name}: no series matches at {ranges.written(last)}")
            return Batch(past=past)
        self._series = max(len(samples) // samples["time"].n_unique(), 1)
        self.next = max(self.next, self.start - self._reach)
        return Batch(self._shaped(samples), past, caught_up=not past and count == len(points))

    def _size_up(self, point: int) -> None:
        with suppress(UnanswerableError):
            self._series = max(count := self.server.size_up(point), 1)
            self._has_worked |= count > 0
        self.next, self._is_sized = max(self.next, self.start - self._reach), True

    def _shaped(self, samples: Any) -> Any:
        placer = placer_for(self.name, self.options, strict=self._is_new)
        data = to_shape(placer.widened(placer.placed(samples)), placer, self.options, replies.FORMAT, (self.name,), [])
        if placer.strict:
            placer.check_labels()
        if placer.clashes:
            self.health.trouble("bad_records", f"{self.name}: two series have one entity and column", placer.clashes)
        self._is_new = False
        data.origin = None  # a server's rows have no lines
        return data

    def _failed(self, error: InputError, points: int) -> Batch:
        """A mistake ends a watcher that has yet to work. Later, only a point that has no answer at all is skipped."""
        if not self._has_worked and not isinstance(error, UnavailableError):
            raise error
        if self.end is not None and self._failures >= MOST_FAILURES:
            raise error
        if isinstance(error, UnanswerableError) and min(points, self.server.page_points) == 1:
            self.health.trouble("bad_records", f"{error}; skipped {ranges.written(self.next)}")
            self.next, self._failures = self.next + self.step, 0
            return Batch()
        if isinstance(error, UnanswerableError | TooMuchError | UnavailableError):
            self.server.page_points = 1  # a long range may be what the server cannot bear
        self.health.trouble("source_errors", error)
        self.health.levels["source_up"], self._failures = 0, min(self._failures + 1, 16)
        if not isinstance(error, UnanswerableError):
            self._not_before = time.monotonic() + min(2**self._failures / 4, LONGEST_PAUSE)
        return Batch()
