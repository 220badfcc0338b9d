"""Learning a new model in another process, so that neither its time nor its failure holds up the watching."""

import multiprocessing
import os
import tempfile
import threading
import time
import warnings
from datetime import datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from telemend.support.errors import InputError
from telemend.tasks.detector import Detector
from telemend.tasks.loading import load
from telemend.tasks.streaming.engine import keys_of

LONGEST_SECONDS = 3 * 3600


def settled(data: Any, incidents: list[dict[str, Any]], pushed: int, lookahead: int) -> Any:
    """The rows that are known not to be of an open incident. They end with the last of the stream's `pushed` rows.

    Closed incidents stay: fitting tolerates them, and without any alarms in its data each model would be stricter
    than the one before.
    """
    is_dated = data.time and data.frame[data.time].dtype == pl.Datetime
    places = data.frame[data.time] if is_dated else pl.Series(np.arange(pushed - len(data), pushed))
    rows = pl.DataFrame({"key": keys_of(data), "place": places})
    keys = pl.Series([own["entity"] for own in incidents], dtype=data.frame[data.by].dtype if data.by else pl.String)
    starts = [datetime.fromisoformat(own["start"]) if is_dated and own["start"] else None for own in incidents]
    firsts = pl.Series(starts if is_dated else [own["first_row"] for own in incidents], dtype=places.dtype)
    since = pl.DataFrame({"key": keys.cast(pl.String), "since": firsts}).group_by("key").min()
    rows = rows.join(since, "key", "left", nulls_equal=True, maintain_order="left")
    is_judged = pl.int_range(pl.len(), 0, -1).over("key") > lookahead
    is_open = (pl.col("place") >= pl.col("since")).fill_null(False)
    return data.take(np.flatnonzero(rows.select(is_judged & ~is_open).to_series()))


class Refit:
    """`lesson` is the data, or a way to read it. The other arguments are those of `settled`."""

    def __init__(self, detector: Detector, lesson: Any, incidents: list[dict[str, Any]], pushed: int) -> None:
        context = multiprocessing.get_context("spawn")  # Polars' threads do not survive a fork
        self._pipe, theirs = context.Pipe()
        self._settings, self._deadline = detector.get_params(), time.monotonic() + LONGEST_SECONDS
        self.process = context.Process(target=_learn, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        # Sending waits for the other process to import its libraries.
        job = detector.clone(), lesson, incidents, pushed, detector.lookahead
        threading.Thread(target=self._send, args=(job,), daemon=True).start()

    def _send(self, job: object) -> None:
        try:
            self._pipe.send(job)
        except Exception:
            self.process.kill()

    def result(self) -> tuple[Detector, int] | None:
        """The new detector and how many rows it learned from; None while it is learning."""
        if not self._pipe.poll() and time.monotonic() < self._deadline:
            return None
        try:
            outcome = self._pipe.recv() if self._pipe.poll() else "it took too long"
        except (EOFError, OSError):
            outcome = "its process died, perhaps for lack of memory"
        self.stop()
        if isinstance(outcome, str):
            raise InputError(outcome)
        with tempfile.NamedTemporaryFile(prefix="telemend-") as file:
            Path(file.name).write_bytes(outcome[0])
            return load(file.name, **{name: self._settings[name] for name in ("device", "text_encoder")}), outcome[1]

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def _learn(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(10)
    warnings.simplefilter("ignore")
    try:
        detector, lesson, *doubts = pipe.recv()
        data = settled(lesson() if callable(lesson) else lesson, *doubts)
        with tempfile.TemporaryDirectory(prefix="telemend-") as folder:
            detector.fit(data).save(path := Path(folder, "model"))
            outcome: Any = path.read_bytes(), len(data)
    except Exception as error:
        outcome = str(error) or type(error).__name__
    pipe.send(outcome)


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
