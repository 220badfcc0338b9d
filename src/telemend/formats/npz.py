"""Sparse count vectors, in a file that `scipy.sparse.load_npz` opens."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from telemend.data.vectors import Counts
from telemend.support.errors import InputError

NPZ = ".npz"


def write_counts(counts: Counts, path: Path) -> None:
    """Names are JSON, since an array of strings is as wide as its longest."""
    matrix = counts.matrix
    arrays = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    for name, own in zip(("sessions", "labels"), counts.sessions, strict=False):
        arrays[name] = (
            own.to_numpy() if own.dtype.is_numeric() else own.cast(pl.String).fill_null("").to_numpy().astype(str)
        )
    with path.open("wb") as file:
        np.savez_compressed(file, format=b"csr", _is_array=True, columns=json.dumps(counts.columns).encode(), **arrays)


def read_columns(path: Path) -> list[str]:
    try:
        with np.load(path) as arrays:
            return json.loads(arrays["columns"].item())
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: there are no count vectors here; make them with `telemend vectors`") from error
