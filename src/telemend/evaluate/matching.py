"""Tables from different hands, as arrays in which equal values are equal numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from telemend.data.columns import NUMERIC, is_nameable
from telemend.data.frames import numbered
from telemend.data.table import Table
from telemend.support.errors import InputError, listing

MOST_COLUMNS, MOST_CELLS = 2000, 200_000_000
_TRUTHS = {"true": "1", "false": "0"}


def compared(table: Table) -> dict[str, str]:
    """The type of each column that is judged: the features and the label."""
    label = {table.label: "categorical"} if table.label and is_nameable(table.frame[table.label].dtype) else {}
    kinds = {name: table.types[name] for name in table.features} | label
    if not table.features:
        raise InputError("there is no column of numbers or categories to judge; give some a type")
    if len(kinds) > MOST_COLUMNS or len(kinds) * len(table) > MOST_CELLS:
        limits = f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        raise InputError(f"{len(table):,} rows of {len(kinds):,} columns are over the limits of {limits}; take a part")
    return kinds


def conformed(frame: pl.DataFrame, real: pl.DataFrame, judged: Sequence[str], role: str) -> pl.DataFrame:
    """The real columns in their order, from a frame that may have others and spell its values otherwise.

    A column that is absent and not `judged`, such as an identifier, is null.
    """
    if not len(frame):
        raise InputError(f"the {role} data has no rows")
    if absent := [name for name in judged if name not in frame.columns]:
        raise InputError(f"the {role} data lacks {listing(absent)}; add them, or leave them out of the real data")
    return pl.DataFrame(
        _like(frame[column.name], column.dtype, role if column.name in judged else None)
        if column.name in frame.columns
        else column.clear(len(frame))
        for column in real
    )


def _like(column: pl.Series, dtype: pl.DataType, role: str | None) -> pl.Series:
    """In the real dtype where that loses nothing. A fraction among counts is a fault to find, so it stays."""
    if column.dtype == dtype:
        return column
    if not column.count() or not (is_nameable(column.dtype) and is_nameable(dtype)):
        if role and column.count():
            raise InputError(f"column {column.name!r} holds {column.dtype} in the {role} data; convert it to {dtype}")
        return pl.Series(column.name, [], dtype).clear(len(column))
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        return spelled(column)
    numbers = column
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        text = column.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None).replace(_TRUTHS)
        numbers = text.cast(pl.Float64, strict=False)
        if len(wrong := column.filter(numbers.is_null() & text.is_not_null())):
            if not role:
                return spelled(column)
            raise InputError(
                f"column {column.name!r} holds numbers in the real data and {wrong[0]!r} in the {role} data; convert it"
            )
    numbers = numbers.fill_nan(None) if numbers.dtype.is_float() else numbers
    typed = numbers.cast(dtype, strict=False)
    exact = typed.cast(pl.Float64).eq_missing(numbers.cast(pl.Float64)).all()
    return typed if exact or dtype.is_float() else numbers.cast(pl.Float64)


def spelled(column: pl.Series) -> pl.Series:
    """As text, with 80.0 as 80, since pandas turns a column of integers with a gap into floats."""
    if not column.dtype.is_float():
        return column.cast(pl.String)
    return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    if len({column.dtype for column in columns}) == 1:
        return pl.concat(columns)
    numeric = all(column.dtype.is_numeric() or column.dtype == pl.Boolean for column in columns)
    return pl.concat([column.cast(pl.Float64) if numeric else spelled(column) for column in columns])


def cells(frames: Sequence[pl.DataFrame], kinds: Mapping[str, str]) -> tuple[list[np.ndarray], np.ndarray]:
    """An array for each frame, with NaN for null, and the mask of the columns that hold codes of categories."""
    every = np.empty((sum(map(len, frames)), len(kinds)), order="F")
    discrete = np.zeros(len(kinds), bool)
    for index, (name, kind) in enumerate(kinds.items()):
        column = stacked([frame[name] for frame in frames])
        discrete[index] = kind not in NUMERIC and not (kind == "ordinal" and column.dtype.is_numeric())
        if discrete[index]:
            codes = numbered(spelled(column)).to_numpy()
            every[:, index] = np.where(codes > 0, codes, np.nan)
        else:
            every[:, index] = column.cast(pl.Float64).to_numpy()
    return np.split(every, np.cumsum([len(frame) for frame in frames])[:-1]), discrete


def classes(label: str, *frames: pl.DataFrame) -> list[np.ndarray]:
    """Each frame's class numbers, which agree between frames; 0 for null."""
    codes, _ = cells(frames, {label: "categorical"})
    return [np.nan_to_num(own[:, 0]).astype(int) for own in codes]
