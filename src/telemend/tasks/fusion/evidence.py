"""From a fused table to the records that a detector sees, and from its blame back to the table's columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.fusion.columns import Column
from telemend.data.records import PEERS, Records
from telemend.models.base import Model
from telemend.tasks.fusion.windows import GAUGE, TALLY, Windows

NEW = 4  # places for each source, which take the strongest of the values that training never saw
FEWEST_PEERS = 4


@dataclass(frozen=True)
class Evidence:
    """`places` has, for each row and each place for a new value, that value's column."""

    records: Records
    known: int
    places: np.ndarray

    @classmethod
    def of(cls, windows: Windows, deviations: np.ndarray, known: int, model: Model) -> Self:
        """The first `known` columns are those of training."""
        values = deviations if model.sees_deviations else windows.values
        values = np.where(windows.muted, np.float32(np.nan), values) if windows.muted.any() else values
        sources, kinds = np.array([own.source for own in windows.columns]), windows.kinds
        parts, names, owners, places = [values[:, :known]], windows.names[:known], sources[:known].tolist(), []
        for total in np.unique(windows.totals[:known]):
            new = known + np.flatnonzero((windows.totals[known:] == total) & (kinds[known:] == TALLY))
            sizes = np.c_[np.nan_to_num(values[:, new]).clip(0), np.zeros((len(values), NEW), np.float32)]
            order = np.argsort(-sizes, axis=1, kind="stable")[:, :NEW]
            parts.append(np.take_along_axis(sizes, order, axis=1) + 0 * windows.values[:, total, None])
            places.append(np.r_[new, np.full(NEW, total)][order])
            names += [Column(sources[total], "new", str(place)).name for place in range(NEW)]
            owners += [sources[total]] * NEW
        if model.sees_peers:
            shared = np.flatnonzero(kinds[:known] != TALLY)
            parts.append(_of_peers(deviations[:, shared], windows.seconds))
            names, owners = names + [f"{PEERS}{names[at]}" for at in shared], owners + [PEERS] * len(shared)
        is_real = np.r_[kinds[:known] == GAUGE, np.zeros(len(names) - known, bool)] | model.sees_deviations
        types = tuple(np.where(is_real, "real", "count").tolist())
        cells, levels = np.concatenate(parts, axis=1), (0,) * len(names)
        records = Records(
            cells, tuple(names), types, levels, sources=tuple(owners), are_deviations=model.sees_deviations
        )
        return cls(records, known, np.concatenate([np.zeros((len(values), 0), int), *places], axis=1))

    def spread(self, weights: np.ndarray, rows: slice, width: int) -> np.ndarray:
        """Weights on the records' cells as weights on the table's."""
        found, places = np.zeros((len(weights), width), np.float32), self.places[rows]
        found[:, : self.known] = weights[:, : self.known]
        for place, columns in enumerate(places.T):
            found[np.arange(len(found)), columns] += weights[:, self.known + place]
        return found


def _of_peers(deviations: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The median over the entities of the same window."""
    frame = pl.DataFrame(deviations, orient="row").fill_nan(None)
    cells = pl.exclude("at")
    medians = frame.with_columns(at=seconds).select(
        pl.when(cells.count() >= FEWEST_PEERS).then(cells.median()).over("at")
    )
    return medians.to_numpy().astype(np.float32)
