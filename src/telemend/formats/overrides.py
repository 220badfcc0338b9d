"""Giving a trace the roles that the user asked for, in place of its tracer's."""

import polars as pl

from telemend.data.events import Events
from telemend.formats import names
from telemend.formats.options import Options
from telemend.support.errors import InputError, warn


def with_options(events: Events, options: Options) -> Events:
    path, columns = events.origin.files[0] if events.origin else "", events.frame.columns
    if options.shape == "series":
        raise InputError(f"{path}: this is a trace, not metrics; leave the shape out")
    if options.shape == "table":
        raise InputError(f"{path}: this is a trace, whose rows do not stand alone; leave the shape out")
    by = names.split(options.by, columns)
    if len(by) > 1:
        raise InputError(f"{path}: one column names the streams of a trace; choose 'cpu' or 'tid'")
    asked = {role: getattr(options, role) for role in ("event", "time", "thread", "label")} | {"by": "".join(by)}
    own = {role: getattr(events, role) for role in asked}
    roles = own | {role: names.require(name, columns, path) for role, name in asked.items() if name}
    if roles == own and not options.types and not options.time_unit:
        return events
    frame, losses = events.frame, events.reported.filter(pl.col("count").is_null())
    if roles["by"] != events.by:
        frame, losses = _in_other_streams(events, losses, roles["by"])
    kinds = events.given_types | (
        {events.label: "id"} if events.label else {}
    )  # a former label would give the new one away
    return Events(
        frame,
        **roles,
        types={name: kind for name, kind in kinds.items() if name not in roles.values()}
        | {names.require(name, columns, path): kind for name, kind in options.types.items()},
        time_unit=options.time_unit or events.time_unit,
        losses=losses,
        origin=events.origin,
    )


def _in_other_streams(events: Events, losses: pl.DataFrame, by: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A loss goes to the stream, such as the thread, of the last event that its own stream recorded."""
    if len(losses):
        warn(f"by {by!r}, a loss of unknown size is estimated for one {by} only, and may be far too low; leave by out")
    own = pl.col(events.by) if events.by else pl.lit(0)
    nearest = pl.col(by).forward_fill().backward_fill().over(own)
    frame = events.frame.with_columns(pl.when(pl.col(events.event).is_null()).then(nearest).otherwise(by))
    rows = frame.select(own=own, stream=nearest, before=pl.int_range(pl.len()) + 1)
    losses = losses.with_columns(own="stream" if events.by else pl.lit(0)).drop("stream")
    return frame, losses.join_asof(
        rows, left_on="row", right_on="before", by="own", strategy="backward", check_sortedness=False
    )
