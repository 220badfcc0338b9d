"""The way back from a fused row to its records."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Trail:
    """
    Attributes:
        sources: Each source's records, and the fused row of each.
        rows: The number that each present row had when it was fused.
        notes: What fusing chose.
    """

    sources: dict[str, tuple[pl.DataFrame, np.ndarray]]
    rows: np.ndarray
    notes: tuple[str, ...]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def records(self, row: int) -> dict[str, pl.DataFrame]:
        return {name: frame[np.flatnonzero(rows == self.rows[row])] for name, (frame, rows) in self.sources.items()}
