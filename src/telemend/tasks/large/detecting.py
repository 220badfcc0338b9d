"""Detection in parts. Each gets the ordinary `detect`, unless it is too long for memory and goes through a stream."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from telemend.data.shape import Whole
from telemend.data.times import parse_times
from telemend.formats.spool import Spool, drained, fresh, merged, regrouped, rows_for, sorted_on_disk, spooled
from telemend.formats.writing import write_chunks
from telemend.support.errors import InputError, warn
from telemend.support.files import PathLike
from telemend.tasks.budget import Budget
from telemend.tasks.detector import Detector
from telemend.tasks.large import census
from telemend.tasks.large.errand import MOST_CELLS, Errand
from telemend.tasks.large.staging import PART_CELLS, ROW, Part, Staged
from telemend.tasks.large.summaries import Detected
from telemend.tasks.parallel.workers import Workers

TIE, MOMENT = "__tie__", "__moment__"
EDGES = {"start": "first_row", "end": "last_row", "peak": "peak_row"}


@dataclass(frozen=True)
class Wish:
    """The `top` incidents, or all; whether rows are to be kept; whether long parts are streamed; whether times rise."""

    errand: Errand
    top: int | None
    keeps_rows: bool
    streams: bool
    is_in_order: bool


@dataclass
class Found:
    runs: list[Spool]
    alarms: int
    count: int
    incidents: pl.DataFrame
    odd: pl.DataFrame
    false_alarms: str


def detect(
    detector: Detector, data: Staged, errand: Errand, workers: Workers, out: PathLike | None, top: int | None
) -> Detected:
    like = data.like
    stand_alone = like.shape == "table" and not (like.by and like.time)
    parts = data.by_stretch() if stand_alone else data.by_entity()
    wholes = [Whole(1)] * len(parts)
    if like.by and like.shape != "table":
        quiet = detector.watcher_.quiet if detector.shape_ == "events" else 0
        is_shared = like.shape == "series" and like.time and Budget.parse(detector.false_alarms).per_second
        counting = partial(census.count, step=detector.codec_.cadence.step if is_shared else None)
        wholes = census.wholes(list(workers.map(counting, parts, "Counting")), like, quiet)
    streams = data.is_large and any(map(_is_long, parts)) and _can_stream(detector)
    wish = Wish(errand, top, out is not None, streams, not like.time or data.direction == 1)
    runs, alarms, count, incidents, odd = [], 0, 0, [], []
    for found in workers.map(partial(_detect, wish), list(zip(parts, wholes, strict=True)), "Detecting"):
        runs += found.runs
        alarms, count = alarms + found.alarms, count + found.count
        incidents.append(found.incidents)
        incidents = incidents if top is None else [_ranked(incidents, like.shape, top)]
        odd.append(found.odd)
    if out is not None:
        write_chunks((own.drop(ROW) for own in merged(runs, [ROW], errand.folder, workers.map)), out)
    ranked = _ranked(incidents, like.shape, top).select(pl.int_range(1, pl.len() + 1).alias("rank"), pl.exclude(TIE))
    alarmed = pl.concat(odd).sort(pl.nth(0)) if like.shape == "events" and like.by else None
    name, entities = detector.model_.name, wholes[0].entities
    return Detected(like, name, found.false_alarms, len(data), alarms, count, ranked, entities, alarmed)


def _is_long(part: Part) -> bool:
    return len(part) > rows_for(MOST_CELLS, len(part.schema))


def _can_stream(detector: Detector) -> bool:
    try:
        detector.stream()
    except InputError:
        warn(f"the model {detector.model_.name} needs each entity whole in memory; the default model does not")
        return False
    return True


def _ranked(incidents: list[pl.DataFrame], shape: str, top: int | None) -> pl.DataFrame:
    """Ties fall as they do in one process."""
    entity = pl.col("entity").cast(pl.String) if shape == "series" else pl.col("entity")
    ties = {"series": [-pl.col(TIE), entity, "start"], "events": [-pl.col("rows"), entity], "table": []}[shape]
    return pl.concat(incidents, how="diagonal_relaxed").sort(-pl.col("score"), *ties, "first_row")[:top]


def _detect(wish: Wish, work: tuple[Part, Whole]) -> Found:
    part, whole = work
    if wish.streams and _is_long(part):
        return _streamed(wish, part, whole)
    frame = part.frame()
    data, rows = part.form.shaped(frame), frame[ROW].to_numpy()
    data.whole = whole if data.time else replace(whole, second=float(np.searchsorted(rows, whole.second)) - 0.5)
    found = wish.errand.task.detect(data)
    incidents = found.incidents if wish.top is None else found.worst(wish.top)
    incidents = incidents.with_columns(pl.Series(TIE, _weights(found, incidents), pl.Float64))
    runs = [spooled([found.frame.with_columns(frame[ROW])], wish.errand.folder)] if wish.keeps_rows else []
    incidents, odd = _renumbered(incidents, rows, bool(data.time)), found.per_entity.filter("alarm")
    return Found(runs, int(found.alarms.sum()), found.incident_count, incidents, odd, found.false_alarms)


def _weights(found: Any, incidents: pl.DataFrame) -> list[float]:
    """The sum of a Series' scores in each incident, by which equal peaks are ranked."""
    if found.data.shape != "series":
        return [0.0] * len(incidents)
    order = np.concatenate([own.stream.rows for own in found.bands.parts])
    scores, places = found.scores[order], np.argsort(order)
    return [scores[places[first] : places[last] + 1].sum() for first, last in incidents["first_row", "last_row"].rows()]


def _renumbered(incidents: pl.DataFrame, rows: np.ndarray, timed: bool) -> pl.DataFrame:
    """With rows numbered as in the whole input."""
    names = [name for name in (*EDGES.values(), *(() if timed else EDGES)) if name in incidents.columns]
    incidents = incidents.with_columns(pl.Series(name, rows[incidents[name].to_numpy()]) for name in names)
    if "lines" in incidents.columns and len(incidents):
        lines = incidents.select(pl.int_range(pl.len()).alias("at"), "lines").explode("lines").unnest("lines")
        lines = lines.with_columns(row=rows[lines["row"].to_numpy()]).group_by("at", maintain_order=True)
        incidents = incidents.with_columns(lines.agg(lines=pl.struct(pl.exclude("at")))["lines"])
    return incidents.drop("rank")


def _streamed(wish: Wish, part: Part, whole: Whole) -> Found:
    """The stream numbers rows as they come, so their numbers in the input, and their times, wait in files."""
    detector, folder, time = wish.errand.task, wish.errand.folder, part.form.time
    stream = detector.stream(in_order=False)
    numbers, moments, clock = fresh(folder), fresh(folder), np.dtype(np.int64)
    model = detector.detect(part.form.shaped(next(part.frames()).head(1)))  # for the form of the results
    found = Found([], 0, 0, model.incidents.clear(), model.per_entity.clear(), model.false_alarms)
    incidents, verdicts = (
        [_renumbered(found.incidents, np.zeros(0, int), True).with_columns(pl.lit(0.0).alias(TIE))],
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
            incidents.append(_renumbered(table, rows, bool(time)).with_columns(pl.lit(0.0).alias(TIE)))
            incidents = incidents if wish.top is None else [_ranked(incidents, detector.shape_, wish.top)]
            found.count += len(closed)
        verdicts += [step.entities] * bool(len(step.entities))
    found.incidents = _ranked(incidents, detector.shape_, wish.top)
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
