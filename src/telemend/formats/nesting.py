"""Nested and unusual column types, as Parquet and JSON have them."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from telemend.formats.cells import Hints
from telemend.formats.limits import check_size
from telemend.formats.names import EVENTS, called
from telemend.formats.rows import distinct_names
from telemend.support.errors import listing


def flatten(path: Path, frame: pl.DataFrame, hints: Hints) -> tuple[pl.DataFrame, list[str]]:
    """A frame with a column `a.b` for each field of an object, and a note on the lists, which only events keep."""
    leaves = [leaf for column in frame.get_columns() for leaf in leaf_columns(column, column.name)]
    check_size(path, frame.height, len(leaves))
    has_events = hints.has_events([leaf.name for leaf in leaves]) or (
        hints.events is None and bool(called([leaf.name for leaf in leaves if _is_sequence(leaf)], EVENTS))
    )
    lists = [leaf.name for leaf in leaves if leaf.dtype.is_nested() and not has_events]
    leaves = [leaf for leaf in leaves if has_events or not leaf.dtype.is_nested()]
    names = distinct_names([leaf.name for leaf in leaves])
    flat = pl.DataFrame([leaf.alias(name) for leaf, name in zip(leaves, names, strict=True)])
    flat = flat.with_columns(cs.decimal().cast(pl.Float64), cs.float().fill_nan(None))
    return flat, [f"left out columns of lists: {listing(lists)}"] if lists else []


def _is_sequence(column: pl.Series) -> bool:
    return (
        isinstance(column.dtype, pl.List | pl.Array)
        and not column.dtype.inner.is_nested()
        and not column.dtype.inner.is_float()
    )


def as_json(column: pl.Series) -> pl.Series:
    """Each cell as JSON text. Bytes are written in hexadecimal."""
    cells = column.bin.encode("hex") if column.dtype == pl.Binary else column
    text = cells.to_frame("v").to_struct(column.name).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
    return text.set(column.is_null(), None)


def from_json(text: pl.Series) -> pl.Series:
    """The lists of whole numbers that `as_json` wrote, or else the text."""
    number = r"(?:0|-?[1-9][0-9]{0,19})"
    if not (text.count() and text.str.contains(rf"^\[(?:{number}(?:,{number})*)?\]$").all()):
        return text
    items = text.str.extract_all(number)
    casts = (items.cast(pl.List(dtype), strict=False) for dtype in (pl.Int64, pl.UInt64))
    return next((lists for lists in casts if not lists.list.eval(pl.element().is_null()).list.any().any()), text)


def leaf_columns(column: pl.Series, name: str) -> list[pl.Series]:
    if not isinstance(column.dtype, pl.Struct):
        return [column.alias(name)]
    return [leaf for part in column.struct.unnest().get_columns() for leaf in leaf_columns(part, f"{name}.{part.name}")]
