"""Lost events from what surrounds them: a variable-order model from each side, and a vote of the nearest contexts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from telemend.data.sequences import LOST, Sequences
from telemend.measures.runs import runs
from telemend.models.base import Model, Rebuilt, State, Walked
from telemend.models.events import automaton, foresight, lattice, options, places, walks
from telemend.models.events.options import Options
from telemend.support.errors import InputError
from telemend.support.progress import progress
from telemend.support.run import Run

MOST_EVENTS, STRETCH = 2_000_000, 50_000  # of a longer trace, evenly spaced stretches are kept
KEPT = ("kinds", "codes", "bounds", "threads", "times", "details")
BATCH = 512  # gaps between two looks at the progress bar
NEARBY = 256  # the fewest events on each side that stand in for a gap
FEWEST_SESSIONS = 20  # fewer streams teach nothing of how one starts and ends
SHORT = 4  # the order of a second model in detection
SEAM = 8  # events drawn anew at each end of a copied stretch


@dataclass
class Context(Model):
    """The mean of two posteriors, one from the counts of up to `order` events and one from like places.

    The first runs a Kneser-Ney model across the gap in each direction. The second lets the places vote whose events,
    threads, arguments and times agree best. The model keeps each training event's kind, thread and time, and a hash of
    its integer arguments. To detect, it takes the mean surprise of forward Kneser-Ney models of `order` and of
    order 4, and keeps only the kinds.
    """

    name = "context"

    order: int = 24

    def __post_init__(self) -> None:
        if self.order < 1:
            raise InputError(f"the order of the context model is 1 or more, not {self.order}")

    def learn_events(self, sequences: Sequences, run: Run) -> State:
        if run.job == "synth":
            return walks.learn(sequences)
        if run.job == "detect":
            codes = sequences.codes.astype(np.min_scalar_type(-sequences.kinds - 1))
            return {"kinds": np.asarray(sequences.kinds), "codes": codes, "bounds": sequences.bounds}
        kept = sequences.compacted().thinned(MOST_EVENTS, STRETCH)
        return {name: np.asarray(getattr(kept, name)) for name in KEPT}

    def extended(self, sequences: Sequences, run: Run) -> Model:
        model = type(self)(**self.settings)
        model.state = self.state | Context.learn_events(self, sequences, run)
        return model

    @cached_property
    def _training(self) -> Sequences:
        return Sequences(kinds=int(self.state["kinds"]), **{name: self.state[name] for name in KEPT[1:]})

    @cached_property
    def _index(self) -> places.Index:
        return places.index(places.padded(self._training)[0])

    @cached_property
    def _automata(self) -> list[tuple[automaton.Automaton, lattice.Lattice]]:
        codes = self._index.trace.codes
        models = [automaton.build(own, self.order) for own in (codes, codes[::-1].copy())]
        return [(model, lattice.new_lattice(model)) for model in models]

    @cached_property
    def _taught(self) -> Sequences:
        codes = self.state["codes"].astype(np.int32)
        return Sequences(codes, self.state["bounds"], int(self.state["kinds"]), np.zeros(0), np.zeros(0))

    @cached_property
    def _forward(self) -> dict[int, automaton.Automaton]:
        """Kneser-Ney leaves short contexts vague, so a fault soon after another needs a model of low order too."""
        orders = sorted({self.order, min(self.order, SHORT)})
        return dict(zip(orders, foresight.learn(self._taught, orders, self.knows_sessions), strict=True))

    @property
    def knows_sessions(self) -> bool:
        return len(self.state["bounds"]) > FEWEST_SESSIONS

    def without(self, hidden: np.ndarray) -> Model:
        model = type(self)(**self.settings)
        model.state = self.state | {"codes": np.where(hidden, LOST, self.state["codes"])}
        return model

    def foresee(self, sequences: Sequences, starts: np.ndarray, stops: np.ndarray, asked: np.ndarray) -> np.ndarray:
        codes, edge = sequences.codes, sequences.kinds + 1
        each = [
            foresight.surprise(own, codes, starts, stops, asked, order, edge) for order, own in self._forward.items()
        ]
        return np.mean(each, axis=0)

    def foretell(self, sequences: Sequences, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        model = self._forward[self.order]
        return foresight.likeliest(model, sequences.codes, starts, stops, self.order, sequences.kinds + 1)

    def draw_events(self, guides: np.ndarray, group: int | None, most: int | None, rng: np.random.Generator) -> Walked:
        return walks.draw(self.state, self.order, guides, group, most, rng)

    def rebuild(self, sequences: Sequences) -> Rebuilt:
        return self._rebuilt(sequences, [], np.array([1, 1, 2]))

    def _rebuilt(self, sequences: Sequences, others: list[Options], weights: np.ndarray) -> Rebuilt:
        trace, gaps = places.padded(sequences)
        found, shares = self._places(trace, gaps)
        ends = np.r_[0, np.cumsum(gaps[:, 1] - gaps[:, 0])]
        mixed, backward = Options.empty(ends[-1]), trace.codes[::-1].copy()
        for first in progress(range(0, len(gaps), BATCH), "Rebuilding"):
            some, rows = slice(first, first + BATCH), slice(ends[first], ends[min(first + BATCH, len(gaps))])
            parts = self._opinions(trace.codes, backward, gaps[some], found[some], shares[some])
            parts += [Options(own.codes[rows], own.chances[rows]) for own in others]
            mixed.codes[rows], mixed.chances[rows] = options.blend(parts, weights, self._training.kinds)
        nearby = _Nearby(sequences, self._training)
        for gap in np.flatnonzero(np.minimum.reduceat(mixed.chances[:, 0], ends[:-1]) == 0).tolist():
            _fall_back(Options(*(own[ends[gap] : ends[gap + 1]] for own in mixed)), nearby.events(gap))
        return Rebuilt(*mixed, lambda rng: self._draw(trace.codes, gaps, found, shares, nearby, rng))

    def _places(self, trace: places.Trace, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, scores = places.best_places(self._index, trace, gaps)
        return found, places.weights_of(scores, gaps)

    def _opinions(
        self, codes: np.ndarray, backward: np.ndarray, gaps: np.ndarray, found: np.ndarray, shares: np.ndarray
    ) -> list[Options]:
        """From the left, from the right, and from like places."""
        left, right, vote = (Options.empty(int(np.sum(gaps[:, 1] - gaps[:, 0]))) for _ in range(3))
        sizes = self._training.kinds, self.order
        lattice.marginals(*self._automata[0], codes, gaps, *sizes, *left)
        lattice.marginals(*self._automata[1], backward, len(codes) - gaps[::-1, ::-1].copy(), *sizes, *right)
        places.vote(self._index.trace.codes, gaps, found, shares, self._training.kinds, *vote)
        return [left, Options(right.codes[::-1], right.chances[::-1]), vote]

    def _draw(
        self,
        codes: np.ndarray,
        gaps: np.ndarray,
        found: np.ndarray,
        shares: np.ndarray,
        nearby: "_Nearby",
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A gap is drawn from the counts, or copied from a like place or from nearby; then its ends are made to fit."""
        drawn, sizes, lost = codes.copy(), gaps[:, 1] - gaps[:, 0], np.flatnonzero(codes == LOST)
        chosen = found[np.arange(len(gaps)), (shares / rng.exponential(size=shares.shape)).argmax(axis=1)]
        known = self._index.trace.codes
        copied = (shares[:, 0] > 0) & ((sizes > lattice.LONGEST) | (rng.random(len(gaps)) < 0.5))
        sources = np.where(copied.repeat(sizes), lost + (chosen - gaps[:, 0]).repeat(sizes), 0)
        drawn[lost] = np.maximum(known[sources], LOST)
        blank = np.stack(runs(drawn == LOST), axis=1)
        short = blank[:, 1] - blank[:, 0] <= lattice.LONGEST
        for start, stop in blank[~short].tolist():
            pool = nearby.events(np.searchsorted(gaps[:, 0], start, side="right") - 1)
            drawn[start:stop] = pool.take(rng.integers(len(pool)) + np.arange(stop - start), mode="wrap")
        seams = [blank[short], blank[~short, :1] + [0, SEAM], blank[~short, 1:] - [SEAM, 0]]

        starts, stops = gaps.T
        misfits = (known[chosen - 1] != codes[starts - 1]), (known[(chosen + sizes) * copied] != codes[stops])
        heads = np.stack([starts, np.minimum(starts + SEAM, stops)], axis=1)[copied & misfits[0]]
        tails = np.stack([np.maximum(stops - SEAM, starts), stops], axis=1)[copied & misfits[1]]
        spans = np.concatenate([*seams, heads, tails])
        lattice.redraw(*self._automata[0], drawn, spans, self._training.kinds, self.order, rng)
        return drawn[lost]


