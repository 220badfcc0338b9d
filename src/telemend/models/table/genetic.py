"""A genetic algorithm over rows, with deterministic crowding (Mahfoud, 1992)."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from telemend.models.base import State
from telemend.models.table.conditioning import nearest
from telemend.models.table.generator import Generator
from telemend.support.run import Run

FOUNDERS, FOUNDER_CELLS = 20_000, 2_000_000  # the most training rows and cells to keep
RARE = 50  # rows of each category that are kept besides
BINS = 16
SUITORS, TOURNAMENT = 256, 4
STEP = 0.5  # of a mutation, in normal scores


@dataclass
class Genetic(Generator):
    """Rows are individuals, and cells are genes. A population starts as training rows and evolves when it is drawn.

    In each generation every individual takes the fittest of a few near ones as its mate, and has a child by uniform
    crossover and mutation. The child replaces it if it is at least as fit, which keeps every kind of row at its share.

    Args:
        population: Rows that evolve together. A larger sample takes several populations.
        generations: Of each population.
        crossover: The chance that a child has two parents.
        mutations: Genes that mutate in a child, on average.
        fidelity, novelty, diversity: The weights of the fitness, whose terms `Habitat` defines.
    """

    name = "genetic"

    population: int = 1000
    generations: int = 20
    crossover: float = 0.8
    mutations: float = 1.0
    fidelity: float = 1.0
    novelty: float = 1.0
    diversity: float = 0.25

    def __post_init__(self) -> None:
        self._check_counts("population", "generations")
        self._require("population", 2 <= self.population <= 10_000, "from 2 to 10,000")
        self._check_numbers("crossover")
        self._check_numbers("mutations", "fidelity", "novelty", "diversity", high=1000)

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The study draws 2,000 rows and does not give its fitness, so here the three aims weigh the same."""
        return replace(cls(population=2000, diversity=1), **changes)

    def _learn(self, values: np.ndarray, run: Run) -> State:
        """The rows come shuffled. Those of rare categories are kept more often, and so weigh less."""
        chances = np.full(len(values), min(FOUNDERS, FOUNDER_CELLS / values.shape[1]) / len(values))
        for codes in values.T[self.state["discrete"]].astype(int):
            chances = np.maximum(chances, RARE / np.bincount(codes)[codes])
        kept = run.rng().random(len(values)) < chances
        return {"founders": values[kept], "weights": 1 / chances[kept].clip(max=1)}

    def _draw(self, n: int, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        near = nearest(self._distance(given, self.state["founders"]))
        shares, free = np.cumsum(self.state["weights"][near]), np.isnan(given)
        populations = []
        for _ in range(0, n, self.population):
            evenly = (np.arange(self.population) + rng.random()) / self.population
            rows = self.state["founders"][near[np.searchsorted(shares[:-1], evenly * shares[-1])]]
            populations.append(rng.permutation(self._evolved(np.where(free, rows, given), free, rng)))
        return np.concatenate(populations)[:n]

    def _evolved(self, rows: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        genes = self._genes(rows)
        weights = np.array([self.fidelity, self.novelty, self.diversity])
        habitat = Habitat(genes, self.state["nominal"], max(map(len, self._cuts)), weights)
        for _ in range(self.generations):
            fitness = habitat.fitness(genes, genes)
            mates = self._mates(habitat.points(genes), fitness, rng)
            crossed = (rng.random(rows.shape) < 0.5) & (rng.random((len(rows), 1)) < self.crossover)
            children = np.where(crossed, rows[mates], rows)
            self._mutate(children, free, rng)
            born = self._genes(children)
            wins = habitat.fitness(born, genes) >= fitness
            rows[wins], genes[:, wins] = children[wins], born[:, wins]
        return rows

    def _mates(self, points: np.ndarray, fitness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        suitors = rng.permutation(len(points))[:SUITORS]
        entrants = min(TOURNAMENT, len(suitors))
        near = suitors[np.argpartition(_distances(points, points[suitors]), entrants - 1)[:, :entrants]]
        return near[np.arange(len(near)), fitness[near].argmax(axis=1)]

    def _mutate(self, rows: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
        """A number's rank takes a small step, and a category is drawn anew. Either keeps the column's distribution."""
        for index in np.flatnonzero(free):
            margin, struck = self._margins[index], rng.random(len(rows)) < self.mutations / free.sum()
            below, upto = margin.span(rows[struck, index])
            step = 1 if self.state["nominal"][index] else STEP
            score = np.sqrt(1 - step**2) * ndtri(rng.uniform(below, upto).clip(1e-9, 1 - 1e-9))
            values = margin.quantile(ndtr(score + step * rng.standard_normal(len(score))))
            rows[struck, index] = values.round() if self.state["counts"][index] else values

    def _genes(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's normal score, and its bin, as (2, row, column)."""
        genes = np.empty((2, *rows.shape), np.float32)
        for index, (margin, cuts) in enumerate(zip(self._margins, self._cuts, strict=True)):
            ranks = margin.rank(rows[:, index])
            genes[:, :, index] = ndtri(ranks), np.searchsorted(cuts[1:-1], ranks)
        return genes

    @cached_property
    def _cuts(self) -> list[np.ndarray]:
        return [own.cuts(BINS, is_it) for own, is_it in zip(self._margins, self.state["discrete"], strict=True)]


class Habitat:
    """The fitness of rows, against the real ones that founded their population.

    Let r be a row's distance to the nearest founder, over that founder's distance to the nearest other one. Then

        novelty = min(r, 1)
        fidelity = (1 - 1 / founders) Σ over cells of (√(p / q) - 1) - max(r - 1, 0)
        diversity = 1 / the number of individuals with the same genes

    p and q are the shares of a cell's bin among the founders and in the population, so the sum is how much the row
    lowers the columns' Hellinger distances. A lone founder says nothing of those shares.
    """

    def __init__(self, founders: np.ndarray, nominal: np.ndarray, width: int, weights: np.ndarray) -> None:
        """`width` is the most bins in a column."""
        self.weights, self.nominal, self.width = weights, nominal, width
        self.levels = [np.unique(own) for own in founders[1].T[nominal]]
        self.wanted = self._tally(founders)
        plain = np.unique(self._plain(founders), axis=0)
        self.centre = plain.mean(axis=0)
        _, sizes, self.axes = np.linalg.svd(plain - self.centre, full_matrices=False)
        floor = 0.01 + len(nominal) / len(plain) / 4  # of the variance in any direction; higher with few founders
        self.scale = floor**-0.5
        self.shrinks = (sizes**2 / len(plain) + floor) ** -0.5 - self.scale
        self.founders = self._whitened(plain)
        apart = _distances(self.founders, self.founders) + np.diag(np.full(len(self.founders), np.inf))
        self.spacing = apart.min(axis=1).clip(0.05) if len(apart) > 1 else np.ones(1)

    def points(self, genes: np.ndarray) -> np.ndarray:
        """Whitened, so that a step against the founders' correlations is a long one."""
        return self._whitened(self._plain(genes))

    def _whitened(self, plain: np.ndarray) -> np.ndarray:
        centred = plain - self.centre
        return self.scale * centred + (centred @ self.axes.T * self.shrinks) @ self.axes

    def _plain(self, genes: np.ndarray) -> np.ndarray:
        """Normal scores, and a flag for each category."""
        flags = (own[:, None] == levels for own, levels in zip(genes[1].T[self.nominal], self.levels, strict=True))
        return np.column_stack([genes[0][:, ~self.nominal], *flags])

    def fitness(self, genes: np.ndarray, population: np.ndarray) -> np.ndarray:
        """Of individuals that are in the population, or of children that would take their places."""
        distances = _distances(self.points(genes), self.founders)
        closest = distances.argmin(axis=1)
        reach = distances[np.arange(len(closest)), closest] / self.spacing[closest]
        slots = self._slots(genes)
        held = self._tally(population)[slots] + (genes[1] != population[1])
        trust = 1 - 1 / len(self.founders)
        fidelity = trust * (np.sqrt(self.wanted[slots] / held) - 1).sum(axis=1) - np.maximum(reach - 1, 0)
        copies = Counter(map(bytes, population[0]))
        moved = (genes[0] != population[0]).any(axis=1)
        diversity = 1 / (np.array([copies[bytes(own)] for own in genes[0]]) + moved)
        return self.weights @ np.array([fidelity, np.minimum(reach, 1), diversity])

    def _slots(self, genes: np.ndarray) -> np.ndarray:
        return genes[1].astype(int) + self.width * np.arange(len(self.nominal))

    def _tally(self, genes: np.ndarray) -> np.ndarray:
        return np.bincount(self._slots(genes).ravel(), minlength=self.width * len(self.nominal))


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T).clip(0))
