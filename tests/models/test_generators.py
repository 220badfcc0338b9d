"""What the vine, the genetic algorithm, CTGAN, TVAE and the Transformer do beyond the contract of Tables."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.settings import SMALL

import telemend as tm
from telemend.data.records import Records
from telemend.measures.synthetic import diversity, novelty
from telemend.models import registry
from telemend.models.table.conditioning import conditioned
from telemend.models.table.margins import Margin
from telemend.models.table.modes import Modes
from telemend.nn.mode_rows import Strata
from telemend.support.run import Run

NAMES = ["vine", "genetic", "ctgan", "tvae", "transformer"]
LONGER = {"vine": {"rows": 1000}, "ctgan": {"epochs": 60}, "tvae": {"epochs": 100}, "transformer": {"iterations": 250}}
KIND, SHIFTED, SIZE, BYTES, ERRORS = range(5)
RUN = Run("synth")
each_model = pytest.mark.parametrize("name", NAMES)
columns = st.lists(st.integers(0, 3) | st.floats(-1e150, 1e150), min_size=2, max_size=60).map(np.float64)


def simulated(rows=1000):
    """A rare kind that shifts one column, a heavy tail that follows another, and a count that is mostly 0."""
    rng = np.random.default_rng(0)
    kind, (noise, size, error) = rng.choice(3, rows, p=[0.6, 0.38, 0.02]), rng.standard_normal((3, rows))
    errors = (rng.random(rows) < 0.2) * rng.geometric(0.05, rows)
    values = np.c_[kind, np.array([0, -2, 6])[kind] + noise / 2, size, np.exp(2 * size + error / 3), errors]
    values[rng.random(values.shape) < 0.03] = np.nan
    return Records(values, tuple("abcde"), ("categorical", "real", "real", "positive", "count"), (4, 0, 0, 0, 0))


def small(name, **changes):
    return registry.model_class(name)(**SMALL[name] | changes)


@cache
def fitted(name):
    return small(name, **LONGER.get(name, {})).fitted(simulated(), RUN)


def drawn(model, fixed=(), rows=600):
    values = np.full((rows, 5), np.nan)
    for column, value in dict(fixed).items():
        values[:, column] = value
    return model.generate(replace(simulated(), values=values), np.random.default_rng(0))


@each_model
def test_point_masses_and_heavy_tails(name):
    made = drawn(fitted(name))
    assert (made[:, ERRORS] == 0).mean() == pytest.approx(0.8, abs=0.12)
    assert np.log(np.quantile(made[:, BYTES], [0.25, 0.5, 0.9])) == pytest.approx([-1.4, 0, 2.6], abs=1)
    assert set(made[:, KIND]) == {0, 1, 2}


@each_model
def test_a_rare_level_shapes_the_other_columns(name):
    made = drawn(fitted(name), {KIND: 2})
    assert np.median(made[:, SHIFTED]) > 3
    assert diversity(made) > 0.7


@each_model
def test_a_number_and_a_category_are_given_together_and_may_differ_by_row(name):
    made = drawn(fitted(name), {KIND: np.resize([0, 1], 600), SIZE: 1.5})
    assert (made[:, SIZE] == 1.5).all()
    assert np.median(made[:, BYTES]) > np.exp(1.5)
    assert np.median(made[::2, SHIFTED]) > -1 > np.median(made[1::2, SHIFTED])


@each_model
def test_values_that_training_never_saw_still_get_rows(name):
    made = drawn(fitted(name), {KIND: 3, SIZE: 1e9}, rows=100)
    assert np.isfinite(made).all()
    assert np.median(made[:, BYTES]) > np.exp(1.5)


@each_model
def test_the_published_settings_train_and_stop_at_a_deadline(name):
    model = registry.model_class(name).published(
        **{"transformer": {"width": 16, "iterations": 10**6}, "genetic": {"population": 50}}.get(name, {})
    )
    began = time.process_time()
    model = model.fitted(simulated(), replace(RUN, deadline=time.monotonic()))
    assert time.process_time() - began < 3
    assert np.isfinite(drawn(model, rows=5)).all()


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("vine", "families", ["normal"]),
        ("vine", "trees", 0),
        ("genetic", "population", 1),
        ("genetic", "crossover", 2),
        ("ctgan", "pac", 1.5),
        ("ctgan", "widths", 64),
        ("tvae", "modes", "other"),
        ("transformer", "width", 15),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(tm.InputError, match=f"'s {setting} must be"):
        small(name, **{setting: value})


def test_too_wide_a_table_is_refused():
    wide = Records(np.eye(501), tuple(map(str, range(501))), ("count",) * 501, (0,) * 501)
    with pytest.raises(tm.InputError, match="limit of 500"):
        small("vine").fitted(wide, RUN)


def test_the_weight_of_novelty_moves_a_population_off_the_training_rows():
    models = [
        small("genetic", novelty=weight, diversity=0, generations=10).fitted(simulated(), RUN) for weight in (0, 1)
    ]
    without, with_it = (novelty(drawn(model), model.state["founders"]) for model in models)
    assert with_it > 0.95
    assert with_it > without + 0.05


def test_a_class_of_one_row_has_offspring_unlike_it():
    records = simulated()
    counts = np.random.default_rng(0).poisson(3, (len(records), 4))
    records = replace(records, values=np.c_[np.arange(len(records)) == 0, counts].astype(float))
    made = drawn(small("genetic", generations=20).fitted(records, RUN), {KIND: 1})
    assert novelty(made, records.values[:1]) > 0.95
    assert np.median(made, axis=0) == pytest.approx(records.values[0], abs=1)


def test_resampling_reaches_a_condition_that_its_pool_lacks():
    def draw(noise):
        return np.c_[noise[:, 0], 0.8 * noise[:, 0] + 0.6 * noise[:, 1]]

    made = conditioned(draw, 2, lambda rows: abs(rows[:, 0] - 4), 2000, np.random.default_rng(0))
    assert np.median(made, axis=0) == pytest.approx([4, 3.2], abs=0.4)
    assert made[:, 1].std() == pytest.approx(0.6, abs=0.15)


def test_training_by_sampling_follows_log_counts_and_finds_matching_rows():
    codes = np.repeat([0, 2], [990, 10])
    levels, rows = Strata(codes[:, None], [3]).draw(5000, np.random.default_rng(0))
    assert (codes[rows] == levels).all()
    assert (levels == 2).mean() == pytest.approx(np.log(11) / np.log(11 * 991), abs=0.02)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(columns, st.booleans())
def test_a_margin_gives_back_each_value_from_its_rank(values, discrete):
    margin = Margin.fit(values, discrete)
    assert (margin.quantile(margin.rank(values)) == values).all()
    cuts = margin.cuts(8, discrete)
    if discrete:
        assert len(set(margin.bin(values, cuts))) == len(set(values)) == len(cuts) - 1


def test_modes_give_back_point_masses_exactly_and_other_numbers_closely():
    values = np.nan_to_num(simulated().values)
    discrete = np.arange(5) == KIND
    modes = Modes.fit(values, list(map(Margin.fit, values.T, discrete)), discrete, discrete, typed=True)
    again = modes.decode(*modes.encode(values, np.random.default_rng(0)))
    assert (again[values[:, ERRORS] == 0, ERRORS] == 0).all()
    assert np.isclose(again, values, rtol=1e-3, atol=1e-4).mean() > 0.995
