"""The roles and types of a source's columns. Each is fixed when first seen, so that all batches are alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from telemend.data.events import Events
from telemend.data.origin import Origin
from telemend.data.table import Table
from telemend.formats.names import match
from telemend.support.errors import warn

MOST_COLUMNS = 2_500  # later ones are left out, so that a log with ever new keys cannot fill memory


@dataclass
class Layout:
    """`blank` has no rows, and each column that has had a value."""

    roles: dict[str, Any] = field(default_factory=dict)
    blank: pl.DataFrame = field(default_factory=pl.DataFrame)

    def conformed(self, data: Any, types: Mapping[str, str]) -> Any:
        self.roles = self.roles or {role: getattr(data, role) for role in (*data.roles, "time_unit")}
        frame, known = data.frame, self.blank.schema
        for role in ("time", "by"):  # named by a new header, or after the labels that this batch happens to have
            if self.roles[role] and getattr(data, role) and self.roles[role] not in frame.columns:
                frame = frame.rename({getattr(data, role): self.roles[role]})
        named = [self.roles[role] for role in data.roles]
        new = [own for own in frame if own.name not in known and (own.count() or own.name in named)]
        columns = [
            self._as_known(frame[name], dtype) if name in frame else pl.Series(name, dtype=dtype).clear(len(frame))
            for name, dtype in known.items()
        ]
        if len(known) + len(new) > MOST_COLUMNS:
            warn(f"only the first {MOST_COLUMNS:,} columns are watched; select fewer, or add labels to --by")
        frame = pl.DataFrame([*columns, *new[: max(MOST_COLUMNS - len(known), 0)]])
        self.blank = frame.clear()
        if isinstance(data, Table):  # whose model tells an empty column from an absent one
            empty = [own.name for own in data.frame if not own.count() and own.name not in frame.columns]
            frame = frame.with_columns(pl.lit(None).alias(name) for name in empty[: MOST_COLUMNS - frame.width])
        return rebuilt(data, frame, data.origin, types, **self.roles)

    def _as_known(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        """Whole numbers turn out to be real ones when the first fraction comes, as they would in the whole file."""
        if dtype.is_integer() and column.dtype.is_float() and column.count() and column.name != self.roles["time"]:
            return column
        return column.cast(dtype, strict=False)


def rebuilt(like: Any, frame: pl.DataFrame, origin: Origin | None, given: Mapping[str, str], **roles: Any) -> Any:
    """Other rows with the roles of `like`, and the types that its format or the user has `given`.

    The other types are inferred anew.
    """
    roles = {role: getattr(like, role) for role in (*like.roles, "time_unit")} | roles
    if isinstance(like, Events):
        types, roles["thread"] = like.given_types, like.thread if like.thread in frame.columns else None
    else:
        declared = like.typed if isinstance(like, Table) else [name for name in like.types if match(name, given)]
        types = {name: like.types[name] for name in declared}
    types = {name: kind for name, kind in types.items() if name in frame.columns and name != roles["by"]}
    data = type(like)(frame, **roles, types=types, origin=origin)
    if isinstance(like, Table):
        data.withheld = like.withheld
    return data
