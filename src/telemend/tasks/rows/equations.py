"""Finding the columns that are sums, products or ratios of others in every real row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

EVIDENCE = 12  # a relation counts if about this many rows would have broken it by chance
SOLVED_ROWS, PRODUCT_ROWS, CANDIDATES = 3000, 24, 150
PRECISION = 2e-6  # that of single floats, after a few operations
POWERS = (1.0, 2.0, 0.5, -1.0)


@dataclass(frozen=True)
class Equation:
    """`target` is `constant` plus the weighted sum of `sources`, or if `is_product`, times their weighted powers.

    If `is_strict`, the target is blank just where its sources are present and give no value.
    """

    target: int
    sources: list[int]
    weights: list[float]
    constant: float
    is_product: bool
    is_strict: bool = False

    def value(self, rows: np.ndarray) -> np.ndarray:
        """NaN where it is not defined, as for a rate over no time."""
        terms, result = zip(rows.T[self.sources], self.weights, strict=True), np.full(len(rows), self.constant)
        with np.errstate(all="ignore"):
            for own, weight in terms:
                if self.is_product:
                    result = result * own**weight if weight > 0 else result / own**-weight
                else:
                    result = result + weight * own
        return np.where(np.isfinite(result), result, np.nan)

    def broken(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`steps` has the last place that each column is written to, or 0. Parts that were rounded add up loosely."""
        value, rounded = self.value(rows), np.where(steps < 1, steps, 0)
        slack = rounded[self.target] / 2 + (0 if self.is_product else np.abs(self.weights) @ rounded[self.sources] / 2)
        size = abs(value) if self.is_product else abs(rows[:, self.sources]) @ np.abs(self.weights)
        is_exact = not self.is_product and (steps[[self.target, *self.sources]] == 1).all()
        wrong = abs(value - rows[:, self.target]) > (0.25 if is_exact else slack + PRECISION * size)
        if self.is_strict:
            wrong |= (np.isnan(value) != np.isnan(rows[:, self.target])) & ~np.isnan(rows[:, self.sources].sum(axis=1))
        return wrong

    def solved_for(self, source: int) -> Self:
        weight = self.weights[self.sources.index(source)]
        others = [(own, -w / weight) for own, w in zip(self.sources, self.weights, strict=True) if own != source]
        sources, weights = map(list, zip((self.target, 1 / weight), *others, strict=True))
        constant = self.constant ** (-1 / weight) if self.is_product else -self.constant / weight
        return type(self)(source, sources, weights, constant, self.is_product)


