"""Calling one function for many parts: here, in local processes, or on a Dask cluster."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from telemend.support.errors import InputError, TelemendWarning, warn
from telemend.support.progress import progress

Result = TypeVar("Result")
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")
CONNECT_SECONDS, WORKER_SECONDS = 10, 60


class Workers:
    """joblib or Dask does the scheduling. Dask also runs again what a lost worker had."""

    def __init__(self, jobs: int, cluster: Any, stack: ExitStack) -> None:
        self._jobs, self._warned = jobs, set[str]()
        self._client = stack.enter_context(_connect(cluster)) if isinstance(cluster, str) else cluster

    @property
    def are_remote(self) -> bool:
        return self._client is not None

    def check_shared(self, folder: Path) -> None:
        if not self.are_remote:
            return
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError("the cluster has no workers; start some with `dask worker ADDRESS`") from error
        if blind := [
            name for name, sees in self._client.run(os.path.isdir, folder, on_error="ignore").items() if not sees
        ]:
            raise InputError(
                f"{folder.parent}: the worker at {blind[0]} does not see this folder; "
                "write the output to one that all machines share, or name one with scratch= or --scratch"
            )

    def map(self, function: Callable[[Any], Result], parts: Sequence[Any], doing: str = "Merging") -> Iterator[Result]:
        """The results in order. Of warnings that differ only in their numbers, the user gets the first."""
        results = self._on_cluster(function, parts, doing) if self.are_remote else self._locally(function, parts)
        try:
            for _ in progress(parts, doing):
                result, messages = next(results)
                for message in messages:
                    if (kind := re.sub(r"[\d,.]+", "", message)) not in self._warned:
                        self._warned.add(kind)
                        warn(message)
                if isinstance(result, InputError):
                    raise result
                yield result
            next(results, None)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib tells of the tasks that it cancels
                results.close()

    def _locally(self, function: Callable[[Any], Any], parts: Sequence[Any]) -> Any:
        if self._jobs == 1 or len(parts) == 1:
            yield from (_reported(function, part) for part in parts)
            return
        from joblib import Parallel, delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        pool = Parallel(self._jobs, "loky", return_as="generator", batch_size=1, initializer=_one_thread)
        try:
            yield from pool(delayed(_reported)(function, part) for part in parts)
        except TerminatedWorkerError as error:
            raise InputError("a worker was killed, perhaps for want of memory; run it again with fewer jobs") from error

    def _on_cluster(self, function: Callable[[Any], Any], parts: Sequence[Any], doing: str) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        calls = [_Call(function, part) for part in parts]
        futures = self._client.map(_remotely, calls, key=f"telemend-{doing.lower()}", pure=False)
        try:
            yield from (future.result() for future in futures)
        except KilledWorker as error:
            raise InputError("one part killed every worker that took it; give the workers more memory") from error
        except CancelledError as error:
            raise InputError("the cluster went away in mid-run; start it, and run this again") from error
        finally:
            if self._client.status == "running":
                self._client.cancel(futures)


class _Call:
    """Dask looks through lists, tuples and dataclasses for tasks of its own, but not through this."""

    def __init__(self, function: Callable[[Any], Any], part: Any) -> None:
        self.function, self.part = function, part


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a cluster needs Dask; install it with: pip install '.[cluster]'") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there; give its address as tcp://HOST:PORT") from error


def _one_thread() -> None:
    """Libraries read these as they load."""
    os.environ.update(dict.fromkeys(THREADS, "1"))


def _remotely(call: _Call) -> tuple[Any, list[str]]:
    from threadpoolctl import threadpool_limits

    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with threadpool_limits(1):
        return _reported(call.function, call.part)


def _reported(function: Callable[[Any], Any], part: Any) -> tuple[Any, list[str]]:
    """The result or the user's mistake, and the warnings."""
    with warnings.catch_warnings(record=True, action="always", category=TelemendWarning) as caught:
        try:
            result = function(part)
        except InputError as error:
            result = error if type(error).__init__ is InputError.__init__ else InputError(str(error))
        except OSError as error:
            result = InputError(f"{error}; check that every worker sees the files, and that the disk has room")
    return result, [str(own.message) for own in caught if own.category is TelemendWarning]
