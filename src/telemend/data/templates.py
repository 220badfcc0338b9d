"""Templates of log lines."""

import numpy as np
import polars as pl

WILD = "<*>"


def _masked(lines: pl.Series) -> pl.Series:
    return lines.str.replace_all(r"\S*[\d/@]\S*", WILD)


def mine(lines: pl.Series) -> pl.Series:
    """The template of each line."""
    return _masked(lines)


def match(lines: pl.Series, templates: pl.Series) -> np.ndarray:
    """The number of each line's template, or `len(templates)` where none fits."""
    return _masked(lines).replace_strict(templates, range(len(templates)), default=len(templates)).to_numpy()
