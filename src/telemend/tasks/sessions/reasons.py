"""The incidents among Events: where they lie, what was seen and expected, and the lines behind them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from telemend.data.sequences import LOST
from telemend.models.base import NEVER_SEEN
from telemend.tasks.incidents import sources
from telemend.tasks.sessions.streams import Streams
from telemend.tasks.sessions.verdicts import COUNTS, HABIT, Scored
from telemend.tasks.sessions.watcher import GAP, Models, Watcher

MOST_LINES = 5
END = "the end"
UNITS = ((3600, " h"), (60, " min"), (1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns"))
_FILE = pl.col("source").str.replace(r"\d+$", "")
_SHORT = pl.when(_FILE.eq(_FILE.shift())).then(pl.col("source").str.extract(r"(\d+)$")).otherwise("source")
CITED = _SHORT.filter(pl.col("source").is_first_distinct()).str.join(",", ignore_nulls=False)  # as in app.log:3,7


@dataclass(frozen=True)
class Reasons:
    """`odd` has the numbers of the sessions that alarmed, and `views` their views."""

    streams: Streams
    scored: Scored
    scores: np.ndarray
    watcher: Watcher
    models: Models
    threshold: float
    odd: np.ndarray
    views: np.ndarray
    entity_threshold: float
    wholes_only: bool = False

    @cached_property
    def _members(self) -> pl.DataFrame:
        """The positions (`at`) in each incident, with their claim to be shown. Sessions' incidents count from -1 down.

        An odd session is an incident of its own if its end is an alarm, or else if none of its events is.
        """
        owners, at = self.streams.owners, np.flatnonzero(self.scores > self.threshold)
        opens = (np.diff(at, prepend=-GAP - 1) > GAP) | (np.diff(owners[at], prepend=-1) != 0)
        runs = pl.DataFrame({"incident": opens.cumsum(), "at": at, "claim": self.scores[at]})
        wanted = np.zeros(len(self.streams.sizes), bool)
        wanted[self.odd] = (self.scored.ends[self.odd] > self.threshold) | ~np.isin(self.odd, owners[at])
        at = np.flatnonzero(wanted[owners] & (self.streams.sequences.codes != LOST))
        session = np.searchsorted(self.odd, owners[at])
        counted = self.streams.sequences.codes[at] == self._counts[session, 0]
        claims = np.where(self._ended[session], at, self.scores[at] + 100 * counted)
        return pl.concat(
            [
                runs.clear() if self.wholes_only else runs,
                pl.DataFrame({"incident": -1 - session, "at": at, "claim": claims}),
            ]
        )

    @cached_property
    def _ended(self) -> np.ndarray:
        """Whether each odd session's end is its strangest step."""
        ends, highest = self.scored.ends[self.odd], np.maximum.reduceat(self.scores, self.streams.firsts)[self.odd]
        return (ends > highest) | (ends > self.threshold)

    @cached_property
    def _counts(self) -> np.ndarray:
        """The model's contrast for each odd session whose counts lead."""
        excesses, found = self.watcher.scales.excesses(self.views), np.full((len(self.odd), 3), LOST)
        leads = ~self._ended & (excesses[:, COUNTS].sum(axis=1) > excesses[:, : HABIT + 1].max(axis=1))
        for fold in np.unique((homes := self.scored.homes[self.odd])[leads]).tolist():
            some = leads & (homes == fold)
            found[some] = self.models[fold].contrast(self.streams.sequences, self.odd[some])
        return np.where(found[:, 1:2] == found[:, 2:], LOST, found)

    @cached_property
    def spans(self) -> pl.DataFrame:
        """A session's score is scaled from its threshold to that of events, so that both kinds rank together."""
        at, claim = pl.col("at"), pl.col("claim")
        spans = self._members.group_by("incident").agg(
            rows=pl.len().cast(pl.Int64), score=claim.max(), first=at.min(), last=at.max(), peak=at.get(claim.arg_max())
        )
        scores, session = spans["score"].to_numpy(writable=True), -1 - spans["incident"].to_numpy()
        judged = self.watcher.scales.judge(self.views) * self.threshold / self.entity_threshold
        scores[session >= 0] = judged[session[session >= 0]]
        return spans.with_columns(score=scores).sort("score", "rows", "first", descending=[True, True, False])

    def described(self, count: int) -> pl.DataFrame:
        spans, data = self.spans.head(count), self.streams.events
        edges = {"start": "first", "end": "last", "peak": "peak"}
        rows = {edge: pl.Series(self.streams.rows[spans[edge].to_numpy()]) for edge in edges.values()}
        found = spans.select("incident").hstack(self._findings(spans))
        found = found.join(self._lines(spans), "incident", maintain_order="left")
        return spans.select(
            rank=pl.int_range(1, pl.len() + 1),
            entity=self.streams.keys.gather(self.streams.owners[spans["peak"].to_numpy()]),
            **{
                name: data.frame[data.time].gather(rows[own]) if data.time else rows[own] for name, own in edges.items()
            },
            rows="rows",
            score="score",
            whole=pl.col("incident") < 0,
            **{name: found[name] for name in ("what", "columns")},
            **{f"{edge}_row": own for edge, own in rows.items()},
            **{name: found[name] for name in ("source", "lines")},
        )

    def _findings(self, spans: pl.DataFrame) -> pl.DataFrame:
        """The leading `columns` at each peak, and `what` the first of them says."""
        at, session = spans["peak"].to_numpy(), -1 - spans["incident"].to_numpy()
        ended, counts = np.zeros(len(at), bool), np.full((len(at), 3), LOST)
        ended[session >= 0], counts[session >= 0] = (own[session[session >= 0]] for own in (self._ended, self._counts))
        alone, habits = ended | (counts[:, 0] != LOST), self.watcher.habits_for(self.streams)
        parts = [self._order(at, ended, counts).with_columns(part=np.where(alone, 1, self.scored.order[at] + 1e-9))]
        for name, habit in habits.items():
            seen, usual = (
                _text(own, self._timed(habit.form)) for own in habit.contrast(self.streams, at, self.scored.folds[at])
            )
            lead = "came after" if habit.form == "wait" else f"has {name}"
            table = pl.DataFrame({"kind": self._names(at), "seen": seen, "expected": usual})
            table = table.with_columns(pl.col("expected").fill_null("another"))
            what = pl.format("{} {} {}; usually {}", "kind", pl.lit(lead), "seen", "expected")
            table = table.select("seen", "expected", what=what, name=pl.lit(name))
            parts.append(table.with_columns(part=np.where(alone, 0, self.scored.parts[name][at])))
        part = pl.col("part")
        table = pl.concat([own.with_row_index("place").cast({"part": pl.Float64}) for own in parts])
        table = table.with_columns(share=part / part.sum().over("place")).filter(part > part.max().over("place") / 5)
        each = table.sort("place", "share", descending=[False, True]).group_by("place", maintain_order=True)
        return each.agg(pl.first("what"), columns=pl.struct("name", "share", "seen", "expected")).drop("place")

    def _order(self, at: np.ndarray, ended: np.ndarray, counts: np.ndarray) -> pl.DataFrame:
        own, starts = self.streams.sequences, self.streams.firsts[self.streams.owners[at]]
        folds, usual = self.scored.folds[at], np.zeros(len(at), np.int32)
        for fold in np.unique(folds).tolist():
            usual[folds == fold] = self.models[fold].foretell(own, starts[folds == fold], (at + ended)[folds == fold])
        table = pl.DataFrame({"ended": ended, "kind": self._names(at), "usual": self._spelled(usual)})
        table = table.with_columns(counted=self._spelled(counts[:, 0]), seen=counts[:, 1], expected=counts[:, 2])
        table = table.with_columns(new=self.scored.order[at] == NEVER_SEEN)
        by_count, seen, expected = pl.col("counted").is_not_null(), pl.col("seen"), pl.col("expected")
        table = table.with_columns(
            seen=pl.when(by_count)
            .then(pl.format("{} of {}", seen, "counted"))
            .when("ended")
            .then(pl.lit(END))
            .otherwise("kind"),
            expected=pl.when(by_count).then(expected.cast(pl.String)).otherwise("usual"),
        )
        what = (
            pl.when(by_count)
            .then(pl.format("has {}; like sessions have {}", seen, expected))
            .when("ended")
            .then(pl.format("ends after {}; expected {}", "kind", expected))
            .when(seen == expected)
            .then(pl.format("{} in an unfamiliar order", seen))
            .when("new")
            .then(pl.format("never seen: {}; expected {}", seen, expected))
            .otherwise(pl.format("{}; expected {}", seen, expected))
        )
        return table.select("seen", "expected", what=what.fill_null(seen), name=pl.lit(self.streams.events.event))

    def _lines(self, spans: pl.DataFrame) -> pl.DataFrame:
        data, members = self.streams.events, self._members.join(spans, "incident", "semi")
        members = members.sort("claim", "at", descending=[True, False]).group_by("incident").head(MOST_LINES).sort("at")
        at = members["at"].to_numpy()
        rows = self.streams.rows[at]
        text = data.frame[data.event].gather(rows).cast(pl.String)
        lines = members.with_columns(row=rows, source=sources(data, rows), score=self.scores[at], text=text)
        return lines.group_by("incident").agg(lines=pl.struct("row", "source", "score", "text"), source=CITED)

    def _spelled(self, codes: np.ndarray) -> pl.Series:
        names = _named(self.watcher.vocabulary.names)
        return pl.concat([names, pl.Series(["kinds never seen", END, None])]).gather(codes)

    def _names(self, at: np.ndarray) -> pl.Series:
        """A template, where one fits; else the event as it stands."""
        data, codes = self.streams.events, self.streams.sequences.codes[at]
        given = _named(data.frame[data.event].gather(self.streams.rows[at]))
        return given.zip_with(pl.Series(codes == self.streams.sequences.kinds), self._spelled(codes))

    def _timed(self, form: str) -> bool:
        return form == "wait" and self.streams.has_seconds


def _named(kinds: pl.Series) -> pl.Series:
    return "event " + _text(kinds, False) if kinds.dtype.is_numeric() else kinds.cast(pl.String)


def _text(values: pl.Series, seconds: bool) -> pl.Series:
    if not values.dtype.is_float():
        return values.cast(pl.String)
    sizes, names = np.array(UNITS[::-1] if seconds else [(1, "")], object).T
    units = (np.searchsorted(sizes.astype(float), values.to_numpy(), side="right") - 1).clip(0)
    numbers = (values / sizes.astype(float)[units]).round_sig_figs(3 if seconds else 6)
    return numbers.cast(pl.String).str.strip_suffix(".0") + pl.Series(names.tolist()).gather(units)
