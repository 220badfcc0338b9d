"""The commands detect, fill, synth and fit, when they run in parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from telemend.cli import terminal
from telemend.cli.options import Reading
from telemend.cli.steps import Work, new_task, reading_options, settings
from telemend.support.errors import InputError

if TYPE_CHECKING:
    from telemend.tasks.parallel.session import Session


def _option(text: str, *flags: str, **others: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Scale", show_default=False, **others)


@dataclass(frozen=True)
class Scale:
    jobs: Annotated[int, _option("Work in this many local processes.", min=1, metavar="N")] = 1
    cluster: Annotated[str | None, _option("Work on the Dask cluster of this scheduler.", metavar="ADDRESS")] = None
    chunks: Annotated[bool | None, _option("How to read; by default large files in chunks.", "--chunks/--whole")] = None
    scratch: Annotated[Path | None, _option("Where rows wait; by default beside OUT.", metavar="FOLDER")] = None

    @property
    def is_asked(self) -> bool:
        return self.jobs > 1 or self.cluster is not None or bool(self.chunks)

    def applies(self, out: Path | None, inputs: list[list[str] | None], **whole: object) -> bool:
        """Whether to run in parts. `whole` has the options that need the whole result in memory."""
        from telemend.formats.writing import WRITERS, check_ending
        from telemend.tasks.large.intake import fits_whole, is_large

        needs = [f"--{name}" for name, given in whole.items() if given]
        needs += [f"writing {out.name}"] if out and check_ending(out) not in WRITERS else []
        if needs and self.is_asked:
            raise InputError(f"{needs[0]} needs all the data in one process; leave out --jobs, --cluster and --chunks")
        if self.is_asked or self.chunks is False:
            return self.is_asked
        large = [files for files in inputs if files and is_large(files)]
        if large and needs:
            if over := next((files for files in large if not fits_whole(files)), None):
                raise InputError(f"{over[0]}: too large for {needs[0]}, which needs it all in memory; leave that out")
            terminal.say(f"{needs[0]} needs all the data in memory, so {large[0][0]} is read whole, not in chunks")
        return bool(large) and not needs

    @contextmanager
    def running(self, work: Work, reading: Reading, out: Path | None) -> Iterator["InParts"]:
        from telemend.tasks.parallel.runner import Runner

        runner = Runner(self.jobs, self.cluster, self.chunks, self.scratch, lambda line: terminal.say(f"  {line}"))
        with runner.session(out) as session:
            yield InParts(work, reading, session)
        if out:
            terminal.say(f"wrote {out}")


@dataclass(frozen=True)
class InParts:
    work: Work
    reading: Reading
    session: "Session"

    def begin(
        self, job: str, files: list[str], train: list[str] | None, load: Path | None, *groups: Any
    ) -> tuple[Any, Any]:
        """As `Work.begin`, but the task comes first."""
        if load:
            task = self.work.load(job, load, train, settings(*groups))
            return task, self._open(files, task.shape_.replace("fused", "table"), False)
        task, data = new_task(job, *groups), self._open(files, None, not train)
        taught = self._open_training(train, getattr(data, "like", data).shape) if train else data
        with naming(train or files):
            return self.session.fit(task, taught), data

    def _open(self, files: list[str], shape: str | None, is_taught: bool) -> Any:
        return self._staged(files, self.reading, shape, is_taught) or self.work.read(files, shape=shape)

    def _open_training(self, files: list[str], shape: str) -> Any:
        """Training data often lacks the label column that the data to judge has."""
        if self.work.server:
            return self.work.read_training(files, shape)
        try:
            data = self._staged(files, self.reading, shape, True)
        except InputError as error:
            if not self.reading.label or repr(self.reading.label) not in str(error):
                raise
            data = self._staged(files, replace(self.reading, label=None), shape, True)
        return data or self.work.read_training(files, shape)

    def _staged(self, files: list[str], reading: Reading, shape: str | None, is_taught: bool) -> Any:
        if (data := self.session.staged(files, reading_options(reading, shape), is_taught)) is None:
            return None
        self.work.protect(*data.files)
        like, more = data.like, f" and {len(data.files) - 1} more" * (len(data.files) > 1)
        roles = "".join(f", {own} {name!r}" for own in like.roles if (name := getattr(like, own)))
        what = f"{len(data):,} events" if like.shape == "events" else f"a {like.shape} of {len(data):,} rows"
        terminal.say(f"read {data.files[0]}{more} in {len(data.pieces):,} chunk(s): {what}{roles}")
        return data


@contextmanager
def naming(files: list[str]) -> Iterator[None]:
    """Errors of the library know nothing of files."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{files[0]}: {error}") from error
