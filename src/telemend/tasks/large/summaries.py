"""What a run in parts returns. The rows themselves are in the output file, and `data` has only their columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.shape import Shape


@dataclass(frozen=True)
class Detected:
    """`incidents` has the worst of the `incident_count`, as `Detector.detect` gives them.

    Of Events, `odd` has the rows of `per_entity` that alarmed, among `entities`.
    """

    data: Shape
    model: str
    false_alarms: str
    rows: int
    alarms: int
    incident_count: int
    incidents: pl.DataFrame
    entities: int
    odd: pl.DataFrame | None

    @classmethod
    def of(cls, found: Any, top: int | None) -> Self:
        """From what `Detector.detect` returned."""
        data, counts = found.data, (len(found.scores), int(found.alarms.sum()), found.incident_count)
        odd = found.per_entity.filter("alarm") if data.shape == "events" and data.by else None
        worst = found.incidents if top is None else found.worst(top)
        return cls(_bare(data), found.model, found.false_alarms, *counts, worst, len(found.per_entity), odd)


@dataclass(frozen=True)
class Filled:
    """How many `rows` were written, how many of them were `added`, and each column's guessed `cells`."""

    data: Shape
    model: str
    rows: int
    added: int
    cells: dict[str, int]

    @classmethod
    def of(cls, filled: Any) -> Self:
        cells = {name: count for name, count in filled.generated.sum().row(0, named=True).items() if count}
        return cls(_bare(filled.data), filled.model, len(filled.frame), len(filled.frame) - len(filled.data), cells)


@dataclass(frozen=True)
class Repaired:
    """As for `Filler.fill` of Events. `expected` is what `counts` gives."""

    data: Shape
    model: str
    losses: pl.DataFrame
    expected: pl.DataFrame
    accuracy: pl.DataFrame
    mean_confidence: float | None

    @classmethod
    def of(cls, own: Any) -> Self:
        return cls(_bare(own.data), own.model, own.losses, own.counts(), own.accuracy, own.mean_confidence)

    def counts(self) -> pl.DataFrame:
        return self.expected


@dataclass(frozen=True)
class Sampled:
    data: Shape
    model: str
    rows: int
    sequences: int | None

    @classmethod
    def of(cls, made: Shape, model: str) -> Self:
        sequences = made.frame[made.by].n_unique() if made.shape == "events" and made.by else None
        return cls(_bare(made), model, len(made), sequences)


def _bare(data: Shape) -> Shape:
    return data.take(np.zeros(0, int))
