"""From the rows of some files to Events."""

import polars as pl

from telemend.data.events import Events
from telemend.data.sessions import label_twins
from telemend.data.times import epoch_unit
from telemend.formats import joining, names
from telemend.formats.metrics import stacked
from telemend.formats.nesting import from_json
from telemend.formats.options import Options
from telemend.formats.roles import is_text, named_entities, with_entity, with_label
from telemend.formats.rows import FILE, LINE, Rows
from telemend.formats.spacing import is_regular
from telemend.formats.timing import with_times
from telemend.support.errors import InputError, listing, warn

# How R, pandas, databases and spreadsheets write an empty cell. An event may well be called `none`.
_EMPTY = ["", "NA", "NaN", "nan", "NULL", "null", "N/A", "#N/A", "<NA>", r"\N"]
_MARKS = {"generated": pl.Boolean, "confidence": pl.Float32}


def to_events(parts: list[Rows], options: Options) -> Events:
    """What `options` leaves open comes from our own file's metadata, or else from the columns' names."""
    saved = parts[0].saved if len(parts) == 1 else {}
    parts = joining.with_same_names(parts)
    events = [_event_column(part, options) for part in parts]
    event = events[0]
    parts = [_with_event(part, own, event) for part, own in zip(parts, events, strict=True)]
    parts = parts if saved else [_with_whole_numbers(part) for part in parts]
    time, unit = _clock(parts[0], options)
    if not saved or options.time:
        timed = with_times(parts, time, unit, options.day_first, [event, *options.keys, *options.types], event)
        parts, time, unit = timed.parts, timed.time, timed.unit
    has_streams = not options.by and all(_stream_column(part) for part in parts)
    rows, from_files = (joining.stack(parts), []) if has_streams else stacked(parts, time, options.by, False)
    given = [names.require(name, rows.columns, rows.files[0]) for name in names.split(options.by, rows.columns)]
    rows, by = with_entity(rows, given or from_files)
    by = by or saved.get("by", _stream_column(rows))
    rows = rows if saved else _with_streams(_tidied(rows, event), event, by)
    rows, label = _with_label(rows, options.label or saved.get("label"))
    _check_order(rows, time, by)
    former = {saved["label"]: "id"} if saved.get("label") else {}  # it would give a new label away
    types = label_twins(rows.frame, label) | saved.get("types", {}) | former
    return Events(
        rows.frame.drop(FILE, LINE),
        event=event,
        time=time,
        by=by,
        thread=_thread_column(rows, options.thread),
        label=label,
        types={name: kind for name, kind in types.items() if name not in (event, time, by, label)}
        | {names.require(name, rows.columns, rows.files[0]): kind for name, kind in options.types.items()},
        time_unit=unit,
        losses=saved["losses"] if saved and (by, time) == (saved["by"], saved["time"]) else None,
        origin=rows.origin(),
    )


def is_trace_table(rows: Rows, options: Options) -> bool:
    """Whether a table with a column called like `event` is a trace, and not metrics with remarks or names."""
    if rows.saved or set(_MARKS) <= set(rows.columns):
        return True
    event = _event_column(rows, options)
    frame = _with_event(rows, event, event).frame
    others = [name for name in rows.columns if name != event and not names.is_time(name)]
    numbers = [name for name in others if _has_numbers(frame[name]) and names.bare(name) not in names.THREAD]
    metrics = [name for name in numbers if name != _stream_column(rows)]  # `cpu` may be either
    lost = frame.filter(pl.col(event).is_null())
    if not is_text(frame[event]) or any(lost[name].count() > lost.height / 2 for name in metrics):
        return False
    filled = lost.filter(pl.any_horizontal(pl.exclude(FILE, LINE).is_not_null()))
    if not numbers or any(filled[name].has_nulls() for name in rows.columns if names.is_time(name)):
        return True
    time, unit = _clock(rows, options)
    recorded = rows.with_frame(frame.drop_nulls(event).head(10_000))
    timed = with_times([recorded], time, unit, options.day_first, [event, *options.keys], event)
    if timed.time is None:
        return not any(frame[name].dtype.is_float() and not frame[name].has_nulls() for name in metrics)
    entity = next(iter(named_entities(timed.parts[0])), None)
    return not is_regular(timed.parts[0].frame, timed.time, entity, timed.unit)


def _has_numbers(column: pl.Series) -> bool:
    """Text counts if it is mostly numbers: a metric with one bad cell must not make its file a trace."""
    if column.dtype == pl.String:
        return column.cast(pl.Float64, strict=False).count() > column.count() / 2
    return column.dtype.is_numeric() and column.count() > 0


def _event_column(rows: Rows, options: Options) -> str:
    if given := options.event or rows.saved.get("event"):
        return names.require(given, rows.columns, rows.files[0])
    outer = names.called([name for name in rows.columns if "." not in name], names.EVENT)
    if found := outer or names.called(rows.columns, (*names.EVENT, "eventid", "name", "type", "call", "action")):
        return found[0]
    raise InputError(
        f"{rows.files[0]}: no column is called `event`; name one of {listing(rows.columns)} with event= or --event"
    )


