"""Fitting and sampling, for a Table."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.records import Records
from telemend.data.surrogates import Surrogates
from telemend.data.table import Table
from telemend.data.table_codec import TableCodec
from telemend.formats.table_roles import class_columns
from telemend.models.base import Model
from telemend.support.errors import InputError, listing, unknown
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks.given import given_value
from telemend.tasks.rows import extremes
from telemend.tasks.rows.blanks import Blanks
from telemend.tasks.rows.disguises import disguised, stand_ins
from telemend.tasks.rows.moments import Moments
from telemend.tasks.rows.rules import Rules
from telemend.tasks.table import batches
from telemend.tasks.table.learner import Learner, groups_of, taught, training_rows

HELPER = "telemend: "  # starts the names of the columns that only models see
LEVEL_ROWS = 30  # of a long table, the rows that each level is sure to keep
TRIES, TRIED_ROWS = 8, 2000  # rounds of drawing for one batch; the fewest rows in a round that follows a failure


@dataclass(frozen=True)
class Sampler(Learner):
    """The model draws numbers and categories. The rest of a valid row is seen to here."""

    blanks: Blanks = field(default_factory=Blanks)
    moments: Moments = field(default_factory=Moments)
    rules: Rules = field(default_factory=Rules)
    surrogates: dict[str, dict] = field(default_factory=dict)
    ends: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def fit(cls, table: Table, model: Model, run: Run) -> tuple[Self, Model]:
        sampler, records = cls.of(table, model, run.rng())
        return sampler, model.fitted(records, run)

    @classmethod
    def of(
        cls,
        table: Table,
        model: Model,
        rng: np.random.Generator,
        rows: np.ndarray | None = None,
        loose: Sequence[str] = (),
    ) -> tuple[Self, Records]:
        """With the records that the model is to learn from: these `rows`, or else a sample of a long table.

        The caller sees to the nulls of the `loose` columns.
        """
        table = disguised(table)
        drawn = [*table.features, *filter(None, [table.label])]
        moments = Moments.fit(table.frame.drop(drawn), table.time, HELPER)
        blanks = Blanks.fit(table.frame, HELPER, [*drawn, *moments.columns] if model.draws_holes else list(loose))
        others = (own for own in table.frame if own.name not in (*drawn, *moments.columns))
        surrogates = stand_ins(others)

        table = _extended(table, blanks, moments)
        codec = TableCodec.fit(table, with_label=True, by_chance=True)
        rows = _training_rows(codec, table.frame, rng) if rows is None else rows
        records = taught(codec, table, rows, groups_of(table))
        singles = np.array([table.frame[name].dtype == pl.Float32 for name in codec.types])
        rules, ends = Rules.fit(records, singles, rng), extremes.find(codec, table.frame)
        return cls(codec, blanks, moments, rules, surrogates, ends), records

    @property
    def width(self) -> int:
        return self.codec.levels.width

    def prepared(self, table: Table) -> Table:
        return super().prepared(_extended(table, self.blanks, self.moments))

    def sample(self, model: Model, n: int, given: Mapping[str, Any], rng: np.random.Generator) -> Table:
        frame = self.finished(self.drawn(model, n, given, rng), given, rng)
        time, by, label, unit = (self.codec.roles[role] for role in ("time", "by", "label", "time_unit"))
        frame = frame.sort(time, maintain_order=True, nulls_last=True) if time else frame
        roles = (time, by, label, *(own for own in class_columns(frame.columns) if own in self.codec.coded))
        types = {name: self.codec.types.get(name, "id") for name in frame.columns if name not in roles}
        return Table(frame, types=types, time=time, by=by, label=label, time_unit=unit)

    def drawn(self, model: Model, n: int, given: Mapping[str, Any], rng: np.random.Generator) -> pl.DataFrame:
        """The model's part of `n` rows, with the helpers' columns."""
        codec, fixed, parts = self.codec, self._fixed(given), []
        asked, size = codec.encode(codec.levels.clear(1).with_columns(fixed)), batches.size_of(codec)
        for first in progress(range(0, n, size), "Drawing"):
            rows = self._valid(model, asked, min(size, n - first), rng)
            columns = (pair for pair in zip(codec.types, rows.T, strict=True) if pair[0] not in given)
            parts.append(codec.levels.clear(len(rows)).with_columns(codec.decode(*own, rng) for own in columns))
        frame = extremes.restored(pl.concat(parts), self.ends, codec)
        return frame.with_columns(own.new_from_index(0, n) for own in fixed)

    def finished(self, frame: pl.DataFrame, given: Container[str], rng: np.random.Generator) -> pl.DataFrame:
        """With identifiers, times and blanks."""
        frame = frame.with_columns(
            Surrogates(**own).draw(len(frame), frame[name].dtype, rng).alias(name)
            for name, own in self.surrogates.items()
        )
        blanks = Blanks({name: helper for name, helper in self.blanks.helpers.items() if name not in given})
        return blanks.restored(self.moments.restored(frame, rng)).drop(self._helpers)

    @property
    def _helpers(self) -> set[str]:
        return {*self.blanks.helpers.values(), *(own["helper"] for own in self.moments.columns.values())}

    def _fixed(self, given: Mapping[str, Any]) -> list[pl.Series]:
        """The given values in their columns' dtypes, and with them that those cells are not blank."""
        codec, fixed = self.codec, {}
        for name, value in given.items():
            if name in self.surrogates:
                raise InputError(
                    f"{name!r} holds identifiers or text, which are made up; make it categorical to give it"
                )
            if name not in codec.types or name in self._helpers:
                raise unknown("number or category column to fix", name, set(codec.types) - self._helpers)
            fixed[name] = given_value(codec.levels[name].drop_nulls(), codec.types[name], value).head(1)
            if helper := self.blanks.helpers.get(name):
                fixed[helper] = pl.Series(helper, [0], pl.Int8)
        return list(fixed.values())

    def _valid(self, model: Model, asked: Records, n: int, rng: np.random.Generator) -> np.ndarray:
        """Rows that break a rule are mended, and those that cannot be are drawn again, a few times at most."""
        fixed, kept, found, tried, faults = ~np.isnan(asked.values[0]), [], 0, 0, Counter[tuple[int, ...]]()
        for _ in range(TRIES):
            count = int(min(1.2 * (n - found) * (tried + 1) / (found + 1) + 20, max(4 * n, TRIED_ROWS))) if tried else n
            rows = model.generate(replace(asked, values=asked.values.repeat(count, axis=0)), rng)
            rows = np.asfortranarray(np.where(fixed, asked.values, rows))
            self.rules.settle(rows, fixed)
            self.rules.pin(rows, fixed, self._hidable)  # a cell that will be blank decides nothing
            self._hide(rows)
            self.rules.pin(rows, fixed)
            wrong = self._hide(rows)
            self.rules.mend(rows, fixed)
            for breaks, columns in self.rules.broken(rows, fixed):
                wrong |= breaks
                faults[tuple(columns)] += breaks.sum()
            kept.append(rows[~wrong])
            found, tried = found + len(kept[-1]), tried + count
            if found >= n:
                return np.concatenate(kept)[:n]
        names = listing(asked.names[own] for own in faults.most_common(1)[0][0])
        remedy = "give values that real rows could have" if fixed.any() else "train it longer, or use the model auto"
        raise InputError(f"too few rows of {model.name} keep to what holds for {names} in every real row; {remedy}")

    @cached_property
    def _hidable(self) -> dict[int, str]:
        """The helper of each column of the records that has one."""
        places = {name: place for place, name in enumerate(self.codec.types)}
        owners = {name: self.moments.columns.get(name, {"helper": name})["helper"] for name in self.blanks.helpers}
        return {places[own]: self.blanks.helpers[name] for name, own in owners.items() if own in places}

    def _hide(self, rows: np.ndarray) -> np.ndarray:
        """Empty the cells that are drawn blank. Gives the rows that lack a cell which is not."""
        names, lacking = list(self.codec.types), np.zeros(len(rows), bool)
        for column, helper in self._hidable.items():
            blank = self.codec.decode(helper, rows[:, names.index(helper)]).to_numpy() != 0
            lacking |= ~blank & np.isnan(rows[:, column])
            rows[blank, column] = np.nan
        return lacking


def _extended(table: Table, blanks: Blanks, moments: Moments) -> Table:
    """With the helpers' columns."""
    other = table.with_frame(blanks.added(moments.added(table.frame)))
    added = other.frame.columns[table.frame.width :]
    other.types = table.types | {name: "categorical" if name in blanks.helpers.values() else "real" for name in added}
    return other


def _training_rows(codec: TableCodec, frame: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(frame))
    if len(rows := training_rows(shuffled)) < len(frame):
        for name in codec.coded:
            codes = pl.Series("code", codec.codes(frame[name].gather(shuffled))).to_frame()
            rows = np.union1d(rows, shuffled[codes.select(pl.int_range(pl.len()).over("code") < LEVEL_ROWS)[:, 0]])
    return np.sort(rows)
