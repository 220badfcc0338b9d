"""Logs in JSON Lines: the journal's export, and applications' own."""

import json
import re
from pathlib import Path

import polars as pl

from telemend.data.times import epoch_unit
from telemend.formats import limits, names
from telemend.formats.jsonl import REMEDY, too_deep
from telemend.formats.logs.layouts import CONTINUATION
from telemend.formats.logs.text import MESSAGE, severity, with_numbers
from telemend.formats.rows import LINE, Rows
from telemend.support.errors import InputError

_JOURNAL = {
    "__REALTIME_TIMESTAMP": "time",
    "MESSAGE": MESSAGE,
    "_HOSTNAME": "host",
    "SYSLOG_IDENTIFIER": "program",
    "_PID": "pid",
    "_UID": "uid",
    "PRIORITY": "level",
    "_SYSTEMD_UNIT": "unit",
    "_COMM": "comm",
    "_BOOT_ID": "boot",
}
_MESSAGES = names.words("message msg log body logmessage shortmessage renderedmessage textpayload")
_LEVELS = names.words("level levelname loglevel lvl severity severitytext logger loggername stream")
_STACKS = names.words("stacktrace stack exception excinfo traceback")
_RECORD = r"^\s*\{.*\}\s*$"
_TIMES = (*names.TIME, "asctime")


def is_journal(text: str) -> bool:
    return '"__REALTIME_TIMESTAMP"' in text[: 2**16].partition("\n")[0]


def read_journal(path: Path, text: str) -> Rows:
    """`journalctl -o json`. Every value is a string, or an array: of bytes, or of the values of a repeated field."""
    lines = pl.read_lines(text.encode(), name="text").with_row_index(LINE, 1).filter(pl.col("text") != "")
    odd = (
        too_deep(lines["text"]) | ~lines["text"].str.contains(r"^\{.*\}\s*$") | lines["text"].str.contains(r'" ?: ?\[')
    )
    mended = [_flat(f"{path}, line {line}", record) for line, record in lines.filter(odd).iter_rows()]
    records = lines["text"].scatter(odd.arg_true(), pl.Series(mended, dtype=pl.String))
    keys = records.str.extract_all(r'[{,] ?"[A-Z][A-Z0-9_]*" ?:').explode().str.strip_chars('{, ":').unique().sort()
    kept = dict.fromkeys([*_JOURNAL, *keys.drop_nulls()], pl.String)
    limits.check_size(path, len(records), len(kept))
    try:
        frame = pl.read_ndjson(records.str.join("\n").item().encode(), schema=kept).rename(_JOURNAL)
    except pl.exceptions.PolarsError as error:
        for line, record in lines.iter_rows():
            _flat(f"{path}, line {line}", record)
        raise InputError(f"{path}: not as `journalctl -o json` writes it; export it again") from error
    frame = with_numbers(frame, ["pid", "uid"]).with_columns(
        lines[LINE],
        pl.col("time").cast(pl.Int64, strict=False).cast(pl.Datetime("us", "UTC")),
        severity(pl.col("level").cast(pl.Int64, strict=False)),
        pl.col(MESSAGE).fill_null(""),
    )
    note = "of the fields that the journal adds, only the host, unit, boot, process and user are kept"
    return Rows.of("journal", path, frame.select(own.name for own in frame if own.count()), [note]).as_log()


def _flat(place: str, record: str) -> str:
    try:
        fields = dict(json.loads(record))
        return json.dumps({key: _text(value) for key, value in fields.items()})
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{place}: not a whole record of the journal; {REMEDY}") from error


def _text(value: object) -> str | None:
    if not isinstance(value, list):
        return None if value is None else str(value)
    if all(isinstance(one, int) for one in value):
        return bytes(value).decode(errors="replace")
    return "\n".join(_text(one) or "" for one in value)


def starts_as_log(text: str) -> bool:
    """Whether the first record has a message and a level. A log's other keys are held to no strict types."""
    keys = _keys(text[: 2**16].partition("\n")[0])
    return bool(names.called(keys, _MESSAGES) and names.called(keys, _LEVELS))


def whole_records(text: str) -> str | None:
    """A JSON log in which each run of other lines, such as a panic, is a record too. Lines keep their numbers."""
    head = [line for line in text[: 2**16].split("\n")[:300] if not re.search(CONTINUATION, line)]
    records = [line for line in head if re.match(_RECORD, line)]
    if 2 * len(records) <= len(head) or not starts_as_log(records[0]) or names.called(_keys(records[0]), names.EVENT):
        return None
    lines, own = pl.read_lines(text.encode(), name="text"), pl.col("text")
    lines = lines.with_columns(plain=~own.str.contains(_RECORD) & own.str.contains(r"\S"), row=pl.int_range(pl.len()))
    plain = lines.with_columns(run=pl.col("plain").rle_id()).filter("plain")
    if plain.is_empty():
        return text
    key = names.called(_keys(records[0]), _MESSAGES)[0]
    runs = plain.group_by("run", maintain_order=True).agg(pl.first("row"), own.str.join("\n"))
    written = [json.dumps({key: run}) for run in runs["text"]]
    return lines["text"].scatter(plain["row"], "").scatter(runs["row"], written).str.join("\n").item()


def _keys(record: str) -> list[str]:
    return re.findall(r'"([^"]+)" ?:', record)


def as_json_log(rows: Rows) -> Rows:
    """The rows as a log, if most have a message, and a level or else nothing that looks like a metric."""
    frame = rows.frame
    found = [name for name in names.called(rows.columns, _MESSAGES) if frame[name].dtype == pl.String]
    message = next((name for name in found if 2 * frame[name].count() > len(frame)), None)
    if message is None or names.called(rows.columns, names.EVENT):
        return rows
    times = names.called(rows.columns, _TIMES)
    has_metrics = any(
        frame[name].dtype.is_numeric() and not frame[name].has_nulls() for name in {*rows.columns} - {*times}
    )
    if not names.called(rows.columns, _LEVELS) and has_metrics:
        return rows
    stacks = [name for name in names.called(rows.columns, _STACKS) if frame[name].dtype == pl.String][:1]
    whole = pl.concat_str(pl.col(message).str.strip_chars_end(), *stacks, separator="\n", ignore_nulls=True)
    frame = frame.with_columns(whole).drop(stacks)
    time = next((name for name in times if frame[name].dtype == pl.String or epoch_unit(frame[name])), None)
    return rows.with_frame(frame).as_log(message, time)
