"""Sequences from different hands, as sessions that can be counted and searched alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.frames import numbered
from telemend.data.sequences import LOST
from telemend.data.table import Table
from telemend.data.vectors import vectors
from telemend.data.vocabulary import Vocabulary
from telemend.support.errors import InputError

FEWEST_SESSIONS = 20
STRETCH, FEWEST_STRETCHES = 50, 60
PHRASE = 3
MOST_EVENTS, MOST_PHRASES = 300, 100  # columns
OTHER = "(not in the training data)"


def has_sessions(events: Events) -> bool:
    return events.by is not None and events.frame[events.by].n_unique() >= FEWEST_SESSIONS


def owners(events: Events) -> np.ndarray:
    """A number for each row's session or stream."""
    return numbered(events.frame[events.by]).to_numpy().astype(np.int64) if events.by else np.zeros(len(events), int)


@dataclass(frozen=True)
class Cutter:
    """Reads events as the training data names them. A few long streams are cut into sessions of `stretch` events."""

    vocabulary: Vocabulary
    stretch: int | None

    @classmethod
    def fit(cls, train: Events, whole: bool) -> Self:
        stretch = None if whole else int(np.clip(len(train) // FEWEST_STRETCHES, PHRASE, STRETCH))
        return cls(Vocabulary.fit(train.frame[train.event]), stretch)

    def sequences(self, events: Events, overlap: int = 0) -> list[np.ndarray]:
        """Each session's codes, without lost events. A stretch runs `overlap` events into the next."""
        codes, owner = self.vocabulary.codes(events.frame[events.event]), owners(events)
        order = np.flatnonzero(codes != LOST)
        order = order[np.argsort(owner[order], kind="stable")]
        streams = np.split(codes[order], np.flatnonzero(np.diff(owner[order])) + 1) if len(order) else []
        if (size := self.stretch) is None:
            return streams
        return [own[first : first + size + overlap] for own in streams for first in range(0, len(own) - size + 1, size)]

    def counted(self, *sides: Sequence[np.ndarray]) -> list[Table]:
        """A row for each session: how often it has each of the first side's commonest events and short phrases."""
        if not all(sides):
            raise InputError(f"a side has no session of {self.stretch or 1} recorded events or more; give more events")
        every, names = [own for side in sides for own in side], [*self.vocabulary.names.cast(pl.String), OTHER]
        frame = pl.DataFrame(
            {
                "session": np.repeat(np.arange(len(every)), [len(own) for own in every]),
                "event": pl.Series(names, dtype=pl.Enum(names)).gather(np.concatenate(every)),
            }
        )
        counts = vectors(Events(frame, by="session"), PHRASE, sparse=True)
        columns: dict[str, np.ndarray] = {}
        holders = (counts.matrix[: len(sides[0])] > 0).sum(axis=0)
        single = np.array([name.startswith(("n(", "n_")) for name in counts.columns])
        for chosen, most, rest in ((single, MOST_EVENTS, "other events"), (~single, MOST_PHRASES, "other phrases")):
            ranked = np.flatnonzero(chosen)[np.argsort(-holders[chosen], kind="stable")]
            kept, others = np.split(ranked, [min(most, (holders[chosen] > 0).sum())])
            columns |= dict(zip([counts.columns[own] for own in kept], counts.matrix[:, kept].toarray().T, strict=True))
            columns[rest] = counts.matrix[:, others].sum(axis=1)
        whole, ends = pl.DataFrame(columns), np.cumsum([len(side) for side in sides])
        types = dict.fromkeys(columns, "count")
        return [Table(whole[end - len(side) : end], types=types) for side, end in zip(sides, ends, strict=True)]
