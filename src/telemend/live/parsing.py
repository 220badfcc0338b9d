"""Reading a few lines as the whole file would be read.

The readers find a format, a dialect and types from a file's first lines. So those are kept, and are read again in front
of every batch.
"""

import re
import tempfile
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from telemend.formats.options import Options
from telemend.formats.prometheus.reading import FORMATS as LABELLED
from telemend.formats.reading import read_paths
from telemend.support.errors import InputError

EXAMPLE_LINES = 300  # as many as any reader looks at to choose


class LineError(InputError):
    """`index` is the place of the line at fault among those given, if it is known."""

    def __init__(self, problem: str, index: int | None) -> None:
        super().__init__(problem)
        self.index = index


@dataclass
class Parser:
    """`header` has the lines above the first record, and `examples` the first records, which are never saved."""

    name: str
    options: Options
    header: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    def parse(self, lines: list[str], first: int, options: Options | None = None) -> Any:
        """The rows of these lines, of which the `first` has this number."""
        known = [*self.header, *self.examples]
        data = self._read([*known, *lines], len(known), options or self.options)
        numbers = data.origin.lines["line"].forward_fill().fill_null(1) - len(known)  # a lost event has no line
        data = data.take(np.flatnonzero(numbers > 0))
        places = pl.DataFrame({"line": numbers.filter(numbers > 0) + (first - 1)})
        places = places.select(file=pl.lit(self.name), line="line").head(len(places))
        data.origin = replace(data.origin, files=(self.name,), lines=places)
        return data

    def _read(self, lines: list[str], known: int, options: Options) -> Any:
        is_log = self.name == "stdin" and options.shape == "events"  # whose lines need no time, if it is called one
        with tempfile.TemporaryDirectory(prefix="telemend-") as folder, warnings.catch_warnings(action="ignore"):
            path = Path(folder, Path(self.name).name + ".log" * is_log)
            path.write_text("\n".join(lines) + "\n", "utf-8")
            try:
                return read_paths([path], options)
            except (Exception, pl.exceptions.PanicException) as error:  # whatever a line does to a reader
                found = re.match(rf"{re.escape(str(path))}(?:, line (\d+))?: (.*)", str(error))
                index = int(found[1]) - known - 1 if found and found[1] else -1
                problem = found[2] if found else str(error).replace(str(path), self.name)
                raise LineError(problem, index if 0 <= index < len(lines) - known else None) from error

    def learn(self, lines: list[str], first: int, data: Any) -> None:
        """Keep what is needed of these lines, which are whole records and gave `data`."""
        if len(self.examples) >= EXAMPLE_LINES or not len(data):
            return
        starts = record_starts(data) - first
        if not self.examples and not self.header:
            self.header = lines[: starts[0]]
        stop = next(iter(starts[starts >= starts[0] + EXAMPLE_LINES - len(self.examples)]), len(lines))
        if (is_first := not self.examples) or len(self.examples) + stop - starts[0] >= EXAMPLE_LINES:
            self._settle(lines, first, data, is_first)
        self.examples += filter(None, lines[starts[0] : stop])

    def _settle(self, lines: list[str], first: int, data: Any, is_first: bool) -> None:
        """Choices that other rows could tip are made once."""
        if is_first:
            self.options = replace(self.options, shape=data.shape)
        if data.shape == "events" or data.origin.format in LABELLED:
            return
        if data.by and not self.options.by and data.shape == "series":
            self.options = replace(self.options, by=data.by.split("/"))
        if data.time and self.options.day_first is None and re.search(r"\b\d\d?[/.-]\d\d?[/.-]\d\d", lines[-1]):
            fitting = [order for order in (True, False) if self._agrees(lines, first, data, order)]
            self.options = replace(self.options, day_first=fitting[0] if len(fitting) == 1 else None)

    def _agrees(self, lines: list[str], first: int, data: Any, day_first: bool) -> bool:
        try:
            other = self.parse(lines, first, replace(self.options, day_first=day_first))
        except LineError:
            return False
        return other.time == data.time and other.frame[data.time].equals(data.frame[data.time])

    def is_new_style(self, lines: list[str]) -> bool:
        """Whether lines that cannot follow the examples are the same kind of record, with times written otherwise."""
        try:
            old, new = (self._read([*self.header, *own], 0, self.options) for own in (self.examples, lines))
        except LineError:
            return False
        numbers = [own.name for own in old.frame if own.dtype.is_numeric() and own.name != old.time]
        are_numbers = all(own.dtype.is_numeric() for own in new.frame if own.name in numbers and own.count())
        return bool(new.time) and new.time == old.time and are_numbers

    def begin_file(self, line: str) -> None:
        """A new file may have a new header. Without one, as after a truncation, the old one holds."""
        words = [set(re.findall(r"[^\W\d]\w+", own)) for own in (" ".join(self.header), " ".join(self.examples), line)]
        if (words[0] - words[1]) & words[2] or (line.startswith("#") and self.header):
            self.examples = self.examples if self.header == [line] else []
            self.header = self.header if self.examples else []


def record_starts(data: Any) -> np.ndarray:
    """The lines before which the text can be cut. The values of one time may lie on many lines, and make one row."""
    lines = data.origin.lines["line"].to_numpy()
    if data.shape != "series" or not data.time:
        return np.unique(lines)
    order = np.argsort(lines, kind="stable")
    return np.unique(lines[order][data.frame[data.time].gather(order).rle_id().is_first_distinct().to_numpy()])


def decoded(line: bytes) -> str:
    line = line.replace(b"\0", b"").rstrip(b"\r\n").replace(b"\r", b" ")
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace")
