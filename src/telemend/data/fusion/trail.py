"""The way back from a fused row to its records."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.origin import Origin


@dataclass(frozen=True)
class Trail:
    """What a fused table keeps in memory only.

    Attributes:
        sources: Each source's records, and the fused row of each.
        rows: The number that each present row had when it was fused.
        files: All that the sources were read from.
        notes: What fusing chose.
    """

    sources: dict[str, tuple[pl.DataFrame, np.ndarray]]
    rows: np.ndarray
    files: tuple[str, ...]
    notes: tuple[str, ...]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def records(self, row: int) -> dict[str, pl.DataFrame]:
        return {name: frame[np.flatnonzero(rows == self.rows[row])] for name, (frame, rows) in self.sources.items()}


def lines_text(origin: Origin, rows: np.ndarray, height: int) -> pl.Series:
    """For each fused row, such as `app.log:12-40`, or `app.log:12-40 (5 of them)` where others lie between."""
    first, last, count = pl.col("first"), pl.col("last"), pl.col("len")
    runs = origin.lines.with_columns(row=rows).group_by("row", "file")
    found = runs.agg(pl.len(), first=pl.min("line"), last=pl.max("line")).drop_nulls()
    text = pl.concat_str(
        pl.format("{}:{}", "file", first),
        pl.when(last > first).then(pl.format("-{}", last)),
        pl.when(last - first >= count).then(pl.format(" ({} of them)", count)),
        ignore_nulls=True,
    )
    texts = found.select("row", text=text).sort("text").group_by("row").agg(pl.col("text").str.join("; "))
    return pl.select(row=pl.int_range(height)).join(texts, on="row", how="left", maintain_order="left")["text"]
