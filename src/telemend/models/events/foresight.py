"""How surprising each event is after those before it, by a variable-order Kneser-Ney model."""

import numpy as np
from numba import njit

from telemend.data.sequences import LOST, Sequences
from telemend.models.base import NEVER_SEEN
from telemend.models.events.automaton import Automaton, build_several, step

LEAST_CHANCE = 1e-7  # long contexts that never varied are surer of themselves than they should be


def learn(sequences: Sequences, orders: list[int], whole: bool) -> list[Automaton]:
    """Where streams are `whole` sessions, a code after that for unseen kinds marks their start and their end."""
    edge = sequences.kinds + 1 if whole else LOST
    marks = np.tile([edge, LOST, edge], len(sequences.bounds))
    codes = np.insert(sequences.codes.astype(np.int32), sequences.bounds.repeat(3), marks)[2:-2]
    kept = np.r_[LOST, codes[:-1]] != LOST  # a mark with no event beside it teaches nothing
    kept |= np.r_[codes[1:], LOST] != LOST
    return build_several(np.where(kept | (codes != edge), codes, LOST).astype(np.int32), orders)


@njit(cache=True, inline="always")
def _state(model: Automaton, codes: np.ndarray, start: int, stop: int, order: int, edge: int) -> int:
    state = step(model, 0, edge)[1] if stop - start < order else 0
    for code in codes[max(start, stop - order) : stop]:
        state = step(model, state, code)[1] if code >= 0 else 0
    return state


@njit(cache=True)
def surprise(
    model: Automaton, codes: np.ndarray, starts: np.ndarray, stops: np.ndarray, asked: np.ndarray, order: int, edge: int
) -> np.ndarray:
    """In nats, of each code `asked` after the events from its start to its stop."""
    known = np.zeros(edge + 1, np.bool_)
    known[model.symbol[: model.first[1]]] = True
    nats, state = np.zeros(len(stops), np.float32), 0
    for i, stop in enumerate(stops):
        if not i or stop != stops[i - 1] + 1 or starts[i] != starts[i - 1]:
            state = _state(model, codes, starts[i], stop, order, edge)
        if asked[i] >= 0 and known[asked[i]]:
            blind = 0.0 if state else np.log(model.first[1])  # with no context, as after a loss, any kind may come
            chance, state = step(model, state, asked[i])
            nats[i] = max(-np.log(chance + LEAST_CHANCE) - blind, 0.0)
            continue
        state = 0
        if asked[i] >= 0 and asked[i] != edge:
            nats[i] = NEVER_SEEN
    return nats


@njit(cache=True)
def likeliest(
    model: Automaton, codes: np.ndarray, starts: np.ndarray, stops: np.ndarray, order: int, edge: int
) -> np.ndarray:
    """What most often followed the longest context that anything followed."""
    found = np.full(len(stops), LOST, np.int32)
    for i, stop in enumerate(stops):
        state = _state(model, codes, starts[i], stop, order, edge)
        while state >= 0 and model.first[state] == model.first[state + 1]:
            state = model.link[state]
        most = -1.0
        if state >= 0:
            for own in range(model.first[state], model.first[state + 1]):
                if model.mass[own] > most:
                    most, found[i] = model.mass[own], model.symbol[own]
    return found
