"""How a VAE trains on several sources: their weights, and which of them it is shown."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from telemend.data.records import Records

FULL_WEIGHT = 8  # columns: a source with more weighs as the square root of their number
BATCH_CELLS, FEWEST_BATCH = 40_000, 64


def plan(records: Records) -> dict[str, Any]:
    _, sources, widths = np.unique(records.sources, return_inverse=True, return_counts=True)
    return {
        "sources": sources,
        "balance": np.sqrt(FULL_WEIGHT / widths).clip(max=1)[sources],
        "most_batch": max(BATCH_CELLS // len(sources), FEWEST_BATCH),
    }


def kept(rows: int, sources: np.ndarray) -> Tensor:
    """The cells whose source the encoder is shown. Rows show all sources, one, all but one, or any subset."""
    count, kind = int(sources.max()) + 1, torch.rand(rows, 1)
    one = torch.randint(count, (rows, 1)) == torch.arange(count)
    some = torch.rand(rows, count) < torch.rand(rows, 1)
    fewer = torch.where(kind < 0.55, one, torch.where(kind < 0.85, ~one | (count == 1), some))
    return ((kind < 0.25) | fewer)[:, torch.tensor(sources)]


def trial_holes(scattered: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of the rows lose one whole source in place of scattered cells."""
    whole = rng.integers(sources.max() + 1, size=(len(scattered), 1)) == sources
    return np.where(rng.random((len(scattered), 1)) < 0.5, whole, scattered)
