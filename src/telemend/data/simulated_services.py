"""Simulated logs, calls and metrics of a shop's ten services, with planted faults, for trying fusion out."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.support.errors import InputError, unknown

START = datetime(2026, 3, 2, tzinfo=UTC)
FAULTS = ("slow link", "leak", "silence", "errors", "slow service", "mismatch")
FAULT_MINUTES, SLOT_MINUTES, CYCLE_MINUTES, SAMPLES_A_MINUTE = 6, 12, 90, 3
REQUESTS, QUIET, BUSY = 160, 0.6, 1.4  # a minute at the gateway, and two ordinary multiples of that


class _Service(NamedTuple):
    milliseconds: float
    megabytes: float
    callees: dict[str, float]  # the chance that a request calls each


SERVICES = {
    "gateway": _Service(4, 300, {"auth": 0.5, "search": 0.3, "catalog": 0.45, "cart": 0.35, "checkout": 0.25}),
    "auth": _Service(9, 220, {}),
    "search": _Service(35, 1800, {"catalog": 0.6}),
    "cart": _Service(7, 380, {"stock": 0.5}),
    "checkout": _Service(18, 520, {"stock": 0.9, "payment": 0.95, "shipping": 0.8}),
    "catalog": _Service(12, 950, {"stock": 0.3}),
    "payment": _Service(60, 450, {}),
    "shipping": _Service(22, 340, {"mail": 0.8}),
    "stock": _Service(6, 700, {}),
    "mail": _Service(28, 160, {}),
}
_LINES = (  # a level, a message, and how often it comes for each request
    ("INFO", "handled request {} for the shop front", 0.6),
    ("INFO", "cache miss, loading entry {} from the store", 0.15),
    ("DEBUG", "connection pool has {} idle slots", 0.08),
    ("WARN", "retrying a query after {} ms", 0.01),
    ("INFO", "reloaded configuration version {}", 2e-4),
    ("WARN", "clock stepped by {} microseconds", 1e-4),
)
_FAILURE = ("ERROR", "could not complete transaction {}, rolling back")


def services(
    minutes: int = 240, faults: Sequence[str] = (), seed: int = 0, start: datetime = START
) -> tuple[dict[str, Shape], pl.DataFrame]:
    """The sources `logs`, `calls` and `metrics`, and each fault's kind, entity, start and end (exclusive).

    Each of the `faults`, named as in `FAULTS`, strikes one service for six minutes:

    - slow link: the way to it takes longer, which only its callers' durations show.
    - leak: its memory creeps up by 15%.
    - silence: its logs stop while it goes on serving.
    - errors: one request in eight fails, and half of those fail their caller too.
    - slow service: its own work takes twice as long.
    - mismatch: at a quiet time, its logs and metrics are those of a busy one.
    """
    for kind in set(faults) - set(FAULTS):
        raise unknown("fault", kind, FAULTS)
    if minutes < (fewest := max(1, SLOT_MINUTES * len(faults))):
        raise InputError(f"{minutes} minutes are too few for {len(faults)} fault(s); give at least {fewest}")
    shop = _Shop(minutes, faults, np.random.default_rng(seed))
    calls = pl.concat(shop.spans)
    logs, metrics = zip(*(shop.watch(name, calls.filter(service=name)) for name in SERVICES), strict=True)
    sources: dict[str, Shape] = {
        "logs": Events(stamped(pl.concat(logs), start), event="message", time="time", by="service"),
        "calls": Events(stamped(calls.drop("is_cause"), start), event="operation", time="time", by="service"),
        "metrics": Series(stamped(pl.concat(metrics), start), time="time", by="service"),
    }
    spells = [(kind, name, 60 * first, 60 * (first + FAULT_MINUTES)) for kind, name, first in shop.faults]
    return sources, truth_of(spells, start)


def stamped(frame: pl.DataFrame, start: datetime) -> pl.DataFrame:
    """In order of `time`, which turns from seconds after `start` into a time stamp."""
    return frame.sort("time", maintain_order=True).with_columns(_moment("time", start))


def truth_of(spells: list[tuple[str, str, int, int]], start: datetime) -> pl.DataFrame:
    schema = pl.Schema({"kind": pl.String, "entity": pl.String, "start": pl.Int64, "end": pl.Int64})
    return pl.DataFrame(spells, schema, orient="row").with_columns(_moment("start", start), _moment("end", start))


def _moment(name: str, start: datetime) -> pl.Expr:
    """Without a zone and in UTC, as the times of a fused table are."""
    naive = start.replace(tzinfo=None) - (start.utcoffset() or timedelta())
    return (naive + pl.duration(microseconds=(pl.col(name) * 1e6).cast(pl.Int64))).alias(name)


class _Shop:
    """Times are in seconds from the start."""

    def __init__(self, minutes: int, kinds: Sequence[str], rng: np.random.Generator) -> None:
        self.minutes, self.rng, self.spans = minutes, rng, list[pl.DataFrame]()
        slot, clock = minutes // max(len(kinds), 1), np.arange(minutes)
        self.faults = [
            (kind, str(rng.choice(list(SERVICES)[1:])), slot * place + int(rng.integers(3, slot - FAULT_MINUTES - 2)))
            for place, kind in enumerate(kinds)
        ]
        self.load = (1 + 0.5 * np.sin(2 * np.pi * (clock / CYCLE_MINUTES + rng.random()))) * self._drift(0.06)
        for kind, _, first in self.faults:
            if kind == "mismatch":
                away = (np.abs(clock - first - FAULT_MINUTES / 2) - FAULT_MINUTES / 2).clip(0)
                self.load = np.minimum(self.load, QUIET + 0.06 * away)
        self.habits = {name: self._drift(0.08) for name in SERVICES}
        self.paces = {name: self._drift(0.05) * self._spikes(1.5) * (0.9 + 0.1 * self.load) for name in SERVICES}
        self._serve("gateway", None, self._times(rng.poisson(REQUESTS * self.load)))

    def _drift(self, spread: float) -> np.ndarray:
        """A factor for each minute that wanders about 1."""
        kernel = 0.8 ** np.arange(20)
        noise = np.convolve(self.rng.normal(size=self.minutes + len(kernel) - 1), kernel, "valid")
        return np.exp(spread * noise / np.linalg.norm(kernel))

    def _spikes(self, factor: float) -> np.ndarray:
        """Harmless, in one minute of 200."""
        return np.where(self.rng.random(self.minutes) < 0.005, factor, 1)

    def _times(self, counts: np.ndarray) -> np.ndarray:
        return 60 * (np.repeat(np.arange(self.minutes), counts) + self.rng.random(counts.sum()))

    def _minute(self, times: np.ndarray) -> np.ndarray:
        return (times // 60).astype(int).clip(max=self.minutes - 1)

    def _progress(self, kind: str, name: str) -> np.ndarray:
        """For each minute, how far such a fault has gone, up to 1; 0 outside it."""
        progress = np.zeros(self.minutes)
        for own, entity, first in self.faults:
            if (own, entity) == (kind, name):
                progress[first : first + FAULT_MINUTES] = np.arange(1, FAULT_MINUTES + 1) / FAULT_MINUTES
        return progress

    def _during(self, kind: str, name: str) -> np.ndarray:
        return self._progress(kind, name) > 0

    def _serve(self, name: str, caller: str | None, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """When each of these requests ends, and whether it failed."""
        rng, service, minute, count = self.rng, SERVICES[name], self._minute(starts), len(starts)
        pace = self.paces[name] * (1 + self._during("slow service", name))
        work = service.milliseconds / 1000 * pace[minute] * rng.lognormal(0, 0.45, count)
        work *= np.where(rng.random(count) < 0.004, 6, 1)  # a pause to collect garbage
        is_cause = rng.random(count) < np.where(self._during("errors", name), 0.125, 0.004)[minute]
        clock, failed = starts + work / 2, is_cause.copy()
        for callee, chance in service.callees.items():
            asked = np.flatnonzero(rng.random(count) < chance * self.habits[callee][minute])
            way = np.where(self._during("slow link", callee), 0.03, 0.0005)[minute[asked]]
            there, back = way * rng.lognormal(0, 0.3, (2, len(asked)))
            ends, broke = self._serve(callee, name, clock[asked] + there)
            clock[asked] = ends + back
            failed[asked] |= broke & (rng.random(len(asked)) < 0.5)
        ends = clock + work / 2
        spans = pl.DataFrame({"time": starts, "is_cause": is_cause}).with_columns(
            service=pl.lit(name),
            operation=pl.Series(np.where(rng.random(count) < 0.7, "read", "write"), dtype=pl.String),
            caller=pl.lit(caller, pl.String),
            duration_ms=(1000 * (ends - starts)).round(3),
            status=pl.Series(np.where(failed, "error", "ok"), dtype=pl.String),
        )
        self.spans.append(spans.filter(pl.col("time") < 60 * self.minutes))
        return ends, failed

    def watch(self, name: str, spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The logs and metrics of the service that has these spans."""
        times = spans["time"].to_numpy()
        served = np.bincount(self._minute(times), minlength=self.minutes)
        usual = max(served.sum(), 1) / self.load.sum()
        work = np.where(self._during("mismatch", name), self.rng.poisson(BUSY * usual, self.minutes), served)
        logs = pl.concat(self._lines(name, work, times[spans["is_cause"].to_numpy()]))
        is_heard = ~self._during("silence", name)[self._minute(logs["time"].to_numpy())]
        return logs.filter(is_heard), self._metrics(name, work, usual)

    def _lines(self, name: str, work: np.ndarray, failures: np.ndarray) -> Iterator[pl.DataFrame]:
        kinds = [(level, text, self._times(self.rng.binomial(work, chance))) for level, text, chance in _LINES]
        for level, text, times in [*kinds, (*_FAILURE, failures)]:
            frame = pl.DataFrame({"time": times, "number": self.rng.integers(2, 5000, len(times))})
            yield frame.select("time", service=pl.lit(name), level=pl.lit(level), message=pl.format(text, "number"))

    def _metrics(self, name: str, work: np.ndarray, usual: float) -> pl.DataFrame:
        def sampled(level: np.ndarray, noise: float) -> np.ndarray:
            values = np.repeat(level, SAMPLES_A_MINUTE)
            return (values * self.rng.lognormal(0, noise, len(values))).round(2)

        service = SERVICES[name]
        cpu = (3 + 0.8 * np.sqrt(service.milliseconds * usual) * work / usual) * self._drift(0.04) * self._spikes(1.4)
        memory = service.megabytes * (0.98 + 0.02 * work / usual) * self._drift(0.015)
        columns = {
            "time": np.arange(self.minutes * SAMPLES_A_MINUTE) * 60 / SAMPLES_A_MINUTE,
            "service": name,
            "cpu_percent": sampled(cpu, 0.08).clip(max=100),
            "memory_mb": sampled(memory * (1 + 0.15 * self._progress("leak", name)), 0.01),
            "network_kb": sampled((20 + 4 * work) * self._spikes(2), 0.15),
        }
        return pl.DataFrame(columns)
