"""Rows of mixed types, such as network flows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.columns import DISCRETE, NUMERIC, column_kinds, infer_kind, is_nameable
from telemend.data.frames import to_frame
from telemend.data.fusion.columns import LINES, Column, fused_columns
from telemend.data.fusion.trail import Trail
from telemend.data.origin import Origin
from telemend.data.shape import Shape
from telemend.data.table_types import is_own_text, table_kind
from telemend.support.errors import InputError


class Table(Shape):
    """Rows that each stand alone, such as flows or measurements.

    Args:
        data: A Polars or pandas frame, an Arrow table or a NumPy array.
        types: Types for the columns whose inferred type is wrong.
        time: The column of times.
        by: The column that names each row's host. With `time`, detection also judges the host's recent behaviour.
        label: A column of known classes. Detection never sees it; filling and synthesis take it as a category.

    The other arguments are as for `Series`.
    """

    shape = "table"
    trail: Trail | None = None

    def __init__(
        self,
        data: Any,
        *,
        types: Mapping[str, str] | None = None,
        time: str | None = None,
        by: str | None = None,
        label: str | None = None,
        time_unit: str | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.frame = to_frame(data)
        self.time, self.by, self.time_unit, self.origin = time, by, time_unit, origin
        self.label = label or self._usual_label(types or ())
        names, given = self._check_roles(), types or {}
        self.typed = frozenset(given)  # the columns whose type was not inferred
        self.withheld = frozenset(name for name in given if given[name] == "id")  # from models, even as a network
        column_kinds(self.frame.head(0), names, given)
        fused = fused_columns(names)
        self.types = {name: given.get(name) or _kind(self.frame[name], fused.get(name)) for name in names}

    @property
    def features(self) -> list[str]:
        """The numbers and categories, which models both read and write."""
        return [name for name, kind in self.types.items() if kind in NUMERIC + DISCRETE]

    @property
    def texts(self) -> list[str]:
        """The columns of free text that a Detector or a Filler reads."""
        names = (name for name, kind in self.types.items() if kind == "text" and not is_own_text(name, self.types))
        return [name for name in names if is_nameable(self.frame[name].dtype) and self.frame[name].count()]

    @property
    def sources(self) -> dict[str, str]:
        """The source of each column of a fused table; empty for any other."""
        return {name: column.source for name, column in fused_columns(self.types).items()}

    def raw(self, row: int) -> dict[str, pl.DataFrame]:
        """Each source's records behind a row of a fused table."""
        if self.trail is None:
            raise InputError(
                "only a table that `fuse` has just made holds its records; "
                "fuse the sources again, or see the `lines` columns for their places in the files"
            )
        if not -len(self) <= row < len(self):
            raise InputError(f"there is no row {row}; the table has {len(self):,}")
        return self.trail.records(row)

    def take(self, rows: np.ndarray) -> Self:
        part = super().take(rows)
        part.trail = self.trail and self.trail.take(rows)
        return part

    def with_frame(self, frame: pl.DataFrame) -> Self:
        other = super().with_frame(frame)
        other.trail = None
        return other


def _kind(column: pl.Series, fused: Column | None) -> str:
    """A fused column's name says what it is, whatever words its field and value hold."""
    if fused == (fused and fused.source, LINES, None, None):
        return "text"
    if fused is None or not (column.dtype.is_numeric() or column.dtype == pl.Null):
        return table_kind(column)
    return "count" if fused.statistic in (None, "distinct") else infer_kind(column.cast(pl.Float64))
