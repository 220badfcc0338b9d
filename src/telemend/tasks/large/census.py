"""Counting entities, and finding where the data begins and ends, without gathering it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from telemend.data.shape import Shape, Whole
from telemend.data.timeline import SHORT_GAP, ticks
from telemend.tasks.large.staging import ROW, Part


class Census(NamedTuple):
    """A part's `entities`, their two earliest `firsts`, how many start at the very first, and two latest `lasts`.

    Times are ticks, or else row numbers. `spells` are those of a `Fleet`.
    """

    entities: int
    firsts: list[float]
    openers: int
    lasts: list[float]
    spells: np.ndarray


def count(part: Part, step: float | None = None) -> Census:
    """With the seconds in a `step`, spells are found too."""
    by, time, like = part.form.by, part.form.time, part.form.shaped(pl.DataFrame(schema=part.schema))
    spans, spells = list[pl.DataFrame](), list[pl.DataFrame]()
    for frame in part.frames([*filter(None, (by, time))]):
        moments = _ticks(frame, time)
        own = frame.select(key=pl.col(by) if by else pl.lit(0), first=moments, last=moments)
        spans = [pl.concat([*spans, own]).group_by("key").agg(pl.min("first"), pl.max("last"))]
        if step:
            steps = pl.Series(moments.to_numpy() / (ticks(like)[1] or 1) / step)
            spells = [_joined(pl.concat([*spells, own.with_columns(first=steps, last=steps)]))]
    firsts, lasts = (spans[0][name].drop_nulls().sort() for name in ("first", "last"))
    openers = int((firsts == firsts[0]).sum()) if len(firsts) else 0
    table = spells[0].with_columns(key=0.0).to_numpy() if step else np.empty((0, 3))
    return Census(len(spans[0]), firsts[:2].to_list(), openers, lasts[-2:].to_list(), table)


def _ticks(frame: pl.DataFrame, time: str | None) -> pl.Series:
    times = frame[time or ROW]
    return (
        times.cast(pl.Float64).fill_nan(None)
        if times.dtype.is_float() or times.dtype.is_decimal()
        else times.cast(pl.Int64)
    )


def _joined(spells: pl.DataFrame) -> pl.DataFrame:
    """Rows may come in any order, so one spell may lie inside another."""
    opens = (pl.col("first") - pl.col("last").cum_max().shift().over("key") > SHORT_GAP).fill_null(True)
    each = spells.sort("key", "first").group_by("key", opens.cum_sum().alias("spell"))
    return each.agg(pl.min("first"), pl.max("last")).drop("spell")


def wholes(counts: list[Census], like: Shape, quiet: float) -> list[Whole]:
    """For each part. Streams are cut off by the rule of `sessions.streams.cut_off`, over all of them."""
    entities, spells = sum(own.entities for own in counts), np.concatenate([own.spells for own in counts])
    firsts, lasts = (sorted(time for own in counts for time in getattr(own, side)) for side in ("firsts", "lasts"))
    if len(firsts) < 2:
        return [Whole(entities)] * len(counts)
    openers, unit = sum(own.openers for own in counts if own.firsts[:1] == firsts[:1]), ticks(like)[1] or 1
    has_one_clock = like.time and 2 * openers <= entities
    early = quiet if has_one_clock and (firsts[1] - firsts[0]) / unit < quiet else -np.inf
    late = -quiet if has_one_clock and (lasts[-1] - lasts[-2]) / unit < quiet else np.inf
    return [
        Whole(
            entities,
            firsts[1],
            spells,
            zero / unit,
            (firsts[0] - zero) / unit + early,
            (lasts[-1] - zero) / unit + late,
        )
        for zero in ((own.firsts or firsts)[0] for own in counts)
    ]
