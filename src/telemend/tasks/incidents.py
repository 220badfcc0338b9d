"""Neighbouring alarms, merged, ranked and explained."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from telemend.data.codec import Codec
from telemend.data.shape import Shape
from telemend.tasks.bands import Bands, Excerpt, contrast

MOST_COLUMNS = 5
COLUMN = pl.Struct(
    {"name": pl.String, "share": pl.Float64, "seen": pl.Float64, "expected": pl.Float64, "note": pl.String}
)
SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("first_row", "last_row", "peak_row", "rows"), pl.Int64()),
        **dict.fromkeys(("score", "weight"), pl.Float64()),
        "columns": pl.List(COLUMN),
        "source": pl.String(),
    }
)


class Account(NamedTuple):
    """An incident. Its `first`, `last` and `peak` row are counted from its first alarm."""

    first: int
    last: int
    peak: int
    rows: int
    score: float
    weight: float
    columns: list[dict[str, object]]


def places_of(slots: np.ndarray, leaps: np.ndarray, reach: int) -> np.ndarray:
    """Slots, spread so that no incident reaches over a long gap."""
    return slots + (reach + 2) * np.cumsum(leaps)


def alarm_spans(alarms: np.ndarray, places: np.ndarray, reach: int) -> list[slice]:
    """The rows from first to last alarm of each incident of an entity. Up to `reach` steps lie between its alarms."""
    rows = np.flatnonzero(alarms)
    groups = np.split(rows, np.flatnonzero(np.diff(places[rows]) > reach + 1) + 1)
    return [slice(int(own[0]), int(own[-1]) + 1) for own in groups if len(own)]


def account(codec: Codec, excerpt: Excerpt, column: Callable[[str], pl.Series], reach: int) -> Account:
    """From an incident's rows, with their `score`, `alarm`, and `blame` for each of the codec's columns."""
    scores, blame, names = excerpt["score"], excerpt["blame"], list(codec.spans)
    leader = names[blame.sum(axis=0, dtype=float).argmax()]
    first, last = _core(scores, excerpt["beyond"][:, codec.spans[leader]], reach)
    core = slice(first, max(first, last) + 1)
    totals = dict(zip(names, blame[core].sum(axis=0, dtype=float).tolist(), strict=True))
    columns = [
        {"name": name, "share": share, **dict.fromkeys(("seen", "expected", "note"))}
        | contrast(codec, column(name), excerpt)
        for name, share in _leading(totals)
    ]
    peak = first + int(scores[core].argmax())
    return Account(first, core.stop - 1, peak, int(excerpt["alarm"].sum()), scores[peak], scores[core].sum(), columns)


def find_incidents(scores: np.ndarray, alarms: np.ndarray, blame: np.ndarray, bands: Bands, reach: int) -> pl.DataFrame:
    series, found = bands.series, []
    for entity, part in enumerate(bands.parts):
        places = places_of(part.stream.slots, part.stream.leaps, reach)
        for span in alarm_spans(alarms[part.stream.rows], places, reach):
            rows = part.stream.rows[span]
            excerpt = bands.excerpt(entity, span) | {"score": scores[rows], "alarm": alarms[rows], "blame": blame[rows]}
            own = account(bands.codec, excerpt, lambda name, rows=rows: series.frame[name][rows], reach)  # type: ignore[misc]
            source = series.origin and cited(series.origin.lines[rows[own.first : own.last + 1]])
            found.append((*rows[list(own[:3])], *own[3:], source))
    table = pl.DataFrame([dict(zip(SCHEMA, row, strict=True)) for row in found], schema=SCHEMA)
    table = table.sort("score", "weight", descending=True, maintain_order=True)

    def at(column: str | None, rows: str, otherwise: Any) -> Any:
        return series.frame[column].gather(table[rows]) if column else otherwise

    return table.select(
        rank=pl.int_range(1, pl.len() + 1),
        entity=at(series.by, "first_row", pl.repeat(None, pl.len(), dtype=pl.String)),
        start=at(series.time, "first_row", "first_row"),
        end=at(series.time, "last_row", "last_row"),
        peak=at(series.time, "peak_row", "peak_row"),
        **{name: name for name in ("rows", "score", "columns", "first_row", "last_row", "source")},
    )


def _core(scores: np.ndarray, departures: np.ndarray, reach: int) -> tuple[int, int]:
    """The first and last step of the event itself, without the alarms that its score spills on either side.

    A score may also build up within the event, so steps stay while the leading column departs as it does further in.
    """

    def edge(inward: np.ndarray, away: np.ndarray) -> int:
        near = inward[: reach + reach // 4 + 1]
        step = min(int(np.argmax(near >= 0.6 * near.max())), reach)
        alike = away[:step] @ away[step] > 0.6 * away[step] @ away[step]
        return int(np.flatnonzero(~alike).max(initial=-1)) + 1

    return edge(scores, departures), len(scores) - 1 - edge(scores[::-1], departures[::-1])


def _leading(totals: dict[str, float]) -> list[tuple[str, float]]:
    """The most blamed columns and their shares, down to a fifth of the first."""
    ranked, whole = sorted(totals.items(), key=lambda item: -item[1])[:MOST_COLUMNS], sum(totals.values())
    return [(name, total / whole) for name, total in ranked if total > ranked[0][1] / 5]


def sources(data: Shape, rows: np.ndarray) -> pl.Series:
    """Each row's file and line, or null."""
    if data.origin is None:
        return pl.Series(dtype=pl.String).clear(len(rows))
    lines = data.origin.lines[rows].cast({"file": pl.String})
    names = {file: PurePath(file).name for file in lines["file"].drop_nulls().unique()}
    return lines.select(pl.format("{}:{}", pl.col("file").replace(names), "line")).to_series()


def cited(lines: pl.DataFrame) -> str | None:
    """The first files that these lines are in, each with their range."""
    spans = lines.drop_nulls().group_by("file", maintain_order=True).agg(first=pl.min("line"), last=pl.max("line"))
    return ", ".join(f"{PurePath(file).name}:{a}" + f"-{b}" * (a != b) for file, a, b in spans.head(3).rows()) or None
