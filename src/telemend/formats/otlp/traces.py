"""OTLP traces: a row for each span."""

from pathlib import Path
from typing import Any

import polars as pl

from telemend.data.events import Events
from telemend.data.fusion.nesting import by_ids
from telemend.formats import joining, limits, names
from telemend.formats.cells import Hints
from telemend.formats.otlp import decoding
from telemend.formats.otlp.decoding import Message
from telemend.formats.rows import LINE, Rows, distinct_names
from telemend.support.errors import InputError, listing

FORMAT = "OTLP traces"
KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
STATUSES = ("unset", "ok", "error")
# The other attributes of a resource tell of its software, and are the same in every span.
PLACES = ("service.namespace", "service.instance.id", "service.version", "host.name", "k8s.pod.name", "k8s.node.name")
IDS = ("trace_id", "span_id", "parent_span_id")
SCHEMA: dict[str, Any] = {
    "time": pl.Int64,
    **dict.fromkeys(("service", "operation"), pl.String),
    "duration_ms": pl.Float64,
    **dict.fromkeys(("status", "kind", *IDS), pl.String),
}


def read_spans(path: Path, text: str, hints: Hints) -> Rows:
    kept: dict[str, bool] = {}

    def is_kept(key: str) -> bool:
        if key not in kept:
            kept[key] = key in PLACES or names.match(key, (*hints.keys, *hints.types)) is not None
        return kept[key]

    def decode(span: Message, resource: Message) -> Message:
        own = {key: value for key, value in resource.items() if is_kept(key)} | decoding.attributes(span)
        return {"fixed": _fixed(span, resource), "attributes": own}

    found = list(decoding.decoded(path, text, "Spans", "spans", decode))
    keys = list(dict.fromkeys(key for _, span in found for key in span["attributes"]))
    limits.check_size(path, len(found), len(keys))
    frame = pl.DataFrame([(line, *span["fixed"]) for line, span in found], {LINE: pl.Int64} | SCHEMA, orient="row")
    frame = frame.with_columns(
        decoding.attribute_column(name, [span["attributes"].get(key) for _, span in found])
        for key, name in zip(keys, distinct_names(keys, [*SCHEMA, "caller"]), strict=True)
    )
    left = [key for key, stays in kept.items() if not stays and key != "service.name"]
    notes = [f"left out the resources' {listing(left)}; name one with by= or types= to keep it"] * bool(left)
    return Rows.of(FORMAT, path, frame.with_columns(pl.col("time").cast(pl.Datetime("ns", "UTC"))), notes)


def _fixed(span: Message, resource: Message) -> tuple[Any, ...]:
    start, end = (decoding.nanoseconds(span.get(f"{edge}TimeUnixNano")) for edge in ("start", "end"))
    ids = (span.get(key) or "" for key in ("traceId", "spanId", "parentSpanId"))
    return (
        start,
        str(resource.get("service.name") or "unknown_service"),
        str(span.get("name") or "(unnamed)"),
        (end - start) / 1e6 if start and end and end >= start else None,
        decoding.enum((span.get("status") or {}).get("code"), STATUSES),
        decoding.enum(span.get("kind"), KINDS),
        *(own.lower() if own.strip("0") else None for own in ids),  # hexadecimal in any case; all zeros is none
    )


def to_spans(parts: list[Rows]) -> Events:
    """In order of their start. `caller` is the service of a span's parent, where that is another."""
    if odd := next((part for part in parts if part.format != FORMAT), None):
        raise InputError(f"{odd.files[0]}: is {odd.format}, but other files are {FORMAT}; read them apart")
    rows = joining.stack(parts)
    # An exporter sends a batch again if it hears no answer.
    is_new = pl.struct("time", "service", *IDS).is_first_distinct() | pl.col("span_id").is_null()
    frame = rows.frame.filter(is_new).sort("time", maintain_order=True, nulls_last=True)
    parents = pl.Series(by_ids(frame["span_id"], frame["parent_span_id"], frame["trace_id"])).replace(-1, None)
    callers = frame["service"].gather(parents)
    counts = {
        "left out {:,} repeated span(s)": len(rows.frame) - len(frame),
        "{:,} span(s) have a parent that is not in the files": frame["parent_span_id"].count() - parents.count(),
    }
    frame.insert_column(
        frame.columns.index("duration_ms"), callers.set(callers == frame["service"], None).alias("caller")
    )
    rows = rows.with_frame(frame, *(note.format(count) for note, count in counts.items() if count))
    types = dict.fromkeys(IDS, "id") | dict.fromkeys(("caller", "status", "kind"), "categorical")
    return Events(
        frame.select(rows.columns), event="operation", time="time", by="service", types=types, origin=rows.origin()
    )
