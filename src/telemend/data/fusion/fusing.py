"""Several sources as one table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from telemend.data.fusion import agreement, clock
from telemend.data.fusion.block import Block
from telemend.data.fusion.columns import ENTITY, LABEL, TIME, Column, fused_columns
from telemend.data.fusion.entities import WHOLE, Aliases, aliases_by_source, matches, respelled
from telemend.data.fusion.grid import Grid, known_window
from telemend.data.fusion.source import Source
from telemend.data.fusion.tallies import widest
from telemend.data.fusion.trail import Trail
from telemend.data.labels import anomalous
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.support.errors import InputError, listing, unknown
from telemend.support.progress import progress
from telemend.support.run import seconds

MOST_COLUMNS, MOST_CELLS = 1999, 250_000_000
SHORTEST, LONGEST = 1e-3, 1e9  # seconds in a window


def fuse(
    sources: Mapping[str, Shape],
    *,
    every: str | float | None = None,
    entities: Aliases | None = None,
    zones: str | Mapping[str, str] | None = None,
    like: Table | None = None,
) -> Table:
    """A Table with a row for each window and entity in which any source has a record.

    Its columns count and summarize each source's records. They are null where the source is absent.

    Args:
        sources: Series, Events and Tables, by the names that their columns will start with.
        every: The length of a window, such as "10s" or "1h"; by default that of `like`, or else a minute. Windows
            count from the start of 1970 in UTC.
        entities: The name for each alias of an entity, as in `{"10.0.0.5": "web1"}`, or such a mapping for a source.
        zones: The time zone of times that name none, for all sources or for each. By default it is UTC.
        like: An earlier fused table, whose entities' names, log templates, kept values and statistics to use.
    """
    if every is None:
        every = (known_window(like) if isinstance(like, Table) else 0) or 60
    _check(sources, every, like)
    step, zone_of = round(seconds(every) * clock.MICRO), _zones(sources, zones or {})
    aliases, earlier = aliases_by_source(entities or {}, sources), fused_columns(like.types if like is not None else ())
    placed = [
        Source.place(name, data, step, zone_of.get(name), aliases[name], earlier.values())
        for name, data in sources.items()
    ]
    notes = _name_entities(placed, set() if like is None else set(like.frame[ENTITY].unique()))
    agreement.check_entities(placed)
    agreement.check_times(placed, step, set(zone_of))
    naive = [source.name for source in placed if clock.is_naive(source.data) and source.name not in zone_of]
    is_utc = any(source.name not in naive for source in placed if len(source.data)) or not naive
    notes += [f"the times of {listing(naive)} name no zone, and are taken as UTC"] * bool(naive and is_utc)
    grid = Grid.place(placed, step)
    blocks = [Block.describe(source, grid) for source in progress(placed, "Fusing")]
    most = _most_values(blocks, len(grid))
    columns = [
        pl.Series(TIME, grid.windows * step).cast(pl.Datetime("us", "UTC" if is_utc else None)),
        pl.Series(ENTITY, grid.names, pl.String).gather(grid.owners),
        *(column for block in blocks for column in block.columns(grid, most)),
        *_labels(placed, len(grid)),
    ]
    table = Table(pl.DataFrame(columns), time=TIME, by=ENTITY)
    notes += [f"{block.source.name}: {note}" for block in blocks for note in block.notes(most)]
    files = tuple(file for data in sources.values() if data.origin for file in data.origin.files)
    records = {source.name: (source.data.frame, source.rows) for source in placed}
    table.trail = Trail(records, np.arange(len(grid)), files, tuple(notes))
    return table


def _check(sources: Mapping[str, Shape], every: str | float, like: Table | None) -> None:
    if not isinstance(sources, Mapping) or not sources:
        raise InputError("give the sources by name, as in {'logs': logs, 'metrics': metrics}")
    for name, data in sources.items():
        if (
            not isinstance(name, str)
            or name.startswith("^")
            or Column.parse(f"{name}:records") != Column(name, "records")
        ):
            raise InputError(f"{name!r} cannot name a source; give a word without a colon, such as 'logs'")
        if not isinstance(data, Shape):
            raise InputError(f"{name}: is a {type(data).__name__}; give a Series, Events or a Table, as `read` does")
    if not SHORTEST <= seconds(every) <= LONGEST:
        raise InputError(f"a window lasts from a millisecond to 30 years, not {every!r}")
    if like is not None and not (isinstance(like, Table) and like.sources and like.by == ENTITY):
        raise InputError("like must be a table that `fuse` made")


def _zones(sources: Mapping[str, Shape], zones: str | Mapping[str, str]) -> Mapping[str, str]:
    if isinstance(zones, str):
        return {name: zones for name, data in sources.items() if clock.is_naive(data)}
    for name in zones:
        if name not in sources:
            raise unknown("source", name, sources)
        if len(sources[name]) and sources[name].time and not clock.is_naive(sources[name]):
            raise InputError(f"{name}: its times are Unix times or have a zone already; give it no zone")
    return zones


def _name_entities(sources: list[Source], earlier: set[str]) -> list[str]:
    """Gives the sources' entities their shared names, and says how."""
    same = matches([set(source.names) for source in sources])
    notes = [f"matched {listing(f'{name} = {plain}' for name, plain in sorted(same.items()))}"] * bool(same)
    for source in sources:
        source.names = respelled([same.get(name, name) for name in source.names], earlier)
    known = earlier.union(*(source.names for source in sources)) - {WHOLE}
    for source in sources:
        if source.names == [WHOLE] and known:
            # Repeated on every entity's rows, one source's anomaly would raise an alarm for each.
            source.names = list(known) if len(known) == 1 else [WHOLE]
            notes.append(f"{source.name}: names no entity, so its records are under {source.names[0]!r}")
    return notes


def _most_values(blocks: list[Block], height: int) -> int:
    """How many values of a field may have a column."""
    tallies, fixed = [tally for block in blocks for tally in block.tallies], 3 + sum(block.width for block in blocks)
    most = widest(tallies, MOST_COLUMNS - fixed)
    if (width := fixed + sum(tally.width(most) for tally in tallies)) > MOST_COLUMNS:
        raise InputError(f"the sources give {width:,} columns, over the limit of {MOST_COLUMNS:,}; keep fewer columns")
    if width * height > MOST_CELLS:
        raise InputError(
            f"the sources give {height:,} rows of {width:,} columns, over the limit of {MOST_CELLS:,} cells; "
            "take longer windows, a shorter period or fewer columns"
        )
    return most


def _labels(sources: list[Source], height: int) -> list[pl.Series]:
    """1 where any record is labelled anomalous, 0 where the labelled ones are all normal, and otherwise null."""
    labelled = [(source.rows, anomalous(source.data.frame[name])) for source in sources if (name := source.data.label)]
    labels = np.full(height, np.nan)
    for flag in (0, 1):
        for rows, flags in labelled:
            labels[rows[flags == flag]] = flag
    return [pl.Series(LABEL, labels, nan_to_null=True).cast(pl.Int8)] * bool(labelled)
