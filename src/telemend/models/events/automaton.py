"""A variable-order Kneser-Ney model of events, kept in a suffix automaton, which is linear in size at any order."""

from typing import NamedTuple

import numpy as np
from numba import njit

Ints = np.ndarray
DISCOUNT = 0.9
LISTED = 6  # of a state's edges, this many are found by walking its list, and the rest by hashing


class Automaton(NamedTuple):
    """A state stands for contexts that always occur together, and `link` leads to the next shorter ones.

    The edges of state s are `first[s]` to `first[s + 1]`. Each gives its `symbol` some probability `mass`, and leads to
    a `target`; the rest, `backoff`, is shared out as the linked state does. State 0 is the empty context.
    """

    link: np.ndarray
    backoff: np.ndarray
    first: np.ndarray
    symbol: np.ndarray
    target: np.ndarray
    mass: np.ndarray


def build(codes: np.ndarray, order: int) -> Automaton:
    """From codes in which anything negative breaks the context."""
    return build_several(codes, [order])[0]


def build_several(codes: np.ndarray, orders: list[int]) -> list[Automaton]:
    length, link, visits, head, following, symbol, target, owner, slots = _suffix_automaton(codes)
    ranked = np.argsort(length).astype(np.int32)
    return [
        Automaton(*_smoothed(length, link, visits.copy(), head, following, symbol, target, owner, slots, ranked, order))
        for order in orders
    ]


@njit(cache=True, inline="always")
def _slot(slots: Ints, owner: Ints, symbol: Ints, state: int, code: int) -> int:
    """Where the hash table has this edge, or has room for it."""
    slot = (state * 40503 + code * 2654435761) & (len(slots) - 1)
    while slots[slot] >= 0 and (owner[slots[slot]] != state or symbol[slots[slot]] != code):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@njit(cache=True, inline="always")
def _edge(head: Ints, following: Ints, slots: Ints, owner: Ints, symbol: Ints, state: int, code: int) -> int:
    edge = head[state]
    for _ in range(LISTED):
        if edge < 0 or symbol[edge] == code:
            return edge
        edge = following[edge]
    return slots[_slot(slots, owner, symbol, state, code)]


@njit(cache=True)
def _prepend(head: Ints, following: Ints, slots: Ints, owner: Ints, symbol: Ints, state: int, edge: int) -> None:
    following[edge], head[state] = head[state], edge
    for _ in range(LISTED):
        edge = following[edge]
        if edge < 0:
            return
    slots[_slot(slots, owner, symbol, state, symbol[edge])], owner[edge] = edge, state


@njit(cache=True)
def _suffix_automaton(codes: np.ndarray) -> tuple:
    """Blumer's online construction, for many strings. Edges are in linked lists, and in a hash table."""
    size = len(codes) + 2
    length, visits = np.zeros(2 * size, np.int32), np.zeros(2 * size, np.int32)
    link, head = np.full(2 * size, -1, np.int32), np.full(2 * size, -1, np.int32)
    following, symbol, target = np.empty(4 * size, np.int32), np.empty(4 * size, np.int32), np.empty(4 * size, np.int32)
    owner, slots = np.empty(4 * size, np.int32), np.full(2 ** int(np.log2(4 * size) + 1), -1, np.int32)
    states, edges, last = 1, 0, 0
    for code in codes:
        if code < 0:
            last = 0
            continue
        state, new = last, -1
        edge = _edge(head, following, slots, owner, symbol, state, code)
        if edge < 0:
            new, states = states, states + 1
            length[new], link[new] = length[last] + 1, 0
        while state >= 0 and edge < 0:
            symbol[edges], target[edges] = code, new
            _prepend(head, following, slots, owner, symbol, state, edges)
            state, edges = link[state], edges + 1
            edge = _edge(head, following, slots, owner, symbol, state, code) if state >= 0 else -1
        if state >= 0:
            last = old = target[edge]
            if length[old] != length[state] + 1:  # the shorter contexts of `old` now occur without the longer ones
                last, states = states, states + 1
                length[last], link[last], link[old] = length[state] + 1, link[old], last
                copied = head[old]
                while copied >= 0:
                    symbol[edges], target[edges] = symbol[copied], target[copied]
                    _prepend(head, following, slots, owner, symbol, last, edges)
                    edges, copied = edges + 1, following[copied]
                while state >= 0 and target[edge] == old:
                    target[edge], state = last, link[state]
                    edge = _edge(head, following, slots, owner, symbol, state, code) if state >= 0 else edge
            if new >= 0:
                link[new] = last
        last = new if new >= 0 else last
        visits[last] += 1
    return length[:states], link[:states], visits[:states], head[:states], following, symbol, target, owner, slots


@njit(cache=True)
def _smoothed(
    length: Ints,
    link: Ints,
    visits: Ints,
    head: Ints,
    following: Ints,
    symbol: Ints,
    target: Ints,
    owner: Ints,
    slots: Ints,
    ranked: Ints,
    order: int,
) -> tuple:
    """Keeps the states within `order`, and turns their counts into interpolated probabilities."""
    for state in ranked[:0:-1]:
        visits[link[state]] += visits[state]
    place, kept, edges = np.zeros(len(link), np.int32), 0, 0
    kinds = np.zeros(len(symbol), np.int32)  # in how many longer contexts an edge is seen
    for state in ranked:
        if state and length[link[state]] >= order:
            place[state] = place[link[state]]
            continue
        place[state], kept, edge = kept, kept + 1, head[state]
        while edge >= 0:
            if state:
                kinds[_edge(head, following, slots, owner, symbol, link[state], symbol[edge])] += 1
            edge, edges = following[edge], edges + 1
    links, first, backoff = np.empty(kept, np.int32), np.zeros(kept + 1, np.int32), np.ones(kept, np.float32)
    symbols, targets, mass = np.empty(edges, np.int32), np.empty(edges, np.int32), np.empty(edges, np.float32)
    for state in ranked:
        if state and length[link[state]] >= order:
            continue
        own, edge = place[state], head[state]
        links[own], start = place[link[state]] if state else -1, first[own]
        stop = start
        while edge >= 0:
            mass[stop] = kinds[edge] if kinds[edge] else visits[target[edge]]
            symbols[stop], targets[stop], stop, edge = symbol[edge], place[target[edge]], stop + 1, following[edge]
        first[own + 1] = stop
        if stop > start:
            # A state that spans several orders is discounted as if it had passed through each of them.
            discount = max(DISCOUNT ** (min(length[state], order) - length[link[state]]), 1e-3) if state else 0.0
            total = mass[start:stop].sum()
            backoff[own] = discount * (stop - start) / total
            mass[start:stop] = (mass[start:stop] - discount) / total
    return links, backoff, first, symbols, targets, mass


@njit(cache=True)
def step(model: Automaton, state: int, code: int) -> tuple[float, int]:
    """The probability of `code` in this state, and the state after it."""
    chance, share, after = 1e-12, 1.0, -1
    while state >= 0 and (after < 0 or share > 1e-4 * chance):
        for edge in range(model.first[state], model.first[state + 1]):
            if model.symbol[edge] == code:
                chance += share * model.mass[edge]
                after = model.target[edge] if after < 0 else after
                break
        share, state = share * model.backoff[state], model.link[state]
    return chance, max(after, 0)


@njit(cache=True)
def state_after(model: Automaton, codes: np.ndarray) -> int:
    state = 0
    for code in codes:
        state = step(model, state, code)[1] if code >= 0 else 0
    return state
