"""The likelihood of whole rows, whose cells are independent given a network's output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from telemend.data.records import Records
from telemend.nn.likelihoods.base import Facts, Likelihood
from telemend.nn.likelihoods.discrete import Categorical, OneHotNormal, Ordinal
from telemend.nn.likelihoods.plain import LogNormal, Normal, Poisson
from telemend.nn.likelihoods.warped import Warped, WarpedCount

KINDS = ("real", "positive", "count", "categorical", "ordinal")
FAMILIES: dict[str, tuple[type[Likelihood], ...]] = {
    "typed": (Warped, Warped, WarpedCount, Categorical, Ordinal),
    "paper": (Normal, LogNormal, Poisson, Categorical, Ordinal),
    "gaussian": (Normal, Normal, Normal, OneHotNormal, OneHotNormal),
}
PADDED = (4, 16, 64)  # discrete columns are grouped by size, so that a large one does not pad the small ones


@dataclass(frozen=True)
class Cells:
    """Rows as tensors: the targets of each group of columns, and which cells are not missing."""

    targets: list[Tensor]
    seen: Tensor

    def __len__(self) -> int:
        return len(self.seen)

    def __getitem__(self, rows: Tensor | slice) -> "Cells":
        return Cells([own[rows] for own in self.targets], self.seen[rows])


class Likelihoods(nn.Module):
    """A network reads `inputs` numbers of a row from `features`, and writes `outputs` numbers for `log_prob`.

    It has no weights. `state` is all that it learned, and builds it again.
    """

    order: Tensor
    places: Tensor

    def __init__(self, family: str, state: Facts) -> None:
        super().__init__()
        self.state = {name: fact for name, fact in state.items() if name.startswith("likelihoods.")}
        self.kinds = np.array(KINDS)[state["likelihoods.kinds"]]
        groups = _groups(family, state["likelihoods.kinds"], state["likelihoods.sizes"])
        self.columns = [columns for _, columns in groups]
        self.parts = [kind(_under(f"likelihoods.{number}.", state)) for number, (kind, _) in enumerate(groups)]
        self.registered = nn.ModuleList(self.parts)
        self.counts = [len(columns) for columns in self.columns]
        self.widths = [part.outputs * count for part, count in zip(self.parts, self.counts, strict=True)]
        self.inputs = sum(part.inputs * count for part, count in zip(self.parts, self.counts, strict=True))
        self.outputs = sum(self.widths)
        self.register_buffer("order", torch.tensor(np.concatenate(self.columns)), persistent=False)
        self.register_buffer("places", self.order.argsort(), persistent=False)

    @classmethod
    def fit(cls, family: str, records: Records) -> Self:
        kinds, sizes = np.array([KINDS.index(kind) for kind in records.kinds]), np.array(records.sizes)
        state = {"likelihoods.kinds": kinds, "likelihoods.sizes": sizes}
        for number, (kind, columns) in enumerate(_groups(family, kinds, sizes)):
            studied = [kind.study(_seen(records.values[:, column]), sizes[column]) for column in columns]
            for name in studied[0]:
                state[f"likelihoods.{number}.{name}"] = _side_by_side([facts[name] for facts in studied])
        return cls(family, state)

    @property
    def readers(self) -> np.ndarray:
        """The column of each of the `inputs`."""
        return np.concatenate([np.tile(own, part.inputs) for part, own in zip(self.parts, self.columns, strict=True)])

    @property
    def writers(self) -> np.ndarray:
        """The column of each of the `outputs`."""
        return np.concatenate([np.tile(own, part.outputs) for part, own in zip(self.parts, self.columns, strict=True)])

    def cells(self, values: np.ndarray) -> Cells:
        device = self.order.device
        targets = [
            torch.tensor(part.targets(own), dtype=torch.float32, device=device) for part, own in self._by(values)
        ]
        return Cells(targets, torch.tensor(np.ascontiguousarray(~np.isnan(values)), device=device))

    def features(self, cells: Cells, shown: Tensor) -> Tensor:
        """(row, inputs), with zeros for the cells that are not shown."""
        masks = shown[:, None, self.order].float().split(self.counts, dim=-1)
        groups = zip(self.parts, cells.targets, masks, strict=True)
        return torch.cat([(part.features(own) * mask).flatten(1) for part, own, mask in groups], dim=1)

    def log_prob(self, outputs: Tensor, cells: Cells) -> Tensor:
        """(..., row, column) for outputs of (..., row, outputs). It is finite but means nothing at a missing cell."""
        groups = zip(self.parts, self._split(outputs), cells.targets, strict=True)
        return torch.cat([part.log_prob(own, targets) for part, own, targets in groups], dim=-1)[..., self.places]

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """For each cell, what turns `log_prob` into a density in the data's units."""
        return np.hstack([part.log_jacobian(own) for part, own in self._by(values)])[:, self.places.cpu().numpy()]

    def supports(
        self, outputs: Tensor, wanted: np.ndarray, nodes: int
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """The wanted cells' distributions, as an even mixture over the draws in outputs of (draw, row, outputs).

        Yields each column's number, its wanted rows, and for these the points and their chances, as (row, point).
        Each draw stands for a continuous part by `nodes` quantiles, at levels that interleave with the other draws'.
        """
        levels = (np.arange(nodes) + (np.arange(len(outputs))[:, None] + 0.5) / len(outputs)) / nodes
        for part, place, column, rows, own in self._wanted(outputs, wanted):
            points, chances = part.support(own.transpose(0, 1), place, levels)
            if isinstance(part, Categorical):
                yield column, rows, points[:, 0], chances.mean(axis=1)
            else:
                yield column, rows, points.reshape(len(rows), -1), chances.reshape(len(rows), -1) / len(outputs)

    def sample(self, outputs: Tensor, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One draw of the wanted cells, within the range of training, for outputs of (row, outputs). Others are NaN."""
        made = np.full(wanted.shape, np.nan)
        for part, place, column, rows, own in self._wanted(outputs, wanted):
            points, chances = part.support(own, place, rng.uniform(1e-9, 1 - 1e-9, (len(rows), 1)))
            picked = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)
            made[rows, column] = points[np.arange(len(rows)), picked]
        return np.where(self.kinds == "count", made.round(), made)

    def _by(self, values: np.ndarray) -> Iterator[tuple[Likelihood, np.ndarray]]:
        return ((part, np.nan_to_num(values[:, own])) for part, own in zip(self.parts, self.columns, strict=True))

    def _split(self, outputs: Tensor) -> list[Tensor]:
        pieces = outputs.split(self.widths, dim=-1)
        return [own.unflatten(-1, (-1, count)) for own, count in zip(pieces, self.counts, strict=True)]

    def _wanted(self, outputs: Tensor, wanted: np.ndarray) -> Iterator[tuple[Likelihood, int, int, np.ndarray, Tensor]]:
        for part, columns, own in zip(self.parts, self.columns, self._split(outputs), strict=True):
            for place, column in enumerate(columns):
                if len(rows := np.flatnonzero(wanted[:, column])):
                    yield part, place, column, rows, own[..., place][..., torch.from_numpy(rows), :]


def _groups(family: str, kinds: np.ndarray, sizes: np.ndarray) -> list[tuple[type[Likelihood], np.ndarray]]:
    groups: dict[tuple[type[Likelihood], int], list[int]] = {}
    for column, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        groups.setdefault((FAMILIES[family][kind], int(np.searchsorted(PADDED, size))), []).append(column)
    return [(kind, np.array(columns)) for (kind, _), columns in groups.items()]


def _under(prefix: str, state: Facts) -> Facts:
    return {name.removeprefix(prefix): fact for name, fact in state.items() if name.startswith(prefix)}


def _seen(column: np.ndarray) -> np.ndarray:
    seen = column[~np.isnan(column)]
    return seen if len(seen) else np.zeros(1)


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    longest = max(map(len, columns))
    return np.stack([np.pad(own.astype(float), (0, longest - len(own))) for own in columns], axis=1)
