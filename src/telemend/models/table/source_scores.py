"""From a VAE over several sources to each row's score, in which every source has one vote."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import special

from telemend.models.base import State
from telemend.models.table import vae_scores
from telemend.models.table.vae_scores import Surprises
from telemend.nn.autoencoder import Belief
from telemend.nn.experts import SourcedAutoencoder

Beliefs = Callable[[np.ndarray, int], Iterator[tuple[slice, Belief]]]
DEPTHS = np.array([0.02, 0.35, 0.7, 1.4, 2.1, 2.8, 3.5])  # they stop short of the anomalies among the training rows
CLASH_FROM, CLASH_WEIGHT = 3, 4  # the depth from which a clash adds to a bound, and the nats for each unit
FINEST = 0.5  # of a measure, for a unit of depth: one that hardly varies says nothing


class Views(NamedTuple):
    """In nats, and NaN at missing cells.

    Attributes:
        own: Each source's surprises when the encoder sees it alone.
        clash: log p(cell) - log p(cell | the other sources), which is also NaN where no other is present.
    """

    own: list[Surprises]
    clash: np.ndarray


def views(beliefs: Beliefs, values: np.ndarray, sources: np.ndarray) -> Views:
    count = sources.max() + 1
    cells, alone, clash = np.empty((3, *values.shape), np.float32)
    position = np.empty((count, len(values)))
    for rows, belief in beliefs(values, 4):
        cells[rows], alone[rows], clash[rows], position[:, rows] = _views(belief, sources)
    missing = np.isnan(values)
    cells[missing] = alone[missing] = clash[missing] = np.nan
    present = _by_source(~missing, sources) > 0
    clash[present.sum(axis=1) < 2] = np.nan
    own = [
        Surprises(cells[:, sources == source], alone[:, sources == source], place, np.zeros(len(values)))
        for source, place in enumerate(np.where(present.T, position, np.nan))
    ]
    return Views(own, clash)


def _views(belief: Belief, sources: np.ndarray) -> list[np.ndarray]:
    """Each cell is decoded from the centre of a posterior: that of its source, of the other sources, and of none."""
    network, cells, latents = belief.network, belief.cells, belief.latents
    assert isinstance(network, SourcedAutoencoder)
    opinions, present = network.opinions(cells, cells.seen), network.present(cells.seen)
    writers = torch.tensor(sources[network.likelihoods.writers], device=present.device)

    def decoded(heard: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        posterior = network.product(opinions[:, : len(heard)], heard)
        centre = latents.draw(posterior, posterior.new_full((len(heard), latents.size), 0.5))
        return network.decode(centre, network.context(heard)), centre

    plain, places = decoded(torch.zeros_like(present[:1]))[0], []
    own, cross = plain.new_zeros(2, len(cells), plain.shape[1])
    for source, only in enumerate(torch.eye(present.shape[1]).to(present)):
        outputs, centre = decoded(present & only)
        own, cross = outputs.where(writers == source, own), decoded(present & ~only)[0].where(writers == source, cross)
        places.append(-latents.log_prior(centre))
    own, cross, plain = (-network.likelihoods.log_prob(outputs, cells) for outputs in (own, cross, plain))
    return [found.cpu().numpy() for found in (own, plain, cross - plain, torch.stack(places))]


def norms(usual: Views, held: Views, sources: np.ndarray) -> State:
    """What is usual in training rows, moved by how much more surprising the rows that were held out are."""
    state: State = {}
    for source, own in enumerate(usual.own):
        present = ~np.isnan(own.position)
        found = Surprises(*(part[present] if present.any() else np.nan_to_num(part) for part in own))
        state |= {f"{source}.{name}": fact for name, fact in vae_scores.norms(found).items()}
    ladders = []
    for old, new in zip(
        *(_measures(own, state, sources).reshape(2 * len(usual.own), -1) for own in (usual, held)), strict=True
    ):
        old, new = old[~np.isnan(old)], new[~np.isnan(new)]
        rungs = np.quantile(old if len(old) else np.zeros(1), 1 - np.exp(-DEPTHS))
        steps = np.maximum(np.diff(rungs), FINEST * np.diff(DEPTHS))
        shift = max(np.median(new) - np.median(old), 0) if len(new) and len(old) else 0
        ladders.append(shift + rungs[0] + np.r_[0, steps.cumsum()])
    return state | {"usual.ladders": np.reshape(ladders, (2, len(usual.own), -1))}


def judged(found: Views, state: State, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score is Fisher's combination of the present sources' depths, so their number does not move it."""
    own, clash = _depths(_measures(found, state, sources), state["usual.ladders"])
    # The harmonic mean of the two tail chances is about a tail chance itself.
    votes = np.where(np.isnan(clash), own, np.logaddexp(np.nan_to_num(own), np.nan_to_num(clash)) - np.log(2))
    scores = _fisher(np.nansum(votes, axis=0), (~np.isnan(votes)).sum(axis=0))
    own, clash = np.nan_to_num(own), np.nan_to_num(clash)
    # A source that is strange by itself misleads the guesses at the others, which is no fault of theirs.
    excess = (own - DEPTHS[-1]).clip(0)
    clash = clash / (1 + excess.sum(axis=0) - excess)
    blame = np.zeros(found.clash.shape)
    for source, surprises in enumerate(found.own):
        alone = _shares(vae_scores.blame(surprises, _of(source, state)))
        together = _shares(np.fmax(found.clash[:, sources == source], 0))
        blame[:, sources == source] = alone * own[source, :, None] ** 2 + together * clash[source, :, None] ** 2
    return scores, blame


