"""What a model of a Table sees."""

from dataclasses import dataclass, replace

import numpy as np

PEERS = ":"  # no source has this name


@dataclass(frozen=True)
class Records:
    """A Table's features as one array.

    Attributes:
        values: Finite float64 numbers in the columns' own units, the codes of levels, and NaN where missing.
        names: Each column's name.
        kinds: Its type: real, positive, count, categorical or ordinal. Later data may break it, as by a negative count.
        sizes: How many codes a discrete column has; 0 for a numeric one. Ordinal codes are in order. Categorical ones
            go by frequency, and the last stands for every rare or unseen level, so training may have none of it.
        groups: In training, a number for each row's entity, if the rows of one are to be held out together.
        sources: For a fused table or one with text, the name of each column's source; otherwise empty.
        derived: How many of the last columns stand for text, addresses or hashes. Nobody asks for their values.
        are_deviations: Whether the values are like standard scores, so that 0 is usual and all share one scale.
    """

    values: np.ndarray
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    sizes: tuple[int, ...]
    groups: np.ndarray | None = None
    sources: tuple[str, ...] = ()
    derived: int = 0
    are_deviations: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> "Records":
        return replace(self, values=self.values[rows], groups=None if self.groups is None else self.groups[rows])

    def hiding(self, hidden: np.ndarray) -> "Records":
        return replace(self, values=np.where(hidden, np.nan, self.values))

    @property
    def holes(self) -> np.ndarray:
        """The missing cells that are worth a guess."""
        return np.isnan(self.values) & (np.arange(len(self.kinds)) < len(self.kinds) - self.derived)

    def of_kind(self, *kinds: str) -> np.ndarray:
        """The numbers of the columns with these types."""
        return np.flatnonzero(np.isin(self.kinds, kinds))


def split(rows: int, held: int, groups: np.ndarray | None, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled row numbers: about `held` of them to hold out, and the others. No group is on both sides."""
    order = rng.permutation(rows)
    if groups is None or not held:
        return order[:held], order[held:]
    turns = rng.permutation(groups.max() + 1)[groups[order]]
    aside = turns <= np.sort(turns)[held - 1]
    return (order[:held], order[held:]) if aside.mean() > 0.5 else (order[aside], order[~aside])
