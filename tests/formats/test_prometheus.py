import json
import logging
import threading
import traceback
from datetime import UTC, datetime
from urllib.parse import parse_qs

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live.servers import get, needs_prometheus, pretended, prometheus

import telemend as tm
from telemend.formats.prometheus import endpoint, ranges, replies
from telemend.formats.prometheus.labels import Placer
from telemend.formats.prometheus.server import Server, named

T0, STEPS, SECRET = 1_700_000_040, 12_000, "s3cr3t-t0ken"
SHORT = {"start": T0, "end": T0 + 15 * 99, "step": "15s"}


def series(values, first=0):
    return [(T0 + 15 * step, value) for step, value in enumerate(values, first)]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    samples = {
        'ramp{instance="a",job="node"}': series(range(STEPS)),
        'ramp{instance="late",job="node"}': series(range(11_500, STEPS), 11_500),
        'odd{instance="a",job="node"}': series([1, "NaN", "+Inf", "-Inf", 5]),
        'cpu{instance="a",job="node",mode="idle"}': series([7] * 100),
        'cpu{instance="a",job="node",mode="user"}': series([3] * 100),
        'up{instance="a",job="node"}': series([1] * 100),
        'up{instance="a",job="web"}': series([0] * 100),
        'requests_total{instance="a"}': series(np.cumsum(np.random.default_rng(0).poisson(50, 600)) % 20_000),
    }
    with prometheus(tmp_path_factory.mktemp("prometheus"), samples, "--query.max-samples=5000") as server:
        yield server.url


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("telemend.formats.prometheus.server.time.sleep", lambda _: None)


def reply(*results, **more):
    result = [{"metric": labels, "values": [[time, str(value)] for time, value in own]} for labels, own in results]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}, **more}


ONE = reply(({"__name__": "load"}, series([1, 2])))


@needs_prometheus
class TestRealServer:
    def test_pages_have_no_gap_or_repeat(self, url):
        whole = {"start": T0, "end": T0 + 15 * (STEPS - 1), "step": "15s"}
        assert "11,000" in get(f"{url}/api/v1/query_range", query="ramp", **whole).text
        data = tm.read(url, query="ramp", **whole)
        assert (data.by, data.features) == ("instance", ["ramp"])
        assert data.frame.filter(instance="a")["ramp"].to_list() == list(range(STEPS))
        assert data.frame.filter(instance="late")["ramp"].to_list() == list(range(11_500, STEPS))
        assert (data.frame["time"].dt.epoch("s") == T0 + 15 * data.frame["ramp"]).all()

    def test_queries_and_labels_become_columns(self, url):
        data = tm.read(url, query=["cpu", "rise=deriv(ramp[1m])", "all=sum(cpu)"], **SHORT)
        assert data.features == ["all", 'cpu{mode="idle"}', 'cpu{mode="user"}', "rise"]
        assert data.frame.filter(instance="a").row(-1)[2:] == (None, 7, 3, pytest.approx(1 / 15))
        assert tm.read(url, query="cpu", by="mode", **SHORT).frame.columns == ["time", "mode", 'cpu{instance="a"}']

    def test_undefined_values_are_missing_and_a_stale_series_ends(self, url):
        data = tm.read(url, query={"odd": "last_over_time(odd[14s])", "ramp": "ramp"}, **SHORT)
        assert data.frame["odd"].to_list() == [1, None, None, None, 5] + [None] * 95
        assert any("3 value(s) are NaN or infinite" in note for note in data.origin.notes)

    def test_a_counter_is_judged_by_its_increase_and_its_reset_is_no_incident(self, url):
        data = tm.read(url, query="requests_total", start=T0, end=T0 + 15 * 599, step=15)
        found = tm.Detector(false_alarms=0.02).fit(data).detect(data)
        assert found.counters == ["requests_total"]
        assert not found.alarms[data.frame["requests_total"].diff().arg_min()]

    def test_series_that_clash_are_refused_with_a_remedy(self, url):
        with pytest.raises(tm.InputError, match="by='job,instance'"):
            tm.read(url, query="up", **SHORT)
        data = tm.read(url, query="up", by="job,instance", **SHORT)
        assert data.frame[:2, 1:].rows() == [("node/a", 1), ("web/a", 0)]

    @pytest.mark.parametrize(
        ("options", "problem"),
        [
            ({"query": "rate(ramp"}, "parse error.*mend the query"),
            ({"query": "absent_metric"}, "no series matches"),
            ({"query": "ramp", "by": "rack"}, "label 'rack'"),
            ({"query": "ramp", "shape": "events"}, "not events"),
            ({}, "--query"),
        ],
    )
    def test_mistakes(self, url, options, problem):
        with pytest.raises(tm.InputError, match=problem):
            tm.read(url, **options, **SHORT)

    def test_a_saved_reply_and_a_whole_url_read_as_the_server_does(self, url, save):
        response, asked = get(f"{url}/api/v1/query_range", query="cpu", **SHORT), tm.read(url, query="cpu", **SHORT)
        assert tm.read(save(response.text, "reply.json")).frame.equals(asked.frame)
        assert tm.read(str(response.url)).frame.equals(asked.frame)


