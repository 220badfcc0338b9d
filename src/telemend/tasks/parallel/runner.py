"""The one entry to runs in parts."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from telemend.formats import check_ending
from telemend.formats.writing import WRITERS
from telemend.support.errors import InputError, listing
from telemend.support.files import PathLike, check_target
from telemend.tasks.large.summaries import Detected, Filled, Repaired, Sampled
from telemend.tasks.parallel.session import Session, for_job
from telemend.tasks.parallel.workers import Workers

MOST_JOBS = 1024


@dataclass(frozen=True)
class Runner:
    """Runs a job in parts, so that it can use many processes and its data need not fit in memory.

    A `source` is a shape, or files as for `read`, whose arguments follow it. A task that is not fitted learns from the
    source first: from a bounded part, if that is large. Results do not depend on the workers.

    Args:
        jobs: How many local processes work.
        cluster: In their place, a Dask client, or the address of a scheduler.
        chunks: Whether files are read in chunks. By default large ones are.
        scratch: Where rows wait on disk; by default beside the output. A cluster's machines must share it.
        say: Is called with a line on each choice that was made, such as the rows to learn from.
    """

    jobs: int = 1
    cluster: Any = None
    chunks: bool | None = None
    scratch: PathLike | None = None
    say: Callable[[str], None] = lambda line: None

    def __post_init__(self) -> None:
        if not hasattr(self.jobs, "__index__") or not 1 <= self.jobs <= MOST_JOBS:
            raise InputError(f"jobs is a number of processes from 1 to {MOST_JOBS:,}, not {self.jobs!r}")
        if self.cluster is not None and self.jobs > 1:
            raise InputError("jobs are local processes, and a cluster has its own; give one or the other")
        if not (self.cluster is None or isinstance(self.cluster, str) or hasattr(self.cluster, "wait_for_workers")):
            raise InputError(f"a cluster is a Dask client or a scheduler's address, not {self.cluster!r}")

    def fit(self, task: Any, source: Any, **reading: Any) -> Any:
        """`task`, once it has learned from the source."""
        with self.session(None) as session:
            return session.fit(task, session.open(source, reading))

    def detect(
        self, detector: Any, source: Any, out: PathLike | None = None, *, top: int | None = None, **reading: Any
    ) -> Detected:
        """Write each row's score to `out`, in the input's order, and return the `top` incidents, or all."""
        with self.session(out) as session:
            return session.detect(*session.prepared(detector, "detect", source, reading), top)

    def fill(
        self, filler: Any, source: Any, out: PathLike, *, interval: float | None = None, **reading: Any
    ) -> Filled | Repaired:
        """Write the filled rows with their marks to `out`, with the edges of an `interval` if one is given."""
        with self.session(out) as session:
            return session.fill(*session.prepared(filler, "fill", source, reading), interval)

    def sample(self, synthesizer: Any, n: int, out: PathLike, *, given: Mapping[str, Any] | None = None) -> Sampled:
        """Write `n` rows or sequences of a fitted Synthesizer to `out`."""
        with self.session(out) as session:
            return session.sample(for_job(synthesizer, "synth"), n, given or {})

    @contextmanager
    def session(self, out: PathLike | None) -> Iterator[Session]:
        """The workers and the scratch folder of one run."""
        if out is not None and check_ending(out) not in WRITERS:
            raise InputError(f"{out}: this is written whole, so not by a run in parts; end it in {listing(WRITERS)}")
        beside = check_target(out).parent if out is not None else None if self.cluster is None else Path.cwd()
        parent = Path(self.scratch).expanduser().absolute() if self.scratch else beside
        if parent and not parent.is_dir():
            raise InputError(f"{self.scratch}: there is no such folder; create it, or name another for scratch files")
        with ExitStack() as stack:
            made = tempfile.TemporaryDirectory(prefix=".telemend-", dir=parent, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
            workers = Workers(int(self.jobs), self.cluster, stack)
            workers.check_shared(folder)
            yield Session(workers, folder, out, self.chunks, self.say)
