"""HI-VAE: Nazábal, Olmos, Ghahramani and Valera, "Handling incomplete heterogeneous data using VAEs", Pattern
Recognition 107, 2020."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from telemend.data.records import Records
from telemend.models.base import State
from telemend.models.table import source_plan, source_scores, vae_scores
from telemend.models.table.vae import VAE
from telemend.nn.autoencoder import Autoencoder
from telemend.nn.experts import SourcedAutoencoder
from telemend.nn.latents import Latents
from telemend.nn.likelihoods import Cells, Likelihoods
from telemend.support.errors import unknown
from telemend.support.run import Run

JOBS = ("detect", "fill", "synth")
PLANS: dict[str, tuple[float, ...]] = {
    "size": (16, 32, 12),
    "clusters": (24, 10, 10),
    "kl_weight": (0.5, 0.02, 1),
    "hide": (0.05, 0.25, 0.02),
    "shown": (1, 0.1, 1),  # the weight of the cells that the encoder saw
    "hidden": (1, 1, 0),  # and of those that training hid from it
    "pace": (0.3, 1, 1),
    "most_steps": (1500, 2500, 2500),
    "resamples": (True, False, True),
}
SPARSE = 0.08  # share of rows that lose any share of their cells, so that the encoder also knows nearly empty rows
REFERENCE = 4000  # training rows that say how much surprise is usual
SCORES = ("ranked", "bound")


@dataclass
class HVAE(VAE):
    """A row's cells are independent given its latent z, each with a likelihood of its own type.

    The encoder reads zeros for missing cells, and the bound sums over the cells that were seen:
    E_q Σ log p(cell | z) - kl_weight · KL(q(z | seen cells) ‖ p(z)).

    Args:
        hide: The usual share of a row's cells that training hides from the encoder. By default, by the job.
        score: For detection, "bound" is the negative evidence lower bound. "ranked" measures each of its terms against
            the training rows first.

    The other arguments are those of `VAE`.
    """

    name = "hvae"
    memorizes = True

    hide: float | None = None
    score: str = "ranked"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hide is not None:
            self._number("hide", 0, 0.5)
        if self.score not in SCORES:
            raise unknown("score", self.score, SCORES)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The paper's likelihoods, latent and plain bound, at the sizes of the authors' script for the Wine data."""
        model = cls("paper", {"gumbel-mixture": 2}, clusters=10, kl_weight=1, warmup=0, widths=(), hide=0)
        trained = replace(model, iterations=12_800, batch=100, learning_rate=1e-3, schedule=False, temperature=1e-3)
        return replace(replace(trained, validate=False, score="bound"), **changes)

    def _plan(self, records: Records, job: str) -> dict[str, Any]:
        plan = {name: options[JOBS.index(job)] for name, options in PLANS.items()} | self._chosen("hide")
        plan = plan if plan["hide"] else plan | {"shown": 1}
        return plan | source_plan.plan(records) if records.sources else plan

    @property
    def _sources(self) -> np.ndarray | None:
        """The number of each column's source."""
        return self.state.get("sources")

    def _build(self, likelihoods: Likelihoods, latents: Latents) -> Autoencoder:
        if self._sources is None:
            return super()._build(likelihoods, latents)
        return SourcedAutoencoder(likelihoods, latents, self.widths, self._sources, bool(self.state["hidden"]))

    def _trial_holes(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        holes = super()._trial_holes(shape, rng)
        return holes if self._sources is None else source_plan.trial_holes(holes, self._sources, rng)

    def _terms(self, network: Autoencoder, cells: Cells, temperature: float) -> tuple[Tensor, Tensor, Tensor]:
        """The log-likelihood of the shown cells and of the hidden ones, and the KL divergence."""
        seen, hide, (kind, share) = cells.seen, float(self.state["hide"]), torch.rand(2, len(cells), 1)
        rate = torch.where(kind < (SPARSE if hide else 0), share.sqrt(), 2 * hide * share)
        shown = seen & (torch.rand(seen.shape) >= rate).to(seen)
        if self._sources is not None:
            shown = shown & source_plan.kept(len(cells), self._sources).to(seen)
        log_cells, divergence = network.terms(cells, torch.zeros_like(seen), shown, temperature)
        if self._sources is not None:
            log_cells = log_cells * torch.tensor(self.state["balance"]).to(log_cells)
        return (log_cells * shown).sum(dim=1), (log_cells * (seen & ~shown)).sum(dim=1), divergence

    def _objective(self, network: Autoencoder, cells: Cells, temperature: float) -> tuple[Tensor, Tensor]:
        shown, hidden, divergence = self._terms(network, cells, temperature)
        return float(self.state["shown"]) * shown + float(self.state["hidden"]) * hidden, divergence

    def _trial_loss(self, network: Autoencoder, cells: Cells) -> Tensor:
        network.eval()
        if self.state["shown"] < self.state["hidden"]:  # a filler is only as good as its guesses at hidden cells
            return -self._terms(network, cells, self.temperature)[1].mean()
        return super()._trial_loss(network, cells)

    def learn_table(self, records: Records, run: Run) -> State:
        self.state, trained, held = self._learn(records, run)
        if (sources := self._sources) is not None:
            old, new = (source_scores.views(self._beliefs, own.values[:REFERENCE], sources) for own in (trained, held))
            if records.are_deviations:
                self.state["usual.zero"] = vae_scores.surprises(self._beliefs, np.zeros((1, len(sources)))).cells[0]
            return self.state | source_scores.norms(old, new, sources)
        usual = records.values[run.rng().permutation(len(records))[:REFERENCE]]
        return self.state | vae_scores.norms(vae_scores.surprises(self._beliefs, usual))

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        if (sources := self._sources) is not None:
            views = source_scores.views(self._beliefs, records.values, sources)
            if "usual.zero" in self.state and self.score == "ranked":
                return source_scores.sized(
                    vae_scores.surprises(self._beliefs, records.values), views, self.state, sources
                )
            scores, blame = source_scores.judged(views, self.state, sources)
            if self.score == "bound":
                scores = vae_scores.bound(vae_scores.surprises(self._beliefs, records.values))
            return scores, blame
        found = vae_scores.surprises(self._beliefs, records.values)
        scores = vae_scores.bound(found) if self.score == "bound" else vae_scores.ranked(found, self.state)
        return scores, vae_scores.blame(found, self.state)
