"""A source of lines: metrics, events or the records of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from telemend.formats.options import Options
from telemend.live.lines import Lines
from telemend.live.parsing import EXAMPLE_LINES, LineError, Parser, decoded, record_starts
from telemend.live.source import Batch, State
from telemend.support.errors import InputError

PAUSE = 0.5
FEWEST_LINES = 8
STYLE_LINES = 4  # bad ones in a row, which may show a new format
MOST_FIRST_FAULTS = 30  # among the lines that show the format; with more, it is not one that can be read
MOST_FAULTS = 200  # in one batch, each of which costs a reading; its other faulty stretches are skipped whole


class _NewStyleError(Exception):
    """From the line with this number on, records are written otherwise."""


class TextSource:
    """The last record waits until another begins or the source falls quiet, since more lines of it may come.

    With `from_end`, what is there at first is of the past.
    """

    def __init__(self, lines: Lines, options: Options, from_end: bool = False) -> None:
        self.lines, self.health, self.parser = lines, lines.health, Parser(lines.name, options)
        self._past, self._tried, self._is_timed = from_end, (0, 0, False), False
        self._refused: dict[int, str] = {}  # the latest run of bad lines, by number

    def resume(self, state: State | None, shape: str | None, learns: bool, is_timed: bool = False) -> None:
        self._is_timed = is_timed
        self.parser.options = replace(self.parser.options, shape=self.parser.options.shape or shape)
        if state is None:
            return
        self._past, self.parser.header = state["past"], state["header"]
        self.parser.options = replace(self.parser.options, **state["options"])
        self.lines.resume(state)
        if head := list(map(decoded, self.lines.head())):
            self.parser.begin_file(head[0])
            try:
                self.parser.learn(head, 1, self._mended(head, 1, []))
            except LineError:  # there is no record yet
                self.parser.header = state["header"]

    def state(self) -> State:
        options = {name: getattr(self.parser.options, name) for name in ("by", "day_first")}
        return self.lines.state() | {"past": self._past, "header": self.parser.header, "options": options}

    def recent(self) -> None:
        return None

    def close(self) -> None:
        self.lines.close()

    def poll(self) -> Batch:
        lines = self.lines
        try:
            waiting = lines.peek()
        except (OSError, EOFError) as error:
            self.health.trouble("source_errors", f"{lines.name}: cannot be read ({error})")
            return Batch(pause=PAUSE)
        is_over = not lines.is_full and (lines.is_last or lines.ended)
        is_whole, past = is_over or lines.is_quiet, self._past
        data = None
        if waiting and self._tried != (tried := (lines.number, sum(map(len, waiting)), is_whole)):
            before, data = lines.number, self._next(waiting, is_whole, is_over)
            self._tried = tried if lines.number == before else (0, 0, False)
            if is_whole and 0 < lines.number - before < len(waiting):
                return Batch(data, past)
        caught_up = not lines.is_full and (lines.ended or not lines.is_last) and (is_whole or lines.name != "stdin")
        self._past = past and not caught_up
        pause = 0 if lines.is_full or lines.is_last else PAUSE
        return Batch(data, past, caught_up, is_over and lines.ended, pause)

    def _next(self, waiting: list[bytes], is_whole: bool, is_over: bool) -> Any:
        first, texts, parser = self.lines.number, list(map(decoded, waiting)), self.parser
        if first == 1:
            parser.begin_file(texts[0])
        can_wait = len(texts) < EXAMPLE_LINES and not (is_over or self.lines.is_full)
        if parser.options.shape is None and can_wait:
            return None
        faults: list[tuple[int, int, str]] = []
        try:
            data = self._mended(texts, first, faults)
        except _NewStyleError as change:
            if (count := change.args[0] - first) > 0:
                return self._next(waiting[:count], True, True)
            self.health.say(f"{self.lines.name}, line {first}: the format has changed; following the new one")
            parser.examples = []
            return self._next(waiting, is_whole, is_over)
        except LineError as error:
            if can_wait:
                return None
            if len(texts) > FEWEST_LINES:  # the lines above the fault may show the format
                return self._next(waiting[: len(waiting) // 2], False, True)
            if parser.options.shape is None or not self.health.counts["rows"]:
                raise InputError(f"{self.lines.name}: {error}") from error
            data, faults = None, [(first, len(texts), str(error))]
        if can_wait and self._is_timed and not parser.examples and data and not data.time:
            return None  # a banner, which must not pass for the format
        starts = record_starts(data) - first if data else [len(texts)]
        count = len(texts) if is_whole or (self.lines.is_full and len(starts) == 1) else int(starts[-1])
        if data and not (data := data.take(np.flatnonzero(data.origin.lines["line"] < first + count))):
            return None
        is_log = parser.examples and parser.options.shape == "events"  # other readers skip some lines on purpose
        if is_log and any(own not in parser.header and own[:1] not in "#" for own in texts[: starts[0]]):
            faults.append((first, 1, "belongs to no record, or to one that was judged before it came"))
        for line, size, problem in faults:
            if line < first + count:
                self.health.trouble("bad_records", f"{self.lines.name}, line {line}: {problem}", size)
        if data:
            parser.learn(texts[:count], first, data)
        self.lines.take(waiting[:count])
        return data

    def _mended(self, texts: list[str], first: int, faults: list[tuple[int, int, str]]) -> Any:
        """The rows of the lines that can be read. The others are blanked in `texts`, and listed in `faults`."""
        if self.parser.examples:
            parts = [part for part in self._sound(texts, 0, len(texts), first, faults) if len(part)]
            if len(parts) > 1:
                frame = pl.concat((part.frame for part in parts), how="diagonal_relaxed")
                origin = replace(parts[0].origin, lines=pl.concat(part.origin.lines for part in parts))
                parts[0] = parts[0].with_frame(frame)
                parts[0].origin = origin
            return parts[0] if parts else None
        while True:
            try:
                return self.parser.parse(texts, first)
            except LineError as error:
                if error.index is None or not texts[error.index] or len(faults) >= MOST_FIRST_FAULTS:
                    raise
                faults.append((first + error.index, 1, str(error)))
                texts[error.index] = ""

    def _sound(self, texts: list[str], start: int, stop: int, first: int, faults: list[Any]) -> list[Any]:
        """The rows of a stretch: at once, or without the line that the reader blames, or else half by half."""
        while any(texts[start:stop]):
            try:
                return [self.parser.parse(texts[start:stop], first + start)]
            except LineError as error:
                is_blamed = error.index is not None and texts[start + error.index] and len(faults) < MOST_FAULTS
                if not is_blamed and stop - start > 1 and len(faults) < MOST_FAULTS:
                    halves = (start, (start + stop) // 2), ((start + stop) // 2, stop)
                    return [part for half in halves for part in self._sound(texts, *half, first, faults)]
                place, size = (start + (error.index or 0), 1) if is_blamed else (start, stop - start)
                faults.append((first + place, size, str(error)))
                self._refuse(first + place, texts[place])
                texts[place : place + size] = [""] * size
        return []

    def _refuse(self, number: int, text: str) -> None:
        """A run of bad lines may be a new format, as after an upgrade. Else every later line would be bad too."""
        if not min(self._refused, default=number) <= number <= max(self._refused, default=number) + 1:
            self._refused = {}
        self._refused[number] = text
        if len(self._refused) >= STYLE_LINES:
            run, self._refused = self._refused, {}
            if self.parser.is_new_style(list(run.values())):
                raise _NewStyleError(min(run))
