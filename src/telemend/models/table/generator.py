"""What the models that only synthesize Tables share: checked settings, margins, holes, constants and given values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from telemend.data.records import Records
from telemend.models.base import Model, State
from telemend.models.table.conditioning import MISMATCH, conditioned
from telemend.models.table.margins import Margin, packed, scores, unpacked
from telemend.support.errors import InputError
from telemend.support.progress import progress
from telemend.support.run import Run

MOST_CELLS = 10_000_000  # to learn from
CHUNK_CELLS, CHUNK_ROWS = 1_000_000, 8192  # to draw at once


@dataclass
class Generator(Model):
    """A subclass sees only the columns that vary, without holes, and draws for one condition at a time."""

    most_columns: ClassVar[int] = 2000

    def _learn(self, values: np.ndarray, run: Run) -> State:
        raise NotImplementedError

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`given` is one row, with NaN in the free columns. The given ones are overwritten afterwards."""
        raise NotImplementedError

    def learn_table(self, records: Records, run: Run) -> State:
        rng, whole = run.rng(), records.values
        low, high = np.fmin.reduce(whole), np.fmax.reduce(whole)
        varies = np.flatnonzero(low < high)
        if len(varies) > self.most_columns:
            raise InputError(
                f"{len(varies):,} columns vary, over {self.name}'s limit of {self.most_columns:,}; "
                "leave some out, or use the default model"
            )
        self.state = {"constants": np.nan_to_num(low), "varies": varies}
        if not len(varies):
            return self.state
        kinds = np.array(records.kinds)[varies]
        self.state |= {"nominal": kinds == "categorical", "discrete": np.array(records.sizes)[varies] > 0}
        self.state["counts"] = kinds == "count"
        seen = (whole[~np.isnan(whole[:, index]), index] for index in varies)
        margins = map(Margin.fit, seen, self.state["discrete"])
        self.state |= packed("margins", [np.c_[own.knots, own.below, own.upto] for own in margins])
        values = whole[np.ix_(rng.permutation(len(whole))[: MOST_CELLS // len(varies)], varies)]
        return self.state | self._learn(self._filled(values, rng), run)

    def generate(self, records: Records, rng: np.random.Generator) -> np.ndarray:
        varies, made = self.state["varies"], np.tile(self.state["constants"], (len(records), 1))
        if len(varies) and len(records):
            size = min(CHUNK_CELLS // len(varies), CHUNK_ROWS)
            for given, rows in self._conditions(records.values):
                for start in progress(range(0, len(rows), size), "Drawing"):
                    some = rows[start : start + size]
                    made[np.ix_(some, varies)] = self._draw(len(some), given, rng)
        np.copyto(made, records.values, where=~np.isnan(records.values))
        return made

    @cached_property
    def _margins(self) -> list[Margin]:
        return [Margin(*part.T) for part in unpacked("margins", self.state)]

    def _quantiles(self, ranks: np.ndarray) -> np.ndarray:
        return np.column_stack([margin.quantile(own) for margin, own in zip(self._margins, ranks.T, strict=True)])

    def _filled(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Predictive mean matching: a hole takes the value of a row for which the other columns predict the same."""
        holes = np.isnan(values)
        if not holes.any():
            return values
        points = np.nan_to_num(scores(self._margins, values))
        precision = np.linalg.inv(points.T @ points / len(points) + 0.01 * np.eye(len(holes.T)))
        for index in np.flatnonzero(holes.any(axis=0)):
            predicted = points[:, index] - points @ precision[index] / precision[index, index]
            predicted += 0.05 * rng.standard_normal(len(points))  # so that equal rows find different donors
            lost, donors = holes[:, index], np.flatnonzero(~holes[:, index])
            if len(donors):
                donors = donors[np.argsort(predicted[donors])]
                places = np.searchsorted(predicted[donors], predicted[lost]) + rng.integers(-3, 3, lost.sum())
                values[lost, index] = values[donors.take(places, mode="clip"), index]
            else:
                values[:, index] = self._margins[index].quantile(rng.random(len(values)))
        return values

    def _conditions(self, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each distinct condition, and its rows. A category that training never saw says nothing of other columns."""
        columns = np.flatnonzero(~np.isnan(values).all(axis=0)[self.state["varies"]])
        asked = np.nan_to_num(values[:, self.state["varies"][columns]], nan=np.inf)
        distinct, which = np.unique(asked, axis=0, return_inverse=True)
        conditions = np.full((len(distinct), len(self._margins)), np.nan)
        for index, own in zip(columns, distinct.T, strict=True):
            known = np.isin(own, self._margins[index].knots) if self.state["nominal"][index] else np.isfinite(own)
            conditions[known, index] = own[known]
        return [(given, np.flatnonzero(which == number)) for number, given in enumerate(conditions)]

    def _distance(self, given: np.ndarray, rows: np.ndarray) -> np.ndarray:
        distances = np.zeros(len(rows))
        for index in np.flatnonzero(~np.isnan(given)):
            margin, own = self._margins[index], rows[:, index]
            if self.state["nominal"][index]:
                distances += MISMATCH * (own != given[index])
            else:
                own = own.round() if self.state["counts"][index] else own
                distances += np.abs(margin.score(own) - margin.score(given[index]))
        return distances

    def _from_noise(
        self, draw: Callable[[np.ndarray], np.ndarray], size: int, n: int, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """For a model that makes each row from `size` standard normal numbers."""
        if np.isnan(given).all():
            return draw(rng.standard_normal((n, size), np.float32))
        return conditioned(draw, size, partial(self._distance, given), n, rng)

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{type(self).__name__}'s {name} must be {wanted}, not {getattr(self, name)!r}")

    def _check_counts(self, *names: str, optional: bool = False) -> None:
        for name in names:
            if not (optional and getattr(self, name) is None):
                self._require(name, _is_count(getattr(self, name)), "a whole number from 1 up")
                setattr(self, name, int(getattr(self, name)))

    def _check_numbers(self, *names: str, low: float = 0, high: float = 1) -> None:
        for name in names:
            value = getattr(self, name)
            self._require(name, isinstance(value, Real) and low <= float(value) <= high, f"from {low:g} to {high:g}")
            setattr(self, name, float(value))

    def _check_widths(self, name: str) -> None:
        widths = getattr(self, name)
        is_list = isinstance(widths, list | tuple) and len(widths) > 0
        self._require(name, is_list and all(map(_is_count, widths)), "a list of whole numbers from 1 up")
        setattr(self, name, tuple(map(int, widths)))


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
