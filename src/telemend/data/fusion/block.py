"""One source's columns in a fused table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion.columns import LINES, RECORDS, Column
from telemend.data.fusion.fields import CATEGORY, EVENT
from telemend.data.fusion.grid import Grid
from telemend.data.fusion.links import Links, links_of
from telemend.data.fusion.source import Source
from telemend.data.fusion.statistics import Summary
from telemend.data.fusion.tallies import Tally
from telemend.data.fusion.trail import lines_text
from telemend.support.errors import InputError, listing


@dataclass(frozen=True)
class Block:
    """Its size is known before any column is made."""

    source: Source
    records: np.ndarray
    tallies: list[Tally]
    summaries: list[Summary]
    links: Links

    @classmethod
    def describe(cls, source: Source, grid: Grid) -> Self:
        records, links = np.bincount(source.rows, minlength=len(grid)), links_of(source, grid)
        tallies = [
            Tally.count(source, name, source.rows, links.named.get(name, source.data.frame[name]))
            for name, kind in source.fields.items()
            if kind in (EVENT, CATEGORY)
        ]
        return cls(source, records, tallies + links.tallies, [Summary.of(source, records), *links.summaries], links)

    @property
    def width(self) -> int:
        """Without the tallies."""
        return 1 + bool(self.source.data.origin) + sum(summary.width for summary in self.summaries)

    def columns(self, grid: Grid, most: int) -> list[pl.Series]:
        """With at most this many values of a field."""
        source, height = self.source, len(grid)
        columns = [pl.Series(Column(source.name, RECORDS).name, self.records, pl.Int32)]
        columns += [column for tally in self.tallies for column in tally.columns(height, most)]
        columns += [column for summary in self.summaries for column in summary.columns(source.name, height)]
        if len({column.name for column in columns}) < len(columns):
            raise InputError(f"{source.name}: two columns' names differ only in '=' and '_'; rename one")
        present = grid.presence(source, self.records, np.r_[grid.codes(source.names), self.links.mentioned])
        if not present.all():
            columns = pl.DataFrame(columns).select(pl.when(pl.Series(present)).then(pl.all())).get_columns()
        if origin := source.data.origin:
            columns.append(lines_text(origin, source.rows, height).alias(Column(source.name, LINES).name))
        return columns

    def notes(self, most: int) -> list[str]:
        data = self.source.data
        used = {*self.source.fields, *(getattr(data, role) for role in data.roles)}
        unused = [name for name in data.frame.columns if name not in used]
        cut = [
            f"{tally.field!r} has many values, so all but {min(len(tally.kept), most)} are counted together"
            for tally in self.tallies
            if tally.is_cut(most)
        ]
        return [*self.links.notes, *cut, *[f"no column is made of {listing(unused)}"] * bool(unused)]
