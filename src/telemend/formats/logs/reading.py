"""From the rows of some logs to Events."""

import re
from pathlib import PurePath

import polars as pl

from telemend.data.events import Events
from telemend.data.times import epoch_unit
from telemend.formats import joining, names
from telemend.formats.logs.stamps import with_times
from telemend.formats.options import Options
from telemend.formats.overrides import with_options
from telemend.formats.roles import with_entity, with_label
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError


def is_log_name(path: PurePath) -> bool:
    """Whether a file is called like a log, rotated or not."""
    return re.search(r"(?:\.log|^syslog|^messages|^secure)(?:[.-][\d.-]*\d)?$", path.name) is not None


def to_log(parts: list[Rows], options: Options) -> Events:
    """Rotated files are put in order of time. The lines of a file are never reordered."""
    if other := next((part for part in parts if not part.log), None):
        log = next(part for part in parts if part.log)
        raise InputError(f"{other.files[0]}: is {other.format}, but {log.files[0]} is a log; read them apart")
    assert parts[0].log is not None
    event, time = parts[0].log
    if options.time:
        time = names.require(options.time, parts[0].columns, parts[0].files[0])
    parts = with_times([_renamed(part, event, time, options) for part in parts], time, options.day_first)
    if time and len(parts) > 1:
        parts = _in_order(parts, time)
    asked = names.split(options.by, columns := [name for part in parts for name in part.columns])
    is_new = len(parts) > 1 and len(asked) == 1 and not names.match(asked[0], set(columns))
    rows = joining.stack(parts, asked[0], joining.file_names(parts, False)) if is_new else joining.stack(parts)
    rows, by = with_entity(rows, [names.require(name, rows.columns, rows.files[0]) for name in asked])
    rows, label = with_label(rows, options.label, [name for name in rows.columns if name.lower() != "label"])
    unit = None
    if time and rows.frame[time].dtype.is_numeric():
        unit = epoch_unit(rows.frame[time]) or "s"
    events = Events(
        rows.frame.select(*filter(None, [time]), pl.exclude(FILE, LINE, time or FILE)),
        event=event,
        time=time,
        by=by,
        label=label,
        types={"alert": "id"} if label == "label" and "alert" in rows.columns else None,  # it gives the label away
        time_unit=unit,
        origin=rows.origin(),
    )
    return with_options(events, options.without("by", "label", "time"))


def _renamed(part: Rows, event: str, time: str | None, options: Options) -> Rows:
    assert part.log is not None
    pairs = zip(part.log, (event, None if options.time else time), strict=True)
    return part.with_frame(
        part.frame.rename({own: name for own, name in pairs if own and name and name not in part.columns})
    )


def _in_order(parts: list[Rows], time: str) -> list[Rows]:
    dtypes = [part.frame.schema.get(time) for part in parts]
    if not all(dtype == pl.Datetime for dtype in dtypes):
        return parts
    if len(set(dtypes)) > 1:
        utc = pl.col(time).dt.cast_time_unit("ns").dt.convert_time_zone("UTC")
        parts = [part.with_frame(part.frame.with_columns(utc)) for part in parts]
    return sorted(parts, key=lambda part: part.frame[time].drop_nulls()[0])
