"""Detection in a part that is too long for memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from telemend.data.shape import Whole
from telemend.data.times import parse_times
from telemend.formats.spool import drained, fresh, regrouped, sorted_on_disk, spooled
from telemend.tasks.large.findings import EDGES, TIE, Found, Wish, ranked, renumbered
from telemend.tasks.large.staging import PART_CELLS, ROW, Part

MOMENT = "__moment__"


def streamed(wish: Wish, part: Part, whole: Whole) -> Found:
    """The stream numbers rows as they come, so their numbers in the input, and their times, wait in files."""
    detector, folder, time = wish.errand.task, wish.errand.folder, part.form.time
    stream = detector.stream(in_order=False)
    numbers, moments, clock = fresh(folder), fresh(folder), np.dtype(np.int64)
    model = detector.detect(part.form.shaped(next(part.frames()).head(1)))  # for the form of the results
    found = Found([], 0, 0, model.incidents.clear(), model.per_entity.clear(), model.false_alarms)
    incidents, verdicts = (
        [renumbered(found.incidents, np.zeros(0, int), True).with_columns(pl.lit(0.0).alias(TIE))],
        [],
    )

    def steps() -> Iterator[Any]:
        nonlocal clock
        for frame in regrouped(_in_time(wish, part), PART_CELLS):
            times = (frame[time].to_physical().fill_null(0) if time else frame[ROW]).to_numpy()
            with numbers.open("ab") as one, moments.open("ab") as other:
                one.write(frame[ROW].to_numpy().tobytes())
                other.write(times.tobytes())
            clock = times.dtype
            chunk = part.form.shaped(frame)
            chunk.whole = whole
            yield stream.push(chunk)
        yield stream.finish()

    for step in steps():
        rows = np.memmap(numbers, np.int64, "r")
        found.alarms += int(step.rows["alarm"].sum()) if len(step.rows) else 0
        if wish.keeps_rows and len(step.rows):
            scored = step.rows.with_columns(pl.Series(ROW, rows[step.rows["row"].to_numpy()])).drop("row")
            found.runs.append(spooled([scored.sort(ROW)], folder))
        if closed := [own for own in step.changes if own["state"] == "closed"]:
            table = _as_incidents(closed, found.incidents.schema, np.memmap(moments, clock, "r") if time else None)
            incidents.append(renumbered(table, rows, bool(time)).with_columns(pl.lit(0.0).alias(TIE)))
            incidents = incidents if wish.top is None else [ranked(incidents, detector.shape_, wish.top)]
            found.count += len(closed)
        verdicts += [step.entities] * bool(len(step.entities))
    found.incidents = ranked(incidents, detector.shape_, wish.top)
    if verdicts and (by := part.form.by):
        judged = pl.concat(verdicts).sort("score").unique(pl.nth(0), keep="last")
        found.odd, judged = (
            judged.filter("alarm"),
            judged.rename(dict(zip(judged.columns, (by, "entity_score", "entity_alarm"), strict=True))),
        )
        found.runs = [
            spooled((_with_verdicts(own, judged, model.frame.columns) for own in drained(run)), folder)
            for run in found.runs
        ]
    return found


def _in_time(wish: Wish, part: Part) -> Iterator[pl.DataFrame]:
    """Events are in order as they stand."""
    if wish.is_in_order or part.form.kind.shape == "events":
        return part.frames()
    keyed = (
        own.with_columns(pl.col(str(part.form.time)).to_physical().fill_null(0).alias(MOMENT)) for own in part.frames()
    )
    return (own.drop(MOMENT) for own in sorted_on_disk(keyed, [MOMENT, ROW], wish.errand.folder))


def _as_incidents(records: list[dict[str, Any]], schema: pl.Schema, moments: np.ndarray | None) -> pl.DataFrame:
    """A stream's records as a batch's table. JSON would round their times."""
    loose = ("entity", *EDGES)
    table = pl.DataFrame(records, {name: dtype for name, dtype in schema.items() if name not in loose}, strict=False)
    for edge, rows in EDGES.items():
        told = pl.Series(edge, [own[edge] for own in records])
        if moments is not None and rows in schema:
            told = pl.Series(edge, moments[table[rows].to_numpy()]).set(told.is_null(), None)
        table = table.with_columns((parse_times(told) if told.dtype == pl.String else told).cast(schema[edge]))
    entities = pl.Series("entity", [own["entity"] for own in records]).cast(schema["entity"], strict=False)
    return table.with_columns(entities).select(schema.names())


def _with_verdicts(rows: pl.DataFrame, judged: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    return rows.join(judged, judged.columns[0], "left", nulls_equal=True, maintain_order="left").select(*columns, ROW)
