"""A Series, a chunk at a time. A row's verdict is final once the model's `lookahead` has come after it."""

from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from telemend.data.series import Series
from telemend.data.timeline import SHORT_GAP, cadence_of, ticks, waits_of
from telemend.models.series.precedent import Precedent
from telemend.support.errors import InputError
from telemend.tasks.allowance import Allowance
from telemend.tasks.bands import compared
from telemend.tasks.calibration import Bar, logarithm
from telemend.tasks.detection import shared_out, verdict_frame
from telemend.tasks.fleet import Fleet
from telemend.tasks.streaming.backlog import Backlog
from telemend.tasks.streaming.engine import Engine, State, Verdicts, keys_of, numbered_rows, places_of, stacked
from telemend.tasks.streaming.hosts import Hosts
from telemend.tasks.streaming.scoring import Scoring
from telemend.tasks.streaming.slab import Arrays, Slab, packed, taken, unpacked
from telemend.tasks.streaming.trails import Trail, Trails

PAUSE = SHORT_GAP + 2  # steps of silence, after which no later row can change an entity's verdicts
FORGOTTEN = 1440  # steps of silence


class SeriesEngine(Engine):
    model: Precedent

    def __init__(self, detector: Any, settings: Any, ledger: Any, saved: State) -> None:
        super().__init__(detector, settings, ledger, saved)
        if not isinstance(self.model, Precedent):
            raise InputError(f"the model {self.model.name} cannot score a chunk at a time; use the default, or detect")
        self.codec, self.calibration = detector.codec_, detector.calibration_
        self.allowance = Allowance(self.budget, detector.patience)
        self.mark = sha256(self.calibration.quantiles.tobytes() + self.codec.scales.table.tobytes()).hexdigest()
        self.channels = repr([(name, self.codec.levels_of(name).to_list()) for name in self.codec.types])
        own = saved if saved.get("mark") == self.mark else {}
        self.backlog, self.hosts = Backlog(own.get("backlog", {})), Hosts(self.codec, own.get("hosts", {}))
        self.slab, self.fleet = Slab(own.get("slab")), Fleet(own["spells"]) if own else Fleet()
        self.trails = Trails(self.codec, self.calibration.reach, ledger, saved.get("trails", []))
        self.roles: dict[str, Any] = saved.get("roles", {})
        states: list[np.ndarray | None] = unpacked(own["bars"]).tolist() if own else []
        self.bars = [None if state is None else self._bar(host).restored(state) for host, state in enumerate(states)]
        if self.roles and not own:  # the rows that waited for another detector's verdict get this one's
            self.trails.hand_over(saved["channels"] == self.channels)
            earlier = Backlog(saved["backlog"])
            earlier.keep(np.flatnonzero(~earlier["done"]))
            self._take(Series(earlier.frame, **self.roles), earlier.lines, earlier["row"])

    def push(self, chunk: Series, first: int) -> Verdicts:
        self.codec.check_columns(chunk)
        exact, per_second = ticks(chunk)
        self.allowance.check(per_second and 86400 / self.codec.cadence.step)
        if chunk.time:
            self.clock.hear(exact / (per_second or 1))
        self.hosts["heard"].clip(max=self.clock.most, out=self.hosts["heard"])
        late = self._take(chunk, places_of(chunk), first + np.arange(len(chunk)))
        silence = self.clock.now - self.hosts["heard"] if self.settings.in_order else np.zeros(len(self.hosts))
        steps = np.where(self.hosts["admitted"], self.hosts["step"], self.codec.cadence.step)
        rows = self._decide(chunk, (silence > PAUSE * steps) & ~self.hosts["paused"])
        self._forget(self.hosts["paused"] & (silence > (self.settings.idle or FORGOTTEN * steps)))
        if len(late):
            keys, none = chunk.with_frame(chunk.frame[late]), np.full(len(late), np.nan)
            unjudged = verdict_frame(keys, none, none, pl.DataFrame({"none": none}))
            unjudged = unjudged.with_columns(pl.lit(None).alias(n) for n in ("score", "threshold", "leading_column"))
            rows = stacked(rows, numbered_rows(first + late, unjudged))
        return Verdicts(rows.sort("row"), late=len(late))

    def finish(self, blank: Series) -> Verdicts:
        return Verdicts(self._decide(blank, ~self.hosts["paused"]).sort("row"))

    def state(self) -> State:
        own = {name: getattr(self, name).state() for name in ("backlog", "hosts", "slab", "trails")}
        own |= {"bars": packed([bar and bar.state() for bar in self.bars]), "spells": self.fleet.spells}
        return super().state() | own | {"mark": self.mark, "channels": self.channels, "roles": self.roles}

    def _take(self, chunk: Series, lines: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Add rows to the backlog, and give those that are too late for it."""
        hosts, (exact, per_second), known = self.hosts, ticks(chunk), len(self.hosts)
        owners = hosts.numbers(keys_of(chunk))
        if len(hosts) > known:
            self.slab.grow(len(hosts) - known)
            self.bars += [None] * (len(hosts) - known)
        if chunk.time is None:
            counted = pl.DataFrame({"owner": owners}).select(pl.int_range(pl.len()).over("owner"))
            exact = hosts["rows"][owners] + counted.to_series().to_numpy()
        late = self.backlog.are_late(owners, exact)
        self.roles = {role: getattr(chunk, role) for role in (*Series.roles, "time_unit")}
        keys = (chunk.time, chunk.by, chunk.label)
        frame = chunk.frame.select(name for name in chunk.frame.columns if name in keys or name in self.codec.types)
        notes = taken({"owner": owners, "row": numbers, "tick": exact}, ~late)
        self.backlog.add(frame.filter(~late), lines.filter(~late), notes)
        hosts["rows"][:] += np.bincount(notes["owner"], minlength=len(hosts))
        hosts["heard"][notes["owner"]], hosts["paused"][notes["owner"]] = self.clock.latest, False
        if self.budget.per_second:
            self.fleet = self.fleet.with_rows(
                notes["owner"], notes["tick"] / (per_second or 1) / self.codec.cadence.step
            )
        return np.flatnonzero(late)

    def _admit(self, like: Series, ending: np.ndarray, per_second: float | None) -> None:
        """Settle the cadence of the entities that have rows enough, and whether training knew them."""
        hosts, codec, lag, cadences = self.hosts, self.codec, self.model.lookahead, []
        bounds, times = self.backlog.bounds(len(hosts)), self.backlog["tick" if like.time else "row"]
        second = np.partition(times[bounds[:-1]], 1)[1] if len(hosts) > 1 else np.inf
        second = self.whole.second if self.whole else second
        for host in np.flatnonzero(~hosts["admitted"] & (ending | (hosts["rows"] >= lag))).tolist():
            rows = slice(bounds[host], min(bounds[host] + lag, bounds[host + 1]))
            own = self.backlog["tick"][rows]
            cadences.append(cadence_of(waits_of(own[:-1], own[1:], per_second), bool(per_second), codec.cadence))
            hosts["admitted"][host], hosts["step"][host], hosts["regular"][host] = (
                True,
                cadences[-1].step,
                cadences[-1].regular,
            )
            if (home := codec.home_of(hosts.keys[host], like.by, second > times[rows][-1])) is not None:
                hosts["home"][host], hosts["known"][host] = home, True
                hosts["scale"][host], hosts["unsized"][host] = codec.scales.table[home, :, :2], False
                hosts["unsized"][host, codec.counted] = True
        codec.check_cadences(cadences)

    def _decide(self, like: Series, ending: np.ndarray) -> pl.DataFrame:
        """The verdicts that can be given now. The entities that are `ending` get all of theirs."""
        hosts, backlog, per_second = self.hosts, self.backlog, ticks(like.with_frame(like.frame.clear()))[1]
        self._admit(like, ending, per_second)
        backlog.place(like, hosts.arrays, per_second, self.calibration.reach)

        def patience(host: int) -> int:
            day = per_second and 86400 / hosts["step"][host]
            return self.allowance.patient_steps(day, self.calibration.steps[hosts["home"][host]])

        parts = list(
            Scoring(self.codec, self.model, backlog, hosts.arrays, self.slab).run(like, ending, per_second, patience)
        )
        width = self.codec.width
        none = {"index": np.zeros(0, int), "band": np.zeros((0, 3, width), np.float32)}
        parts.append(none | dict.fromkeys(("values", "cells"), np.zeros((0, width), np.float32)))
        found = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
        rows = self._judged(like, taken(found, np.argsort(found["index"], kind="stable")), per_second)
        hosts["paused"][ending] = True
        for host in np.flatnonzero(ending).tolist():
            self.trails.end(hosts.keys[host])
        self._tidy(per_second)
        return rows

    def _bar(self, host: int) -> Bar:
        return Bar(self.calibration, *(self.hosts[name][host].item() for name in ("home", "known", "patience")))

    def _judged(self, like: Series, found: Arrays, per_second: float | None) -> pl.DataFrame:
        index, hosts = found["index"], self.hosts
        owners, scores, series = (
            self.backlog["owner"][index],
            found["cells"].sum(axis=1),
            self.backlog.series(like, index),
        )
        fleet = Fleet(self.whole.spells) if self.whole and self.whole.spells is not None else self.fleet
        sizes = fleet.sizes(self._in_steps(index, per_second))
        shares = self.allowance.share(self.calibration, per_second and 86400 / hosts["step"][owners], sizes)
        logs, shares = (
            logarithm(np.where(np.isnan(found["values"]).all(axis=1), np.nan, scores)),
            np.broadcast_to(shares, len(index)),
        )
        levels, bounds = np.empty(len(index)), np.searchsorted(owners, np.arange(len(hosts) + 1)).tolist()
        for host in np.unique(owners).tolist():
            own, bar = slice(*bounds[host : host + 2]), self.bars[host] or self._bar(host)
            levels[own], self.bars[host] = bar.levels(logs[own], shares[own]), bar
        thresholds = np.exp(levels + self.calibration.rise(shares))
        blame = np.stack(shared_out(self.codec, series, found["cells"], slice(None), scores), axis=1)
        self.backlog["done"][index], alarms = True, scores > thresholds

        notes = {"score": scores.astype(float), "alarm": alarms.astype(np.int64), "blame": blame}
        notes |= {name: self.backlog[name][index] for name in ("row", "place")}
        running = hosts.numbers(pl.Series(list(self.trails.open), dtype=pl.String))
        for host in np.union1d(owners[alarms], running[np.isin(running, owners)]).tolist():
            own = slice(*bounds[host : host + 2])
            excerpt = compared(found["values"][own], found["band"][own].swapaxes(0, 1), *hosts["scale"][host].T)
            trail = Trail(excerpt | taken(notes, own), series.frame[own], self.backlog.lines[index[own]])
            self.trails.follow(hosts.keys[host], trail, like)
        blamed = pl.DataFrame(dict(zip(self.codec.spans, blame.T, strict=True)))
        return numbered_rows(notes["row"], verdict_frame(series, notes["score"], thresholds, blamed))

    def _in_steps(self, rows: np.ndarray, per_second: float | None) -> np.ndarray:
        return self.backlog["tick"][rows] / (per_second or 1) / self.codec.cadence.step

    def _tidy(self, per_second: float | None) -> None:
        backlog, owners = self.backlog, self.backlog["owner"]
        oldest = self._in_steps(np.flatnonzero(~backlog["done"]), per_second).min(
            initial=self.clock.now / self.codec.cadence.step
        )
        self.fleet = Fleet(self.fleet.spells[self.fleet.spells[:, 2] >= oldest - PAUSE])
        lasts = (backlog.bounds(len(self.hosts))[1:] - 1)[owners]
        final = (np.arange(len(owners)) >= lasts - 1) | (backlog["tick"] == backlog["tick"][lasts])
        final |= np.roll(backlog.leaps, -1)  # the rows that a wrong clock would come back to
        if not (kept := ~backlog["done"] | final | (backlog["slot"] >= self.hosts["fed"][owners])).all():
            backlog.keep(np.flatnonzero(kept))

    def _forget(self, gone: np.ndarray) -> None:
        if not gone.any():
            return
        numbers, spells = np.cumsum(~gone) - 1, self.fleet.spells
        self.backlog.keep(np.flatnonzero(~gone[self.backlog["owner"]]))
        self.backlog["owner"][:] = numbers[self.backlog["owner"]]
        spells = spells[~gone[spells[:, 0].astype(int)]]
        self.fleet = Fleet(np.c_[numbers[spells[:, 0].astype(int)], spells[:, 1:]])
        self.bars = [bar for bar, leaves in zip(self.bars, gone.tolist(), strict=True) if not leaves]
        self.hosts.keep(~gone)
        self.slab.keep(~gone)
