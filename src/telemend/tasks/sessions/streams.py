"""Events as a detector goes through them, and the folds that keep an event from vouching for itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.sequences import LOST, Sequences
from telemend.data.timeline import ticks
from telemend.data.vocabulary import Vocabulary
from telemend.tasks.repair.layout import Layout

FOLDS = 5  # as a fold's number, it stands for events that were never learned from
MOST_TAUGHT = 1_000_000
PIECES, SHORTEST_PIECE, LONGEST_PIECE = 20, 4, 20_000
LARGEST = 1e30  # a time beyond it is a broken one, and an amount is capped
MARKED = 4  # events that go into a mark
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Streams:
    """`rows` has the frame's row at each position of `sequences`, or -1 where a loss of unknown size lies."""

    events: Events
    rows: np.ndarray
    sequences: Sequences
    dropped: np.ndarray | None = None  # how many events each stream had before these

    @classmethod
    def of(cls, events: Events, vocabulary: Vocabulary) -> Self:
        frame = events.frame.select(name for name in (events.event, events.time, events.by) if name)
        if events.time and frame[events.time].dtype.is_float():
            frame = frame.with_columns(pl.when(pl.col(events.time).abs() < LARGEST).then(events.time))
        bare = events.with_frame(frame)
        bare.thread = None  # threads and arguments are not worth laying out
        layout = Layout.of(bare, vocabulary)
        own = layout.sequences
        places, streams = layout.positions(events.reported.filter(pl.col("count").is_null()))
        places, streams = np.sort(places[streams >= 0]), np.sort(streams[streams >= 0])
        bounds = own.bounds + np.searchsorted(streams, np.arange(len(own.bounds)))
        codes, times = np.insert(own.codes, places, LOST), np.insert(own.times, places, np.nan)
        times[codes == LOST] = np.nan
        return cls(events, np.insert(layout.rows, places, -1), Sequences(codes, bounds, own.kinds, np.zeros(0), times))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def firsts(self) -> np.ndarray:
        return self.sequences.bounds[:-1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.sequences.bounds)

    @cached_property
    def owners(self) -> np.ndarray:
        """The number of each position's stream."""
        return np.arange(len(self.sizes), dtype=np.int32).repeat(self.sizes)

    @cached_property
    def keys(self) -> pl.Series:
        """Each stream's `by` value."""
        if self.events.by is None:
            return pl.Series(dtype=pl.String).clear(len(self.sizes))
        return self.events.frame[self.events.by].gather(np.maximum.reduceat(self.rows, self.firsts))

    @cached_property
    def waits(self) -> np.ndarray:
        """The time since the event before in the stream, or NaN."""
        waits = np.diff(self.sequences.times, prepend=np.nan)
        waits[self.firsts] = np.nan
        return waits.clip(0)

    @cached_property
    def has_seconds(self) -> bool:
        """Whether times are real ones, and not in some unit of their own."""
        return ticks(self.events.with_frame(self.events.frame.clear()))[1] is not None

    def cut_off(self, quiet: float) -> tuple[np.ndarray, np.ndarray]:
        first, last = (extreme.reduceat(self.sequences.times, self.firsts) for extreme in (np.fmin, np.fmax))
        if whole := self.events.whole:
            return first < whole.early, last > whole.late
        return cut_off(first, last, quiet)

    def pieces(self) -> np.ndarray:
        """Where each piece starts. A piece is a whole stream, or a stretch of one that is too long to hold out."""
        longest = int(np.clip(len(self) // PIECES, SHORTEST_PIECE, LONGEST_PIECE))
        longest *= 3 if len(self.sizes) >= PIECES else 1
        return np.flatnonzero((np.arange(len(self)) - self.firsts[self.owners]) % longest == 0)

    def folds(self, rng: np.random.Generator) -> np.ndarray:
        """Each position's fold, dealt out piece by piece until `MOST_TAUGHT` events have one."""
        sizes = np.diff(self.pieces(), append=len(self))
        order, folds = rng.permutation(len(sizes)), np.full(len(sizes), FOLDS, np.int8)
        recorded = np.add.reduceat(self.sequences.codes != LOST, sizes.cumsum() - sizes)
        order = order[recorded[order].cumsum() <= MOST_TAUGHT]
        folds[order] = np.arange(len(order)) % FOLDS
        return folds.repeat(sizes)

    def marks(self) -> np.ndarray:
        """A hash by which an event is known again: of its entity, its time or else its place, and the last kinds."""
        events, places = self.events, np.arange(len(self)) - self.firsts[self.owners]
        when = places if self.dropped is None else places + self.dropped[self.owners]
        if events.time:
            clock = events.frame[events.time].to_physical().fill_null(0)
            when = ticks(events.with_frame(clock.to_frame()))[0][self.rows].view(np.int64)
        marks = (hashed(self.keys)[self.owners].astype(np.uint64) * _ODD + when.view(np.uint64)) * _ODD
        for back in range(MARKED):
            earlier = np.where(places >= back, np.roll(self.sequences.codes, back), LOST)
            marks = (marks ^ (marks >> np.uint64(29)) ^ earlier.astype(np.uint64)) * _ODD
        return marks


def cut_off(first: np.ndarray, last: np.ndarray, quiet: float) -> tuple[np.ndarray, np.ndarray]:
    """From their first and last times, which streams may have begun before the data, and which may go on after it.

    They are those within a `quiet` time of its edge. One alone is not: some stream has to be the first or last.
    """
    opening, closing = np.fmin.reduce(first, initial=np.inf), np.fmax.reduce(last, initial=-np.inf)
    if 2 * np.sum(first == opening) > len(first):  # each stream has a clock of its own
        quiet = 0
    early, late = first < opening + quiet, last > closing - quiet
    return early & (early.sum() > 1), late & (late.sum() > 1)


def hashed(values: pl.Series) -> np.ndarray:
    """The same number for the same text in every process and version; -1 for null."""
    texts = values.cast(pl.String)
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return np.full(len(values), -1)
    sums = [crc32(text.encode()) for text in distinct]
    return texts.replace_strict(distinct, sums, default=-1, return_dtype=pl.Int64).to_numpy()
