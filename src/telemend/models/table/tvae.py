"""TVAE: Xu, Skoularidou, Cuesta-Infante and Veeramachaneni, "Modeling Tabular Data using Conditional GAN",
NeurIPS 2019."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from telemend.models.table.mode_network import ModeNetwork
from telemend.nn import training
from telemend.nn.mode_rows import ModeRows
from telemend.support.run import Run


@dataclass
class TVAE(ModeNetwork):
    """A VAE whose decoder gives a softmax over each column's modes, and a Gaussian for its offset.

    Args:
        widths: The encoder's hidden layers, which the decoder mirrors.
        kl_weight: Of the KL term against reconstruction; 1 gives the evidence lower bound.

    The other arguments are those of `ModeNetwork`.
    """

    name = "tvae"
    steps = (600, 4000)

    batch: int = 256
    learning_rate: float = 6e-3
    latent: int = 16
    widths: Sequence[int] = (96, 96)
    kl_weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_widths("widths")
        self._check_numbers("kl_weight", high=1000)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        return replace(cls(300, 500, 1e-3, 128, "paper", schedule=False, widths=(128, 128)), **changes)

    def _new_network(self) -> "Network":
        return Network(ModeRows(self._modes.columns), self.latent, self.widths, self.modes == "typed")

    def _train(self, network: "Network", modes: Tensor, offsets: Tensor, steps: int, run: Run) -> None:
        def backward() -> None:
            rows = torch.randint(len(modes), (self.batch,))
            reconstruction, divergence = network.terms(modes[rows], offsets[rows])
            ((self.kl_weight * divergence - reconstruction) / self.batch).backward()

        training.train(network, backward, steps, self._rate, run, decay=1e-5)

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._from_noise(self._rows, self.latent + 2 * len(given), n, given, rng)

    def _rows(self, noise: np.ndarray) -> np.ndarray:
        network, columns = self._network, len(self._margins)
        points, picks, errors = self._tensor(noise).split([self.latent, columns, columns], dim=1)
        modes, offsets = network.rows.drawn(network.decoder(points), picks)
        offsets[:, network.rows.numeric] += network.deviations() * errors[:, network.rows.numeric]
        return self._modes.decode(modes.cpu().numpy(), offsets.cpu().numpy())


class Network(nn.Module):
    def __init__(self, rows: ModeRows, latent: int, widths: Sequence[int], primed: bool) -> None:
        super().__init__()
        self.rows = rows
        self.encoder = nn.Sequential(*_layers(rows.width, *widths), nn.Linear(widths[-1], 2 * latent))
        self.decoder = nn.Sequential(*_layers(latent, *widths[::-1]), rows.head(widths[0], primed))
        self.log_deviations = nn.Parameter(torch.full((len(rows.numeric),), -1.5))

    def deviations(self) -> Tensor:
        return self.log_deviations.exp() + 0.01

    def terms(self, modes: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The two terms of the evidence lower bound, summed over the rows."""
        real, flags, deviations = self.rows.real(modes, offsets), self.rows.flags, self.deviations()
        mean, log_variance = self.encoder(real).chunk(2, dim=1)
        deviation = (log_variance.clamp(max=20) / 2).exp()
        outputs = self.decoder(mean + deviation * torch.randn(mean.shape).to(mean))
        errors = (real[:, flags:] - outputs[:, flags:].tanh()) / deviations
        log_offsets = -(errors.square() / 2 + deviations.log()) * self.rows.has_offset(real.T).T
        log_modes = self.rows.log_chances(outputs).gather(0, (modes + self.rows.starts).T)
        return log_modes.sum() + log_offsets.sum(), (mean.square() + deviation.square() - 1 - log_variance).sum() / 2


def _layers(*widths: int) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
