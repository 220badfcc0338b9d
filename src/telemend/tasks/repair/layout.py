"""From Events to the sequences that models see."""

from dataclasses import dataclass, replace
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.frames import numbered
from telemend.data.sequences import LOST, Sequences
from telemend.data.timeline import ticks
from telemend.data.vocabulary import Vocabulary

MOST_DETAILS = 6  # columns
LONG = 64  # lost events; in a longer gap, the best guesses together make an unlikely trace
CPU = ("cpu", "cpu_id")


@dataclass(frozen=True)
class Layout:
    """A trace stream by stream, `signed` if any time is negative. `rows` has the frame's row at each position."""

    events: Events
    vocabulary: Vocabulary
    rows: np.ndarray
    signed: bool
    sequences: Sequences

    @classmethod
    def of(cls, events: Events, vocabulary: Vocabulary) -> Self:
        streams = _sort_keys(events.frame[events.by]) if events.by else np.zeros(len(events), np.int32)
        rows = np.argsort(streams, kind="stable")
        bounds = np.r_[np.flatnonzero(np.diff(streams[rows].astype(np.int32), prepend=-2)), len(events)]
        codes = vocabulary.codes(events.frame[events.event])[rows]
        lanes = _lane_column(events)
        threads = (
            np.where(codes == LOST, -1, identities(events.frame[lanes])[rows]) if lanes else np.full(len(rows), -1)
        )
        signed, times = False, np.full(len(rows), np.nan)
        clock = events.frame[events.time] if events.time else pl.Series([])
        if (clock := clock.fill_nan(None) if clock.dtype.is_float() else clock).count():
            exact, per_second = ticks(events.with_frame(clock.fill_null(strategy="min").to_frame()))
            exact, signed = exact[rows], bool(exact.min() < 0)
            times = np.where(clock.is_null().to_numpy()[rows], np.nan, (exact - exact.min()) / (per_second or 1))
        sequences = Sequences(codes, bounds, len(vocabulary), threads.astype(np.int32), times, _details(events, rows))
        return cls(events, vocabulary, rows, signed, sequences)

    @property
    def names(self) -> pl.Series:
        return self.vocabulary.names

    @property
    def lost(self) -> np.ndarray:
        return np.flatnonzero(self.sequences.codes == LOST)

    def broken_at_unknown_losses(self) -> Sequences:
        """For training: the events on either side of a loss of unknown size did not follow each other."""
        unknown = self.events.reported.filter(pl.col("count").is_null())
        return replace(self.sequences, bounds=np.union1d(self.sequences.bounds, self.positions(unknown)[0]))

    def positions(self, losses: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The position that each loss lies before, and the number of its stream (-1 if it has no rows)."""
        bounds, by = self.sequences.bounds, self.events.by
        keys = self.events.frame[by].gather(self.rows[bounds[:-1]]).to_list() if by else [None]
        numbers = {key: number for number, key in enumerate(keys)}
        streams = np.array([numbers.get(key, -1) for key in losses["stream"]], int)
        places = [
            bounds[own] + np.searchsorted(self.rows[bounds[own] : bounds[own + 1]], row) if own >= 0 else 0
            for own, row in zip(streams, losses["row"], strict=True)
        ]
        return np.array(places, np.int64), streams


def _sort_keys(column: pl.Series) -> np.ndarray:
    numbers = numbered(column)
    short = numbers.max() in range(2**16)  # these sort by radix
    return numbers.cast(pl.UInt16 if short else pl.UInt32).to_numpy()


def identities(column: pl.Series) -> np.ndarray:
    """A number from 0 up for each value, the same in every trace where values are integers; -1 for null."""
    numbers = (
        column.cast(pl.Int64, strict=False) % 2**31 if column.dtype.is_integer() else column.to_physical().rank("dense")
    )
    return numbers.cast(pl.Int32).fill_null(-1).to_numpy()


def _details(events: Events, rows: np.ndarray) -> np.ndarray:
    """A hash of the commonest integer arguments whose values recur, such as a call's descriptor and result."""
    roles = (events.event, events.time, events.by, events.label, events.thread, *CPU)
    columns = [own for own in events.frame if own.dtype.is_integer() and own.name not in roles]
    columns = sorted(columns, key=lambda own: (-own.count(), own.name))[:MOST_DETAILS]
    columns = [own for own in columns if own.approx_n_unique() <= own.count() / 5]  # type: ignore[operator]
    total = np.zeros(len(rows) if columns else 0, np.int32)
    for own in columns:
        factor = np.int32(crc32(own.name.encode()) >> 1 | 1)
        total += own.cast(pl.Int32, wrap_numerical=True).fill_null(-(2**31)).to_numpy() * factor
    return total[rows] & 0x7FFFFFFF if columns else total


def _lane_column(events: Events) -> str | None:
    """Events follow each other on a CPU even more closely than in a thread, so a merged trace is split by CPU."""
    for name in (name for name in events.frame.columns if name.lower() in CPU and name != events.by):
        cpus = events.frame[name].drop_nulls().n_unique()
        if cpus > (events.frame[events.by].n_unique() if events.by else 1):
            return name
    return events.thread
