"""The classifiers that measure utility, and rows in the form that they take."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from telemend.support.errors import InputError, unknown

MOST_LEVELS = 32
LARGEST = 1e30  # trees work in single precision


def _scaled(classifier: Any) -> Pipeline:
    return make_pipeline(FunctionTransformer(np.arcsinh), StandardScaler(), classifier)


NAMED = {
    "forest": RandomForestClassifier(),
    "boosting": HistGradientBoostingClassifier(early_stopping=False),
    "logistic": _scaled(LogisticRegression(max_iter=300)),
    "network": _scaled(MLPClassifier((64,), max_iter=50)),
}


def chosen(classifier: Any) -> Any:
    if isinstance(classifier, str):
        if classifier not in NAMED:
            raise unknown("classifier", classifier, NAMED)
        return NAMED[classifier]
    if isinstance(classifier, type) or not hasattr(classifier, "get_params") or not is_classifier(classifier):
        raise InputError(f"a classifier is a name or an object such as RandomForestClassifier(), not {classifier!r}")
    return classifier


def _last(classifier: Any) -> tuple[Any, str]:
    """The step that classifies, and what its parameters' names begin with."""
    if not isinstance(classifier, Pipeline):
        return classifier, ""
    last, prefix = _last(classifier[-1])
    return last, f"{classifier.steps[-1][0]}__{prefix}"


def takes_weights(classifier: Any) -> bool:
    last = _last(classifier)[0]
    return "class_weight" in last.get_params() or has_fit_parameter(last, "sample_weight")


def fitted(classifier: Any, rows: np.ndarray, classes: np.ndarray, seed: int, weighted: bool = False) -> Any:
    own = clone(classifier)
    own.set_params(**{name: seed % 2**32 for name in own.get_params() if name.endswith("random_state")})
    (last, prefix), options = _last(own), {}
    if weighted and "class_weight" in last.get_params():
        last.set_params(class_weight="balanced")
    elif weighted:
        options[f"{prefix}sample_weight"] = compute_sample_weight("balanced", classes)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return own.fit(rows, classes, **options)


def class_scores(classifier: Any, rows: np.ndarray) -> np.ndarray | None:
    """A column for each class, higher where it is likelier."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(rows)
    if not hasattr(classifier, "decision_function"):
        return None
    scores = classifier.decision_function(rows)
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


class Inputs:
    """Learns from the real training rows alone how to give a classifier finite numbers.

    A number that is null or infinite becomes the median or an end of the range, and an added category says which it
    was. Categories stay codes while rows are resampled, and are spread over columns only at the end.
    """

    def __init__(self, train: np.ndarray, classes: np.ndarray, discrete: np.ndarray) -> None:
        self._codes, numbers = discrete, train[:, ~discrete]
        known = [own[np.isfinite(own)] if np.isfinite(own).any() else np.zeros(1) for own in numbers.T]
        self._spares = np.reshape([np.quantile(own, [0.5, 1, 0], method="lower") for own in known], (-1, 3)).T
        self._gappy = ~np.isfinite(numbers).all(axis=0)
        self.discrete = np.arange(len(discrete) + self._gappy.sum()) >= numbers.shape[1]
        weights, self._levels = compute_sample_weight("balanced", classes), []
        for column in self._categories(train).T:
            levels, places = np.unique(column, return_inverse=True)
            self._levels.append(levels[np.argsort(-np.bincount(places, weights), kind="stable")[:MOST_LEVELS]])

    def _categories(self, rows: np.ndarray) -> np.ndarray:
        marks = np.select(_oddities(rows[:, ~self._codes][:, self._gappy]), [1, 2, 3])
        return np.c_[np.nan_to_num(rows[:, self._codes]), marks]

    def finite(self, rows: np.ndarray) -> np.ndarray:
        """Numbers, then categories. Rare levels become one, or SMOTENC's memory would grow with their number."""
        numbers = rows[:, ~self._codes]
        numbers = np.select(_oddities(numbers), list(self._spares), numbers).clip(-LARGEST, LARGEST)
        pairs = zip(self._categories(rows).T, self._levels, strict=True)
        return np.column_stack([numbers, *(np.where(np.isin(own, levels), own, -1) for own, levels in pairs)])

    def spread(self, rows: np.ndarray) -> np.ndarray:
        hot = [own[:, None] == levels for own, levels in zip(rows[:, self.discrete].T, self._levels, strict=True)]
        return np.hstack([rows[:, ~self.discrete], *hot])


def _oddities(numbers: np.ndarray) -> list[np.ndarray]:
    return [np.isnan(numbers), numbers == np.inf, numbers == -np.inf]
