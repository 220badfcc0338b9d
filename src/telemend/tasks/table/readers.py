"""Reading a category straight from a row's text. A few topics cannot tell hundreds of vendors apart, and words can."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from telemend.data.records import Records, split
from telemend.data.table_codec import TableCodec
from telemend.models.base import Imputed, Model
from telemend.support.progress import progress
from telemend.support.run import Run

FEWEST_ROWS, MOST_ROWS, MOST_TRIED = 40, 20_000, 1500  # with text; and those held out to weigh the readers on
MOST_TRIAL_ROWS = 4000
WORK = 1_000_000_000  # n-grams of all rows, times the levels of all columns
MOST_WEIGHTS = 30_000_000


@dataclass(frozen=True)
class Readers:
    """For some categorical columns, a linear support vector machine on the n-grams of all the text.

    Each has the `codes` that it tells apart, their `prior`, its `weights` and `offsets`, and the `trust` with which its
    margins, the model's log-probabilities and the log-prior add up to logits. That is learned on rows held out.
    """

    columns: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def fit(cls, codec: TableCodec, frame: pl.DataFrame, records: Records, model: Model, run: Run) -> Self:
        rng, names = run.rng(), [name for name, kind in codec.types.items() if kind == "categorical"]
        rows = rng.permutation(np.flatnonzero(_have_text(codec, records)))[:MOST_ROWS]
        if len(rows) < FEWEST_ROWS or not names:
            return cls()
        levels = max(sum(codec.levels[names].count().row(0)), 100)  # with fewer, memory is the limit
        work = max(_vectors(codec, frame[rows[:100]]).nnz, 1) / len(rows[:100]) * levels
        rows = rows[: max(int(WORK / work), 1000)]
        frame, records, vectors = frame[rows], records[rows], _vectors(codec, frame[rows])
        held, rest = split(len(rows), min(len(rows) // 4, MOST_TRIED), records.groups, rng)
        trial, columns, room = None, {}, MOST_WEIGHTS
        for name in progress(names, "Reading text"):
            codes = codec.exact_codes(frame[name])
            tried, taught = (own[~np.isnan(codes[own])] for own in (held, rest))
            if len(np.unique(codes[taught])) < 2 or (size := vectors.shape[1] * frame[name].n_unique()) > room:
                continue
            reader = _learned(vectors[taught], codes[taught])
            tried = tried[np.isin(codes[tried], reader["codes"])]
            truth, margins = np.searchsorted(reader["codes"], codes[tried]), _margins(reader, vectors[tried])
            if np.sum(margins.argmax(axis=1) == truth) <= np.sum(reader["prior"].argmax() == truth):
                continue
            trial, place = trial or model.fitted(records[rest[:MOST_TRIAL_ROWS]], run), records.names.index(name)
            guessed = trial.impute(records[tried].hiding(np.arange(len(records.names)) == place))
            trust = _trust(_opinions(reader, margins, guessed.best[:, place], guessed.chance[:, place]), truth)
            known, room = np.flatnonzero(~np.isnan(codes)), room - size
            columns[name] = _learned(vectors[known], codes[known]) | {"trust": trust}
        return cls(columns)

    def impute(self, codec: TableCodec, frame: pl.DataFrame, records: Records, model: Model) -> Imputed:
        """The model's guesses, but for the categories that the text has a say in."""
        first, asked = model.impute(records), {}
        for name in (own for own in self.columns if own in frame.columns):
            place = records.names.index(name)
            if len(rows := np.flatnonzero(np.isnan(records.values[:, place]) & _have_text(codec, records))):
                asked[name] = place, rows
        if not asked:
            return first

        def chances(name: str, vectors: sparse.csr_array, best: np.ndarray, chance: np.ndarray) -> np.ndarray:
            reader = self.columns[name]
            opinions = _opinions(reader, _margins(reader, vectors[asked[name][1]]), best, chance)
            return softmax(opinions @ reader["trust"], axis=1)

        def draw(rng: np.random.Generator) -> np.ndarray:
            """These categories in turn, and then the rest given them."""
            given, exact, vectors = replace(records, values=records.values.copy()), {}, _vectors(codec, frame)
            for name, (place, rows) in asked.items():
                guessed = model.impute(given[rows])
                totals = chances(name, vectors, guessed.best[:, place], guessed.chance[:, place]).cumsum(axis=1)
                exact[name] = self.columns[name]["codes"][np.sum(totals[:, :-1] < rng.random((len(rows), 1)), axis=1)]
                given.values[rows, place] = exact[name].clip(max=codec.coded[name])
            drawn = model.impute(given).draw(rng)
            for name, (place, rows) in asked.items():
                drawn[rows, place] = exact[name]
            return drawn

        best, chance, vectors = first.best.copy(), first.chance.copy(), _vectors(codec, frame)
        for name, (place, rows) in asked.items():
            own = chances(name, vectors, best[rows, place], chance[rows, place])
            best[rows, place] = self.columns[name]["codes"][own.argmax(axis=1)]
            chance[rows, place] = own.max(axis=1).clip(max=0.999) * self.columns[name]["covered"]
        return first._replace(best=best, chance=chance, draw=draw)


