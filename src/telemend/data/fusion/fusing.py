"""Several sources as one table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from telemend.data.fusion import clock, statistics
from telemend.data.fusion.columns import ENTITY, RECORDS, TIME, Column
from telemend.data.fusion.entities import Aliases, aliases_by_source, matches
from telemend.data.fusion.fields import CATEGORY, EVENT
from telemend.data.fusion.grid import Grid
from telemend.data.fusion.source import Source
from telemend.data.fusion.tallies import Tally, narrowed
from telemend.data.fusion.trail import Trail
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.support.run import seconds

MOST_COLUMNS = 1999


def fuse(
    sources: Mapping[str, Shape],
    *,
    every: str | float = "1m",
    entities: Aliases | None = None,
    zones: Mapping[str, str] | None = None,
) -> Table:
    """One row for each window and entity in which any source has a record."""
    step, aliases = round(seconds(every) * clock.MICRO), aliases_by_source(entities or {}, sources)
    placed = [Source.place(name, data, step, (zones or {}).get(name), aliases[name]) for name, data in sources.items()]
    same = matches([set(source.names) for source in placed])
    for source in placed:
        source.names = [same.get(name, name) for name in source.names]
    grid = Grid.place(placed, step)
    columns = [
        pl.Series(TIME, grid.windows * step).cast(pl.Datetime("us")),
        pl.Series(ENTITY, grid.names, pl.String).gather(grid.owners),
    ]
    tallies = [
        Tally.count(source.name, name, source.rows, source.data.frame[name], kind == EVENT)
        for source in placed
        for name, kind in source.fields.items()
        if kind in (EVENT, CATEGORY)
    ]
    tallies = narrowed(tallies, MOST_COLUMNS - 200)
    for source in placed:
        records = np.bincount(source.rows, minlength=len(grid))
        own = [pl.Series(Column(source.name, RECORDS).name, records, pl.Int32)]
        own += [column for tally in tallies if tally.source == source.name for column in tally.columns(len(grid))]
        own += statistics.summarize(source.name, source.rows, statistics.measures(source, records), len(grid))
        absent = pl.Series(~grid.presence(source, records, grid.codes(source.names)))
        columns += [column.set(absent, None) for column in own]
    table = Table(pl.DataFrame(columns), time=TIME, by=ENTITY)
    table.trail = Trail({source.name: (source.data.frame, source.rows) for source in placed}, np.arange(len(grid)), ())
    return table
