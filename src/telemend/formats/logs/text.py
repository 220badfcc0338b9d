"""Logs in text: a header, a message, and perhaps more lines of it."""

import re
from pathlib import Path

import polars as pl

from telemend.formats.logs.layouts import CONTINUATION, LAYOUTS, MONTH, Layout, best_layout
from telemend.formats.printed.lines import BODY, TEXT, split_heads, text_lines
from telemend.formats.rows import LINE, Rows

MESSAGE = "message"
SEVERITIES = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 2**16, 300
_NUMBERS = ("pid", "tid", "status", "bytes", "priority")
_SPACES = "\u00a0\u2007\u2009\u202f"
_BARE = Layout("log", "", is_loose=True)
_PAIR = r'([\w.-]+)=("(?:[^"\\]|\\.)*"|\S*)'


def read_log(path: Path, text: str, ending: str) -> Rows | None:
    """The file's events, if it is a log."""
    text = _with_plain_spaces(text)
    head = text_lines(text[:_SAMPLE_CHARACTERS]).head(_SAMPLE_LINES)
    head = head.filter(~head.str.contains("^(?:#|$)"))
    if head.is_empty() or (
        _is_even(head.to_list()) and not re.search(r"\d:\d|\d{6}|=|^[A-Z]+:", head[0])
    ):  # under a header
        return None
    if head.str.contains(r'^(?:[\w.]+=(?:"[^"]*"|\S*) )+msg=').sum() > len(head) / 2:
        return _read_pairs(path, text)
    layout = best_layout(head) or (_BARE if ending == ".log" else None)
    if layout is None or _is_table(head, layout):
        return None
    lines = text_lines(text).to_frame().with_row_index(LINE, 1)
    if layout is _BARE:
        lines = lines.filter(pl.col(TEXT) != "")
        starts = pl.col(TEXT).str.contains(r"^\S")
        events, others = lines.filter(starts).rename({TEXT: BODY}), lines.filter(~starts)
    else:
        events, others = split_heads(lines, layout.head)
    events, others, notes = _with_strays(_tidied(_with_message(events)), others.filter(pl.col(TEXT) != ""))
    if layout.name == "access log":  # a request is one line, so a mangled one stands alone
        events, others = pl.concat([events, others.rename({TEXT: MESSAGE})], how="diagonal").sort(LINE), others.clear()
    events, more = _with_continuations(events, others)
    return Rows.of(layout.name, path, events, [*notes, *more]).as_log()


def _with_message(events: pl.DataFrame) -> pl.DataFrame:
    return events.drop(BODY) if MESSAGE in events.columns else events.rename({BODY: MESSAGE})


