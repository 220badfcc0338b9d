import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.data.fusion.nesting import by_enclosure, gaps

NAMES = ["t", "service", "caller", "event", "duration_ms", "span_id", "parent_id"]


def spans(link=2, work=10):
    """Simulated requests: front calls api, which calls db and then cache. `link` and `work` are those of db."""
    rows = []
    for request in range(20):
        t, n, cached = 1_714_521_600_000 + request * 1000, request * 10, 6 + link + work
        rows += [
            (t, "front", None, "page", 19 + link + work, n, None),
            (t + 1, "front", "front", "get", 16 + link + work, n + 1, n),
            (t + 2, "api", "front", "serve", 14 + link + work, n + 2, n + 1),
            (t + 4, "api", "api", "ask", link + work, n + 3, n + 2),
            (t + 5, "db", "api", "query", work, n + 4, n + 3),
            (t + cached, "api", "api", "look", 7, n + 5, n + 2),
            (t + cached + 1, "cache", "api", "hit", 5, n + 6, n + 5),
        ]
    return pl.DataFrame(rows, NAMES, orient="row")


FORMS = {
    "ids": lambda frame: frame.drop("caller"),
    "enclosure": lambda frame: frame.drop("span_id", "parent_id"),
    "no unit": lambda frame: frame.drop("span_id", "parent_id").rename({"duration_ms": "duration"}),
    "remote callers only": lambda frame: frame.drop("span_id", "parent_id").with_columns(
        pl.when(pl.col("caller") != pl.col("service")).then("caller")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_slow_link_and_a_slow_service_show_in_their_own_columns(form):
    def figures(**fault):
        frame = FORMS[form](spans(**fault)).sample(fraction=1, shuffle=True, seed=0)
        table = tm.fuse({"c": tm.Events(frame, time="t", by="service")}).frame
        assert table.filter(entity="api")["c:callee=db", "c:callee=cache", "c:callee=api"].row(0) == (20, 20, 0)
        parts = ("transit_in", "transit_out", "own_time")
        return {(row["entity"], part): row[f"c:{part}.max"] for row in table.to_dicts() for part in parts}

    usual = figures()
    assert (usual["db", "transit_in"], usual["api", "own_time"], usual["front", "own_time"]) == (2, 7, 3)
    assert dict(figures(link=300).items() - usual.items()) == {("db", "transit_in"): 300, ("api", "transit_out"): 300}
    assert dict(figures(work=300).items() - usual.items()) == {("db", "own_time"): 300}


def test_flows_are_counted_at_their_destination_too():
    pairs = [("10.0.0.1", "10.0.0.2"), ("10.0.0.1", "10.0.0.2"), ("10.0.0.2", "8.8.8.8")]
    flows = pl.DataFrame(pairs, ["src_ip", "dst_ip"], orient="row").with_columns(t=1_714_521_600)
    table = tm.fuse({"f": tm.Table(flows, time="t", by="src_ip")}, entities={"10.0.0.1": "web", "10.0.0.2": "db"})
    assert table.frame["entity", "f:caller=web"].rows() == [("db", 2), ("web", 0)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-1, 2), st.integers(0, 20), st.integers(0, 20)), min_size=1))
def test_the_tightest_parent_and_its_gap_are_those_of_a_plain_search(records):
    keys, wanted, starts, lengths = np.array(records).T
    parents, ends = by_enclosure(keys, wanted, starts * 1.0, lengths * 1.0, 0), starts + lengths
    for n, (parent, gap) in enumerate(zip(parents, gaps(parents, starts * 1.0, lengths * 1.0), strict=True)):
        holds = (keys == wanted[n]) & (starts <= starts[n]) & (ends >= ends[n])
        holds &= (lengths > lengths[n]) | (np.arange(len(keys)) < n)
        assert (holds[parent] and lengths[parent] == lengths[holds].min()) if holds.any() else parent == -1
        covered = {tick for child in np.flatnonzero(parents == n) for tick in range(starts[child], ends[child])}
        assert gap == lengths[n] - len(covered)


def test_callers_are_counted_under_their_shared_names():
    frame = spans().drop("span_id", "parent_id").with_columns(pl.col("caller").replace({"api": "10.0.0.7"}))
    table = tm.fuse({"c": tm.Events(frame, time="t", by="service")}, entities={"10.0.0.7": "api"}).frame
    assert table.filter(entity="db")["c:caller=api"].to_list() == [20]


def test_calls_in_a_plain_file_keep_their_tails_and_links(tmp_path):
    times = 1_714_521_600 + np.random.default_rng(0).exponential(size=400).cumsum()
    calls = {
        "time": times,
        "host": ["web", "db"] * 200,
        "caller": [None, "web"] * 200,
        "duration": np.sqrt(times - times[0]),
    }
    pl.DataFrame(calls).write_csv(tmp_path / "calls.csv")
    assert {"c:duration.p95", "c:callee=db"} <= set(tm.fuse({"c": tm.read(tmp_path / "calls.csv")}).frame.columns)
