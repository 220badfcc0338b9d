"""The network of a VAE over several sources: an encoder for each, and one latent space."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from telemend.nn.autoencoder import Autoencoder, Perceptron
from telemend.nn.latents import Latents
from telemend.nn.likelihoods import Cells, Likelihoods

NARROW = 16  # columns: a source with more is read more softly, and through dropout
DROPOUT = 0.5  # that of the widest sources


class Expert(nn.Module):
    """One source's opinion of the latent point."""

    inputs: Tensor

    def __init__(self, inputs: Tensor, columns: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.register_buffer("inputs", inputs, persistent=False)
        # Adam moves every weight at one pace, so without this a wide source would move its layer far faster.
        self.gain = min(NARROW / columns, 1) ** 0.5
        self.dropout = DROPOUT * (1 - self.gain)
        self.layers = Perceptron(len(inputs), widths, outputs)

    def forward(self, features: Tensor) -> Tensor:
        own = features.index_select(1, self.inputs)
        if self.training and self.dropout:
            own = own * (torch.rand(own.shape) >= self.dropout).to(own) / (1 - self.dropout)
        return self.layers(self.gain * own)


class Experts(nn.Module):
    """q(z | shown cells) ∝ q₀(z) Π q(z | source), over the sources that show any cell. q₀ is learned.

    Attributes:
        members: (column, source), 1 where the column belongs to the source.
    """

    members: Tensor
    readers: Tensor
    centres: Tensor
    steady: Tensor

    def __init__(self, likelihoods: Likelihoods, latents: Latents, widths: Sequence[int], sources: np.ndarray) -> None:
        super().__init__()
        readers, members = torch.tensor(likelihoods.readers), nn.functional.one_hot(torch.tensor(sources)).float()
        self.register_buffer("members", members, persistent=False)
        self.register_buffer("readers", readers, persistent=False)
        self.register_buffer("centres", torch.zeros(len(readers)))
        self.register_buffer("steady", torch.zeros(len(readers), dtype=torch.bool))
        self.base = nn.Parameter(torch.zeros(latents.width))
        self.each = nn.ModuleList(
            Expert(own[readers].nonzero()[:, 0], int(own.sum()), widths, latents.width) for own in members.T
        )

    def centre(self, features: Tensor, seen: Tensor) -> None:
        """So that a usual cell reads as zero, however many there are. A constant feature then marks a missing cell."""
        seen = seen[:, self.readers]
        self.centres = features.sum(dim=0) / seen.sum(dim=0).clamp(min=1)
        self.steady = ((features == 1) | ~seen).all(dim=0) & seen.any(dim=0)

    def forward(self, features: Tensor, shown: Tensor) -> Tensor:
        """(1 + source, row, width), with q₀ first."""
        features = features - self.centres * (shown.index_select(1, self.readers) | self.steady)
        return torch.stack([self.base.expand(len(shown), -1), *(expert(features) for expert in self.each)])


class SourcedAutoencoder(Autoencoder):
    """If it is to `predict` absent sources, the decoder is told which ones z came from, and so how sure to be."""

    encoder: Experts

    def __init__(
        self, likelihoods: Likelihoods, latents: Latents, widths: Sequence[int], sources: np.ndarray, predict: bool
    ) -> None:
        experts = Experts(likelihoods, latents, widths, sources)
        super().__init__(likelihoods, latents, widths, conditional=False, encoder=experts)
        self.teller = nn.Linear(len(experts.each), self.splits[1], bias=False) if predict else None

    def study(self, cells: Cells) -> None:
        self.encoder.centre(self.likelihoods.features(cells, cells.seen), cells.seen)

    def present(self, shown: Tensor) -> Tensor:
        """(row, source)."""
        return shown.float() @ self.encoder.members > 0

    def opinions(self, cells: Cells, shown: Tensor) -> Tensor:
        return self.encoder(self.likelihoods.features(cells, shown), shown)

    def product(self, opinions: Tensor, present: Tensor) -> Tensor:
        return self.latents.product(opinions, nn.functional.pad(present.to(opinions), (1, 0), value=1).T[..., None])

    def context(self, present: Tensor) -> Tensor | None:
        return None if self.teller is None else self.teller(present.float())

    def condition(self, cells: Cells, given: Tensor, shown: Tensor) -> Sequence[Tensor | None]:
        return None, self.context(self.present(shown))

    def encode(self, cells: Cells, shown: Tensor, context: Tensor | None = None) -> Tensor:
        return self.product(self.opinions(cells, shown), self.present(shown))
