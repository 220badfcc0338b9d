"""From results to files."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

import polars as pl
import polars.selectors as cs

from telemend.data.events import Events
from telemend.data.frames import to_frame
from telemend.data.fusion.trail import Trail
from telemend.data.origin import Origin
from telemend.data.shape import Shape
from telemend.data.vectors import Counts
from telemend.formats import ctf
from telemend.formats.formulas import guard
from telemend.formats.nesting import as_json
from telemend.formats.npz import NPZ, write_counts
from telemend.formats.parquet import KEY, write_events, write_shape
from telemend.formats.perfetto import write_perfetto
from telemend.formats.spool import regrouped
from telemend.support.errors import InputError, listing, warn
from telemend.support.files import PathLike, atomic

BATCH_CELLS = 50_000_000  # the empty cells of a trace take no memory until they are text
CHUNK_CELLS = 200_000
_TEXT = cs.string(include_categorical=True) | cs.enum()


def _times_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """ISO 8601, with a fraction of a second only where there is one."""
    return frame.with_columns(
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
        cs.duration().dt.to_string("iso"),
    )


def _as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(as_json(column) for column in frame if column.dtype.is_nested())
    frame = _times_as_text(frame.with_columns(guard(text.cast(pl.String)) for text in frame.select(_TEXT)))
    frame.columns = guard(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return frame


def _write_delimited(frame: pl.DataFrame, path: Path, separator: str, append: bool = False) -> None:
    texts = [text.unique().cast(pl.String) for text in frame.select(_TEXT)]
    has_lists = any(dtype.is_nested() for dtype in frame.dtypes)
    # A spreadsheet in another locale splits at other separators, which would bare the middle of an unquoted cell.
    splits = any(cells.str.contains(r"[,;\t]").any() for cells in (*texts, pl.Series(frame.columns, dtype=pl.String)))
    # A row of nothing but nulls would look like an empty line, and be skipped.
    has_void = frame.width and not texts and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    quoting: Literal["non_numeric", "necessary"] = "non_numeric" if splits or has_lists else "necessary"
    null, step = "NaN" if has_void else "", max(BATCH_CELLS // max(frame.width, 1), 1)
    with path.open("ab" if append else "wb") as file:
        for start in range(0, max(len(frame), 1), step):
            cells = _as_cells(frame.slice(start, step))
            header = not (start or append)
            cells.write_csv(file, include_header=header, separator=separator, quote_style=quoting, null_value=null)


def _write_json_lines(frame: pl.DataFrame, path: Path | IO[bytes]) -> None:
    """JSON has no infinity, and Polars would write null. As a string it is kept."""
    endless = [column for column in frame.select(cs.float()) if column.is_infinite().any()]
    _times_as_text(frame.with_columns(column.cast(pl.String) for column in endless)).write_ndjson(path)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}


def _events_as_text(frame: pl.DataFrame, ending: str) -> pl.DataFrame:
    if ending in (".csv", ".tsv") and frame.width == 1:  # a lost event would be an empty line
        frame = frame.cast(pl.String).fill_null("NaN")
    return frame.with_columns(cs.binary().bin.encode("hex"))


def _write_table(events: Events, path: Path, ending: str) -> None:
    WRITERS[ending](_events_as_text(events.frame, ending), path)
    if unknown := events.reported["count"].null_count():
        warn(f"a {ending} file has no place for the {unknown:,} loss(es) of unknown size; write .parquet to keep them")


TRACE_WRITERS: dict[str, Callable[[Events, Path], None]] = {
    **{ending: partial(_write_table, ending=ending) for ending in WRITERS},
    ".parquet": write_events,
    ".json": write_perfetto,
}
CTF = ".ctf"


def check_ending(path: PathLike, shape: str | None = None) -> str:
    """The ending of `path`, once it is known that `write` can make it of this shape, or of some shape.

    A name without an ending is a CTF folder, and gives `.ctf`.
    """
    ending, for_traces = Path(path).suffix.lower() or CTF, [*TRACE_WRITERS, CTF]
    endings = for_traces if shape in (None, "events") else list(WRITERS)
    if ending not in endings:
        cause = "only a trace can be written so" if ending in for_traces else "cannot write this kind of file"
        raise InputError(f"{path}: {cause}; end its name in one of {listing(endings)}")
    return ending


def write(data: Any, path: PathLike) -> None:
    """Write a shape, a frame or a result as Parquet, CSV, TSV or JSON Lines, by the ending of `path`.

    Events can also be written for Perfetto (`.json`) and as a CTF folder (`.ctf`, or no ending). A repaired trace is
    always written with its `generated` and `confidence` marks. The file appears whole or not at all, and never replaces
    one that `data` was read from. Sparse count vectors stay sparse in a `.npz` file.
    """
    if isinstance(data, Counts):
        if Path(path).suffix.lower() != NPZ:
            write(data.table(), path)
            return
        with atomic(path) as scratch:
            write_counts(data, scratch)
            return
    events = _events_in(data)
    ending = check_ending(path, "series" if events is None else "events")
    _protect(path, data, getattr(data, "data", None))
    with _explained(path):
        if events is not None and ending == CTF:
            ctf.write_trace(events, Path(path).expanduser())
            return
        with atomic(path) as scratch:
            if events is None:
                _write_rows(data, scratch, ending)
            else:
                TRACE_WRITERS[ending](events, scratch)


def write_chunks(chunks: Iterable[pl.DataFrame], path: PathLike, like: Shape | None = None, rows: int = 0) -> None:
    """Write frames with the same columns as one table, holding few of them at a time. It appears whole or not at all.

    If together they are the `rows` of a shape `like` this one, a Parquet file keeps its roles.
    """
    ending, frames = check_ending(path, "series"), regrouped(chunks, CHUNK_CELLS)
    with _explained(path), atomic(path) as scratch:
        if ending == ".parquet":
            _sink_parquet(frames, scratch, like, rows)
            return
        for index, frame in enumerate(frames):
            frame = _events_as_text(frame, ending) if isinstance(like, Events) else frame
            if ending in (".csv", ".tsv"):
                _write_delimited(frame, scratch, "," if ending == ".csv" else "\t", append=bool(index))
            else:
                with scratch.open("ab") as file:
                    _write_json_lines(frame, file)


def _sink_parquet(frames: Iterator[pl.DataFrame], path: Path, like: Shape | None, rows: int) -> None:
    from polars.io.plugins import register_io_source

    first, ours, failures = next(frames), {}, []
    if like is not None:
        empty = like.with_frame(first.clear())
        write_events(empty, path) if isinstance(empty, Events) else write_shape(empty, empty.frame, path)
        ours = {key: text for key, text in pl.read_parquet_metadata(path).items() if key.startswith("telemend.")}
        ours |= {KEY: json.dumps(json.loads(ours[KEY]) | {"rows": rows})} if KEY in ours else {}

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield first
            yield from frames
        except Exception as error:  # Polars would raise it as one of its own
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(path, row_group_size=len(first), metadata=ours)
    if failures:
        raise failures[0]


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}); choose another place") from error
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}; write a .parquet file instead") from error


def _write_rows(data: Any, path: Path, ending: str) -> None:
    frame = data.frame if isinstance(getattr(data, "frame", None), pl.DataFrame) else to_frame(data)
    shape = data if isinstance(data, Shape) else getattr(data, "data", None)
    if ending == ".parquet" and isinstance(shape, Shape) and shape.frame.columns == frame.columns:
        write_shape(shape, frame, path)
    else:
        WRITERS[ending](frame, path)


def _events_in(data: Any) -> Events | None:
    """Of a result, the marked events: a guess must never pass for a recorded event."""
    if isinstance(data, Events):
        return data
    if not (isinstance(getattr(data, "data", None), Events) and hasattr(data, "marked")):
        return None
    return data.marked()


def _protect(path: PathLike, *holders: Any) -> None:
    target = Path(path).expanduser().resolve()
    origins = [origin for holder in holders if isinstance(origin := getattr(holder, "origin", None), Origin)]
    trails = [trail for holder in holders if isinstance(trail := getattr(holder, "trail", None), Trail)]
    sources = (
        Path(file).resolve()
        for files in [own.files for own in origins] + [own.files for own in trails]
        for file in files
    )
    if target.exists() and any(target in file.parents or (file.exists() and file.samefile(target)) for file in sources):
        raise InputError(f"{path}: the data was read from this file or folder; choose another name for the output")
