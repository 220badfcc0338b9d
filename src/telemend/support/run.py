"""The circumstances of one training run."""

import re
import time
from dataclasses import dataclass, replace

import numpy as np

from telemend.support.errors import InputError

_UNITS = {"s sec second": 1, "m min minute": 60, "h hr hour": 3600, "d day": 86400, "w week": 604800, "month": 2592000}
_SECONDS = {
    word + s: size for words, size in _UNITS.items() for word in words.split() for s in ("", "s"[: len(word) - 1])
}


def seconds(span: str | float) -> float:
    """A length of time such as "90s", "2m", "1.5 hours" or "day". A bare number is seconds."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)?\s*([a-z]*)", str(span).strip().lower())
    if found and found[0] and (found[2] or "s") in _SECONDS and float(found[1] or 1) > 0:
        return float(found[1] or 1) * _SECONDS[found[2] or "s"]
    raise InputError(f"{span!r} is not a length of time; write it like 90s, 2m, 6h or 1d")


@dataclass(frozen=True)
class Run:
    """`deadline` is on the clock of `time.monotonic`. Without a `device`, networks take a GPU if there is one."""

    job: str
    seed: int = 0
    device: str | None = None
    deadline: float | None = None
    text_encoder: str | None = None

    @classmethod
    def starting(cls, job: str, seed: int, device: str | None, time_budget: str | float | None) -> "Run":
        """From a user's settings. The budget counts from now."""
        if not hasattr(seed, "__index__") or not 0 <= seed < 2**63:
            raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
        return cls(job, int(seed), device, None if time_budget is None else time.monotonic() + seconds(time_budget))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def part(self, share: float) -> "Run":
        """The same run, with this share of the time that is left."""
        now = time.monotonic()
        return self if self.deadline is None else replace(self, deadline=now + share * (self.deadline - now))
