"""A few raw records of each leading incident: those that its blamed columns counted or measured."""

import re

import polars as pl

from telemend.data.fusion.columns import Column
from telemend.report import words
from telemend.report.panels import Json
from telemend.support.errors import InputError
from telemend.tasks.fusion.result import Fused

MOST_QUOTED, MOST_RECORDS, MOST_FIELDS = 10, 4, 10  # incidents, records of a source, and fields of a record


def quoted(found: Fused, incidents: list[Json]) -> list[list[Json]]:
    """For each of the first incidents, a small table for each source; nothing for a table that came from a file."""
    try:
        records = [found.records(incident["rank"]) for incident in incidents[:MOST_QUOTED]]
    except InputError:
        return []
    tables = []
    for incident, frames in zip(incidents, records, strict=False):
        blamed = [column for own in incident["columns"] if (column := Column.parse(own["name"])) and not _lacks(own)]
        names = dict.fromkeys([*(source["name"] for source in incident["sources"]), *frames])
        tables.append([_table(name, frames[name], blamed) for name in names if name in frames])
    return tables


def _lacks(column: Json) -> bool:
    """Where there is too little of something, the records that have it are not the evidence."""
    seen, expected = pl.Series([column["seen"], column["expected"]], dtype=pl.String).cast(float, strict=False)
    return None not in (seen, expected) and seen < expected


def _table(source: str, frame: pl.DataFrame, blamed: list[Column]) -> Json:
    columns = [column for column in blamed if column.source == source and column.field in frame.columns]
    keys = [_evidence(column, frame[column.field]).alias(str(place)) for place, column in enumerate(columns)]
    order = pl.DataFrame([*keys, -pl.int_range(len(frame), eager=True).alias("order")]).with_row_index("row")
    rows = order.sort(order.columns[1:], descending=True, nulls_last=True)["row"].head(MOST_RECORDS).sort()
    fields = {column.field for column in columns}
    kept = sorted(frame.columns, key=lambda name: name not in fields)[:MOST_FIELDS]
    names = [name for name in frame.columns if name in kept]
    cells = [[_text(cell) for cell in record] for record in frame[rows, names].rows()]
    return {"name": source, "count": len(frame), "fields": [words.shortened(name) for name in names], "rows": cells}


def _evidence(column: Column, values: pl.Series) -> pl.Series:
    """Higher for the records that the column is about. A value may be a template, with `<*>` where it varies."""
    if column.value is None:
        return values if values.dtype.is_numeric() or values.dtype == pl.Duration else values.is_not_null()
    pattern = ".*".join(pl.escape_regex(" ".join(part.split())) for part in re.split(r"<\*>", column.value[:2000]))
    return values.cast(pl.String).str.replace_all(r"\s+", " ").str.contains(f"^{pattern}$", strict=False)


def _text(cell: object) -> str:
    return "" if cell is None else words.shortened(f"{cell:.7g}" if isinstance(cell, float) else str(cell), 200)
