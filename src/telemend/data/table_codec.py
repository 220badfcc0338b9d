"""Between a Table's frame and the records that models see."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data import restore
from telemend.data.columns import NUMERIC, is_nameable
from telemend.data.fusion.columns import fused_columns
from telemend.data.records import Records
from telemend.data.table import Table
from telemend.data.table_extras import Extras
from telemend.support.errors import InputError, listing, warn

MOST_COLUMNS = 2000
ALL_LEVELS, MOST_LEVELS = 64, 256  # past the first, only levels that recur get a code
MOST_DRAWN = 20_000
LARGEST = 1e150  # its square is still finite
FIELDS = "(fields)"  # the source of the columns that have no other


@dataclass(frozen=True)
class TableCodec:
    """What training fixed about a Table's columns.

    Attributes:
        types: The type of each column that models see.
        levels: Every column's dtype, and a discrete one's levels by code, then some of its rare ones, then nulls.
        coded: How many levels of each discrete column have a code of their own.
        ranges: Each numeric column's lowest and highest finite value.
        roles: The names of the `time`, `by` and `label` columns, and the `time_unit`.
        extras: What is derived from text, addresses and hashes. In records it follows the columns of `types`.
    """

    types: dict[str, str]
    levels: pl.DataFrame
    coded: dict[str, int]
    ranges: dict[str, list[float]]
    roles: dict[str, str | None]
    extras: Extras = field(default_factory=Extras)

    @classmethod
    def fit(
        cls,
        table: Table,
        with_label: bool = False,
        strict: bool = False,
        by_chance: bool = False,
        extras: Extras | None = None,
    ) -> Self:
        """With `strict`, a column that is mostly rare levels, such as a source port, codes only its common ones.

        With `by_chance`, rare levels are kept as often as they occur, to be drawn so, and no class is rare.
        """
        types = {name: table.types[name] for name in table.features}
        if with_label and table.label and is_nameable(table.frame[table.label].dtype):
            types[table.label] = "categorical"
        types = {name: kind for name, kind in types.items() if _present(table.frame[name]).len()}
        if not types and not (extras and extras.texts):
            raise InputError("no column holds numbers or categories; give some column a type, or choose other data")
        if len(types) > MOST_COLUMNS:
            raise InputError(f"there are {len(types):,} columns, over the limit of {MOST_COLUMNS:,}; leave some out")
        levels, coded, ranges = {own.name: own.clear() for own in table.frame}, {}, {}
        for name, kind in types.items():
            seen = _present(table.frame[name])
            if kind in NUMERIC:
                numbers = seen.cast(pl.Float64).to_numpy().clip(-LARGEST, LARGEST)
                ranges[name] = [float(numbers.min()), float(numbers.max())]
            elif name == table.label and by_chance and seen.n_unique() <= MOST_LEVELS:
                levels[name], coded[name] = (
                    _by_frequency(seen, strict, by_chance)[0].unique(maintain_order=True),
                    seen.n_unique(),
                )
            else:
                levels[name], coded[name] = (
                    _ordered(seen) if kind == "ordinal" else _by_frequency(seen, strict, by_chance)
                )
        height = max(map(len, levels.values()))
        frame = pl.DataFrame([own.extend_constant(None, height - len(own)) for own in levels.values()])
        roles = {role: getattr(table, role) for role in ("time", "by", "label", "time_unit")}
        return cls(types, frame, coded, ranges, roles, extras or Extras())

    @property
    def owners(self) -> list[str]:
        """The Table's column behind each column of the records."""
        return [*self.types, *(name for name, _, _ in self.extras.columns)]

    def by_owner(self, cells: np.ndarray) -> np.ndarray:
        """Sums over the derived columns of each column of the Table."""
        firsts = np.sort(np.unique(self.owners, return_index=True)[1])
        return np.add.reduceat(cells, firsts, axis=1) if self.extras.columns else cells

    def check(self, table: Table) -> None:
        """Once for later data, whose columns may differ from those of training."""
        needed = [*self.types, *self.extras.texts]
        absent = [name for name in needed if name not in table.frame.columns and name != self.roles["label"]]
        if len(absent) > len(needed) / 2:
            raise InputError(f"most columns of the training data are absent: {listing(absent)}; fit on data like this")
        if absent := absent + [name for name in self.extras.identifiers if name not in table.frame.columns]:
            warn(f"columns of the training data are absent, and count as empty: {listing(absent)}")
        if new := [name for name in table.features if name not in self.levels.columns]:
            warn(f"training never saw these columns, so they are left out: {listing(new)}")
        self.check_dtypes(table.frame)

    def check_dtypes(self, frame: pl.DataFrame) -> None:
        self.extras.check(frame)
        for column in (own for own in frame if own.name in self.types and own.count()):
            name, dtype = column.name, column.dtype
            if not (is_nameable(dtype) if name in self.coded else dtype.is_numeric() or dtype == pl.Boolean):
                held = "categories" if name in self.coded else "numbers"
                raise InputError(f"column {name!r} held {held} in training, and holds {dtype} here; convert it")

    def encode(self, frame: pl.DataFrame) -> Records:
        values = np.full((len(frame), len(self.owners)), np.nan, order="F")
        values[:, len(self.types) :] = self.extras.values(frame)
        for index, name in enumerate(self.types):
            if name in frame.columns and frame[name].count():
                values[:, index] = self.codes(frame[name]) if name in self.coded else self._numbers(frame[name])
        own = [(name, kind, self.coded.get(name, 0) + (kind == "categorical")) for name, kind in self.types.items()]
        names, kinds, sizes = zip(*own, *self.extras.columns, strict=True)
        return Records(values, names, kinds, sizes, sources=self._sources(), derived=len(self.extras.columns))

    def _sources(self) -> tuple[str, ...]:
        sources = {name: column.source for name, column in fused_columns(self.levels.columns).items()}
        sources |= {name: name for name in self.extras.texts}
        return tuple(sources.get(name, FIELDS) for name in self.owners) if sources else ()

    def decode(self, name: str, values: np.ndarray, rng: np.random.Generator | None = None) -> pl.Series:
        """In the column's dtype and within its range. With `rng`, the code for rare levels becomes one of them."""
        levels = self.levels[name].drop_nulls()
        if name in self.ranges:
            low, high = self.ranges[name]
            return restore.typed(values.clip(low, high), levels.dtype).alias(name)
        rare, spare = values >= self.coded[name], len(levels) - self.coded[name]
        drawn = self.coded[name] + rng.integers(spare, size=len(values)) if rng and spare else 0
        drawn = np.where(values >= self.coded[name] + 1, values - 1, drawn)  # from `exact_codes`
        return levels.gather(restore.typed(np.where(rare, drawn, values), pl.UInt32()))

    def exact_codes(self, column: pl.Series) -> np.ndarray:
        """Of categories. The rare levels that were kept get codes past the one that they share; other ones get NaN."""
        name, kept = column.name, self.levels[column.name].count()
        codes = replace(self, coded={name: kept}).codes(column)
        return np.where(codes == kept, np.nan, codes + (codes >= self.coded[name]))

    def _numbers(self, column: pl.Series) -> np.ndarray:
        """An infinity, such as the rate of a flow that took no time, is a value of its own past all the others."""
        numbers, edge = column.cast(pl.Float64).to_numpy(), 2 * max(map(abs, self.ranges[column.name])) + 1
        return np.where(np.isinf(numbers), np.copysign(edge, numbers), numbers).clip(-LARGEST, LARGEST)

    def codes(self, column: pl.Series) -> np.ndarray:
        name, count = column.name, self.coded[column.name]
        levels, column = self.levels[name].head(count), column.fill_nan(None) if column.dtype.is_float() else column
        is_number = levels.dtype.is_numeric() and column.dtype.is_numeric()
        if is_number and self.types[name] == "ordinal":
            return np.interp(column.cast(pl.Float64).to_numpy(), levels.cast(pl.Float64), np.arange(count)).round()
        if not (is_number and levels.dtype == column.dtype):
            loosely = any(own.dtype.is_numeric() or own.dtype == pl.Boolean for own in (levels, column))
            levels, column = spelled(levels, loosely), spelled(column, loosely)
        other, known = count if self.types[name] == "categorical" else None, levels.arg_unique()
        codes = column.replace_strict(levels.gather(known), known, default=other)
        return np.where(column.is_null().to_numpy(), np.nan, codes.cast(pl.Float64).to_numpy())


