import json

import pytest

import telemend as tm


def attributes(pairs):
    return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]


def export(host, second, **changes):
    def point(delay, labels=None, **fields):
        time = str((1_700_000_000 + second) * 10**9 + delay * 10**6)
        return {"timeUnixNano": time, "attributes": attributes(labels or {}), **fields}

    used = [point(0, {"state": "used"}, **{"asInt": str(second)} | changes), point(0, {"state": "free"}, asDouble=0.5)]
    metrics = [
        {"name": "memory", "gauge": {"dataPoints": used}},
        {"name": "calls", "sum": {"isMonotonic": True, "dataPoints": [point(3, asInt=second * 7)]}},
        {"name": "wait", "histogram": {"dataPoints": [point(40, count="4", sum=2.5, bucketCounts=["1", "3"])]}},
        {"name": "gc", "summary": {"dataPoints": [point(41, quantileValues=[{"quantile": 0.5, "value": 9}])]}},
    ]
    resource = {"attributes": attributes({"host.name": host, "process.pid": str(second), "rack": host.upper()})}
    return json.dumps({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]}) + "\n"


def test_a_round_of_collection_is_a_row(read):
    data = read("".join(export(host, second) for second in (0, 10, 20) for host in "ab"), name="metrics.json")
    assert (data.shape, data.by, len(data)) == ("series", "host.name", 6)
    assert data.frame.drop("time").row(-1, named=True) == {
        **{"host.name": "b", "calls": 140, "gc_count": 0, "gc_sum": 0, 'gc{quantile="0.5"}': 9},
        **{'memory{state="free"}': 0.5, 'memory{state="used"}': 20, "wait_count": 4, "wait_sum": 2.5},
    }
    assert data.origin.lines["line"].to_list() == [1, 2, 3, 4, 5, 6]


def test_a_batch_sent_twice_and_values_that_are_absent(read):
    text = export("a", 0) * 2 + export("a", 10, flags=1) + export("a", 20, asDouble="NaN")
    data = read(text, name="metrics.json", by="rack")
    assert data.frame.select("rack", 'memory{host.name="a",state="used"}').rows() == [("A", 0), *[("A", None)] * 2]


def test_a_bad_value_names_its_line(save):
    with pytest.raises(tm.InputError, match="line 2"):
        tm.read(save(export("a", 0) + export("a", 10, asInt="many"), "metrics.json"))
