"""The kinds of event in a column: names as they stand, or the templates of raw log lines."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from telemend.data import templates
from telemend.data.sequences import LOST
from telemend.support.errors import InputError

MOST_KINDS = 20_000
MOST_RARE_NAMES = 100  # short phrases that occur once; more are messages
LONGEST_NAME = 100  # characters
MOST_NAMES, SELDOM = 1000, 0.01  # of a fixed set of names: their number, and the share of events whose name is unique
_MESSAGES = r"(?i)(?:message|msg|log|body|line|text|content|payload)$"


@dataclass(frozen=True)
class Vocabulary:
    """Frozen once fitted.

    Attributes:
        kinds: One column with each kind of event, most frequent first.
        mined: Whether the kinds are templates, with `<*>` for their variable parts.
    """

    kinds: pl.DataFrame
    mined: bool = False

    @classmethod
    def fit(cls, column: pl.Series, *, exact: bool = False) -> Self:
        """With `exact`, long names that recur stay as they are, unless the column is called like one of messages."""
        if not column.count():
            raise InputError("every event is lost, so there is nothing to learn from; give recorded events")
        named, mined = (column.cast(pl.String), False) if exact and _are_names(column) else kinds_of(column)
        counted = tally(named)
        if len(counted) > MOST_KINDS:
            raise InputError(
                f"{column.name!r} has {len(counted):,} kinds of event, over the limit of {MOST_KINDS:,}; "
                "name the column of event names or log messages, not of ids or free text"
            )
        vocabulary = cls(counted.select("name"), mined)
        if mined:  # nearly always, the next thing asked for is these lines' codes
            vocabulary.__dict__["_fitted"] = _digest(column), cls(vocabulary.kinds).codes(named)
        return vocabulary

    @property
    def names(self) -> pl.Series:
        return self.kinds.to_series()

    def __len__(self) -> int:
        return len(self.kinds)

    def codes(self, column: pl.Series) -> np.ndarray:
        """Each event's place in `names`; `LOST` for a null, and `len(self)` for a kind that was never seen."""
        if not column.count():
            return np.full(len(column), LOST, np.int32)
        if self.mined:
            digest, codes = self.__dict__.get("_fitted", (None, None))
            if digest == _digest(column):
                return codes.copy()
            codes = templates.match(column.cast(pl.String).fill_null(""), self.names)
            return np.where(column.is_null().to_numpy(), LOST, codes).astype(np.int32)
        present, names = column.drop_nulls().unique(), self.names
        floats = [own.dtype.is_float() for own in (present, names) if own.dtype.is_numeric()]
        common = pl.Float64 if len(floats) == 2 and any(floats) else pl.String  # so that 3.0 is 3
        numbers = present.cast(common).replace_strict(names.cast(common), range(len(names)), default=len(names))
        return column.replace_strict(present, numbers, default=LOST, return_dtype=pl.Int32).to_numpy()


def kinds_of(column: pl.Series) -> tuple[pl.Series, bool]:
    """Each event's kind, and whether these are templates. An Enum holds names."""
    text = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    if column.dtype not in (pl.String, pl.Categorical) or not _are_lines(text.drop_nulls()):
        return text, False
    return text.clone().scatter(text.is_not_null().arg_true(), templates.mine(text.drop_nulls())), True


def tally(kinds: pl.Series) -> pl.DataFrame:
    """The `name` and `count` of each kind, most frequent first."""
    return kinds.drop_nulls().rename("name").value_counts().sort("count", "name", descending=[True, False])


def _are_names(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Categorical) or re.search(_MESSAGES, column.name):
        return False
    counts = column.drop_nulls().unique_counts()
    return len(counts) <= MOST_NAMES and (counts == 1).sum() <= SELDOM * column.count()


def _are_lines(text: pl.Series) -> bool:
    """Names are a word or two. Lines are sentences, or short phrases that seldom recur."""
    distinct = (hashes := text.hash()).n_unique()
    sample = text.filter(hashes % (distinct // 10_000 + 1) == 0).unique()
    sentences = sample.str.contains(r"\S\s+\S+\s+\S") | (sample.str.len_chars() > LONGEST_NAME)
    if len(sample) and 3 * sentences.sum() >= len(sample):
        return True
    return distinct > MOST_RARE_NAMES and text.filter(text.is_unique()).str.contains(r"\s").sum() > MOST_RARE_NAMES


def _digest(column: pl.Series) -> bytes:
    return sha256(column.hash().to_numpy().tobytes()).digest()
