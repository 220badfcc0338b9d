"""Reading files in chunks, each as it would read in the whole.

A sample from all over the files settles the shape, the roles, the order of dates and the decimal mark. A chunk is then
given to the ordinary reader between the file's first leaf, which has the header, and the leaf that follows it, which
has the rest of a message and shows that its last row is no footer.
"""

import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.shape import Shape
from telemend.formats import joining, names
from telemend.formats.cells import Hints
from telemend.formats.content import unpacked_name
from telemend.formats.cutting import Leaves, UncutError
from telemend.formats.files import read_file
from telemend.formats.layouts import with_layout
from telemend.formats.long import find_long
from telemend.formats.reading import read
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError, warn

CHUNK_LEAVES, SAMPLE_LEAVES, SAMPLE_FILES = 64, 32, 64
TABLES = ("CSV", "TSV", "JSON Lines", "Parquet", "BATADAL", "SWaT")
COMMAS = "numbers are read with ',' as the decimal mark"


@dataclass(frozen=True)
class Chunk:
    """The lines from `first` up to `stop`, among the `leaves` that are read for them.

    `entity` is the name of a column that stands for the file, and its value. `changed` is the file's date, from which
    a log without years takes them. A `raw` column is kept as written: a label that is 0 or 1 in this chunk alone.
    """

    leaves: Leaves
    first: int
    stop: int
    entity: tuple[str, str] | None
    changed: float | None
    raw: str | None = None

    def read(self, reading: dict[str, Any], folder: Path) -> tuple[pl.DataFrame, tuple[str, ...], dict[str, str]]:
        """The rows with their `FILE` and `LINE`, the reader's notes, and the types that a layout gives them."""
        with _copies([self.leaves], folder, self.changed) as copies:
            data = read(copies.paths, **reading)
            assert data.origin is not None
            if self.raw:
                written = read_file(copies.paths[0], Hints(reading.get("decimal"), {}, (self.raw,), None)).frame
                places = written[LINE].search_sorted(data.origin.lines["line"])
                data.frame = data.frame.with_columns(written[self.raw].gather(places).cast(pl.String))
        lines = pl.Series(LINE, self.leaves.lines(data.origin.lines["line"].to_numpy()))
        frame = data.frame.with_columns(lines, pl.lit(str(self.leaves.path)).alias(FILE))
        if self.entity:
            frame = frame.select(pl.lit(self.entity[1]).alias(self.entity[0]), pl.all())
        notes, kinds = (
            tuple(map(copies.told, data.origin.notes)),
            {own: data.types[own] for own in getattr(data, "typed", ())},
        )
        return frame.filter(lines.is_between(self.first, self.stop - 1)), notes, kinds


