"""The default detector for Series: strange is what has no precedent and was not to be expected."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from telemend.data import holes
from telemend.data.carry import Carry
from telemend.data.track import Track
from telemend.models.base import Model, State, Surprise
from telemend.models.series import linear, matching, stuck, windows
from telemend.models.series.windows import BLOCKS
from telemend.support.progress import progress
from telemend.support.run import Run

HABIT = 256  # blocks over which a channel's usual error is averaged
FLOOR = 1.6e-4  # keeps one kind of evidence from cancelling the other
NOVELTY_KNEE, ERROR_KNEE = 1.6, 8.0
STUCK = 16  # the evidence of a stuck channel, on the scale of squared errors
AHEAD = BLOCKS // 2 - 1  # the blocks of a window that come after its own
MOST_CELLS = 250_000  # to score at once


class Cohort(NamedTuple):
    """Entities that are scored side by side, each with its `home`, whether it is `known`, and its `patience`.

    The blocks that they have `done` differ by multiples of `matching.BATCH`, and are 0 for all of them or none.
    """

    home: np.ndarray
    known: np.ndarray
    patience: np.ndarray
    done: np.ndarray


@dataclass
class Precedent(Model):
    """Scores a step by the geometric mean of two kinds of evidence, so that either alone is not enough.

    - Novelty: the distance from the window around it to the nearest one in training or in the track's own past.
    - Shock: the error of each channel's autoregression, averaged over several widths.

    A broken relation between channels adds to both, as does a lively channel that sticks at one value.
    The model keeps summaries of training windows.
    """

    name = "precedent"

    def learn(self, tracks: list[Track], run: Run) -> State:
        # Short data gets shorter windows, so that it still holds several.
        block = int(np.clip(np.median([len(track) for track in tracks]) // 64, 1, 8))
        homes = [self._learn_home(track, block) for track in progress(tracks, "Learning")]
        state = {key: np.concatenate([home[key] for home in homes]) for key in homes[0]}
        return state | {"block": np.array(block), "firsts": np.cumsum([0] + [len(home["times"]) for home in homes])}

    def _learn_home(self, track: Track, block: int) -> State:
        described = windows.describe(track.values, Carry().carried("", track.values)[:-1], block)
        memory, novelty = windows.remember(described, track.clock[::block], block)
        weights, relations = linear.autoregression(track.values, 4 * block), linear.relations(track.values)
        recent = track.values[-4 * linear.MOST_ROWS :]
        before = Carry().carried("", recent)[:-1]
        errors = linear.forecast_errors(recent, before, weights, Carry()), linear.apply(recent, relations)
        usual = np.stack([novelty, *(holes.mean(np.square(error)) for error in errors)])
        own = {"weights": weights, "relations": relations, "pauses": stuck.longest_pauses(recent), "usual": usual}
        own |= {"apart": np.array(memory.apart), "limit": np.array(memory.limit), "tolerance": memory.tolerance}
        return {"windows": memory.windows, "times": memory.times} | {key: value[None] for key, value in own.items()}

    @property
    def block(self) -> int:
        return int(self.state["block"])

    @property
    def lookahead(self) -> int:
        return BLOCKS * self.block

    @cached_property
    def _norms(self) -> np.ndarray:
        return np.einsum("wcf,wcf->w", self.state["windows"], self.state["windows"])

    @cached_property
    def _is_related(self) -> bool:
        return bool(self.state["relations"].any())

    def surprise(self, track: Track, patience: int) -> Surprise:
        block, (steps, width), carry = self.block, track.values.shape, Carry()
        length, size = -(-steps // block) * block + self.lookahead, max(MOST_CELLS // width // block, BLOCKS) * block
        cells, band = np.empty((length, width), np.float32, "F"), np.empty((length // block, 3, width), np.float32)
        inside = np.ones(steps, bool) if track.away is None else ~track.away
        for start in progress(range(0, length, size), "Scoring"):
            stop = min(start + size, length)
            given = (track.values, np.nan), (track.clock, np.nan), (inside, False)
            padded = (_padded(own[start:stop], stop - start, blank)[:, None] for own, blank in given)
            cohort = Cohort(*(np.array([own]) for own in (track.home, track.known, patience, start // block)))
            found = self.advance(cohort, carry, *padded)
            cells[start:stop], band[start // block : stop // block] = (own[:, 0] for own in found)
        expected, below, above = band[BLOCKS:].swapaxes(0, 1)
        return Surprise(cells[self.lookahead :][:steps], expected, below, above, block)

    def advance(self, cohort: Cohort, carry: Carry, *steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score more whole blocks, at first `BLOCKS` or more. Arrays are steps by entities, and then channels.

        `steps` are the values, the clock, and whether each step is inside the data and not in a long gap. The result is
        for as many steps, but `lookahead` earlier: their cells, and each block's `expected`, `below` and `above`.
        """
        (values, clock, inside), block, lag = steps, self.block, self.lookahead
        before, count = carry.carried("before", values)[:-1], len(values)
        novel, band, held = self._novelty(cohort, carry, values, before, clock)
        own, broken = self._shocks(cohort, carry, values, before, held)
        seen = (~np.isnan(values)).sum(axis=2, dtype=np.float32)
        seen[seen == 0] = np.nan
        shock, broken = (carry.joined(*pair, 2 * lag) for pair in (("shock", own[0] / seen), ("broken", broken / seen)))
        shared = _smoothed(broken, [block // 2, 2 * block])[lag : lag + count] + FLOOR
        shock = _smoothed(shock, [block // 2, 2 * block, 8 * block, 16 * block])[lag : lag + count]

        novel, margin = carry.joined("novel", novel, BLOCKS), AHEAD * block
        within = carry.joined("inside", inside, lag + margin, False)[: lag + count]
        novelty = np.where(within, holes.mean(novel, axis=2).repeat(block, axis=0), np.nan)
        novelty = _smoothed(novelty, [6 * block])[margin : margin + count]
        parts = carry.joined("parts", np.where(inside[..., None], own[1], np.nan), lag + block)[: count + 2 * block]
        lasting = holes.zeroed(novel[AHEAD : AHEAD + count // block]).repeat(block, axis=0)
        cells = np.maximum(holes.moving_mean(parts, block // 2, block // 2)[block:-block] + lasting / 2, 1e-9)
        cells *= (np.sqrt((shock + shared) * (novelty + shared)) / cells.sum(axis=2))[..., None]
        return cells, carry.joined("band", band, BLOCKS - AHEAD)[: len(band)]

    def _novelty(
        self, cohort: Cohort, carry: Carry, values: np.ndarray, before: np.ndarray, clock: np.ndarray
    ) -> matching.Matches:
        """Of the windows that are now whole, `AHEAD` blocks back. `held` starts `BLOCKS` earlier still."""
        block, state, home, count = self.block, self.state, cohort.home, len(values) // self.block
        around, earlier = (
            carry.joined(name, own, (BLOCKS - 1) * block).reshape(-1, own[0].size)
            for name, own in (("values", values), ("earlier", before))
        )
        whole, shape = slice(BLOCKS // 2, BLOCKS // 2 + count), (count, *values.shape[1:])
        described = windows.describe(around, earlier, block)[whole].reshape(*shape, -1)
        times, early = carry.joined("times", clock[::block], AHEAD)[:count], 0 if cohort.done[0] else AHEAD
        limits = (state[key][home] for key in ("apart", "limit", "tolerance"))
        kept = state["windows"], self._norms, state["times"], state["firsts"][home], state["firsts"][home + 1]
        settings = (
            cohort.done - AHEAD + early,
            matching.Memories(*kept, *limits),
            cohort.patience // block,
            cohort.known,
        )
        found = matching.match(described[early:], times[early:], *settings, carry)
        energy, band, held = (
            _padded(own[::-1], count, blank)[::-1] for own, blank in zip(found, (np.nan, np.nan, False), strict=True)
        )
        energy = energy * windows.fullness(around, block)[whole].reshape(shape) ** 2
        held, phase = carry.joined("held", held, BLOCKS, False), int(cohort.done[0] - AHEAD) % BLOCKS
        novel = _tempered(carry, "novelty", energy, state["usual"][home, 0], held[BLOCKS - phase :], phase, 1)
        return matching.Matches(novel, band, held)

    def _shocks(
        self, cohort: Cohort, carry: Carry, values: np.ndarray, before: np.ndarray, held: np.ndarray
    ) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """Each step's forecast errors, each cell's evidence, and each step's stuck channels and broken relations."""
        state, home, phase = self.state, cohort.home, int(cohort.done[0]) % BLOCKS
        period = held[BLOCKS + AHEAD - phase :], phase, self.block
        errors = linear.forecast_errors(values, before, state["weights"][home], carry)
        own = holes.zeroed(_tempered(carry, "errors", errors**2, state["usual"][home, 1], *period))
        faults = np.float32(STUCK) * stuck.stuck(values, before, state["pauses"][home], cohort.patience[:, None], carry)
        broken = faults.sum(axis=2)
        # A broken relation shows in the innocent channel as much as in the guilty one, so it blames neither.
        if self._is_related:
            energy = linear.apply(values.swapaxes(0, 1), state["relations"][home]).swapaxes(0, 1) ** 2
            broken += holes.zeroed(_tempered(carry, "relations", energy, state["usual"][home, 2], *period)).sum(axis=2)
        return (own.sum(axis=2), own + faults), broken


def _padded(steps: np.ndarray, length: int, blank: object) -> np.ndarray:
    return np.concatenate([steps, np.full((length - len(steps), *steps.shape[1:]), blank, steps.dtype)])


def _tempered(
    carry: Carry, kind: str, energy: np.ndarray, usual: np.ndarray, held: np.ndarray, phase: int, block: int
) -> np.ndarray:
    """Squared errors, divided by the root of their channel's recent level, and growing slowly past a knee.

    Dividing by the level itself would make every quiet channel as loud as the busy ones. The level moves once in
    `BLOCKS` blocks, `phase` of which are over, and `held` starts with those. It stands still during a lasting change.
    """
    size, over, knee = BLOCKS * block, phase * block, NOVELTY_KNEE if kind == "novelty" else ERROR_KNEE
    whole = carry.joined(kind, energy, size)[size - over :]
    periods = whole[: len(whole) // size * size].reshape(-1, size, *usual.shape)
    means = holes.mean(periods, axis=1)
    rates = np.where(held[::BLOCKS][: len(means), :, None] | np.isnan(periods[:, 0]), 0, BLOCKS / HABIT)
    levels = carry.joined(f"{kind} levels", means, 3, usual)
    for index, (rate, mean) in enumerate(zip(rates, means, strict=True), 3):
        levels[index] = levels[index - 1] + rate * (mean - levels[index - 1])
    factor = (0.4 / knee / np.sqrt(levels[: len(means) + 1] + 0.016)).repeat(size, axis=0)[over : len(whole)]
    return knee * np.log1p(energy * factor)


def _smoothed(evidence: np.ndarray, widths: list[int]) -> np.ndarray:
    """The mean of centred averages: a sharp event keeps its peak, and a faint, long one adds up."""
    means = [holes.moving_mean(evidence, width // 2, max(width - 1, 0) // 2) for width in widths]
    return np.maximum(np.mean(means, axis=0), 0)
