"""Tables with a whole session in each row, as a list of events."""

from dataclasses import replace

import polars as pl

from telemend.data.sessions import one_event_a_row
from telemend.formats import names
from telemend.formats.options import Options
from telemend.formats.rows import Rows

_CODE = r"[A-Za-z]?[0-9]+"
_WRITTEN = rf"""^\[?(?:['"]?{_CODE}['"]?(?:[ ,]+|\]?$))*\]?$"""  # 5 22 5, or [E5,E22,E5]


def list_column(rows: Rows, options: Options) -> str | None:
    """The column that holds each row's events. Lists written as text count only where events are asked for."""
    given = options.event and names.match(options.event, rows.columns)
    for name in [given] if given else names.called(rows.columns, (*names.EVENT, *names.EVENTS))[:1]:
        column = rows.frame[name]
        if column.dtype in (pl.List, pl.Array):
            return name
        if options.wants_events and column.dtype == pl.String and not rows.saved and _are_written_lists(column):
            return name
    return None


def _are_written_lists(text: pl.Series) -> bool:
    return all(own.str.contains(_WRITTEN).all() for own in (text.head(100), text)) and text.str.contains("[ ,]").any()


def exploded(rows: Rows, event: str, options: Options) -> tuple[Rows, Options]:
    """One event a row, and the options that then read them as sessions."""
    frame = rows.frame
    if frame[event].dtype == pl.String:
        are_numbers = not frame[event].str.contains(r"[A-Za-z]|\b0[0-9]|[0-9]{10}").any()
        frame = frame.with_columns(
            pl.col(event).str.extract_all(_CODE).cast(pl.List(pl.Int32 if are_numbers else pl.String))
        )
    ids = [name for name in names.called(rows.columns, names.SESSION) if frame[name].is_unique().all()]
    by = options.by or ids[:1]
    frame, numbers = one_event_a_row(frame, event, is_numbered=not by)
    return rows.with_frame(frame), replace(options, event=event, by=[numbers] if numbers else by)
