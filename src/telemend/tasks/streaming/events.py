"""Events, a chunk at a time. An event's verdict is final at once, and a session's when it has fallen silent.

The latest events of each live stream are kept, and the batch code scores them together with the new ones.
"""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.origin import Origin
from telemend.data.sequences import LOST
from telemend.data.timeline import ticks
from telemend.data.vocabulary import Vocabulary
from telemend.tasks.sessions.reasons import CITED, MOST_LINES
from telemend.tasks.sessions.result import Surprises
from telemend.tasks.sessions.streams import Streams, cut_off
from telemend.tasks.sessions.verdicts import MEMORY
from telemend.tasks.sessions.watcher import GAP, Models
from telemend.tasks.streaming.engine import (
    Engine,
    State,
    Verdicts,
    keys_of,
    moments_of,
    numbered_rows,
    places_of,
    renumbered,
    stacked,
)

LONGEST_SESSION = 10_000  # events, that are kept until it ends
CONTEXT = MEMORY + 256  # the events kept of a longer stream
MOST_KEPT = 2_000_000  # events in all; past that, the streams that have been silent longest end
QUIETS, LEAST_IDLE, STREAM_IDLE, IDLE_ROWS = 10, 60.0, 3600.0, 100_000
WITNESSES = 1000  # of the first sessions, the times that tell which ones began before the data
UNSEEN = "a line never seen"
LIVE = pl.Schema(
    {"key": pl.String, "size": pl.Int64, "first": pl.Float64, "last": pl.Float64, "heard": pl.Float64},
)


