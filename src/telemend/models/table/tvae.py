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
from telemend.nn.mode_rows import ModeRows
from telemend.support.run import Run

# For this share of a scheduled training the KL term comes in and rare categories are favoured. Without either, the
# latent leaves them out.
WARMUP = 0.5
PRIOR_ROWS = 8000
CLUSTER_ROWS = 10  # distinct rows for each cluster, at the least


@dataclass
class TVAE(ModeNetwork):
    """A VAE whose decoder gives a softmax over each column's modes, and a Gaussian for its offset.

    Args:
        widths: The encoder's hidden layers, which the decoder mirrors.
        kl_weight: Of the KL term against reconstruction; 1 gives the evidence lower bound.
        clusters: Of a Gaussian mixture that is fitted to the encoded rows after training, and drawn from in place of
            the standard normal prior. None keeps that prior.

    The other arguments are those of `ModeNetwork`.
    """

    name = "tvae"
    steps = (600, 3000)
    batches = (192, 512)

    learning_rate: float = 6e-3
    latent: int = 16
    widths: Sequence[int] = (96, 96)
    kl_weight: float = 0.5
    clusters: int | None = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("clusters", optional=True)
        self._check_widths("widths")
        self._check_numbers("kl_weight", high=1000)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        return replace(cls(300, 500, 1e-3, 128, "paper", False, (128, 128), kl_weight=1, clusters=None), **changes)

    def _new_network(self) -> "Network":
        return Network(
            ModeRows(self._modes.columns), self.latent, self.clusters or 1, self.widths, self.modes == "typed"
        )

    def _train(self, network: "Network", modes: Tensor, offsets: Tensor, batch: int, steps: int, run: Run) -> None:
        rng, strata = run.rng(), self._strata(modes)

        def backward(done: float) -> None:
            warming = self.schedule and done < WARMUP
            rows = strata.draw(batch, rng)[1] if strata and warming else rng.integers(len(modes), size=batch)
            reconstruction, divergence = network.terms(modes[rows], offsets[rows])
            weight = self.kl_weight * ((done / WARMUP) ** 2 if warming else 1)
            ((weight * divergence - reconstruction) / batch).backward()

        self._descend(network, backward, steps, run, decay=1e-5)
        if self.clusters:
            rows = np.arange(PRIOR_ROWS) % len(modes)
            network.settle(modes[rows], offsets[rows], run.seed)

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._from_noise(self._rows, 1 + self.latent + 2 * len(given), n, given, rng)

    def _rows(self, noise: np.ndarray) -> np.ndarray:
        network, columns = self._network, len(self._margins)
        points, picks, errors = self._tensor(noise).split([1 + self.latent, columns, columns], dim=1)
        modes, offsets = network.rows.drawn(network.decoder(network.prior(points)), picks)
        offsets[:, network.rows.numeric] += network.deviations() * errors[:, network.rows.numeric]
        return self._modes.decode(modes.cpu().numpy(), offsets.cpu().numpy())


class Network(nn.Module):
    shares: Tensor
    centres: Tensor
    factors: Tensor

    def __init__(self, rows: ModeRows, latent: int, clusters: int, widths: Sequence[int], primed: bool) -> None:
        super().__init__()
        self.rows = rows
        self.encoder = nn.Sequential(*_layers(rows.inputs, *widths), nn.Linear(widths[-1], 2 * latent))
        self.decoder = nn.Sequential(*_layers(latent, *widths[::-1]), rows.head(widths[0], primed))
        self.log_deviations = nn.Parameter(torch.full((len(rows.numeric),), -1.5))
        self.register_buffer("shares", torch.ones(clusters))  # cumulative
        self.register_buffer("centres", torch.zeros(clusters, latent))
        self.register_buffer("factors", torch.eye(latent).repeat(clusters, 1, 1))

    def encode(self, real: Tensor) -> tuple[Tensor, Tensor]:
        """A latent point for each row, and the sum of their KL divergences."""
        mean, log_variance = self.encoder(self.rows.placed(real)).chunk(2, dim=1)
        deviation = (log_variance.clamp(max=20) / 2).exp()
        divergence = (mean.square() + deviation.square() - 1 - log_variance).sum() / 2
        return mean + deviation * torch.randn(mean.shape).to(mean), divergence

    @torch.no_grad()
    def settle(self, modes: Tensor, offsets: Tensor, seed: int) -> None:
        """Ex-post density estimation (Ghosh et al., ICLR 2020), by k-means and each cluster's covariance."""
        from sklearn.cluster import KMeans

        real = self.rows.real(modes, offsets)
        points, means = self.encode(real)[0], self.encoder(self.rows.placed(real)).chunk(2, dim=1)[0].cpu().numpy()
        count = int(np.clip(len(np.unique(means.round(3), axis=0)) // CLUSTER_ROWS, 1, len(self.shares)))
        members = KMeans(count, max_iter=20, random_state=seed % 2**32).fit_predict(means)
        for index in np.unique(members):
            own = points[members == index].double()
            variances, axes = torch.linalg.eigh(torch.atleast_2d(own.T.cov(correction=0)))
            self.centres[index], self.factors[index] = own.mean(dim=0), axes * variances.clamp(min=0).sqrt()
        self.shares.copy_(torch.tensor(np.bincount(members, minlength=len(self.shares)).cumsum() / len(members)))

    def prior(self, noise: Tensor) -> Tensor:
        """The first number of each row picks the cluster."""
        picks = torch.searchsorted(self.shares[:-1], torch.special.ndtr(noise[:, 0]))
        points = self.centres[picks]
        for index in picks.unique():
            points[picks == index] += noise[picks == index, 1:] @ self.factors[index].T
        return points

    def deviations(self) -> Tensor:
        return self.log_deviations.exp() + 0.01

    def terms(self, modes: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The two terms of the evidence lower bound, summed over the rows."""
        real, flags, deviations = self.rows.real(modes, offsets), self.rows.flags, self.deviations()
        points, divergence = self.encode(real)
        outputs = self.decoder(points)
        errors = (real[:, flags:] - outputs[:, flags:].tanh()) / deviations
        log_offsets = -(errors.square() / 2 + deviations.log()) * self.rows.has_offset(real.T).T
        log_modes = self.rows.log_chances(outputs).gather(0, (modes + self.rows.starts).T)
        return log_modes.sum() + log_offsets.sum(), divergence


def _layers(*widths: int) -> list[nn.Module]:
    return [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
