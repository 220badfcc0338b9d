"""Made-up names for the entities and addresses that a fused table's columns are called after."""

import re
from hashlib import sha256

import numpy as np
import polars as pl

from telemend.data.fusion.columns import ENTITY, fused_columns
from telemend.data.surrogates import WORD, Surrogates
from telemend.data.table import Table
from telemend.tasks.fusion.profiles import entities
from telemend.tasks.rows.disguises import ADDRESS

SHORTEST = 3  # characters; a shorter name, or a number, is no name where it stands among other words


def in_order(names: pl.Series) -> list[str]:
    """The same for any rows of the same entities, and unlike the order of their names."""
    return sorted(names.unique(), key=lambda name: sha256(name.encode()).digest())


def surrogates(table: Table) -> Surrogates | None:
    by = table.by or ENTITY
    return Surrogates.fit(table.frame[by].unique()) if by in table.frame.columns else None


def new_names(table: Table) -> dict[str, str]:
    """For the columns that name an entity or an address. An entity gets the name that a sample gives its likeness."""
    tallies = {name: own for name, own in fused_columns(table.frame.columns).items() if own.is_tally}
    if not tallies or not (called := surrogates(table)):
        return {}
    real, values = in_order(entities(table)), pl.Series([own.value for own in tallies.values()])
    made = dict(zip(real, called.draw(len(real), pl.String(), np.random.default_rng(0)), strict=True))
    words = [name for name in real if len(name) >= SHORTEST and not name.isdigit()]
    used = set(values.str.extract_many(words, overlapping=True).explode().drop_nulls() if words else ())
    word = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, sorted(used, key=len, reverse=True)))})(?![^\W_])")
    values = pl.Series(
        made[value] if own.is_link and value in made else word.sub(lambda found: found[0] and made[found[0]], value)
        for own, value in zip(tallies.values(), values, strict=True)
    )
    # Made-up addresses may stay.
    are_private = values.str.replace_all(rf"\b{called.prefix}(\.\d+){{3}}", "").str.contains(ADDRESS)
    values = values.scatter(places := are_private.arg_true(), f"{WORD}value-" + places.cast(pl.String))
    names = {name: own._replace(value=value).name for (name, own), value in zip(tallies.items(), values, strict=True)}
    return {name: new for name, new in names.items() if new != name}


def renamed(table: Table, names: dict[str, str]) -> Table:
    other = table.with_frame(table.frame.rename(names))
    other.types = {names.get(name, name): kind for name, kind in table.types.items()}
    return other
