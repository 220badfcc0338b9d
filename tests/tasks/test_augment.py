import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import telemend as tm

pytestmark = pytest.mark.filterwarnings("ignore:only .* rows")
SIZES = {"normal": 400, "scan": 40, "worm": 1}
RATES = {"normal": [40, 5, 9], "scan": [5, 60, 9], "worm": [300, 300, 200]}


def sessions():
    rng = np.random.default_rng(0)
    counts = np.concatenate([rng.poisson(RATES[name], (size, 3)) for name, size in SIZES.items()])
    frame = pl.DataFrame(counts, schema=["reads", "connects", "forks"], orient="row")
    return frame.with_columns(kind=np.repeat(list(SIZES), list(SIZES.values())), total=pl.sum_horizontal(pl.all()))


REAL = sessions()


def check(frame):
    assert frame[: len(REAL)].equals(REAL)
    assert frame["kind"].value_counts()["count"].to_list() == [400] * 3
    assert (frame["total"] == frame[:, :3].sum_horizontal()).all()
    new = frame[len(REAL) :]
    assert new.filter(kind="scan")["connects"].median() == pytest.approx(60, rel=0.25)
    assert new.filter(kind="worm")["reads"].median() > 150
    assert new.filter(kind="worm").n_unique() > 100


def test_classes_come_out_equal_after_the_real_rows():
    check(tm.augment(REAL, label="kind").frame)
    assert tm.augment(tm.Table(REAL), "kind", seed=3).frame.equals(tm.augment(REAL, "kind", seed=3).frame)


def test_a_named_model_leaves_a_class_of_one_row_to_the_default():
    with pytest.warns(tm.TelemendWarning, match="'worm' has too few rows for vine"):
        check(tm.augment(REAL, "kind", "vine").frame)


def test_new_rows_keep_out_of_other_classes():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(10, 1, 2000), rng.normal(10, 1, 30), rng.normal(20, 1, 70)]
    real = pl.DataFrame({"x": x, "y": rng.normal(10, 1, 2100), "label": [0] * 2000 + [1] * 100})
    assert (tm.augment(real).frame["x"][2100:] < 15).mean() < 0.15


def test_unlabelled_rows_stay_and_equal_classes_get_nothing():
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "label": [True, False, None, True, False]})
    assert tm.augment(frame).frame.equals(frame)
    assert tm.augment(frame[:4]).frame["label"].to_list() == [True, False, None, True, False]


@pytest.mark.parametrize(
    ("data", "label", "message"),
    [
        (REAL, None, "name the column of classes"),
        (REAL, "knd", "did you mean 'kind'"),
        (REAL[:10], "kind", "two classes or more"),
        (REAL.with_columns(kind=pl.int_range(pl.len()) % 300), "kind", "300 classes"),
        (tm.Series(REAL), "kind", "only a table"),
    ],
)
def test_mistakes_are_named(data, label, message):
    with pytest.raises(tm.InputError, match=message):
        tm.augment(data, label)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix, pd.DataFrame, lambda x: pl.DataFrame(x, orient="row")])
def test_the_sampler_gives_back_what_it_was_given(wrap):
    given = wrap(REAL[:, :3].to_numpy())
    x, y = tm.Oversampler(sampling_strategy={"scan": 100}).fit_resample(given, pd.Series(REAL["kind"], name="y"))
    assert (type(x), x.shape, y.name, y.value_counts()["scan"]) == (type(given), (501, 3), "y", 100)
    assert ((x.toarray() if sparse.issparse(x) else np.asarray(x))[:441] == REAL[:, :3].to_numpy()).all()


def test_the_sampler_lifts_recall_in_a_pipeline():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 30 == 0
    x = rng.normal(size=(900, 2)) + y[:, None]
    plain, helped = (
        cross_val_score(make_pipeline(*steps, LogisticRegression()), x, y, scoring="recall", cv=3).mean()
        for steps in ((), (tm.Oversampler(),))
    )
    assert helped > plain + 0.3


def test_the_sampler_gives_new_rows_no_telltale_values():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"pid": rng.integers(300, 900, 120), "name": pd.Categorical([f"n{own}" for own in range(120)])}
    ).assign(size=rng.random(120))
    rows, _ = tm.Oversampler().fit_resample(x, [0] * 100 + [1] * 20)
    assert rows["pid"].between(300, 900).all()
    assert rows["name"].notna().all()
