from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import telemend as tm
from telemend.data.fusion import fusing
from telemend.data.fusion.entities import matches

pytestmark = pytest.mark.filterwarnings("error::telemend.TelemendWarning")
START = datetime(2024, 5, 1)
UNIX = int(START.replace(tzinfo=UTC).timestamp())


def frame(seconds, **columns):
    times = [START + timedelta(seconds=float(own)) for own in seconds]
    return pl.DataFrame({"time": pl.Series(times, dtype=pl.Datetime), **columns})


def events(seconds, host="a", event="x", **columns):
    return tm.Events(frame(seconds, host=host, event=event, **columns), time="time", by="host")


def series(seconds, host="a", **columns):
    return tm.Series(frame(seconds, host=host, **columns), time="time", by="host")


def polled(minutes, hosts):
    return series(np.repeat(np.arange(minutes) * 60, len(hosts)), list(hosts) * minutes, cpu=1.0)


def cells(table, name, entity="a"):
    return table.frame.filter(entity=entity)[name].to_list()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 400), st.sampled_from("abc"), st.sampled_from("xyz"), st.integers(0, 99)), min_size=1
    )
)
def test_figures_are_those_of_the_records_in_any_order(records):
    def fused(rows):
        seconds, hosts, kinds, sizes = map(list, zip(*rows, strict=True))
        return tm.fuse({"s": events(seconds, hosts, kinds, bytes=sizes)})

    table = fused(records)
    assert_frame_equal(table.frame, fused(records[::-1]).frame)
    keys = sorted({(second // 60, host) for second, host, _, _ in records})
    assert table.frame["time", "entity"].rows() == [(START + timedelta(minutes=m), host) for m, host in keys]
    for number, (key, row) in enumerate(zip(keys, table.frame.to_dicts(), strict=True)):
        own = [(kind, size) for second, host, kind, size in records if (second // 60, host) == key]
        sizes = [size for _, size in own]
        assert {kind: n for kind in "xyz" if (n := row.get(f"s:event={kind}"))} == Counter(kind for kind, _ in own)
        wanted = {"sum": sum(sizes), "max": max(sizes), "median": np.median(sizes)}
        assert {name: row[f"s:bytes.{name}"] for name in wanted} == wanted
        assert row["s:records"] == len(own)
        assert table.raw(number)["s"]["event", "bytes"].rows() == own


def test_each_type_of_field_gives_its_figures():
    flows = frame(
        range(4),
        proto=[6, 6, 17, None],
        src_port=[50_001, 50_002, 50_003, 50_003],
        dst_ip=["10.0.0.1", "10.0.0.2", "10.0.0.1", None],
        wait=[timedelta(seconds=n) for n in (1, 2, 3, 90)],
        skew=[0.0, -1.0, np.nan, np.inf],
        label=["normal", "normal", "scan", "normal"],
        attack_label=["-", "-", "scan", "-"],
    )
    table = tm.fuse({"f": tm.Table(flows, time="time")})
    assert table.frame.drop("time").to_dicts() == [
        {"entity": "(all)", "f:records": 4, "f:proto=17": 1, "f:proto=6": 2, "f:dst_ip.distinct": 2, "label": 1}
        | {"f:src_port.distinct": 3, "f:wait.median": 2.5, "f:wait.p95": 90, "f:wait.max": 90}
        | {"f:skew.median": -0.5, "f:skew.p95": 0, "f:skew.max": 0}
    ]
    assert {table.types[name] for name in ("f:records", "f:proto=17", "f:dst_ip.distinct")} == {"count"}
    assert (table.label, set(table.sources.values())) == ("label", {"f"})
    assert tm.Table(flows).sources == {}


def test_log_lines_are_counted_by_template_and_an_earlier_table_lends_its_own():
    lines = [f"session opened for user {name} today" for name in ("kofi", "zsofia", "xiulan", "ngozi", "dmitri")]
    earlier = tm.fuse({"s": events(range(5), event=lines)})
    assert cells(earlier, name := "s:event=session opened for user <*> today") == [5]
    later = tm.fuse({"s": events([0, 1], "A:80", event=[lines[0], "disk 3 is full"])}, like=earlier)
    assert (cells(later, name), cells(later, "s:event=disk <*> is full")) == ([1], [1])


def test_very_many_values_keep_the_commonest_and_a_few_hundred_keep_all():
    def fused(values, **options):
        return tm.fuse({"s": events([0] * len(values), path=[f"p{n}" for n in values])}, **options)

    assert sum("path=" in name for name in fused([*range(300)] * 3).sources) == 300
    table = fused([*range(700)] * 2 + [5] * 9)
    assert [cells(table, f"s:path{end}") for end in ("=p5", "=(other)", ".distinct")] == [[11], [1200], [700]]
    later = fused([5, 9999], like=table)
    assert (later.frame.columns, cells(later, "s:path=(other)")) == (table.frame.columns, [1])


def test_width_and_size_have_limits(monkeypatch):
    wide = events([0] * 1350, **{f"k{n}": [f"v{value}" for value in range(450)] * 3 for n in range(6)})
    table = tm.fuse({"s": wide})
    assert 1900 < table.frame.width < 2000
    assert table.frame.select(pl.sum_horizontal("^s:k3=.*$")).item() == 1350
    monkeypatch.setattr(fusing, "MOST_CELLS", 1000)
    with pytest.raises(tm.InputError, match="longer windows"):
        tm.fuse({"s": wide})


def test_counters_give_rates_and_a_leak_stays_a_gauge():
    seconds = np.arange(120) * 30
    table = tm.fuse({"m": series(seconds, sent=seconds % 1800 * 2.0, memory=seconds * 1.0, errors_total=7)})
    assert list(table.sources) == ["m:records", "m:sent.rate", "m:memory.mean", "m:memory.max", "m:errors_total.rate"]
    assert set(cells(table, "m:sent.rate")) == {2.0}
    short = series(seconds[:4], sent=seconds[:4] * 2.0)
    assert cells(tm.fuse({"m": short}, like=table), "m:sent.rate") == [2.0, 2.0]


def test_quiet_is_zero_and_absent_is_null():
    table = tm.fuse({"m": polled(6, "ab"), "alerts": events([60, 240], size=5), "none": events([], [], [])})
    for name in ("records", "event=x"):
        assert cells(table, f"alerts:{name}") == [None, 1, 0, 0, 1, None]
    assert cells(table, "alerts:size.sum") == [None, 5, 0, 0, 5, None]
    assert cells(table, "alerts:records", "b") == cells(table, "none:records") == [None] * 6


def test_a_busy_source_is_absent_only_when_all_its_entities_fall_silent():
    cases = [(m, host) for m in range(10) for host in "abc" if m not in (3, 4) and (m, host) != (7, "a")] * 5
    table = tm.fuse({"m": polled(10, "abc"), "logs": events([m * 60 for m, _ in cases], [h for _, h in cases])})
    assert cells(table, "logs:records") == [5, 5, 5, None, None, 5, 5, 0, 5, 5]


def test_stray_and_missing_times_are_left_out_and_far_ones_stretch_no_span():
    times = [UNIX + 240, -6_795_364_578, 0, None, UNIX + 300, UNIX + 250, UNIX + 250, UNIX - 400 * 86_400]
    logs = tm.Events(pl.DataFrame({"t": times, "event": "x"}), time="t", time_unit="s")
    with pytest.warns(tm.TelemendWarning) as caught:
        table = tm.fuse({"m": polled(6, "a"), "logs": logs})
    assert "1 record(s) without a time" in str(caught[0].message)
    assert "2 record(s) with stray times, such as one in the year 1754" in str(caught[1].message)
    assert cells(table, "logs:records") == [1, None, None, None, None, 3, 1]


@pytest.mark.parametrize(
    "time",
    [UNIX + 5, (UNIX + 5) * 10**3, (UNIX + 5) * 10**9, UNIX + 5.5, date(2024, 5, 1), "2024-05-01T02:00:05+02:00"],
)
def test_times_of_any_kind_meet(time):
    table = tm.fuse({"m": polled(1, "a"), "s": tm.Events(pl.DataFrame({"t": [time], "event": "x"}), time="t")})
    assert table.frame.select(pl.col("time").dt.epoch("s"), "entity", "s:records").rows() == [(UNIX, "a", 1)]


def test_the_hour_that_comes_twice_is_told_by_the_order():
    true = pl.datetime_range(datetime(2024, 10, 26, 23), datetime(2024, 10, 27, 3), "10m", time_zone="UTC", eager=True)
    local = true.dt.convert_time_zone("Europe/Paris").dt.replace_time_zone(None)

    def fused(times):
        source = tm.Events(pl.DataFrame({"t": times, "event": "x"}), time="t")
        return tm.fuse({"s": source}, zones={"s": "Europe/Paris"}).frame["time"].to_list()

    assert fused(local) == true.to_list()
    with pytest.raises(tm.InputError, match="came twice"):
        fused(local.shuffle(1))
    with pytest.raises(tm.InputError, match="skipped"):
        fused([datetime(2024, 3, 31, 2, 30)])


@pytest.mark.parametrize(
    ("names", "same"),
    [
        ([{"web1"}, {"WEB1.corp.net"}, {"web1:9100"}], {"WEB1.corp.net": "web1", "web1:9100": "web1"}),
        ([{"10.0.0.1:80"}, {"10.0.0.1", "10.0.0.2"}], {"10.0.0.1:80": "10.0.0.1"}),
        ([{"web1"}, {"web1.eu.net", "web1.us.net"}], {}),
        ([{"web1.eu.net"}, {"web1.us.net"}], {}),
        ([{"db:1"}, {"db:2"}], {"db:1": "db", "db:2": "db"}),
        ([{"db"}, {"db:1", "db:2"}], {}),
        ([{"fe80::1"}, {"fe80::2"}], {}),
    ],
)
def test_names_match_only_without_doubt(names, same):
    assert matches(names) == same


def test_aliases_and_sources_without_entities():
    whole = tm.Series(frame([0], load=1.0), time="time")
    sources = {"m": polled(1, "ab"), "s": events([0, 0, 0], ["1", "2", None]), "lb": whole}
    table = tm.fuse(sources, entities={"1": "a", "s": {"2": "a"}})
    assert table.frame["entity", "s:records", "lb:records"].rows() == [
        ("(all)", None, 1),
        ("(unknown)", 1, None),
        ("a", 2, None),
        ("b", None, None),
    ]
    assert cells(tm.fuse(sources, entities={"1": "a", "lb": {"(all)": "b"}}), "lb:records", "b") == [1]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (events([0], "z"), "shares no entity"),
        (events([30_000]), "does not overlap.*zones="),
        (events([3600, 3600 + 179 * 60]), r"\+1 h from m, as if in another time zone"),
    ],
)
def test_sources_that_do_not_meet_are_warned_of(other, words):
    with pytest.warns(tm.TelemendWarning, match=words):
        tm.fuse({"m": polled(180, "a"), "s": other})


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ({}, {}, "by name"),
        ({"a:b": events([0])}, {}, "without a colon"),
        ({"s": frame([0])}, {}, "is a DataFrame"),
        ({"s": tm.Table(pl.DataFrame({"x": [1]}))}, {}, "s: has no dates"),
        ({"s": tm.Table(pl.DataFrame({"x": [1]}), time="x")}, {}, "time_unit="),
        ({"s": events([0])}, {"zones": "Mars"}, "not a time zone"),
        ({"s": events([0])}, {"zones": {"t": "UTC"}}, "no source 't'"),
        ({"s": events([0])}, {"every": "soon"}, "length of time"),
    ],
)
def test_mistakes_are_named(sources, options, words):
    with pytest.raises(tm.InputError, match=words):
        tm.fuse(sources, **options)


def test_raw_records_follow_the_rows_that_are_taken():
    table = tm.fuse({"s": events([0, 60, 61], event=["x", "y", "z"])})
    assert table.take(np.array([1])).raw(0)["s"]["event"].to_list() == ["y", "z"]
    with pytest.raises(tm.InputError, match="fuse the sources again"):
        table.with_frame(table.frame).raw(0)


def test_nothing_but_empty_sources_gives_no_rows():
    table = tm.fuse({"s": events([], [], []), "m": polled(1, "a").take(np.arange(0))})
    assert (len(table), table.frame.schema["entity"], table.types["m:records"]) == (0, pl.String, "count")


def test_an_earlier_table_lends_its_window():
    sources = {"logs": tm.Events(pl.DataFrame({"t": 1_714_521_600 + 60 * np.arange(300), "event": "a"}), time="t")}
    assert len(tm.fuse(sources, like=tm.fuse(sources, every="10m"))) == 30
