"""A regular vine copula with discrete margins, selected as in Dißmann, Brechmann, Czado and Kurowicka, 2013."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyvinecopulib as pv
from scipy.special import ndtr

from telemend.models.base import State
from telemend.models.table.generator import Generator
from telemend.models.table.margins import Margin, packed, scores, unpacked
from telemend.support.run import Run

FAMILIES = tuple(pv.BicopFamily.__members__)  # type: ignore[attr-defined]
PILOT = 50  # rows of the first fit under a deadline
TIED = 0.005  # a column with a point mass of this share is discrete


@dataclass
class Vine(Generator):
    """F(x) = C(F₁(x₁), ..., F_d(x_d)), where the copula C is a product of pair copulas along nested trees.

    Args:
        trees: Pairs in later trees are independent. None keeps every tree.
        families: The pair copulas to choose from by AIC, named as in pyvinecopulib.
        threshold: A pair with a smaller Kendall's tau is independent.
        rows: The most that the copula is fitted on. The margins use all.
    """

    name = "vine"
    most_columns = 500

    trees: int | None = 3
    families: Sequence[str] = ("indep", "gaussian", "clayton", "frank")
    threshold: float = 0.02
    rows: int = 3000

    def __post_init__(self) -> None:
        self._check_counts("trees", optional=True)
        self._check_counts("rows")
        self._check_numbers("threshold")
        is_list = isinstance(self.families, list | tuple) and len(self.families) > 0
        known = is_list and all(name in FAMILIES for name in self.families)
        self._require("families", known, f"a list of some of {', '.join(FAMILIES)}")
        self.families = tuple(self.families)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """pyvinecopulib's own defaults: every tree and family, on all rows."""
        return replace(cls(trees=None, families=FAMILIES, threshold=0, rows=10**9), **changes)

    def _learn(self, values: np.ndarray, run: Run) -> State:
        points, axes, spans = scores(self._margins, values), [], []
        for index, margin in enumerate(self._margins):
            column, levels = values[: self.rows, index], np.empty((0, 2))
            if self.state["nominal"][index]:
                levels = _lined_up(margin, values[:, index], np.delete(points, index, axis=1))
                order = np.argsort(levels[:, 0])
                place = order[np.searchsorted(levels[order, 0], column)]
                spans.append((np.r_[0, levels[:, 1]][place], levels[place, 1]))
            else:
                spans.append(margin.span(column))
            axes.append(levels)
        below, upto = np.transpose(spans, (1, 2, 0))
        tied = self.state["discrete"] | ((upto - below).max(axis=0) >= TIED)
        ranks = np.c_[np.where(tied, upto, (below + upto) / 2), below[:, tied]]
        copula = self._select(ranks, ["d" if own else "c" for own in tied], run)
        return packed("levels", axes) | {"copula": np.frombuffer(copula.to_json().encode(), np.uint8)}

    def _select(self, ranks: np.ndarray, types: list[str], run: Run) -> pv.Vinecop:
        """A fit cannot be interrupted, so under a deadline it is repeated on more rows while there is time."""
        controls = pv.FitControlsVinecop(
            family_set=[getattr(pv.BicopFamily, name) for name in self.families],
            trunc_lvl=self.trees or len(types),
            threshold=self.threshold,
        )
        rows = len(ranks) if run.deadline is None else PILOT
        while True:
            began = time.monotonic()
            copula = pv.Vinecop.from_data(np.asfortranarray(ranks[:rows]), controls, var_types=types)
            now = time.monotonic()
            if run.deadline is None or rows >= len(ranks):
                return copula
            growth = min(0.7 * (run.deadline - now) / max(now - began, 1e-6), 8)
            if growth < 1.5:
                return copula
            rows = int(rows * growth)

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._from_noise(self._rows, len(given), n, given, rng)

    def _rows(self, noise: np.ndarray) -> np.ndarray:
        ranks = self._copula.inverse_rosenblatt(np.asfortranarray(ndtr(noise.astype(float))))
        rows = self._quantiles(ranks)
        for index, levels in enumerate(unpacked("levels", self.state)):
            if len(levels):
                rows[:, index] = levels[np.searchsorted(levels[:-1, 1], ranks[:, index]), 0]
        return rows

    @cached_property
    def _copula(self) -> pv.Vinecop:
        return pv.Vinecop.from_json(self.state["copula"].tobytes().decode())


def _lined_up(margin: Margin, codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A copula needs an order, so categories go along the direction in which the other columns part them most.

    Each row of the result has a code and the distribution function there.
    """
    shares, which = margin.upto - margin.below, np.searchsorted(margin.knots, codes)
    means = np.zeros((len(shares), others.shape[1] + 1))
    np.add.at(means[:, 1:], which, others - others.mean(axis=0))
    means /= np.bincount(which, minlength=len(shares)).clip(1)[:, None]
    direction = np.linalg.svd(means * np.sqrt(shares)[:, None], full_matrices=False)[2][0]
    order = np.argsort(means @ direction, kind="stable")
    return np.c_[margin.knots[order], np.cumsum(shares[order]).clip(max=1)]