def find(rows: np.ndarray, numeric: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> list[Equation]:
    """Each column is the target of at most one, and comes after those that it needs."""
    sample = rows[rng.permutation(len(rows))[:SOLVED_ROWS]]
    variety = {
        column: len(np.unique(own[~np.isnan(own)])) for column in numeric.tolist() for own in [sample[:, column]]
    }
    varied = np.array([column for column, count in variety.items() if count > 2], int)
    found: dict[int, Equation] = {}

    def needs(column: int) -> set[int]:
        return {column}.union(*map(needs, found[column].sources)) if column in found else {column}

    def keep(equation: Equation) -> bool:
        target, shuffled = equation.target, sample[:, [equation.target, *equation.sources]]
        if target in found or any(target in needs(source) for source in equation.sources):
            return False
        shuffled[:, 0] = rng.permutation(shuffled[:, 0])
        by_chance = ~np.isclose(shuffled[:, 0], sample[:, target]) & ~np.isnan(equation.value(sample) + shuffled[:, 0])
        if by_chance.sum() < EVIDENCE + 2 * len(equation.sources):
            return False
        if any(equation.broken(own, steps).any() for own in (sample, rows)):
            return False
        strict = replace(equation, is_strict=True)
        found[target] = equation if strict.broken(rows, steps).any() else strict
        return True

    for equation in _sums(sample, varied, steps):
        keep(equation)
    for target in sorted(varied.tolist(), key=lambda column: (steps[column] == 1, -variety[column])):
        # A whole number cannot be worked out exactly from fractions that were drawn.
        sources = varied[(varied != target) & ((steps[varied] == 1) | (steps[target] != 1))]
        if target not in found:
            any(map(keep, _products(sample, target, sources, steps)))
    return sorted(found.values(), key=lambda equation: len(needs(equation.target)))


def _sums(sample: np.ndarray, columns: np.ndarray, steps: np.ndarray) -> list[Equation]:
    """Each column that is nearly a linear function of smaller ones, by a QR decomposition of whole rows."""
    holes = np.isnan(sample[:, columns])
    columns = columns[np.argsort(holes.sum(axis=0), kind="stable")]
    whole = (~np.logical_or.accumulate(np.isnan(sample[:, columns]), axis=1)).sum(axis=0)
    columns = columns[whole >= np.arange(len(columns)) + EVIDENCE]
    if len(columns) < 2:
        return []
    sizes = np.nanmean(abs(sample[:, columns]), axis=0)
    order = np.lexsort((sizes, steps[columns] != 1))
    columns, sizes = columns[order], np.r_[1, sizes[order]]
    table = np.c_[np.ones(len(sample)), sample[:, columns]] / sizes
    table = table[~np.isnan(table).any(axis=1)]
    table /= np.sqrt(abs(table).max(axis=1, keepdims=True))  # so that a few huge rows do not decide
    noise = np.r_[0, np.where(steps[columns] < 1, steps[columns], 0)] / sizes * 3
    left = abs(np.diag(np.linalg.qr(table, "r"))) / (np.linalg.norm(table, axis=0) + 1e-300)
    dependent, found = left < PRECISION * 10 + np.minimum(noise, 0.02), []
    for at in np.flatnonzero(dependent[1:]) + 1:
        free = np.flatnonzero(~dependent[:at])
        for _ in range(2):  # once to choose the terms, and once to size them
            weights = np.linalg.lstsq(table[:, free], table[:, at])[0]
            matter = abs(weights) > max(1e-7, 10 * left[at])
            free, weights = free[matter], weights[matter]
        plain = [_plain(own) for own in weights * sizes[at] / sizes[free]]
        constant = plain.pop(0) if len(free) and free[0] == 0 else 0.0
        if plain:
            found.append(Equation(int(columns[at - 1]), columns[free[free > 0] - 1].tolist(), plain, constant, False))
    return found


def _products(sample: np.ndarray, target: int, sources: np.ndarray, steps: np.ndarray) -> list[Equation]:
    """The likeliest ways in which one or two columns multiply to the target, judged on a few rows without zeros."""
    firsts = np.unique(sample[:, target], return_index=True)[1]
    firsts = firsts[sample[firsts, target] > 0]
    few = sample[firsts[np.argsort(-(sample[firsts] > 0).sum(axis=1), kind="stable")[:PRODUCT_ROWS]]]
    sources = sources[(few[:, sources] > 0).all(axis=0)]
    if len(few) < EVIDENCE / 2 or not len(sources):
        return []
    logs, wanted = np.log(few[:, sources]), np.log(few[:, target])
    logs, wanted = logs - logs.mean(axis=0), wanted - wanted.mean()
    best = np.argsort(-abs(wanted @ logs) / (np.linalg.norm(logs, axis=0) + 1e-12), kind="stable")[:CANDIDATES]
    sources, logs = sources[best], logs[:, best]
    slack = np.sum((PRECISION + (steps[target] < 1) * steps[target] / few[:, target]) ** 2) + 1e-10

    options: list[tuple[list[int], list[float]]] = []
    for power in POWERS:
        errors = ((wanted[:, None] - power * logs) ** 2).sum(axis=0)
        options += [([own], [power]) for own in sources[errors < slack].tolist()]
    rest = wanted[:, None] - logs
    for power in (-1.0, 1.0):
        errors = (rest**2).sum(axis=0)[:, None] - 2 * power * rest.T @ logs + (logs**2).sum(axis=0)
        pairs = sources[np.argwhere(errors < slack)]
        options += [(pair, [1.0, power]) for pair in sorted(pairs.tolist(), key=lambda own: -steps[own].sum())]
    found = []
    for columns, powers in options[:16]:
        ratios = few[:, target] / Equation(target, columns, powers, 1.0, True).value(few)
        found.append(Equation(target, columns, powers, _plain(float(np.median(ratios))), True))
    return found


def _plain(number: float) -> float:
    """Weights are mostly round numbers, which rounding in the data has blurred."""
    short = float(f"{number:.2g}")
    return short if abs(number - short) < 2e-3 * abs(short) else float(number)
