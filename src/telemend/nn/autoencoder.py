"""The network of a VAE over rows of mixed types, with or without a condition."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from telemend.nn.latents import Latents
from telemend.nn.likelihoods import Cells, Likelihoods


class Perceptron(nn.Module):
    """Hidden layers, with a shortcut around each that keeps the width. A context is added to the first."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([inputs, *widths, outputs]))

    def forward(self, values: Tensor, context: Tensor | None = None) -> Tensor:
        first, *others = self.layers
        values = first(values) if context is None else first(values) + context
        for layer in others:
            changed = layer(nn.functional.silu(values))
            values = values + changed if layer is not others[-1] and changed.shape == values.shape else changed
        return values


class Autoencoder(nn.Module):
    """q(z | shown cells, condition) and p(cells | z, condition). The condition is some of the row's own cells."""

    def __init__(
        self,
        likelihoods: Likelihoods,
        latents: Latents,
        widths: Sequence[int],
        conditional: bool,
        encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.likelihoods, self.latents = likelihoods, latents
        self.encoder = encoder or Perceptron(likelihoods.inputs, widths, latents.width)
        self.decoder = Perceptron(latents.code_size, widths[::-1], likelihoods.outputs)
        self.splits = [widths[0], widths[-1]] if widths else [latents.width, likelihoods.outputs]
        self.conditioner = Perceptron(likelihoods.inputs, widths[:1], sum(self.splits)) if conditional else None

    def study(self, cells: Cells) -> None:
        """Before training, take what needs no gradient from some of its rows."""

    def condition(self, cells: Cells, given: Tensor, shown: Tensor) -> Sequence[Tensor | None]:
        """What the given cells add to the encoder, and to the decoder."""
        if self.conditioner is None:
            return None, None
        return self.conditioner(self.likelihoods.features(cells, given)).split(self.splits, dim=-1)

    def encode(self, cells: Cells, shown: Tensor, context: Tensor | None = None) -> Tensor:
        return self.encoder(self.likelihoods.features(cells, shown), context)

    def decode(self, point: Tensor, context: Tensor | None = None) -> Tensor:
        return self.decoder(self.latents.code(point), context)

    def terms(self, cells: Cells, given: Tensor, shown: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        """Of the evidence lower bound, from one draw: each cell's log-likelihood, and each row's KL divergence."""
        to_encoder, to_decoder = self.condition(cells, given, shown)
        point, divergence = self.latents.relaxed(self.encode(cells, shown, to_encoder), temperature)
        return self.likelihoods.log_prob(self.decode(point, to_decoder), cells), divergence


class Belief:
    """What a trained network makes of some rows. Their `evidence` is the cells that are seen but not given."""

    def __init__(self, network: Autoencoder, cells: Cells, given: Tensor) -> None:
        self.network, self.latents, self.cells, self.given = network, network.latents, cells, given
        to_encoder, self.context = network.condition(cells, given, cells.seen)
        self.posterior, self.evidence = network.encode(cells, cells.seen, to_encoder), cells.seen & ~given
        self.blank = ~self.evidence.any(dim=1)

    def __getitem__(self, rows: Tensor) -> "Belief":
        return Belief(self.network, self.cells[rows], self.given[rows])

    def uniform(self, rng: np.random.Generator, *shape: int) -> Tensor:
        return torch.from_numpy(rng.uniform(1e-6, 1 - 1e-6, (*shape, self.latents.size))).to(self.posterior)

    def draw(self, uniform: Tensor) -> Tensor:
        """Points (draw, row, size) from the encoder, or without evidence from the prior, which is then exact."""
        point = self.latents.draw(self.posterior, uniform)
        return torch.where(self.blank[:, None], self.latents.draw_prior(uniform), point) if self.blank.any() else point

    def log_proposal(self, point: Tensor) -> Tensor:
        own = self.latents.log_posterior(self.posterior, point)
        return torch.where(self.blank, self.latents.log_prior(point), own) if self.blank.any() else own

    def decode(self, point: Tensor) -> Tensor:
        return self.network.decode(point, self.context)

    def log_cells(self, point: Tensor) -> Tensor:
        return self.network.likelihoods.log_prob(self.decode(point), self.cells) * self.evidence

    def log_joint(self, point: Tensor) -> Tensor:
        """log p(evidence, z | given), as (draw, row)."""
        return self.log_cells(point).sum(dim=-1) + self.latents.log_prior(point)
