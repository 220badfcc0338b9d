"""Made-up values for identifiers and free text, which recur as the real ones do and equal none of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

COMMONEST = 1000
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
    """

    shares: list[float]
    tail: tuple[float, int]
    prefix: str | int
    first: int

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
            return cls(*kept, prefix, _free_number(seen))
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
        numbers[single] = common + others + np.arange(single.sum())
        made = pl.lit(pl.Series(numbers)).cast(pl.Int128) + self.first
        if isinstance(self.prefix, int):
            made = pl.format(f"{self.prefix}.{{}}.{{}}.{{}}", made // 2**16 % 256, made // 256 % 256, made % 256)
        elif not dtype.is_numeric():
            made = self.prefix + made.cast(pl.String)
        return pl.select(made.cast(dtype, strict=False)).to_series()


def _free_number(seen: pl.Series) -> int:
    """A round number with no real one just past it: above them all, or else at the start of the widest gap."""
    values = seen.cast(pl.Int128, strict=False).drop_nulls().unique().sort()
    top = pl.select(seen.dtype.max()).item() if seen.dtype.is_integer() else 2**53  # type: ignore[attr-defined]
    above = 10 ** len(str(max(values[-1], 1))) if len(values) else 1
    if 2 * above <= top or len(values) == 0:
        return above
    edges = pl.concat(
        [pl.Series([0], dtype=pl.Int128), values.filter(values.is_between(0, top)), pl.Series([top], dtype=pl.Int128)]
    )
    widest = int(edges.diff().arg_max() or 1)
    return edges[widest - 1] + (edges[widest] - edges[widest - 1]) // 4 + 1
