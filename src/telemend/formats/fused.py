"""Fused tables, which their columns' names make known in any format."""

from dataclasses import replace

import polars as pl

from telemend.data.fusion.columns import ENTITY, LABEL, LINES, RECORDS, TIME, Column, fused_columns
from telemend.formats.rows import Roles, Rows


def as_fused(rows: Rows) -> Rows | None:
    if not ({TIME, ENTITY} <= set(rows.columns) and fused_columns(rows.columns)):
        return None
    return replace(rows, roles=Roles(TIME, ENTITY, LABEL if LABEL in rows.columns else None))


def as_written(frame: pl.DataFrame) -> pl.DataFrame:
    """With the types that text loses. Of several files, one that lacks a value's column had none of that value."""
    fused, labels = fused_columns(frame.columns), frame.get_column(LABEL, default=pl.Series([]))
    columns = [labels.cast(pl.Int8)] if fused and labels.dtype.is_integer() and labels.is_in([0, 1]).all() else []
    for name, column in fused.items():
        cells = frame[name]
        if column == Column(column.source, LINES):
            cells = cells.cast(pl.String)
        elif column.statistic in (None, "distinct") and (cells.dtype.is_integer() or not cells.count()):
            cells = cells.cast(pl.Int32) if not (cells.cast(pl.Int64).abs() >= 2**31).any() else cells
            if column.is_tally:
                cells = cells.set(cells.is_null() & frame[Column(column.source, RECORDS).name].is_not_null(), 0)
        columns.append(cells)
    return frame.with_columns(columns)
