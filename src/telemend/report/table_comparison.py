"""The section that sets a synthetic table beside a real one."""

import numpy as np
import polars as pl

from telemend.data.columns import NUMERIC, is_nameable
from telemend.data.frames import is_hole
from telemend.data.table import Table
from telemend.evaluate.matching import cells
from telemend.measures.copying import space
from telemend.report import distributions, figures, words
from telemend.report.latent import principal_plane
from telemend.report.panels import Json, floats, packed
from telemend.support.errors import InputError

MOST_COLUMNS = 100
MOST_CORRELATED = 16
MOST_ROWS = 50_000
MOST_POINTS, MOST_PROJECTED = 1500, 300  # rows of each side, and columns


def section(real: Table, made: Table) -> Json:
    label = [real.label] if real.label and is_nameable(real.frame[real.label].dtype) else []
    shared = [name for name in real.features + label if name in made.frame.columns]
    if not (shared and len(real) and len(made)):
        raise InputError("the real and the synthetic table need rows, and a feature column in common")
    sides = {
        role: data.frame[shared][figures.sample(np.arange(len(data)), MOST_ROWS)]
        for role, data in (("real", real), ("synthetic", made))
    }
    numeric = [name for name in shared if real.types.get(name) in NUMERIC]
    for name in numeric:
        if not ((column := made.frame[name]).dtype.is_numeric() or column.dtype == pl.Boolean) and column.count():
            raise InputError(
                f"column {name!r} holds numbers in the real table and {column.dtype} in the other; convert it"
            )
    columns = sorted((_column(sides, name, name in numeric) for name in shared), key=lambda own: -own["distance"])
    apart = "The least alike come first. “Apart” is the share of rows that would have to change bars to match."
    ranks = "Correlations of ranks, from -1 in blue to 1 in red. Their difference is blank where they agree."
    kinds = {name: real.types.get(name, "categorical") for name in shared}
    together = [*_correlations(sides, numeric), _projection(sides, kinds)]
    notes = {
        f"The {MOST_COLUMNS} least alike of {len(shared):,} columns are drawn.": len(shared) > MOST_COLUMNS,
        f"The charts count up to {MOST_ROWS:,} random rows of each table.": max(len(real), len(made)) > MOST_ROWS,
        "Identifiers, text, times and entities are not compared.": len(shared) < real.frame.width,
    }
    return {
        "kind": "tables",
        "heading": "Synthesis",
        "facts": {"Synthetic rows": f"{len(made):,}", "Real rows": f"{len(real):,}", "Columns": f"{len(shared):,}"},
        "notes": [note for note, wanted in notes.items() if wanted],
        "charts": {
            "views": [],
            "groups": figures.group("Columns together", ranks * (len(together) > 1), together)
            + figures.group("Each column", apart, columns[:MOST_COLUMNS], "small"),
        },
    }


def _column(sides: dict[str, pl.DataFrame], name: str, numeric: bool) -> Json:
    chart = distributions.figure(words.shortened(name), {role: own[name] for role, own in sides.items()}, numeric)
    detail = f"{words.percent(round(chart['distance'], 3))} apart"
    empty = [round(float(is_hole(own[name]).to_numpy().mean()), 3) for own in sides.values()]
    if numeric and any(empty):
        detail += "; empty: {} real, {} synthetic".format(*map(words.percent, empty))
    return chart | {"detail": detail}


def _correlations(sides: dict[str, pl.DataFrame], numeric: list[str]) -> list[Json]:
    """Of the columns whose correlations differ most, among the first that vary."""
    names = [name for name in numeric if sides["real"][name].drop_nulls().n_unique() > 1][:MOST_COLUMNS]
    if len(names) < 2:
        return []
    real, made = (_spearman(frame, names) for frame in sides.values())
    shown = np.sort(np.argsort(-np.abs(real - made).sum(axis=0), kind="stable")[:MOST_CORRELATED])
    chosen = [names[own] for own in shown]
    detail = f"The {len(chosen)} of {len(names)} numeric columns whose correlations differ most." * (chosen != names)
    return [
        figures.matrix(title, chosen, chosen, own[np.ix_(shown, shown)], signed=True) | {"detail": detail}
        for title, own in (("Real", real), ("Synthetic", made), ("Synthetic minus real", made - real))
    ]


def _projection(sides: dict[str, pl.DataFrame], kinds: dict[str, str]) -> Json:
    """As many rows of each side, so that neither looks denser, placed as the check for copying places them."""
    size = min(MOST_POINTS, *map(len, sides.values()))
    names = sorted(kinds, key=lambda name: sides["real"][name].n_unique() == 1)[:MOST_PROJECTED]
    frames = [frame[figures.sample(np.arange(len(frame)), size)] for frame in sides.values()]
    arrays, discrete = cells(frames, {name: kinds[name] for name in names})
    plane, kept = principal_plane(space(arrays[0], discrete)(np.concatenate(arrays)))
    points = {
        role: {"x": packed(own[:, 0]), "y": packed(own[:, 1]), "text": [f"a {role} row"] * size}
        for role, own in zip(sides, np.split(plane, 2), strict=True)
    }
    detail = (
        f"{words.counted(size, 'row')} of each side, on two principal components of the ranks and categories, which "
        f"keep {words.percent(round(kept, 2))} of the variance. The colours should mingle."
    )
    return {"kind": "map", "title": "Projection", "detail": detail, "points": points}


def _spearman(frame: pl.DataFrame, names: list[str]) -> np.ndarray:
    """A missing value takes the middle rank, and a constant column correlates with none."""
    ranks = [pl.Series(floats(frame[name]), nan_to_null=True).rank() for name in names]
    centred = np.nan_to_num([own.to_numpy() - (own.count() + 1) / 2 for own in ranks])
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    return centred @ centred.T
