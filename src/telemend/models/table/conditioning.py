"""Given values, for generators that cannot take them as input. The work is bounded however rare the values are."""

from collections.abc import Callable

import numpy as np

CLOSE = 0.05  # a distance that counts as a match: in normal scores, so 2% of the rows on either side at the median
MISMATCH = 10.0  # the distance between two categories
POOL, POOLS, POOL_CELLS = 8192, 32, 4_000_000  # rows in a pool; the most pools, and cells in all
ENOUGH, FEWEST = 300, 20  # rows to resample from
MOVES, REDRAWN = 20, 0.2


def nearest(distances: np.ndarray) -> np.ndarray:
    """The rows that match, or else the few nearest, without any that are far worse than the best."""
    few = np.sort(distances)[:FEWEST][-1] if (distances <= CLOSE).sum() < FEWEST / 4 else CLOSE
    return np.flatnonzero(distances <= max(min(few, distances.min() + 1), CLOSE))


def conditioned(
    draw: Callable[[np.ndarray], np.ndarray],
    size: int,
    distance: Callable[[np.ndarray], np.ndarray],
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """`n` rows at next to no `distance`, from a generator that turns `size` standard normal numbers into a row.

    They come from pools of draws if enough of those match. If not, the nearest are resampled, and their noise is moved
    in ways that keep it standard normal: by turns, a Crank-Nicolson step and a new draw of a few of its numbers. A move
    stands if its row matches or is no further off, so copies part, and rows that did not match draw closer.
    """
    kept: list[tuple[np.ndarray, ...]] = []
    for pools in range(1, POOLS + 1):
        noise = rng.standard_normal((max(POOL, n), size), np.float32)
        rows = draw(noise)
        distances = distance(rows)
        kept.append(tuple(own[nearest(distances)] for own in (noise, rows, distances)))
        matches = sum((own[-1] <= CLOSE).sum() for own in kept)
        if matches >= min(n, ENOUGH) or pools * rows.size >= POOL_CELLS:
            break
    noise, rows, distances = map(np.concatenate, zip(*kept, strict=True))
    if matches >= n:
        return rows[distances <= CLOSE][:n]
    chosen = np.resize(rng.permutation(nearest(distances)), n)
    noise, rows, distances, step = noise[chosen], rows[chosen], distances[chosen], 0.5
    for move in range(MOVES):
        fresh = rng.standard_normal(noise.shape, np.float32)
        few = rng.random(noise.shape, np.float32) < REDRAWN
        moved = np.where(few, fresh, noise) if move % 2 else (1 - step**2) ** 0.5 * noise + step * fresh
        new = draw(moved)
        found = distance(new)
        stands = found <= np.maximum(distances, CLOSE)
        noise[stands], rows[stands], distances[stands] = moved[stands], new[stands], found[stands]
        if not move % 2:
            step = min(step * float(np.exp(2 * (stands.mean() - 0.4))), 1)
    return rows
