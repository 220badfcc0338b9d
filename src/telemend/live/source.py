"""What every source gives the watcher, and what all parts report to."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

State = dict[str, Any]
QUIET_SECONDS = 60


class Batch(NamedTuple):
    """The next rows, if there are any. Those of the `past` are only to learn from. `pause` is the seconds until more
    can be expected; a source that is `caught_up` has nothing older to give."""

    data: Any = None
    past: bool = False
    caught_up: bool = False
    ended: bool = False
    pause: float = 0


class Source(Protocol):
    def resume(self, state: State | None, shape: str | None, learns: bool, is_timed: bool = False) -> None:
        """Go to a saved position, or to the start, which for a watcher that `learns` may lie in the past.

        `shape` is that of the model, if there is one, and `is_timed` whether it is of a log with times.
        """

    def poll(self) -> Batch: ...

    def close(self) -> None: ...

    def state(self) -> State:
        """The position after the last batch."""

    def recent(self) -> Callable[[], Any] | None:
        """A way for another process to read the latest history again, if the source keeps it."""


@dataclass
class Health:
    """Counts and levels for /metrics, and a place to say what goes wrong."""

    say: Callable[[str], None]
    counts: Counter[str] = field(default_factory=Counter)
    levels: dict[str, float] = field(default_factory=dict)
    _said: dict[str, float] = field(default_factory=dict)

    def trouble(self, kind: str, problem: object, count: int = 1) -> None:
        """Each is counted, and each kind is told of once a minute at most."""
        self.counts[kind] += count
        if time.monotonic() - self._said.get(kind, -QUIET_SECONDS) >= QUIET_SECONDS:
            self._said[kind] = time.monotonic()
            self.say(f"warning: {problem} ({kind.replace('_', ' ')} so far: {self.counts[kind]:,})")
