"""The one training loop, and what every network needs around it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from telemend.support.errors import InputError
from telemend.support.progress import progress
from telemend.support.run import Run


class Adam:
    """PyTorch's fused update, without its Optimizer class, whose first use spends a second importing the compiler."""

    def __init__(
        self, parameters: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999), decay: float = 0
    ) -> None:
        self.parameters, self.betas, self.decay = list(parameters), betas, decay
        self.means, self.squares = ([torch.zeros_like(own) for own in self.parameters] for _ in range(2))
        self.counts = [torch.zeros((), device=own.device) for own in self.parameters]

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor], rate: float) -> None:
        adam(
            *(self.parameters, list(gradients), self.means, self.squares, [], self.counts),
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=rate,
            weight_decay=self.decay,
            eps=1e-8,
            maximize=False,
        )


def train(
    network: nn.Module, backward: Callable[[], None], steps: int, rate: Callable[[float], float], run: Run, **adam: Any
) -> None:
    """Call `backward`, which leaves one batch's gradients in the network, and follow them with Adam, set by `adam`.

    `rate` maps the share of the training done to the learning rate. With a deadline, that share also follows the
    clock, so a shortened run still ends on a low rate.
    """
    optimizer, began = Adam(network.parameters(), **adam), time.monotonic()
    allowed = math.inf if run.deadline is None else max(run.deadline - began, 1e-9)
    network.train()
    for step in progress(range(steps), "Training"):
        done = max(step / steps, (time.monotonic() - began) / allowed)
        if done >= 1 and step:
            break
        backward()
        optimizer.step([own.grad for own in optimizer.parameters if own.grad is not None], rate(min(done, 1)))
        for own in optimizer.parameters:
            own.grad = None
    network.eval()


def pick_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {name!r} is not available here; use 'cpu'") from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Networks are built on the CPU from this seed, and the caller's own random state is left as it was."""
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        yield


def arrays(network: nn.Module) -> dict[str, np.ndarray]:
    return {f"network.{name}": value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def restore(network: nn.Module, state: dict[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(state[f"network.{name}"]) for name in network.state_dict()})
    network.eval().requires_grad_(False)
