"""Leaving out new rows that stray into another class, where they would teach a classifier false alarms."""

from collections.abc import Callable

import numpy as np
import polars as pl

from telemend.data.records import Records
from telemend.data.table_codec import TableCodec
from telemend.formats.table_roles import class_columns
from telemend.models.table.views import LOGS, Views

MARGIN, SPARSE = 0.6, 18  # n rows leave gaps in their class, so a new row may be SPARSE / n further from them
MOST_REAL, MOST_PAIRS, CHUNK_PAIRS = 10_000, 2_000_000_000, 10_000_000
MOST_DRAWN = 3  # times the rows that are wanted


def kept(
    draw: Callable[[int], pl.DataFrame],
    n: int,
    codec: TableCodec,
    records: Records,
    is_own: np.ndarray,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """`n` rows that are clearly nearer to a real row of their own class than to any other, or else the clearest."""
    most = max(min(MOST_REAL, MOST_PAIRS // n), 1000)
    chosen = [rng.permutation(np.flatnonzero(side))[:most] for side in (is_own, ~is_own)]
    views = Views.fit(records[np.concatenate(chosen)])
    is_label = np.isin(records.names, [str(codec.roles["label"]), *class_columns(list(records.names))])

    def points(some: Records) -> np.ndarray:
        return np.nan_to_num(views.of(some)[LOGS][:, ~is_label[views.columns]])

    sides, margin, step = (
        [points(records[rows]) for rows in chosen],
        MARGIN + SPARSE / is_own.sum(),
        CHUNK_PAIRS // most,
    )

    def strays(frame: pl.DataFrame) -> np.ndarray:
        own, other = np.concatenate(
            [
                [_nearest(new, side) for side in sides]
                for part in frame.iter_slices(step)
                for new in [points(codec.encode(part))]
            ],
            axis=1,
        )
        return np.maximum(own / (other + 1e-6), margin)

    frame = draw(n)
    ratios = strays(frame)
    if (clear := np.sum(ratios == margin)) < n:
        more = draw(int(min(1.2 * (n - clear) * n / max(clear, 1) + 10, (MOST_DRAWN - 1) * n)))
        frame, ratios = pl.concat([frame, more]), np.r_[ratios, strays(more)]
    return frame[np.sort(np.argsort(ratios, kind="stable")[:n])]


def _nearest(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    scores = rows @ among.T
    scores -= (among**2).sum(axis=1) / 2
    return np.linalg.norm(rows - among[scores.argmax(axis=1)], axis=1).astype(float)
