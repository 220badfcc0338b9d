"""Whether identifiers or free text passed from the training rows into the synthetic ones."""

from collections.abc import Iterable

import polars as pl

from telemend.data.columns import is_nameable
from telemend.evaluate.figures import Figure, judged
from telemend.evaluate.matching import stacked

PREFIX = "copied: "


def leaks(train: pl.DataFrame, unseen: pl.DataFrame | None, made: pl.DataFrame, names: Iterable[str]) -> list[Figure]:
    """For each column, the share of rows that hold a training row's value.

    One is too many, even where unseen rows repeat values too: an address that recurs is no less real.
    """
    figures = []
    for name in names:
        taught = train[name]
        if not (is_nameable(taught.dtype) and taught.count()) or taught.dtype.is_temporal():  # times meet by chance
            continue
        share = _among(made[name], taught)
        if unseen is None:
            usual = float((taught.is_duplicated() & taught.is_not_null()).sum() / len(taught))
        else:
            usual = _among(unseen[name], taught)
        copied = share > 0 and not (_is_numbering(taught) or _is_numbering(made[name]))
        figures.append(judged(PREFIX + name, share, usual, [(copied, "holds real values")]))
    return figures


def _among(column: pl.Series, taught: pl.Series) -> float:
    both = stacked([column, taught])
    both = both.replace("", None) if both.dtype == pl.String else both
    return float(both[: len(column)].is_in(both[len(column) :].implode()).sum() / len(column))


def _is_numbering(column: pl.Series) -> bool:
    """Rows numbered from the start meet any other numbering, which gives nothing away."""
    if not column.dtype.is_integer() or column.n_unique() < len(column):
        return False
    return bool(column.cast(pl.Float64).is_between(0, 2 * len(column) + 10).all())
