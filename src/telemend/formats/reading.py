"""From paths to a shape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from telemend.data.events import Events
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.formats import choice, ctf, joining, lists, names, sessions
from telemend.formats.archives import is_archive, read_archive
from telemend.formats.cells import Hints
from telemend.formats.event_tables import is_trace_table, to_events
from telemend.formats.files import is_data, read_file
from telemend.formats.logs.reading import is_log_name, to_log
from telemend.formats.logs.structured import as_json_log
from telemend.formats.metrics import to_series
from telemend.formats.options import Options
from telemend.formats.otlp import traces
from telemend.formats.overrides import with_options
from telemend.formats.paths import as_paths, find_files
from telemend.formats.printed.tracers import TRACERS, to_trace, without_warnings
from telemend.formats.prometheus import ranges
from telemend.formats.prometheus import reading as prometheus
from telemend.formats.prometheus.server import Queries
from telemend.formats.rows import Rows
from telemend.formats.tables import to_table
from telemend.formats.timing import with_times
from telemend.support.errors import InputError
from telemend.support.files import PathLike
from telemend.support.progress import progress

Chosen = TypeVar("Chosen", bound=Series | Table)


def read(
    path: PathLike | Sequence[PathLike],
    *,
    shape: str | None = None,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    event: str | None = None,
    thread: str | None = None,
    label: str | None = None,
    types: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    pattern: str | None = None,
    window: str | float | None = None,
    query: Queries | None = None,
    start: ranges.Moment | None = None,
    end: ranges.Moment | None = None,
    step: ranges.Span | None = None,
    token_file: PathLike | None = None,
    timeout: ranges.Span | None = None,
) -> Series | Events | Table:
    """Read metrics, a trace, a log or a table of records such as flows.

    The formats are CSV, TSV, Parquet, JSON Lines, xlsx, npy, NetCDF, Zeek, Suricata EVE, CTF, what tracers print,
    OTLP JSON, replies of Prometheus, logs, and files of sequences. Whatever is not given is found from the data, and
    `.origin.notes` says what was chosen or left out. Column names match in any case.

    Args:
        path: A file, a folder, a glob, or a list of them; or the URL of a Prometheus server.
        shape: "series", "events" or "table".
        time: The column of times.
        by: The column, or columns, that name each row's entity or stream. With several files, a new name stands for
            the file.
        event: The column that says what happened, in a table of events.
        thread: The column of thread ids.
        label: The column of known anomalies.
        types: Types for the columns whose inferred type is wrong.
        time_unit: "s", "ms", "us" or "ns", for a numeric `time`.
        day_first: Whether 03/04 is the third of April.
        decimal: "." or ",", for columns such as `1,234` that do not show their decimal mark.
        pattern: Group events into sessions by what this regular expression finds in them, as `Events.sessions` does.
        window: Group events into sessions of this length of time, such as "5m".
        query: For a server, PromQL: one query, or a list, each perhaps named as in "load=node_load1"; or a mapping.
        start: Such as "-7d", a date (in UTC unless it says otherwise), or Unix seconds. By default a day before `end`.
        end: By default now.
        step: The time between rows; by default "1m".
        token_file: Holds the server's token. The environment's TELEMEND_PROMETHEUS_TOKEN does as well.
        timeout: For each request; by default "60s".
    """
    entities = [by] if isinstance(by, str) else list(by or ())
    options = Options(
        shape, time, entities, event, thread, label, types or {}, time_unit, day_first, decimal, pattern, window
    )
    request = prometheus.Request(query, start, end, step, token_file, timeout)
    if url := prometheus.server_url(path, request):
        server, asked = request.to(url)
        return prometheus.read_server(server, ranges.points(asked.start, asked.end, asked.step), options)
    return read_paths(as_paths(path), options)


def read_paths(sources: list[Path], options: Options) -> Series | Events | Table:
    data = _read(sources, options)
    if not (isinstance(data, Events) and options.has_sessions):
        return data
    try:
        return data.sessions(data.by if options.by else None, pattern=options.pattern, window=options.window)
    except InputError as error:
        raise InputError(f"{sources[0]}: {error}") from error


def _read(sources: list[Path], options: Options) -> Series | Events | Table:
    if trace := next((source for source in sources if is_archive(source) or ctf.is_trace(source)), None):
        if len(sources) > 1:
            raise InputError(
                f"{trace}: a CTF trace or an archive is read on its own; name it alone, or a folder of several"
            )
        if is_archive(trace):
            return read_archive(trace, lambda folder: _from_archive(folder, options))
        return with_options(ctf.read_trace(trace), options)
    files = without_warnings(find_files(sources, is_data))
    files = [file for file in files if file.stat().st_size or not is_log_name(file)] or files  # as rotation leaves them
    first = sessions.short_first(files) if options.hints.events is not False else None
    first = first or read_file(files[0], options.hints)
    if first.format == sessions.FORMAT:
        return sessions.to_sessions(first, files[1:], options)
    parts = [first, *_read_files(files[1:], options.hints)]
    if any(part.format == traces.FORMAT for part in parts):
        return with_options(traces.to_spans(parts), options)
    if any(part.format in prometheus.FORMATS for part in parts):
        return prometheus.read_samples(parts, options)
    if options.hints.events is not False and not options.event:
        parts = [as_json_log(part) if part.format == "JSON Lines" else part for part in parts]
    if any(part.log for part in parts):
        # Beside packed logs lie the newest, whose names have no ending that is known for data.
        more = set(find_files(sources, lambda file: is_data(file) or is_log_name(file))) - set(files)
        more = {file for file in more if file.stat().st_size and is_log_name(file)}
        return to_log([*_read_files(sorted(more), options.hints), *parts], options)
    if odd := next((part for part in parts if part.format == sessions.FORMAT), None):
        raise InputError(f"{odd.files[0]}: holds sequences, but {files[0]} is {first.format}; read them apart")
    if any(part.format in TRACERS for part in parts):
        return with_options(to_trace(parts), options)
    return _from_tables(files, parts, options)


def _from_archive(folder: Path, options: Options) -> Events:
    if ctf.is_trace(folder):
        return with_options(ctf.read_trace(folder), options)
    if any(is_log_name(file) or is_data(file) for file in folder.rglob("*") if file.suffix not in (".csv", ".tsv")):
        data = _read([folder], options)
        if isinstance(data, Events):
            return data
    raise InputError(
        f"{folder}: the archive holds no CTF trace, log or sequences; unpack it and name the files to read"
    )


def _from_tables(files: list[Path], parts: list[Rows], options: Options) -> Series | Events | Table:
    if options.hints.events is not False and (event := lists.list_column(parts[0], options)):
        rows, options = lists.exploded(joining.stack(joining.with_same_names(parts)), event, options)
        return to_events([rows], options)
    if options.wants_events:
        return to_events(parts, options)
    if options.shape == "table" or (options.shape is None and any(part.roles for part in parts)):
        return to_table(parts, options)
    if options.shape == "series" or any(part.is_series for part in parts):
        return _series(parts, options)
    named = [part for part in parts if part.saved or names.called(part.columns, names.EVENT)]
    if len(named) == len(parts) and is_trace_table(parts[0], options):
        return to_events(parts, options)
    if named:  # no trace after all, so its cells are held to stricter rules
        parts = _read_files(files, replace(options.hints, events=False))
    return _series(parts, options) if any(map(choice.are_metrics, parts)) else _chosen(parts, options)


def _chosen(parts: list[Rows], options: Options) -> Series | Table:
    if choice.are_flows(parts[0]):
        return _explained(to_table(parts, options), "its rows have two ports")
    try:
        series = _series(parts, options)
    except InputError:
        if not choice.are_records(parts[0]):
            raise
        return _explained(to_table(parts, options), "its rows are records with names and categories")
    if choice.are_side_by_side(parts, series):
        return _explained(series, "its files hold different metrics")
    shape, reason = choice.choose(series)
    return _explained(series if shape == "series" else to_table(parts, options), reason)


def _explained(data: Chosen, reason: str) -> Chosen:
    assert data.origin is not None
    other = "table" if data.shape == "series" else "series"
    note = f"read as a {data.shape}, since {reason}; for a {other}, give shape= or --shape"
    data.origin = replace(data.origin, notes=(*data.origin.notes, note))
    return data


def _series(parts: list[Rows], options: Options) -> Series:
    timed = with_times(parts, options.time, options.time_unit, options.day_first, [*options.keys, *options.types])
    return to_series(timed, options.by, options.label, options.types)


def _read_files(files: list[Path], hints: Hints) -> list[Rows]:
    return [read_file(file, hints) for file in progress(files, "Reading")]
