"""What a model of Series sees."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Track:
    """One entity's history, free of units, names and order.

    Attributes:
        values: Steps by channels, in standard deviations from the training mean. NaN is missing.
        clock: Each step's time, counted in steps from the epoch, or from the first row where there is no time.
        day: The steps in a day, where times are real.
        home: The number of the training entity that this is, or else resembles most.
        known: Whether it is that entity.
        away: The steps that stand for a long gap, which a detector treats as it does the ends of the data.
    """

    values: np.ndarray
    clock: np.ndarray
    day: float | None = None
    home: int = 0
    known: bool = True
    away: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def hiding(self, hidden: np.ndarray) -> "Track":
        return replace(self, values=np.where(hidden, np.nan, self.values))
