"""New rows one cell at a time, each from a real row that resembles the cells so far."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from telemend.data.records import Records
from telemend.models.base import Model, State
from telemend.models.table import critic, widening
from telemend.models.table.draft import Draft
from telemend.support.errors import InputError
from telemend.support.run import Run

MOST_DONORS, MOST_CELLS = 20_000, 2_000_000  # for one pass
PASSES = 12  # share the cells of one, each with its own order and trees
PASS_ROWS = 40  # a pass costs much the same for few rows as for many, so a small sample has fewer
FEW_DONORS = 100  # with fewer, some passes have larger leaves, which mix rows more boldly
NEAREST = 50  # the fewest rows that stand for a given number
DISORDER = 0.5
SURPLUS, FEWEST_JUDGED = 2, 1000  # rows drawn for each that is kept, and in all


@dataclass
class Cascade(Model):
    """Sequential trees in two rounds: first a row's form, then its amounts.

    The form is each category, and whether each number is zero, missing or neither. Every cell comes from a real row
    in its leaf of a randomised tree on the cells before it. An amount that is in proportion to an earlier one in that
    part of the tree takes the donor's ratio, and not its value. A classifier then chooses among twice as many rows as
    are wanted. The model keeps the training rows.

    Attributes:
        leaf: The fewest real rows in a leaf that gives an amount; one fewer for the form.
        evidence: The F statistic that a split for a category or an amount must pass. More of either gives rows that
            lie further from the real ones, and are less faithful.
    """

    name = "cascade"
    draws_holes: ClassVar[bool] = True

    leaf: int = 3
    evidence: float = 5.0

    def __post_init__(self) -> None:
        if self.leaf < 2 or self.evidence < 0:
            raise InputError(f"leaf is 2 or more and evidence is 0 or more, not {self.leaf} and {self.evidence}")

    def learn_table(self, records: Records, run: Run) -> State:
        return {"rows": records.values} | widening.learn(records)

    def generate(self, records: Records, rng: np.random.Generator) -> np.ndarray:
        sizes, given = np.array(records.sizes), records.values[0]
        pool = self._like(given, sizes)
        if len(pool) < FEW_DONORS or not (free := np.isnan(given)).any():
            return self._drawn(records, len(records), pool, rng)
        surplus = records[np.zeros(max(SURPLUS * len(records), FEWEST_JUDGED), int)]
        drawn = self._drawn(surplus, len(records), pool, rng)
        return drawn[critic.likeliest(drawn[:, free], self.state["rows"][pool][:, free], len(records), rng)]

    def _drawn(self, records: Records, wanted: int, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        sizes = np.array(records.sizes)
        most = min(MOST_DONORS, MOST_CELLS // len(sizes))
        parts = []
        passes = min(max(most // len(pool), 1), PASSES, wanted // PASS_ROWS + 1)
        for rows in np.array_split(records.values, passes):
            leaf = self.leaf + int(rng.choice([0, 0, 1, 4]) if len(pool) < FEW_DONORS else 0)
            real = self.state["rows"][rng.permutation(pool)[:most]]
            draft = Draft(real, rows, sizes, np.array(records.kinds) == "count", rng)
            for column in _shuffled(draft.form_variety, rng):
                draft.draw_form(column, leaf - 1, float(self.evidence) * (sizes[column] > 0))
            for column in _shuffled(draft.amount_variety, rng):
                draft.draw_amount(column, leaf, float(self.evidence))
            parts.append(widening.widened(draft.new, draft.follows, len(pool), self.state, rng))
        return rng.permutation(np.concatenate(parts))

    def _like(self, given: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The real rows that share the most given categories, and of those the nearest in the given numbers."""
        rows, known = self.state["rows"], ~np.isnan(given)
        misses = (rows[:, known & (sizes > 0)] != given[known & (sizes > 0)]).sum(axis=1)
        pool, numbers = np.flatnonzero(misses == misses.min()), np.flatnonzero(known & (sizes == 0))
        gaps = np.zeros(len(pool))
        for column in numbers:
            values = rows[pool, column]
            ordered = np.sort(values)
            ranks, wanted = (
                np.searchsorted(ordered, own) + np.searchsorted(ordered, own, "right")
                for own in (values, given[column])
            )
            gaps = np.maximum(gaps, np.where(np.isnan(values), np.inf, abs(ranks - wanted)))
        return pool[gaps <= np.sort(gaps)[min(max(NEAREST, len(pool) // 50), len(pool) // 4)]]


def _shuffled(weights: np.ndarray, rng: np.random.Generator) -> list[int]:
    """The columns that have a weight, roughly from the heaviest down."""
    order = np.argsort(-weights * np.exp(DISORDER * rng.normal(size=len(weights))))
    return order[weights[order] > 0].tolist()