class _Nearby:
    """The recorded events around each gap, in its own stream: the guide where a gap is longer than any like place."""

    def __init__(self, sequences: Sequences, training: Sequences) -> None:
        self._sequences, self._training = sequences, training

    @cached_property
    def _recorded(self) -> np.ndarray:
        return np.flatnonzero((self._sequences.codes != LOST) & (self._sequences.codes < self._training.kinds))

    @cached_property
    def _anywhere(self) -> np.ndarray:
        codes = self._training.compacted().thinned(64 * NEARBY, NEARBY).codes
        return codes[codes >= 0]

    def events(self, gap: int) -> np.ndarray:
        start, stop, first, end = self._sequences.gaps[gap]
        at, low, high = np.searchsorted(self._recorded, [start, first, end])
        reach = max(stop - start, NEARBY)
        if high - low < SEAM:
            return self._anywhere
        return self._sequences.codes[self._recorded[max(at - reach, low) : min(at + reach, high)]]


def _fall_back(gap: Options, nearby: np.ndarray) -> None:
    counts = np.bincount(nearby)
    common, silent = np.argsort(-counts)[: gap.codes.shape[1]], gap.chances[:, 0] == 0
    gap.codes[silent, : len(common)], gap.chances[silent, : len(common)] = common, counts[common] / (len(nearby) + 1)
