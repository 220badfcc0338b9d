"""From a backlog of rows to their scores. Entities that are equally far along are scored side by side."""

from collections.abc import Callable, Iterator

import numpy as np

from telemend.data import counters
from telemend.data.carry import Carry
from telemend.data.codec import Codec, settling
from telemend.data.scales import Scale, standardized, woken
from telemend.data.series import Series
from telemend.data.timeline import SHORT_GAP, Stream
from telemend.models.series.matching import BATCH
from telemend.models.series.precedent import MOST_CELLS, Cohort, Precedent
from telemend.tasks.bands import edged
from telemend.tasks.streaming.backlog import UNPLACED, Backlog
from telemend.tasks.streaming.slab import Arrays, Slab


class Scoring:
    """One pass over the backlog. It moves `hosts` and `slab` on, by every whole block that has come."""

    def __init__(self, codec: Codec, model: Precedent, backlog: Backlog, hosts: Arrays, slab: Slab) -> None:
        self.codec, self.model, self.backlog, self.hosts, self.slab = codec, model, backlog, hosts, slab
        self.keys = backlog["owner"] * (UNPLACED + 1) + backlog["slot"]
        self.lengths = backlog["slot"][backlog.bounds(len(hosts["fed"]))[1:] - 1] + 1

    def run(
        self, like: Series, ending: np.ndarray, per_second: float | None, patience: Callable[[int], int]
    ) -> Iterator[Arrays]:
        """Rows' `index` in the backlog, their `values`, `cells` and `band`.

        The entities that are `ending` get all their scores, as if no row followed. That is done on a copy of their
        state, so that they can still go on.
        """
        hosts, backlog, block, lag = self.hosts, self.backlog, self.model.block, self.model.lookahead
        due = hosts["admitted"] & (ending | (self.lengths - hosts["fed"] >= np.where(hosts["fed"], block, lag)))
        rows = np.flatnonzero(due[backlog["owner"]] & (backlog["slot"] >= hosts["fed"][backlog["owner"]]))
        order = np.arange(len(rows))
        alone = Stream(None, order, order, order, order, self.codec.cadence)
        self._raw = np.full((len(rows) + 1, self.codec.width), np.nan)  # the last row stands for a missing step
        for index, column in self.codec.channels(backlog.series(like, rows), alone):
            self._raw[:-1, index] = column
        self._ranks = np.full(len(self.keys), -1)
        self._ranks[rows], self._per_second = order, per_second or 1
        due &= self._settled(rows, ending)
        for host in np.flatnonzero(due & (hosts["fed"] == 0)).tolist():
            hosts["patience"][host] = patience(host)
        counts = (self.lengths - hosts["fed"]) // block * due
        yield from self._advanced(np.where((hosts["fed"] == 0) & (counts * block < lag), 0, counts), True)
        yield from self._advanced(-((hosts["fed"] - self.lengths - lag) // block) * (due & ending), False)

    def _settled(self, rows: np.ndarray, ending: np.ndarray) -> np.ndarray:
        """Size up the channels that have begun. Whether each entity has none that must wait for more steps."""
        hosts, lag, owners = self.hosts, self.model.lookahead, self.backlog["owner"][rows]
        begun = ~np.isnan(self._raw[:-1]) & hosts["unsized"][owners]
        (at, channels), firsts = np.nonzero(begun), np.full(hosts["unsized"].shape, UNPLACED)
        np.minimum.at(firsts, (owners[at], channels), self.backlog["slot"][rows[at]])
        begun = firsts < UNPLACED
        ready = ending | ~(begun & (firsts + settling(lag) > self.lengths[:, None])).any(axis=1)
        homeless = np.isin(np.arange(len(ready)), owners) & (hosts["home"] < 0)
        for host in np.flatnonzero(ready & (begun.any(axis=1) | homeless)).tolist():
            last = firsts[host, begun[host]].max(initial=hosts["fed"][host]) + settling(lag)
            raw, clock, *_ = (own[:, 0] for own in self._steps(np.array([host]), last - hosts["fed"][host]))
            self._size_up(host, raw, clock, np.flatnonzero(begun[host]).tolist())
        return ready

    def _size_up(self, host: int, raw: np.ndarray, clock: np.ndarray, channels: list[int]) -> None:
        hosts, codec, lag = self.hosts, self.codec, self.model.lookahead
        samples: list[Scale] = []
        if hosts["home"][host] < 0:
            hosts["home"][host], samples = codec.sized_up(enumerate(raw.T), clock, lag)
            hosts["scale"][host] = codec.scales.table[hosts["home"][host], :, :2]
        for index in channels:
            if index in codec.counted:
                hosts["pace"][host, codec.counted.index(index)] = counters.pace(raw[:, index], lag)
            if not hosts["known"][host]:
                sample = samples[index] if samples else codec.sample(index, raw[:, index], clock, None, lag)
                hosts["scale"][host, index] = codec.scales.of(hosts["home"][host], index, raw[:0, index], sample)[:2]
        hosts["unsized"][host, channels] = False

    def _advanced(self, counts: np.ndarray, lasting: bool) -> Iterator[Arrays]:
        hosts, block, width = self.hosts, self.model.block, self.codec.width
        chosen = np.flatnonzero(counts)
        done = hosts["fed"][chosen] // block
        kinds = counts[chosen] * (BATCH + 1) + np.where(done, done % BATCH, BATCH)
        for kind in np.unique(kinds).tolist():
            group, steps, lag = chosen[kinds == kind], kind // (BATCH + 1) * block, self.model.lookahead
            size = max(MOST_CELLS // width // block, 2 * BATCH) * block
            most = max(MOST_CELLS // width // (min(steps, size) + lag), 1)
            for some in np.array_split(group, -(-len(group) // most)):
                fed = hosts["fed"][some]
                carry = self.slab.take(some) if fed[0] else Carry()
                for start in range(0, steps, size):
                    yield self._scored(some, carry, min(size, steps - start))
                if lasting:
                    self.slab.put(some, carry, len(counts))
                else:
                    hosts["fed"][some] = fed

    def _steps(self, some: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """Their next steps, as steps by entities: the values, the clock, whether each is inside the data, the slot."""
        backlog, slots = self.backlog, self.hosts["fed"][some, None] + np.arange(count)
        following = np.searchsorted(self.keys, some[:, None] * (UNPLACED + 1) + slots).clip(max=len(self.keys) - 1).T
        slots, within = slots.T, self.lengths[some] > slots.T
        short, room = backlog["slot"][following] - slots, backlog["room"][following]
        clock = backlog["tick"][following] / self._per_second / self.hosts["step"][some]
        clock -= backlog["wait"][following] * short / (room + 1.0)
        raw = self._raw[np.where(within & (short == 0), self._ranks[following], -1)]
        return raw, np.where(within, clock, np.nan), within & ((short == 0) | (room < SHORT_GAP)), slots

    def _scored(self, some: np.ndarray, carry: Carry, count: int) -> Arrays:
        hosts, codec, block, lag = self.hosts, self.codec, self.model.block, self.model.lookahead
        (raw, clock, inside, slots), fed = self._steps(some, count), hosts["fed"][some]
        home, known, (center, spread) = hosts["home"][some], hosts["known"][some], hosts["scale"][some].T.swapaxes(1, 2)
        if counted := codec.counted:
            lowest = np.where(known[:, None], codec.extents[home, :, 0], np.nan)
            when = clock[..., None], slots[..., None]
            raw[..., counted] = counters.next_rates(raw[..., counted], *when, lowest, hosts["pace"][some], carry)
        hosts["scale"][some, :, 1] = spread = woken(raw, center, spread)
        values = standardized(raw, center, spread).astype(np.float32)
        cohort = Cohort(home, known, hosts["patience"][some], fed // block)
        cells, band = self.model.advance(cohort, carry, values, clock, inside)
        hosts["fed"][some] += count

        edges = np.clip([fed - lag, fed - lag + count], 0, None) + some * (UNPLACED + 1)
        starts, stops = np.searchsorted(self.keys, edges)
        column = np.arange(len(some)).repeat(stops - starts)
        index = np.arange(len(column)) + (stops - (stops - starts).cumsum())[column]
        column, index = column[~self.backlog["done"][index]], index[~self.backlog["done"][index]]
        step = self.backlog["slot"][index] - fed[column] + lag
        values, band = carry.joined("scored", values, lag)[step, column], band[step // block, column]
        band = edged(*band.swapaxes(0, 1)).swapaxes(0, 1)
        return {"index": index, "values": values, "cells": cells[step, column], "band": band}
