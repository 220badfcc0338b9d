"""Calls between entities, described on the rows of both ends.

A slow link shows in neither end's own durations, only in their difference. A slow service makes all its callers slow,
but only its own time grows.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.fusion import nesting
from telemend.data.fusion.columns import CALLEE, CALLER
from telemend.data.fusion.entities import coded, respelled, spelled
from telemend.data.fusion.fields import AMOUNT, CATEGORY, IDENTIFIER, NUMBER, PARENT_IDS, SPAN_IDS, TRACE_IDS, called
from telemend.data.fusion.grid import Grid
from telemend.data.fusion.source import Source
from telemend.data.fusion.statistics import TAILS, Summary, numbers
from telemend.data.fusion.tallies import Tally
from telemend.data.series import Series
from telemend.data.table_types import words_of

_CALLERS = {"caller", "parent", "client", "src", "source", "from", "origin", "orig", "invoker", "requester"}
_CALLEES = {"callee", "dst", "dest", "destination", "to", "target", "server", "resp", "peer", "remote"}
_DURATIONS = {"duration", "dur", "latency", "elapsed", "took", "time"}
_UNITS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}  # in microseconds
_SPELLINGS = {"nanos": "ns", "micros": "us", "millis": "ms", "sec": "s", "secs": "s", "seconds": "s"}


@dataclass
class Links:
    """`mentioned` are the entities that the records name as another end. `named` is the field that names them, with
    each entity under its one name."""

    tallies: list[Tally] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    mentioned: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    notes: list[str] = field(default_factory=list)
    named: dict[str, pl.Series] = field(default_factory=dict)


def links_of(source: Source, grid: Grid) -> Links:
    links, frame = Links(), source.data.frame
    if isinstance(source.data, Series) or not source.data.by or frame.is_empty():
        return links
    span, parent, trace = (called(frame, names) for names in (SPAN_IDS, PARENT_IDS, TRACE_IDS))
    name, others = (None, None) if span and parent else _other_ends(source, grid)
    if others is None and not (span and parent):
        return links
    owners, parents = grid.owners[source.rows], None
    if others is None:
        parents = nesting.by_ids(frame[str(span)], frame[str(parent)], frame[trace] if trace else None)
        others = np.where(parents >= 0, owners[parents], -1)
    names_caller = name is None or bool(_CALLERS.intersection(words_of(name)))
    links.notes.append(f"{name or parent!r} gives each record's {'caller' if names_caller else 'callee'}")
    if name:
        known = pl.Series([*grid.names, None]).gather(np.where(others < 0, len(grid.names), others))
        links.named[name] = known.fill_null(spelled(frame[name]))
    crossing = np.flatnonzero((others >= 0) & (others != owners))
    rows = grid.find(source.windows[crossing], others[crossing])
    near = pl.Series(grid.names).gather(owners[crossing[rows >= 0]])
    links.tallies.append(Tally.count(source, _free(CALLEE if names_caller else CALLER, frame), rows[rows >= 0], near))
    links.mentioned = np.unique(others[crossing])
    if names_caller and (duration := _duration(source)):
        links.summaries = _timings(source, duration, owners, others, parents, links.notes)
    return links


def _free(name: str, frame: pl.DataFrame) -> str:
    return _free(f"{name}_", frame) if name in frame.columns else name


def _other_ends(source: Source, grid: Grid) -> tuple[str | None, np.ndarray | None]:
    """The field that names other entities, and each record's other entity or -1."""
    frame, fields = source.data.frame, [name for name, kind in source.fields.items() if kind in (CATEGORY, IDENTIFIER)]
    sample = np.arange(0, len(frame), len(frame) // 5000 + 1)
    owners = grid.owners[source.rows[sample]]

    def entities(values: pl.Series) -> np.ndarray:
        names, codes = coded(values)
        names = respelled([source.aliases.get(name, name) for name in names], grid.names)
        return np.where(values.is_null().to_numpy(), -1, grid.codes(names)[codes])

    for name in sorted(fields, key=lambda name: not _CALLERS.intersection(words_of(name))):
        words, values = set(words_of(name)), frame[name].gather(sample)
        is_told = bool(words & {"caller", "callee"})
        if not values.count() or not (is_told or values.dtype in (pl.String, pl.Categorical, pl.Enum)):
            continue
        found = entities(values)
        foreign = np.sum((found >= 0) & (found != owners))
        if foreign > (0 if words & (_CALLERS | _CALLEES) else values.count() / 2) or (is_told and found.max() >= 0):
            return name, entities(frame[name])
    return None, None


def _duration(source: Source) -> str | None:
    schema = source.data.frame.schema
    measured = [name for name, kind in source.fields.items() if kind in (NUMBER, AMOUNT)]
    named = [name for name in measured if schema[name] == pl.Duration or _DURATIONS.intersection(words_of(name))]
    return min(named, key=lambda name: "duration" not in words_of(name), default=None)


def _units(column: pl.Series) -> list[str]:
    """What the durations may be counted in, the smallest first."""
    last = words_of(column.name)[-1:] if column.dtype != pl.Duration else ["s"]
    return [unit for word in last if (unit := _SPELLINGS.get(word, word)) in _UNITS] or list(_UNITS)


def _timings(
    source: Source, name: str, owners: np.ndarray, callers: np.ndarray, known: np.ndarray | None, notes: list[str]
) -> list[Summary]:
    frame, starts = source.data.frame, (source.times - source.times.min()).astype(float)
    durations, units = numbers(frame[name]).to_numpy(), _units(frame[name])
    tick = float(min(np.gcd.reduce(source.times), _UNITS["s"]))
    tried = {
        unit: _enclosing(source, owners, callers, starts, durations * _UNITS[unit], tick) if known is None else known
        for unit in units
    }
    # In too small a unit, calls fall outside their parents.
    inside = {
        unit: np.sum((own >= 0) & (starts <= starts[own] + durations[own] * _UNITS[unit] + tick))
        for unit, own in tried.items()
    }
    unit = next(unit for unit in units if inside[unit] >= 0.9 * max(inside.values()))
    notes += [f"{name!r} fits the calls' times in {unit}"] * (len(units) > 1)
    # A child that outlasts its parent was not waited for.
    parents = np.where(durations <= durations[tried[unit]], tried[unit], -1)
    gaps = nesting.gaps(parents, starts, durations * _UNITS[unit]) / _UNITS[unit]
    is_remote = (parents >= 0) & (owners[parents] != owners)
    calls = np.flatnonzero(is_remote)
    # A record that lies in one of its own entity and holds only remote calls is the client's side of them.
    is_client = (parents >= 0) & ~is_remote & (np.bincount(parents[calls], minlength=len(owners)) > 0)
    is_client[parents[(parents >= 0) & ~is_remote]] = False
    parts = {
        "transit_in": (source.rows[calls], gaps[parents[calls]]),
        "transit_out": (source.rows[parents[calls]], gaps[parents[calls]]),
        "own_time": (source.rows[~is_client], gaps[~is_client]),
    }
    return [
        Summary(rows, [(pl.Series(_free(part, frame), values, nan_to_null=True), TAILS)])
        for part, (rows, values) in parts.items()
    ]


def _enclosing(
    source: Source, owners: np.ndarray, callers: np.ndarray, starts: np.ndarray, lengths: np.ndarray, tick: float
) -> np.ndarray:
    data = source.data
    trace = called(data.frame, TRACE_IDS)
    offsets = data.frame[trace].rank("dense").fill_null(0).cast(pl.Int64).to_numpy() if trace else 0
    offsets = offsets * (max(owners.max(), callers.max()) + 1)
    # Where no record names its own entity as its caller, those within another of the entity name none.
    unnamed = (callers < 0) & (not np.any(callers == owners))
    wanted = np.where(unnamed, owners, callers)
    parents = nesting.by_enclosure(owners + offsets, np.where(wanted < 0, -1, wanted + offsets), starts, lengths, tick)
    if unnamed.any() and not trace:  # two requests at once are no parent and child
        kinds = data.frame[data.event].hash().to_numpy() if isinstance(data, Events) else owners
        parents[unnamed & (kinds == kinds[parents])] = -1
    return parents
