"""From a trained VAE to each row's score, and its cells' part in it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from telemend.models.base import State
from telemend.nn.autoencoder import Belief

DRAWS = 2  # latent points for a row, as mirrored pairs
DEPTHS = np.linspace(0, 6, 25)  # -log of the share of training rows that are more surprising
FINEST = 1e-3  # nats for a unit of depth; smaller differences are rounding


class Surprises(NamedTuple):
    """In nats, and NaN at missing cells.

    Attributes:
        cells: -log p(cell | z).
        alone: -log p(cell), roughly, whatever the rest of the row.
        position: -log p(z) at the posterior's centre.
        divergence: The KL term.
    """

    cells: np.ndarray
    alone: np.ndarray
    position: np.ndarray
    divergence: np.ndarray


def surprises(beliefs: Callable[[np.ndarray, int], Iterator[tuple[slice, Belief]]], values: np.ndarray) -> Surprises:
    """All rows share their random numbers, so a row's surprise does not depend on the others."""
    cells, alone = np.empty((2, values.shape[1], len(values)), np.float32).swapaxes(1, 2)
    position, divergence = np.empty((2, len(values)))
    for rows, belief in beliefs(values, DRAWS):
        latents, likelihoods = belief.latents, belief.network.likelihoods
        half = belief.uniform(np.random.default_rng(0), DRAWS // 2, 1)
        points = belief.draw(torch.cat([half, 1 - half]))
        centre = latents.draw(belief.posterior, torch.full_like(half[0], 0.5))
        marginal = centre.new_zeros(1, likelihoods.outputs)
        cells[rows] = -belief.log_cells(points).mean(dim=0).cpu().numpy()
        alone[rows] = -likelihoods.log_prob(marginal, belief.cells).cpu().numpy()
        position[rows] = -latents.log_prior(centre).cpu().numpy()
        divergence[rows] = (belief.log_proposal(points) - latents.log_prior(points)).mean(dim=0).cpu().numpy()
    cells[np.isnan(values)] = alone[np.isnan(values)] = np.nan
    return Surprises(cells, alone, position, divergence)


def norms(usual: Surprises) -> State:
    """What is usual in the training rows."""
    ladder = _ladder(usual.cells)
    sums = [[own.mean(), max(own.std(), 1)] for own in (_misfit(usual.cells, ladder), usual.position)]
    return {
        "usual.ladder": ladder,
        "usual.sums": np.array(sums),
        "usual.rarest": np.nan_to_num(np.fmax.reduce(usual.alone)),
    }


def bound(found: Surprises) -> np.ndarray:
    return np.nansum(found.cells, axis=1, dtype=float) + found.divergence


def ranked(found: Surprises, state: State) -> np.ndarray:
    """The plain bound is ruled by the columns that are always hard to predict, so this evens them out.

    It adds how badly the cells were rebuilt and how unusual the latent position is, each in standard deviations. Two
    more terms let one cell decide, if it is more surprising than training's were, in its row or by itself.
    """
    ladder, (centres, spreads) = state["usual.ladder"], state["usual.sums"].T
    overall = (np.stack([_misfit(found.cells, ladder), found.position], axis=1) - centres) / spreads
    in_row = np.nansum((found.cells - ladder[-1]).clip(0), axis=1)
    return overall.sum(axis=1) + np.log1p(in_row) + novelty(found, state).max(axis=1)


def blame(found: Surprises, state: State) -> np.ndarray:
    """About how many training rows one must see to meet a cell so surprising.

    The encoder can explain an extreme value away, so a cell also answers for how rare it is by itself.
    """
    return np.nan_to_num(np.expm1(_depths(found.cells, state["usual.ladder"]))) + 100 * novelty(found, state)


def novelty(found: Surprises, state: State) -> np.ndarray:
    """About 4 for each nat by which a cell is rarer than all of training's, and less past 5 nats."""
    return 20 * np.log1p(np.fmax(found.alone - state["usual.rarest"], 0) / 5)


def _misfit(cells: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    """A usual cell's depth is 1 on average, so a missing one counts neither way."""
    return np.nansum(_depths(cells, ladder) - 1, axis=1)


def _ladder(usual: np.ndarray) -> np.ndarray:
    """Each column's surprise at each of `DEPTHS`."""
    columns = (own[~np.isnan(own)] for own in usual.T.astype(float))
    rungs = [np.quantile(own if len(own) else np.zeros(1), 1 - np.exp(-DEPTHS)) for own in columns]
    return np.stack(rungs, axis=1) + FINEST * DEPTHS[:, None]


def _depths(found: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    within = np.stack([np.interp(own, rungs, DEPTHS) for own, rungs in zip(found.T, ladder.T, strict=True)]).T
    return within + np.log1p((found - ladder[-1]).clip(0))
