"""A fused table as the few columns that a model sees: scores against each entity's own usual values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion.columns import ENTITY, Column, fused_columns
from telemend.data.table import Table
from telemend.tasks.fusion import margins
from telemend.tasks.fusion.sums import Sums

MOST_SLOTS = 96  # of all fields together
OWNER = "telemend: entity"


@dataclass(frozen=True)
class Profiles:
    """An entity uses few of a field's values. So a field has slots: one for its commonest value, one for the next, and
    so on, and a last one for all the rest, which share it as they usually do.

    Attributes:
        slots: How many each field has.
        usual: The mean of each column of `sums`, as (entity, column).
        knots: The quantiles of each plain column and slot, as `margins` has them.
    """

    sums: Sums = field(default_factory=Sums)
    slots: list[int] = field(default_factory=list)
    usual: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    knots: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0)))

    @classmethod
    def fit(cls, frame: pl.DataFrame, owners: np.ndarray, like: Self | None = None) -> Self:
        """For entities numbered from 0. `like` are profiles whose columns these are to share."""
        sums, entities = like.sums if like else Sums.fit(frame), owners.max() + 1
        totals, sizes = np.zeros((2, entities, len(sums.names) + len(sums.fields)))
        for rows in sums.batches(len(frame)):
            for place, column in enumerate(sums.values(frame[rows]).T):
                totals[:, place] += np.bincount(owners[rows], np.nan_to_num(column), entities)
                sizes[:, place] += np.bincount(owners[rows], ~np.isnan(column), entities)
        usual = (totals / sizes.clip(1)).astype(np.float32)
        used = np.array([(usual[:, own["columns"]] > 0).sum(axis=1).max() for own in sums.fields], int).clip(1)
        most = max(size for size in range(1, MOST_SLOTS + 1) if size == 1 or used.clip(max=size).sum() <= MOST_SLOTS)
        own = cls(sums, like.slots if like else used.clip(max=most).tolist(), usual)
        count = like.knots.shape[2] if like else None
        return replace(own, knots=margins.knots_of(own.slotted(frame, owners), owners, entities, count))

    @cached_property
    def _leaders(self) -> list[np.ndarray]:
        """For each field, the column of each slot but the last, as (entity, slot)."""
        columns = (np.array(own["columns"]) for own in self.sums.fields)
        return [
            own[(-self.usual[:, own]).argsort(axis=1, kind="stable")[:, : slots - 1]]
            for own, slots in zip(columns, self.slots, strict=True)
        ]

    @cached_property
    def columns(self) -> list[Column]:
        """Those that a model sees."""
        columns = [self.sums.columns[place] for place in self.sums.plain]
        for own, slots in zip(self.sums.fields, self.slots, strict=True):
            columns += [self.sums.columns[own["columns"][0]]._replace(value=f"#{slot + 1}") for slot in range(slots)]
        return columns

    def slotted(self, frame: pl.DataFrame, owners: np.ndarray) -> np.ndarray:
        slotted = np.empty((len(frame), len(self.columns)), order="F")
        for rows in self.sums.batches(len(frame)):
            values = self.sums.values(frame[rows])
            parts = [values[:, self.sums.plain]]
            for own, leaders in zip(self.sums.fields, self._leaders, strict=True):
                leading = np.take_along_axis(values, leaders[owners[rows]], axis=1)
                total = values[:, own["total"]] if own["is_tied"] else values[:, own["columns"]].sum(axis=1)
                parts += [leading, (total - leading.sum(axis=1)).clip(0)[:, None]]
            slotted[rows] = np.hstack(parts)
        return slotted

    def scores(self, frame: pl.DataFrame, owners: np.ndarray, settled: bool = False) -> pl.DataFrame:
        """If `settled`, a column in which the entity never varies is 0 in its holes too, since it needs no guess."""
        scores = margins.scores_of(self.slotted(frame, owners), owners, self.knots)
        if settled:
            scores[~(self.knots[..., 0] < self.knots[..., -1]).T[owners]] = 0
        return pl.DataFrame(
            [pl.Series(own.name, some, nan_to_null=True) for own, some in zip(self.columns, scores.T, strict=True)]
        )

    def guesses(self, scores: pl.DataFrame, owners: np.ndarray) -> np.ndarray:
        """Back to the columns of `sums`, whose ties these do not keep yet. NaN where the entity never had a value."""
        slotted = margins.values_of(scores[[own.name for own in self.columns]].to_numpy(), owners, self.knots)
        guesses, first = np.zeros((len(owners), self.usual.shape[1])), len(self.sums.plain)
        guesses[:, self.sums.plain], rows = slotted[:, :first], np.arange(len(owners))[:, None]
        for own, leaders, slots in zip(self.sums.fields, self._leaders, self.slots, strict=True):
            guesses[:, own["columns"]] = self.usual[:, own["columns"]][owners]
            guesses[rows, leaders[owners]] = 0
            rest, last = guesses[:, own["columns"]], first + slots - 1
            guesses[:, own["columns"]] = rest / rest.sum(axis=1, keepdims=True).clip(1e-30) * slotted[:, last, None]
            guesses[rows, leaders[owners]], first = slotted[:, first:last], last + 1
        return guesses


def entities(table: Table) -> pl.Series:
    """Each row's entity, as text."""
    name = table.by or ENTITY
    column = table.frame[name] if name in table.frame.columns else pl.Series(dtype=pl.String).clear(len(table))
    return column.cast(pl.String).fill_null("").alias(ENTITY)


def numbered_by(names: pl.Series, known: list[str]) -> np.ndarray:
    return names.cast(pl.Enum(known)).to_physical().to_numpy().astype(int)


def modelled(table: Table, scores: pl.DataFrame, owners: pl.Series, without: list[str]) -> Table:
    """The table that a model sees: the scores, the entity's number, and any columns that are not of a source."""
    others = table.frame.drop(*fused_columns(table.frame.columns), *without, strict=False)
    inner = table.with_frame(scores.with_columns(*others, owners.alias(OWNER)))
    inner.time, inner.by = (name if name in others.columns else None for name in (table.time, table.by))
    types = {name: kind for name, kind in table.types.items() if name in others.columns}
    inner.types = dict.fromkeys(scores.columns, "real") | types | {OWNER: "categorical"}
    inner.typed = table.typed.intersection(types) | {*scores.columns, OWNER}
    return inner
