"""Which columns and values a sample may repeat, where the types that serve detection would mislead."""

from collections.abc import Iterable
from dataclasses import asdict, replace

import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.surrogates import WORD, Surrogates
from telemend.data.table import Table
from telemend.data.table_codec import MOST_LEVELS
from telemend.data.table_types import names_owners
from telemend.formats.table_roles import class_columns

ADDRESS = r"(?i)(?:^|[^\w./])(?:\d{1,3}\.){3}\d{1,3}\b|\b(?:[0-9a-f]{1,4}:){5}|\b[0-9a-f]{4}::|[0-9a-f-]{32}"
PARTICULAR = r"(?i)(?:\S\s+\S+){3}|\d{5}|[/\\][\w.-]+[/\\]"  # a sentence, a serial number or a path
FEWEST_ONE_OFFS = 12  # fewer are rare categories
ADDRESS_ROOM = 10**6


def disguised(table: Table) -> Table:
    """With private values made up. A second label, which detection must not see, becomes a category."""
    table = without_owners(table)
    masked = (
        pl.col(own.name)
        .cast(pl.String)
        .replace(own, [f"{WORD}{number + 1}" for number in range(len(own))])
        .cast(table.frame[own.name].dtype)
        for own in private_levels(table)
    )
    other = table.with_frame(table.frame.with_columns(masked))
    other.types = table.types | dict.fromkeys(_second_labels(table), "categorical")
    return other


def stand_ins(columns: Iterable[pl.Series]) -> dict[str, dict]:
    """The `Surrogates` of each. Columns of addresses count from different starts, or hosts would talk to themselves."""
    found, start = {}, 0
    for column in columns:
        if made := Surrogates.fit(column):
            if not column.dtype.is_numeric() and column.drop_nulls().head(1).cast(pl.String).str.contains(ADDRESS)[0]:
                made, start = replace(made, first=made.first + start), start + ADDRESS_ROOM
            found[column.name] = asdict(made)
    return found


def without_owners(table: Table) -> Table:
    """People and hosts become identifiers."""
    other, texts = table.with_frame(table.frame), _inferred_texts(table)
    other.types = table.types | {own.name: "id" for own in texts if names_owners(own.unique(maintain_order=True))}
    return other


def private_levels(table: Table) -> list[pl.Series]:
    """A column that is mostly `-` or `ok` is a category, and yet its other values may be addresses or free text."""
    found = []
    for column in _inferred_texts(table):
        levels, counts = column.drop_nulls().cast(pl.String).rename("level").value_counts().sort("level")
        one_offs = (counts == 1) & levels.str.contains(PARTICULAR)
        private = levels.str.contains(ADDRESS) | (one_offs & (one_offs.sum() >= FEWEST_ONE_OFFS))
        found += [levels.filter(private).rename(column.name)] * private.any()
    return found


def _inferred_texts(table: Table) -> list[pl.Series]:
    inferred = (table.frame[name] for name in table.features if name not in table.typed)
    return [own for own in inferred if own.dtype in (pl.String, pl.Categorical)]


def _second_labels(table: Table) -> list[str]:
    """Such as the kind of attack, beside a label of 0 and 1."""
    columns = (table.frame[name] for name in class_columns(table.frame.columns) if table.types.get(name) == "id")
    most = min(MOST_LEVELS, len(table) // 2)
    return [own.name for own in columns if is_nameable(own.dtype) and own.n_unique() <= most]
