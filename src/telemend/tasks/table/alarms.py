"""What every detection in a Table has, fused or not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from telemend.data.frames import beside, largest_column
from telemend.data.table import Table
from telemend.data.timeline import seconds_of
from telemend.models.base import Model
from telemend.tasks.incidents import sources

MOST_COLUMNS = 5
QUIET = 300  # seconds without an alarm that end a host's incident


@dataclass(frozen=True, repr=False)
class Alarms:
    """Scores, alarms and their reasons. Arrays and frames have a row for each row of `data`, in its order.

    Attributes:
        scores: Higher is stranger.
        p_values: The share of held-out training rows that were at least as strange.
        threshold: The score that a row has to pass to alarm.
        blame: Each feature's part in the score.
        per_entity: The `by` column, `score` and `alarm`, a row for each entity.
        false_alarms: The alarm budget, in words.
    """

    data: Table
    scores: np.ndarray
    p_values: np.ndarray
    threshold: float
    blame: pl.DataFrame
    per_entity: pl.DataFrame
    false_alarms: str
    fitted: Model

    @property
    def model(self) -> str:
        return self.fitted.name

    @property
    def quiet(self) -> float:
        return QUIET

    @cached_property
    def alarms(self) -> np.ndarray:
        return self.scores > self.threshold

    @cached_property
    def incidents(self) -> pl.DataFrame:
        """As for a Series, but `seen` and `expected` are text, and they and `source` are those of the `peak_row`.

        With `time` and `by`, a host's alarms up to `quiet` seconds apart are one incident. Otherwise each is its own.
        """
        return self._described(self._spans)

    @property
    def incident_count(self) -> int:
        return len(self._spans)

    def worst(self, count: int) -> pl.DataFrame:
        """The first of the `incidents`, without the work of explaining the rest."""
        return self._described(self._spans.head(count))

    def explain(self, rows: np.ndarray) -> pl.Series:
        """For each of these rows, its leading columns: `name`, `share` of the blame, and `seen` and `expected`."""
        raise NotImplementedError

    @staticmethod
    def _gathered(parts: list[pl.DataFrame]) -> pl.Series:
        """From a frame for each column, with the `row` of each of its cells."""
        if not parts:
            fields = {"name": pl.String, "share": pl.Float64, "seen": pl.String, "expected": pl.String}
            return pl.Series("columns", [], pl.List(pl.Struct(fields)))
        ordered = pl.concat(parts).sort("row", "share", descending=[False, True], maintain_order=True)
        differs = pl.col("seen").ne_missing(pl.col("expected"))
        ordered = ordered.filter(differs | ~differs.any().over("row"))
        return ordered.group_by("row", maintain_order=True).agg(columns=pl.struct(pl.exclude("row")))["columns"]

    @property
    def frame(self) -> pl.DataFrame:
        """Each row's time, entity and label, its `score`, `p_value` and `alarm`, most blamed column and `source`."""
        keys = [name for name in (self.data.time, self.data.by, self.data.label) if name]
        table = pl.DataFrame({"score": self.scores, "p_value": self.p_values, "alarm": self.alarms})
        table = table.with_columns(leading_column=largest_column(self.blame))
        if self.data.origin:
            table = table.with_columns(source=sources(self.data, np.arange(len(table))))
        return beside(self.data.frame.select(keys), table) if keys else table

    @cached_property
    def _spans(self) -> pl.DataFrame:
        rows, clock = np.flatnonzero(self.alarms), seconds_of(self.data) if self.data.by else None
        table = pl.DataFrame({"row": rows, "score": self.scores[rows], "incident": np.arange(len(rows))})
        if clock is not None and self.data.by:
            table = table.with_columns(host=self.data.frame[self.data.by][rows], at=clock[rows]).sort(
                "host", "at", "row"
            )
            goes_on = (pl.col("host") == pl.col("host").shift()) & (pl.col("at").diff() <= self.quiet)
            table = table.with_columns(incident=(~goes_on.fill_null(False)).cum_sum())
        spans = table.group_by("incident").agg(
            rows=pl.len().cast(pl.Int64),
            score=pl.max("score"),
            members="row",
            first_row=pl.first("row"),
            last_row=pl.last("row"),
            peak_row=pl.col("row").get(pl.col("score").arg_max()),
        )
        return spans.drop("incident").sort("score", "first_row", descending=[True, False])

    def _described(self, spans: pl.DataFrame) -> pl.DataFrame:
        frame, time, by, peaks = self.data.frame, self.data.time, self.data.by, spans["peak_row"].to_numpy()
        edges = {"start": "first_row", "end": "last_row", "peak": "peak_row"}
        return spans.select(
            rank=pl.int_range(1, pl.len() + 1),
            entity=frame[by][peaks] if by else pl.Series(dtype=pl.String).clear(len(spans)),
            **{name: frame[time].gather(spans[rows]) if time else spans[rows] for name, rows in edges.items()},
            rows="rows",
            score="score",
            columns=self.explain(peaks),
            **{name: name for name in edges.values()},
            source=sources(self.data, peaks),
        )

    def __repr__(self) -> str:
        counts = f"{len(self.scores):,} rows, {self.alarms.sum():,} alarms, {self.incident_count:,} incidents"
        return f"{type(self).__name__}({counts}, model={self.model!r})"


def leading(blame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's share of its row, and whether it is among the few that matter."""
    blame = blame + np.float64(1e-60)  # a row may score 0
    shares, chosen = blame / blame.sum(axis=1, keepdims=True), np.zeros(blame.shape, bool)
    np.put_along_axis(chosen, np.argsort(-shares, axis=1)[:, :MOST_COLUMNS], True, axis=1)
    return shares, chosen & (shares > shares.max(axis=1, keepdims=True, initial=0) / 5)


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.cast(pl.Float64).round_sig_figs(4).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)
