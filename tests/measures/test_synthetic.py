import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from telemend.measures import copying, synthetic

anything = arrays(float, st.tuples(st.integers(1, 12), st.just(3)), elements=st.floats())
quick = settings(max_examples=40, deadline=None, derandomize=True)


@quick
@given(anything, anything)
def test_any_numbers_give_finite_symmetric_distances_that_are_zero_for_equal_rows(a, b):
    for measure in (synthetic.hellinger, synthetic.pcd):
        assert np.isfinite(measure(a, b))
        assert measure(a, b) == pytest.approx(measure(b, a))
        assert measure(a, a.copy()) == 0
    assert synthetic.hellinger(a, b) <= 1 + 1e-9
    assert synthetic.novelty(a, np.r_[b, a]) == synthetic.diversity(np.r_[a, a]) == 0
    assert (copying.nearest(a, np.r_[b, a], copying.space(b)).distances[:, 0] < 1e-6).all()


def test_hellinger_follows_its_formula_and_sets_nulls_and_infinities_apart():
    a, b = np.repeat([0, 1], [50, 50])[:, None], np.repeat([0, 1], [90, 10])[:, None]
    assert synthetic.hellinger(a, b) == pytest.approx(np.sqrt(1 - np.sqrt(0.45) - np.sqrt(0.05)))
    columns = [np.full((9, 1), value) for value in (0, 1e-9, np.nan, np.inf, -np.inf)]
    assert all(synthetic.hellinger(a, b) == pytest.approx(float(a is not b)) for a in columns for b in columns)


def test_hellinger_sees_the_tail_of_a_column_that_is_nearly_always_zero():
    a, b = np.zeros((2, 1000, 1))
    a[:30, 0], b[:30, 0] = np.arange(1, 31), np.arange(1000, 1030)
    assert synthetic.hellinger(a, b) > 0.15


def test_pcd_is_the_distance_between_pearson_matrices_in_any_unit():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 4))
    expected = np.linalg.norm(np.corrcoef(a.T) - np.corrcoef(b.T))
    assert synthetic.pcd(np.c_[1e300 * a, np.full(50, 0.1)], np.c_[b, np.full(50, 0.3)]) == pytest.approx(expected)


def test_novelty_and_diversity_count_rows():
    made = np.array([[0.0, np.nan], [-0.0, np.nan], [1, 2], [2, 1]])
    assert synthetic.novelty(made, np.array([[1, 2]])) == 0.75
    assert synthetic.diversity(made) == 0.5


def test_neighbours_found_in_chunks_are_the_true_ones(monkeypatch):
    monkeypatch.setattr(copying, "CHUNK", 7)
    rows = np.random.default_rng(0).normal(size=(50, 3))
    distances = np.sort(cdist(rows, rows))
    assert copying.nearest(rows, rows, np.asarray).distances == pytest.approx(distances[:, :2])
    assert copying.nearest(rows, rows, np.asarray, np.arange(50)).distances == pytest.approx(distances[:, 1:3])


@quick
@given(*[st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1, max_size=5)] * 2, st.integers(1, 4))
def test_copied_runs_agree_with_a_plain_search(made, train, length):
    def runs(sequence):
        return [tuple(sequence[start : start + length]) for start in range(len(sequence) - length + 1)]

    known = {run for sequence in train for run in runs(sequence)}
    expected = [np.mean([run in known for run in runs(own)]) for own in made if runs(own)]
    sides = [[np.array(own) for own in side] for side in (made, train)]
    assert copying.copied_runs(*sides, length).tolist() == pytest.approx(expected)
    assert copying.copied_runs(*sides, None).tolist() == [own in train for own in made]
    assert copying.copied_runs(None, sides[1], None).tolist() == [train.count(own) > 1 for own in train]
