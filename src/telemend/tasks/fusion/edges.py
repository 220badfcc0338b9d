"""Data starts and ends at any moment, so a source's first and last window are seldom whole."""

from collections.abc import Iterator

import numpy as np

from telemend.data.fusion.grid import window_of
from telemend.tasks.fusion.windows import TOTAL, Windows

BUSY = 2  # the usual logarithm of records, under which a low count is common in a whole window too
SHORTFALL = -0.5  # the entities' mean deviation in records, under which such a window counts as cut short


def cut_short(deviations: np.ndarray, windows: Windows, centres: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indexes of the cells that may be low only because their source ran for a part of their window.

    `centres` are the norms of all entities together.
    """
    moments, numbers = np.unique(windows.seconds, return_inverse=True)
    adjoins = np.diff(moments) < 1.5 * window_of(moments)
    for total in np.flatnonzero((windows.kinds == TOTAL) & (centres >= BUSY)):
        sizes = np.bincount(numbers, ~np.isnan(windows.values[:, total]))
        is_inner = np.r_[False, adjoins & (sizes[:-1] > 0)] & np.r_[adjoins & (sizes[1:] > 0), False]
        is_low = np.bincount(numbers, np.nan_to_num(deviations[:, total])) < SHORTFALL * sizes
        rows, own = np.flatnonzero((is_low & ~is_inner)[numbers]), np.flatnonzero(windows.totals == total)
        grows = [at for at in own if at == total or windows.columns[at].statistic in ("sum", "distinct", "max")]
        # Even an entity's usual count would be at odds with the other sources' full window.
        low = np.nonzero(deviations[np.ix_(rows, grows)] < 1)
        yield rows[low[0]], np.array(grows)[low[1]]
