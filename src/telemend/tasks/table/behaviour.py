"""What each row's host did just before it. One flow of a scan or of password guessing looks like any other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.frames import numbered
from telemend.data.table import Table
from telemend.data.table_types import words_of
from telemend.data.timeline import seconds_of

WINDOWS = {"1m": 60, "15m": 900}
TARGETS = {"dst", "dest", "destination", "resp", "dstip", "dport", "dsport", "target", "remote", "peer", "user"}
STATES = {"state", "status", "result", "outcome", "action", "flag", "success"}
# With Zeek's states of a connection that was never answered or was refused, and Argus's.
FAILURES = r"(?i)^(S0|REJ|RSTOS0|RSTRH|SH|INT|REQ|40[13]|false)$|fail|denied|deny|reject|refus|block|invalid|error"
REPLIES = {"resp pkts", "dpkts", "flow pkts toclient", "total bwd packets", "total backward packets", "tot bwd pkts"}
MOST_TARGETS = 3
TO = "to "
FAR = float(np.log(3))


@dataclass(frozen=True)
class Behaviour:
    """The columns that say whom a row was aimed at, how it ended, and how many packets came back."""

    watched: bool  # whether training had hosts and times
    targets: list[str]
    states: list[str]
    replies: list[str]

    @classmethod
    def fit(cls, table: Table) -> Self:
        if table.by is None or seconds_of(table) is None:
            return cls(False, [], [], [])
        words = {name: words_of(name) for name in table.types}
        discrete = [name for name, kind in table.types.items() if kind in ("id", "categorical")]
        discrete = [name for name in discrete if table.frame[name].dtype != pl.Boolean or "success" in words[name]]
        targets = [name for name in discrete if TARGETS & set(words[name]) and not table.frame[name].dtype.is_nested()]
        states = [name for name in discrete if words[name] and words[name][-1] in STATES and name in table.features]
        replies = [name for name in words if " ".join(words[name]) in REPLIES and table.frame[name].dtype.is_numeric()]
        return cls(True, targets[:MOST_TARGETS], states, replies)

    def deeds(self, table: Table) -> pl.DataFrame:
        """All that counts need of each row: its `host` and `time`, a hash of each target, and whether it `failed`."""
        if not self.watched or table.by is None or table.time is None:
            return pl.DataFrame()
        frame = table.frame
        deeds = {"host": frame[table.by].cast(pl.String), "time": frame[table.time]}
        deeds |= {TO + name: _hashed(frame[name]) for name in self.targets if name in frame.columns}
        failed = [frame[name].cast(pl.String).str.contains(FAILURES) for name in self.states if name in frame.columns]
        failed += [frame[name].cast(pl.Float64, strict=False) == 0 for name in self.replies if name in frame.columns]
        if failed:
            deeds["failed"] = pl.Series(np.any([own.fill_null(False).to_numpy() for own in failed], axis=0))
        return pl.DataFrame(deeds)

    def columns(self, table: Table, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
        """Counts over each row and the earlier ones of its host. Those that this table cannot give are left out.

        `earlier` has the `deeds` of rows that came before this table.
        """
        frame, counts = self.deeds(table), {}
        if frame.is_empty() or table.time is None:
            return pl.DataFrame()
        if earlier is not None:
            frame = pl.concat([earlier, frame], how="diagonal_relaxed").select(frame.columns)
        if (clock := seconds_of(table.with_frame(frame["time"].alias(table.time).to_frame()))) is None:
            if earlier is None:
                return pl.DataFrame()
            clock = np.full(len(frame), np.nan)
        rows = np.flatnonzero(~np.isnan(clock) & frame["host"].is_not_null().to_numpy())
        hosts = numbered(frame["host"].hash()).to_numpy()[rows].astype(np.int64)
        order = np.lexsort((clock[rows], hosts))
        rows, hosts = rows[order], hosts[order]
        targets = {name: numbered(frame[TO + name]).to_numpy()[rows] for name in self.targets if TO + name in frame}
        failed = "failed" in frame.columns
        failures = np.r_[0, np.cumsum(frame["failed"].fill_null(False).to_numpy()[rows] if failed else [])]
        # One clock that runs through all the hosts in turn, with every wait cut to just over the longest window.
        longest = max(WINDOWS.values()) + 1
        waits = np.where(np.diff(hosts, prepend=-1) == 0, np.diff(clock[rows], prepend=0).clip(0, longest), longest)
        moments, here = np.cumsum((waits * 1e6).round().astype(np.int64)), np.arange(len(rows))
        for span, length in WINDOWS.items():
            first = np.searchsorted(moments, moments - length * 10**6, side="right")
            counts[f"rows in {span}"] = here + 1 - first
            counts |= {f"distinct {name} in {span}": _distinct(own, first) for name, own in targets.items()}
            if targets:
                counts[f"repeats in {span}"] = _repeats(list(targets.values()), first)
            if failed:
                counts[f"failures in {span}"] = failures[here + 1] - failures[first]
        places = pl.Series(dtype=pl.UInt32).clear(len(frame)).scatter(rows, here).tail(len(table))
        return pl.DataFrame(
            {f"host: {name}": pl.Series(own, dtype=pl.Int32).gather(places) for name, own in counts.items()}
        )


def bursts(table: Table, recent: list[str]) -> np.ndarray:
    """The rows at which a host does far more than hosts do in nearly any hour, and than it does itself in most.

    A scan in the training data has enough rows to pass for a habit, but it has few hours.
    """
    if not recent or table.by is None or (clock := seconds_of(table)) is None:
        return np.zeros(len(table), bool)
    counts = table.frame[recent].select(pl.all().cast(pl.Float32).log1p())
    counts = counts.with_columns(host=table.frame[table.by], hour=pl.Series(clock // 3600))
    peaks = counts.group_by("host", "hour").max()
    burst = np.zeros(len(table), bool)
    for index in range(len(recent)):
        peak = pl.nth(2 + index)
        upper = peak.quantile(0.75)
        fence = upper + (3 * (upper - peak.quantile(0.25))).clip(FAR)
        habit = pl.when(pl.len().over("host") >= 3).then(peak.median().over("host") + FAR)
        fences = peaks.select("host", fence=pl.max_horizontal(fence, habit)).unique("host")
        own = counts.select("host").join(fences, on="host", how="left", maintain_order="left")["fence"]
        burst |= (counts[:, index] > own).fill_null(False).to_numpy()
    return burst


def _hashed(column: pl.Series) -> pl.Series:
    """The same for a value whatever the type that a chunk has it in."""
    text = column.cast(pl.String)
    return (text.str.strip_suffix(".0") if column.dtype.is_float() else text).hash()


def _distinct(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """How many values differ from `first` up to each row. A row counts in the windows that have lost its last twin."""
    order, here = np.argsort(values, kind="stable"), np.arange(len(values))
    twin = np.full(len(values), -1)
    twin[order[1:]] = np.where(values[order[1:]] == values[order[:-1]], order[:-1], -1)
    since, until = np.maximum(np.searchsorted(first, twin, side="right"), here), np.searchsorted(first, here, "right")
    return np.cumsum(np.bincount(since, minlength=len(here) + 1) - np.bincount(until, minlength=len(here) + 1))[:-1]


def _repeats(columns: list[np.ndarray], first: np.ndarray) -> np.ndarray:
    """How many rows from `first` up to each have all its values."""
    order = np.lexsort(columns)
    groups = np.cumsum(np.any([np.diff(own[order], prepend=-1) != 0 for own in columns], axis=0)) * len(first)
    counts = np.empty_like(first)
    counts[order] = np.arange(len(first)) + 1 - np.searchsorted(groups + order, groups + first[order])
    return counts
