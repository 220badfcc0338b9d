"""The columns that models read but never write: text, addresses and hashes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.identifiers import IdentifierCode
from telemend.data.table import Table
from telemend.support.errors import InputError, listing, warn

if TYPE_CHECKING:
    from telemend.data.text_code import TextCode

MOST_TEXTS, FEWEST_TOPICS = 12, 2


@dataclass(frozen=True)
class Extras:
    """The fields of each column's `TextCode` or `IdentifierCode`, and the name of the sentence `encoder`, if any."""

    texts: dict[str, dict[str, Any]] = field(default_factory=dict)
    identifiers: dict[str, dict[str, Any]] = field(default_factory=dict)
    encoder: str | None = None

    @classmethod
    def fit(cls, table: Table, rows: np.ndarray, topics: int, encoder: str | None, numbers: bool = True) -> Self:
        """From these `rows` alone, since others must look as new as later data will. Text columns share `topics`."""
        names = table.texts
        if len(names) > MOST_TEXTS:
            warn(
                f"only {MOST_TEXTS} columns of text are modelled, so these are left out: {listing(names[MOST_TEXTS:])}"
            )
        each = max(topics // max(len(names), 1), FEWEST_TOPICS)
        texts = {name: _text_code().fit(table.frame[name][rows], each, encoder, numbers) for name in names[:MOST_TEXTS]}
        names = [name for name, kind in table.types.items() if kind == "id" and name not in table.withheld]
        spelled = (table.frame[name] for name in names if table.frame[name].dtype in (pl.String, pl.Categorical))
        identifiers = {own.name: IdentifierCode.fit(own[rows]) for own in spelled}
        return cls(_fields(texts), _fields(identifiers), encoder)

    @cached_property
    def codes(self) -> dict[str, Any]:
        identifiers = {name: IdentifierCode(**own) for name, own in self.identifiers.items()}
        return identifiers | {name: _text_code()(**own) for name, own in self.texts.items()}

    @cached_property
    def columns(self) -> list[tuple[str, str, int]]:
        """For each derived column: the column that it comes from, its type, and its number of codes."""
        return [(name, kind, size) for name, code in self.codes.items() for kind, size in code.kinds]

    def check(self, frame: pl.DataFrame) -> None:
        for column in (own for own in frame if own.name in self.codes and not is_nameable(own.dtype)):
            raise InputError(f"column {column.name!r} held text in training, and holds {column.dtype} here; convert it")

    def values(self, frame: pl.DataFrame) -> np.ndarray:
        parts = [code.values(_column(frame, name), self.encoder) for name, code in self.codes.items()]
        return np.hstack([np.empty((len(frame), 0)), *parts])

    def vectors(self, frame: pl.DataFrame) -> list[Any]:
        """For each text column, a sparse matrix of all that is read in it."""
        return [self.codes[name].vectors(_column(frame, name), self.encoder) for name in self.texts]


def _fields(codes: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: vars(code) for name, code in codes.items() if code}


def _column(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame[name] if name in frame.columns else pl.Series(name, dtype=pl.String).clear(len(frame))


def _text_code() -> "type[TextCode]":
    from telemend.data.text_code import TextCode  # it brings in Numba, which other tables do without

    return TextCode
