"""Counting records by the value of a field."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data import templates
from telemend.data.fusion.columns import OTHER, Column
from telemend.data.fusion.entities import spelled
from telemend.data.fusion.fields import EVENT
from telemend.data.fusion.source import Source
from telemend.data.table_types import is_port
from telemend.data.templates_masks import WILD
from telemend.data.vocabulary import kinds_of

MOST_VALUES, COMMONEST = 500, 100  # an argument with more than the first keeps the second
LONGEST_VALUE = 200  # characters


@dataclass(frozen=True)
class Tally:
    """Counts, still sparse, since the width of the whole table decides how many values get a column.

    Attributes:
        counts: The `len` records of each `row` and `value`.
        kept: The values that may get a column, the most deserving first.
        has_others: Whether there are more.
    """

    source: str
    field: str
    counts: pl.DataFrame
    kept: list[str]
    has_others: bool

    @classmethod
    def count(cls, source: Source, field: str, rows: np.ndarray, values: pl.Series) -> Self:
        counts = pl.DataFrame({"row": rows, "value": values}).group_by("row", "value").len()
        counts = counts.with_columns(spelled(counts["value"])).drop_nulls("value")
        earlier = [column.value for column in source.like(field) if column.value is not None]
        totals, is_event = _totals(counts), source.fields.get(field) == EVENT
        names = _kinds(totals, earlier) if is_event and len(totals) and values.dtype != pl.Enum else totals["value"]
        # An empty or endless name would not survive every file format.
        names = names.str.head(LONGEST_VALUE).str.replace_all(r"[\x00-\x1f]", " ").str.strip_chars_end()
        if not names.equals(totals["value"]):
            counts = counts.group_by("row", pl.col("value").replace_strict(totals["value"], names)).agg(pl.sum("len"))
            totals = _totals(counts)
        commonest = totals.top_k(MOST_VALUES + 1, by=["len", "value"]).sort("len", "value", descending=True)["value"]
        ranked = list(dict.fromkeys(earlier if OTHER in earlier else [*earlier, *commonest]))
        if len(ranked) > MOST_VALUES and OTHER not in earlier:
            ranked = [*ranked[: MOST_VALUES if is_event else max(COMMONEST, len(earlier))], OTHER]
        kept = [value for value in ranked if value != OTHER]
        # A scan shows in the number of ports, so that column is there before any scan.
        return cls(source.name, field, counts, kept, OTHER in ranked or is_port(field))

    def is_cut(self, most: int) -> bool:
        return self.has_others or len(self.kept) > most

    def width(self, most: int) -> int:
        return min(len(self.kept), most) + 2 * self.is_cut(most)

    def columns(self, height: int, most: int) -> list[pl.Series]:
        values = sorted(self.kept[:most]) + [OTHER] * self.is_cut(most)
        places = self.counts["value"].cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int64)
        rows, table = self.counts["row"].to_numpy(), np.zeros((len(values), height), np.int32)
        cells = places.fill_null(len(values) - 1).to_numpy() * height + rows
        np.add.at(table.reshape(-1), cells, self.counts["len"].cast(pl.Int32).to_numpy())
        names = [Column(self.source, self.field, value).name for value in values]
        columns = [pl.Series(name, own) for name, own in zip(names, table, strict=True)]
        distinct = Column(self.source, self.field, statistic="distinct").name
        return columns + [pl.Series(distinct, np.bincount(rows, minlength=height), pl.Int32)] * self.is_cut(most)


def widest(tallies: list[Tally], width: int) -> int:
    """The most values of a field with which all fit in this many columns. So the widest fields give way first."""
    return next((most for most in range(MOST_VALUES, 1, -1) if sum(own.width(most) for own in tallies) <= width), 1)


def _totals(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.group_by("value").agg(pl.sum("len"))


def _kinds(totals: pl.DataFrame, earlier: list[str]) -> pl.Series:
    """The kind of each distinct event: an earlier template that fits it, or else its own name or template."""
    kinds, is_new = totals["value"].clone(), ~totals["value"].is_in(earlier)
    if is_mined := any(WILD in kind for kind in earlier):
        known = pl.Series([*earlier, None]).gather(templates.match(kinds, pl.Series(earlier)))
        kinds, is_new = known.fill_null(kinds).alias("value"), known.is_null()
    if not is_new.any():
        return kinds
    new = totals.filter(is_new)
    # Each line once, and again if it recurs, which is all that tells lines from names.
    lines = pl.concat([new["value"], new.filter(pl.col("len") > 1)["value"]])
    found = templates.mine(lines) if is_mined else kinds_of(lines)[0]
    return kinds.scatter(is_new.arg_true(), found.head(len(new)))
