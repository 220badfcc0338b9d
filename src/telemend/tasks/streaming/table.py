"""A Table, a chunk at a time. A row's verdict is final at once, since it depends on earlier rows only."""

from typing import Any

import numpy as np
import polars as pl

from telemend.data.table import Table
from telemend.data.timeline import ticks
from telemend.tasks.streaming.engine import (
    Engine,
    State,
    Verdicts,
    keys_of,
    moments_of,
    numbered_rows,
    renumbered,
    stacked,
)
from telemend.tasks.table.alarms import QUIET
from telemend.tasks.table.behaviour import WINDOWS
from telemend.tasks.table.findings import Findings

REMEMBERED = max(WINDOWS.values()) + 1  # seconds
HOSTS = pl.Schema({"host": pl.String, "last": pl.Float64, "heard": pl.Float64})


class TableEngine(Engine):
    """It keeps the `deeds` of each host's last minutes, and when each of the `hosts` was last seen and heard from."""

    def __init__(self, detector: Any, settings: Any, ledger: Any, saved: State) -> None:
        super().__init__(detector, settings, ledger, saved)
        self.deeds: pl.DataFrame = saved.get("deeds", pl.DataFrame())
        self.hosts: pl.DataFrame = saved.get("hosts", pl.DataFrame(schema=HOSTS))

    def push(self, chunk: Table, first: int) -> Verdicts:
        judge, keys, moments = self.detector.learner_, keys_of(chunk), moments_of(chunk)
        if chunk.by is None or ticks(chunk.with_frame(chunk.frame.clear()))[1] is None:
            moments = np.full(len(chunk), np.nan)
        rows = pl.DataFrame({"host": keys, "moment": moments}).fill_nan(None)
        earlier = self.deeds.filter(pl.col("host").is_in(keys.unique().implode())) if self.deeds.width else self.deeds
        found = judge.detect(chunk, self.model, self.budget, earlier)
        late = rows.join(self.hosts, "host").filter(pl.col("moment") < pl.col("last"))
        self.clock.hear(moments)
        self._report(found, first, rows)
        self._remember(judge.behaviour.deeds(chunk), rows)
        return Verdicts(numbered_rows(first + np.arange(len(chunk)), found.frame), late=len(late))

    def finish(self, blank: Table) -> Verdicts:
        return self.push(blank, 0)

    def state(self) -> State:
        return super().state() | {"deeds": self.deeds, "hosts": self.hosts}

    def _report(self, found: Findings, first: int, rows: pl.DataFrame) -> None:
        if not found.incident_count:
            return
        incidents = found.incidents.sort("first_row")
        records = renumbered(incidents, first + np.arange(len(rows)), found.data.time is not None)
        spans = rows[incidents["first_row"]].with_columns(end=rows["moment"].gather(incidents["last_row"]))
        order = spans["moment"].arg_sort()
        for record, (host, start, end) in zip(records[order].to_dicts(), spans[order].rows(), strict=True):
            notes = self.ledger.open.get(host, {}).get("notes")
            if host is None or start is None or (notes and end < notes["start"] - QUIET):
                self.ledger.instant(host, record, record["first_row"])
            elif notes and round(start - notes["end"], 6) <= QUIET:
                own = self.ledger.open[host]
                ending = {name: own[name] for name in ("end", "last_row") if end < notes["end"]}
                self.ledger.extend(host, record | ending, end=max(end, notes["end"]), heard=self.clock.latest)
            else:
                self.ledger.begin(host, record, start=start, end=end, heard=self.clock.latest)

    def _remember(self, deeds: pl.DataFrame, rows: pl.DataFrame) -> None:
        # The last row to come, not the latest time, so that a wild time does not outlast the next row.
        seen = rows.drop_nulls().group_by("host").agg(last=pl.last("moment"), heard=pl.lit(self.clock.latest))
        self.hosts = pl.concat([self.hosts, seen.cast(HOSTS)]).unique("host", keep="last")
        self.hosts = self.hosts.with_columns(pl.col("heard").clip(upper_bound=self.clock.most))
        silent = self.clock.now if self.settings.in_order else -np.inf
        self.hosts = self.hosts.filter(pl.col("heard") >= silent - max(REMEMBERED, self.settings.idle or 0))
        for notes in (own["notes"] for own in self.ledger.open.values()):
            notes["heard"] = min(notes["heard"], self.clock.most)
        lasts = dict(self.hosts.filter(pl.col("host").is_in(list(self.ledger.open)))[:, :2].rows())
        self.ledger.close_where(
            lambda own: (
                silent - own["heard"] > QUIET + 1
                or min(lasts.get(own["key"], -np.inf), self.clock.now) - own["end"] > QUIET + 1
            )
        )
        if deeds.width:
            deeds = stacked(self.deeds, deeds.hstack(rows[:, 1:])).join(self.hosts, "host", maintain_order="left")
            oldest = pl.min_horizontal("last", self.clock.now) - REMEMBERED
            self.deeds = deeds.filter(pl.col("moment") >= oldest).drop("last", "heard")
