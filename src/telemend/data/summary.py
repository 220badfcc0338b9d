"""What some data holds, and what it lacks."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from telemend.data.codec import numbers
from telemend.data.columns import DISCRETE, NUMERIC
from telemend.data.counters import is_counter
from telemend.data.events import Events
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.data.timeline import Stream, streams
from telemend.data.vocabulary import kinds_of, tally


def summarize(data: Series | Events | Table) -> dict[str, Any]:
    summary = {"format": data.origin and data.origin.format, "shape": data.shape}
    if isinstance(data, Table):
        particular = _of_table(data)
    else:
        particular = _of_events(data) if isinstance(data, Events) else _of_series(data)
    return summary | particular | {"notes": list(data.origin.notes) if data.origin else []}


def _of_table(table: Table) -> dict[str, Any]:
    frame = table.frame
    summary: dict[str, Any] = {"rows": len(table), "entities": frame[table.by].n_unique() if table.by else None}
    summary |= {role: getattr(table, role) for role in table.roles}
    if table.time:
        summary |= {"start": frame[table.time].min(), "end": frame[table.time].max()}
    return summary | {"columns": [_column(frame[name], kind, []) for name, kind in table.types.items()]}


def _of_events(events: Events) -> dict[str, Any]:
    frame, losses = events.frame, events.losses
    named, are_templates = kinds_of(frame[events.event])
    kinds = tally(named).rename({"name": "template" if are_templates else "event"})
    summary: dict[str, Any] = {
        "recorded": frame[events.event].count(),
        "lost": frame[events.event].null_count(),
        "unsized_losses": losses["count"].null_count(),
        "streams": frame[events.by].n_unique() if events.by else 1,
    }
    summary |= {role: getattr(events, role) for role in ("event", "time", "by", "thread", "label")}
    if events.time:
        summary |= {"start": frame[events.time].min(), "end": frame[events.time].max()}
    columns = [{"column": name, "type": kind, "values": frame[name].count()} for name, kind in events.types.items()]
    return summary | {"losses": losses.to_dicts(), "kinds": kinds.to_dicts(), "columns": columns}


def _of_series(series: Series) -> dict[str, Any]:
    found = streams(series)
    summary: dict[str, Any] = {"rows": len(series), "entities": len(found)}
    summary |= {role: getattr(series, role) for role in ("time", "by", "label")}
    if series.time and found:
        cadence, times = max(found, key=lambda stream: len(stream.rows)).cadence, series.frame[series.time]
        waits = np.concatenate([np.diff(stream.clock[stream.slots]) for stream in found]).round(6)
        missing = np.concatenate([stream.missing for stream in found])
        summary |= {
            "start": times.min(),
            "end": times.max(),
            "step": str(timedelta(seconds=cadence.step)) if cadence.real else f"{cadence.step:g}",
            "regular": all(stream.cadence.regular for stream in found),
            "gaps": int(np.count_nonzero(missing)),
            "missing_steps": int(missing.sum()),
            "repeated_times": int(np.sum(waits == 0)),
        }
    columns = [_column(series.frame[name], kind, found) for name, kind in series.types.items()]
    return summary | {"columns": columns}


def _column(column: pl.Series, kind: str, found: list[Stream]) -> dict[str, Any]:
    seen = column.filter(column.is_finite()) if column.dtype.is_float() else column.drop_nulls()
    note = "empty" if seen.is_empty() else "constant" if seen.n_unique() == 1 else None
    if kind in DISCRETE and not note:
        note = f"{seen.n_unique():,} levels"
    if found and kind in NUMERIC and is_counter([numbers(column, stream) for stream in found]):
        note = "counter"
    low, high = (seen.min(), seen.max()) if kind in NUMERIC else (None, None)
    return {
        "column": column.name,
        "type": kind,
        "missing": len(column) - len(seen),
        "min": low,
        "max": high,
        "note": note,
    }
