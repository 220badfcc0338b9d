from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.data.simulated_accounts import USERS, accounts
from telemend.data.simulated_services import FAULTS, SERVICES, services
from telemend.support.errors import InputError


def struck(kind):
    """The faulty service's rows in its fault, and outside it."""
    sources, truth = services(180, [kind], seed=3)
    _, entity, start, end = truth.row(0)
    rows, during = tm.fuse(sources).frame.filter(entity=entity), pl.col("time").is_between(start, end, "left")
    return rows.filter(during), rows.filter(~during)


@pytest.mark.parametrize(
    ("kind", "ratios"),
    [
        ("slow link", {"calls:transit_in.median": (3, 200), "calls:own_time.median": (0.8, 1.25)}),
        ("leak", {"metrics:memory_mb.mean": (1.04, 1.14)}),
        ("silence", {"logs:records": (0, 0), "calls:records": (0.3, 2)}),
        ("errors", {"calls:status=error": (5, 80), "logs:level=ERROR": (5, 80)}),
        ("slow service", {"calls:own_time.median": (1.6, 2.5)}),
        ("mismatch", {"calls:records": (0.4, 0.8), "logs:records": (1.2, 1.8), "metrics:cpu_percent.mean": (1.1, 1.7)}),
    ],
)
def test_each_fault_moves_what_it_should(kind, ratios):
    faulty, sound = struck(kind)
    assert len(faulty) == 6
    for name, (low, high) in ratios.items():
        assert low <= faulty[name].mean() / sound[name].mean() <= high, name


def test_a_mismatch_is_ordinary_in_each_source_and_not_across_them():
    faulty, sound = struck("mismatch")
    for name in ("calls:records", "logs:records", "metrics:cpu_percent.mean"):
        assert sound[name].min() < faulty[name].median() < sound[name].max()
    ratio = pl.col("logs:records") / pl.col("calls:records")
    assert faulty.select(ratio.median()).item() > sound.select(ratio.max()).item()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(FAULTS), max_size=3), st.integers(0, 20), st.integers(0, 2**32))
def test_services_are_seeded_and_their_faults_lie_apart_within_the_time(kinds, spare, seed):
    minutes, start = max(1, 12 * len(kinds)) + spare, datetime(2030, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    (sources, truth), (again, _) = (services(minutes, kinds, seed, start) for _ in range(2))
    first, last = datetime(2030, 1, 1), datetime(2030, 1, 1) + timedelta(minutes=minutes)
    for name, source in sources.items():
        assert source.frame.equals(again[name].frame)
        assert source.frame["time"].is_between(first, last).all()
    edges = [first, *(edge for spell in truth["start", "end"].rows() for edge in spell), last]
    assert edges == sorted(edges)
    assert truth["kind"].to_list() == kinds
    assert set(truth["entity"]) <= set(SERVICES)


def test_a_misuse_is_matched_in_each_source_by_harmless_hours_but_not_in_all_at_once():
    signs = ["logins:host=database", "traffic:service=cloud", "system:message=created archive with <*> entries"]
    weeks = []
    for seed in range(4):
        sources, truth, aliases = accounts(7, misuse=True, seed=seed)
        assert not set(sources["system"].frame["user"]) & set(USERS)
        _, user, start, end = truth.row(0)
        is_misused = (pl.col("entity") == user) & pl.col("time").is_between(start, end, "left")
        weeks.append(tm.fuse(sources, every="1h", entities=aliases).frame.select("entity", *signs, misused=is_misused))
    frame = pl.concat(weeks)
    assert set(frame["entity"]) == set(USERS)
    misused, others = frame.filter("misused"), frame.filter(misused=False)
    matched = [pl.col(name) >= misused[name].median() for name in signs]
    assert min(len(others.filter(own)) for own in matched) > len(misused)
    assert len(others.filter(matched)) <= 1
    assert accounts(1)[1].is_empty()


def test_what_cannot_be_simulated_is_refused():
    with pytest.raises(InputError, match="leak"):
        services(60, ["leek"])
    with pytest.raises(InputError, match="at least 24"):
        services(20, ["leak", "errors"])
    with pytest.raises(InputError, match="at least 1"):
        accounts(0)
    with pytest.raises(InputError, match="working day"):
        accounts(2, misuse=True, start=datetime(2026, 3, 7, tzinfo=UTC))
