"""Looking into a table's model: a map of its latent space, and the worth of its importance sampling."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
from time import monotonic

import numpy as np
import polars as pl

from telemend.data.table import Table
from telemend.report import words
from telemend.report.entities import entity_name
from telemend.report.panels import Json, packed

MOST_USUAL, MOST_MARKED = 1500, 500  # rows on a map
MOST_WEIGHED, DRAWS = 200, 200
BATCH, PATIENCE = 20, 5.0  # rows weighed at once, and the seconds after which no more are
ESS_BINS = 20


def latent_map(
    data: Table, embed: Callable[[np.ndarray], pl.DataFrame | None], rows: Mapping[str, np.ndarray]
) -> list[Json]:
    """`rows` holds those to draw for each role, in their first two principal components."""
    every = np.concatenate(list(rows.values()))
    if not len(every) or (embedded := embed(every)) is None:
        return []
    plane, kept = principal_plane(embedded.drop("cluster").to_numpy())
    texts = [f"{text}, cluster {own}" for text, own in zip(_captions(data, every), embedded["cluster"], strict=True)]
    points, first = {}, 0
    for role, own in rows.items():
        part, first = slice(first, first + len(own)), first + len(own)
        if len(own):
            points[role] = {"x": packed(plane[part, 0]), "y": packed(plane[part, 1]), "text": texts[part]}
    drawn = f"{len(every):,} of {len(data):,} rows, sampled apart for each colour. " * (len(every) < len(data))
    detail = f"{drawn}The two axes keep {words.percent(round(kept, 2))} of the latent variance."
    return [{"kind": "map", "title": "Latent map", "detail": detail, "points": points}]


def sample_sizes(data: Table, likelihood: Callable[[np.ndarray, int], pl.DataFrame | None]) -> list[Json]:
    """The distribution of the effective sample size, as a share of the draws."""
    if not len(shares := _weighed(len(data), likelihood)):
        return []
    counts, edges = np.histogram(shares, ESS_BINS, (0, 1))
    median = float(np.median(shares))
    return [
        {
            "kind": "histogram",
            "title": "Effective sample size (ESS)",
            "detail": f"{DRAWS} draws for each of {words.counted(len(shares), 'random row')}. Where few of them count, "
            "a row's likelihood is a rough estimate.",
            "bins": packed((edges[:-1] + edges[1:]) / 2, "f8"),
            "scale": {"unit": None, "format": ".0%", "title": "share of the draws"},
            "shares": {"rows": packed(counts / len(shares))},
            "mark": {"at": median, "name": f"median {words.percent(round(median, 2))}"},
        }
    ]


def _weighed(count: int, likelihood: Callable[[np.ndarray, int], pl.DataFrame | None]) -> np.ndarray:
    """A row's cost varies a hundredfold with the model, so a slow one gets fewer rows."""
    rows, deadline = np.random.default_rng(0).choice(count, min(count, MOST_WEIGHED), False), monotonic() + PATIENCE
    sizes: list[float] = []
    for first in range(0, len(rows), BATCH):
        if monotonic() > deadline or (weighed := likelihood(rows[first : first + BATCH], DRAWS)) is None:
            break
        # A row with no cell to explain has a likelihood of 1 and equal weights, whatever the model is worth.
        sizes += weighed.filter(pl.col("log_likelihood").abs() > 1e-5)["ess"].to_list()
    return np.nan_to_num(np.array(sizes) / DRAWS).clip(0, 1)


def principal_plane(positions: np.ndarray) -> tuple[np.ndarray, float]:
    """The first two principal components, and their share of the variance."""
    centred = np.pad(np.nan_to_num(positions.astype(float)).clip(-1e30, 1e30), ((0, 0), (0, 2)))
    centred -= centred.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, :-3:-1], min(float(variances[-2:].sum() / variances.sum()), 1) if variances.any() else 1


def _captions(data: Table, rows: np.ndarray) -> list[str]:
    """Where to find each row, with its entity and label."""
    parts = [[f"row {row:,}" for row in rows]]
    if data.origin:
        lines = data.origin.lines[rows].select("file", "line")
        parts = [[f"{PurePath(file).name}:{line}" for file, line in lines.iter_rows()]]
    parts += [list(map(entity_name, data.frame[name].gather(rows))) for name in (data.by, data.label) if name]
    return [", ".join(words.shortened(part, 40) for part in own) for own in zip(*parts, strict=True)]
