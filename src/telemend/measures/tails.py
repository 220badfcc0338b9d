"""How heavy the tails of some deviations are."""

import numpy as np

TAIL, TAIL_ROWS, NORMAL_TAIL = 0.003, 5, 2.8


def tail_of(deviations: np.ndarray) -> float:
    """What to divide them by for as few to be far out as of standard scores; 1 if they are too few to tell."""
    sizes = abs(deviations[~np.isnan(deviations)])
    if len(sizes) < 4 * TAIL_ROWS:
        return 1.0
    return float(np.quantile(sizes, 1 - max(TAIL, TAIL_ROWS / len(sizes)))) / NORMAL_TAIL
