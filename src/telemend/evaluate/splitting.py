"""Random parts of rows that keep every class."""

import numpy as np
import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.frames import numbered
from telemend.data.table import Table
from telemend.evaluate.matching import spelled

HELD_OUT = 0.3
KEPT_WHOLE = 100  # thinning spares a class of this size or less
MOST_CLASSES = 50


def strata(table: Table) -> np.ndarray:
    """A number for each row's class. All rows have the same one where the label does not name a few classes."""
    if not has_classes(table):
        return np.zeros(len(table), int)
    return numbered(spelled(table.frame[table.label or ""])).to_numpy().astype(int)


def has_classes(table: Table) -> bool:
    if table.label is None or not is_nameable(table.frame[table.label].dtype):
        return False
    return 2 <= spelled(table.frame[table.label]).drop_nulls().n_unique() <= MOST_CLASSES


def taking(classes: np.ndarray, quotas: np.ndarray, seed: int) -> np.ndarray:
    """The mask of as many random rows of each class as its quota."""
    places = pl.DataFrame({"class": classes}).with_row_index()[np.random.default_rng(seed).permutation(len(classes))]
    turns = places.with_columns(turn=pl.int_range(pl.len()).over("class")).sort("index")["turn"].to_numpy()
    return turns < quotas[classes]


def split(classes: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on and those to hold out. A class of one row is trained on."""
    held = taking(classes, (HELD_OUT * np.bincount(classes)).round(), seed)
    return np.flatnonzero(~held), np.flatnonzero(held)


def thinned(classes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """About this share of each class's rows."""
    return np.flatnonzero(taking(classes, np.maximum(share * np.bincount(classes), KEPT_WHOLE), seed))
