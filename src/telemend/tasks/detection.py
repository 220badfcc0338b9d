"""What `Detector.detect` returns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from telemend.data.codec import Codec
from telemend.data.frames import beside, largest_column
from telemend.data.series import Series
from telemend.tasks.bands import Bands


def shared_out(
    codec: Codec, data: Series, cells: np.ndarray, steps: np.ndarray | slice, scores: np.ndarray
) -> list[np.ndarray]:
    """Each training column's part in the scores of these steps. Those that the data lacks can have none."""
    parts = [cells[:, span].sum(axis=1)[steps] * (name in data.types) for name, span in codec.spans.items()]
    factor = scores / np.maximum(sum(parts), 1e-30)
    return [own * factor for own in parts]


def verdict_frame(data: Series, scores: np.ndarray, thresholds: np.ndarray, blame: pl.DataFrame) -> pl.DataFrame:
    keys = [name for name in (data.time, data.by, data.label) if name]
    table = pl.DataFrame({"score": scores, "threshold": thresholds, "alarm": pl.Series(scores > thresholds)})
    table = table.with_columns(leading_column=largest_column(blame))
    return beside(data.frame.select(keys), table) if keys else table


@dataclass(frozen=True, repr=False)
class Detection:
    """Scores, alarms and their reasons. Arrays and frames have a row for each row of `data`, in its order.

    Attributes:
        scores: Higher is stranger.
        thresholds: The level that each row's score had to pass.
        alarms: Whether it did.
        blame: Each feature's part in the score. A row's parts add up to its score.
        incidents: Neighbouring alarms merged, worst first: `rank`, `entity` (null without `by`), `start`, `end` and
            `peak` (times, or row numbers without `time`), `rows` (how many alarmed), `score` (the highest),
            `columns` (the leading ones, each with its `name`, `share` of the blame, and the value `seen` and
            `expected` where it strayed most), `first_row` and `last_row` (in `data`) and `source` (file and lines).
        per_entity: The `by` column, `score` and `alarm`, a row for each entity.
        model: The model's name.
        false_alarms: The alarm budget, in words.
    """

    data: Series
    scores: np.ndarray
    thresholds: np.ndarray
    alarms: np.ndarray
    blame: pl.DataFrame
    incidents: pl.DataFrame
    per_entity: pl.DataFrame
    model: str
    false_alarms: str
    bands: Bands

    @property
    def incident_count(self) -> int:
        return len(self.incidents)

    def worst(self, count: int) -> pl.DataFrame:
        """The first of the `incidents`."""
        return self.incidents.head(count)

    @property
    def counters(self) -> list[str]:
        """The columns that only count up, and were judged by their increase per step."""
        return self.bands.codec.counters

    def band(self, column: str) -> pl.DataFrame:
        """A numeric column's `seen` and `expected` values, and the `low` and `high` edge of its usual range.

        A counter's are increases per step.
        """
        return self.bands.frame(column)

    @property
    def frame(self) -> pl.DataFrame:
        """Each row's time, entity and label, its `score`, `threshold` and `alarm`, and its most blamed column."""
        return verdict_frame(self.data, self.scores, self.thresholds, self.blame)

    def __repr__(self) -> str:
        counts = f"{len(self.scores):,} rows, {self.alarms.sum():,} alarms, {len(self.incidents):,} incidents"
        return f"Detection({counts}, model={self.model!r})"