def _have_text(codec: TableCodec, records: Records) -> np.ndarray:
    return ~np.isnan(records.values[:, np.isin(records.names, list(codec.extras.texts))]).all(axis=1)


def _vectors(codec: TableCodec, frame: pl.DataFrame) -> sparse.csr_array:
    return sparse.hstack(codec.extras.vectors(frame), format="csr")


def _learned(vectors: sparse.csr_array, codes: np.ndarray) -> dict[str, Any]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a rough optimum reads as well
        warnings.filterwarnings("ignore", "The number of unique classes")
        machine = LinearSVC(C=0.5, dual=True, tol=0.1, max_iter=30, random_state=0).fit(vectors, codes.astype(int))
    weights, offsets, counts = machine.coef_.T, machine.intercept_, np.unique(codes, return_counts=True)[1]
    if len(counts) == 2:
        weights, offsets = weights * [-1, 1], offsets * [-1, 1]
    # Levels that were seen once say how often a new row has one that was never seen (Good and Turing).
    shares = {"prior": counts / len(codes), "covered": np.array(1 - np.sum(counts == 1) / (len(codes) + 1))}
    return {"codes": machine.classes_, "weights": weights.astype(np.float16, order="C"), "offsets": offsets, **shares}


def _margins(reader: dict[str, np.ndarray], vectors: sparse.csr_array) -> np.ndarray:
    return vectors @ reader["weights"].astype(np.float32) + reader["offsets"]


def _opinions(reader: dict[str, np.ndarray], margins: np.ndarray, best: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """As (rows, levels, 3). A model tells only its best guess's chance, so the other levels share the rest by prior."""
    is_best, prior, chance = best[:, None] == reader["codes"], reader["prior"], chance.clip(0.01, 0.99)[:, None]
    believed = np.where(is_best, chance, (1 - chance) * prior / (1 - is_best @ prior)[:, None])
    return np.stack(np.broadcast_arrays(margins, np.log(believed), np.log(prior)), axis=2)


def _trust(opinions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """By the likelihood of the truth, with a weak pull to a usual answer for when there are few rows."""
    usual, rows = np.array([5, 0.25, 0]), np.arange(len(truth))

    def loss(trust: np.ndarray) -> tuple[float, np.ndarray]:
        logs, off = log_softmax(opinions @ trust, axis=1), trust - usual
        slope = np.einsum("rl,rlo->o", np.exp(logs), opinions) - opinions[rows, truth].sum(axis=0)
        return off @ off / 2 - logs[rows, truth].sum(), slope + off

    return minimize(loss, usual, jac=True, bounds=[(0, None), (0, None), (None, None)]).x