@dataclass(frozen=True)
class Survey:
    """The `sample`, the arguments of `read` that make every chunk agree with it, and the `chunks` in order."""

    sample: Shape
    reading: dict[str, Any]
    chunks: list[Chunk]

    @classmethod
    def of(cls, files: list[Leaves], reading: dict[str, Any], folder: Path) -> Self:
        files = [own for own in files if len(own.spans)] or files
        chosen = [files[at] for at in _spread(len(files), SAMPLE_FILES)]
        chosen = [own.only(_spread(len(own.spans), max(SAMPLE_LEAVES // len(chosen), 2))) for own in chosen]
        with warnings.catch_warnings(action="ignore"), _copies(chosen, folder) as copies:
            sample = read(copies.paths, **reading)
            hints = Hints(reading.get("decimal"), reading.get("types") or {}, (), sample.shape == "events")
            parts = [read_file(path, hints) for path in copies.paths]
            _check(sample, parts, chosen, len(files))
            pinned = _pinned(sample, parts[0], reading)
            if reading.get("day_first") is None and parts[0].frame.schema.get(sample.time or "") == pl.String:
                pinned["day_first"] = _day_first(sample, copies.paths, reading)
        assert sample.origin is not None
        entities: list[Any] = [None] * len(files)
        if len(files) > 1 and sample.by and not _own_columns(sample.by, parts[0]) and not _has_sessions(reading):
            called = joining.file_names([Rows("", (str(own.path),), pl.DataFrame()) for own in files], False)
            entities, pinned["by"] = [(sample.by, name) for name in called], None
        ends = _ends(sample, copies)
        order = list(ends) if parts[0].log else [own.path for own in files]
        named = sorted(zip(files, entities, strict=True), key=lambda pair: order.index(pair[0].path))
        chunks = [chunk for own, entity in named for chunk in _chunks(own, entity, ends.get(own.path))]
        sample.origin = replace(sample.origin, notes=tuple(map(copies.told, sample.origin.notes)))
        return cls(sample, pinned, chunks)


def _spread(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _chunks(file: Leaves, entity: tuple[str, str] | None, changed: float | None) -> Iterator[Chunk]:
    count = len(file.spans)
    for top in range(0, count, CHUNK_LEAVES):
        own, around = file.spans[top : top + CHUNK_LEAVES], np.r_[0, top : min(top + CHUNK_LEAVES + 1, count)]
        yield Chunk(file.only(around), int(own[0, 2]), int(own[-1, 3]), entity, changed)


def _has_sessions(reading: dict[str, Any]) -> bool:
    return reading.get("pattern") is not None or reading.get("window") is not None


def _own_columns(by: str, rows: Rows) -> list[str]:
    """The file's columns that an entity's name is made of."""
    return next((own for own in ([by], by.split("/")) if set(own) <= set(rows.columns)), [])


def _check(sample: Shape, parts: list[Rows], files: list[Leaves], count: int) -> None:
    """Refuse what reads otherwise in chunks."""
    first, path = parts[0], files[0].path
    if odd := next((own for own in parts if not (own.format in TABLES or own.log or own.roles)), None):
        raise UncutError(f"{path}: it is {odd.format}")
    if getattr(sample, "sources", None):
        raise UncutError(f"{path}: it is a fused table")
    if first.format == "CSV" and len(with_layout(path, first).files) > 1:
        raise UncutError(f"{path}: its labels are in another file")
    if sample.shape == "series" and (find_long(first, []) or not set(sample.types) <= _columns(parts)):
        raise UncutError(f"{path}: it has a row or a file for each metric")
    if sample.shape == "series" and len(joining.families(parts, [*filter(None, (sample.time, sample.by))])) > 1:
        raise UncutError(f"{path}: its files hold different metrics")
    if first.log and count > len(parts):
        raise UncutError(f"{path}: over {SAMPLE_FILES} logs cannot be put in order from a sample")
    if sample.time and first.frame.schema.get(sample.time) in (pl.String, pl.Time):
        start = sample.frame[sample.time].min()
        if isinstance(start, datetime) and start.date() == datetime(1970, 1, 1).date():
            raise UncutError(f"{path}: its times have no dates, so days are counted from its start")


def _columns(parts: list[Rows]) -> set[str]:
    return {name for part in joining.with_same_names(parts) for name in part.columns}


def _pinned(sample: Shape, rows: Rows, reading: dict[str, Any]) -> dict[str, Any]:
    """What the user left open, as the sample settled it."""
    assert sample.origin is not None
    found: dict[str, Any] = {"shape": sample.shape, "time_unit": sample.time_unit}
    if rows.format in ("CSV", "TSV"):
        found["decimal"] = "," if COMMAS in sample.origin.notes else "."
    if not (rows.log or rows.roles or rows.saved):  # these say their own roles
        roles = {role: getattr(sample, role, None) for role in ("time", "label", "event", "thread")}
        found |= {role: name for role, name in roles.items() if name and names.match(name, rows.columns)}
        if sample.by and not _has_sessions(reading):
            found["by"] = _own_columns(sample.by, rows)
    return found | {key: value for key, value in reading.items() if value not in (None, {}, [])}


def _day_first(sample: Shape, paths: list[Path], reading: dict[str, Any]) -> bool | None:
    """The order of day and month that the sample was read in, if it matters."""
    fitting = []
    for order in (True, False):
        with suppress(InputError):
            asked: dict[str, Any] = reading | {"day_first": order}
            other = read(paths, **asked)
            fitting += [order] * other.frame[str(other.time)].equals(sample.frame[str(sample.time)])
    return fitting[0] if len(fitting) == 1 else None


def _ends(sample: Shape, copies: "_Copies") -> dict[Path, float | None]:
    """The sampled files in the order in which they are read, each with its last time."""
    assert sample.origin is not None
    is_dated = sample.time and sample.frame[sample.time].dtype == pl.Datetime
    table = sample.origin.lines.with_columns(last=sample.frame[str(sample.time)] if is_dated else None)
    lasts = table.group_by("file", maintain_order=True).agg(pl.col("last").drop_nulls().last()).rows()
    paths = {str(copy): own.path for copy, own in zip(copies.paths, copies.files, strict=True)}
    return {paths[file]: last and last.replace(tzinfo=UTC).timestamp() for file, last in lasts}


@dataclass(frozen=True)
class _Copies:
    files: list[Leaves]
    paths: list[Path]

    def told(self, message: str) -> str:
        """A message about the copies, as one about the user's files."""
        file = self.files[0]
        for own, path in zip(self.files, self.paths, strict=True):
            if str(path) in message:
                file, message = own, message.replace(str(path), str(own.path))
        return re.sub(r"(?<=\bline )\d+(?!,\d)", lambda line: str(file.lines(np.array([int(line[0])]))[0]), message)


@contextmanager
def _copies(files: list[Leaves], folder: Path, changed: float | None = None) -> Iterator[_Copies]:
    """Copies keep their names and folders, which may name entities. Errors and warnings name the real files."""
    with tempfile.TemporaryDirectory(dir=folder) as root:
        paths = [Path(root, *unpacked_name(Path(os.path.normpath(own.path.absolute()))).parts[1:]) for own in files]
        copies = _Copies(files, paths)
        for own, path in zip(files, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            own.copy(path)
            os.utime(path, (max(changed or own.changed, 0),) * 2)
        try:
            with warnings.catch_warnings(record=True) as caught:
                yield copies
        except InputError as error:
            raise type(error)(copies.told(str(error))) from error
        for warning in caught:
            warn(copies.told(str(warning.message)))
