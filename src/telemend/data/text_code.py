"""A column of free text as a few numbers: its leading topics, and how unfamiliar it is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from telemend.data.text_encoders import embeddings
from telemend.data.text_grams import BUCKETS, grams

MOST_CHARACTERS = 2000  # of one text
MOST_TAUGHT = 2_000_000  # characters to learn from
FEWEST_ROWS, MOST_GRAMS = 2, 20_000  # that share an n-gram; and n-grams to keep
STEP = 4096  # texts at a time


@dataclass(frozen=True)
class TextCode:
    """Latent semantic analysis of TF-IDF weights, with a sentence encoder's vector beside them if there is one.

    Attributes:
        buckets: The hashes of the n-grams that recur.
        weights: Their inverse document frequencies, and last that of any other n-gram.
        axes: From a text's vector to its topics.
        numbers: Whether numbers in a text are told apart. If not, tomorrow's date is as familiar as today's.
    """

    buckets: np.ndarray
    weights: np.ndarray
    axes: np.ndarray
    numbers: bool

    @classmethod
    def fit(cls, column: pl.Series, topics: int, encoder: str | None, numbers: bool = True) -> Self | None:
        """None for a column with nothing in it."""
        texts = _cleaned(column, numbers).drop_nulls()
        texts = texts.gather(np.random.default_rng(0).permutation(len(texts)))
        texts = texts.filter(texts.str.len_chars().cast(pl.Int64).cum_sum() <= MOST_TAUGHT)
        if texts.is_empty():
            return None
        counts = np.bincount(grams(texts).indices, minlength=BUCKETS)
        buckets = np.argsort(-counts, kind="stable")[: np.clip(np.sum(counts >= FEWEST_ROWS), 1, MOST_GRAMS)]
        # One row is taken off each count, so that a training text does not vouch for itself.
        weights = 1 + np.log(len(texts) / np.r_[counts[buckets], 1])
        code = cls(buckets.astype(np.int32), weights.astype(np.float32), np.zeros(0), numbers)
        vectors = code._read(texts, encoder)[0]
        _, sizes, axes = randomized_svd(vectors, min(topics, *vectors.shape), n_iter=3, random_state=0)
        return replace(code, axes=axes[sizes > sizes[0] / 1000].T.astype(np.float16))

    @property
    def kinds(self) -> list[tuple[str, int]]:
        return [("real", 0)] * (self.axes.shape[1] + 2)

    def vectors(self, column: pl.Series, encoder: str | None) -> sparse.csr_array:
        """A null has only zeros."""
        texts = _cleaned(column, self.numbers)
        return sparse.vstack(
            [self._read(texts[at : at + STEP], encoder)[0] for at in range(0, len(texts), STEP)], "csr"
        )

    def values(self, column: pl.Series, encoder: str | None) -> np.ndarray:
        """Each text's topics, the mean rarity of its n-grams, and the logarithm of its length."""
        texts, axes = _cleaned(column, self.numbers), self.axes.astype(np.float32)
        values, rows = np.full((len(texts), len(self.kinds)), np.nan), texts.is_not_null().arg_true().to_numpy()
        for first in range(0, len(rows), STEP):
            some = texts.gather(own := rows[first : first + STEP])
            vectors, rarity = self._read(some, encoder)
            values[own] = np.c_[vectors @ axes, rarity, np.log(some.str.len_chars().to_numpy())]
        return values.round(4)  # an encoder's last digits depend on the texts that go with it

    def described(self, codes: np.ndarray) -> list[None]:
        """No text is ever made up."""
        return [None] * len(codes)

    def _read(self, texts: pl.Series, encoder: str | None) -> tuple[sparse.csr_array, np.ndarray]:
        found = grams(texts)
        known, weights, counts = found[:, self.buckets], self.weights[:-1], np.diff(found.indptr)
        others = counts - np.diff(known.indptr)
        rarity = (known @ weights + others * self.weights[-1]) / counts.clip(1)
        lengths = np.sqrt(known @ weights**2 + others * self.weights[-1] ** 2).astype(np.float32)
        known.data = weights[known.indices] / lengths.repeat(np.diff(known.indptr))
        if encoder:
            meanings = embeddings(encoder, texts.fill_null("").to_list()) * (counts > 0)[:, None]
            known = sparse.hstack([known, sparse.csr_array(meanings)], format="csr")
        return known, rarity


def _cleaned(column: pl.Series, numbers: bool) -> pl.Series:
    """The start of each text; null for a blank one."""
    texts = column.cast(pl.String).str.strip_chars().str.head(MOST_CHARACTERS)
    texts = texts if numbers else texts.str.replace_all("[0-9]+", "0")
    return texts.set(texts == "", None)
