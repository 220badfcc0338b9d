"""Traces, sessions and logs in tar archives."""

import io
import re
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from telemend.data.events import Events
from telemend.formats import limits
from telemend.formats.content import read_bytes
from telemend.support.errors import InputError


def is_archive(path: Path) -> bool:
    return re.search(r"\.(?:tar(?:\.\w+)?|t[gx]z|tbz2)$", path.name.lower()) is not None and path.is_file()


def read_archive(path: Path, read_folder: Callable[[Path], Events]) -> Events:
    with tempfile.TemporaryDirectory(prefix="telemend-") as scratch:
        folder = Path(scratch).resolve() / path.name
        _unpack(path, folder)
        try:
            events = read_folder(folder)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from error
    if origin := events.origin:
        files = origin.lines["file"].drop_nulls().unique().to_list()
        inside = {file: file.replace(str(folder), str(path)) for file in files}
        lines = origin.lines.with_columns(pl.col("file").replace_strict(inside, default=None, return_dtype=pl.String))
        notes = tuple(note.replace(str(folder), str(path)) for note in origin.notes)
        events.origin = replace(origin, files=(str(path),), lines=lines, notes=notes)
    return events


def _unpack(path: Path, folder: Path) -> None:
    """The `data` filter refuses whatever would land outside the folder."""
    try:
        with tarfile.open(fileobj=io.BytesIO(read_bytes(path)[0]), mode="r:") as archive:
            members = archive.getmembers()
            limits.check_files(path, len(members))
            limits.check_bytes(path, sum(member.size for member in members))  # a sparse file is larger than it packs
            archive.extractall(folder, filter="data")
    except tarfile.FilterError as error:
        raise InputError(
            f"{path}: {error.tarinfo.name!r} is no plain file inside the archive; pack it again"
        ) from error
    except (tarfile.TarError, KeyError) as error:
        raise InputError(f"{path}: the archive is cut short or damaged; copy it again") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be unpacked ({error.strerror}); unpack it and name the folder") from error
