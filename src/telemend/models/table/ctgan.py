"""CTGAN: Xu, Skoularidou, Cuesta-Infante and Veeramachaneni, "Modeling Tabular Data using Conditional GAN",
NeurIPS 2019."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from telemend.models.table.mode_network import ModeNetwork
from telemend.nn import training
from telemend.nn.mode_rows import ModeRows
from telemend.support.run import Run

TEMPERATURE, PENALTY, LEAK = 0.2, 10, 0.2
ADAM: dict[str, Any] = {"betas": (0.5, 0.9), "decay": 1e-6}


@dataclass
class CTGAN(ModeNetwork):
    """A Wasserstein GAN with gradient penalty, whose generator is told one category that its row must have.

    Args:
        widths, critic_widths: The hidden layers of the generator and of the critic.
        pac: Rows that the critic judges together, which exposes a generator that drops modes.
        dropout: In the critic.
        critic_pace: The critic's learning rate, over the generator's.

    The other arguments are those of `ModeNetwork`.
    """

    name = "ctgan"
    steps = (1500, 3000)
    batches = (128, 256)

    learning_rate: float = 2e-3
    widths: Sequence[int] = (128, 128)
    critic_widths: Sequence[int] = (128, 128)
    pac: int = 2
    dropout: float = 0.0
    critic_pace: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_widths("widths")
        self._check_widths("critic_widths")
        self._check_counts("pac")
        self._check_numbers("critic_pace", low=0.01, high=100)
        self._check_numbers("dropout", high=0.9)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        model = cls(300, 500, 2e-4, 128, "paper", False, (256, 256), (256, 256), pac=10, dropout=0.5, critic_pace=1)
        return replace(model, **changes)

    @cached_property
    def _levels(self) -> np.ndarray:
        """For each place in the conditional vector: its column, mode, and share in that column."""
        places = [
            (index, mode, share)
            for index in np.flatnonzero(self.state["discrete"])
            for mode, share in enumerate(self._modes.columns[index][:, 2])
        ]
        return np.array(places, [("column", int), ("mode", int), ("share", float)])

    def _new_network(self) -> "Network":
        return Network(
            ModeRows(self._modes.columns), self.latent, len(self._levels), self.widths, self.modes == "typed"
        )

    def _train(self, network: "Network", modes: Tensor, offsets: Tensor, batch: int, steps: int, run: Run) -> None:
        batch = max(batch // self.pac, 2) * self.pac
        rows, strata, rng = network.rows, self._strata(modes), run.rng()
        critic = Critic(self.pac * (rows.inputs + len(self._levels)), self.critic_widths, self.dropout).to(offsets)
        optimizer = training.Adam(critic.parameters(), **ADAM)
        flags = rows.starts[self._levels["column"].copy()] + self._tensor(self._levels["mode"].copy())

        def backward(done: float) -> None:
            levels, chosen = strata.draw(batch, rng) if strata else (None, rng.integers(len(modes), size=batch))
            condition = self._condition(levels, batch)
            outputs = network(torch.randn(batch, self.latent).to(offsets), condition)
            fake, real = (
                torch.cat([rows.placed(own), condition], dim=1).view(batch // self.pac, -1)
                for own in (rows.relaxed(outputs, TEMPERATURE), rows.real(modes[chosen], offsets[chosen]))
            )
            loss = critic.loss(real, fake.detach())
            optimizer.step(torch.autograd.grad(loss, optimizer.parameters), self.critic_pace * self._rate(done))
            loss = -critic(fake).mean()
            if strata:
                loss = loss - rows.log_chances(outputs).gather(0, flags[levels][None]).mean()
            loss.backward(inputs=list(network.parameters()))

        self._descend(network, backward, steps, run, **ADAM)

    def _condition(self, levels: np.ndarray | None, n: int) -> Tensor:
        vectors = np.zeros((n, len(self._levels)), np.float32)
        if levels is not None:
            vectors[np.arange(n), levels] = 1
        return self._tensor(vectors)

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rarest given category goes into the conditional vector. Without one, any does, as often as it occurs."""
        levels, shares = self._levels, self._levels["share"]
        codes = [self._modes.columns[column][mode, 0] for column, mode, _ in levels]
        if len(asked := np.flatnonzero(given[levels["column"]] == codes)):
            rarest = asked[shares[asked].argmin()]
            shares = np.arange(len(levels)) == rarest
            given = np.where(np.arange(len(given)) == levels["column"][rarest], np.nan, given)
        return self._from_noise(partial(self._rows, np.cumsum(shares)), self.latent + len(given) + 1, n, given, rng)

    def _rows(self, shares: np.ndarray, noise: np.ndarray) -> np.ndarray:
        levels = np.searchsorted(shares[:-1], ndtr(noise[:, 0]) * shares[-1]) if len(shares) else None
        points, picks = self._tensor(noise[:, 1:]).tensor_split([self.latent], dim=1)
        modes, offsets = self._network.rows.drawn(self._network(points, self._condition(levels, len(noise))), picks)
        return self._modes.decode(modes.cpu().numpy(), offsets.cpu().numpy())


class Network(nn.Module):
    """The generator. Each layer's output is joined to its input."""

    def __init__(self, rows: ModeRows, latent: int, levels: int, widths: Sequence[int], primed: bool) -> None:
        super().__init__()
        *inputs, last = accumulate([latent + levels, *widths])
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(size, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(inplace=True))
            for size, width in zip(inputs, widths, strict=True)
        )
        self.rows, self.head = rows, rows.head(last, primed)

    def forward(self, noise: Tensor, condition: Tensor) -> Tensor:
        values = torch.cat([noise, condition], dim=1)
        for layer in self.layers:
            values = torch.cat([values, layer(values)], dim=1)
        return self.head(values)


class Critic(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([inputs, *widths]))
        self.last, self.dropout = nn.Linear(widths[-1], 1, bias=False), dropout

    def forward(self, packs: Tensor) -> Tensor:
        for layer in self.layers:
            packs = nn.functional.leaky_relu(layer(packs), LEAK)
            if self.dropout:
                packs = packs * (torch.rand(packs.shape) >= self.dropout).to(packs) / (1 - self.dropout)
        return self.last(packs)

    def loss(self, real: Tensor, fake: Tensor) -> Tensor:
        between = torch.lerp(real, fake, torch.rand(len(real), 1).to(real)).requires_grad_()
        (slopes,) = torch.autograd.grad(self(between).sum(), between, create_graph=True)
        on_real, on_fake = self(torch.cat([real, fake])).chunk(2)
        return (on_fake - on_real).mean() + PENALTY * (slopes.norm(dim=1) - 1).square().mean()