def test_saved_replies_follow_each_other_or_stand_side_by_side(save):
    def saved(name, values, first):
        return save(json.dumps(reply(({"instance": "a"}, series(values, first)))), name)

    days = tm.read([saved("monday.json", [1, 2], 0), saved("tuesday.json", [2, 3], 1)])
    assert days.frame["value"].to_list() == [1, 2, 3]
    assert tm.read([saved("cpu.json", [1, 2], 0), saved("disk.json", [8, 9], 0)]).features == ["cpu", "disk"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ({"status": "error", "errorType": "bad_data", "error": "no such function"}, "no such function"),
        ({"status": "success", "data": {"resultType": "vector", "result": []}}, "instant query"),
        (reply(({}, [(1, "many")])), "not a reply"),
        (reply(), "no rows"),
        (json.dumps(ONE)[:-9], "whole reply"),
    ],
)
def test_bad_saved_replies(save, content, problem):
    with pytest.raises(tm.InputError, match=problem):
        tm.read(save(content if isinstance(content, str) else json.dumps(content), "reply.json"))


LABELS = st.dictionaries(st.sampled_from(["instance", "pod", "mode", "é"]), st.text('ab"{,', min_size=1, max_size=2))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(LABELS, min_size=1, max_size=5, unique_by=replies.as_text))
def test_a_series_has_one_place_whatever_is_read_with_it(labels):
    def cells(results):
        placer = Placer("test")
        wide = placer.widened(placer.placed(replies.samples("test", reply(*results))[0]))
        return set(wide.unpivot(index=wide.columns[:2], variable_name="k", value_name="v").drop_nulls().rows())

    results = [(own, series([number])) for number, own in enumerate(labels)]
    assert cells(results) == set().union(*(cells([own]) for own in results))


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("now", T0),
        ("-7d", T0 - 7 * 86400),
        ("now-1h30m", T0 - 5400),
        ("2023-11-14", 1_699_920_000),
        ("2023-11-14T02:00:00+02:00", 1_699_920_000),
        (datetime(2023, 11, 14, tzinfo=UTC), 1_699_920_000),
        (T0 + 0.5, T0 + 0.5),
    ],
)
def test_times(given, seconds):
    assert ranges.moment(given, 60_000, T0 * 1000 + 59_000) == seconds * 1000


@pytest.mark.parametrize("times", [("7d", None, None), ("now", "-1d", None), ("-9y", None, "1s"), (None, None, "0s")])
def test_bad_ranges(times):
    with pytest.raises(tm.InputError):
        ranges.points(*times)


def test_a_comparison_is_no_name():
    assert named(["up == 0", 'up{a="b"}', "x = up==0"]) == [(None, "up == 0"), (None, 'up{a="b"}'), ("x", "up==0")]


