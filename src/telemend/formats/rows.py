"""What every format's reader returns, before any shape is chosen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from telemend.data.frames import channel_names
from telemend.data.origin import Origin

# Each row's source travels in the frame, so that it survives filters, pivots and joins.
FILE, LINE = "__file__", "__line__"


@dataclass(frozen=True)
class Roles:
    """What a file says of itself as a Table: by its layout, or because we saved it."""

    time: str | None = None
    by: str | None = None
    label: str | None = None
    time_unit: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    is_saved: bool = False


@dataclass(frozen=True)
class Rows:
    """A frame whose `FILE` and `LINE` columns say where each row came from."""

    format: str
    files: tuple[str, ...]
    frame: pl.DataFrame
    notes: tuple[str, ...] = ()
    saved: Mapping[str, Any] = field(default_factory=dict)  # the arguments of Events that our own file keeps
    roles: Roles | None = None
    is_series: bool = False  # whether the file itself says so
    log: tuple[str, str | None] | None = None  # of a log, the columns of its messages and times

    @classmethod
    def of(cls, format: str, path: Path, frame: pl.DataFrame, notes: Iterable[str] = ()) -> Self:
        """The rows of one file. Without a `LINE` column they are numbered from 1."""
        if LINE not in frame.columns:
            frame = frame.with_row_index(LINE, offset=1)
        frame = frame.with_columns(pl.col(LINE).cast(pl.Int64), pl.lit(str(path)).alias(FILE))
        return cls(format, (str(path),), frame, tuple(notes))

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (FILE, LINE)]

    def with_frame(self, frame: pl.DataFrame, *notes: str) -> Self:
        return replace(self, frame=frame, notes=(*self.notes, *notes))

    def as_log(self, message: str = "message", time: str | None = "time") -> Self:
        return replace(self, log=(message, time if time in self.columns else None))

    def place(self, row: int) -> str:
        return f"{self.frame[FILE][row]}, line {self.frame[LINE][row]}"

    def origin(self) -> Origin:
        return Origin(self.format, self.files, self.frame.select(file=FILE, line=LINE), self.notes)


def distinct_names(names: list[str], taken: Iterable[str] = ()) -> list[str]:
    """Column names with blanks filled in and repeats numbered: `cpu`, `cpu_2`."""
    used, written, result = {FILE, LINE, *taken}, set(names), []
    for name, blank in zip(names, channel_names(len(names)), strict=True):
        choice, number = name or blank, 1
        while choice in used or (choice != name and choice in written) or _is_pattern(choice):
            number += 1
            choice = f"{name or blank}_{number}"
        used.add(choice)
        result.append(choice)
    return result


def _is_pattern(name: str) -> bool:
    """Polars takes such a name for a selection of other columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))
