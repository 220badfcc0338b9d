"""Hashed n-grams of texts. Model files depend on these hashes, so they must never change."""

import numba
import numpy as np
import polars as pl
from scipy import sparse

BITS = 18
BUCKETS = 1 << BITS
_PRIME, _GOLDEN = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


def grams(texts: pl.Series) -> sparse.csr_array:
    """Which buckets each text has, by its words, its pairs of words and its runs of four characters."""
    texts = texts.fill_null("").str.to_lowercase()
    points = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), "<u4").astype(np.uint32, copy=False)
    buckets, ends = _hashed(points, texts.str.len_chars().to_numpy().astype(np.int64).cumsum())
    return sparse.csr_array((np.ones(len(buckets), np.float32), buckets, ends), shape=(len(texts), BUCKETS))


@numba.njit(cache=True)
def _hashed(points: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    buckets, ends = np.empty(3 * (len(points) + len(stops)), np.int32), np.zeros(len(stops) + 1, np.int32)
    last_row, found = np.full(BUCKETS, -1, np.int32), np.zeros(3, np.uint64)
    count, start, none = 0, 0, np.uint64(0)
    for row in range(len(stops)):
        run, word, before, alone = np.uint64(32), none, none, False
        for at in range(start, stops[row] + (stops[row] > start)):
            point = np.int64(points[at]) if at < stops[row] else 32
            is_digit = 48 <= point <= 57
            is_letter = is_digit or 97 <= point <= 122 or (point >= 0xC0 and not 0x2000 <= point < 0x3040)
            # Runs see every digit as 0, so that a number which never recurs still has a familiar form.
            run = run << np.uint64(16) | np.uint64(48 if is_digit else (point ^ point >> 16) & 0xFFFF)
            found[0], size = run, 1
            if word and (alone or not is_letter or point >= 0x3040):
                found[1], found[2], size = word, (before * _GOLDEN) ^ word, 3
                word, before = none, word
            if is_letter:  # Chinese and Japanese have no spaces, so each of their characters is a word
                word, alone = (word ^ np.uint64(point)) * _PRIME, bool(point >= 0x3040)
            for index in range(size):
                mixed = found[index] * _GOLDEN
                bucket = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN >> np.uint64(64 - BITS)
                buckets[count] = bucket
                count += last_row[bucket] != row
                last_row[bucket] = row
        start, ends[row + 1] = stops[row], count
    return buckets[:count], ends
