"""The rows of a fused table, and in which of them each source is present."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion import clock
from telemend.data.fusion.source import Source
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.data.timeline import seconds_of
from telemend.data.times import DAY

FEW_WINDOWS = 20  # fewer may all lie some multiple of their length apart
BUSY_RECORDS = 10  # in a window; by chance, none would then come once in 20,000 windows


@dataclass(frozen=True)
class Grid:
    """Only the cells that hold a record, so a gap in time costs nothing.

    Attributes:
        names: The entities, in order.
        cells: Each row's window times the number of entities, plus its entity; in order.
    """

    step: int
    names: list[str]
    first: int
    cells: np.ndarray

    @classmethod
    def place(cls, sources: list[Source], step: int) -> Self:
        """The grid of these sources. It sets their `rows`."""
        names = sorted({name for source in sources for name in source.names})
        first = min((int(source.windows.min()) for source in sources if len(source.windows)), default=0)
        grid = cls(step, names, first, np.empty(0, np.int64))
        own = [grid._cells(source.windows, grid.codes(source.names)[source.owners]) for source in sources]
        size = max(int(cells.max(initial=-1)) for cells in own) + 1
        if size <= 2 * sum(map(len, own)):  # a table to look rows up in is far quicker than sorting
            used = np.zeros(size, bool)
            for cells in own:
                used[cells] = True
            kept, numbers = np.flatnonzero(used), np.cumsum(used) - 1
            rows = [numbers[cells] for cells in own]
        else:
            kept = pl.concat([pl.Series(cells) for cells in own]).unique().sort().to_numpy()
            rows = [pl.Series(cells).replace_strict(kept, np.arange(len(kept))).to_numpy() for cells in own]
        for source, places in zip(sources, rows, strict=True):
            source.rows = places.astype(np.int64, copy=False)
        return cls(step, names, first, kept)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def windows(self) -> np.ndarray:
        return self.cells // max(len(self.names), 1) + self.first

    @cached_property
    def owners(self) -> np.ndarray:
        return self.cells % max(len(self.names), 1)

    def codes(self, names: list[str]) -> np.ndarray:
        """The place of each name among the entities, or -1."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places.get(name, -1) for name in names], np.int64)

    def find(self, windows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """The row of each window and entity, or -1."""
        cells = self._cells(windows, owners)
        rows = np.searchsorted(self.cells, cells).clip(max=len(self) - 1)
        return np.where((owners >= 0) & (self.cells[rows] == cells), rows, -1)

    def _cells(self, windows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return (windows - self.first) * len(self.names) + owners

    def presence(self, source: Source, records: np.ndarray, mentioned: np.ndarray) -> np.ndarray:
        """The rows in which the source would have shown a record, had there been one."""
        if not records.any():
            return np.zeros(len(self), bool)
        windows, held = self.windows, records > 0
        active, starts, owners = np.unique(windows[held], return_index=True, return_counts=True)
        watching = np.isin(windows, active)
        if not _is_busy(active, owners, np.add.reduceat(records[held], starts), isinstance(source.data, Series)):
            low, high = clock.usual_range(source.times, 30 * DAY * clock.MICRO)
            span = active[(active >= low // self.step) & (active <= high // self.step)]
            watching |= (windows >= span[0]) & (windows <= span[-1])
        return watching & np.isin(self.owners, mentioned)


def window_of(seconds: np.ndarray) -> float:
    """Windows are aligned, so their length divides every wait between them. 0 if there is only one."""
    return float(np.gcd.reduce(np.diff(np.unique(seconds) * 1000).round().astype(np.int64), initial=0)) / 1000


def known_window(table: Table) -> float:
    """In seconds; 0 if the table has too few to tell."""
    times = seconds_of(table)
    times = np.zeros(0) if times is None else np.unique(times[~np.isnan(times)])
    return window_of(times) if len(times) > FEW_WINDOWS else 0


def _is_busy(active: np.ndarray, owners: np.ndarray, records: np.ndarray, is_polled: bool) -> bool:
    """Whether silence of all entities at once means that the source was off. Lone bursts, as of alerts, do not."""
    is_steady = np.median(records) >= BUSY_RECORDS and np.sum(np.diff(active) == 1) >= len(active) / 3
    return bool(np.median(owners) >= 2 and (is_polled or is_steady))
