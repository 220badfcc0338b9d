"""Values that a sample is to keep to."""

from typing import Any

import polars as pl

from telemend.data.columns import NUMERIC
from telemend.support.errors import InputError, listing


def given_value(levels: pl.Series, kind: str | None, value: Any) -> pl.Series:
    """A value, which may be spelled as on a command line, in the dtype of its column's `levels`."""
    if kind in NUMERIC:
        number = pl.Series(levels.name, [str(value)]).cast(pl.Float64, strict=False)
        exact = number.cast(levels.dtype, strict=False)
        if levels.dtype.is_integer():  # a float has no room for the last digits of a large one
            exact = pl.Series(levels.name, [str(value)]).cast(levels.dtype, strict=False).fill_null(exact)
        if (
            not number.is_finite().any()
            or not exact.count()
            or (levels.dtype.is_integer() and float(exact[0]) != number[0])
        ):
            raise InputError(f"{levels.name!r} holds numbers of type {levels.dtype}, and {value!r} is not one")
        return exact
    spelled = levels.cast(pl.String) == (str(value).lower() if levels.dtype == pl.Boolean else str(value))
    if levels.dtype.is_float():
        spelled = levels == pl.Series([str(value)]).cast(levels.dtype, strict=False)
    if not spelled.any():
        raise InputError(f"training never saw {levels.name} = {value!r}; choose from {listing(levels)}")
    return levels.filter(spelled)
