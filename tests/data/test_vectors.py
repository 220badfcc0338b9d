from collections import Counter
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm

ROWS = st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from([1, 2, 30, None])), max_size=30)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(ROWS, st.integers(1, 3))
def test_counts_are_those_of_a_plain_loop(rows, ngrams):
    rows = [("x", 1), *rows]
    table = tm.vectors(tm.Events(pl.DataFrame(rows, ["id", "event"], orient="row"), by="id"), ngrams)
    assert table.frame["id"].to_list() == list(dict(rows))
    for found in table.frame.iter_rows(named=True):
        own = [event for session, event in rows if session == found["id"]]
        runs = [own[start : start + n] for n in range(1, ngrams + 1) for start in range(len(own) - n + 1)]
        names = [f"n{len(run) if len(run) > 1 else ''}({' > '.join(map(str, run))})" for run in runs if None not in run]
        assert {name: count for name, count in found.items() if count and name != "id"} == Counter(names)


def sessions(*lists, **columns):
    return tm.Events(pl.DataFrame({"event": list(lists), **columns}), label="label" if "label" in columns else None)


def test_later_data_is_counted_under_the_same_columns():
    first = tm.vectors(sessions(["job 1 is done", "disk 2 is full"], label=["bad"]), 2)
    later = tm.vectors(sessions(["job 9 is done", "a new line", "job 8 is done"], label=["ok"]), like=first)
    assert later.frame.columns == first.frame.columns
    assert later.frame.select("label", "n(job <*> is done)", "n_unseen", "n2_unseen").row(0) == ("ok", 2, 1, 2)
    assert (later.label, later.types["session"], later.types["n_unseen"]) == ("label", "id", "count")


def test_wide_counts_stay_sparse():
    events = sessions(*([n, n + 1, n + 2] for n in range(6000)))
    assert tm.vectors(events, 2, sparse=True).matrix.sum() == 6000 * 5
    with pytest.raises(tm.InputError, match="sparse=True"):
        tm.vectors(events, 2)


def test_lists_of_times_go_with_lists_of_events():
    frame = pl.DataFrame({"event": [["a", "b"], [], ["c"]], "t": [[1, 2], [], [3]], "k": [7, 8, 9]})
    with pytest.warns(tm.TelemendWarning, match="1 session"):
        events = tm.Events(frame, time="t")
    assert events.frame.rows() == [(0, "a", 1, 7), (0, "b", 2, 7), (2, "c", 3, 9)]
    assert frame.columns == ["event", "t", "k"]


LOG = pl.DataFrame(
    {
        "event": ["copy b1 to b2 and b1", None, "idle", "drop b2"],
        "time": [datetime(2024, 1, 1, 0, 4), None, datetime(2024, 1, 1, 0, 5), datetime(2024, 1, 1, 0, 9)],
        "host": ["a", None, "a", "b"],
        "label": [0, None, 0, 1],
    }
)


def test_a_pattern_repeats_and_leaves_out_lines():
    with pytest.warns(tm.TelemendWarning, match="1 of 4"):
        events = tm.Events(LOG, label="label").sessions(pattern=r"b(\d)")
    assert events.frame["session"].to_list() == ["1", "2", "1", "2", "2"]
    assert tm.vectors(events).frame.select("session", "label").rows() == [("1", 0), ("2", 1)]


def test_windows_and_fields_combine():
    events = tm.Events(LOG, time="time")
    assert events.sessions("host").frame["host"].to_list() == ["a", "a", "a", "b"]
    named = events.sessions("host", window="5m").frame["session"].str.replace("2024-01-01T", "").to_list()
    assert named == ["a/00:00:00", "a/00:00:00", "a/00:05:00", "b/00:05:00"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"pattern": "("}, "regular expression"),
        ({"pattern": "zz"}, "matches"),
        ({"window": "1m"}, "needs times"),
        ({}, "say what"),
    ],
)
def test_wrong_groupings_are_named(asked, words):
    with pytest.raises(tm.InputError, match=words):
        tm.Events(LOG).sessions(**asked)
