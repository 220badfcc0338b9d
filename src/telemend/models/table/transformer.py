"""A decoder-only Transformer (Vaswani et al., NeurIPS 2017) that draws a row one column after another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from telemend.models.base import State
from telemend.models.table.generator import Generator
from telemend.nn import training
from telemend.nn.column_transformer import ColumnTransformer
from telemend.nn.keeper import Keeper
from telemend.nn.mode_rows import Strata
from telemend.support.run import Run

BATCH_CELLS, TRIAL_CELLS, DRAWN_CELLS = 2048, 8192, 100_000
REORDERED = 0.5  # share of training rows that start with other columns, as when those are given


@dataclass
class Transformer(Generator):
    """p(x) = Π p(x_j | the cells before it), with a softmax over the bins of each column.

    Args:
        width, layers, heads: Of the network.
        bins: About how many a numeric column has. A value is drawn within its bin as the column's margin has it.
        iterations, batch, learning_rate: Of training. By default, iterations grow with the table, and a batch has
            about 2,000 cells.
    """

    name = "transformer"
    most_columns = 500

    width: int = 48
    layers: int = 2
    heads: int = 4
    bins: int = 32
    iterations: int | None = None
    batch: int | None = None
    learning_rate: float = 6e-3

    def __post_init__(self) -> None:
        self._check_counts("width", "layers", "heads", "bins")
        self._check_counts("iterations", "batch", optional=True)
        self._check_numbers("learning_rate", low=1e-9)
        self._require("width", self.width % self.heads == 0, f"a multiple of heads ({self.heads})")

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The sizes and the highest learning rate of Vaswani et al.'s base model, since the study gives none."""
        return replace(cls(width=512, layers=6, heads=8, learning_rate=7e-4), **changes)

    def _learn(self, values: np.ndarray, run: Run) -> State:
        parts = zip(self._margins, values.T, self._cuts, strict=True)
        cells = np.column_stack([margin.bin(column, cuts) for margin, column, cuts in parts])
        # Categories come first, as they are most often given. Then the columns that tell most about a row.
        entropy = [-np.diff(own) @ np.log(np.diff(own)) for own in self._cuts]
        self.state["order"] = np.lexsort([np.negative(entropy), ~self.state["nominal"]])
        held = min(len(cells) // 10, TRIAL_CELLS // len(entropy)) if len(cells) >= 50 else 0
        with training.seeded(run.seed):
            network = self._new_network()
            self._train(network, cells[held:], cells[:held], run)
        return training.arrays(network)

    def _train(self, network: ColumnTransformer, cells: np.ndarray, held: np.ndarray, run: Run) -> None:
        batches, batch = (
            self._batches(cells, run.rng()),
            self.batch or int(np.clip(BATCH_CELLS // len(cells.T), 16, 256)),
        )
        steps = self.iterations or int(np.clip(40 * len(cells) // batch, 100, 1000))
        trial = self._tensor(held), self._tensor(np.tile(self.state["order"], (len(held), 1)))
        keeper = Keeper(network, lambda own: -own(*trial).mean(), run.seed) if len(held) else None

        def backward() -> None:
            rows, orders, counted = map(self._tensor, batches(batch))
            (-(network(rows, orders) * counted).mean()).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)

        def rate(done: float) -> float:
            if keeper:
                keeper.follow(done)
            return self.learning_rate * min(0.1 + 30 * done, 1, 1.5 * (1 - done))

        training.train(network, backward, steps, rate, run)
        if keeper:
            keeper.finish()

    def _batches(self, cells: np.ndarray, rng: np.random.Generator) -> Callable[[int], tuple[np.ndarray, ...]]:
        """Rows, their orders, and which places count in the loss.

        A reordered row is picked for its first cell, rare ones more often than they occur, so that cell does not count.
        """
        strata, usual = Strata(cells, [len(own) - 1 for own in self._cuts]), np.argsort(self.state["order"])
        strata.chances *= np.where(
            self.state["nominal"], max(len(usual) / self.state["nominal"].sum().clip(1) / 2, 1), 1
        )[strata.columns]
        strata.chances /= strata.chances.sum()

        def batch(n: int) -> tuple[np.ndarray, ...]:
            levels, picked = strata.draw(n, rng)
            reordered = rng.random(n) < REORDERED
            early = rng.random((n, len(usual))) < (reordered * rng.random(n) ** 4)[:, None]
            keys = usual - len(usual) * early
            keys[reordered, strata.columns[levels[reordered]]] = -2 * len(usual)
            counted = np.ones(keys.shape, bool)
            counted[reordered, 0] = False
            return cells[np.where(reordered, picked, rng.integers(len(cells), size=n))], keys.argsort(axis=1), counted

        return batch

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        order = sorted(self.state["order"].tolist(), key=lambda column: np.isnan(given[column]))
        bins = [int(self._margins[own].bin(given[own], self._cuts[own])) for own in order if not np.isnan(given[own])]
        levels = self._tensor(rng.random((n, len(order)), np.float32)).split(DRAWN_CELLS // len(order))
        cells = torch.cat([self._network.draw(order, bins, some) for some in levels]).cpu().numpy()
        # Off a bin's very edges, where rounding could give a value between two point masses.
        within = rng.uniform(1e-4, 1 - 1e-4, cells.shape)
        ranks = [
            np.interp(own, np.arange(len(cuts)), cuts) for own, cuts in zip((cells + within).T, self._cuts, strict=True)
        ]
        return self._quantiles(np.column_stack(ranks))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(training.pick_device(self.device))

    def _new_network(self) -> ColumnTransformer:
        network = ColumnTransformer(self._cuts, self.state["nominal"], self.width, self.layers, self.heads)
        return network.to(training.pick_device(self.device))

    @cached_property
    def _cuts(self) -> list[np.ndarray]:
        return [own.cuts(self.bins, is_it) for own, is_it in zip(self._margins, self.state["discrete"], strict=True)]

    @cached_property
    def _network(self) -> ColumnTransformer:
        with training.seeded(0):
            network = self._new_network()
        training.restore(network, self.state)
        return network
