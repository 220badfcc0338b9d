"""The kinds of event in a column: names as they stand, or the templates of raw log lines."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data import templates
from telemend.data.sequences import LOST
from telemend.support.errors import InputError

MOST_KINDS = 20_000
MOST_RARE_NAMES = 100  # short phrases that occur once; more are messages
LONGEST_NAME = 100  # characters


@dataclass(frozen=True)
class Vocabulary:
    """Frozen once fitted.

    Attributes:
        kinds: One column with each kind of event, most frequent first.
        mined: Whether the kinds are templates, with `<*>` for their variable parts.
    """

    kinds: pl.DataFrame
    mined: bool = False

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        if not column.count():
            raise InputError("every event is lost, so there is nothing to learn from; give recorded events")
        counted, mined = tally(column)
        if len(counted) > MOST_KINDS:
            raise InputError(
                f"{column.name!r} has {len(counted):,} kinds of event, over the limit of {MOST_KINDS:,}; "
                "name the column of event names or log messages, not of ids or free text"
            )
        return cls(counted.select("name"), mined)

    @property
    def names(self) -> pl.Series:
        return self.kinds.to_series()

    def __len__(self) -> int:
        return len(self.kinds)

    def codes(self, column: pl.Series) -> np.ndarray:
        """Each event's place in `names`; `LOST` for a null, and `len(self)` for a kind that was never seen."""
        if not column.count():
            return np.full(len(column), LOST, np.int32)
        if self.mined:
            codes = templates.match(column.cast(pl.String).fill_null(""), self.names)
            return np.where(column.is_null().to_numpy(), LOST, codes).astype(np.int32)
        present, names = column.drop_nulls().unique(), self.names
        floats = [own.dtype.is_float() for own in (present, names) if own.dtype.is_numeric()]
        common = pl.Float64 if len(floats) == 2 and any(floats) else pl.String  # so that 3.0 is 3
        numbers = present.cast(common).replace_strict(names.cast(common), range(len(names)), default=len(names))
        return column.replace_strict(present, numbers, default=LOST, return_dtype=pl.Int32).to_numpy()


def tally(column: pl.Series) -> tuple[pl.DataFrame, bool]:
    """The `name` and `count` of each kind, most frequent first, and whether they are templates. An Enum holds names."""
    counted = column.drop_nulls().rename("name").value_counts()
    if counted["name"].dtype in (pl.Categorical, pl.Enum):
        counted = counted.cast({"name": pl.String})
    if mined := column.dtype != pl.Enum and _are_lines(counted):
        counted = counted.group_by(templates.mine(counted["name"])).agg(pl.sum("count"))
    return counted.sort("count", "name", descending=[True, False]), mined


def _are_lines(counted: pl.DataFrame) -> bool:
    """Names are a word or two. Lines are sentences, or short phrases that seldom recur."""
    if counted["name"].dtype != pl.String or counted.is_empty():
        return False
    sample = counted.filter(pl.col("name").hash() % (len(counted) // 10_000 + 1) == 0)["name"]
    sentences = sample.str.contains(r"\S\s+\S+\s+\S") | (sample.str.len_chars() > LONGEST_NAME)
    if 3 * sentences.sum() >= len(sample):
        return True
    return counted.filter(pl.col("count") == 1)["name"].str.contains(r"\s").sum() > MOST_RARE_NAMES
