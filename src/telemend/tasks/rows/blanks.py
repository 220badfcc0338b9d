"""Nulls, NaNs and infinities, which a model draws as a category beside the column that has them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

SPECIAL = (None, np.nan, np.inf, -np.inf)  # states 1 to 4; 0 is an ordinary value


@dataclass(frozen=True)
class Blanks:
    """`helpers` names, for each column with such cells, its column of states. Columns blank together share one."""

    helpers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, frame: pl.DataFrame, prefix: str, own_nulls: list[str]) -> Self:
        """The model draws plain nulls in the columns `own_nulls` by itself."""
        helpers, patterns = {}, dict[bytes, str]()
        for column in frame:
            if column.count() and (own := _states(column)).max() > (column.name in own_nulls):
                helpers[column.name] = patterns.setdefault(own.tobytes(), f"{prefix}state of {column.name}")
        return cls(helpers)

    def added(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With the columns of states, and every special cell null."""
        names = [name for name in self.helpers if name in frame.columns]
        states = {self.helpers[name]: _states(frame[name]) for name in names}
        finite = (pl.when(pl.col(name).is_finite()).then(name) for name in names if frame[name].dtype.is_float())
        return frame.with_columns(*finite, **states)

    def restored(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns = []
        for name, helper in self.helpers.items():
            states, dtype = frame[helper], frame[name].dtype
            special = pl.Series([None, *SPECIAL]).cast(dtype).gather(states) if dtype.is_float() else None
            columns.append(pl.when(states == 0).then(name).otherwise(special).alias(name))
        return frame.with_columns(columns)


def _states(column: pl.Series) -> np.ndarray:
    states = column.is_null().to_numpy().astype(np.int8)
    if column.dtype.is_float():
        values = column.fill_null(0).to_numpy()
        states += np.select([np.isnan(values), values == np.inf, values == -np.inf], [2, 3, 4]).astype(np.int8)
    return states
