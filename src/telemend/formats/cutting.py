"""A file as leaves: short runs of whole rows, which can be copied out in any choice without reading the rest."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import polars as pl

from telemend.formats.content import DAMAGE, UNPACKERS, is_plain, unpacked_name
from telemend.formats.parquet import KEY
from telemend.formats.spool import fresh
from telemend.support.errors import InputError

LEAF_BYTES, LEAF_CELLS = 2**16, 2**14
LONGEST_LINE, LONGEST_QUOTE = 2**24, 2**18  # bytes; a quote that is open for longer is a stray one


class UncutError(InputError):
    """The input can only be read whole."""


@dataclass(frozen=True)
class Leaves:
    """`spans` has each leaf's first and last byte (for Parquet, row) in the `plain` file, and its first and last line.

    Ends are exclusive. `plain` is the user's `path`, or its unpacked copy. `changed` is the file's date.
    """

    path: Path
    plain: Path
    spans: np.ndarray
    is_parquet: bool
    changed: float

    @classmethod
    def of(cls, path: Path, real: Path, folder: Path) -> Self:
        """`real` is the absolute path, since a worker has its own working folder."""
        plain, changed = real if is_plain(real) else _unpacked_copy(real, folder), real.stat().st_mtime
        if _is_parquet(plain):
            rows, columns = _parquet_size(plain, path)
            edges = np.r_[np.arange(0, max(rows, 1), max(LEAF_CELLS // max(columns, 1), 64)), rows]
            return cls(path, plain, np.c_[edges[:-1], edges[1:], edges[:-1] + 1, edges[1:] + 1], True, changed)
        with plain.open("rb") as file:
            return cls(path, plain, np.fromiter(_text_spans(path, file), np.dtype((np.int64, 4))), False, changed)

    def only(self, chosen: Sequence[int] | np.ndarray) -> Self:
        return replace(self, spans=self.spans[np.unique(chosen)])

    def copy(self, target: Path) -> None:
        """Write these leaves as a file of the same format."""
        tops = np.flatnonzero(np.r_[True, self.spans[1:, 0] != self.spans[:-1, 1]])
        runs = list(zip(self.spans[tops, 0].tolist(), self.spans[np.r_[tops[1:], 0] - 1, 1].tolist(), strict=True))
        if self.is_parquet:
            self._copy_rows(runs, target)
            return
        with self.plain.open("rb") as source, target.open("wb") as file:
            for start, stop in runs:
                source.seek(start)
                file.write(source.read(stop - start))

    def lines(self, copied: np.ndarray) -> np.ndarray:
        """The lines of the file that these lines of a copy are."""
        sizes = self.spans[:, 3] - self.spans[:, 2]
        tops = sizes.cumsum() - sizes + 1
        leaf = np.searchsorted(tops, copied, side="right") - 1
        return self.spans[leaf, 2] + copied - tops[leaf]

    def _copy_rows(self, runs: list[tuple[int, int]], target: Path) -> None:
        scan = pl.scan_parquet(self.plain, glob=False, hive_partitioning=False)
        try:
            frame = pl.concat(scan.slice(start, stop - start).collect() for start, stop in runs)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _not_parquet(self.path) from error
        ours = {key: text for key, text in pl.read_parquet_metadata(self.plain).items() if key.startswith("telemend.")}
        if KEY in ours:
            ours[KEY] = _for_rows(self.path, ours[KEY], _parquet_size(self.plain, self.path)[0], len(frame))
        frame.write_parquet(target, compression="uncompressed", statistics=False, metadata=ours)


def _for_rows(path: Path, text: str, whole: int, part: int) -> str:
    """What a trace's file says of itself, for a part of it."""
    try:
        saved = json.loads(text)
        if saved["rows"] != whole:
            return "{}"
        if saved["losses"]:
            raise UncutError(f"{path}: it lists losses of unknown size, which are estimated from the whole trace")
    except (json.JSONDecodeError, KeyError, TypeError):
        return "{}"
    return json.dumps(saved | {"rows": part})


def size_of(path: Path, enough: int) -> int:
    """The bytes of a file's text, or four for each cell of Parquet. A packed file is counted only up to `enough`."""
    if not path.is_file():  # a pipe can be read only once
        return 0
    if is_plain(path):
        return 4 * int(np.prod(_parquet_size(path, path))) if _is_parquet(path) else path.stat().st_size
    size = 0
    for piece in _unpacked(path):
        if (size := size + len(piece)) > enough:
            break
    return size


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" and path.suffix.lower() not in (".csv", ".tsv")


def _parquet_size(plain: Path, path: Path) -> tuple[int, int]:
    try:
        scan = pl.scan_parquet(plain, glob=False, hive_partitioning=False)
        return scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _not_parquet(path) from error


def _not_parquet(path: Path) -> InputError:
    return InputError(f"{path}: this is not a whole Parquet file; copy or export it again")


def _unpacked(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            start = file.read(16)
            file.seek(0)
            unpack = next((how for magic, how in UNPACKERS.items() if re.match(magic, start)), _unzipped)
            yield from unpack(file)
    except DAMAGE as error:
        raise UncutError(f"{path}: the archive is cut short, damaged or locked; copy or export it again") from error


def _unzipped(file: BinaryIO) -> Iterator[bytes]:
    with zipfile.ZipFile(file) as archive:
        if len(names := archive.namelist()) != 1:
            raise UncutError(f"{file.name}: it is an archive of {len(names)} files")
        with archive.open(names[0]) as member:
            yield from iter(lambda: member.read(2**22), b"")


def _unpacked_copy(path: Path, folder: Path) -> Path:
    with (target := fresh(folder, unpacked_name(path).suffix)).open("wb") as file:
        file.writelines(_unpacked(path))
    return target


def _text_spans(path: Path, file: BinaryIO) -> Iterator[tuple[int, int, int, int]]:
    start, line = 0, 1
    while leaf := file.read(LEAF_BYTES) + file.readline(LONGEST_LINE):
        if len(leaf) == LEAF_BYTES + LONGEST_LINE or (not start and leaf[:2] in (b"\xff\xfe", b"\xfe\xff")):
            raise UncutError(f"{path}: it is in UTF-16, or is not made of lines")
        if leaf.count(b'"') % 2:
            leaf += _rest_of_quote(file)
        lines = leaf.count(b"\n") + (not leaf.endswith(b"\n"))
        yield start, start + len(leaf), line, line + lines
        start, line = start + len(leaf), line + lines


def _rest_of_quote(file: BinaryIO) -> bytes:
    """The lines up to the one that closes a quoted cell, or none."""
    start, rest = file.tell(), bytearray()
    while len(rest) < LONGEST_QUOTE and (line := file.readline(LONGEST_LINE)):
        rest += line
        if line.count(b'"') % 2:
            return bytes(rest)
    file.seek(start)
    return b""
