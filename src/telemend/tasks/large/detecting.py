"""Detection in parts. Each gets the ordinary `detect`, unless it is too long for memory and goes through a stream."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from telemend.data.shape import Whole
from telemend.formats.spool import merged, rows_for, spooled
from telemend.formats.writing import write_chunks
from telemend.support.errors import InputError, warn
from telemend.support.files import PathLike
from telemend.tasks.budget import Budget
from telemend.tasks.detector import Detector
from telemend.tasks.large import census
from telemend.tasks.large.errand import MOST_CELLS, Errand
from telemend.tasks.large.findings import TIE, Found, Wish, ranked, renumbered
from telemend.tasks.large.long_parts import streamed
from telemend.tasks.large.staging import ROW, Part, Staged
from telemend.tasks.large.summaries import Detected
from telemend.tasks.parallel.workers import Workers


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
        incidents = incidents if top is None else [ranked(incidents, like.shape, top)]
        odd.append(found.odd)
    if out is not None:
        write_chunks((own.drop(ROW) for own in merged(runs, [ROW], errand.folder, workers.map)), out)
    worst = ranked(incidents, like.shape, top).select(pl.int_range(1, pl.len() + 1).alias("rank"), pl.exclude(TIE))
    alarmed = pl.concat(odd).sort(pl.nth(0)) if like.shape == "events" and like.by else None
    name, entities = detector.model_.name, wholes[0].entities
    return Detected(like, name, found.false_alarms, len(data), alarms, count, worst, entities, alarmed)


def _is_long(part: Part) -> bool:
    return len(part) > rows_for(MOST_CELLS, len(part.schema))


def _can_stream(detector: Detector) -> bool:
    try:
        detector.stream()
    except InputError:
        warn(f"the model {detector.model_.name} needs each entity whole in memory; the default model does not")
        return False
    return True


def _detect(wish: Wish, work: tuple[Part, Whole]) -> Found:
    part, whole = work
    if wish.streams and _is_long(part):
        return streamed(wish, part, whole)
    frame = part.frame()
    data, rows = part.form.shaped(frame), frame[ROW].to_numpy()
    data.whole = whole if data.time else replace(whole, second=float(np.searchsorted(rows, whole.second)) - 0.5)
    found = wish.errand.task.detect(data)
    incidents = found.incidents if wish.top is None else found.worst(wish.top)
    incidents = incidents.with_columns(pl.Series(TIE, _weights(found, incidents), pl.Float64))
    runs = [spooled([found.frame.with_columns(frame[ROW])], wish.errand.folder)] if wish.keeps_rows else []
    incidents, odd = renumbered(incidents, rows, bool(data.time)), found.per_entity.filter("alarm")
    return Found(runs, int(found.alarms.sum()), found.incident_count, incidents, odd, found.false_alarms)


def _weights(found: Any, incidents: pl.DataFrame) -> list[float]:
    """The sum of a Series' scores in each incident, by which equal peaks are ranked."""
    if found.data.shape != "series":
        return [0.0] * len(incidents)
    order = np.concatenate([own.stream.rows for own in found.bands.parts])
    scores, places = found.scores[order], np.argsort(order)
    return [scores[places[first] : places[last] + 1].sum() for first, last in incidents["first_row", "last_row"].rows()]
