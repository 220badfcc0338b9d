"""Neighbouring alarms, merged, ranked and explained."""

from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.tasks.bands import Bands
from telemend.tasks.calibration import incident_spans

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


def find_incidents(
    scores: np.ndarray, alarms: np.ndarray, blame: dict[str, np.ndarray], bands: Bands, reach: int
) -> pl.DataFrame:
    series, found = bands.series, []
    for entity, part in enumerate(bands.parts):
        flags = np.zeros(len(part.track), bool)
        flags[part.stream.slots] = alarms[part.stream.rows]
        for start, stop in np.searchsorted(part.stream.slots, np.transpose(incident_spans(flags, reach))):
            alarmed = part.stream.rows[start:stop]
            leader = max(blame, key=lambda name: blame[name][alarmed].sum())
            first, last = _core(scores[alarmed], bands.departures(entity, leader, slice(start, stop)), reach)
            core = slice(start + first, start + last + 1)
            rows = part.stream.rows[core]
            columns = [
                {"name": name, "share": share} | bands.contrast(entity, name, slice(start, stop))
                for name, share in _leading({name: float(own[rows].sum()) for name, own in blame.items()})
            ]
            places = rows[0], rows[-1], rows[scores[rows].argmax()], alarms[alarmed].sum()
            found.append((*places, scores[rows].max(), scores[rows].sum(), columns, _source(series, rows)))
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


def _source(series: Series, rows: np.ndarray) -> str | None:
    if series.origin is None:
        return None
    spans = (
        series.origin.lines[rows].group_by("file", maintain_order=True).agg(first=pl.min("line"), last=pl.max("line"))
    )
    return ", ".join(f"{PurePath(file).name}:{a}" + f"-{b}" * (a != b) for file, a, b in spans.head(3).rows())
