"""Which log lines differ only in words that neither a template nor a rule knows, and so need matching only once."""

import numpy as np
import polars as pl
from numba import njit

SHORTEST, LONGEST_ENDING = 4, 5  # letters; the rules know shorter words, and tell endings such as `.html` by length
_START, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x9E3779B97F4A7C15)
_SLOTS = 2**22
_A, _F, _Z = b"afz"
_LOWER = 32  # the bit that makes a letter small


def signatures(lines: pl.Series, known: pl.Series) -> np.ndarray:
    """A hash of each line, in which a word that is in none of the `known` texts counts only by its case and length."""
    words = known.str.extract_all("[A-Za-z]+").explode().drop_nulls().unique()
    is_known = np.zeros(_SLOTS, np.bool_)  # a word that shares a slot passes for known, which costs only time
    _hashes(*_packed(words), is_known, True)
    return _hashes(*_packed(lines), is_known, False)


def _packed(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    whole = texts.str.join("").cast(pl.Binary).item()
    return np.frombuffer(whole, np.uint8), texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64)


@njit(cache=True, inline="always")
def _mixed(state: np.uint64, value: int) -> np.uint64:
    state = (state ^ np.uint64(value)) * _PRIME
    return state ^ (state >> np.uint64(32))


@njit(cache=True)
def _hashes(text: np.ndarray, ends: np.ndarray, is_known: np.ndarray, learns: bool) -> np.ndarray:
    found, at = np.empty(len(ends), np.uint64), 0
    for line, end in enumerate(ends):
        state = _START
        while at < end:
            start, written, lower, is_hex, is_mixed = at, state, _START, True, False
            while at < end and _A <= text[at] | _LOWER <= _Z:
                letter = text[at] | _LOWER
                written, lower = _mixed(written, text[at]), _mixed(lower, letter)
                is_hex &= letter <= _F
                is_mixed |= at > start and letter != text[at]
                at += 1
            if at == start:
                state, at = _mixed(state, text[at]), at + 1
                continue
            slot = lower % np.uint64(_SLOTS)
            if learns:
                is_known[slot] = True
            if at - start < SHORTEST or is_hex or is_mixed or is_known[slot]:
                state = written
            else:
                state = _mixed(state, 256 + (text[start] & _LOWER) + (at - start > LONGEST_ENDING))
        found[line] = state
    return found
