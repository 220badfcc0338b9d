"""One run in parts: opening its data, learning, and doing the job."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from telemend.data.shape import Shape
from telemend.formats import read, write
from telemend.formats.cutting import UncutError
from telemend.support.errors import InputError, check_level
from telemend.support.files import PathLike
from telemend.tasks.large import census, detecting, filling, intake, repairing, sampling
from telemend.tasks.large.errand import Errand
from telemend.tasks.large.staging import Staged
from telemend.tasks.large.summaries import Detected, Filled, Repaired, Sampled
from telemend.tasks.large.training import training_rows
from telemend.tasks.parallel.workers import Workers


@dataclass(frozen=True)
class Session:
    """Its data is a shape in memory, or rows that workers have staged."""

    workers: Workers
    folder: Path
    out: PathLike | None
    chunks: bool | None
    say: Callable[[str], None]

    def prepared(self, task: Any, job: str, source: Any, reading: dict[str, Any]) -> tuple[Any, Shape | Staged]:
        if not for_job(task, job).is_fitted:
            data = self.open(source, reading, is_taught=True)
            return self.fit(task, data), data
        return task, self.open(source, {"shape": task.shape_.replace("fused", "table")} | reading, is_taught=False)

    def open(self, source: Any, reading: dict[str, Any], is_taught: bool = True) -> Shape | Staged:
        if not isinstance(source, Shape) and (staged := self.staged(source, reading, is_taught)) is not None:
            return staged
        data = source if isinstance(source, Shape) else read(source, **reading)
        self._protect(data.origin.files if data.origin else ())
        return data

    def staged(self, source: Any, reading: dict[str, Any], is_taught: bool) -> Staged | None:
        """None for files to read here: small ones, unless a cluster can do it and no model needs their rows."""
        is_large = intake.is_large(source) if self.chunks is None else self.chunks
        if not (is_large or (self.chunks is None and self.workers.are_remote and not is_taught)):
            return None
        try:
            self._protect(tuple(map(str, intake.files_of(source))))
            data = intake.staged(source, reading, self.workers, self.folder, is_large)
        except UncutError as error:
            if not intake.fits_whole(source):
                raise InputError(f"{error}; it cannot be read in chunks, and is too large to read whole") from error
            self.say(f"reading it whole, since chunks will not do: {error}")
            return None
        # A note that counts something has counted it in one chunk.
        notes = {re.sub(r"[\d,]+", "", note): note for piece in reversed(data.pieces) for note in piece.notes}
        for note in notes.values():
            self.say(note + " (in one chunk)" * (len(data.pieces) > 1 and "(s)" in note))
        return data

    def fit(self, task: Any, data: Shape | Staged) -> Any:
        if isinstance(data, Shape):
            return task.fit(data)
        frame, which = training_rows(data, task.job, self.workers)
        self.say(f"learning from {which}")
        return task.fit(data.form.shaped(frame))

    def size(self, data: Shape | Staged) -> int:
        """The sequences of Events that have them, and else the rows."""
        like = data if isinstance(data, Shape) else data.like
        if not (like.shape == "events" and like.by):
            return len(data)
        if isinstance(data, Shape):
            return data.frame[like.by].n_unique()
        return sum(own.entities for own in self.workers.map(census.count, data.by_entity(), "Counting"))

    def detect(self, detector: Any, data: Any, top: int | None) -> Detected:
        if not self._is_indivisible(detector, data):
            return detecting.detect(detector, self._on_disk(data), self._errand(detector), self.workers, self.out, top)
        found = detector.detect(data)
        if self.out is not None:
            write(found, self.out)
        return Detected.of(found, top)

    def fill(self, filler: Any, data: Any, level: float | None) -> Filled | Repaired:
        assert self.out is not None
        if level is not None:
            check_level(level)
            if filler.shape_ == "events":
                raise InputError("an interval is written for a series or a table, and these are events; leave it out")
        if not self._is_indivisible(filler, data):
            arguments = filler, self._on_disk(data), self._errand(filler), self.workers, self.out
            return repairing.repair(*arguments) if filler.shape_ == "events" else filling.fill(*arguments, level)
        data = data if isinstance(data, Shape) else data.form.shaped(data.whole().frame())
        own = filler.fill(data)
        if data.shape == "events":
            write(own, self.out)
            return Repaired.of(own)
        write(own.marked(level), self.out)
        return Filled.of(own)

    def sample(self, synthesizer: Any, n: int, given: Mapping[str, Any]) -> Sampled:
        assert self.out is not None
        name = synthesizer._fitted_model().name
        if hasattr(n, "__index__") and n > sampling.chunk_size(synthesizer):
            return sampling.sample(synthesizer, int(n), given, self._errand(synthesizer), self.workers, self.out)
        write(made := synthesizer.sample(n, given), self.out)
        return Sampled.of(made, name)

    def _is_indivisible(self, task: Any, data: Any) -> bool:
        """Whether parts would give another result, and the data fits in memory without them."""
        like = data if isinstance(data, Shape) else data.like
        task._as_fitted(like)
        if isinstance(data, Staged):
            return not data.is_large and task.job == "fill" and like.shape == "events"
        if like.shape == "events" and (task.job == "fill" or data.reported["count"].has_nulls()):
            self.say("a trace that fits in memory takes one process, since its losses depend on all of it")
            return True
        return not len(data) or bool(getattr(data, "sources", None))

    def _on_disk(self, data: Shape | Staged) -> Staged:
        return Staged.of(data, self.folder) if isinstance(data, Shape) else data

    def _errand(self, task: Any) -> Errand:
        return Errand.of(task, self.folder)

    def _protect(self, inputs: tuple[str, ...]) -> None:
        target = None if self.out is None else Path(self.out).expanduser()
        if target and target.exists() and any(Path(own).exists() and target.samefile(own) for own in inputs):
            raise InputError(f"{self.out}: this is an input; choose another name for the output")


def for_job(task: Any, job: str) -> Any:
    if getattr(task, "job", None) != job:
        raise InputError(f"this takes a task that can {job}, not {task!r}")
    return task
