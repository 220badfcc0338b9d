"""What ties a fused row's columns together: counts that add up to `records`, and statistics that keep their order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion.columns import LINES, RECORDS, STATISTICS, Column, fused_columns, total_places
from telemend.support.errors import InputError

BATCH_CELLS = 2_000_000
OF_NOTHING = ("sum", "distinct")  # the statistics that are 0 over no records; the others are null


@dataclass(frozen=True)
class Sums:
    """Rows are arrays with a column for each of `names`, and then one for each field's records that have no value.

    Attributes:
        fields: For each field that is counted by value: its source's `total`; its `columns`, the last of which is for
            no value; whether it `is_tied`, so that they add up to the total, which calls made to others do not; and
            whether it `is_whole`, that last column being 0 in every real row.
        orders: A column, one that it is never above, and the most records with which the two are always equal.
        outside: The columns that may hold something when the source has no records.
    """

    names: list[str] = field(default_factory=list)
    fields: list[dict] = field(default_factory=list)
    orders: list[list[int]] = field(default_factory=list)
    outside: list[int] = field(default_factory=list)

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        parsed = {name: own for name, own in fused_columns(frame.columns).items() if own[1:] != (LINES, None, None)}
        names, fields, orders, outside = list(parsed), list[dict](), [], []
        groups: dict[tuple[str, str, bool], list[str]] = {}
        for name, own in parsed.items():
            groups.setdefault((own.source, own.field, own.is_tally), []).append(name)
        for (source, _, is_tally), members in groups.items():
            total = Column(source, RECORDS).name
            own_frame = pl.DataFrame([numbers(frame[name]) for name in dict.fromkeys([total, *members])])
            idle = own_frame.filter(pl.col(total) == 0)
            outside += [names.index(name) for name in members if (idle[name] != 0).any()]
            if not is_tally:
                orders += [[names.index(a), names.index(b), most] for a, b, most in _orders(own_frame, parsed)]
                continue
            left = own_frame.select(left=pl.nth(0) - pl.sum_horizontal(own_frame[:, 1:]))["left"]
            full = own_frame.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
            columns, is_tied = [*map(names.index, members), len(names) + len(fields)], not (left < 0).any()
            is_whole = not (is_tied and (left.filter(full) > 0).any())
            fields.append({"total": names.index(total), "columns": columns, "is_tied": is_tied, "is_whole": is_whole})
        return cls(names, fields, orders, outside)

    @cached_property
    def columns(self) -> list[Column]:
        return list(fused_columns(self.names).values())

    @cached_property
    def totals(self) -> np.ndarray:
        """The place of each named column's `records`."""
        return np.array(total_places(self.columns))

    @cached_property
    def plain(self) -> np.ndarray:
        """The columns that are no part of a sum."""
        return np.setdiff1d(np.arange(len(self.names)), [place for own in self.fields for place in own["columns"]])

    @cached_property
    def is_count(self) -> np.ndarray:
        return np.array([own.statistic in (None, "distinct") for own in self.columns])

    @cached_property
    def needs_records(self) -> np.ndarray:
        """The columns that have no meaning over no records."""
        return np.array([own.statistic not in (None, *OF_NOTHING) for own in self.columns])

    @cached_property
    def summaries(self) -> list[list[int]]:
        """For each field, those of its columns that are null together when no record has a value in it."""
        groups: dict[tuple[str, str], list[int]] = {}
        for place in np.flatnonzero(self.needs_records).tolist():
            groups.setdefault(self.columns[place][:2], []).append(place)
        return list(groups.values())

    def batches(self, rows: int) -> Iterator[slice]:
        size = BATCH_CELLS // (len(self.names) + len(self.fields))
        return (slice(first, first + size) for first in range(0, max(rows, 1), size))

    def values(self, frame: pl.DataFrame) -> np.ndarray:
        """A count that has no column is 0 where its source is present. One that is new counts as having no value."""
        values, given = np.full((len(frame), len(self.names) + len(self.fields)), np.nan, order="F"), set(frame.columns)
        for place, name in enumerate(self.names):
            if name in given:
                values[:, place] = numbers(frame[name]).to_numpy()
        present = self.present(values)
        for place, name in enumerate(self.names):
            if name not in given and self.columns[place].is_tally:
                values[present[:, place], place] = 0
        new = {name: own for name, own in fused_columns(frame.columns).items() if own.is_tally}
        for name in self.names:
            new.pop(name, None)
        for own in self.fields:
            *named, rest = own["columns"]
            if not own["is_tied"]:
                values[present[:, named[0]], rest] = 0
                continue
            left = values[:, own["total"]] - values[:, named].sum(axis=1)
            others = [
                numbers(frame[name]).to_numpy()
                for name, column in new.items()
                if column[:2] == self.columns[named[0]][:2]
            ]
            unnamed = np.nansum([np.zeros(len(frame)), *others], axis=0) if own["is_whole"] else np.nan
            values[:, rest] = np.where(present[:, named[0]], np.where(np.isnan(left), unnamed, left.clip(0)), np.nan)
            counts = values[:, own["columns"]]
            spent = (np.nansum(counts, axis=1) >= values[:, own["total"]])[:, None]
            values[:, own["columns"]] = np.where(np.isnan(counts) & spent, 0, counts)
        return values

    def present(self, values: np.ndarray) -> np.ndarray:
        """For each named cell, whether its source has any cell in that row."""
        seen, (totals, own) = ~np.isnan(values[:, : len(self.names)]), np.unique(self.totals, return_inverse=True)
        return np.stack([seen[:, self.totals == total].any(axis=1) for total in totals], axis=1)[:, own]

    def completed(
        self, values: np.ndarray, guesses: np.ndarray, usual: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """The named columns of `values`, with guesses in their holes that have been made to keep the ties.

        Counts follow `usual` where a field's guesses are all 0. With `rng`, they are rounded at random.
        """
        free, width = np.isnan(values), len(self.names)
        made = np.where(free, guesses, values)
        named, loose = made[:, :width], free[:, :width]
        named[loose & self.is_count] = named[loose & self.is_count].round()
        for own in (own for own in self.fields if own["is_tied"]):
            total, counts = own["total"], values[:, own["columns"]]
            least = np.where(np.isnan(counts).all(axis=1), np.nan, np.nansum(counts, axis=1))
            floor = np.where(np.isnan(counts).any(axis=1), np.fmax(made[:, total], least), least)
            made[:, total] = np.where(free[:, total], floor, made[:, total])
        for own in self.fields:
            rows = np.flatnonzero(free[:, own["columns"]].any(axis=1) & ~np.isnan(made[:, own["total"]]))
            cells = np.ix_(rows, own["columns"])
            weights, fallback = (np.where(free[cells], np.nan_to_num(some[cells]), 0) for some in (guesses, usual))
            left = (
                made[rows, own["total"]] - np.nansum(values[cells], axis=1) if own["is_tied"] else weights.sum(axis=1)
            )
            for other in (fallback, free[cells]):
                weights = np.where(weights.any(axis=1, keepdims=True), weights, other)
            made[cells] = np.where(free[cells], apportioned(left.round().clip(0), weights, rng), values[cells])
        records = made[:, self.totals]
        for small, large, _ in self.orders:
            wrong = free[:, large] & (values[:, small] > made[:, large]) & (large != self.totals[large])
            made[wrong, large] = made[wrong, small]
        for small, large, most in self.orders:
            wrong = (made[:, small] > made[:, large]) | ((records[:, small] <= most) & ~np.isnan(made[:, large]))
            made[wrong & free[:, small], small] = made[wrong & free[:, small], large]
        idle = loose & (records == 0) & ~np.isin(np.arange(width), self.outside)
        named[idle] = 0
        named[(loose & np.isnan(records)) | (idle & self.needs_records)] = np.nan
        return named


def apportioned(totals: np.ndarray, weights: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """Whole numbers that add up to each row's total, each less than 1 from its share of the row's weights."""
    shares = totals[:, None] * (weights / weights.sum(axis=1, keepdims=True))
    counts = np.floor(shares)
    left, parts = (totals - counts.sum(axis=1)).round()[:, None], shares - counts
    if rng is None:
        return counts + ((-parts).argsort(axis=1, kind="stable").argsort(axis=1) < left)
    ends = parts.cumsum(axis=1)
    reached = np.floor(ends / ends[:, -1:].clip(1e-300) * left + rng.uniform(1e-6, 1 - 1e-6, left.shape))
    return counts + np.diff(reached, axis=1, prepend=0)


def numbers(column: pl.Series) -> pl.Series:
    if column.count() and not column.dtype.is_numeric():
        raise InputError(f"column {column.name!r} of a fused table holds {column.dtype}; convert it to numbers")
    column = column.cast(pl.Float64, strict=False)
    return column if (finite := column.is_finite()).all() else column.set(~finite.fill_null(False), None)


def _orders(frame: pl.DataFrame, parsed: dict[str, Column]) -> Iterator[tuple[str, str, int]]:
    """Among one field's statistics, which follow its source's `records` in the frame. The larger ones come first."""
    records, *own = frame.get_columns()
    ranks = (*STATISTICS[2:], "sum", "distinct")
    own.sort(key=lambda column: -ranks.index(parsed[column.name].statistic or ""))
    pairs = [(small, records) for small in own if parsed[small.name].statistic == "distinct"]
    own = [column for column in own if parsed[column.name].statistic != "distinct"]
    pairs += [(small, large) for place, small in enumerate(own) for large in own[:place]]
    for small, large in pairs:
        if (small <= large).any() and not (small > large).any():
            differ = records.filter((small != large).fill_null(False)).drop_nulls().to_numpy()
            yield small.name, large.name, int(differ.min() - 1) if len(differ) else 2**62
