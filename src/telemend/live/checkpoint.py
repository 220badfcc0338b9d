"""A folder with all that a watcher needs to go on. It is whole at every moment, and one watcher's alone."""

import fcntl
import os
import secrets
from pathlib import Path
from typing import Any

from telemend.live.source import State
from telemend.support.errors import InputError
from telemend.tasks import model_file
from telemend.tasks.detector import Detector
from telemend.tasks.loading import load

VERSION = 1
LOCK, STATE, DRAFT, TOLD = "watch.lock", "state", "state.new", "told"


class Checkpoint:
    """`source` stands for what is watched. The state names its model's file, which is written only when it changes."""

    def __init__(self, folder: Path, source: str) -> None:
        self.folder, self._source = folder.expanduser(), source
        self._model, self._serial = "", ""
        self._saved: Detector | None = None
        if self.folder.exists() and not (self.folder / LOCK).exists() and not _is_empty(self.folder):
            raise InputError(f"{folder}: this is no checkpoint; name a new or empty folder")
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = (self.folder / LOCK).open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # the system lets go however the process ends
        except BlockingIOError:
            self.close()
            raise InputError(f"{folder}: another watcher uses this checkpoint; stop it, or name another") from None

    def close(self) -> None:
        self._lock.close()

    def load(self, **settings: Any) -> tuple[State, Detector] | None:
        """The state's `untold` changes are those that may not have been printed."""
        if not (self.folder / STATE).exists():
            return None
        try:
            state = model_file.read(self.folder / STATE)
            self._model, self._serial = Path(state["model"]).name, state["serial"]
            self._saved = load(self.folder / self._model, **settings)
        except (InputError, KeyError) as error:
            raise InputError(f"{self.folder}: the checkpoint is damaged; remove it to start afresh") from error
        if state["version"] != VERSION or state["of"] != self._source:
            raise InputError(f"{self.folder}: this checkpoint is of another source, query or version; name another")
        told = self.folder / TOLD
        is_told = told.exists() and told.read_text() == self._serial
        return state | {"untold": [] if is_told else state["changes"]}, self._saved

    def save(self, state: State, detector: Detector) -> None:
        if detector is not self._saved:
            detector.save(path := self.folder / f"model-{secrets.token_hex(4)}.telemend")
            _sync(path)
            self._model, self._saved = path.name, detector
        self._serial = secrets.token_hex(8)
        own = {"version": VERSION, "of": self._source, "model": self._model, "serial": self._serial}
        model_file.write(self.folder / DRAFT, state | own)
        _sync(self.folder / DRAFT)
        (self.folder / DRAFT).replace(self.folder / STATE)
        _sync(self.folder)
        for path in (*self.folder.glob("model-????????.telemend"), *self.folder.glob(".telemend-*.part")):
            if path.name != self._model:
                path.unlink()

    def mark_told(self) -> None:
        """Spares a restart from printing the last changes again."""
        (self.folder / TOLD).write_text(self._serial)


def _is_empty(path: Path) -> bool:
    return path.is_dir() and all(own.name == "lost+found" for own in path.iterdir())


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
