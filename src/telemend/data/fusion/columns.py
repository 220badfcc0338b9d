"""The names of a fused table's columns. They say all there is to know of each, so any file format keeps it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

TIME, ENTITY, LABEL = "time", "entity", "label"
RECORDS, LINES = "records", "lines"
OTHER = "(other)"  # the value that stands for those too rare to have a column
CALLER, CALLEE = "caller", "callee"  # the fields whose values are other entities
STATISTICS = ("distinct", "sum", "mean", "min", "median", "p95", "max", "rate")
_NAME = re.compile(rf"([^:]+):(?:({RECORDS}|{LINES})|([^=]+)=(.*)|([^=]+)\.({'|'.join(STATISTICS)}))", re.S)


class Column(NamedTuple):
    """One of these:

    - `logs:records`, how many records the source has in the window. It is null where the source is absent.
    - `logs:level=WARN`, how many of them have this `value` in this `field`.
    - `calls:duration.p95`, a `statistic` of a field.
    - `logs:lines`, text that says where in their file the records are.
    """

    source: str
    field: str
    value: str | None = None
    statistic: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        if not (found := _NAME.fullmatch(name)):
            return None
        return cls(found[1], found[2] or found[3] or found[5], found[4], found[6])

    @property
    def name(self) -> str:
        ending = f".{self.statistic}" if self.statistic else "" if self.value is None else f"={self.value}"
        return f"{self.source}:{self.field.replace('=', '_')}{ending}"

    @property
    def is_total(self) -> bool:
        return self == (self.source, RECORDS, None, None)

    @property
    def is_tally(self) -> bool:
        return self.value is not None

    @property
    def is_link(self) -> bool:
        """It may count other entities' records, so it is no part of this row's `records`."""
        return self.is_tally and self.field.rstrip("_") in (CALLER, CALLEE)


def total_places(columns: Sequence[Column]) -> list[int]:
    """For each column, the place of its source's `records`."""
    places = {own.source: place for place, own in enumerate(columns) if own.is_total}
    return [places[own.source] for own in columns]


def fused_columns(names: Iterable[str]) -> dict[str, Column]:
    """The columns of each source that has its `records`; none, for a table that is not fused."""
    parsed = {name: column for name in names if (column := Column.parse(name))}
    sources = {column.source for column in parsed.values() if column.is_total}
    return {name: column for name, column in parsed.items() if column.source in sources}
