"""New streams as walks through the training events, each as new as its guide is among the real ones.

A guide is a real stream. Several walks are tried for each of its pieces, among the pieces that are most like it.
The one kept best matches the guide's length, how much of it other streams repeat, and how far it is from them.
"""

import numpy as np
from numba import njit

from telemend.data.sequences import Sequences
from telemend.models.base import State, Walked
from telemend.models.events.pieces import RUN, Pieces, cut, run_hashes
from telemend.models.events.walker import LATEST, cross, piece_at, walk

KEPT = ("codes", "threads", "details")
ORDER = 6  # events that should agree at a jump
NEIGHBOURS, MATES, WALKS = 20, 2, 8
CALMEST, WILDEST = 0.004, 0.1  # the chance of a jump at each event differs between walks
LENGTH, UNFINISHED, REPEATS, DISTANCE, CLINGING = 1.0, 1.0, 3.0, 1.0, 4.0  # what a walk's faults cost
MARGIN = 0.2  # a walk aims this much further from the real streams than its guide is, on a log scale
WIDTH, POOL, BATCH = 256, 4096, 1024  # counts in a profile; pieces searched for neighbours; guides searched at once


def learn(sequences: Sequences) -> State:
    """Events of different `threads` never mix: here they are groups. A jump needs equal `details`, if there are any."""
    small = {
        name: own.astype(np.min_scalar_type(-own.max(initial=0) - 1))
        for name in KEPT
        for own in [getattr(sequences, name)]
    }
    return small | {"kinds": np.asarray(sequences.kinds), "bounds": sequences.bounds}


def draw(
    state: State, order: int, streams: np.ndarray, group: int | None, most: int | None, rng: np.random.Generator
) -> Walked:
    """See `Model.draw_events`."""
    codes, groups, details = (state[name] for name in KEPT)
    pieces = cut(Sequences(codes, state["bounds"], int(state["kinds"]), groups, np.zeros(0), details))
    usable = np.arange(len(pieces.group)) if group is None else np.flatnonzero(pieces.group == group)
    low, high = (np.searchsorted(pieces.stream[usable], streams, side) for side in ("left", "right"))
    plans = np.r_[0, np.cumsum(high - low)]
    guides = usable[np.arange(plans[-1]) + (low - plans[:-1]).repeat(high - low)]
    if most is not None:  # a stretch from anywhere in the guide
        sizes = np.diff(pieces.bounds)[guides]
        spare = np.searchsorted(np.cumsum(sizes), sizes.sum() - most, side="right")
        start = rng.integers(spare + 1)
        guides = guides[start : start + np.searchsorted(np.cumsum(sizes[start:]), most) + 1]
        plans = np.array([0, len(guides)])
    searched = np.unique(guides[pieces.twins[guides] < 0])
    near = _neighbours(pieces, searched, rng)
    profiled, slots = np.unique(near, return_inverse=True)
    by_twin = np.argsort(pieces.twins, kind="stable")
    return Walked(
        *_streams(
            pieces,
            guides,
            plans,
            np.searchsorted(searched, guides),
            near,
            slots.reshape(near.shape),
            _profiles(pieces, profiled),
            by_twin,
            pieces.twins[by_twin],
            min(order, ORDER),
            rng,
        )
    )


def _profiles(pieces: Pieces, chosen: np.ndarray) -> np.ndarray:
    """The logarithm of each piece's counts of events."""
    width, sizes = min(pieces.codes.max() + 1, WIDTH), pieces.bounds[chosen + 1] - pieces.bounds[chosen]
    places = np.arange(sizes.sum()) + (pieces.bounds[chosen] - np.cumsum(sizes) + sizes).repeat(sizes)
    cells = np.arange(len(chosen)).repeat(sizes) * width + pieces.codes[places] % width
    return np.log1p(np.bincount(cells, minlength=len(chosen) * width), dtype=np.float32).reshape(-1, width)


