"""The ends of columns whose numbers a float cannot hold, such as the largest integer that stands for no limit."""

import polars as pl

from telemend.data import restore
from telemend.data.table_codec import TableCodec

EXACT = 2**53


def find(codec: TableCodec, frame: pl.DataFrame) -> pl.DataFrame:
    """Their lowest and highest values."""
    names = [name for name, ends in codec.ranges.items() if max(map(abs, ends)) >= EXACT]
    return pl.DataFrame([frame[name].drop_nulls().sort().gather([0, -1]) for name in names])


def restored(frame: pl.DataFrame, ends: pl.DataFrame, codec: TableCodec) -> pl.DataFrame:
    """A number that is as near to an end as a float can tell is that end."""
    for own in (own for own in ends if own.name in frame.columns):
        low, high = (pl.lit(part).first() for part in (own.head(1), own.tail(1)))
        bottom, top = restore.typed(pl.Series(codec.ranges[own.name]).to_numpy(), own.dtype).cast(pl.Float64)
        number = pl.col(own.name).cast(pl.Float64)
        exact = pl.when(number >= top).then(high).when(number <= bottom).then(low).otherwise(own.name)
        frame = frame.with_columns(exact.alias(own.name))
    return frame
