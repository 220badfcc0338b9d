"""The steps that commands share: checking outputs, reading, and getting a fitted model."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import telemend as tm
from telemend.cli import terminal
from telemend.cli.options import Alarming, Learning, Reading, pairs
from telemend.support.errors import InputError
from telemend.support.files import check_target

if TYPE_CHECKING:
    from telemend.data.shape import Shape

TASKS = {"detect": "Detector", "fill": "Filler", "synth": "Synthesizer"}
REQUEST = ("query", "start", "end", "step", "token_file", "timeout")


class Work:
    """One command's files. No output may be an input, and that is known before any long work."""

    def __init__(
        self, reading: Reading, data: Path | None = None, *others: Path | None, **only: tuple[str, ...]
    ) -> None:
        """`data` is where the result goes, which for a trace may be a folder. `only` has the options that were given
        and suit just some shapes."""
        from telemend.formats import check_ending
        from telemend.formats.ctf.folder import check_folder

        self._reading, self._data, self._outputs = reading, data, [check_target(path) for path in others if path]
        self._only = only
        self.server: str | None = None  # the URL that a range such as -8d..-1d refers to
        if data:
            self._outputs.append(check_folder(data) if check_ending(data) == ".ctf" else check_target(data))
        if len(set(self._outputs)) < len(self._outputs):
            twice = max(self._outputs, key=self._outputs.count)
            raise InputError(f"{twice.name}: two outputs have this name; give each its own")

    def read(self, files: list[str], role: str = "read", shape: str | None = None) -> Any:
        """With a `shape`, the data is to go with other data or with a model, so its own is not guessed."""
        from telemend.formats import check_ending

        files, options = self._located(files, reading_options(self._reading, shape))
        data = tm.read(files, **options)
        assert data.origin is not None
        self.protect(*data.origin.files)
        if self._data:
            check_ending(self._data, data.shape)
        for option, shapes in self._only.items():
            if shapes and data.shape not in shapes:
                raise InputError(
                    f"--{option} is for {' or '.join(shapes)}, and {_files(data)} was read as {data.shape}"
                )
        terminal.say(f"{role} {describe(data)}")
        for note in data.origin.notes:
            terminal.say(f"  {note}")
        return data

    def _located(self, files: list[str], options: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
        """Once a server is named, later data may be a range of it, or files, to which its options do not apply."""
        from telemend.formats.prometheus.endpoint import is_url

        if any(map(is_url, files)):
            self.server = self.server or files[0]
            self.protect(*filter(None, [options["token_file"]]))
        elif self.server:
            span = re.fullmatch(r"([^/]+?)\.\.([^/]+)", files[0])
            if not span or len(files) > 1 or Path(files[0]).exists():
                return files, options | dict.fromkeys(REQUEST)
            # The URL's own parameters come before the options, and of those the last.
            times = urlencode({"start": span[1], "end": span[2]})
            return [self.server + "?&"["?" in self.server] + times], options
        return files, options

    def read_training(self, files: list[str], shape: str | None) -> Any:
        """Training data often lacks the label column that the data to judge has."""
        try:
            return self.read(files, "learning from", shape)
        except InputError as error:
            if not self._reading.label or repr(self._reading.label) not in str(error):
                raise
        reading, self._reading = self._reading, replace(self._reading, label=None)
        data, self._reading = self.read(files, "learning from", shape), reading
        return data

    def load(self, job: str | None, path: Path, train: list[str] | None, settings: dict[str, Any]) -> Any:
        if refused := [name for name in ("model", "time_budget") if name in settings] + ["train"] * bool(train):
            raise InputError(f"--{refused[0].replace('_', '-')} is for learning, so it cannot go with --load")
        self.protect(str(path))
        task = tm.load(path)
        if job not in (None, task.job):
            raise InputError(f"{path}: this model is for {task.job}; make one with `telemend fit {job}`")
        return task.set_params(**settings)

    def begin(
        self, job: str | None, files: list[str], train: list[str] | None, load: Path | None, *groups: Any
    ) -> tuple[Any, Any]:
        """The data, and a saved model or one that has learned from `train`, or else from the data.

        With no `job`, a model for any will do.
        """
        if load:
            task = self.load(job, load, train, settings(*groups))
            return self.read(files, shape=task.shape_.replace("fused", "table")), task
        data = self.read(files)
        taught = self.read_training(train, data.shape) if train else data
        with blaming(taught):
            return data, new_task(job or "fill", *groups).fit(taught)

    def protect(self, *inputs: str) -> None:
        paths = [Path(path).resolve() for path in inputs]
        for output in filter(Path.exists, self._outputs):
            if any(output in path.parents or (path.exists() and output.samefile(path)) for path in paths):
                raise InputError(f"{output}: this is or holds an input; choose another name for the output")


def reading_options(reading: Reading, shape: str | None = None) -> dict[str, Any]:
    """The arguments of `telemend.read`."""
    return asdict(reading) | {"types": pairs(reading.types, "--type"), "shape": reading.shape or shape}


def settings(*groups: Learning | Alarming) -> dict[str, Any]:
    return {name: value for group in groups for name, value in asdict(group).items() if value is not None}


def new_task(job: str, *groups: Learning | Alarming) -> Any:
    return getattr(tm, TASKS[job])(**settings(*groups))


def _files(data: "Shape") -> str:
    """The first file, or a CTF trace's folder."""
    names = data.origin.lines["file"].unique(maintain_order=True).drop_nulls().to_list() if data.origin else []
    if len(names) > 1 and data.origin and data.origin.format.startswith("CTF"):
        return os.path.commonpath(names)
    return str(names[0]) + f" and {len(names) - 1} more" * (len(names) > 1) if names else "data"


def describe(data: "tm.Series | tm.Events | tm.Table") -> str:
    roles = "".join(f", {role} {name!r}" for role in data.roles if (name := getattr(data, role)))
    if isinstance(data, tm.Events):
        return f"{_files(data)}: {data.frame[data.event].count():,} events{roles}"
    columns = "metrics" if isinstance(data, tm.Series) else "features"
    return f"{_files(data)}: a {data.shape} of {len(data):,} rows and {len(data.features)} {columns}{roles}"


@contextmanager
def blaming(data: "Shape") -> Iterator[None]:
    """Errors of the library know nothing of files, so the file's name is put before them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{_files(data)}: {error}") from error
