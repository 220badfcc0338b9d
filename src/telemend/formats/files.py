"""From one file to its rows, whatever its format."""

import io
import re
from dataclasses import replace
from pathlib import Path

from telemend.formats import netcdf, sessions
from telemend.formats.cells import Hints
from telemend.formats.content import PACKED, decode, is_plain, read_bytes, unpacked_name
from telemend.formats.delimited import read_delimited
from telemend.formats.excel import read_excel
from telemend.formats.flows import is_zeek_log, read_flows, with_flow_layout
from telemend.formats.fused import as_fused
from telemend.formats.jsonl import read_jsonl
from telemend.formats.layouts import is_companion, with_layout
from telemend.formats.logs.reading import is_log_name
from telemend.formats.logs.structured import is_journal, read_journal, starts_as_log, whole_records
from telemend.formats.logs.text import read_log
from telemend.formats.npy import read_npy
from telemend.formats.otlp import decoding, metrics, traces
from telemend.formats.parquet import read_parquet
from telemend.formats.printed.tracers import read_printed, recognise
from telemend.formats.prometheus import replies
from telemend.formats.rows import Rows
from telemend.support.errors import InputError

PARQUET, EXCEL, JSON = (".parquet", ".pq"), (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
NETCDF = (".nc", ".nc4", ".cdf")
_WHOLE = (sessions.FORMAT, traces.FORMAT, metrics.FORMAT, replies.FORMAT)  # formats that have no layouts
ENDINGS = (".csv", ".tsv", ".txt", ".npy", *NETCDF, *PARQUET, *EXCEL, *JSON)


def is_data(path: Path) -> bool:
    """Whether a file that was found in a folder or by a glob should be read."""
    is_aside = re.match(r"(?i)readme|licen[cs]e|notes?\.|~\$|_", path.name) or is_companion(path)
    has_ending = unpacked_name(path).suffix.lower() in ENDINGS or path.suffix.lower() in PACKED
    return not is_aside and (has_ending or is_zeek_log(path))


def read_file(path: Path, hints: Hints) -> Rows:
    try:
        rows = _read(path, hints)
        if not rows.frame.height or not rows.columns:
            raise InputError(f"{path}: there are no rows of data in it; export it again")
        if rows.roles or rows.saved or rows.log or rows.format in _WHOLE:
            return rows
        if fused := as_fused(rows):
            return fused
        return (None if rows.is_series else with_flow_layout(path, rows, hints)) or with_layout(path, rows)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read ({error.strerror}); check the file") from error


def _read(path: Path, hints: Hints) -> Rows:
    if path.suffix.lower() in PARQUET:
        return read_parquet(path, path, hints)
    if streams := is_plain(path):
        with path.open("rb") as file:
            if flows := read_flows(path, file, hints):
                return flows
    data, ending = read_bytes(path)
    if ending in PARQUET or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return read_parquet(path, data, hints)
    if ending == ".npy" or data.startswith(b"\x93NUMPY"):
        return read_npy(path, data)
    if ending in NETCDF or data.startswith(netcdf.SIGNS):
        return netcdf.read_netcdf(path, data)
    if ending in EXCEL:
        return read_excel(path, data, hints)
    if not streams and (flows := read_flows(path, io.BytesIO(data), hints)):
        return flows
    # Each step frees the copy before it: a large file is never held more than twice.
    try:
        text = decode(path, data)
    except InputError:
        # A crash leaves NUL bytes in a log, and clients put any bytes in one.
        mended = data.decode(errors="replace").replace("\0", "")
        if hints.events is False or not is_log_name(unpacked_name(path)) or not (log := read_log(path, mended, "")):
            raise
        return log.with_frame(log.frame, "left out NUL bytes, and replaced bytes that are not UTF-8")
    del data
    text = text.replace("\r\n", "\n")
    text = text.replace("\r", "\n")
    if re.match(r"\s*<(?i:!doctype|html|\?xml)", text):
        raise InputError(f"{path}: this is a web page or XML, perhaps a failed download; export the data as CSV")
    if text.startswith("# tracer: function_graph"):
        raise InputError(f"{path}: the function-graph tracer's text is not read; record with `function` or with events")
    if ending not in (".csv", ".tsv", *JSON) and (tracer := recognise(text)):
        return read_printed(path, text, tracer)
    if re.match(r'\s*\{[^\[]{0,1000}"traceEvents"', text):
        raise InputError(
            f"{path}: Perfetto's JSON is written for viewers and not read; give the trace or a table of it"
        )
    has_metrics = decoding.holds(text, "Metrics")
    if decoding.holds(text, "Spans") and not (has_metrics and hints.events is False):
        return traces.read_spans(path, text, hints)
    if has_metrics:
        return metrics.read_metrics(path, text, hints)
    if replies.is_reply(text):
        return replies.read_reply(path, text)
    is_json = ending in JSON or re.match(r'\s*(\[\s*)?\{\s*"', text)
    if hints.events is not False and (rows := _read_events(path, text, ending, bool(is_json), hints)):
        return rows
    return (read_jsonl if is_json else read_delimited)(path, text, hints)


def _read_events(path: Path, text: str, ending: str, is_json: bool, hints: Hints) -> Rows | None:
    """A log or sequences. A file that is called a table is held to be one, unless events are asked for."""
    if is_json and is_journal(text):
        return read_journal(path, text)
    if records := whole_records(text):
        return read_jsonl(path, records, replace(hints, events=True))
    if is_json:
        return read_jsonl(path, text, replace(hints, events=True)) if starts_as_log(text) else None
    is_table = ending in (".csv", ".tsv")
    if (hints.events or not is_table) and sessions.are_sequences(text):
        return sessions.as_text(path, text)
    return None if is_table else read_log(path, text, ending)
