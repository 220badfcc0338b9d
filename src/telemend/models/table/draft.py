"""The cascade's new rows while their cells are being drawn, beside the real rows that lend to them."""

import numpy as np

from telemend.models.table import donors
from telemend.models.table.widening import ALONE, FIXED

ZERO, AMOUNT, MISSING = 0, 1, 2  # the forms of a number
MARKS, SUM, SHARES = 0, 1, 16  # two running features, then the shares of the first counts in their sum
MOST_FEATURES, SCREENED_ROWS = 192, 2000
MOST_BASES = 128
LEVELS = 8  # more levels than these are told apart by random directions
SMALL = 32  # whole numbers up to this are often equal by chance
STRETCH = 1.0  # how far a ratio may move the logarithm of a donor's value


class Draft:
    """Arrays here have a line for each column or feature, over the real rows and then the new ones."""

    def __init__(
        self, real: np.ndarray, new: np.ndarray, sizes: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._known, self._sizes, self._counts, self._rng = len(real), sizes, counts, rng
        self._values = np.ascontiguousarray(np.concatenate([real, new]).T)
        self._whole = ((real == real.round()) | np.isnan(real)).all(axis=0)
        width, rows = self._values.shape
        self._forms = np.stack([self._form(column) for column in range(width)])
        self._features, self._used = np.zeros((2 + SHARES + 2 * width, rows), np.float32), 2 + SHARES
        self._named = np.zeros(len(self._features), bool)
        self._bases, self._base_columns = np.full((1 + min(width, MOST_BASES), rows), np.nan), [ALONE]
        self._sum, self._summed = np.zeros(rows), list[np.ndarray]()
        self.follows = np.full((width, len(new)), FIXED, np.int16)

        self._open = np.isnan(new[0])
        for column in np.flatnonzero(~self._open).tolist():
            self._add_form(column)
            if not sizes[column]:
                self._add_amount(column)
        settled = self._open & (self.form_variety == 0)
        self._forms[settled, self._known :] = self._forms[settled, :1]

    @property
    def new(self) -> np.ndarray:
        values, forms = self._values[:, self._known :].T, self._forms[:, self._known :].T
        codes = np.where(forms < 0, np.nan, forms)
        return np.where(self._sizes > 0, codes, np.where(forms == ZERO, 0, values))

    @property
    def form_variety(self) -> np.ndarray:
        """For each column to draw, the chance that two real rows differ in its form."""
        shares = (np.bincount(own + 1) / self._known for own in self._forms[:, : self._known])
        return self._open * np.array([1 - own @ own for own in shares])

    @property
    def amount_variety(self) -> np.ndarray:
        return self._open * (self._sizes == 0) * (self._forms[:, : self._known] == AMOUNT).mean(axis=1)

    def draw_form(self, column: int, least: int, evidence: float) -> None:
        forms = self._forms[column]
        levels, codes = np.unique(forms[: self._known], return_inverse=True)
        directions = np.eye(len(levels)) if len(levels) <= LEVELS else self._rng.normal(size=(LEVELS, len(levels)))
        targets = directions[: 1 if len(levels) == 2 else None, codes]
        real, new = np.split(np.arange(len(forms)), [self._known])
        evidence /= np.clip(len(levels) - 1, 1, LEVELS) ** 0.4  # as hard to pass by chance, with more directions
        found = self._donors(targets, real, new, np.zeros(self._known), 0, least, evidence)
        forms[new] = forms[found.row]
        self._add_form(column)

    def draw_amount(self, column: int, least: int, evidence: float) -> None:
        values, rows = self._values[column], np.flatnonzero(self._forms[column] == AMOUNT)
        real, new = rows[rows < self._known], rows[rows >= self._known]
        if len(new):
            own = values[: self._known]
            targets = _scores(own, real)
            found = self._donors(targets[None], real, new, _logs(own), len(self._base_columns), least, evidence)
            self._borrow(column, new, found)
        self._add_amount(column)

    def _borrow(self, column: int, new: np.ndarray, found: donors.Donors) -> None:
        """A donor lends its ratio to a base, above all to an amount that it equals. One that recurs is lent as is."""
        lent = self._values[column, found.row]
        equals = self._bases[: len(self._base_columns), found.row] == _logs(lent)
        equals[0] = False  # the sum of the counts so far
        base = np.where(equals.any(axis=0) & (lent != lent.round().clip(0, SMALL)), equals.argmax(axis=0), found.base)
        moves = self._bases[base, new] - self._bases[base, found.row]
        moved = (base != donors.NONE) & ~found.repeats & np.isfinite(moves)
        scaled = lent * np.exp(
            np.where(_logs(lent) == self._bases[base, found.row], moves, moves.clip(-STRETCH, STRETCH))
        )
        if self._whole[column]:
            scaled = np.maximum(np.floor(scaled + self._rng.uniform(0.001, 0.999, len(new))), 1)
        nudged = _nudged(lent, self._values[column, : self._known], self._rng)
        self._values[column, new] = np.where(moved, scaled, nudged.round() if self._whole[column] else nudged)
        follows = np.where(moved, np.take(self._base_columns, base), ALONE)
        self.follows[column, new - self._known] = np.where(found.repeats, FIXED, follows)

    def _donors(
        self,
        targets: np.ndarray,
        real: np.ndarray,
        new: np.ndarray,
        logs: np.ndarray,
        bases: int,
        least: int,
        evidence: float,
    ) -> donors.Donors:
        targets, usable = np.ascontiguousarray(targets, np.float32), np.arange(self._used)
        if len(usable) > MOST_FEATURES:
            usable = _most_related(self._features[: self._used], targets[0], real)
        return donors.choose(
            self._features,
            usable,
            self._named,
            targets,
            real,
            new,
            logs,
            self._bases[:bases],
            least,
            evidence,
            self._rng,
        )

    def _form(self, column: int) -> np.ndarray:
        values = self._values[column]
        forms = (
            np.nan_to_num(values, nan=-1) if self._sizes[column] else np.where(np.isnan(values), MISSING, values != 0)
        )
        return forms.astype(np.int16)

    def _add_form(self, column: int) -> None:
        self._features[self._used], self._named[self._used] = self._forms[column], True
        self._features[MARKS] += self._forms[column] != 0
        self._used += 1

    def _add_amount(self, column: int) -> None:
        values = np.where(self._forms[column] == AMOUNT, self._values[column], 0)
        self._features[self._used], self._used = np.arcsinh(values / _unit(values[: self._known])), self._used + 1
        if len(self._base_columns) < len(self._bases):
            self._bases[len(self._base_columns)] = _logs(values)
            self._base_columns.append(column)
        if self._counts[column]:
            self._sum += abs(values)
            self._summed += [values] * (len(self._summed) < SHARES)
            self._features[SUM], self._bases[0] = np.log1p(self._sum), _logs(self._sum)
            self._features[2 : 2 + len(self._summed)] = self._summed / np.maximum(self._sum, 1)


def _nudged(lent: np.ndarray, real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A value that only one real row has moves up to halfway to a neighbouring one, so that narrow rows are new too."""
    values, counts = np.unique(real[abs(real) > 0], return_counts=True)
    at, steps = np.searchsorted(values, lent), rng.uniform(-0.5, 0.5, len(lent))
    return np.where(counts[at] > 1, lent, np.interp(at + steps, np.arange(len(values)), values))


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _unit(values: np.ndarray) -> float:
    return float(np.quantile(abs(values[values != 0]), 0.05)) if values.any() else 1.0


def _scores(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Ranks tell close values apart, and logarithms far ones."""
    logs, ordered = np.arcsinh(np.nan_to_num(values) / _unit(values[rows])), np.sort(values[rows])
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    return np.sum([(own - own[rows].mean()) / (own[rows].std() or 1) for own in (logs, ranks)], axis=0)


def _most_related(features: np.ndarray, target: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The running features, and of the others those that correlate most with the target."""
    if len(rows) > SCREENED_ROWS:  # a rare form would be missed by chance, so the oddest rows are kept
        oddest = np.argsort(-abs(target[rows] - np.median(target[rows])), kind="stable")
        rows = rows[np.union1d(oddest[: SCREENED_ROWS // 4], np.arange(SCREENED_ROWS // 2))]
    strength = donors.strengths(features, target[rows] - target[rows].mean(), rows)
    strength[: 2 + SHARES] = np.inf
    return np.sort(np.argsort(-strength)[:MOST_FEATURES])
