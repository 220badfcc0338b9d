"""Replies to `query_range`, as samples: a frame with a row for each value."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from telemend.formats.rows import Rows
from telemend.support.errors import InputError

FORMAT = "Prometheus"
SAMPLES = pl.Schema({"name": pl.String, "labels": pl.String, "time": pl.Int64, "value": pl.Float64})
NAME = "__name__"


def as_text(labels: Mapping[str, Any]) -> str:
    """An empty label is an absent one."""
    return json.dumps({key: str(value) for key, value in sorted(labels.items()) if value not in ("", None)})


def is_reply(text: str) -> bool:
    """Whether this is one reply. A log's lines may have a `status` too."""
    if not re.match(r'\s*\{\s*"(?:status|data|error|errorType|warnings|infos)"', text):
        return False
    ends = text[:2000] + text[-2000:]
    is_error = '"errorType"' in ends and not re.search(r"\}\s*\n\s*\{", ends)
    return is_error or re.search(r'"resultType"\s*:\s*"(?:matrix|vector|scalar|string)"', ends) is not None


def read_reply(path: Path, text: str) -> Rows:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: this is not one whole reply of Prometheus; save each again in its own file"
        ) from error
    if reply.get("status") == "error":
        raise InputError(f"{path}: Prometheus answered with an error ({str(reply.get('error'))[:300]}); mend the query")
    frame, warnings = samples(path, reply)
    return Rows.of(FORMAT, path, frame, [f"Prometheus warns: {warning}" for warning in warnings])


def samples(place: object, reply: Any, name: str | None = None, otherwise: str = "") -> tuple[pl.DataFrame, list[str]]:
    """The samples, with times in nanoseconds, and the warnings. A series takes `name`, or its own, or `otherwise`."""
    try:
        if reply["data"]["resultType"] != "matrix":
            raise InputError(f"{place}: this is the reply to an instant query; ask /api/v1/query_range")
        result = reply["data"]["result"] or []
        labels = [dict(series.get("metric") or {}) for series in result]
        own = [str(each.pop(NAME, otherwise)) for each in labels]
        points = [series.get("values") or () for series in result]
        times = np.array([time for each in points for time, _ in each], float)
        values = np.array([float(value) for each in points for _, value in each])
        if not (abs(times) < 9e9).all():
            raise ValueError
        warnings = [str(warning) for warning in reply.get("warnings") or ()]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{place}: this is not a reply to query_range; check where it comes from") from None
    if histograms := sum("histograms" in series for series in result):
        warnings.append(f"{histograms:,} native histogram(s) are left out; apply histogram_quantile to them")
    table = pl.DataFrame(
        {"name": [name or each for each in own], "labels": list(map(as_text, labels))},
        schema={"name": pl.String, "labels": pl.String},
    )
    table = table[np.repeat(np.arange(len(result)), list(map(len, points)))]
    return table.with_columns(time=np.round(times * 1000).astype(np.int64) * 10**6, value=values), warnings
