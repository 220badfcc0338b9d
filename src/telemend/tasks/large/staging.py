"""Rows on disk, where any worker can take some entities, or a stretch, without reading the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.origin import Origin
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.formats.rows import FILE, LINE
from telemend.formats.spool import fresh, rows_for
from telemend.tasks.sessions.streams import hashed

ROW = "__row__"
BUCKETS = 256  # an entity's rows are all in one
PART_CELLS, FEWEST_PARTS, FEWEST_CELLS = 500_000, 16, 20_000


@dataclass(frozen=True)
class Form:
    """What makes a shape of some rows: its class, the `arguments` that it takes, and the format of its files."""

    kind: Any
    arguments: dict[str, Any]
    format: str | None
    withheld: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: Any, types: dict[str, str] | None = None) -> Self:
        """With these `types`, or else all that the data has."""
        arguments = {role: getattr(data, role) for role in (*data.roles, "time_unit")}
        if isinstance(data, Events):
            arguments |= {"thread": data.thread, "types": data.given_types}
        else:
            arguments["types"] = data.types if types is None else types
        return cls(type(data), arguments, data.origin and data.origin.format, getattr(data, "withheld", frozenset()))

    @property
    def by(self) -> str | None:
        return self.arguments["by"]

    @property
    def time(self) -> str | None:
        return self.arguments["time"]

    def shaped(self, frame: pl.DataFrame) -> Series | Events | Table:
        origin = None
        if self.format and FILE in frame.columns:
            files = tuple(frame[FILE].drop_nulls().unique(maintain_order=True))
            origin = Origin(self.format, files, frame.select(file=FILE, line=LINE))
        data = self.kind(frame.drop(ROW, FILE, LINE, strict=False), **self.arguments, origin=origin)
        if isinstance(data, Table):
            data.withheld = self.withheld
        return data


@dataclass(frozen=True)
class Piece:
    """Consecutive rows in a file of ours, sorted by bucket. `tops` says where each bucket starts, and the last ends.

    `empty` has the columns, with the type Null where there are no values. `ends` has the first and last time, and
    `rises` and `falls` say whether time ever does so in between. `codes` are its columns of digits, such as 007.
    """

    path: Path
    tops: np.ndarray
    empty: pl.DataFrame
    ends: pl.Series
    rises: bool
    falls: bool
    notes: tuple[str, ...] = ()
    codes: frozenset[str] = frozenset()
    kinds: dict[str, str] = field(default_factory=dict)  # the types that differ from those of the sample

    @classmethod
    def of(cls, frame: pl.DataFrame, form: Form, folder: Path) -> Self:
        times = frame[form.time].drop_nulls() if form.time else pl.Series(dtype=pl.Int64)
        rises, falls = bool((times[1:] > times[:-1]).any()), bool((times[1:] < times[:-1]).any())
        empty = frame.clear().cast(
            {own.name: pl.Null for own in frame if not own.count() and not own.dtype.is_nested()}
        )
        buckets = np.zeros(len(frame), np.uint8)
        if form.by:  # one chunk may read as 7.0 what another reads as 7
            buckets = (hashed(frame[form.by].cast(pl.String).str.strip_suffix(".0")) % BUCKETS).astype(np.uint8)
        frame = frame.with_columns(pl.int_range(pl.len()).alias(ROW))[np.argsort(buckets, kind="stable")]
        path = fresh(folder, ".parquet")
        frame.write_parquet(path, compression="lz4", statistics=False, row_group_size=len(frame) // 32 + 1000)
        tops = np.r_[0, np.bincount(buckets, minlength=BUCKETS).cumsum()]
        return cls(path, tops, empty, pl.concat([times.head(1), times.tail(1)]).rechunk(), rises, falls)

    def __len__(self) -> int:
        return int(self.tops[-1])


@dataclass(frozen=True)
class Part:
    """One worker's rows. A slice is a piece's file, a start and a count there, and the piece's first row."""

    form: Form
    schema: pl.Schema
    slices: list[tuple[Path, int, int, int]]

    def __len__(self) -> int:
        return sum(own[2] for own in self.slices)

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows of each piece, in the input's order and with their `ROW` in it."""
        for path, start, count, first in self.slices:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False).slice(start, count)
            there = scan.collect_schema()
            cells = (
                (pl.col(name) if name in there else pl.lit(None)).cast(self.schema[name]).alias(name)
                for name in columns or self.schema
            )
            yield scan.select(*cells, pl.col(ROW) + first).collect().sort(ROW)

    def frame(self) -> pl.DataFrame:
        return pl.concat(self.frames(), rechunk=True)


@dataclass(frozen=True)
class Staged:
    """All the rows of an input. `is_large` says that no process may hold them all."""

    form: Form
    schema: pl.Schema
    pieces: list[Piece]
    is_large: bool
    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Shape, folder: Path) -> Self:
        """Data that is in memory already."""
        form, frame = Form.of(data), data.frame
        if data.origin:
            frame = frame.with_columns(
                data.origin.lines.select(pl.col("file").cast(pl.String).alias(FILE), pl.col("line").alias(LINE))
            )
        size = _part_rows(len(frame), frame.width)
        pieces = [Piece.of(part, form, folder) for part in frame.iter_slices(size)]
        return cls(form, frame.schema, pieces, False, data.origin.files if data.origin else ())

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def like(self) -> Series | Events | Table:
        """The shape without rows."""
        return self.form.shaped(pl.DataFrame(schema=self.schema))

    @property
    def direction(self) -> int:
        """1 if time never falls from the first row to the last, -1 if it never rises, and else 0."""
        ends = pl.concat(own.ends.cast(self.schema[str(self.form.time)]) for own in self.pieces)
        if not ((ends[1:] < ends[:-1]).any() or any(own.falls for own in self.pieces)):
            return 1
        return 0 if (ends[1:] > ends[:-1]).any() or any(own.rises for own in self.pieces) else -1

    def by_entity(self) -> list[Part]:
        """Parts of whole entities. Like stretches, they depend on the data alone, and never on the workers."""
        sizes = np.diff(sum(own.tops for own in self.pieces))
        return [self._part(slice(None), low, high) for low, high in self._grouped(sizes)]

    def by_stretch(self) -> list[Part]:
        return [self._part(slice(*own), 0, BUCKETS) for own in self._grouped(np.array(list(map(len, self.pieces))))]

    def whole(self) -> Part:
        return self._part(slice(None), 0, BUCKETS)

    def _grouped(self, sizes: np.ndarray) -> list[tuple[int, int]]:
        width, edges, held = len(self.schema), [0], 0
        most = rows_for(PART_CELLS, width) if self.is_large else _part_rows(len(self), width)
        for index, size in enumerate(sizes.tolist()):
            if held and size and held + size > most:
                edges.append(index)
                held = 0
            held += size
        return list(pairwise([*edges, len(sizes)]))

    def _part(self, pieces: slice, low: int, high: int) -> Part:
        firsts = np.r_[0, np.cumsum(list(map(len, self.pieces)))[:-1]].astype(int).tolist()
        slices = [
            (own.path, int(own.tops[low]), int(own.tops[high] - own.tops[low]), first)
            for own, first in zip(self.pieces[pieces], firsts[pieces], strict=True)
        ]
        return Part(self.form, self.schema, [own for own in slices if own[2]])


def _part_rows(rows: int, width: int) -> int:
    return min(max(-(-rows // FEWEST_PARTS), rows_for(FEWEST_CELLS, width)), rows_for(PART_CELLS, width))
