"""Model files of format 1, which every later version must load."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models.settings import ALL_CASES, outputs, shaped

import telemend as tm

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-1"
SAVED = sorted(FOLDER.glob("*.telemend"))

# One rounding that falls the other way changes every later draw of these, so only their distributions can be compared.
CHAOTIC = ("cascade-synth", "genetic-synth", "context-synth")


def assert_alike(given, stored):
    assert len(given) > len(stored) / 3
    for column in stored:
        new = given[column.name]
        assert new.is_null().mean() == pytest.approx(column.is_null().mean(), abs=0.3), column.name
        if column.dtype.is_numeric() and column.n_unique() > 10 and len(set(column) & set(new)) < column.n_unique():
            assert column.quantile(0.1) <= new.median() <= column.quantile(0.9), column.name
        elif column.dtype == pl.String and column.n_unique() <= len(column) / 5:
            assert column.mode().sort()[0] in set(new), column.name


def test_every_model_and_job_has_a_file():
    missing = set(map("-".join, ALL_CASES)) - {path.stem for path in SAVED}
    assert not missing, f"run {FOLDER / 'make.py'}"


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_model_gives_what_it_gave(path):
    shape = path.stem.split("-")[0]
    given = outputs(tm.load(path, device="cpu"), shaped(shape, pl.read_parquet(FOLDER / f"{shape}-input.parquet")))
    stored = pl.read_parquet(path.with_suffix(".parquet"))
    assert given.schema == stored.schema
    if path.stem.endswith(CHAOTIC):
        assert_alike(given, stored)
        return
    assert len(given) == len(stored)
    for column in stored:
        same = given[column.name].eq_missing(column).to_numpy()
        if column.dtype.is_numeric() and column.count():
            same = same | np.isclose(given[column.name], column, rtol=0, atol=0.01 * column.std() + 1e-6)
        # On another processor a near tie between two levels or neighbours may fall the other way.
        assert same.mean() > 0.97, column.name
