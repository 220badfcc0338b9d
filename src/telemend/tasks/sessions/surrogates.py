"""Which arguments of events name someone or something, and the made-up values that take their place."""

import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from telemend.data.columns import infer_kind
from telemend.data.events import Events
from telemend.data.surrogates import WORD, free_range
from telemend.data.table_types import IDENTIFIERS, table_kind, words_of
from telemend.tasks.repair.layout import CPU

THREAD, PROGRAM, POINTER = "thread", "program", "pointer"  # families: columns that share one set of values
THREADS = {"tid", "pid", "vtid", "vpid", "ppid", "vppid", "tgid", "pgid", "upid", "ptid"}
PROGRAMS = {"comm", "procname"}
POINTERS = {"ptr", "pointer", "addr", "uaddr", "brk", "buf", "argv", "envp", "pfn", "page"}
_OWNERS = "user username account owner login group gid euid egid auid inum inode session"
_NAMES = """
name path pathname file filename dir cwd exe host hostname domain url uri email mail client peer src dst token key
password secret who actor principal author sender recipient customer employee tenant org company ruser logname
"""
OWNERS = IDENTIFIERS.union(_OWNERS.split())
NAMES = OWNERS.union(_NAMES.split())
TEXTS = {"args", "cmd", "cmdline", "command", "msg", "message", "text", "content", "query"}
JOINED = r"(user|session|request|req|trace|span|block|job|task|thread|process|host|node|client|txn?)id"
TELLING = (
    r"[/\\@]|\d+\.\d+\.\d+\.\d+|(?i)0x[0-9a-f]{6}|\d{6}|\S\s+\S+\s+\S"  # paths, addresses, long numbers, sentences
)
LEAST_POINTER = 2**44  # in any column: no size or duration is as large
ERRORS = 4096


@dataclass(frozen=True)
class Disguise:
    """A frame's columns without their identifiers.

    Attributes:
        plain: The cells that may be kept. Categoricals are text, lest a file hold other categories too.
        numbers: For each identifying cell, its value's place in a shuffled list of its family's values.
        families: The family of each column in `numbers`.
        scopes: Whether a family's values belong to one "row", one "stream" or "all".
        ranges: For a family of integers, the start and size of a range that holds no real value.
        turns: For a family whose values chunks may not share, this chunk's number and how many there are.
    """

    plain: pl.DataFrame
    numbers: pl.DataFrame
    families: dict[str, str]
    scopes: dict[str, str]
    ranges: dict[str, list[int]]
    turns: dict[str, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events, frame: pl.DataFrame, streams: np.ndarray, rng: np.random.Generator) -> Self:
        plain, hidden, families = [], dict[str, list[pl.Series]](), {}
        for column in frame:
            family = _family(column, events, streams)
            is_text = column.dtype in (pl.String, pl.Categorical) or (column.dtype == pl.Enum and family is not None)
            column = column.cast(pl.String) if is_text else column
            if family is None:
                plain.append(column)
            elif family and (is_text or _is_whole(column)):
                family = f"{family}-name" if is_text and family in (THREAD, POINTER) else family
                values = column if is_text else column.cast(pl.Int128, strict=False)
                # Zero and a little less are not names: the idle thread, a null pointer, an error.
                least = LEAST_POINTER if family == POINTER and not _holds_pointers(column) else 1
                marks = (values != "" if is_text else (values >= least) | (values <= -max(least, ERRORS))).fill_null(
                    False
                )
                plain.append(column.set(marks | values.is_null(), None))
                if marks.any():
                    families[column.name] = family
                    hidden.setdefault(family, []).append(pl.select(pl.when(marks).then(values)).to_series())
            else:
                plain.append(column.clear(len(column)))
        numbers, scopes, ranges = [], {}, {}
        for family, columns in hidden.items():
            values = pl.concat(column.drop_nulls() for column in columns).unique().sort()
            order = pl.Series(rng.permutation(len(values)), dtype=pl.Int32)
            numbers += [own.replace_strict(values, order, default=None) for own in columns]
            scopes[family] = "stream" if family == THREAD else _scope(family, numbers[-1], streams)
            if values.dtype != pl.String:
                dtypes = [frame[own.name].dtype for own in columns]
                ranges[family] = free_range(values, dtypes, LEAST_POINTER)  # so that pointers look the part
        return cls(pl.DataFrame(plain), pl.DataFrame(numbers), families, scopes, ranges)

    def restored(self, plain: pl.Series, numbers: pl.Series | None) -> pl.Series:
        """A column, with a surrogate for each of these numbers."""
        if numbers is not None and (turn := self.turns.get(self.families[plain.name])):
            numbers = numbers.cast(pl.Int64) * turn[1] + turn[0]
        if numbers is not None and (family := self.families[plain.name]) in self.ranges:
            start, size = self.ranges[family]
            if size:
                made = pl.select(pl.lit(numbers % size) + pl.lit(start, pl.Int128)).to_series()
                plain = plain.fill_null(made.cast(plain.dtype))
        elif numbers is not None:
            plain = plain.fill_null(f"{WORD}{family}-" + numbers.cast(pl.String))
        return plain


