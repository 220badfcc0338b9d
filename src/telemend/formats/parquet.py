"""Parquet files."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from telemend.data.events import Events
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.formats.cells import Hints
from telemend.formats.limits import check_size
from telemend.formats.nesting import flatten
from telemend.formats.rows import Roles, Rows
from telemend.support.errors import InputError

PANDAS_INDEX = "__index_level_0__"
KEY, TABLE_KEY, SERIES_KEY = "telemend.events", "telemend.table", "telemend.series"
ROLES = ("event", "time", "by", "thread", "label")


def read_parquet(path: Path, source: Path | bytes, hints: Hints) -> Rows:
    try:
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        check_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
        metadata = pl.read_parquet_metadata(io.BytesIO(source) if isinstance(source, bytes) else source)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path}: this is not a whole Parquet file; copy or export it again") from error
    if hints.events is not False and (saved := _saved(metadata.get(KEY, "{}"), frame)):
        return replace(Rows.of("Parquet", path, frame), saved=saved)
    if roles := _saved_roles(metadata.get(TABLE_KEY, "{}"), frame):
        return replace(Rows.of("Parquet", path, frame), roles=roles)
    frame, notes = flatten(path, frame, hints)
    if PANDAS_INDEX in frame.columns and frame[PANDAS_INDEX].dtype.is_integer():
        frame, notes = frame.drop(PANDAS_INDEX), [*notes, "left out the row numbers that pandas saved"]
    return replace(Rows.of("Parquet", path, frame, notes), is_series=SERIES_KEY in metadata)


def write_shape(data: Shape, frame: pl.DataFrame, path: Path) -> None:
    """The file's metadata keeps the shape, and a Table's roles and types."""
    saved = {name: getattr(data, name) for name in ("time", "by", "label", "time_unit", "types")}
    metadata = {SERIES_KEY: "{}"}
    if isinstance(data, Table):
        metadata = {TABLE_KEY: json.dumps({"roles": saved, "dtypes": _dtypes(frame)})}
    frame.write_parquet(path, metadata=metadata)


def _dtypes(frame: pl.DataFrame) -> dict[str, str]:
    return {name: dtype.base_type().__name__ for name, dtype in frame.schema.items()}


def _saved_roles(text: str, frame: pl.DataFrame) -> Roles | None:
    """What `write_shape` kept, unless another program has since changed the columns under it."""
    try:
        saved = json.loads(text)
        roles = Roles(**saved["roles"], is_saved=True)
        is_whole = {roles.time, roles.by, roles.label, *roles.types.keys()} <= {None, *frame.columns}
        return roles if is_whole and saved["dtypes"] == _dtypes(frame) else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def write_events(events: Events, path: Path) -> None:
    """The file's metadata keeps what the columns do not show: their roles and types, and the losses of unknown size."""
    saved = {name: getattr(events, name) for name in (*ROLES, "time_unit")}
    losses = events.reported.filter(pl.col("count").is_null())
    saved["types"] = events.given_types
    saved |= {"rows": len(events), "losses": losses.select(pl.col("stream", "row", "start", "end").cast(pl.String))}
    events.frame.write_parquet(path, metadata={KEY: json.dumps(saved, default=pl.DataFrame.to_dicts)})


def _saved(text: str, frame: pl.DataFrame) -> dict[str, Any]:
    """What `write_events` kept, unless another program has since changed the table under it."""
    try:
        saved = json.loads(text)
        if saved["rows"] != frame.height or not {saved[role] for role in ROLES} <= {None, *frame.columns}:
            return {}
        types = {name: kind for name, kind in dict(saved.get("types", {})).items() if name in frame.columns}
        others = {"types": types, "losses": pl.DataFrame(saved["losses"])}
        return {name: saved[name] for name in (*ROLES, "time_unit")} | others
    except (ValueError, KeyError, TypeError):
        return {}
