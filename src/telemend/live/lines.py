"""Whole lines as they come, and those of standard input."""

import os
import re
import select
import time

from telemend.live.source import Health, State

BATCH_BYTES = 2**20  # also the longest line


def whole_lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n", data[: data.rfind(b"\n") + 1])


class Lines:
    """`peek` shows the lines that wait, and `take` passes some. `number` is the first one's, counted from 1.

    After `peek`, `is_full` says that more waits than was shown, and `is_last` that nothing will follow in this file.
    """

    def __init__(self, name: str, health: Health, delay: float) -> None:
        self.name, self.health, self.delay = name, health, delay
        self.number, self.is_full, self.is_last, self.ended = 1, False, False, False
        self._grew, self._skipping = time.monotonic(), False

    @property
    def is_quiet(self) -> bool:
        return not self.is_full and time.monotonic() - self._grew >= self.delay

    def peek(self) -> list[bytes]:
        data = self._waiting()
        self.is_full = len(data) >= BATCH_BYTES
        if self._skipping or (self.is_full and b"\n" not in data):
            self._skip(data)
            return []
        lines = whole_lines(data)
        rest = data[data.rfind(b"\n") + 1 :]
        return [*lines, rest] if rest and self.is_last and not self.is_full else lines

    def take(self, lines: list[bytes]) -> None:
        self.number += len(lines)
        self._pass(sum(map(len, lines)))

    def _skip(self, data: bytes) -> None:
        if not self._skipping:
            self.health.trouble("bad_records", f"{self.name}, line {self.number}: over {BATCH_BYTES:,} bytes; skipped")
        self._skipping = b"\n" not in data
        self.number, self.is_full = self.number + (not self._skipping), bool(data)
        self._pass(data.find(b"\n") + 1 or len(data))

    def resume(self, state: State) -> None:
        """A pipe has no position: it begins anew, perhaps with a header."""

    def state(self) -> State:
        return {}

    def close(self) -> None:
        pass

    def head(self) -> list[bytes]:
        """The first of the lines that were passed before, if they can be read again."""
        return []

    def _waiting(self) -> bytes:
        raise NotImplementedError

    def _pass(self, size: int) -> None:
        raise NotImplementedError


class InputLines(Lines):
    def __init__(self, descriptor: int, health: Health, delay: float) -> None:
        super().__init__("stdin", health, delay)
        self._descriptor, self._buffer = descriptor, bytearray()

    def _waiting(self) -> bytes:
        until = time.monotonic() + 0.5  # a steady trickle must not keep its first line waiting
        while not self.ended and len(self._buffer) < BATCH_BYTES and time.monotonic() < until:
            if not select.select([self._descriptor], [], [], 0.05)[0]:
                break
            self._buffer += (piece := os.read(self._descriptor, BATCH_BYTES))
            self.ended = self.is_last = not piece
            self._grew = time.monotonic()
        return bytes(self._buffer[:BATCH_BYTES])

    def _pass(self, size: int) -> None:
        del self._buffer[:size]
