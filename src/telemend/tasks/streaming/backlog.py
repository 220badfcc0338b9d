"""The rows of a Series that wait for their verdict, and the slots that they take among their entity's steps."""

from typing import Any

import numpy as np
import polars as pl

from telemend.data import timeline
from telemend.data.series import Series
from telemend.data.timeline import SHORT_GAP
from telemend.tasks.incidents import places_of
from telemend.tasks.streaming.engine import State, stacked
from telemend.tasks.streaming.slab import Arrays, extended, taken

UNPLACED = 2**40 - 1  # the slot of a row whose entity's cadence is not known yet


class Backlog:
    """Rows entity by entity, in order. Each entity's last rows stay, since the next are placed after them.

    Attributes:
        frame: The user's columns; `lines` has each row's file and line.
        notes: Each row's `owner`, its number (`row`), its exact time (`tick`), its `slot`, the `room` for missing steps
            and the `wait` in steps before it, its `place` for incidents, and whether its verdict is `done`.
    """

    def __init__(self, saved: State) -> None:
        self.frame: pl.DataFrame = saved.get("frame", pl.DataFrame())
        self.lines: pl.DataFrame = saved.get("lines", pl.DataFrame())
        self.notes: Arrays = {name: own.copy() for name, own in saved.get("notes", {}).items()}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.notes[name]

    def bounds(self, count: int) -> np.ndarray:
        """Where the rows of each of so many entities start, and where the last stop."""
        return np.searchsorted(self["owner"], np.arange(count + 1))

    def are_late(self, owners: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Rows after a long gap may have a wrong time, so they make no other row late until they are judged."""
        if not len(self.frame):
            return np.zeros(len(owners), bool)
        last = np.searchsorted(self["owner"], owners, side="right") - 1
        placed = (self["owner"][last] == owners) & (self["slot"][last] != UNPLACED)
        late, leaps = placed & (ticks < self["tick"][last]), np.flatnonzero(self.leaps)
        if not len(leaps):
            return late
        firsts, stops = np.searchsorted(self["owner"][leaps], [owners, owners + 1])
        for leap in leaps[np.clip([firsts, stops - 1], 0, len(leaps) - 1)]:  # each entity's first and last such gap
            is_ahead = (self["owner"][leap] == owners) & (self["tick"][last] >= self["tick"][leap])
            late &= ~(is_ahead & (self["tick"][leap - 1] < ticks) & (ticks < self["tick"][leap]))
        return late

    @property
    def leaps(self) -> np.ndarray:
        """Which rows came after a long gap, and are either the last of their entity or without a verdict."""
        lasts = np.r_[np.diff(self["owner"]) != 0, True][: len(self.frame)]
        return (self["room"] == SHORT_GAP) & (lasts | ~self["done"])

    def add(self, frame: pl.DataFrame, lines: pl.DataFrame, notes: Arrays) -> None:
        blank = {name: np.zeros(len(frame), kind) for name, kind in _BLANK.items()}
        self.notes = extended(self.notes, notes | blank | {"slot": np.full(len(frame), UNPLACED)})
        self.frame, self.lines = stacked(self.frame, frame), stacked(self.lines, lines)
        placed, loose = (np.flatnonzero((self["slot"] == UNPLACED) == own) for own in (False, True))
        loose = loose[np.lexsort((self["tick"][loose], self["owner"][loose]))]
        order = np.r_[placed, loose]
        self.keep(order[np.argsort(self["owner"][order], kind="stable")])

    def place(self, like: Series, hosts: Arrays, per_second: float | None, reach: int) -> None:
        """Give slots to the rows of the `hosts` that are `admitted`, as a batch does by their `step`."""
        rows = np.flatnonzero((self["slot"] == UNPLACED) & hosts["admitted"][self["owner"]])
        owners, ticks = self["owner"][rows], self["tick"]
        follows = (rows > 0) & (self["owner"][rows - 1] == owners)
        waits = timeline.waits_of(ticks[rows - 1], ticks[rows], per_second)
        waits[~follows | (ticks[rows] < ticks[rows - 1])] = 0
        missing = timeline.missing_steps(waits, hosts["step"][owners], hosts["regular"][owners])
        room, repeated = np.minimum(missing, SHORT_GAP).astype(np.int64), np.zeros(len(self.frame), bool)
        if like.time and (follows & (waits == 0)).any():
            twins = np.flatnonzero((np.diff(ticks) == 0) & (np.diff(self["owner"]) == 0))
            twins = np.union1d(twins, twins + 1)
            repeated[twins] = timeline.copies(self.series(like, twins))
        moves = follows * (room + ~repeated[rows])
        slots, heads = moves.cumsum(), np.searchsorted(owners, owners)
        places = places_of(slots, room == SHORT_GAP, reach)
        for name, own in (("slot", slots), ("place", places)):
            self[name][rows] = own - np.r_[0, own][heads] + (self[name][rows - 1] * follows)[heads]
        self["room"][rows], self["wait"][rows] = room, waits / hosts["step"][owners]

    def series(self, like: Series, rows: np.ndarray) -> Series:
        """These rows, with the roles of `like` and any columns that earlier chunks had."""
        series = like.with_frame(self.frame[rows])
        others = (name for name in self.frame.columns if name not in (like.time, like.by, like.label))
        series.types = dict.fromkeys(others, "real")  # only their names count, since the codec has their types
        return series

    def keep(self, rows: np.ndarray) -> None:
        self.frame, self.lines, self.notes = self.frame[rows], self.lines[rows], taken(self.notes, rows)

    def state(self) -> State:
        return {"frame": self.frame, "lines": self.lines, "notes": {k: v.copy() for k, v in self.notes.items()}}


_BLANK: dict[str, Any] = {"room": np.int8, "wait": float, "place": np.int64, "done": bool}
