"""Rebuilding a long trace's lost events, a stretch at a time."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from telemend.data.origin import Origin
from telemend.formats.spool import Spool, drained, spooled
from telemend.formats.writing import write_chunks
from telemend.support.files import PathLike
from telemend.tasks.filler import Filler
from telemend.tasks.large.errand import Errand
from telemend.tasks.large.staging import ROW, Part, Staged
from telemend.tasks.large.summaries import Repaired
from telemend.tasks.parallel.workers import Workers

CONTEXT = 20_000  # events on either side of a stretch


class Stretch(NamedTuple):
    """The rows from about `first` up to about `stop`, in a `part` that has more around them."""

    part: Part
    first: int
    stop: int


class Rebuilt(NamedTuple):
    rows: Spool
    schema: pl.Schema
    losses: pl.DataFrame
    expected: pl.DataFrame
    confidence: float  # the sum over rebuilt events


def repair(filler: Filler, data: Staged, errand: Errand, workers: Workers, out: PathLike) -> Repaired:
    every, stretches = data.whole(), []
    for part in data.by_stretch():
        first, stop = part.slices[0][3], part.slices[0][3] + len(part)
        near = [own for own in every.slices if first - CONTEXT < own[3] + own[2] and own[3] < stop + CONTEXT]
        stretches.append(Stretch(replace(part, slices=near), first, stop))
    done = list(workers.map(partial(_repair, errand, len(data)), stretches, "Rebuilding"))
    schema = pl.concat((pl.DataFrame(schema=own.schema) for own in done), how="vertical_relaxed").schema
    frames = chain.from_iterable(drained(own.rows) for own in done)
    write_chunks((own.cast(schema) for own in frames), out, data.like, len(data))
    losses = pl.concat((own.losses for own in done), how="vertical_relaxed")
    expected = pl.concat((own.expected for own in done), how="vertical_relaxed")
    confidence = sum(own.confidence for own in done) / int(losses["count"].sum()) if len(losses) else None
    return Repaired(data.like, filler.model_.name, losses, expected, filler.repairer_.record.accuracy, confidence)


def _repair(errand: Errand, total: int, stretch: Stretch) -> Rebuilt:
    part, top = stretch.part, max(stretch.first - CONTEXT, 0)
    frame = pl.concat(own.filter(pl.col(ROW).is_between(top, stretch.stop + CONTEXT - 1)) for own in part.frames())
    events = part.form.shaped(frame)
    lost = frame[part.form.arguments["event"]].is_null()
    streams = frame[events.by] if events.by else pl.zeros(len(frame), eager=True)
    first, stop = (
        at - top if at in (0, total) else _seam(lost, streams, at - top) for at in (stretch.first, stretch.stop)
    )
    # `marked` puts rows in order of time, and their origin with them.
    events.origin = Origin("", (), pl.select(file=pl.lit(""), line=pl.int_range(len(frame))))
    repaired = errand.task.fill(events)
    marked = repaired.marked()
    rows = marked.frame.filter(marked.origin.lines["line"].is_between(first, stop - 1))
    row = pl.col("row")
    own, moved = row.is_between(first, stop - 1), row + top
    confidence = repaired.marked_confidence[first:stop][lost.to_numpy()[first:stop]].sum(dtype=float)
    losses, expected = (table.filter(own).with_columns(moved) for table in (repaired.losses, repaired.counts()))
    return Rebuilt(spooled([rows], errand.folder), rows.schema, losses, expected, float(confidence))


def _seam(lost: pl.Series, streams: pl.Series, at: int) -> int:
    """The first place from `at` on that is inside no loss, if one is near. Both neighbours see these rows and agree."""
    start = max(at - CONTEXT, 0)
    rows = pl.DataFrame({"lost": lost, "stream": streams}).with_row_index("row")[start : at + CONTEXT]
    pairs = rows.with_columns(pl.col("lost", "row").shift().over("stream").name.prefix("last_")).filter(
        "lost", "last_lost"
    )
    depth = np.zeros(len(lost) + 2, int)
    np.add.at(depth, pairs["last_row"].to_numpy() + 1, 1)
    np.add.at(depth, pairs["row"].to_numpy() + 1, -1)
    return at + int(np.argmax(depth.cumsum()[at : min(at + CONTEXT // 2, len(lost))] == 0))