def sized(whole: Surprises, found: Views, state: State, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For deviations, whose size a rank would lose: the bound beyond that of zeros, and the worst clash of a source."""
    cells = np.nan_to_num(whole.cells - state["usual.zero"])
    for source, own in enumerate(found.own):  # heavy-tailed likelihoods make little of one cell that is far out
        cells[:, sources == source] += vae_scores.novelty(own, _of(source, state))
    clashes = np.nan_to_num(_depths(_measures(found, state, sources), state["usual.ladders"])[1] - CLASH_FROM).clip(0)
    blame, worst = cells.clip(0).astype(float), CLASH_WEIGHT * clashes.max(axis=0)
    for source, share in enumerate(_shares(clashes.T).T):
        together = _shares(np.fmax(found.clash[:, sources == source], 0))
        blame[:, sources == source] += together * (share * worst)[:, None]
    return cells.sum(axis=1, dtype=float) + whole.divergence + worst, blame


def _measures(found: Views, state: State, sources: np.ndarray) -> np.ndarray:
    """(2, source, row): how strange each source is by itself, and beside the others."""
    own = [vae_scores.ranked(surprises, _of(source, state)) for source, surprises in enumerate(found.own)]
    known = _by_source(~np.isnan(found.clash), sources) > 0
    return np.stack([own, np.where(known, _by_source(np.nan_to_num(found.clash), sources), np.nan).T])


def _depths(measures: np.ndarray, ladders: np.ndarray) -> np.ndarray:
    """-log of the share of usual rows that measure more, with an exponential tail past the ladder."""
    depths = np.empty_like(measures)
    for place in np.ndindex(ladders.shape[:-1]):
        rungs = ladders[place]
        slope = (DEPTHS[-1] - DEPTHS[2]) / (rungs[-1] - rungs[2])
        depths[place] = np.interp(measures[place], rungs, DEPTHS) + slope * (measures[place] - rungs[-1]).clip(0)
    return depths


def _fisher(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """-log P(Gamma(count) > total), by its finite series, which does not underflow. With no source, the median."""
    powers = np.arange(max(count.max(initial=0), 1))[:, None]
    terms = np.where(powers < count.clip(1), special.xlogy(powers, total) - special.gammaln(powers + 1), -np.inf)
    return np.where(count > 0, total - special.logsumexp(terms, axis=0), np.log(2))


def _by_source(cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return np.stack([cells[:, sources == own].sum(axis=1, dtype=float) for own in range(sources.max() + 1)], axis=1)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-12)


def _of(source: int, state: State) -> State:
    return {name.removeprefix(f"{source}."): fact for name, fact in state.items() if name.startswith(f"{source}.")}