def test_failures_are_tried_again_and_warnings_passed_on():
    release = threading.Event()
    answers = iter([None, (503, "starting"), (429, ""), (200, ONE | {"warnings": ["a store is down"]})])

    def answer(_):
        return next(answers) or (release.wait(60) and (500, ""))

    with pretended(answer) as url, pytest.warns(tm.TelemendWarning, match="a store is down"):
        data = tm.read(url, query="load", start=T0, end=T0 + 15, step=15, timeout="1s")
    release.set()
    assert data.frame["load"].to_list() == [1, 2]


def test_a_proxy_that_moves_the_range_causes_no_repeat():
    def answer(request):
        start, end = (int(float(parse_qs(request.body)[key][0])) for key in ("start", "end"))
        return 200, reply(({}, [(time, time) for time in range(start // 15 * 15, end + 15, 15)]))

    with pretended(answer) as url:
        pages = Server(endpoint.Endpoint(url, "Prometheus"), named("x")).pages(ranges.points(T0 + 7, T0 + 9007, 15))
        assert pl.concat(pages)["value"].to_list() == list(range(T0, T0 + 9001, 15))


def test_a_reply_has_a_limit(monkeypatch):
    monkeypatch.setattr(endpoint, "MOST_REPLY_BYTES", 50)
    with pretended(lambda _: (200, ONE)) as url, pytest.raises(tm.InputError, match="over 50 bytes"):
        tm.read(url, query="load", **SHORT)


@pytest.mark.parametrize("way", ["variable", "file", "password", "parameter"])
@pytest.mark.parametrize("status", [200, 400, 401, 503])
def test_a_secret_reaches_the_server_and_nothing_else(way, status, monkeypatch, save, caplog, recwarn):
    heard = []

    def answer(request):
        heard.append(f"{request.headers['Authorization']} {request.body}")
        return status, ONE | {"warnings": heard} if status == 200 else {"error": heard[-1]}

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("TELEMEND_PROMETHEUS_TOKEN", SECRET * (way == "variable"))
    file = save(SECRET + "\n", "token") if way == "file" else None
    with pretended(answer) as url:
        url = {"password": url.replace("//", f"//me:{SECRET}@"), "parameter": f"{url}?token={SECRET}"}.get(way, url)
        try:
            shown = repr(tm.read(url, query="load", token_file=file, **SHORT).origin)
        except tm.InputError as error:
            shown = "".join(traceback.format_exception(error))
    sent = "bWU6czNjcjN0LXQwa2Vu" if way == "password" else SECRET
    assert sent in heard[0]
    assert not any(secret in shown + caplog.text + str([w.message for w in recwarn]) for secret in (sent, SECRET))


def test_a_mistyped_url_or_token_is_not_repeated(monkeypatch):
    with pretended(lambda _: (200, ONE)) as url:
        place = url.removeprefix("http://")
        for source in (f"me:{SECRET}@{place}", f"http://me:{SECRET}/x@{place}", [f"http://me:{SECRET}@{place}", "a"]):
            with pytest.raises(tm.InputError) as caught:
                tm.read(source, query="load")
            assert SECRET not in "".join(traceback.format_exception(caught.value))
        monkeypatch.setenv("TELEMEND_PROMETHEUS_TOKEN", f"{SECRET}\nmore")
        with pytest.raises(tm.InputError, match="one line") as caught:
            tm.read(url, query="load")
        assert SECRET not in str(caught.value)


def test_redirects_stay_on_the_server(monkeypatch):
    monkeypatch.setenv("TELEMEND_PROMETHEUS_TOKEN", SECRET)
    heard = []

    def within(request):
        return (200, ONE) if request.path.startswith("/new") else (307, "", ("Location", f"/new{request.path}"))

    with pretended(within) as url:
        assert len(tm.read(url, query="load", **SHORT)) == 2
    with (
        pretended(lambda request: heard.append(request) or (200, ONE)) as other,
        pretended(lambda _: (307, "", ("Location", other))) as url,
        pytest.raises(tm.InputError, match="redirects to"),
    ):
        tm.read(url, query="load", **SHORT)
    assert not heard
