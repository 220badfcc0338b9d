"""Whether synthetic rows help a classifier: split first, then synthesize, train, and test on real rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.stats import t as student
from sklearn.metrics import average_precision_score

from telemend.data.table import Table
from telemend.evaluate import balancing, classifiers, matching
from telemend.support.progress import progress

ORIGINAL, WEIGHTS = "Original", "Class weights"
CHEAP = (*balancing.METHODS, WEIGHTS)
REDRAWS = 200
SAME_AREA = 0.01

Maker = Callable[[Table, int], pl.DataFrame]  # from the training rows and a seed, the rows to add


class Trial(NamedTuple):
    """One seed's test rows, and what each method made of them."""

    rows: np.ndarray
    truth: np.ndarray
    judged: np.ndarray  # the classes whose F1 is averaged
    guesses: dict[str, np.ndarray]
    auc_pr: dict[str, float]


@dataclass(frozen=True)
class Utility:
    """`frame` has a row for each method, and `verdicts` a sentence for each generator."""

    frame: pl.DataFrame
    verdicts: dict[str, str]


def utility(
    table: Table,
    makers: Mapping[str, Maker],
    classifier: Any,
    splits: Mapping[int, tuple[np.ndarray, np.ndarray]],
) -> Utility:
    """`splits` has the numbers of the training and test rows for each of two or more seeds. No label is null."""
    trials = [_trial(table, makers, classifier, seed, *splits[seed]) for seed in progress(list(splits), "Classifying")]
    methods = list(trials[0].guesses)
    # A test row has the same weight under every seed that tests on it, so that overlapping splits count it once.
    weights = np.random.default_rng(0).poisson(1, (1 + REDRAWS, len(table))).astype(np.float32)
    weights[0] = 1
    f1 = {name: np.array([_f1(own, name, weights[:, own.rows]) for own in trials]) for name in methods}
    gains = {name: _gain(f1[name], f1[ORIGINAL]) for name in methods}
    table_rows: list[dict[str, Any]] = [
        {"method": name}
        | _spread("accuracy", [(own.guesses[name] == own.truth).mean() for own in trials])
        | _spread("f1", f1[name][:, 0])
        | _spread("auc_pr", [own.auc_pr[name] for own in trials])
        | dict(zip(("gain", "margin"), gains[name], strict=True))
        | {"verdict": "" if name == ORIGINAL else _word(*gains[name], "helps", "hurts", "no clear gain")}
        for name in methods
    ]
    rival = max((name for name in methods if name in CHEAP), key=lambda name: gains[name][0])
    verdicts = {name: _verdict(gains[name], _gain(f1[name], f1[rival]), rival) for name in makers}
    areas = {own["method"]: own["auc_pr"] for own in table_rows}
    for name in makers:
        if gains[name][0] > gains[name][1] and areas[name] < areas[ORIGINAL] + SAME_AREA:
            verdicts[name] += " AUC-PR hardly rises, so a lower threshold might do as much."
    return Utility(pl.DataFrame(table_rows).fill_nan(None), verdicts)


def _trial(
    table: Table, makers: Mapping[str, Maker], classifier: Any, seed: int, taught: np.ndarray, held: np.ndarray
) -> Trial:
    train = table.take(taught)
    frames = [train.frame, table.frame[held], *(make(train, seed) for make in makers.values())]
    arrays, discrete = matching.cells(frames, matching.compared(table))  # the label comes last
    levels, classes = np.unique(arrays[0][:, -1], return_inverse=True)
    inputs = classifiers.Inputs(arrays[0][:, :-1], classes, discrete[:-1])
    real, (test, truth), *added = (
        (inputs.finite(own[:, :-1]), np.where(np.isin(own[:, -1], levels), np.searchsorted(levels, own[:, -1]), -1))
        for own in arrays
    )
    counts = np.bincount(real[1])
    judged = np.unique(truth[truth >= 0]) if len(counts) > 2 else np.array([int(counts[1] <= counts[0])])
    trial, test = Trial(held, truth, judged, {}, {}), inputs.spread(test)

    def attempt(name: str, rows: np.ndarray, classes: np.ndarray) -> None:
        model = classifiers.fitted(classifier, inputs.spread(rows), classes, seed, weighted=name == WEIGHTS)
        trial.guesses[name], scores = model.predict(test), classifiers.class_scores(model, test)
        areas = [] if scores is None else [average_precision_score(truth == own, scores[:, own]) for own in judged]
        trial.auc_pr[name] = float(np.mean(areas or np.nan))

    attempt(ORIGINAL, *real)
    for name, balance in balancing.METHODS.items():
        attempt(name, *balance(*real, inputs.discrete, seed % 2**32))
    if classifiers.takes_weights(classifier):
        attempt(WEIGHTS, *real)
    for name, own in zip(makers, added, strict=True):
        attempt(name, *balancing.joined([real, own]))
    return trial


def _f1(trial: Trial, method: str, weights: np.ndarray) -> np.ndarray:
    """The F1 under each row of weights. A class that the weights leave out scores 0 for every method."""
    real, guessed = (own[:, None] == trial.judged for own in (trial.truth, trial.guesses[method]))
    hits, both = weights @ (real & guessed), weights @ real + weights @ guessed
    return (2 * hits.astype(float) / both.clip(1)).mean(axis=1)


def _gain(f1: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The mean paired difference, and its 95% margin from both the seeds and the luck of the test rows."""
    differences, seeds = f1 - other, len(f1)
    by_seed = student.ppf(0.975, seeds - 1) * differences[:, 0].std(ddof=1) / np.sqrt(seeds)
    by_rows = 1.96 * differences[:, 1:].mean(axis=0).std()
    return float(differences[:, 0].mean()), float(np.hypot(by_seed, by_rows))


def _spread(name: str, values: Sequence[float] | np.ndarray) -> dict[str, float]:
    return {name: float(np.mean(values)), f"{name}_sd": float(np.std(values, ddof=1))}


def _word(gain: float, margin: float, above: str, below: str, within: str) -> str:
    return above if gain > margin else below if gain < -margin else within


def _verdict(plain: tuple[float, float], cheap: tuple[float, float], rival: str) -> str:
    first = _word(*plain, "helps", "hurts", "does not clearly help")
    second = _word(*cheap, "beats", "is worse than", "is not clearly better than")
    a, b = (f"{gain:+.3f} ± {margin:.3f}" for gain, margin in (plain, cheap))
    return f"Synthetic data {first} (F1 {a} against no augmentation). It {second} the best cheap method, {rival} ({b})."
