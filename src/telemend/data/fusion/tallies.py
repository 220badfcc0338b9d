"""Counting records by the value of a field."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion.columns import OTHER, Column
from telemend.data.fusion.entities import spelled
from telemend.data.vocabulary import kinds_of

MOST_VALUES, COMMONEST = 500, 100  # a field with more than the first keeps the second


@dataclass(frozen=True)
class Tally:
    """Counts, still sparse, since the width of the whole table decides how many values get a column.

    Attributes:
        counts: The `len` records of each `row` and `value`.
        kept: The values that get a column, commonest first.
        is_cut: Whether others are counted together.
    """

    source: str
    field: str
    counts: pl.DataFrame
    kept: list[str]
    is_cut: bool = False

    @classmethod
    def count(cls, source: str, field: str, rows: np.ndarray, values: pl.Series, may_be_lines: bool = False) -> Self:
        counts = pl.DataFrame({"row": rows, "value": values}).group_by("row", "value").len()
        counts = counts.with_columns(spelled(counts["value"])).drop_nulls("value")
        totals = counts.group_by("value").agg(pl.sum("len"))
        if may_be_lines and len(totals):
            # Each line once, and again if it recurs, which is all that tells lines from names.
            kinds, is_mined = kinds_of(pl.concat([totals["value"], totals.filter(pl.col("len") > 1)["value"]]))
            if is_mined:
                counts = _renamed(counts, totals["value"], kinds.head(len(totals)))
                totals = counts.group_by("value").agg(pl.sum("len"))
        ranked = totals.sort("len", "value", descending=[True, False])["value"]
        tally = cls(source, field, counts, ranked.head(MOST_VALUES + 1).to_list())
        return tally.cut(MOST_VALUES if may_be_lines else COMMONEST) if len(ranked) > MOST_VALUES else tally

    def cut(self, most: int) -> Self:
        if len(self.kept) <= most:
            return self
        return replace(self, kept=[value for value in self.kept[:most] if value != OTHER], is_cut=True)

    @property
    def width(self) -> int:
        return len(self.kept) + 2 * self.is_cut

    def columns(self, height: int) -> list[pl.Series]:
        values = sorted(self.kept) + [OTHER] * self.is_cut
        if not values:
            return []
        places = self.counts["value"].cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int64)
        rows, table = self.counts["row"].to_numpy(), np.zeros((len(values), height), np.int32)
        np.add.at(
            table, (places.fill_null(len(values) - 1).to_numpy(), rows), self.counts["len"].cast(pl.Int32).to_numpy()
        )
        columns = [
            pl.Series(Column(self.source, self.field, v).name, own) for v, own in zip(values, table, strict=True)
        ]
        distinct = Column(self.source, self.field, statistic="distinct").name
        return columns + [pl.Series(distinct, np.bincount(rows, minlength=height), pl.Int32)] * self.is_cut


def narrowed(tallies: list[Tally], width: int) -> list[Tally]:
    """Within this many columns, if that can be. The widest fields give way first."""
    for most in range(MOST_VALUES, 0, -1):
        if sum(min(len(own.kept), most) + 2 * (own.is_cut or len(own.kept) > most) for own in tallies) <= width:
            break
    return [tally.cut(most) for tally in tallies]


def _renamed(counts: pl.DataFrame, old: pl.Series, new: pl.Series) -> pl.DataFrame:
    return counts.group_by("row", pl.col("value").replace_strict(old, new)).agg(pl.sum("len"))
