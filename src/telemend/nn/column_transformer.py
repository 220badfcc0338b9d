"""A causal Transformer over the cells of a row, which may come in any order."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

WAVES = 6


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.first, self.second = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.attend, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, values: Tensor, memory: Tensor | None = None) -> Tensor:
        """With the `memory` of earlier keys and values, it takes one position, and writes that into the last slot."""
        parts = self.attend(self.first(values)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if memory is None:
            mixed = scaled_dot_product_attention(parts[0], parts[1], parts[2], is_causal=True)
        else:
            memory[:, :, :, -1:] = parts[1:]
            mixed = scaled_dot_product_attention(parts[0], *memory)
        values = values + self.join(mixed.transpose(1, 2).flatten(2))
        return values + self.narrow(gelu(self.widen(self.second(values))))


class BinVectors(nn.Module):
    """A vector for each bin of each column: its own, plus waves over the ranks, so that near bins learn together."""

    waves: Tensor

    def __init__(self, waves: Tensor, width: int, scale: float) -> None:
        super().__init__()
        self.register_buffer("waves", waves, persistent=False)
        self.own = nn.Parameter(scale * torch.randn(*waves.shape[:2], width) * (waves == 0).all(dim=2, keepdim=True))
        self.smooth = nn.Parameter(scale * torch.randn(len(waves), WAVES, width))

    def forward(self) -> Tensor:
        return torch.baddbmm(self.own, self.waves, self.smooth)


class ColumnTransformer(nn.Module):
    """Each position sees the cell before it and is told which column to predict. Cells are numbers of bins."""

    prior: Tensor

    def __init__(self, cuts: Sequence[np.ndarray], nominal: np.ndarray, width: int, layers: int, heads: int) -> None:
        """`cuts` are the ranks that bound each column's bins."""
        super().__init__()
        prior = np.full((len(cuts), max(map(len, cuts)) - 1), -np.inf, np.float32)
        waves = np.zeros((*prior.shape, WAVES), np.float32)
        for index, own in enumerate(cuts):
            prior[index, : len(own) - 1] = np.log(np.diff(own))
            if not nominal[index]:
                orders = np.arange(1, WAVES + 1)
                shape = np.cos(np.pi * np.outer(np.linspace(0, 1, len(own) - 1), orders)) / orders
                waves[index, : len(shape)] = shape - np.diff(own) @ shape
        self.register_buffer("prior", torch.tensor(prior), persistent=False)
        self.inputs, self.outputs = (
            BinVectors(torch.tensor(waves), width, 0.5),
            BinVectors(torch.tensor(waves), width, 0.01),
        )
        self.columns = nn.Parameter(0.3 * torch.randn(len(cuts), width))
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.norm, self.heads = nn.LayerNorm(width), heads

    def forward(self, cells: Tensor, orders: Tensor) -> Tensor:
        """The log-likelihood of each cell given those before it in its row's order, in that order."""
        slots = (orders * self.prior.shape[1] + cells.gather(1, orders))[:, :-1]
        before = nn.functional.pad(nn.functional.embedding(slots, self.inputs().flatten(0, 1)), (0, 0, 1, 0))
        values = before + nn.functional.embedding(orders, self.columns)
        for block in self.blocks:
            values = block(values)
        places = orders.argsort(dim=1) + orders.shape[1] * torch.arange(len(cells), device=cells.device)[:, None]
        by_column = self.norm(values).flatten(0, 1).index_select(0, places.T.flatten()).unflatten(0, places.T.shape)
        logits = torch.baddbmm(self.prior[:, :, None], self.outputs(), by_column.mT)
        return logits.log_softmax(dim=1).gather(1, cells.T[:, None])[:, 0].T.gather(1, orders)

    def draw(self, order: Sequence[int], given: Sequence[int], levels: Tensor) -> Tensor:
        """Cells from uniform `levels`. The first columns of the order take the `given` bins."""
        inputs, outputs, width = self.inputs(), self.outputs(), self.columns.shape[1]
        memories = levels.new_empty(len(self.blocks), 2, len(levels), self.heads, len(order), width // self.heads)
        cells, before = torch.zeros_like(levels, dtype=torch.long), levels.new_zeros(len(levels), width)
        for place, column in enumerate(order):
            values = (before + self.columns[column])[:, None]
            for block, memory in zip(self.blocks, memories, strict=True):
                values = block(values, memory[:, :, :, : place + 1])
            shares = (self.norm(values[:, 0]) @ outputs[column].T + self.prior[column]).softmax(dim=1).cumsum(dim=1)
            drawn = (shares < levels[:, column, None] * shares[:, -1:]).sum(dim=1)
            cells[:, column] = given[place] if place < len(given) else drawn
            before = inputs[column, cells[:, column]]
        return cells