def _neighbours(pieces: Pieces, guides: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each guide, then the nearest pieces of its group that end as it does. It fills any places left over itself."""
    near, pools = guides[:, None].repeat(NEIGHBOURS + 1, axis=1), 2 * pieces.group + pieces.closes
    distinct = pieces.twins < 0
    distinct[np.unique(pieces.twins, return_index=True)[1]] = True
    for pool in np.unique(pools[guides]):
        members, rows = (
            rng.permutation(np.flatnonzero(distinct & (pools == pool)))[:POOL],
            np.flatnonzero(pools[guides] == pool),
        )
        theirs, count = _profiles(pieces, members), min(NEIGHBOURS, len(members) - 1)
        for some in np.split(rows, range(BATCH, len(rows), BATCH)):
            distances = (theirs**2).sum(axis=1) - 2 * _profiles(pieces, guides[some]) @ theirs.T
            distances[guides[some, None] == members] = np.inf
            near[some, 1 : count + 1] = members[np.argpartition(distances, count, axis=1)[:, :count]]
    return near


@njit(cache=True)
def _standing(profile: np.ndarray, profiles: np.ndarray, slots: np.ndarray) -> tuple[float, float]:
    """The log of the distance to the nearest of these profiles, and of its ratio to the next three."""
    least = np.full(4, np.inf)
    for slot in slots:
        total = 0.0
        for column in range(len(profile)):
            total += (profile[column] - profiles[slot, column]) ** 2
        distance = np.sqrt(total) + 0.1
        for rank in range(4):
            least[rank], distance = min(least[rank], distance), max(least[rank], distance)
    return np.log(least[0]), np.log(3 * least[0] / (least[1] + least[2] + least[3]))


@njit(cache=True)
def _described(pieces: Pieces, path: np.ndarray, first: int, closes: bool, width: int) -> tuple[np.ndarray, float]:
    """The profile of a path from `first` on, and the share of its runs that training has."""
    lead = min(first, RUN - 1)
    codes, profile = pieces.codes[path[first - lead :]], np.zeros(width, np.float32)
    hashes, known, runs, copies = run_hashes(codes, closes), pieces.known, 0, 0
    for at in range(lead, len(codes)):
        profile[codes[at] % width] += 1
        if hashes[at] and (len(codes) - 1 - at) % 4 == 0:
            runs += 1
            copies += known[min(np.searchsorted(known, hashes[at]), len(known) - 1)] == hashes[at]
    return np.log1p(profile), copies / max(runs, 1)


@njit(cache=True)
def _best_walk(
    pieces: Pieces,
    near: np.ndarray,
    slots: np.ndarray,
    profiles: np.ndarray,
    path: np.ndarray,
    done: int,
    order: int,
    rng: np.random.Generator,
) -> int:
    guide, mates, least, best = near[0], near[: MATES + 1].copy(), np.inf, path[:0].copy()
    others = slots[slots != slots[0]]
    usual = _standing(profiles[slots[0]], profiles, others)
    surplus = 0.0
    size = pieces.bounds[guide + 1] - pieces.bounds[guide]
    is_short = pieces.opens[guide] and pieces.closes[guide] and size <= RUN
    for attempt in range(-2 * WALKS * is_short, 4 * WALKS):
        for mate in range(1, len(mates)):
            mates[mate] = near[int(rng.random() * (len(others) + 1))]
        if attempt < 0:
            stop = cross(pieces, guide, near, path, rng)
        else:
            stop = walk(pieces, guide, mates, path, done, CALMEST * (WILDEST / CALMEST) ** rng.random(), order, rng)
        profile, repeated = _described(pieces, path[:stop], done, pieces.closes[guide], profiles.shape[1])
        cost = LENGTH * abs(np.log((stop - done + 0.1) / size))
        cost += REPEATS * abs(repeated - pieces.repeated[guide])
        last = piece_at(pieces, path[stop - 1])
        if pieces.bounds[last + 1] != path[stop - 1] + 1 or not (
            pieces.closes[last] if pieces.closes[guide] else last == guide
        ):
            cost += UNFINISHED
        if len(others) >= 4:
            distance, ratio = _standing(profile, profiles, slots[: len(others) + 1])
            cost += DISTANCE * abs(distance - usual[0] - MARGIN) + CLINGING * max(usual[1] - ratio, 0)
        if cost < least:
            least, best, surplus = cost, path[done:stop].copy(), repeated - pieces.repeated[guide]
        if attempt >= WALKS - 1 and surplus < 0.5:
            break
    for at in range(len(best)):
        path[done + at] = best[at]
    return done + len(best)


@njit(cache=True)
def _streams(
    pieces: Pieces,
    guides: np.ndarray,
    plans: np.ndarray,
    rows: np.ndarray,
    near: np.ndarray,
    slots: np.ndarray,
    profiles: np.ndarray,
    by_twin: np.ndarray,
    twins: np.ndarray,
    order: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Stream `i` follows the guides from `plans[i]` to `plans[i + 1]`."""
    bounds, room = pieces.bounds, 0
    for guide in guides:
        room += LATEST * (bounds[guide + 1] - bounds[guide]) + RUN * (pieces.twins[guide] < 0)
    places, ends = np.empty(room, np.int32), np.zeros(len(plans), np.int64)
    for stream in range(len(plans) - 1):
        path, done = places[ends[stream] :], 0
        for step in range(plans[stream], plans[stream + 1]):
            guide = guides[step]
            if pieces.twins[guide] < 0:
                done = _best_walk(pieces, near[rows[step]], slots[rows[step]], profiles, path, done, order, rng)
                continue
            # Real streams repeat this one, so a new one may: it differs in its times and arguments.
            low, high = np.searchsorted(twins, pieces.twins[guide]), np.searchsorted(twins, pieces.twins[guide] + 1)
            done = cross(pieces, guide, by_twin[low:high], path, rng)
        ends[stream + 1] = ends[stream] + done
    return places[: ends[-1]], ends
