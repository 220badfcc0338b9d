"""What every registered model of Tables must do, in each of its jobs."""

from functools import cache

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from models.settings import TABLE_CASES, new_task, outputs
from polars.testing import assert_frame_equal
from tasks.mixed import holed, mixed, table

import telemend as tm

pytestmark = [
    pytest.mark.filterwarnings("ignore::telemend.TelemendWarning"),
    pytest.mark.parametrize("case", TABLE_CASES, ids="-".join),
]

ROW = pl.int_range(pl.len())
TRAIN, WHOLE = mixed(), mixed(300, seed=1)
LATER = holed(WHOLE)


@cache
def fitted(case):
    return new_task(*case).fit(table(TRAIN))


def assert_whole(frame, case):
    """A sample has holes and infinities where its training data did."""
    numbers = (frame.fill_nan(None).drop_nulls("bytes") if case[1] == "synth" else frame).select(cs.numeric())
    numbers = numbers.drop_nulls().to_numpy() if case[1] == "synth" else numbers.to_numpy()
    assert numbers.size
    assert not np.isnan(numbers).any()


def test_the_seed_decides_the_result(case):
    again = outputs(new_task(*case).fit(table(TRAIN)), table(LATER))
    assert_frame_equal(again, outputs(fitted(case), table(LATER)), check_exact=True)


def test_a_saved_model_gives_the_same_and_keeps_no_identifier(case, tmp_path):
    fitted(case).save(tmp_path / "model")
    loaded = tm.load(tmp_path / "model")
    assert_frame_equal(outputs(loaded, table(LATER)), outputs(fitted(case), table(LATER)), check_exact=True)
    assert loaded.learner_.codec.levels["flow_id"].count() == 0


def test_nulls_nans_infinities_wild_values_and_unseen_categories(case):
    odd = pl.Series(np.resize([np.nan, np.inf, -np.inf, 1e300, *[0] * 46], len(LATER)))
    frame = LATER.with_columns(pl.col("bytes") + odd, pl.col("packets") - 50 * (ROW == 9))
    later = frame.with_columns(kind=pl.when(ROW < 20).then(pl.lit("new")).otherwise("kind"))
    for task in (fitted(case), new_task(*case).fit(table(frame))):
        assert_whole(outputs(task, table(later)), case)


def test_constant_and_empty_columns(case):
    data = table(LATER.with_columns(flat=pl.when(ROW % 5 > 0).then(3.5), empty=pl.lit(None, pl.Int64)))
    given = outputs(new_task(*case).fit(data), data)
    assert_whole(given.drop("empty", "empty_drawn", strict=False), case)
    if case[1] == "detect":
        assert given["empty"].sum() == 0
    else:
        assert (given["flat"].drop_nulls().unique().to_list(), given["empty"].count()) == ([3.5], 0)


def test_reordered_columns(case):
    turned = outputs(fitted(case), table(LATER.select(reversed(LATER.columns))))
    assert_frame_equal(turned, outputs(fitted(case), table(LATER)), check_column_order=False)


@pytest.mark.parametrize("rows", [1, 2, 10])
@pytest.mark.parametrize("columns", [["bytes"], ["kind"], TRAIN.columns])
def test_tiny_inputs(case, rows, columns):
    with pytest.warns(tm.TelemendWarning, match="rows to learn from"):
        task = new_task(*case).fit(table(TRAIN.select(columns)[:rows]))
    given = outputs(task, table(LATER.select(columns)[:20]))
    assert len(given) == 20
    assert given[columns[-1]].null_count() == 0


def test_beats_chance_on_a_planted_signal(case):
    if case[1] == "detect":
        # Each value is usual, and only their combination is not.
        odd = WHOLE.filter((pl.col("offset") + 1).abs() > 3).with_columns(offset=-2 - pl.col("offset"))
        found = fitted(case).detect(table(pl.concat([odd, WHOLE])))
        assert found.alarms[: len(odd)].mean() > 0.7 > 0.05 > found.alarms[len(odd) :].mean()
        assert (found.frame["leading_column"][: len(odd)] == "offset").mean() > 0.5
        assert fitted(case).detect(table(odd[:1])).scores[0] == pytest.approx(found.scores[0], rel=1e-3)
    elif case[1] == "fill":
        filled, hidden = fitted(case).fill(table(LATER)), LATER["offset"].is_null()
        assert ((filled.frame["offset"] - WHOLE["offset"]).filter(hidden) ** 2).mean() < WHOLE["offset"].var() / 5
        low, high = filled.interval(0.9)
        assert WHOLE["noise"].is_between(low["noise"], high["noise"]).filter(LATER["noise"].is_null()).mean() > 0.75
        assert (filled.frame["kind"] == WHOLE["kind"]).filter(LATER["kind"].is_null()).mean() > 0.8
    else:
        made = fitted(case).sample(800).frame
        assert made.schema == TRAIN.schema
        assert made["offset"].std() == pytest.approx(3, rel=0.3)
        assert made.select(pl.corr("offset", "bytes", method="spearman")).item() > 0.6
        bulk = fitted(case).sample(200, given={"kind": "bulk"}).frame
        assert set(bulk["kind"]) == {"bulk"}
        assert bulk["offset"].mean() > 0.5
