"""Each window against those of training and of its entity's own past."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from telemend.data import holes
from telemend.data.carry import Carry
from telemend.models.series.windows import HIGHEST, LOWEST, MEAN, WEIGHTS, novelty, unseen_part

MOST_RECENT = 1024
BATCH = 16  # windows scored at once; they cannot be each other's precedent, nor that of the next batch


class Memories(NamedTuple):
    """The `Memory` of some entities. Each has the rows from its `firsts` to its `stops` of the first three arrays."""

    windows: np.ndarray
    norms: np.ndarray
    times: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray
    apart: np.ndarray
    limit: np.ndarray
    tolerance: np.ndarray


class Matches(NamedTuple):
    """For each block: its squared distance in each channel, its precedent's band, and if it is in a lasting change."""

    energy: np.ndarray
    band: np.ndarray
    held: np.ndarray


def match(
    windows: np.ndarray,
    times: np.ndarray,
    done: np.ndarray,
    memories: Memories,
    patience: np.ndarray,
    known: np.ndarray,
    carry: Carry,
) -> Matches:
    """`windows` is blocks by entities by channels by features. The blocks `done` before differ by whole batches.

    Windows join their entity's past as they age. Those of a lasting change wait until it ends or is `patience` blocks
    old, since otherwise an outage would soon be its own precedent.
    """
    if "past" not in carry:
        carry["past"], carry["norms"] = (np.full((1, len(done)), None) for _ in range(2))
        carry["past"].fill(np.empty((0, *windows.shape[2:]), np.float32))
        carry["norms"].fill(np.empty(0, np.float32))
        carry["ages"] = np.zeros((2, len(done)), np.int64)
    nearest, age, (running, learned) = np.empty_like(windows), np.empty(times.shape, np.int64), carry["ages"]
    cuts = [0, *range(BATCH - int(done[0]) % BATCH, len(windows), BATCH), len(windows)]
    for start, stop in pairwise(cuts):
        first, batch = done + start, slice(start, stop)
        if first[0] % BATCH == 0:
            waiting = (running < patience) & (known | (first - running > 2 * BATCH))
            learned = np.maximum(first - np.maximum(BATCH, running * waiting), learned)
        nearest[batch] = _nearest(windows[batch], times[batch], first, learned, memories, carry)
        errors = np.square(windows[batch] - nearest[batch])
        strayed = np.log(np.fmax(errors[..., MEAN] / memories.tolerance, 1)).sum(axis=-1) > 1.5
        novel, steps = strayed | (novelty(errors) > memories.limit), np.arange(stop - start)[:, None]
        age[batch] = steps - np.maximum.accumulate(np.where(novel, -1 - running, steps), axis=0)
        running = age[stop - 1]
    carry["ages"] = np.stack([running, learned])
    mean, lowest, highest = (nearest[..., feature] / WEIGHTS[feature] for feature in (MEAN, LOWEST, HIGHEST))
    nearest -= windows
    energy = np.einsum("...f,...f->...", nearest, nearest) / len(WEIGHTS)
    return Matches(energy, np.stack([mean, mean - lowest, highest - mean], axis=2), (age > BATCH) & (age <= patience))


def _nearest(
    windows: np.ndarray, times: np.ndarray, first: np.ndarray, learned: np.ndarray, memories: Memories, carry: Carry
) -> np.ndarray:
    """Each window's precedent. Every second window is added to the past, to be used once it is among the `learned`."""
    phase, (pasts,), (norms,) = int(first[0]) % BATCH, carry["past"], carry["norms"]
    rows, missing = slice(phase, phase + len(windows)), np.isnan(windows[..., MEAN])
    # Always a whole batch: products of another shape round differently, and would settle near ties differently.
    flat = np.zeros((len(first), BATCH, windows[0, 0].size), np.float32)
    flat[:, rows] = -2 * holes.zeroed(windows).reshape(*times.shape, -1).swapaxes(0, 1)
    nearest, unripe = np.empty_like(windows), (first + 1) // 2 - (learned + 1) // 2
    recalled, partial = times[0] < memories.times[memories.stops - 1] + memories.apart, missing.any(axis=(0, 2))

    def distances(entity: int, among: np.ndarray, norms: np.ndarray) -> np.ndarray:
        found = (flat[entity] @ among.reshape(len(among), -1).T)[rows] + norms
        return found - unseen_part(missing[:, entity], among) if partial[entity] else found

    for entity, (start, stop, young) in enumerate(np.c_[memories.firsts, memories.stops, unripe].tolist()):
        among, ripe = memories.windows[start:stop], len(pasts[entity]) - young
        trained = distances(entity, among, memories.norms[start:stop])
        if recalled[entity]:
            trained[abs(times[:, entity, None] - memories.times[start:stop]) < memories.apart[entity]] = np.inf
        nearest[:, entity] = among[trained.argmin(axis=1)]
        if ripe:
            recent = slice(max(ripe - MOST_RECENT, 0), ripe)
            lived = distances(entity, pasts[entity][recent], norms[entity][recent])
            if (closer := lived.min(axis=1) < trained.min(axis=1)).any():
                nearest[closer, entity] = pasts[entity][recent][lived.argmin(axis=1)[closer]]
    new = np.where(np.isnan(windows), nearest, windows)[phase % 2 :: 2]
    sizes = np.square(new).sum(axis=(2, 3))
    for entity, young in enumerate(unripe.tolist() if len(new) else ()):
        pasts[entity] = np.concatenate([pasts[entity][-MOST_RECENT - young :], new[:, entity]])
        norms[entity] = np.concatenate([norms[entity][-MOST_RECENT - young :], sizes[:, entity]])
    return nearest
