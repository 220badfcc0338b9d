"""Following a file that grows and is rotated."""

import gzip
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO

from telemend.formats.content import DAMAGE
from telemend.live.lines import BATCH_BYTES, Lines, whole_lines
from telemend.live.source import Health, State

MARK_BYTES = 1024


class FileLines(Lines):
    """A position is an offset, and a hash of the bytes before it. That finds the same place in a renamed, copied or
    gzipped file, whether the rotation is seen at once or after a restart.

    With `once`, the lines end where the file does. Its last may then lack a line end, unless a later run `goes_on`.
    """

    def __init__(self, path: Path, health: Health, delay: float, once: bool = False, goes_on: bool = False) -> None:
        super().__init__(str(path), health, delay)
        self.path, self._once, self._goes_on = path, once, goes_on
        self._file: IO[bytes] | None = None
        self._offset, self._mark, self._inode, self._size = 0, _hash(b""), 0, 0
        self._changed, self._is_copy = 0, False

    def resume(self, state: State) -> None:
        self.number, self._offset, self._mark, self._inode, self._changed = state["place"]

    def state(self) -> State:
        return {"place": [self.number, self._offset, self._mark, self._inode, self._changed]}

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def head(self) -> list[bytes]:
        self._waiting()
        data = os.pread(self._file.fileno(), min(self._offset, BATCH_BYTES), 0) if self._file else b""
        return whole_lines(data)

    def _waiting(self) -> bytes:
        if self._file is None:
            self._find()
        while True:
            assert self._file is not None
            before, data = self._around(self._file)
            if _hash(before) != self._mark:
                self._find()
                continue
            self._before, self._data = before, data
            if (status := os.fstat(self._file.fileno())).st_size != self._size:
                self._size, self._grew = status.st_size, time.monotonic()
            self._changed = self._changed if self._is_copy else status.st_mtime_ns
            following = self._following()
            self.ended = self._once and not following
            self.is_last = bool(following) or (self.ended and not self._goes_on)
            if data or not following:
                return data
            self._open(following)
            self._rewind()

    def _pass(self, size: int) -> None:
        self._before, self._data = (self._before + self._data[:size])[-MARK_BYTES:], self._data[size:]
        self._offset, self._mark = self._offset + size, _hash(self._before)

    def _around(self, file: IO[bytes]) -> tuple[bytes, bytes]:
        """What lies before and after the offset, in one read, so that no truncation can come between them."""
        back = min(self._offset, MARK_BYTES)
        data = os.pread(file.fileno(), back + BATCH_BYTES, self._offset - back)
        return data[:back], data[back:]

    def _following(self) -> Path | None:
        """The next file, once this one was rotated. Its writer may go on for a while, until it opens the new one."""
        with suppress(FileNotFoundError):
            status = self.path.stat()
            is_replaced = self._is_copy or status.st_ino != self._inode
            if is_replaced and (self._once or time.monotonic() - self._grew >= self.delay):
                later = [own for own, s in self._rotated() if s.st_mtime_ns > self._changed and s.st_ino != self._inode]
                return later[0] if later else self.path if status.st_size else None
        return None

    def _rotated(self) -> list[tuple[Path, os.stat_result]]:
        """Such as app.log.1, app.log-20240131.gz or app.2024-01-31.log, oldest first."""
        stem, suffix, name = map(re.escape, (self.path.stem, self.path.suffix, self.path.name))
        pattern = rf"(?:{name}[._-]\d[\d.:_T-]*|{stem}[._-]\d{{4}}[\d.:_T-]*{suffix})(?:\.gz)?"
        found = [(own, own.stat()) for own in self.path.parent.iterdir() if re.fullmatch(pattern, own.name)]
        return sorted(found, key=lambda pair: pair[1].st_mtime_ns)

    def _find(self) -> None:
        """Open the file that holds the position."""
        if not self._inode:
            self._open(self.path)
            return
        inode, changed = self._inode, self._changed
        files = [(self.path, self.path.stat())] if self.path.exists() else []
        files += [(own, status) for own, status in self._rotated() if status.st_mtime_ns >= changed - 10**9]
        if not self._offset:  # any file would fit, even one that was copied and cut short since
            is_rotated = any(own != self.path and status.st_mtime_ns > changed for own, status in files)
            files = [(own, s) for own, s in files if s.st_ino == inode and not (is_rotated and own == self.path)]
        for path, _ in sorted(files, key=lambda pair: pair[1].st_ino != inode):
            with suppress(*DAMAGE):
                if _hash(self._around(self._open(path))[0]) == self._mark:
                    return
        self.close()
        self._inode, self._changed = inode, changed
        self._open(next((own for own, status in self._rotated() if status.st_mtime_ns > changed), self.path))
        if self._offset:
            self.health.trouble("lost_positions", f"{self.path}: cut short or replaced, and no copy has the rest")
        self._rewind()

    def _open(self, path: Path) -> IO[bytes]:
        file: IO[bytes] = path.open("rb")
        status = os.fstat(file.fileno())
        if path.suffix == ".gz":
            with file, gzip.open(file) as packed:
                shutil.copyfileobj(packed, file := tempfile.TemporaryFile())  # noqa: SIM115
            file.flush()
        self.close()
        self._file, self._inode, self._changed = file, status.st_ino, status.st_mtime_ns
        self._is_copy = path.suffix == ".gz"
        return file

    def _rewind(self) -> None:
        self.number, self._offset, self._mark, self._skipping = 1, 0, _hash(b""), False


def _hash(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]