def _with_event(rows: Rows, own: str, name: str) -> Rows:
    column = rows.frame[own]
    if column.dtype == pl.String and not rows.saved:
        column = column.set(column.is_in(_EMPTY), None)
    return rows.with_frame(rows.frame.with_columns(column).rename({own: name}))


def _clock(rows: Rows, options: Options) -> tuple[str | None, str | None]:
    """The time column and its unit, where the user, our own file or the column's name says them."""
    if rows.saved and not options.time:
        return rows.saved["time"], options.time_unit or rows.saved["time_unit"]
    time = options.time or next(filter(names.unit_in, rows.columns), None)
    unit = options.time_unit or names.unit_in(time or "")
    if unit is None and (own := names.match("time", rows.columns)) and time in (None, own) and _is_ours(rows, own):
        return own, "ns"
    return time, unit


def _is_ours(rows: Rows, time: str) -> bool:
    """Whether these are the columns of a trace as we write it. Its nanoseconds since boot may look like Unix time."""
    columns, times = set(map(str.lower, rows.columns)), rows.frame[time]
    if not ("event" in columns and columns & {"stream", "cpu", "tid"} and times.dtype.is_integer()):
        return False
    return bool(columns & {"comm", "args", "generated"}) or epoch_unit(times) is None


def _with_whole_numbers(rows: Rows) -> Rows:
    """Times, streams and threads as integers again. pandas makes floats of them when a lost event leaves one empty."""
    keys = {*filter(names.is_time, rows.columns), *names.called(rows.columns, (*names.STREAM, *names.THREAD))}
    floats = [rows.frame[name] for name in keys if rows.frame[name].dtype.is_float() and rows.frame[name].count()]
    whole = [column for column in floats if ((column % 1 == 0) & (column.abs() < 2.0**63)).all()]
    return rows.with_frame(rows.frame.with_columns(column.cast(pl.Int64) for column in whole))


def _first_with_names(rows: Rows, usual: tuple[str, ...]) -> str | None:
    """The likeliest column that is called so and holds names or whole numbers. pandas writes these as floats."""
    columns = (rows.frame[name].drop_nulls() for name in names.called(rows.columns, usual) if "payload." not in name)
    named = (cells for cells in columns if len(cells) and (not cells.dtype.is_float() or (cells % 1 == 0).all()))
    return next((cells.name for cells in named), None)


def _stream_column(rows: Rows) -> str | None:
    return _first_with_names(rows, names.STREAM) or next(iter(named_entities(rows)), None)


def _thread_column(rows: Rows, given: str | None) -> str | None:
    if given:
        return names.require(given, rows.columns, rows.files[0])
    return rows.saved.get("thread", _first_with_names(rows, names.THREAD))


def _with_label(rows: Rows, given: str | None) -> tuple[Rows, str | None]:
    return with_label(rows, given, [name for name in rows.columns if name.lower() != "label"])


def _tidied(rows: Rows, event: str) -> Rows:
    """Give lists, addresses and the marks of a repaired trace their types."""
    frame = rows.frame
    if rows.format in ("CSV", "TSV"):
        frame = frame.with_columns(from_json(frame[n]) for n in rows.columns if n != event and is_text(frame[n]))
    for wide in frame.select(pl.selectors.by_dtype(pl.Int128)):  # addresses, from blocks with and without large ones
        if (narrow := wide.cast(pl.UInt64, strict=False)).count() == wide.count():
            frame = frame.with_columns(narrow)
    if frame.schema.get("generated") == pl.Boolean and frame.schema.get("confidence", pl.Null).is_numeric():
        frame = frame.cast(pl.Schema(_MARKS))
    return rows.with_frame(frame)


def _with_streams(rows: Rows, event: str, by: str | None) -> Rows:
    """Give each lost event a stream. Rows at the very end that lack one are what a spreadsheet leaves behind."""
    frame = rows.frame
    if by is None or not (astray := frame[event].is_null() & frame[by].is_null()).any():
        return rows
    if astray[-1] and not astray.all():
        kept = (~astray).arg_true()[-1] + 1
        note = f"left out {len(frame) - kept:,} row(s) at the end that have neither an event nor a {by!r}"
        return _with_streams(rows.with_frame(frame.head(kept), note), event, by)
    streams = frame[by].zip_with(~astray, frame[by].forward_fill().backward_fill())
    note = f"{astray.sum():,} lost event(s) have no {by!r}, and take that of the row above"
    return rows.with_frame(frame.with_columns(streams), note)


def _check_order(rows: Rows, time: str | None, by: str | None) -> None:
    if time is None:
        return
    back = pl.col(time) < pl.col(time).forward_fill().shift()
    wrong = rows.frame.select(back.over(by) if by else back).to_series().arg_true()
    if len(wrong):
        warn(
            f"{rows.place(wrong[0])}: time goes back here and in {len(wrong) - 1:,} more rows; events are taken in the "
            "file's order, so sort it oldest first, or name the column of streams with by= or --by"
        )
