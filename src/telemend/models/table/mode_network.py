"""What CTGAN and TVAE share: rows as modes and offsets, and a network that is trained for some epochs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from telemend.models.base import State
from telemend.models.table.generator import Generator
from telemend.models.table.modes import Modes
from telemend.nn import training
from telemend.nn.mode_rows import Strata
from telemend.support.run import Run


@dataclass
class ModeNetwork(Generator):
    """A subclass builds its network, trains it, and draws with it.

    Args:
        epochs: Passes over the rows. By default 300, but within a least and a most number of steps.
        batch, learning_rate: Of training. By default a batch is an eighth of the rows, within such bounds too.
        latent: The size of the noise that a row is made from.
        modes: "typed" adds point masses, and a logarithmic scale for heavy tails, to the "paper"'s Gaussian modes.
        schedule: Whether the learning rate decays.
    """

    steps: ClassVar[tuple[int, int]]
    batches: ClassVar[tuple[int, int]]

    epochs: int | None = None
    batch: int | None = None
    learning_rate: float = 1e-3
    latent: int = 32
    modes: str = "typed"
    schedule: bool = True

    def __post_init__(self) -> None:
        self._check_counts("epochs", "batch", optional=True)
        self._check_counts("latent")
        self._check_numbers("learning_rate", low=1e-9)
        self._require("modes", self.modes in ("typed", "paper"), "'typed' or 'paper'")
        self._require("schedule", isinstance(self.schedule, bool), "True or False")

    def _new_network(self) -> Any:
        raise NotImplementedError

    def _train(self, network: Any, modes: Tensor, offsets: Tensor, batch: int, steps: int, run: Run) -> None:
        raise NotImplementedError

    def _learn(self, values: np.ndarray, run: Run) -> State:
        kinds = self.state["discrete"], self.state["nominal"]
        self.state |= Modes.fit(values, self._margins, *kinds, self.modes == "typed").state
        device = training.pick_device(self.device)
        modes, offsets = (torch.from_numpy(own).to(device) for own in self._modes.encode(values, run.rng()))
        batch = self.batch or int(np.clip(len(values) // 8, *self.batches))
        steps = round((self.epochs or 300) * max(len(values) / batch, 1))
        with training.seeded(run.seed):
            network = self._new_network().to(device)
            self._train(network, modes, offsets, batch, steps if self.epochs else int(np.clip(steps, *self.steps)), run)
        return training.arrays(network)

    def _descend(
        self, network: nn.Module, backward: Callable[[float], None], steps: int, run: Run, **adam: Any
    ) -> None:
        """`backward` is told the share of the training done."""
        done = 0.0

        def rate(share: float) -> float:
            nonlocal done
            done = share
            return self._rate(done)

        training.train(network, lambda: backward(done), steps, rate, run, **adam)

    def _strata(self, modes: Tensor) -> Strata | None:
        discrete = np.flatnonzero(self.state["discrete"])
        sizes = [len(self._modes.columns[index]) for index in discrete]
        return Strata(modes.cpu().numpy()[:, discrete], sizes) if sizes else None

    def _rate(self, done: float) -> float:
        return self.learning_rate * (min(0.1 + 30 * done, 1, 2 * (1 - done)) if self.schedule else 1)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(training.pick_device(self.device))

    @cached_property
    def _modes(self) -> Modes:
        return Modes(self.state)

    @cached_property
    def _network(self) -> Any:
        with training.seeded(0):
            network = self._new_network()
        training.restore(network, self.state)
        return network.to(training.pick_device(self.device))
