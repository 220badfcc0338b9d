"""`augment` as a step of an imbalanced-learn pipeline."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from imblearn.utils import check_sampling_strategy
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from telemend.data.frames import to_frame
from telemend.data.table import Table
from telemend.data.table_types import table_kind
from telemend.models.base import Model
from telemend.support.errors import InputError
from telemend.support.run import Run
from telemend.tasks.augment import grown

LABEL = "telemend: class"


class Oversampler(BaseEstimator):
    """Adds synthetic rows to the smaller classes, after the real ones, where SMOTE would go.

    Args:
        model: As for `augment`.
        sampling_strategy: As for imbalanced-learn's over-samplers; by default each class grows to the largest.
        types: Types for the columns whose inferred type is wrong.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        sampling_strategy: Any = "auto",
        types: Mapping[str, str] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model, self.sampling_strategy, self.types, self.random_state = (
            model,
            sampling_strategy,
            types,
            random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        check_classification_targets(labels := column_or_1d(y))
        self.sampling_strategy_ = check_sampling_strategy(self.sampling_strategy, labels, "over-sampling")
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """`X` is an array, a sparse matrix, or a pandas or Polars frame of any types, and comes back as the same."""
        classes, codes = np.unique(column_or_1d(y), return_inverse=True)
        wanted = {
            int(np.searchsorted(classes, own)): int(n) for own, n in self.fit(X, y).sampling_strategy_.items() if n
        }
        is_pandas, is_frame = hasattr(X, "iloc"), hasattr(X, "columns")
        if is_pandas:
            frame = to_frame(X.reset_index(drop=True).rename(columns=str))
        else:
            frame = to_frame(X if is_frame else X.toarray() if sparse.issparse(X) else np.asarray(X))
        if len(frame) != len(codes):
            raise InputError(f"there are {len(frame):,} rows and {len(codes):,} labels; give one label a row")
        # A classifier would know the new rows by their made-up numbers, so no number is an identifier.
        types = {own.name: _amounts(own) for own in frame if own.dtype.is_numeric() and table_kind(own) == "id"}
        types |= {own.name: "categorical" for own in frame if own.dtype == pl.Categorical}  # no room for new levels
        table = Table(frame.with_columns(pl.Series(LABEL, codes)), label=LABEL, types=types | dict(self.types or {}))
        seed = int(check_random_state(self.random_state).randint(2**31))
        whole = grown(table, wanted, self.model, Run("synth", seed)).frame
        labels, rows = classes[whole[LABEL].to_numpy()], whole.drop(LABEL)
        if hasattr(y, "iloc"):
            labels = type(y)(labels, **{"name": y.name} if y.ndim == 1 else {"columns": y.columns}).astype(y.dtypes)
        if is_pandas:
            return rows.to_pandas().set_axis(X.columns, axis=1).astype(X.dtypes), labels
        return (rows if is_frame else type(X)(rows.to_numpy()) if sparse.issparse(X) else rows.to_numpy()), labels


def _amounts(column: pl.Series) -> str:
    return "count" if column.dtype.is_integer() and not (column < 0).any() else "real"