def spelled(column: pl.Series, loosely: bool) -> pl.Series:
    """As text. Loosely, 1, 1.0 and true are spelled alike, as two files of one source may differ so."""
    if not loosely:
        return column.cast(pl.String)
    text = column.cast(pl.String).str.to_lowercase().str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}")
    return text.replace({"true": "1", "false": "0"})


def _present(column: pl.Series) -> pl.Series:
    return column.filter(column.is_finite()) if column.dtype.is_float() else column.drop_nulls()


def _ordered(seen: pl.Series) -> tuple[pl.Series, int]:
    if seen.dtype in (pl.String, pl.Categorical):
        raise InputError(f"column {seen.name!r} is text, which has no order; make it an Enum, or categorical")
    levels = seen.unique().sort()
    if len(levels) > MOST_LEVELS:
        raise InputError(f"column {seen.name!r} has over {MOST_LEVELS} levels, too many for ordinal; make it real")
    return levels, len(levels)


def _by_frequency(seen: pl.Series, strict: bool, by_chance: bool) -> tuple[pl.Series, int]:
    counted = seen.rename("level").value_counts().sort("count", "level", descending=[True, False])
    levels, count = counted["level"].rename(seen.name), len(counted)
    if count > ALL_LEVELS:
        count = min(max(int((counted["count"] >= max(3, len(seen) / 2000)).sum()), 1), MOST_LEVELS)
        if strict and counted["count"][count:].sum() > len(seen) / 3:
            count = max(int((counted["count"] >= max(10, len(seen) / 100)).sum()), 1)
    rare = levels[count:].gather(np.arange(len(levels) - count).repeat(counted["count"][count:] if by_chance else 1))
    most = MOST_DRAWN if by_chance else MOST_LEVELS
    return pl.concat([levels[:count], rare.gather_every(len(rare) // most + 1)]), count