def _with_strays(events: pl.DataFrame, others: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """Lines with a header of another layout are events too. Joined to the message above, they would go unjudged."""
    left, found = others.filter(~pl.col(TEXT).str.contains(CONTINUATION)), []
    for layout in LAYOUTS:
        if len(left) and left[TEXT].str.contains(f"^{layout.head}").any():
            own, left = split_heads(left, layout.head)
            own = _tidied(_with_message(own))
            found.append(own.select(name for name in own.columns if _is_shared(own[name], events)))
    if not found:
        return events, others, []
    strays = pl.concat(found, how="diagonal")
    note = f"{len(strays):,} line(s), from line {strays[LINE].min()!s}, have a header of another layout"
    if "time" in events.columns and any("time" not in own.columns for own in found):
        note += "; times that are written otherwise are left empty"
    whole = pl.concat([events, strays], how="diagonal").sort(LINE)
    return whole, others.join(strays, LINE, "anti", maintain_order="left"), [note]


def _is_shared(column: pl.Series, events: pl.DataFrame) -> bool:
    """Whether the log has such a column. A column of times is read in one way."""
    if events.schema.get(column.name) != column.dtype:
        return False
    if column.name != "time" or column.dtype != pl.String:
        return True
    own, usual = (times.str.replace_all(rf" *(?:{MONTH}|\d+)", "0") for times in (column, events["time"].head(1000)))
    return bool(own.is_in(usual.unique().implode()).all())


def _with_plain_spaces(text: str) -> str:
    """Editors, chat tools and newer JVMs put other spaces in a header."""
    for space in "" if text.isascii() else _SPACES:
        text = text.replace(space, " ")
    return text


def _is_even(lines: list[str]) -> bool:
    """Whether lines have equally many cells, as those of a table do. The last may be cut short."""
    lines = [re.sub(r'"[^"]*"', "x", line) for line in lines[: max(len(lines) - 1, 2)]]
    counts = ({len(line.split(mark)) for line in lines} for mark in ("\t", ";", "|", ",", None))
    return len(lines) > 1 and any(len(own) == 1 and own != {1} for own in counts)


def _is_table(lines: pl.Series, layout: Layout) -> bool:
    """Where there is doubt, a log's messages must be mostly words."""
    bodies = lines.str.replace(f"^{layout.head}", "")
    are_words = bodies.str.contains(r"\p{L}{2}\S* +\S*\p{L}{2}").sum() > len(lines) / 2
    is_even = len(lines) > 3 and _is_even(bodies.to_list())
    if layout.is_loose:
        return is_even or not are_words
    return layout.name == "log" and is_even and bodies.str.contains(r"\p{L}{2}").sum() <= len(lines) / 2


def _with_continuations(events: pl.DataFrame, others: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A line without a header continues the message above it. Those at the very top are an event of their own."""
    if others.is_empty():
        return events, []
    if events.is_empty() or others[LINE][0] < events[LINE][0]:
        events = pl.concat([others.head(1).rename({TEXT: MESSAGE}), events], how="diagonal").select(events.columns)
        others = others.slice(1)
    owners = events[LINE].gather(events[LINE].search_sorted(others[LINE]) - 1)
    tails = others.group_by(owners, maintain_order=True).agg(pl.col(TEXT).str.join("\n"))
    events = events.join(tails, on=LINE, how="left", maintain_order="left")
    whole = pl.concat_str(MESSAGE, TEXT, separator="\n", ignore_nulls=True)
    note = f"{len(others):,} line(s) without a header, such as those of stack traces, continue the message above"
    return events.with_columns(whole).drop(TEXT), [note]


def _tidied(events: pl.DataFrame) -> pl.DataFrame:
    """A group whose name ends in `_` is another place for the same field."""
    for twin in [name for name in events.columns if re.fullmatch(r"[a-z]+_", name)]:
        events = events.with_columns(pl.coalesce(twin[:-1], twin)).drop(twin)
    if "alert" in events.columns:
        events = events.with_columns(label=(pl.col("alert") != "-").cast(pl.Int8))
    fields = [name for name in events.columns if name not in (LINE, MESSAGE, "label")]
    events = events.with_columns(pl.col(fields).replace("-", None))
    if "logger" in fields:
        events = events.with_columns(pl.col("logger").str.strip_chars_end(" :|-"))
    if "uptime" in fields:
        events = events.with_columns(time=pl.col("uptime").cast(pl.Float64)).drop("uptime")
    events = with_numbers(events, [name for name in _NUMBERS if name in fields])
    if "priority" in fields:
        priority = pl.col("priority")
        events = events.with_columns(level=severity(priority % 8), facility=priority // 8).drop("priority")
    return events.select(column.name for column in events if column.count() or column.name == MESSAGE)


def severity(numbers: pl.Expr) -> pl.Expr:
    return numbers.replace_strict(range(8), SEVERITIES, default=None, return_dtype=pl.String)


def with_numbers(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Those of these columns that hold only whole numbers, as such."""
    numbers = (frame[name].cast(pl.Int64, strict=False) for name in names)
    return frame.with_columns(own for own in numbers if own.count() == frame[own.name].count())


def _read_pairs(path: Path, text: str) -> Rows:
    """logfmt: `time=... level=info msg="..."`. Other pairs follow the message as they were written."""
    lines = text_lines(text).to_frame().with_row_index(LINE, 1).filter(pl.col(TEXT) != "")
    keys = {"time": "time|ts|t|timestamp", "level": "level|lvl", "logger": "logger|caller|source", MESSAGE: "msg"}
    for name, key in keys.items():
        pair = rf'^((?:{_PAIR} +)*?)(?:{key})=(?:"((?:[^"\\]|\\.)*)"|(\S*)) *'
        groups = pl.col(TEXT).str.extract_groups(pair).struct
        lines = lines.with_columns(
            pl.coalesce(groups[3], groups[4]).alias(name), pl.col(TEXT).str.replace(pair, "${1}")
        )
    whole = pl.concat_str(MESSAGE, TEXT, separator=" ", ignore_nulls=True).str.strip_chars()
    return Rows.of("logfmt", path, _tidied(lines.with_columns(whole).drop(TEXT))).as_log()
