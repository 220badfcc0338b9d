"""The part of a large input that a model learns from."""

import polars as pl

from telemend.formats.spool import rows_for
from telemend.tasks.large import census
from telemend.tasks.large.staging import ROW, Staged
from telemend.tasks.parallel.workers import Workers

MOST_CELLS, FEWEST_STEPS = 2_000_000, 256


def training_rows(data: Staged, job: str, workers: Workers) -> tuple[pl.DataFrame, str]:
    """The rows, and which they are in words."""
    like, most, every = data.like, rows_for(MOST_CELLS, len(data.like.frame.columns)), data.whole()
    if len(data) <= most or not data.is_large:
        return every.frame(), f"all {len(data):,} rows"
    if like.shape == "series" and like.by:
        return _of_each_entity(data, most, workers)
    if like.shape == "table" and not (job == "detect" and like.time):  # alarms depend on the pace of rows
        step = -(-len(data) // most)
        chosen = pl.concat(own.filter(_scattered(step)) for own in every.frames())
        return chosen, f"{len(chosen):,} of {len(data):,} rows, one in {step:,} throughout"
    frames, count = [], 0
    for frame in every.frames():
        frames.append(frame.head(most - count))
        if (count := count + len(frame)) >= most:
            break
    return pl.concat(frames), f"the first {most:,} of {len(data):,} rows"


def _scattered(step: int) -> pl.Expr:
    """One row of each `step`, at a place that varies, lest it keep time with a pattern in the file."""
    return pl.col(ROW) % step == (pl.col(ROW) // step * 2_654_435_761 // 2**16) % step


def _of_each_entity(data: Staged, most: int, workers: Workers) -> tuple[pl.DataFrame, str]:
    by, parts = str(data.form.by), data.by_entity()
    entities = sum(own.entities for own in workers.map(census.count, parts, "Counting"))
    steps, chosen = max(most // entities, FEWEST_STEPS), []
    for part in parts:
        kept = pl.DataFrame()
        for frame in part.frames():
            kept = (pl.concat([kept, frame]) if kept.width else frame).filter(pl.int_range(pl.len()).over(by) < steps)
        chosen.append(kept)
        if sum(map(len, chosen)) >= most:
            break
    frame = pl.concat(chosen).sort(ROW)
    some = (
        f"each of {count:,} entities"
        if (count := frame[by].n_unique()) == entities
        else f"{count:,} of {entities:,} entities"
    )
    return frame, f"the first {steps:,} rows of {some}, {len(frame):,} of {len(data):,} in all"
