"""Training streams as pieces that can stand in for each other, and how much of each the others repeat."""

from typing import NamedTuple

import numpy as np
from numba import njit

from telemend.data.sequences import LOST, Sequences

RUN = 40  # events in a row that count as a copy
PIECE, LONGEST = 256, 5000  # longer streams are cut into pieces
FEWEST_STREAMS = 20  # with fewer, any stream is cut, so that its parts have something to be compared with
FACTOR = 0x9E3779B97F4A7C15
OLDEST = pow(FACTOR, RUN, 2**64)


class Pieces(NamedTuple):
    """Positions count the recorded events only.

    Attributes:
        codes: The event at each position.
        leads: Whether the next position really came next, in the same stream and group.
        private: Whether the run that ends at a position occurs in no other piece.
        junction: A number that is equal at positions where a walk may change from one to the other.
        tally: A number that is equal where two streams have had the same events so far, in any order.
        exits: The positions that lead on, with their junction in the high bits, sorted.
        known: The hashes of all runs, sorted.
        bounds: Where each piece starts, and the total length.
        stream: The stream of each piece.
        group: The group of each piece.
        opens: Whether a piece starts its stream.
        closes: Whether it ends its stream.
        repeated: The share of its runs that another piece has too.
        twins: A number that is equal for whole streams with the same events and group; -1 where there is no other.
    """

    codes: np.ndarray
    leads: np.ndarray
    private: np.ndarray
    junction: np.ndarray
    tally: np.ndarray
    exits: np.ndarray
    known: np.ndarray
    bounds: np.ndarray
    stream: np.ndarray
    group: np.ndarray
    opens: np.ndarray
    closes: np.ndarray
    repeated: np.ndarray
    twins: np.ndarray


def cut(sequences: Sequences) -> Pieces:
    """A piece keeps to one group, which `sequences.threads` gives."""
    kept = np.flatnonzero(sequences.codes != LOST)
    codes, groups = sequences.codes[kept].astype(np.int32), sequences.threads[kept].astype(np.int64)
    streams = np.searchsorted(sequences.bounds, kept, side="right") - 1
    opening = np.diff(streams, prepend=-1) > 0
    parting, broken = opening | (np.diff(groups, prepend=-2) != 0), np.diff(kept, prepend=-1) > 1
    leads = np.r_[~(parting | broken)[1:], False]
    bounds = _bounds(np.r_[np.flatnonzero(parting), len(kept)], LONGEST if opening.sum() >= FEWEST_STREAMS else PIECE)
    starts, piece = bounds[:-1], np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    opens, closes = opening[starts], np.r_[opening[starts[1:]], True]

    hashes, tally, whole = _hashed(codes, np.r_[np.flatnonzero(opening), len(kept)])
    counted = np.flatnonzero(hashes)
    known, first, run = np.unique(hashes[counted], return_index=True, return_inverse=True)
    owner, private = piece[counted], np.zeros(len(kept), bool)
    private[counted] = (np.bincount(run, owner != owner[first][run]) == 0)[run]
    runs, shared = (np.bincount(owner, own, len(starts)) for own in (None, ~private[counted]))

    intact = opens & closes & (np.add.reduceat(~leads, starts, dtype=int) == 1)
    keys = np.where(intact, whole[np.cumsum(opens) - 1] + groups[starts].astype(np.uint64), 0)
    _, twins, copies = np.unique(keys, return_inverse=True, return_counts=True)
    twins = np.where(intact & (copies[twins] > 1), twins, -1)

    junction = np.unique(groups * (sequences.kinds + 1) + codes, return_inverse=True)[1]
    if len(sequences.details):
        junction = np.unique(junction << 32 | sequences.details[kept], return_inverse=True)[1]
    exits = np.sort((junction << 32 | np.arange(len(kept)))[leads])
    by_position = codes, leads, private, junction.astype(np.int32), tally, exits, known
    return Pieces(
        *by_position, bounds, streams[starts], groups[starts], opens, closes, shared / np.maximum(runs, 1), twins
    )


def _bounds(parts: np.ndarray, longest: int) -> np.ndarray:
    sizes = np.diff(parts)
    counts = np.where(sizes > longest, sizes // PIECE, 1)
    within = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
    return np.r_[parts[:-1].repeat(counts) + within * sizes.repeat(counts) // counts.repeat(counts), parts[-1]]


@njit(cache=True)
def run_hashes(codes: np.ndarray, closes: bool) -> np.ndarray:
    """A hash of the `RUN` events up to each, or 0. A shorter stream is one run, once it `closes`."""
    hashes, value = np.zeros(len(codes), np.uint64), np.uint64(0)
    for at in range(len(codes)):
        value = value * np.uint64(FACTOR) + np.uint64(codes[at] + 1)
        if at >= RUN:
            value -= np.uint64(OLDEST) * np.uint64(codes[at - RUN] + 1)
        if at >= RUN - 1 or (closes and at == len(codes) - 1):
            hashes[at] = value
    return hashes


@njit(cache=True)
def _hashed(codes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hash of each run, of the counts up to each event, and of each whole stream."""
    tally = np.empty(len(codes), np.uint64)
    hashes, whole = np.empty(len(codes), np.uint64), np.zeros(len(bounds) - 1, np.uint64)
    for stream in range(len(whole)):
        own = codes[bounds[stream] : bounds[stream + 1]]
        hashes[bounds[stream] : bounds[stream + 1]] = run_hashes(own, len(own) > 0)
        total = np.uint64(0)
        for at in range(bounds[stream], bounds[stream + 1]):
            total += _mixed(_mixed(np.uint64(codes[at] + 1)))
            tally[at], whole[stream] = total, _mixed(whole[stream] + total)
    return hashes, tally, whole


@njit(cache=True, inline="always")
def _mixed(value: np.uint64) -> np.uint64:
    value *= np.uint64(FACTOR)
    return value ^ (value >> np.uint64(29))
