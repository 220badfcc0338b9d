"""A figure for synthetic data, the same for real data, and what the gap between them means."""

from collections.abc import Iterable
from math import isnan, sqrt
from typing import NamedTuple

import polars as pl

OK, UNJUDGED = "ok", "not judged"
INVENTS = "invents rows where real ones repeat"
COPYING = ("novelty", "near_copies", "train_share", "new_sequences", "copied_runs")


class Figure(NamedTuple):
    measure: str
    synthetic: float | None
    real: float | None
    verdict: str


def judged(measure: str, synthetic: float, real: float, limits: Iterable[tuple[bool, str]]) -> Figure:
    """The verdict is that of the first limit that is passed."""
    if isnan(synthetic) or isnan(real):
        return Figure(measure, None, None, UNJUDGED)
    return Figure(measure, synthetic, real, next((fault for passed, fault in limits if passed), OK))


def share_margin(a: float, b: float, sizes: tuple[int, int]) -> float:
    """How far two shares may differ: three standard errors, and a tenth of the real share's way to 0 or 1."""
    pooled = (a * sizes[0] + b * sizes[1] + 0.5) / (sum(sizes) + 1)
    return 3 * sqrt(pooled * (1 - pooled) * sum(1 / size for size in sizes)) + 0.1 * min(b, 1 - b)


def framed(parts: dict[str, list[Figure]]) -> pl.DataFrame:
    schema = {"rows": str, "measure": str, "synthetic": float, "real": float, "verdict": str}
    return pl.DataFrame([(rows, *own) for rows, figures in parts.items() for own in figures], schema, orient="row")
