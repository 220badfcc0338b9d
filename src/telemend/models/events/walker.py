"""One walk through the training events, which changes place wherever two places have the same recent events."""

import numpy as np
from numba import njit

from telemend.models.events.pieces import RUN, Pieces

TRIES, LOOKS = 4, 48  # pieces asked for one jump, and places looked at in each
DRIFT = 0.3  # how far a jump may land from the walk's own progress, as a share of what is left
EARLIEST, LATEST = 0.85, 2  # when a walk may end, as a share of its wanted length
HOMING = 0.8  # from this progress on, a walk inside a long stream seeks its guide
PLACE = 2**32 - 1


@njit(cache=True)
def _search(pieces: Pieces, path: np.ndarray, done: int, low: int, aim: int, high: int, order: int) -> tuple[int, int]:
    """The place from `low` to `high`, near `aim`, whose past is most like the path's; and how many events agree."""
    codes, leads, exits, here = pieces.codes, pieces.leads, pieces.exits, path[done - 1]
    key = np.int64(pieces.junction[here]) << 32
    above = np.searchsorted(exits, key + aim)
    below, best, most = above - 1, -1, 0
    for _ in range(LOOKS):
        down, up = below >= 0 and exits[below] >= key + low, above < len(exits) and exits[above] < key + high
        if up and (not down or exits[above] - key - aim <= key + aim - exits[below]):
            place, above = exits[above] & PLACE, above + 1
        elif down:
            place, below = exits[below] & PLACE, below - 1
        else:
            break
        same = 1
        while same < min(done, RUN, place + 1) and leads[place - same]:
            if codes[place - same] != codes[path[done - 1 - same]]:
                break
            same += 1
        if same > most and place != here and not (same >= RUN - 1 and pieces.private[place + 1]):
            best, most = place, same
            if same >= order:
                break
    return best, most


@njit(cache=True)
def walk(
    pieces: Pieces,
    guide: int,
    mates: np.ndarray,
    path: np.ndarray,
    done: int,
    restless: float,
    order: int,
    rng: np.random.Generator,
) -> int:
    """Extends a stream's `path` of `done` positions by a piece like the `guide` (its first mate); gives the length.

    It jumps among the `mates` with the chance `restless` at each event, and whenever it is about to copy a private run
    or to pass a loss. Jumps keep to the walk's progress, so it starts and ends as real streams do. Inside a long stream
    it ends where its guide does, lest it be trapped in one phase of the stream.
    """
    bounds, first, closes, home = pieces.bounds, done, pieces.closes[guide], mates[:1]
    start, last, copied = bounds[guide], bounds[guide + 1] - 1, RUN
    wanted = last + 1 - start
    astray = done > 0 and pieces.group[piece_at(pieces, path[done - 1])] == pieces.group[guide]
    if not astray:
        mate = mates[int(rng.random() * len(mates))]
        path[done], done = bounds[mate] if pieces.opens[mate] and pieces.opens[guide] else start, done + 1
    astray = astray and not (path[done - 1] == start - 1 and pieces.leads[start - 1])
    while done - first < (LATEST * wanted + RUN if closes else 1.3 * wanted):
        here, progress = path[done - 1], (done - first) / wanted
        stuck, left = not pieces.leads[here], RUN
        if closes and (stuck or progress >= 1):
            piece = piece_at(pieces, here)
            left = bounds[piece + 1] - 1 - here if pieces.closes[piece] else len(pieces.codes)
        if progress >= EARLIEST and (left == 0 if closes else here == last):
            break
        forced = stuck or (copied >= RUN - 1 and pieces.private[here + 1])
        late = closes and progress >= 1 and not forced
        homing = not closes and progress >= HOMING
        wants = not start <= here < last if homing else rng.random() < restless
        if forced or late or astray or wants:
            best, most, enough = -1, 0, min(order, done)
            for attempt in range(3 * TRIES if forced else TRIES):
                among = home if homing and attempt < TRIES else mates
                mate = among[int(rng.random() * len(among))]
                low, high = bounds[mate], bounds[mate + 1] - (not pieces.closes[mate])
                share = abs(progress + DRIFT * max(1 - progress, 0) * rng.standard_normal())
                aim = low + int(min(share, 1) * (high - low))
                if late:
                    low = max(low, high - left)
                elif attempt >= 2 * TRIES and best < 0 and stuck and left > 0:  # the mates offer no way on
                    low, aim, high = 0, int(rng.random() * bounds[-1]), bounds[-1]
                place, same = _search(pieces, path, done, low, max(aim, low), high, enough)
                if same > most:
                    best, most = place, same
                if most >= enough:
                    break
            if best >= 0 and (forced or astray or 2 * most >= enough):
                here, copied, astray = best, most, False
            elif astray and (stuck or done - first >= min(RUN, wanted // 2)):
                here, copied, astray = start - 1, 0, False
            elif stuck:
                break
        path[done], done, copied = here + 1, done + 1, copied + 1
    return done


@njit(cache=True, inline="always")
def piece_at(pieces: Pieces, place: int) -> int:
    return np.searchsorted(pieces.bounds, place + 1) - 1  # type: ignore[return-value]


@njit(cache=True)
def cross(pieces: Pieces, guide: int, mates: np.ndarray, path: np.ndarray, rng: np.random.Generator) -> int:
    """A whole stream that changes to a mate only where both have had the same events, in any order; and its length.

    So what was opened is closed, as often: this suits short sessions whose steps run side by side.
    """
    bounds, done, here = pieces.bounds, 1, pieces.bounds[guide]
    path[0] = here
    while pieces.leads[here] and done < LATEST * (bounds[guide + 1] - bounds[guide]):
        for _ in range(int(rng.random() * TRIES)):
            mate = mates[int(rng.random() * len(mates))]
            place = bounds[mate] + done - 1
            if place < bounds[mate + 1] and pieces.leads[place] and pieces.tally[place] == pieces.tally[here]:
                here = place if pieces.junction[place] == pieces.junction[here] else here
        here += 1
        path[done], done = here, done + 1
    return done
