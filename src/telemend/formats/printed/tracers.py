"""Telling which tracer printed a text, and making Events of it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from telemend.data.events import Events
from telemend.formats.content import decode, read_bytes, unpacked_name
from telemend.formats.printed import babeltrace, ftrace, perf, strace
from telemend.formats.printed.arguments import OWN
from telemend.formats.printed.lines import AT, TEXT, Parsed, text_lines
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError, warn

_SAMPLE_CHARACTERS, _SAMPLE_LINES = 2**18, 200


class Tracer(NamedTuple):
    sign: str  # a line that only this tracer prints
    aside: str  # its lines that are no events
    parse: Callable[[pl.DataFrame], Parsed]


TRACERS = {
    "babeltrace2": Tracer(babeltrace.SIGN, babeltrace.ASIDE, babeltrace.parse),
    "strace": Tracer(strace.SIGN, strace.ASIDE, strace.parse),
    "perf script": Tracer(perf.SIGN, perf.ASIDE, perf.parse),
    "ftrace": Tracer(ftrace.SIGN, ftrace.ASIDE, ftrace.parse),
}


def recognise(text: str) -> str | None:
    """The tracer that printed a good part of the first lines. A traced program's output may be among them."""
    head, counts = text_lines(text[:_SAMPLE_CHARACTERS]), {}
    for name, tracer in TRACERS.items():
        lines = head.filter(~head.str.contains(tracer.aside)).head(_SAMPLE_LINES)
        if (count := lines.str.contains(tracer.sign).sum()) > len(lines) / 4:
            counts[name] = count
    return max(counts, key=counts.__getitem__, default=None)


def read_printed(path: Path, text: str, tracer: str) -> Rows:
    return Rows.of(tracer, path, text_lines(text).to_frame())


def _warnings_beside(path: Path) -> list[Path]:
    """The file that holds the standard error of the run that printed `path`, if there is one."""
    name = unpacked_name(path).name
    stems = dict.fromkeys((name, re.sub(r"(\.stdout)?(\.txt|\.log|\.out)?$", "", name)))
    found = (path.with_name(stem + ending) for stem in stems for ending in (".stderr.txt", ".stderr"))
    return [file for file in found if file.is_file()][:1]


def without_warnings(files: list[Path]) -> list[Path]:
    """The files that are not another's standard error. That is read with it, and may be empty."""
    if not any(".stderr" in file.name for file in files):
        return files
    beside = {found.resolve() for file in files for found in _warnings_beside(file)}
    return [file for file in files if file.resolve() not in beside]


def to_trace(parts: list[Rows]) -> Events:
    """Files of lines, as one trace."""
    tracer = parts[0].format
    if tracer == "babeltrace2":
        beside = (found for part in parts for found in _warnings_beside(Path(part.files[0])))
        parts = parts + [read_printed(file, decode(file, read_bytes(file)[0]), tracer) for file in beside]
    files = tuple(file for part in parts for file in part.files)
    for part in parts:
        if part.format != tracer:
            raise InputError(f"{part.files[0]}: is {part.format}, but {files[0]} is {tracer}; read them apart")
    parsed = TRACERS[tracer].parse(pl.concat(part.frame for part in parts).with_row_index(AT))
    if parsed.events.is_empty():
        raise InputError(f"{files[0]}: has no events; give the standard output of {tracer} too")
    filled = [column.name for column in parsed.events if column.count() and column.name != AT]
    frame = parsed.events.select(*(name for name in OWN if name in filled), *(n for n in filled if n not in OWN))
    rows = Rows(tracer, files, frame, (*parsed.notes, *_report_unread(parsed.unread, tracer)))
    time, thread = (name if name in filled else None for name in ("time", "tid"))
    return Events(
        frame.drop(FILE, LINE),
        time=time,
        by="cpu" if "cpu" in filled else thread,
        thread=thread,
        time_unit=time and "ns",
        losses=parsed.losses,
        origin=rows.origin(),
    )


def _report_unread(lines: pl.DataFrame, tracer: str) -> list[str]:
    if lines.is_empty():
        return []
    first = lines.sort(AT).row(0, named=True)
    note = f"left out {lines.height:,} line(s) that are not as {tracer} prints them, from {first[TEXT].strip()[:40]!r}"
    warn(f"{first[FILE]}, line {first[LINE]}: {note}")
    return [note]
