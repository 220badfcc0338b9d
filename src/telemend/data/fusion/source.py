"""A source whose records are placed in windows and entities."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion import clock, entities
from telemend.data.fusion.columns import Column
from telemend.data.fusion.fields import fields_of
from telemend.data.shape import Shape
from telemend.support.errors import InputError, warn


@dataclass
class Source:
    """Each array has an item for each record.

    Attributes:
        data: The records that have a usable time.
        fields: The kind of each column that gives figures.
        names: What the source calls its entities, after the user's aliases.
        owners: The place of each record's entity in `names`.
        earlier: The columns that it had in a table which the new one is to be like.
        rows: Each record's row in the fused table, once there is one.
    """

    name: str
    data: Shape
    fields: dict[str, str]
    times: np.ndarray
    windows: np.ndarray
    aliases: dict[str, str]
    names: list[str]
    owners: np.ndarray
    earlier: list[Column]
    rows: np.ndarray = field(init=False)

    @classmethod
    def place(
        cls, name: str, data: Shape, step: int, zone: str | None, aliases: dict[str, str], like: Iterable[Column]
    ) -> Self:
        """`step` is a window's length in microseconds."""
        earlier = [column for column in like if column.source == name]
        fields = fields_of(data, earlier)
        try:
            instants = clock.instants(data, zone) if len(data) else pl.Series([], dtype=pl.Int64)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        if untimed := instants.null_count():
            first = instants.is_null().arg_true()[0]
            warn(f"{name}: left out {untimed:,} record(s) without a time, such as row {first}")
            data, instants = data.take(instants.is_not_null().arg_true().to_numpy()), instants.drop_nulls()
        times = instants.to_numpy()
        if (stray := clock.strays(times)).any():
            year = 1970 + int(times[stray][0] // (365.2425 / 365 * clock.YEAR))
            warn(f"{name}: left out {stray.sum():,} record(s) with stray times, such as one in the year {year}")
            data, times = data.take(np.flatnonzero(~stray)), times[~stray]
        if data.by:
            names, owners = entities.coded(data.frame[data.by])
        else:
            names, owners = [entities.WHOLE] * bool(len(data)), np.zeros(len(data), np.int32)
        return cls(
            name, data, fields, times, times // step, aliases, [aliases.get(n, n) for n in names], owners, earlier
        )

    def like(self, name: str) -> list[Column]:
        """The earlier columns of a field."""
        return [column for column in self.earlier if column.field == name.replace("=", "_")]
