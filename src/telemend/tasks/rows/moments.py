"""Dates, times and durations as numbers that a model can draw."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from telemend.data import restore

GRAINS = 1000  # an exact time may identify a record, so models see only which thousandth of the span it lies in


@dataclass(frozen=True)
class Moments:
    """A later column of one dtype, such as an end, is drawn as its distance from the first, which keeps their order.

    Attributes:
        columns: For each: the `helper` column of numbers; the `origin` that they count from, or the name of the column
            that they are `after`; their `grain`; and the `step` that real values keep to, or 0.
    """

    columns: dict[str, dict] = field(default_factory=dict)

    @classmethod
    def fit(cls, frame: pl.DataFrame, time: str | None, prefix: str) -> Self:
        columns, firsts = {}, dict[pl.DataType, str]()
        for column in (
            own for own in frame if (own.dtype.is_temporal() or own.name == time) and _physical(own).count()
        ):
            values, after = _physical(column), firsts.get(column.dtype)
            is_length = column.dtype == pl.Duration
            if not is_length and not column.has_nulls():
                firsts.setdefault(column.dtype, column.name)
            step = _step((values - _physical(frame[after]) if after else values).drop_nulls())
            low, high = values.drop_nulls().sort().gather([0, -1])
            grain = step if after or is_length else max((high - low) / GRAINS, step)
            columns[column.name] = {
                "helper": f"{prefix}number of {column.name}",
                "after": after,
                "origin": 0 if after or is_length else low,
                "last": high,
                "grain": float(grain or 1),
                "step": step,
            }
        return cls(columns)

    def added(self, frame: pl.DataFrame) -> pl.DataFrame:
        numbers = {}
        for name, own in self.columns.items():
            if name in frame.columns and own["after"] in (None, *frame.columns):
                distance = _physical(frame[name]) - (_physical(frame[own["after"]]) if own["after"] else own["origin"])
                numbers[own["helper"]] = (distance.cast(pl.Float64) / own["grain"]).floor()
        return frame.with_columns(**numbers)

    def restored(self, frame: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        for name, own in self.columns.items():
            step, dtype = own["step"], frame[name].dtype
            distance = (frame[own["helper"]].to_numpy() + rng.random(len(frame)) * (own["grain"] > step)) * own["grain"]
            moved = restore.typed(distance // step, pl.Int64()) * step if step else pl.Series(distance).fill_nan(None)
            values = moved + (_physical(frame[own["after"]]) if own["after"] else own["origin"])
            values = values if own["after"] else values.clip(None, own["last"])
            frame = frame.with_columns(values.cast(frame[name].to_physical().dtype).cast(dtype).alias(name))
        return frame


def _physical(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.Float64).replace([np.inf, -np.inf], None).fill_nan(None)
    return column.to_physical().cast(pl.Int64)


def _step(values: pl.Series) -> int:
    return 0 if values.dtype.is_float() else int(np.gcd.reduce(values.to_numpy())) or 1
