"""Rows of modes and offsets as a network's inputs and outputs, and the sampling of rows by their categories."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


class ModeRows(nn.Module):
    """A row is a flag for every mode, then an offset for each column that needs one.

    Columns with equally many modes lie together, so a softmax is one call for all of them rather than one a column.
    Modes and offsets are passed in the table's order, as (row, column).
    """

    order: Tensor
    starts: Tensor
    numeric: Tensor
    spread: Tensor
    owners: Tensor
    places: Tensor
    homes: Tensor

    def __init__(self, columns: Sequence[np.ndarray]) -> None:
        """Each column has a row for each mode: its centre, deviation, share and place."""
        super().__init__()
        sizes = np.array([len(own) for own in columns])
        order = np.argsort(sizes, kind="stable")
        _, deviations, self.shares, places = np.concatenate([columns[index] for index in order]).T
        spread = np.flatnonzero(deviations)
        numeric, owners = np.unique(np.repeat(order, sizes[order])[spread], return_inverse=True)
        starts = (np.cumsum(sizes[order]) - sizes[order])[np.argsort(order)]
        self.groups = [
            (int(count), int(size)) for size, count in zip(*np.unique(sizes, return_counts=True), strict=True)
        ]
        self.flags, self.width = int(sizes.sum()), int(sizes.sum()) + len(numeric)
        for name, own in {
            "order": order,
            "starts": starts,
            "numeric": numeric,
            "spread": spread,
            "owners": owners,
        }.items():
            self.register_buffer(name, torch.tensor(own), persistent=False)

        self.register_buffer("places", torch.tensor(places[:, None], dtype=torch.float32), persistent=False)
        self.register_buffer("homes", torch.tensor(np.repeat(order, sizes[order])), persistent=False)

    @property
    def inputs(self) -> int:
        return self.width + len(self.order)

    def placed(self, rows: Tensor) -> Tensor:
        """Rows as inputs. The place of each cell's mode joins them, as flags do not say which modes are neighbours."""
        found = rows.new_zeros(len(self.order), len(rows))
        return torch.cat([rows, found.index_add(0, self.homes, rows[:, : self.flags].T * self.places).T], dim=1)

    def head(self, inputs: int, primed: bool) -> nn.Linear:
        """An output layer. If `primed`, it starts out giving each mode about its share."""
        layer = nn.Linear(inputs, self.width)
        if primed:
            layer.bias.data[: self.flags] = torch.tensor(np.log(self.shares))
        return layer

    def real(self, modes: Tensor, offsets: Tensor) -> Tensor:
        rows = offsets.new_zeros(len(modes), self.width).scatter_(1, modes + self.starts, 1.0)
        rows[:, self.flags :] = offsets[:, self.numeric]
        return rows

    def log_chances(self, outputs: Tensor) -> Tensor:
        """Of every mode within its column, as (flag, row)."""
        return torch.cat([own.log_softmax(dim=1).flatten(0, 1) for own in self._blocks(outputs[:, : self.flags])])

    def relaxed(self, outputs: Tensor, temperature: float) -> Tensor:
        """Like real rows, by Gumbel-softmax and tanh. As in those, a point mass has no offset."""
        logits = outputs[:, : self.flags]
        noise = torch.rand(logits.shape).clamp_(min=1e-10).log_().neg_().log_().to(logits)
        blocks = self._blocks((logits - noise) / temperature)
        flags = torch.cat([own.softmax(dim=1).flatten(0, 1) for own in blocks])
        return torch.cat([flags.T, outputs[:, self.flags :].tanh() * self.has_offset(flags).T], dim=1)

    def has_offset(self, flags: Tensor) -> Tensor:
        """(offset, row), from (flag, row)."""
        found = flags.new_zeros(len(self.numeric), flags.shape[1])
        return found.index_add(0, self.owners, flags.index_select(0, self.spread))

    def drawn(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Modes and offsets, from a standard normal number for each cell."""
        levels = torch.special.ndtr(noise).T.split([count for count, _ in self.groups])
        blocks = zip(self._blocks(outputs[:, : self.flags]), levels, strict=True)
        picks = [(own.softmax(dim=1).cumsum(dim=1)[:, :-1] < level[:, None]).sum(dim=1) for own, level in blocks]
        offsets = torch.zeros_like(noise).index_copy_(1, self.numeric, outputs[:, self.flags :].tanh())
        return torch.cat(picks).T[:, self.order.argsort()], offsets

    def _blocks(self, logits: Tensor) -> list[Tensor]:
        """Each is (column, mode, row): with rows last, a softmax over a few modes is vectorised."""
        parts = logits.T.contiguous().split([count * size for count, size in self.groups])
        return [part.unflatten(0, group) for part, group in zip(parts, self.groups, strict=True)]


class Strata:
    """Training by sampling: any column, one of its levels by the logarithm of its count, and any row that has it."""

    def __init__(self, codes: np.ndarray, sizes: Sequence[int]) -> None:
        counts = [np.bincount(own, minlength=size) for own, size in zip(codes.T, sizes, strict=True)]
        self.counts, self.columns = np.concatenate(counts), np.repeat(np.arange(len(sizes)), sizes)
        self.chances = np.concatenate([np.log1p(own) / np.log1p(own).sum() for own in counts]) / len(sizes)
        self.rows, self.firsts = np.argsort(codes.T, kind="stable").ravel(), np.cumsum(self.counts) - self.counts

    def draw(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Levels, numbered through all the columns, and a row for each."""
        levels = rng.choice(len(self.chances), n, p=self.chances)
        return levels, self.rows[self.firsts[levels] + rng.integers(self.counts[levels])]
