"""Going through a long table in bounded memory."""

from collections.abc import Iterator

import polars as pl

from telemend.data.records import Records
from telemend.data.table_codec import TableCodec
from telemend.support.progress import progress

MOST_ROWS, MOST_CELLS = 20_000, 1_500_000


def size_of(codec: TableCodec, most: int = MOST_ROWS) -> int:
    return min(most, MOST_CELLS // len(codec.owners))


def batches(
    codec: TableCodec, frame: pl.DataFrame, doing: str, most: int = MOST_ROWS
) -> Iterator[tuple[slice, Records]]:
    size = size_of(codec, most)
    for first in progress(range(0, len(frame), size), doing):
        rows = slice(first, min(first + size, len(frame)))
        yield rows, codec.encode(frame[rows])
