"""What holds in every real row, and making drawn rows keep to it."""

from collections.abc import Callable, Container, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from telemend.data.records import Records
from telemend.tasks.rows import equations
from telemend.tasks.rows.equations import EVIDENCE, Equation

SAMPLE_ROWS = 5000
MOST_DECIMALS = 7


@dataclass(frozen=True)
class Rules:
    """All are about cells that are present. Columns go by their number in the records.

    Attributes:
        limits: Three lines: each column's lowest and highest value, and its last place, such as 1 or 0.01, or 0.
        sums: The fields of each `Equation`.
        orders: Pairs of columns of which the first is never above the second, smaller ones first.
        pins: A category's column and level, then a column and the one value that it has at that level.
    """

    limits: np.ndarray = field(default_factory=lambda: np.zeros((3, 0)))
    sums: list[dict] = field(default_factory=list)
    orders: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    pins: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))

    @classmethod
    def fit(cls, records: Records, singles: np.ndarray, rng: np.random.Generator) -> Self:
        """`singles` says which columns are of single precision."""
        rows, numeric = records.values, np.flatnonzero(np.array(records.sizes) == 0)
        steps = np.array([_step(own[~np.isnan(own)], single) for own, single in zip(rows.T, singles, strict=True)])
        limits = np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows), steps])
        sample = rows[rng.permutation(len(rows))[:SAMPLE_ROWS]]
        sums = [asdict(own) for own in equations.find(rows, numeric, steps, rng)]
        orders = np.array([*_orders(rows, sample, numeric)], int).reshape(-1, 2)
        above = np.bincount(orders[:, 1], minlength=len(steps))
        pins = np.array([*_pins(rows, sample, np.flatnonzero(records.sizes))]).reshape(-1, 4)
        return cls(limits, sums, orders[np.lexsort((orders[:, 1], above[orders[:, 1]]))], pins)

    @cached_property
    def _equations(self) -> list[Equation]:
        return [Equation(**own) for own in self.sums]

    def _levels(
        self, rows: np.ndarray, silent: Container[int] = ()
    ) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray]]:
        """For each level that pins anything: an index of the cells, and their values."""
        for own in np.split(self.pins, np.flatnonzero(np.diff(self.pins[:, :2], axis=0).any(axis=1)) + 1):
            if len(own) and int(own[0, 0]) not in silent:
                yield np.ix_(rows[:, int(own[0, 0])] == own[0, 1], own[:, 2].astype(int)), own[:, 3]

    def settle(self, rows: np.ndarray, fixed: np.ndarray) -> None:
        """Round, and keep within range. Columns under the mask `fixed` stay."""
        for column in np.flatnonzero(~fixed[: self.limits.shape[1]]).tolist():
            rows[:, column] = self._rounded(rows[:, column], column).clip(*self.limits[:2, column])

    def pin(self, rows: np.ndarray, fixed: np.ndarray, silent: Container[int] = ()) -> None:
        """Set what categories decide, other than the `silent` ones."""
        for cells, values in self._levels(rows, silent):
            rows[cells] = np.where(np.isnan(rows[cells]) | fixed[cells[1]], rows[cells], values)

    def mend(self, rows: np.ndarray, fixed: np.ndarray) -> None:
        """Put columns in order, work out totals and ratios, then move the other columns to fit those."""
        self._order(rows, fixed)
        bound = fixed.copy()
        for equation in self._solvable(fixed):
            value, own = self._rounded(equation.value(rows), equation.target), rows[:, equation.target]
            rows[:, equation.target] = np.where(np.isnan(value + own), own, value)
            bound[[equation.target, *equation.sources]] = True
        if self.sums:
            self._order(rows, bound)

    def broken(self, rows: np.ndarray, fixed: np.ndarray) -> Iterator[tuple[np.ndarray, list[int]]]:
        """For each rule, the rows that break it and the columns that it is about."""
        for column in np.flatnonzero(~fixed[: self.limits.shape[1]]).tolist():
            yield (rows[:, column] < self.limits[0, column]) | (rows[:, column] > self.limits[1, column]), [column]
        for equation in self._equations:
            yield equation.broken(rows, self.limits[2]), [equation.target, *equation.sources]
        for small, large in self.orders.tolist():
            yield rows[:, small] > rows[:, large], [small, large]
        for cells, values in self._levels(rows):
            wrong, differs = np.zeros(len(rows), bool), abs(rows[cells] - values) > 0
            wrong[cells[0][:, 0]] = differs.any(axis=1)
            yield wrong, cells[1][0, differs.any(axis=0)].tolist()

    def _solvable(self, fixed: np.ndarray) -> list[Equation]:
        """Where a total is given, one of its parts makes up the rest."""
        turned, taken = [], fixed.copy()
        for equation in reversed(self._equations):
            if taken[equation.target] and (free := [own for own in equation.sources if not taken[own]]):
                source = max(free, key=lambda own: (self.limits[2, own] != 1, self.limits[1, own]))
                turned.append(equation.solved_for(source))
                taken[source] = True
        return turned + [equation for equation in self._equations if not taken[equation.target]]

    def _order(self, rows: np.ndarray, bound: np.ndarray) -> None:
        """Columns are lowered under those that are `bound`, and then raised to the smaller ones."""
        for small, large in self.orders[bound[self.orders[:, 1]] & ~bound[self.orders[:, 0]]]:
            wrong = rows[:, small] > rows[:, large]
            rows[wrong, small] = self._rounded(rows[wrong, large], small, np.floor)
        for small, large in self.orders[~bound[self.orders[:, 1]]]:
            wrong = rows[:, small] > rows[:, large]
            rows[wrong, large] = self._rounded(rows[wrong, small], large, np.ceil)

    def _rounded(self, values: np.ndarray, column: int, way: Callable = np.round) -> np.ndarray:
        if not (step := self.limits[2, column]):
            return values
        return way((values * round(1 / step)).round(6) if step < 1 else values) / round(1 / step)


