"""A Detector's settings, in the terms of one entity of a Series."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from telemend.data.track import Track
from telemend.support.errors import InputError, warn
from telemend.support.run import seconds
from telemend.tasks.budget import Budget
from telemend.tasks.calibration import Calibration


@dataclass(frozen=True)
class Allowance:
    """`day` is the number of steps in a day, or None without real times. It and `entities` may be arrays."""

    budget: Budget
    patience: str | int | None

    def check(self, day: float | None) -> None:
        """Refuse settings that cannot be kept, before the work."""
        self._incidents_per_row(day, 1)
        self.patient_steps(day, 0)

    def patient_steps(self, day: float | None, history: int) -> int:
        if self.patience is None:
            return min(max(int(history) // 4, 256), 1440)
        if str(self.patience).isdigit():
            return int(self.patience)
        return int(seconds(self.patience) / _step_seconds(day, f"a patience of {self.patience}", "a number of steps"))

    def share(self, calibration: Calibration, day: Any, entities: Any) -> Any:
        """The budget as a share of rows, for rows that share it among so many entities."""
        return self.budget.share or calibration.share_for(self._incidents_per_row(day, entities))

    def judge_entity(self, calibration: Calibration, ratios: np.ndarray, share: float) -> tuple[float, bool]:
        """An entity has a chance to alarm in every stretch of scores, so a share of entities is a far stricter test."""
        strict = min(share, calibration.share_for(share / len(ratios))) if self.budget.share else share
        worst = float(ratios.max())
        return worst, bool(np.log(worst + 1e-30) > calibration.height(strict) - calibration.height(share))

    def warn_if_short(self, tracks: list[Track], rows: int) -> None:
        budget = self.budget
        needed = 10 / budget.share if budget.share else 3 / self._incidents_per_row(tracks[0].day, len(tracks))
        if rows < needed:
            needed *= (given := sum(map(len, tracks))) / rows
            days = f" ({needed / len(tracks) / tracks[0].day:.3g} days)" if tracks[0].day else ""
            warn(
                f"a budget of {budget.words} needs about {needed:,.0f} training rows{days}, and there are {given:,}; "
                "alarms will be cautious"
            )

    def _incidents_per_row(self, day: Any, entities: Any) -> Any:
        if self.budget.per_second is None:
            return 0
        step = _step_seconds(day, f"a budget of {self.budget.words}", "a share of rows such as 0.01")
        return self.budget.per_second * step / entities


def _step_seconds(day: Any, wish: str, remedy: str) -> Any:
    if day is None:
        raise InputError(f"{wish} needs real times; name the time column and its unit, or give {remedy}")
    return 86400 / day
