"""A file's bytes, unpacked, and its text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

import zstandard
from charset_normalizer import from_bytes

from telemend.formats.limits import check_bytes
from telemend.support.errors import InputError

PACKED = (".gz", ".bz2", ".xz", ".zip", ".zst")
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, zstandard.ZstdError, RuntimeError)


def unpacked_name(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() in PACKED else path


def read_bytes(path: Path) -> tuple[bytes, str]:
    """A file's content and the ending of its name, both without compression, which is known by its first bytes."""
    check_bytes(path, path.stat().st_size)
    data, name = path.read_bytes(), unpacked_name(path)
    try:
        if data.startswith(b"PK"):
            data, name = _unzip(path, data) or (data, name)
        elif unpack := next((how for magic, how in UNPACKERS.items() if re.match(magic, data)), None):
            data = _gather(path, unpack(io.BytesIO(data)))
    except DAMAGE as error:
        raise InputError(f"{path}: the archive is cut short, damaged or locked; copy or export it again") from error
    return data, name.suffix.lower()


def is_plain(path: Path) -> bool:
    """Whether a file can be read in pieces as it lies: it is neither packed nor a pipe."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(16)
    return not any(re.match(magic, start) for magic in (b"PK", *UNPACKERS))


def decode(path: Path, data: bytes) -> str:
    # Tables are not prose. Judged by how much of it looks like language, sound UTF-8 can lose to cp1252.
    match = from_bytes(data, steps=1, chunk_size=1, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    text = str(match)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL byte, so this is binary or damaged; save it as text in UTF-8")
    return text


def _gather(path: Path, pieces: Iterator[bytes]) -> bytes:
    whole = io.BytesIO()
    for piece in pieces:
        check_bytes(path, whole.tell() + len(piece))
        whole.write(piece)
    return whole.getvalue()


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        yield from iter(lambda: stream.read(2**22), b"")


def _with(opener: Callable[..., Any]) -> Callable[[IO[bytes]], Iterator[bytes]]:
    return lambda file: _pieces(opener(file))


def _unzstd(file: IO[bytes]) -> Iterator[bytes]:
    """zstandard's stream reader takes a truncated file for a whole one, so the frames are followed here."""
    frame = zstandard.ZstdDecompressor().decompressobj()
    while piece := file.read(4096):
        while piece:
            if frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            yield frame.decompress(piece)
            piece = frame.unused_data
    if not frame.eof:
        raise EOFError


def _unzip(path: Path, data: bytes) -> tuple[bytes, PurePath] | None:
    """The one file in a zip archive. A workbook is a zip archive too, and stays whole."""
    if data[2:4] not in (b"\x03\x04", b"\x05\x06"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_bytes(path, sum(member.file_size for member in archive.infolist()))
    if "[Content_Types].xml" in archive.namelist():
        return data, PurePath("workbook.xlsx")
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise InputError(f"{path}: the archive holds {len(names)} files, not one; unpack it and name the folder")
    return _gather(path, _pieces(archive.open(names[0]))), PurePath(names[0])


UNPACKERS = {
    rb"\x1f\x8b": _with(gzip.open),
    rb"BZh\d1AY": _with(bz2.open),
    rb"\xfd7zXZ": _with(lzma.open),
    rb"\x28\xb5\x2f\xfd": _unzstd,
}
