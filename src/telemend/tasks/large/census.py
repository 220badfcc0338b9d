"""Counting entities, and finding where the data begins and ends, without gathering either."""

from typing import NamedTuple

import numpy as np
import polars as pl

from telemend.data.shape import Shape, Whole
from telemend.data.timeline import ticks
from telemend.tasks.large.staging import Part


class Census(NamedTuple):
    """A part's `entities`, their two earliest `firsts`, how many start at the very first, and two latest `lasts`."""

    entities: int
    firsts: pl.Series
    openers: int
    lasts: pl.Series


def count(part: Part) -> Census:
    by, time = part.form.by, part.form.time
    moment = pl.col(time) if time else pl.lit(None, pl.Int64)
    moment = moment.fill_nan(None) if time and part.schema[time].is_float() else moment
    spans = None
    for frame in part.frames([*filter(None, (by, time))]):
        own = frame.with_columns(key=pl.col(by) if by else 0, first=moment, last=moment).select("key", "first", "last")
        spans = (own if spans is None else pl.concat([spans, own])).group_by("key").agg(pl.min("first"), pl.max("last"))
    assert spans is not None
    firsts, lasts = (spans[name].drop_nulls().sort() for name in ("first", "last"))
    return Census(len(spans), firsts[:2], int((firsts == firsts[0]).sum()) if len(firsts) else 0, lasts[-2:])


def wholes(counts: list[Census], like: Shape, quiet: float) -> list[Whole]:
    """For each part, by the rule of `Streams.cut_off` over all of them."""
    entities = sum(own.entities for own in counts)
    if not like.time or not any(len(own.firsts) for own in counts):
        return [Whole(entities)] * len(counts)

    def exact(times: pl.Series) -> list[float]:
        return ticks(like.with_frame(times.alias(str(like.time)).to_frame()))[0].tolist()

    tops, unit = [exact(own.firsts) for own in counts], ticks(like)[1] or 1
    firsts = sorted(first for own in tops for first in own)
    lasts = sorted(last for own in counts for last in exact(own.lasts))
    openers = sum(own.openers for own, top in zip(counts, tops, strict=True) if top[:1] == firsts[:1])
    if 2 * openers > entities or len(firsts) < 2:
        return [Whole(entities)] * len(counts)
    early = quiet if (firsts[1] - firsts[0]) / unit < quiet else -np.inf
    late = -quiet if (lasts[-1] - lasts[-2]) / unit < quiet else np.inf
    zeros = [top[0] if top else firsts[0] for top in tops]
    return [Whole(entities, (firsts[0] - zero) / unit + early, (lasts[-1] - zero) / unit + late) for zero in zeros]