class EventsEngine(Engine):
    """`kept` has the user's columns and `notes` ours, for the same events. `live` has the streams, latest last."""

    def __init__(self, detector: Any, settings: Any, ledger: Any, saved: State) -> None:
        super().__init__(detector, settings, ledger, saved)
        self.watcher = detector.watcher_
        self.models, names = Models(self.model, self.watcher.folds), self.watcher.vocabulary.names
        self.mark = sha256(repr(names.to_list()).encode()).hexdigest()
        self.kept: pl.DataFrame = saved.get("kept", pl.DataFrame())
        self.notes: pl.DataFrame = saved.get("notes", pl.DataFrame())
        self.live: pl.DataFrame = saved.get("live", pl.DataFrame(schema=LIVE))
        self.early: pl.DataFrame = saved.get("early", self.live.select("first", "last").clear())
        if len(self.kept) and saved["mark"] != self.mark:
            self.notes = self.notes.with_columns(code=self.watcher.vocabulary.codes(self.kept[:, 0]))

    def push(self, chunk: Events, first: int) -> Verdicts:
        frame, notes = self._noted(chunk, first)
        moments = moments_of(chunk) if chunk.time else first + np.arange(len(chunk), dtype=float)
        old = self._among(notes["key"])
        own, every = stacked(frame.clear(), self.kept.filter(old), frame), stacked(self.notes.filter(old), notes)
        every = every.with_columns(place=pl.int_range(pl.len()).over("key") + pl.first("place").over("key"))
        found, numbers = self._judged(chunk, own, every, None), every["row"].to_numpy()
        self.clock.hear(moments)
        self._report_runs(found, every, numbers >= first)
        self._keep(found, every, old)
        rows = found.frame.drop("entity_score", "entity_alarm", strict=False).filter(numbers >= first)
        rows = rows if chunk.origin else rows[:, :-1]
        return Verdicts(numbered_rows(numbers[numbers >= first], rows), self._end(chunk, self._silent(chunk), False))

    def finish(self, blank: Events) -> Verdicts:
        entities = self._end(blank, np.ones(len(self.live), bool), True)
        return self.push(blank, 0)._replace(entities=entities)

    def state(self) -> State:
        own = {"mark": self.mark, "kept": self.kept, "notes": self.notes, "live": self.live, "early": self.early}
        return super().state() | own

    def _among(self, keys: pl.Series) -> pl.Series:
        """Which of the kept events are of these streams."""
        if not self.notes.width:
            return pl.Series(dtype=pl.Boolean)
        return self.notes["key"].is_in(keys.unique().implode(), nulls_equal=True)

    def _noted(self, chunk: Events, first: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A loss of unknown size becomes one lost event, as in a batch."""
        codes = self.watcher.vocabulary.codes(chunk.frame[chunk.event])
        notes = places_of(chunk).with_columns(
            key=keys_of(chunk), row=first + np.arange(len(chunk)), code=codes, moment=moments_of(chunk)
        )
        frame, losses = chunk.frame, chunk.reported.filter(pl.col("count").is_null())
        if len(losses):
            order = np.argsort(np.r_[np.arange(len(chunk)), losses["row"].to_numpy() - 0.5], kind="stable")
            lost = losses.select(key=pl.col("stream").cast(pl.String), row=-1, code=LOST, moment=np.nan)
            blank = losses.select(pl.col("stream").alias(chunk.by or chunk.event))
            frame, notes = stacked(frame, blank)[order], stacked(notes, lost)[order]
        return frame, notes.with_columns(place=pl.lit(0, pl.Int64))

    def _judged(self, like: Events, frame: pl.DataFrame, notes: pl.DataFrame, edges: pl.DataFrame | None) -> Surprises:
        """Without `edges`, which say whether each stream is cut `early` or `late`, all of them go on."""
        events, kinds = like.with_frame(frame), len(self.watcher.vocabulary)
        events.origin = Origin("", (), notes.select("file", "line"))
        # Kept events are stored as codes, without their text.
        coded = events.with_frame(frame.with_columns(notes["code"].replace(LOST, None).alias(like.event)))
        streams = Streams.of(coded, Vocabulary(pl.DataFrame({"name": np.arange(kinds)})))
        heads = notes[streams.rows[streams.firsts]].select("key", "place")
        streams = replace(streams, events=events, dropped=heads["place"].to_numpy())
        early = late = np.ones(len(heads), bool)
        if edges is not None:
            heads = heads.join(edges, "key", nulls_equal=True, maintain_order="left")
            early, late = (heads["early"] | (heads["place"] > 0)).to_numpy(), heads["late"].to_numpy()
        return Surprises.judged(streams, self.watcher, self.models, self.budget, (early, late))

    def _described(self, found: Surprises, notes: pl.DataFrame, **changes: Any) -> list[tuple[dict, tuple]]:
        """Incidents, each with its stream's key and the places of its first and last event there."""
        reasons, numbers = replace(found.reasons, **changes), notes["row"].to_numpy()
        if reasons.spans.is_empty():
            return []
        incidents = reasons.described(len(reasons.spans)).sort("first_row")
        spans = notes[incidents["first_row"]].select("key", "place", last=notes["place"][incidents["last_row"]])
        records = renumbered(incidents, numbers, found.data.time is not None).to_dicts()
        for line in (line for record in records for line in record["lines"]):
            line["row"] = int(numbers[line["row"]])
        return list(zip(records, spans.rows(), strict=True))

    def _report_runs(self, found: Surprises, notes: pl.DataFrame, new: np.ndarray) -> None:
        own = found.reasons
        fresh = {"scores": own.scores * new[own.streams.rows], "odd": own.odd[:0], "views": own.views[:0]}
        for record, (key, start, end) in self._described(found, notes, **fresh):
            running = self.ledger.open.get(key)
            if running and start - running["notes"]["end"] <= GAP:
                lines = sorted(running["lines"] + record["lines"], key=lambda line: -line["score"])[:MOST_LINES]
                lines.sort(key=lambda line: line["row"])
                source = pl.DataFrame({"source": [line["source"] for line in lines]}, {"source": pl.String})
                self.ledger.extend(key, record, end=end)
                self.ledger.revise(key, {"lines": lines, "source": source.select(CITED).item()})
            else:
                self.ledger.begin(key, record, start, end=end)
        lasts = notes.filter(pl.col("key").is_in(list(self.ledger.open), nulls_equal=True))
        places = dict(lasts.group_by("key").agg(pl.max("place")).rows())
        self.ledger.close_where(lambda own: places.get(own["key"], 0) - own["end"] >= GAP)

    def _keep(self, found: Surprises, notes: pl.DataFrame, old: pl.Series) -> None:
        """Of raw lines, only their templates are kept."""
        events, vocabulary = found.data, self.watcher.vocabulary
        columns = dict.fromkeys(name for name in (events.event, events.time, events.by, *found.judged_columns) if name)
        last, longest = pl.max("place").over("key"), LONGEST_SESSION if self.model.knows_sessions else 0
        recent = notes.select((last < longest) | (last - pl.col("place") < CONTEXT)).to_series()
        frame = events.frame.select(list(columns)).filter(recent)
        if vocabulary.mined:
            names = pl.concat([vocabulary.names, pl.Series([UNSEEN, None])])
            frame = frame.with_columns(names.gather(notes["code"].filter(recent)).alias(events.event))
        self.kept = stacked(self.kept.filter(~old), frame)
        self.notes = stacked(self.notes.filter(~old), notes.filter(recent))
        moment = pl.col("moment").fill_nan(None)
        seen = (
            notes.with_columns(recent=recent)
            .group_by("key")
            .agg(size=pl.sum("recent"), first=moment.min(), last=moment.max())
        )
        both = pl.concat([self.live, seen.with_columns(heard=self.clock.latest).cast(LIVE)])
        latest = both.reverse().group_by("key", maintain_order=True)
        heard = pl.first("heard").clip(upper_bound=self.clock.most)
        self.live = latest.agg(pl.first("size"), pl.min("first"), pl.max("last"), heard).reverse()

    def _silent(self, like: Events) -> np.ndarray:
        """Which live streams have ended. Those of this chunk have not."""
        idle = QUIETS * self.watcher.quiet if like.time else IDLE_ROWS
        if ticks(like.with_frame(like.frame.clear()))[1]:
            idle = max(idle, LEAST_IDLE if self.model.knows_sessions else STREAM_IDLE)
        heard, sizes = self.live["heard"].to_numpy(), self.live["size"].to_numpy()
        silent = (self.clock.now - heard > (self.settings.idle or idle or np.inf)) & self.settings.in_order
        pushed = self.live["key"].is_in(keys_of(like).unique().implode(), nulls_equal=True).to_numpy()
        return (silent | (sizes[::-1].cumsum()[::-1] > MOST_KEPT)) & ~pushed

    def _end(self, like: Events, ended: np.ndarray, closing: bool) -> pl.DataFrame:
        """Judge these live streams as wholes, and forget them."""
        if not ended.any():
            return pl.DataFrame()
        spans = pl.concat([self.live.select("first", "last"), self.early])
        edges = cut_off(spans["first"].to_numpy(), spans["last"].to_numpy(), self.watcher.quiet)
        early, late = (own[: len(ended)][ended] for own in edges)
        gone, self.live = self.live.filter(ended), self.live.filter(~ended)
        if whole := self.whole:
            early, late = (
                gone["first"].to_numpy() - whole.zero < whole.early,
                gone["last"].to_numpy() - whole.zero > whole.late,
            )
        self.early = pl.concat([self.early, gone.select("first", "last")]).sort("first").head(WITNESSES)
        chosen, cuts = self._among(gone["key"]), gone.select("key", early=early, late=late & closing)
        notes = self.notes.filter(chosen)
        found = self._judged(like, stacked(like.frame.clear(), self.kept.filter(chosen)), notes, cuts)
        self.kept, self.notes = self.kept.filter(~chosen), self.notes.filter(~chosen)
        for key in set(gone["key"]) & set(self.ledger.open):
            self.ledger.close(key)
        for record, (key, *_) in self._described(found, notes, wholes_only=True):
            self.ledger.instant(key, record, "whole")
        return found.per_entity
