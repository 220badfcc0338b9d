"""How many entities share the alarm budget at each moment."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from telemend.data.timeline import SHORT_GAP


@dataclass(frozen=True)
class Fleet:
    """`spells` has the entity's number and the first and last time of each stretch without a long gap, in steps."""

    spells: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    def with_rows(self, entities: np.ndarray, times: np.ndarray) -> Self:
        spells = np.r_[self.spells, np.c_[entities, times, times]]
        entity, first, last = spells[np.lexsort((spells[:, 1], spells[:, 0]))].T
        starts = np.flatnonzero((np.diff(entity, prepend=-1) != 0) | (first - np.roll(last, 1) > SHORT_GAP))
        return type(self)(np.c_[entity[starts], first[starts], np.maximum.reduceat(last, starts)])

    def sizes(self, times: np.ndarray) -> np.ndarray:
        """Entities count from a step before their first row, since the rows of one step are seldom simultaneous."""
        joined = np.searchsorted(np.sort(self.spells[:, 1]), times + 1, side="right")
        return np.maximum(joined - np.searchsorted(np.sort(self.spells[:, 2]), times - (SHORT_GAP - 2)), 1)
