"""What all shapes of data share."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.origin import Origin
from telemend.data.times import PER_SECOND, parse_times
from telemend.support.errors import InputError, unknown


@dataclass(frozen=True)
class Whole:
    """What some entities must know of the data that they are part of, to be judged as they would be in it.

    `second` is the tick at which the second of all entities begins, and `spells` are those of the whole fleet. A stream
    that starts before `early` or ends after `late` is cut off; both count from `zero`, the part's first second.
    """

    entities: int
    second: float = np.inf
    spells: np.ndarray | None = None
    zero: float = 0
    early: float = -np.inf
    late: float = np.inf


class Shape:
    """A frame, and the roles of its columns. `types` covers the columns that have no role."""

    shape: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("time", "by", "label")

    frame: pl.DataFrame
    time: str | None
    by: str | None
    label: str | None
    time_unit: str | None
    types: dict[str, str]
    origin: Origin | None
    whole: Whole | None = None

    def _usual_label(self, typed: Iterable[str]) -> str | None:
        """The column called label, unless it has another role or a type."""
        name = next((name for name in self.frame.columns if name.lower() == "label"), None)
        return None if name in (self.time, self.by, *typed) else name

    def _check_roles(self) -> list[str]:
        """Reads a time column of text, and gives the columns that have no role."""
        keys = [name for role in self.roles if (name := getattr(self, role)) is not None]
        for name in keys:
            if name not in self.frame.columns:
                raise unknown("column", name, self.frame.columns)
            if keys.count(name) > 1:
                raise InputError(f"column {name!r} is given two roles; {', '.join(self.roles)} must differ")
        if self.time_unit is not None and self.time_unit not in PER_SECOND:
            raise unknown("time unit", self.time_unit, PER_SECOND)
        if self.time is not None:
            if self.frame[self.time].dtype == pl.String:
                self.frame = self.frame.with_columns(parse_times(self.frame[self.time]))
            if not ((dtype := self.frame[self.time].dtype).is_numeric() or dtype.is_temporal()):
                raise InputError(f"column {self.time!r} holds {dtype}, not times; name another time column")
            if dtype.is_integer() and (self.frame[self.time].cast(pl.Int128) >= 2**63).any():
                raise InputError(f"column {self.time!r} has times past 2^63; subtract the first time from them")
        if self.by is not None and not is_nameable(dtype := self.frame[self.by].dtype):
            raise InputError(f"column {self.by!r} holds {dtype}, which cannot name an entity; convert it to text")
        return [name for name in self.frame.columns if name not in keys]

    def place(self, row: int) -> str:
        """Where the user will find a row."""
        return self.origin.place(row) if self.origin else f"row {row}"

    def take(self, rows: np.ndarray) -> Self:
        """The rows with these numbers, with the same roles and types."""
        part = self.with_frame(self.frame[rows])
        part.origin = self.origin and replace(self.origin, lines=self.origin.lines[rows])
        return part

    def with_frame(self, frame: pl.DataFrame) -> Self:
        """Other rows under the same columns, roles and types."""
        other = copy(self)
        other.frame, other.origin = frame, None
        return other

    def __len__(self) -> int:
        return self.frame.height

    def __repr__(self) -> str:
        roles = "".join(f", {role}={name!r}" for role in self.roles if (name := getattr(self, role)))
        return f"{type(self).__name__}({len(self):,} rows{roles})\n{self.frame}"
