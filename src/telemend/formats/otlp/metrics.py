"""OTLP metrics, as labelled samples like those of Prometheus."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from telemend.formats.cells import Hints
from telemend.formats.otlp import decoding
from telemend.formats.otlp.decoding import Message
from telemend.formats.prometheus.labels import ENTITY_LABELS
from telemend.formats.prometheus.replies import SAMPLES, as_text
from telemend.formats.rows import LINE, Rows

FORMAT = "OTLP metrics"
KINDS = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
NO_RECORDED_VALUE = 1


def read_metrics(path: Path, text: str, hints: Hints) -> Rows:
    """A resource's attributes are kept if they name an entity. The others tell of its software."""
    kept, kinds = {*ENTITY_LABELS, *hints.keys}, set()

    def decode(metric: Message, resource: Message) -> Message:
        place, found = {key: value for key, value in resource.items() if key in kept}, []
        for kind in KINDS:
            for point in (metric.get(kind) or {}).get("dataPoints") or ():
                kinds.add(kind)
                labels, time = place | decoding.attributes(point), decoding.nanoseconds(point.get("timeUnixNano"))
                is_absent = int(point.get("flags") or 0) & NO_RECORDED_VALUE
                found += [
                    (metric["name"] + suffix, as_text(labels | more), time, math.nan if is_absent else float(value))
                    for suffix, more, value in _values(kind, point)
                ]
        return {"samples": found}

    metrics = decoding.decoded(path, text, "Metrics", "metrics", decode)
    rows = [(*sample, line) for line, metric in metrics for sample in metric["samples"]]
    frame = pl.DataFrame(rows, {**SAMPLES, LINE: pl.Int64}, orient="row")
    notes = ["a histogram gives its _count and _sum; its buckets are left out"] * any("istogram" in k for k in kinds)
    if timeless := frame["time"].null_count():
        notes.append(f"left out {timeless:,} value(s) without a time")
    return Rows.of(FORMAT, path, frame.drop_nulls("time"), notes)


def _values(kind: str, point: Message) -> Iterator[tuple[str, Message, Any]]:
    """Each value of a point, after the end of its name and its own labels. The encoding may leave out a zero."""
    if kind in ("gauge", "sum"):
        yield "", {}, next((point[key] for key in ("asDouble", "asInt") if point.get(key) is not None), math.nan)
        return
    yield "_count", {}, point.get("count") or 0
    if point.get("sum") is not None or kind == "summary":
        yield "_sum", {}, point.get("sum") or 0
    for each in point.get("quantileValues") or ():
        yield "", {"quantile": f"{float(each.get('quantile') or 0):g}"}, each.get("value") or 0


def in_rounds(samples: pl.DataFrame, entity: str) -> pl.DataFrame:
    """An entity's metrics are stamped moments apart. Each takes the time of the first of its round of collection.

    A round lasts half the usual interval, and ends early if a series comes again.
    """
    samples = samples.sort(entity, "time", maintain_order=True)
    samples = samples.with_columns(before=pl.col("time").shift().over("name", "labels"))
    samples = samples.with_columns(before=pl.when(pl.col("before") < pl.col("time")).then("before"))
    reach = samples.select((pl.col("time") - pl.col("before")).median()).item() or math.inf
    stamps = samples.group_by(entity, "time", maintain_order=True).agg(pl.max("before").fill_null(-1))
    starts, owner, start = [], None, 0
    for name, time, before in stamps.iter_rows():
        if name != owner or time - start > reach / 2 or before >= start:
            owner, start = name, time
        starts.append(start)
    stamps = stamps.select(entity, "time", start=pl.Series(starts, dtype=pl.Int64))
    return samples.join(stamps, [entity, "time"], maintain_order="left").with_columns(time="start")