def _step(values: np.ndarray, single: bool) -> float:
    values, dtype = values[abs(values) < 1e20], np.float32 if single else np.float64
    for decimals in range(MOST_DECIMALS):
        if all((own.round(decimals).astype(dtype) == own.astype(dtype)).all() for own in (values[:100], values)):
            return 10.0**-decimals
    return 0.0


def _never(breaks: Callable[[np.ndarray, np.ndarray], np.ndarray], columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The columns for which no row breaks a rule. Few survive the first rows, so the rest are quick."""
    start = 0
    while len(columns) and start < len(rows):
        columns, start = columns[~breaks(rows[start : 8 * start + 8], columns).any(axis=0)], 8 * start + 8
    return columns


def _orders(rows: np.ndarray, sample: np.ndarray, numeric: np.ndarray) -> Iterator[tuple[int, int]]:
    sample = np.asfortranarray(sample)
    ordered = np.sort(sample, axis=0)
    for small in numeric.tolist():

        def breaks(some: np.ndarray, others: np.ndarray, small: int = small) -> np.ndarray:
            return rows[some, small, None] > rows[np.ix_(some, others)]

        # Only a value above the other column's lowest could break the rule, which rules out most sparse columns.
        risks = np.sum(~np.isnan(sample[:, small])) - np.searchsorted(ordered[:, small], ordered[0, numeric], "right")
        others = _never(breaks, numeric[(numeric != small) & (risks >= EVIDENCE)], np.argsort(-rows[:, small])[:584])
        chosen = []
        for large in others.tolist():
            own = sample[(sample[:, small] > ordered[0, large]) & ~np.isnan(sample[:, large]), small]
            if np.searchsorted(ordered[:, large], own).sum() >= EVIDENCE * np.sum(~np.isnan(ordered[:, large])) > 0:
                chosen.append(large)
        yield from ((small, large) for large in _never(breaks, np.array(chosen, int), np.arange(len(rows))).tolist())


def _pins(rows: np.ndarray, sample: np.ndarray, discrete: np.ndarray) -> Iterator[tuple[float, ...]]:
    middles = np.sort(sample, axis=0)[len(sample) // 2]
    off_middle = (abs(sample - middles) > 0).mean(axis=0)  # known once for the zeros of sparse columns
    for column in discrete.tolist():
        levels, counts = np.unique(sample[:, column], return_counts=True)
        for level in levels[(counts >= EVIDENCE) & (counts <= len(sample) - EVIDENCE) & ~np.isnan(levels)]:
            own = np.flatnonzero(rows[:, column] == level)
            values = np.fmax.reduce(rows[own[:16]])

            def breaks(some: np.ndarray, others: np.ndarray, values: np.ndarray = values) -> np.ndarray:
                return abs(rows[np.ix_(some, others)] - values[others]) > 0

            others = _never(breaks, np.flatnonzero(~np.isnan(values) & (np.arange(len(values)) != column)), own[:512])
            present = (~np.isnan(sample[np.ix_(sample[:, column] == level, others)])).sum(axis=0)
            shares, odd = off_middle.copy(), others[values[others] != middles[others]]
            shares[odd] = (abs(sample[:, odd] - values[odd]) > 0).mean(axis=0)
            others = others[present * shares[others] >= EVIDENCE]
            yield from ((column, level, other, values[other]) for other in _never(breaks, others, own))
