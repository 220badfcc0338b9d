"""One name for each entity, whatever each source calls it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from telemend.support.errors import InputError, unknown

WHOLE, NAMELESS = "(all)", "(unknown)"  # the entity of a source without `by`, and of a record without a name
Aliases = Mapping[Any, Any]  # alias to name, or source to such a mapping


def spelled(values: pl.Series) -> pl.Series:
    """Values as text, with 3.0 as 3: whole numbers become floats wherever one is missing."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def coded(column: pl.Series) -> tuple[list[str], np.ndarray]:
    """The names in a column, and each row's place among them."""
    values = column.unique().drop_nulls()
    if column.dtype == pl.String:
        codes = column.cast(pl.Enum(values)).to_physical().cast(pl.Int32)
    else:
        codes = column.replace_strict(values, np.arange(len(values)), default=None, return_dtype=pl.Int32)
    names = spelled(values).fill_null(NAMELESS).to_list() + [NAMELESS] * column.has_nulls()
    return names, codes.fill_null(len(values)).to_numpy()


def aliases_by_source(entities: Aliases, sources: Iterable[str]) -> dict[str, dict[str, str]]:
    if not isinstance(entities, Mapping):
        raise InputError("entities maps each alias to its name, as in {'10.0.0.5': 'web1'}; give a dict")
    shared = {str(alias): str(name) for alias, name in entities.items() if not isinstance(name, Mapping)}
    tables = {source: dict(shared) for source in sources}
    for source, own in entities.items():
        if isinstance(own, Mapping):
            if source not in tables:
                raise unknown("source", source, tables)
            tables[source] |= {str(alias): str(name) for alias, name in own.items()}
    return tables


def matches(names: list[set[str]]) -> dict[str, str]:
    """The plainest spelling of each name that the sources spell in several ways.

    Names stay apart if one source uses both, or if their domains differ.
    """
    found: dict[str, str] = {}
    if sum(map(bool, names)) < 2:
        return found
    keys: tuple[Callable[[str], str], ...] = (str.lower, _host, _short)
    for key in keys:
        groups = defaultdict(set)
        keyed = {name: key(name) for name in set().union(*names)}
        for name, shared in keyed.items():
            groups[shared].add(name)
        crowded = {shared for own in names for shared, count in Counter(map(keyed.get, own)).items() if count > 1}
        for shared in groups.keys() - crowded:
            if len(group := groups[shared]) > 1 and len({_host(name) for name in group} - {shared}) <= 1:
                bare = [name for name in group if name.lower() == shared]
                found |= dict.fromkeys(group, max(bare, default=shared))
    return {name: plain for name, plain in found.items() if name != plain}


def respelled(names: list[str], known: Iterable[str]) -> list[str]:
    """The names, as the known ones that they match are spelled."""
    same = matches([known := set(known), set(names)])
    plain = {same[name]: name for name in known if name in same}
    return [plain.get(shared := same.get(name, name), shared) for name in names]


def _host(name: str) -> str:
    """Without a port. The end of a bare IPv6 or MAC address is none."""
    found = re.fullmatch(r"\[(.+)\](?::\d{1,5})?|([^:]+):\d{1,5}", name)
    return (found[1] or found[2] if found else name).lower()


def _short(name: str) -> str:
    """Without a domain either."""
    found = re.fullmatch(r"([\w-]+)(?:\.[\w-]+)*\.[a-z]{2,}\.?", host := _host(name))
    return found[1] if found else host
