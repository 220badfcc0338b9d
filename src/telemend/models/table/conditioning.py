"""Given values, for generators that cannot take them as input. The work is bounded however rare the values are."""

from collections.abc import Callable

import numpy as np

CLOSE = 0.05  # a distance that counts as a match: in normal scores, so 2% of the rows on either side at the median
MISMATCH = 10.0  # the distance between two categories
POOL, FEWEST, MOVES = 8192, 20, 12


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

    They come from a pool of draws if enough of it matches. If not, the nearest are resampled, and their noise takes
    Crank-Nicolson steps, which keep it standard normal. A step stands if its row matches or is no further off, so
    copies part, and rows that did not match draw closer.
    """
    noise = rng.standard_normal((max(POOL, n), size), np.float32)
    rows = draw(noise)
    distances = distance(rows)
    chosen = nearest(distances)
    if len(chosen) >= n and distances[chosen].max() <= CLOSE:
        return rows[chosen[:n]]
    chosen = np.resize(rng.permutation(chosen), n)
    noise, rows, distances, step = noise[chosen], rows[chosen], distances[chosen], 0.5
    for _ in range(MOVES):
        moved = (1 - step**2) ** 0.5 * noise + step * rng.standard_normal(noise.shape, np.float32)
        new = draw(moved)
        found = distance(new)
        stands = found <= np.maximum(distances, CLOSE)
        noise[stands], rows[stands], distances[stands] = moved[stands], new[stands], found[stands]
        step = min(step * float(np.exp(2 * (stands.mean() - 0.4))), 1)
    return rows
