"""A fused table as arrays, under the columns that training had and then any new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data import templates
from telemend.data.fusion.columns import OTHER, RECORDS, Column, fused_columns, total_places
from telemend.data.table import Table
from telemend.data.timeline import seconds_of
from telemend.support.errors import InputError

TOTAL, TALLY, GAUGE = 0, 1, 2
LARGEST = 1e30


@dataclass(frozen=True)
class Windows:
    """`values` has a row for each of the table's, and NaN where a source is absent. `parts` lists, for each column,
    the table's own columns that went into it. `muted` cells are not judged, but still count in their field's whole."""

    names: list[str]
    values: np.ndarray
    parts: list[list[str]]
    entities: pl.Series
    seconds: np.ndarray
    muted: np.ndarray

    @classmethod
    def of(cls, table: Table, known: Sequence[str] = ()) -> Self:
        frame, clock = table.frame, seconds_of(table)
        if not len(frame):
            raise InputError("the fused table has no rows; check that its sources have records")
        if clock is None or np.isnan(clock).any() or table.by is None:
            raise InputError("every row of a fused table needs its `time` and its `entity`; fuse the sources again")
        own = {name: column for name, column in fused_columns(table.types).items() if name in table.features}
        parts: dict[str, list[str]] = {name: [] for name in known}
        for name, home in _homes(own, known).items():
            parts.setdefault(home, []).append(name)
        values = np.full((len(frame), len(parts)), np.nan, np.float32, order="F")
        counted = {column[:2] for column in own.values() if column.is_tally}
        for index, (name, sources) in enumerate(parts.items()):
            column = parsed(name)
            if sources:
                values[:, index] = sum(_numbers(frame[part]) for part in sources)
            elif column.is_tally and column[:2] in counted:
                values[:, index] = 0 * _numbers(frame[Column(column.source, RECORDS).name])
        entities = frame[table.by].cast(pl.String).fill_null("")
        return cls(list(parts), values, list(parts.values()), entities, clock, np.zeros(values.shape, bool))

    def take(self, rows: np.ndarray) -> Self:
        values, seconds, muted = self.values[rows], self.seconds[rows], self.muted[rows]
        return replace(self, values=values, entities=self.entities.gather(rows), seconds=seconds, muted=muted)

    @cached_property
    def columns(self) -> list[Column]:
        return list(map(parsed, self.names))

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.array([TOTAL if own.is_total else TALLY if own.is_tally else GAUGE for own in self.columns])

    @cached_property
    def totals(self) -> np.ndarray:
        """For each column, the number of its source's `records`."""
        return np.array(total_places(self.columns))

    @cached_property
    def fields(self) -> np.ndarray:
        """For each column, the number of the first that counts its field by value; its own, if it is no tally."""
        first: dict[tuple[str, str], int] = {}
        return np.array([first.setdefault(own[:2], at) if own.is_tally else at for at, own in enumerate(self.columns)])

    @cached_property
    def links(self) -> np.ndarray:
        return np.array([own.is_link for own in self.columns])

    def by_field(self, cells: np.ndarray, own: np.ndarray) -> np.ndarray:
        """For cells of the columns `own`, the sum over each one's field."""
        fields, numbers = np.unique(self.fields[own], return_inverse=True)
        return (np.nan_to_num(cells) @ (numbers[:, None] == np.arange(len(fields))))[:, numbers]

    def wholes(self, values: np.ndarray, own: np.ndarray) -> np.ndarray:
        """What the columns `own` of these rows are shares of: their source's records, and for links all links too."""
        found, links = values[:, self.totals[own]].astype(float), self.links[own]
        found[:, links] += self.by_field(abs(values[:, own[links]]), own[links])
        return found

    def by_entity(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each entity's rows, in order of time."""
        rows = pl.DataFrame({"entity": self.entities, "at": self.seconds}).with_row_index("row").sort("entity", "at")
        for entity, own in rows.group_by("entity", maintain_order=True).agg("row").rows():
            yield entity, np.array(own)


def parsed(name: str) -> Column:
    column = Column.parse(name)
    assert column is not None
    return column


def _numbers(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Float64).to_numpy().clip(-LARGEST, LARGEST)


def _homes(own: dict[str, Column], known: Sequence[str]) -> dict[str, str]:
    """Two tables are fused apart, so one may spell out a template or a value that the other has merged."""
    homes, seen = {name: name for name in own}, set(known)
    fields: dict[Column, list[str]] = {}
    for name, column in own.items():
        if column.is_tally and name not in seen:
            fields.setdefault(column._replace(value=None), []).append(name)
    for field, names in fields.items():
        wide = [str(c.value) for c in map(parsed, known) if c[:2] == field[:2] and templates.WILD in (c.value or "")]
        other = field._replace(value=OTHER).name
        homes |= dict.fromkeys(names, other) if other in seen else {}
        if wide:
            codes = templates.match(pl.Series([own[name].value for name in names]), pl.Series(wide))
            matched = ((name, code) for name, code in zip(names, codes, strict=True) if code < len(wide))
            homes |= {name: field._replace(value=wide[code]).name for name, code in matched}
    return homes
