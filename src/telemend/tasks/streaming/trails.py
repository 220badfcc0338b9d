"""The open incidents of a Series, each with as much of its rows as is needed to explain it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from telemend.data.codec import Codec
from telemend.data.series import Series
from telemend.tasks.bands import Excerpt, widest
from telemend.tasks.incidents import account, alarm_spans, cited
from telemend.tasks.streaming.engine import stacked
from telemend.tasks.streaming.ledger import Ledger, Record
from telemend.tasks.streaming.slab import extended, taken


class Trail(NamedTuple):
    """Rows of one entity: their `excerpt` with each one's `row` and `place`, their columns, and their files' lines."""

    excerpt: Excerpt
    frame: pl.DataFrame
    lines: pl.DataFrame

    def take(self, rows: np.ndarray | slice) -> "Trail":
        return Trail(taken(self.excerpt, rows), self.frame[rows], self.lines[rows])


class Trails:
    """`open` has each entity's rows since the first alarm of its open incident."""

    def __init__(self, codec: Codec, reach: int, ledger: Ledger, saved: list[Any]) -> None:
        self.codec, self.reach, self.ledger = codec, reach, ledger
        self.open: dict[str | None, Trail] = {key: Trail(*own) for key, own in saved}

    def follow(self, key: str | None, new: Trail, like: Series) -> None:
        """Take an entity's next verdicts."""
        if old := self.open.pop(key, None):
            new = Trail(
                extended(old.excerpt, new.excerpt), stacked(old.frame, new.frame), stacked(old.lines, new.lines)
            )
        places = new.excerpt["place"]
        for span in alarm_spans(new.excerpt["alarm"] > 0, places, self.reach):
            record = self._described(new.take(span), like)
            if not (old and span.start == 0):
                start = new.frame[like.time][span.start] if like.time else new.excerpt["row"][span.start]
                first = {"start": start, "first_row": new.excerpt["row"][span.start]}
                self.ledger.begin(key, record | first)
            self.ledger.revise(key, record)
            if places[-1] - places[span.stop - 1] > self.reach + 1:
                self.ledger.close(key)
            else:
                self.open[key] = self._folded(new.take(np.arange(span.start, len(places))))

    def end(self, key: str | None) -> None:
        self.open.pop(key, None)
        self.ledger.close(key)

    def hand_over(self, same_channels: bool) -> None:
        """To another detector, which counts places from 0 again. Evidence of other channels is of no use to it."""
        for key, own in self.open.items():
            excerpt, count = (
                own.excerpt | {"place": own.excerpt["place"] - own.excerpt["place"][-1] - 1},
                len(own.frame),
            )
            if not same_channels:
                excerpt |= dict.fromkeys(("seen", "expected", "gap"), np.full((count, self.codec.width), np.nan))
                excerpt |= {"beyond": np.zeros((count, self.codec.width))}
                excerpt |= {"blame": np.zeros((count, len(self.codec.spans)), np.float32)}
            self.open[key] = own._replace(excerpt=excerpt)

    def state(self) -> list[Any]:
        return [[key, list(own)] for key, own in self.open.items()]

    def _described(self, trail: Trail, like: Series) -> Record:
        own, frame = account(self.codec, trail.excerpt, trail.frame.get_column, self.reach), trail.frame
        rows = trail.excerpt["row"][list(own[:3])].tolist()
        start, end, peak = (frame[like.time][at] for at in own[:3]) if like.time else rows
        lines = trail.lines[own.first : own.last + 1]
        record = {"entity": frame[like.by][0] if like.by else None, "start": start, "end": end, "peak": peak}
        record |= {"rows": own.rows, "score": own.score, "columns": own.columns}
        return record | {
            "first_row": rows[0],
            "last_row": rows[1],
            "source": cited(lines) if lines["line"].count() else None,
        }

    def _folded(self, trail: Trail) -> Trail:
        """Of a long incident's middle, only the rows that could be shown stay. One of them takes the others' sums."""
        edge, count = 3 * self.reach + 8, len(trail.frame)
        if count <= 3 * edge + len(self.codec.spans):
            return trail
        middle = taken(trail.excerpt, slice(edge, -edge))
        shown = np.unique([middle["score"].argmax(), *(widest(middle, own) for own in self.codec.spans.values())])
        folded = trail.take(np.r_[:edge, edge + shown, count - edge : count])
        for name in ("alarm", "blame"):
            folded.excerpt[name][edge] += np.delete(middle[name], shown, axis=0).sum(axis=0)
        # The rows that are gone must not look like a pause in the alarms.
        places, last = folded.excerpt["place"], edge + len(shown)
        alarmed = np.flatnonzero(folded.excerpt["alarm"][last:]) + last
        places[: alarmed.min(initial=len(places) - 1)] = places[alarmed.min(initial=len(places) - 1)]
        return folded
