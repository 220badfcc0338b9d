"""The recent rows that a model is learned from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from telemend.live.layout import rebuilt
from telemend.tasks.streaming.engine import moments_of, places_of

MOST_CELLS = 10_000_000
MOST_RECORDS = 200_000  # of events or a table
WARM_UP = {"series": 64, "events": 1000, "table": 1000}
_PLACE = ("__file__", "__line__")


class Window:
    """Holds `seconds` of the data's own time, and never more than the limits above."""

    def __init__(self, seconds: float, types: Mapping[str, str]) -> None:
        self._seconds, self._types, self._frame = seconds, types, pl.DataFrame()
        self._like: Any = None

    def __len__(self) -> int:
        return len(self._frame)

    def add(self, data: Any) -> None:
        self._like = data
        frame = data.frame.hstack(places_of(data).rename(dict(zip(("file", "line"), _PLACE, strict=True))))
        self._frame = pl.concat([self._frame, frame], how="diagonal_relaxed") if len(self) else frame
        if self._frame.n_chunks() > 32:
            # Text that is sliced away stays in its buffer until it is copied out.
            self._frame = pl.DataFrame.deserialize(self._frame.rechunk().serialize()).rechunk()

    @property
    def capacity(self) -> int:
        most = MOST_CELLS // max(self._frame.width - 4, 1)
        return most if self._like and self._like.shape == "series" else min(most, MOST_RECORDS)

    @property
    def excess(self) -> int:
        """How many of the oldest rows are past the limits."""
        if not len(self):
            return 0
        like, excess = self._like, len(self) - self.capacity
        if like.time and (like.time_unit or self._frame[like.time].dtype.is_temporal()):
            times = self._frame.select(like.time).drop_nulls()
            moments = moments_of(like.with_frame(times))
            if len(moments):  # the median, so that one wild time empties nothing
                excess = max(excess, int(np.argmax(moments >= np.median(moments[-9:]) - self._seconds)))
        return max(excess, 0)

    def clear(self) -> None:
        self._frame, self._like = pl.DataFrame(), None

    def trim(self) -> None:
        self._frame = self._frame.slice(self.excess)

    def is_enough(self, least: int | None) -> bool:
        """For a Series, `least` counts the rows of the entity that has most."""
        if not len(self):
            return False
        by = self._like.by if self._like.shape == "series" else None
        rows = self._frame[by].unique_counts().max() if by else len(self)
        return rows >= (least or WARM_UP[self._like.shape])

    def data(self) -> Any:
        origin = self._like.origin and replace(
            self._like.origin, lines=self._frame.select(file=_PLACE[0], line=_PLACE[1])
        )
        return rebuilt(self._like, self._frame.drop(_PLACE), origin, self._types)
