import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.formats.otlp.decoding import value

START = 1_714_521_600 * 10**9


def batch(service, number, start, end, **more):
    span = {"traceId": "AB" * 16, "spanId": f"{number:016X}", "name": f"{service}.handle"}
    span |= {"startTimeUnixNano": str(START + start * 10**6), "endTimeUnixNano": START + end * 10**6}
    keys = {"service.name": service, "deployment.environment": "test"}
    resource = {"attributes": [{"key": key, "value": {"stringValue": own}} for key, own in keys.items()]}
    return {"resource": resource, "scopeSpans": [{"spans": [span | more]}]}


CODE = [{"key": "http.status_code", "value": {"intValue": "500"}}, {"key": "status", "value": {"boolValue": True}}]
BATCHES = [
    batch("db", 11, 5, 15, parentSpanId=f"{10:016x}", kind=2, status={"code": 2}, attributes=CODE, unknown=1),
    batch("api", 10, 0, 40, parentSpanId="", kind="SPAN_KIND_CLIENT"),
]
LINES = "\n".join(json.dumps({"resourceSpans": [own]}) for own in BATCHES)
FILES = {
    "one.json": json.dumps({"resourceSpans": BATCHES}, indent=1).encode(),
    "again.jsonl": ('{"resourceMetrics": []}\n' + LINES + "\n\n" + LINES).encode(),
    "traces.gz": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("name", FILES)
def test_spans_become_events_by_service(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    events = tm.read(tmp_path / name)
    assert (events.event, events.by, events.frame["time"].dt.epoch("ns")[0]) == ("operation", "service", START)
    assert events.frame["service", "caller", "duration_ms", "status", "kind", "http.status_code"].rows() == [
        ("api", None, 40, "unset", "client", None),
        ("db", "api", 10, "error", "server", 500),
    ]
    assert tm.fuse({"c": events}).frame["c:transit_in.max", "c:transit_out.max"].rows() == [(None, 30), (30, None)]


def test_a_parent_is_found_in_another_file_and_any_resource_can_name_the_entity(tmp_path):
    for number, line in enumerate(LINES.splitlines()):
        (tmp_path / f"{number}.json").write_text("\n" * number + line)
    events = tm.read(tmp_path, by="deployment.environment")
    assert events.frame["caller", events.by].rows() == [(None, "test"), ("api", "test")]
    assert events.place(0).endswith("1.json, line 2")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LINES[:-9], "line 2: not valid JSON"),
        (LINES + '\n{"resourceSpans": [3]}', "line 3: this is not OTLP"),
        (LINES.replace(str(START + 5 * 10**6), "soon"), "line 1: this is not OTLP"),
        ('{"resourceSpans": []}', "no rows"),
    ],
)
def test_damage_is_placed(tmp_path, text, words):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(tm.InputError, match=words):
        tm.read(tmp_path / "t.json")


def encoded(own):
    if isinstance(own, list):
        return {"arrayValue": {"values": [encoded(item) for item in own]}}
    if isinstance(own, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": encoded(item)} for key, item in own.items()]}}
    kind = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(own)]
    return {kind: str(own) if kind == "intValue" else own}


SCALARS = st.text(max_size=3) | st.booleans() | st.integers() | st.floats(allow_nan=False)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner), max_leaves=5))
def test_any_value_is_decoded(own):
    assert value(encoded(own)) == own
