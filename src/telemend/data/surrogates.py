"""Made-up values for identifiers and free text, which recur as the real ones do and equal none of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

COMMONEST = 1000
ROOM = 10**8  # for made-up numbers; no sample has as many rows
WORD = "synthetic-"
IPV4 = r"^(?:\d{1,3}\.){3}\d{1,3}$"
RESERVED = 240  # no address from 240.0.0.0 up is routed


@dataclass(frozen=True)
class Surrogates:
    """All that is kept of a column.

    Attributes:
        shares: Those of the commonest values that recur.
        tail: The share and the number of the other values that recur. The rest occur once.
        prefix: What a made-up text starts with, or the first byte of a made-up address.
        first: Made-up numbers count up from here.
        turn: A chunk's number, and how many chunks the sample has. They take turns at the values that occur once.
    """

    shares: list[float]
    tail: tuple[float, int]
    prefix: str | int
    first: int
    turn: tuple[int, int] = (0, 1)

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        """None for a column that is empty, or of a type that has no made-up form."""
        seen, prefix, first = column.drop_nulls(), WORD, 1
        if seen.is_empty() or not (seen.dtype.is_numeric() or seen.dtype in (pl.String, pl.Categorical)):
            return None
        counts = np.sort(seen.unique_counts().to_numpy())[::-1]
        shares = counts[counts > 1] / len(seen)
        kept = shares[:COMMONEST].tolist(), (float(shares[COMMONEST:].sum()), len(shares[COMMONEST:]))
        if seen.dtype.is_numeric():
            return cls(*kept, prefix, free_range(seen, [seen.dtype])[0])
        text = seen.cast(pl.String)
        if text.head(1000).str.contains(IPV4).all():
            for byte in range(RESERVED, 255):
                if not text.str.starts_with(f"{byte}.").any():
                    return cls(*kept, byte, first)
        while text.str.starts_with(prefix).any():
            prefix += WORD
        return cls(*kept, prefix, first)

    def draw(self, n: int, dtype: pl.DataType, rng: np.random.Generator) -> pl.Series:
        """A number that does not fit the dtype is null."""
        (tail, others), common = self.tail, len(self.shares)
        numbers = np.searchsorted(np.cumsum([*self.shares, tail]), rng.random(n), side="right")
        single = numbers > common
        numbers = np.where(numbers == common, common + rng.integers(max(others, 1), size=n), numbers)
        numbers[single] = common + others + self.turn[0] + self.turn[1] * np.arange(single.sum())
        made = pl.lit(pl.Series(numbers)).cast(pl.Int128) + self.first
        if isinstance(self.prefix, int):
            made = pl.format(f"{self.prefix}.{{}}.{{}}.{{}}", made // 2**16 % 256, made // 256 % 256, made % 256)
        elif not dtype.is_numeric():
            made = self.prefix + made.cast(pl.String)
        return pl.select(made.cast(dtype, strict=False)).to_series()


def free_range(real: pl.Series, dtypes: Iterable[pl.DataType], least: int = 0) -> list[int]:
    """The start and size of the first roomy gap between real numbers that all these dtypes can hold.

    Both are round, so that they give no real number away. The gap lies above `least` if some real number does.
    """
    values, largest = real.cast(pl.Int128, strict=False).drop_nulls(), min(map(_largest, dtypes))
    ends = pl.Series([least if largest > least and (values > least).any() else 0, largest], dtype=pl.Int128)
    edges = pl.concat([values.filter(values.is_between(*ends)), ends]).sort()
    gaps = edges.diff()[1:].clip(None, ROOM)
    at = int(gaps.arg_max() or 0)
    step = 10 ** min(max(len(str(gaps[at])) - 2, 0), 5)
    start = (edges[at] // step + 1) * step
    return [start, max(min(edges[at + 1] - start, ROOM) // step * step, 0)]


def _largest(dtype: pl.DataType) -> int:
    if dtype.is_integer():
        return int(pl.select(dtype.max()).item())  # type: ignore[attr-defined]
    return 2**24 if dtype == pl.Float32 else 2**53
