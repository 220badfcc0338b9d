"""From a server, or from files of labelled samples, to a Series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from telemend.data.origin import Origin
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.formats import names
from telemend.formats.limits import check_size
from telemend.formats.options import Options
from telemend.formats.otlp import metrics
from telemend.formats.prometheus import ranges, replies
from telemend.formats.prometheus.endpoint import Endpoint, is_url
from telemend.formats.prometheus.labels import ENTITY, TIME, ClashError, Placer
from telemend.formats.prometheus.server import Queries, Server, named
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError, listing, warn
from telemend.support.files import PathLike

FORMATS = (replies.FORMAT, metrics.FORMAT)


@dataclass(frozen=True)
class Request:
    """What to ask a server for. A URL's own `query`, `start`, `end` and `step` come first."""

    query: Queries | None = None
    start: ranges.Moment | None = None
    end: ranges.Moment | None = None
    step: ranges.Span | None = None
    token_file: PathLike | None = None
    timeout: ranges.Span | None = None

    def to(self, url: str) -> tuple[Server, "Request"]:
        endpoint = Endpoint(url, "Prometheus", self.token_file, ranges.milliseconds(self.timeout or 60) / 1000)
        own, queries = dict(endpoint.params), [text for key, text in endpoint.params if key == "query"]
        times = (own.get(key, getattr(self, key)) for key in ("start", "end", "step"))
        return Server(endpoint, named(queries or self.query or ())), Request(None, *times)


def server_url(path: PathLike | Sequence[PathLike], request: Request) -> str | None:
    """No message repeats the source, since a mistyped URL may hold a password."""
    sources = path if isinstance(path, list | tuple) else [path]
    if not any(map(is_url, sources)):
        if request != Request():
            raise InputError("a query and its range are for a server; give its URL, starting with http:// or https://")
        return None
    if len(sources) > 1:
        raise InputError("a server is read on its own; give its URL alone, with as many queries as you need")
    return str(sources[0])


def placer_for(source: object, options: Options, strict: bool = True) -> Placer:
    if options.wants_events:
        raise InputError(f"{source}: these are metrics, not events; leave out the shape and the options of events")
    return Placer(source, [key.strip() for name in options.by for key in name.split(",")], strict)


def read_server(server: Server, points: range, options: Options, strict: bool = True) -> Series | Table:
    address, pages, rows = server.endpoint.address, [], 0
    columns: set[str] = set()
    placer = placer_for(address, options, strict)
    for samples in server.pages(points):
        pages.append(placer.widened(placer.placed(samples)))
        rows, columns = rows + len(pages[-1]), columns | set(pages[-1].columns)
        check_size(address, rows, len(columns))
    period = f"{ranges.written(points[0])} to {ranges.written(points[-1])}"
    if not rows:
        raise InputError(f"{address}: no series matches from {period}; check the query and the range")
    warnings = [f"Prometheus warns: {warning}" for warning in server.warnings]
    if silent := [text for _, text in server.queries if text not in server.answered]:
        warnings.append(f"no series matches {listing(silent)}")
    for warning in warnings:
        warn(f"{address}: {warning}")
    placer.check_labels()
    notes = [f"{period}, every {points.step / 1000:g} s", *warnings]
    return to_shape(pl.concat(pages, how="diagonal"), placer, options, replies.FORMAT, (address,), notes)


def read_samples(parts: list[Rows], options: Options) -> Series | Table:
    """Saved replies, or OTLP metrics."""
    first = next(part for part in parts if part.format in FORMATS)
    if odd := next((part for part in parts if part.format != first.format), None):
        raise InputError(f"{odd.files[0]}: is {odd.format}, but {first.files[0]} is {first.format}; read them apart")
    samples, notes = pl.concat(part.frame for part in parts), [note for part in parts for note in part.notes]
    placer = placer_for(first.files[0], options)
    placed = placer.placed(samples)
    try:
        wide = placer.widened(metrics.in_rounds(placed, ENTITY) if first.format == metrics.FORMAT else placed)
    except ClashError:
        if len(parts) == 1 or not (samples["name"] == "").any():
            raise
        # Files that cover the same times hold different metrics, and a computed one has only its file's name.
        stems = pl.col(FILE).replace({part.files[0]: Path(part.files[0]).name.partition(".")[0] for part in parts})
        placer = placer_for(first.files[0], options)
        wide = placer.widened(placer.placed(samples.with_columns(pl.col("name").replace("", None).fill_null(stems))))
    placer.check_labels()
    for note in notes if first.format == replies.FORMAT else ():
        warn(f"{first.files[0]}: {note}")
    return to_shape(wide, placer, options, first.format, tuple(part.files[0] for part in parts), notes)


def to_shape(
    wide: pl.DataFrame, placer: Placer, options: Options, format: str, files: tuple[str, ...], notes: list[str]
) -> Series | Table:
    """A server's rows have no lines, so their steps are numbered."""
    if LINE not in wide.columns:
        wide = wide.with_columns(pl.lit(files[0]).alias(FILE), pl.col(TIME).rank("dense").cast(pl.Int64).alias(LINE))
    by, columns = placer.entity_column, sorted(set(wide.columns) - {TIME, ENTITY, FILE, LINE})
    times = (pl.col(TIME) // 1000).cast(pl.Datetime("us", "UTC"))
    frame = wide.select(times, *([pl.col(ENTITY).alias(by)] if by else []), *columns)
    origin = Origin(format, files, wide.select(file=FILE, line=LINE), (*dict.fromkeys(notes), *placer.notes(wide)))
    label = options.label and names.require(options.label, columns, files[0])
    types = {names.require(name, columns, files[0]): kind for name, kind in options.types.items()}
    return (Table if options.shape == "table" else Series)(
        frame, time=TIME, by=by, label=label, types=types, origin=origin
    )
