import numpy as np
import polars as pl
import pytest

import telemend as tm


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr("telemend.measures.synthetic.TREES", 8)


def calls(seed, sessions=200, length=60):
    """Each call is followed by one of the next three. One session in five is an attack, which may also skip."""
    rng, attack = np.random.default_rng(seed), np.arange(sessions) % 5 == 0
    steps = rng.integers(1, 4 + attack[:, None], (sessions, length))
    return pl.DataFrame(
        {
            "session": np.arange(sessions).repeat(length),
            "event": [f"call{code}" for code in steps.cumsum(axis=1).ravel() % 8],
            "path": [f"/home/{seed}/{row}" for row in range(steps.size)],
            "label": attack.astype(int).repeat(length),
        }
    )


def faults(made, unseen=True):
    train, held = tm.Events(calls(0), by="session"), calls(1, 100) if unseen else None
    found = tm.evaluate.synth(train, synthetic=made, unseen=held)
    return set(found.quality.filter(~pl.col("verdict").is_in(["ok", "not judged"]))["measure"])


@pytest.mark.parametrize("unseen", [True, False])
def test_real_sessions_pass_under_other_column_names(unseen):
    made = calls(2).rename({"session": "trace", "event": "call"})
    assert faults(tm.Events(made, event="call", by="trace"), unseen) == set()


def test_copied_sessions_are_caught_with_their_arguments():
    assert {"novelty", "new_sequences", "copied_runs", "copied: path"} <= faults(calls(0))


def test_spliced_sessions_are_new_and_their_runs_are_not():
    found = faults(calls(0).drop("path").with_columns(pl.col("session").shift(10, fill_value=0)), unseen=False)
    assert "copied_runs" in found
    assert "new_sequences" not in found


def test_the_right_events_in_the_wrong_order_are_caught():
    assert {"hellinger", "tell_apart"} <= faults(calls(2).with_columns(pl.col("event").shuffle(0).over("session")))


def test_one_long_stream_is_judged_in_stretches_wherever_a_copy_starts():
    train, other = (calls(seed, 1, 4000).select("event") for seed in (0, 2))
    shares = [
        tm.evaluate.synth(tm.Events(train), synthetic=made).quality.filter(measure="copied_runs")["synthetic"].item()
        for made in (train[17:], other)
    ]
    assert shares == [1, 0]


def test_labelled_sessions_get_utility_through_their_counts():
    found = tm.evaluate.synth(tm.Events(calls(0, 100), by="session", label="label"), classifier="logistic", seeds=2)
    assert found.source == "context"
    assert not set(found.real.frame["session"]) >= set(range(100))
    assert found.utility["method"][-1] == "Synthetic"
    assert "No identifier or text was copied." in found.verdicts