def names_someone(column: pl.Series) -> bool:
    """Whether a column is known by its name or its values to hold identifiers."""
    subject = (words_of(column.name) or [""])[-1].rstrip("0123456789")
    if column.dtype.is_numeric():
        return subject in OWNERS
    return subject in NAMES | TEXTS or bool(column.unique().cast(pl.String).str.contains(TELLING).any())


def _family(column: pl.Series, events: Events, streams: np.ndarray) -> str | None:
    """None for a column that may be kept, and "" for one that is left empty."""
    name, dtype, words = column.name, column.dtype, words_of(column.name) or [""]
    subject, given = words[-1].rstrip("0123456789"), events.given_types.get(name)
    is_text = dtype in (pl.String, pl.Categorical, pl.Enum)
    if given not in (None, "id"):
        return "" if given == "text" else None
    if name == events.thread or (subject in THREADS and not is_text):
        return THREAD
    if subject in PROGRAMS and is_text:
        return PROGRAM
    if given or (is_text and subject in NAMES):
        return f"{name}-id" if name in (THREAD, PROGRAM, POINTER) else name
    if name.lower() in CPU or dtype in (pl.Boolean, pl.Duration, pl.Null) or (name == "id" and _numbers_calls(events)):
        return None
    if not (is_text or dtype.is_numeric()):
        return ""
    if dtype.is_integer() and (subject in POINTERS or column.cast(pl.Float64).abs().gt(LEAST_POINTER).any()):
        return name if subject in OWNERS - POINTERS else POINTER
    values = column.drop_nulls()
    kinds = (table_kind(values), infer_kind(values)) if len(values) else ()
    if is_text and ("text" in kinds or subject in TEXTS):
        return ""
    if "id" in kinds or ((is_text or _is_whole(values)) and (subject in OWNERS or re.fullmatch(JOINED, subject))):
        return name
    if is_text:
        return name if names_someone(values) or _names_streams(column, streams) else None
    return (
        name
        if dtype.is_integer() and (values.cast(float).abs() > 2**31).any() and _names_streams(column, streams)
        else None
    )


def _is_whole(column: pl.Series) -> bool:
    return column.dtype.is_integer() or (column.dtype.is_float() and bool((column == column.floor()).all()))


def _names_streams(column: pl.Series, streams: np.ndarray) -> bool:
    """Whether most streams have one value of their own."""
    seen = pl.DataFrame({"value": column, "stream": streams}).drop_nulls().unique()
    return (
        seen["value"].n_unique() >= max(0.9 * len(seen), (streams[-1] + 1) / 2, 3)
        and streams[-1] >= 2
        and len(seen) < 1.1 * seen["stream"].n_unique()
    )


def _numbers_calls(events: Events) -> bool:
    """Bare `sys_enter` events tell their system call by `id`."""
    return bool(events.frame[events.event].unique().cast(pl.String).str.contains("sys_(enter|exit)$").any())


def _holds_pointers(column: pl.Series) -> bool:
    """Whether its small values are addresses too, unlike those of a call's result."""
    named = (words_of(column.name) or [""])[-1].rstrip("0123456789") in POINTERS
    large = column.cast(pl.Float64).gt(LEAST_POINTER).sum()
    return named or (column.dtype.is_unsigned_integer() and large > column.gt(0).sum() / 4)


def _scope(family: str, numbers: pl.Series, streams: np.ndarray) -> str:
    seen = pl.DataFrame({"number": numbers, "stream": streams}).drop_nulls()
    if family in (PROGRAM, POINTER) or (distinct := seen["number"].n_unique()) == 1:
        return "all"
    return "row" if distinct == len(seen) else "stream" if seen.n_unique() <= 1.1 * distinct else "all"
