"""What the VAEs of a Table share: settings, training, and the operations that follow from a trained network."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from telemend.data.records import Records, split
from telemend.models.base import Imputed, Model, State
from telemend.models.table import vae_holes
from telemend.nn import importance, training
from telemend.nn.autoencoder import Autoencoder, Belief
from telemend.nn.keeper import Keeper
from telemend.nn.latents import BLOCKS, Latents
from telemend.nn.likelihoods import FAMILIES, Cells, Likelihoods
from telemend.support.errors import InputError, unknown
from telemend.support.run import Run

MOST_ROWS = 100_000  # to train on
FEWEST_STEPS = 200
HELD_OUT = 500  # rows at most: a tenth, or up to a quarter of a small table
STUDIED = 4000  # rows
TRIALS = 1000  # held-out rows in a check, repeated with other masks if there are fewer
CHUNK = 2**21  # numbers in a layer's output at once


@dataclass
class VAE(Model):
    """A subclass says which cells are the condition, and what training maximizes.

    Args:
        likelihoods: "typed" (point masses and heavy tails), "paper" (HI-VAE's) or "gaussian" (for every type).
        latents: The size of each block, such as {"gaussian": 8, "categorical": 4}. The blocks are "gaussian",
            "mixture", "gumbel-mixture", "categorical" and "dirichlet". By default, one block sized for the job.
        clusters: Components of a mixture. By default, by the job.
        kl_weight: Of the KL term against reconstruction; 1 gives the evidence lower bound. By default, by the job.
        warmup: The share of training over which that weight rises from 0.
        widths: The encoder's hidden layers, which the decoder mirrors.
        iterations, batch, learning_rate: Of training. By default, iterations grow with the rows.
        schedule: Whether the learning rate warms up and decays.
        temperature: The lowest of Gumbel-softmax, which falls from 1 to 0 over the first half of training.
        validate: Hold some rows out, to keep the weights that suit them best and to calibrate intervals and chances.
    """

    conditional: ClassVar[bool] = False
    block: ClassVar[str] = "mixture"  # the default latent
    memorizes = True

    likelihoods: str = "typed"
    latents: Mapping[str, int] | None = None
    clusters: int | None = None
    kl_weight: float | None = None
    warmup: float = 0.3
    widths: Sequence[int] = (128, 128)
    iterations: int | None = None
    batch: int = 256
    learning_rate: float = 8e-3
    schedule: bool = True
    temperature: float = 0.3
    validate: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.likelihoods, str) or self.likelihoods not in FAMILIES:
            raise unknown("set of likelihoods", self.likelihoods, FAMILIES)
        if self.latents is not None:
            self._require("latents", isinstance(self.latents, Mapping) and self.latents, "like {'mixture': 8}")
            for name, size in self.latents.items():
                if name not in BLOCKS:
                    raise unknown("latent block", name, BLOCKS)
                least = 2 if name in ("categorical", "dirichlet") else 1
                self._require("latents", _is_count(size, least), f"whole sizes, from {least} up for {name!r}")
            self.latents = {name: int(size) for name, size in self.latents.items()}
        is_list = isinstance(self.widths, list | tuple)
        self._require("widths", is_list and all(map(_is_count, self.widths)), "a list of whole numbers from 1 up")
        self.widths = tuple(map(int, self.widths))
        for name in ("batch", *self._chosen("clusters", "iterations")):
            self._require(name, _is_count(getattr(self, name)), "a whole number from 1 up")
            setattr(self, name, int(getattr(self, name)))
        self._number("learning_rate", 1e-9, 1)
        self._number("temperature", 1e-6, 1)
        self._number("warmup", 0, 1)
        if self.kl_weight is not None:
            self._number("kl_weight", 0, 1000)
        for name in ("schedule", "validate"):
            self._require(name, isinstance(getattr(self, name), bool), "True or False")

    def _chosen(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _require(self, name: str, holds: Any, wanted: str) -> None:
        if not holds:
            raise InputError(f"{type(self).__name__}'s {name} must be {wanted}, not {getattr(self, name)!r}")

    def _number(self, name: str, low: float, high: float) -> None:
        value: Any = getattr(self, name)
        self._require(
            name, isinstance(value, Real) and low <= float(value) <= high, f"a number from {low:g} to {high:g}"
        )
        setattr(self, name, float(value))

    def _plan(self, records: Records, job: str) -> dict[str, Any]:
        """What the data and the job decide, which joins the state.

        At least the defaults for the latent's `size`, `clusters`, `kl_weight`, steps for each row (`pace`) and
        `most_steps`, and whether a draw `resamples` its latent point by importance.
        """
        raise NotImplementedError

    def _objective(self, network: Autoencoder, cells: Cells, temperature: float) -> tuple[Tensor, Tensor]:
        """Each row's reconstruction term and its KL term."""
        raise NotImplementedError

    def _given(self, seen: Tensor, filling: bool) -> Tensor:
        """The cells that are the condition."""
        return torch.zeros_like(seen)

    def _trial_holes(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Cells to hide in held-out rows, like those that will be asked for."""
        return rng.random(shape) < 0.2

    def learn_table(self, records: Records, run: Run) -> State:
        return self._learn(records, run)[0]

    def _learn(self, records: Records, run: Run) -> tuple[State, Records, Records]:
        """With the rows that it trained on and those that it held out, both shuffled."""
        rng = run.rng()
        wanted = min(max(len(records) // 10, min(len(records) // 4, 20)), HELD_OUT) if self.validate else 0
        # The rows of a group count for little more than one, so groups need a larger share.
        aside, rest = split(len(records), wanted if records.groups is None else 2 * wanted, records.groups, rng)
        held = min(len(aside), HELD_OUT)
        records = records[np.r_[aside[:held], rest][:MOST_ROWS]]
        plan = self._plan(records, run.job) | self._chosen("clusters", "kl_weight")
        self.state = {name: np.array(value) for name, value in plan.items()}
        self.state |= Likelihoods.fit(self.likelihoods, records).state
        with training.seeded(run.seed):
            network = self._new_network()
            cells = network.likelihoods.cells(records.values)
            network.study(cells[held : held + STUDIED])
            self._train(network, cells[held:], cells[:held], run.part(0.85))
        self._settle(network.requires_grad_(False), cells, rng)
        self.state |= training.arrays(network)
        trial = records[:held][np.tile(np.arange(held), 4)]
        hidden = self._trial_holes(trial.values.shape, rng)
        calibration = vae_holes.calibration(self._holes(trial.hiding(hidden)), trial.values, rng)
        return self.state | calibration, records[held:], records[:held]

    def _train(self, network: Autoencoder, cells: Cells, held: Cells, run: Run) -> None:
        steps = self.iterations or int(np.clip(self.state["pace"] * len(cells), FEWEST_STEPS, self.state["most_steps"]))
        size = min(self.batch, 8 * len(cells), int(self.state.get("most_batch", self.batch)))
        weight, done = float(self.state["kl_weight"]), 0.0
        trial = held[torch.arange(TRIALS) % len(held)] if len(held) else held
        keeper = Keeper(network, lambda own: self._trial_loss(own, trial), run.seed) if len(held) else None

        def backward() -> None:
            batch = cells[torch.randint(len(cells), (size,))]
            reconstruction, divergence = self._objective(network, batch, max(1 - 2 * done, self.temperature))
            warm = min(done / self.warmup, 1) if self.warmup else 1
            (warm * weight * divergence - reconstruction).mean().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 10, foreach=True)

        def rate(share: float) -> float:
            nonlocal done
            done = share
            if keeper:
                keeper.follow(done)
            return self.learning_rate * (min(0.1 + 30 * done, 1, 1.5 * (1 - done)) if self.schedule else 1)

        training.train(network, backward, steps, rate, run)
        if keeper:
            keeper.finish()

    def _trial_loss(self, network: Autoencoder, cells: Cells) -> Tensor:
        reconstruction, divergence = self._objective(network, cells, self.temperature)
        return (float(self.state["kl_weight"]) * divergence - reconstruction).mean()

    def _settle(self, network: Autoencoder, cells: Cells, rng: np.random.Generator) -> None:
        if self.conditional:  # its prior serves every condition at once, which only training's own masks show
            return
        some = cells[:4000]
        belief = Belief(network, some, torch.zeros_like(some.seen))
        points = belief.draw(belief.uniform(rng, min(4000 // len(some), 200), len(some)))
        network.latents.settle(points.flatten(0, 1), int(rng.integers(2**32)))

    def impute(self, records: Records) -> Imputed:
        return vae_holes.imputed(self._holes(records), self.state)

    def embed(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        latents = self._network.latents
        posteriors = [belief.posterior for _, belief in self._beliefs(records.values, 1)]
        posterior = torch.cat(posteriors or [self._network.likelihoods.order.new_zeros(0, latents.width).float()])
        return latents.position(posterior).double().cpu().numpy(), latents.cluster(posterior).cpu().numpy()

    def weigh(self, records: Records, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood is that of the cells that are seen but not given, in the data's own units."""
        if not _is_count(draws):
            raise InputError(f"draws must be a whole number from 1 up, not {draws!r}")
        found, sizes = np.empty((2, len(records)))
        for rows, belief in self._beliefs(records.values, importance.pilots(self._network.latents.size)):
            weights = importance.log_weights(belief, draws, rng)
            units = self._network.likelihoods.log_jacobian(records.values[rows]) * belief.evidence.cpu().numpy()
            found[rows] = weights.double().logsumexp(dim=0).cpu().numpy() - math.log(draws) + units.sum(axis=1)
            sizes[rows] = importance.effective_size(weights).cpu().numpy()
        return found, sizes

    def _holes(self, records: Records) -> vae_holes.Holes:
        def beliefs(values: np.ndarray, draws: int) -> Iterator[tuple[slice, Belief]]:
            return self._beliefs(values, draws, filling=True)

        return vae_holes.Holes(records, self._network.likelihoods, beliefs, bool(self.state["resamples"]))

    def _beliefs(self, values: np.ndarray, draws: int, filling: bool = False) -> Iterator[tuple[slice, Belief]]:
        """In chunks of rows that fit in memory with this many draws each."""
        network = self._network
        size = max(CHUNK // (draws * max(network.likelihoods.outputs, *self.widths, 64)), 1)
        block = size * max(4096 // size, 1)  # scaling goes column by column, so it takes more rows at once
        for start in range(0, len(values), block):
            cells = network.likelihoods.cells(values[start : start + block])
            for offset in range(0, len(cells), size):
                some = cells[offset : offset + size]
                rows = slice(start + offset, start + offset + len(some))
                yield rows, Belief(network, some, self._given(some.seen, filling))

    def _new_network(self) -> Autoencoder:
        latents = Latents(self.latents or {self.block: int(self.state["size"])}, int(self.state["clusters"]))
        return self._build(Likelihoods(self.likelihoods, self.state), latents).to(training.pick_device(self.device))

    def _build(self, likelihoods: Likelihoods, latents: Latents) -> Autoencoder:
        return Autoencoder(likelihoods, latents, self.widths, self.conditional)

    @cached_property
    def _network(self) -> Autoencoder:
        with training.seeded(0):
            network = self._new_network()
        training.restore(network, self.state)
        return network


def _is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
