"""The cases of accuracy.py: raw sources to learn from and to score, and how the scores are judged."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import telemend as tm
from telemend.data.shape import Shape
from telemend.data.simulated_accounts import accounts
from telemend.data.simulated_services import FAULTS, START, services

SENSORS = {"network": "S", "host": "W", "logs": "A"}  # how the codes of Suricata, Wazuh and AMiner start
SEEDS = (100, 101)
REPEATS, SLOT_MINUTES, WEEKS = 5, 30, 10  # for each seed: faults of each kind, the time for each, and misuses

Sources = Mapping[str, Shape]
Judge = Callable[[pl.DataFrame], dict[str, float]]  # of a frame with time, entity, score and alarm


@dataclass
class Case:
    train: Sources
    tests: list[tuple[Sources, Judge]]
    options: dict = field(default_factory=dict)
    _tables: dict = field(default_factory=dict)

    def fused(self, sources: Sources, names: tuple[str, ...]) -> tm.Table:
        """Fused once, for all models."""
        if (key := (id(sources), names)) not in self._tables:
            self._tables[key] = tm.fuse({name: sources[name] for name in names}, **self.options)
        return self._tables[key]


def ait(data: Path) -> Iterator[Case]:
    """Learn from the benign alerts of two days, and find the minutes with attack steps in the rest."""

    def sensors(alerts: pl.DataFrame) -> Sources:
        parts = {name: alerts.filter(pl.col("short").str.starts_with(code)) for name, code in SENSORS.items()}
        return {name: tm.Events(part["time", "short"], event="short", time="time") for name, part in parts.items()}

    def judge(truth: pl.DataFrame, scored: pl.DataFrame) -> dict[str, float]:
        scores = truth.join(scored, "time", how="left", maintain_order="left")["score"].fill_null(scored["score"].min())
        return {"AUC-PR": average_precision_score(truth["attack"], scores)}

    for path in sorted((data / "tables/ait_alerts").glob("*.parquet")):
        # This one attack runs from the first minute on, so no day would be free of it.
        alerts = pl.read_parquet(path).filter(pl.col("event_label") != "dnsteal")
        alerts = alerts.with_columns(
            pl.from_epoch("time", "s").cast(pl.Datetime("us")), attack=pl.col("event_label") != "-"
        )
        minute = pl.col("time").dt.truncate("1m")
        is_early = minute < minute.min() + timedelta(days=2)
        train, test = alerts.filter(is_early, attack=False), alerts.filter(~is_early)
        yield Case(sensors(train), [(sensors(test), partial(judge, test.group_by(minute).agg(pl.any("attack"))))])


def trainticket(data: Path) -> Iterator[Case]:
    """Learn from the whole day, faults and all, and rank the pods in the three minutes from each fault."""
    folder = data / "tables/trainticket"

    def read(name: str, unit: str) -> pl.DataFrame:
        frame = pl.read_parquet(folder / f"{name}.parquet").rename({f"time_{unit}": "time"})
        return frame.with_columns(pl.from_epoch("time", unit))

    def judge(scored: pl.DataFrame) -> dict[str, float]:
        faults = pl.read_csv(folder / "faults.csv")
        starts = pl.from_epoch(faults[:, 0], "s").dt.truncate("1m")
        ranks = np.array(
            [_rank(scored, pod, at, at + timedelta(minutes=3)) for at, pod in zip(starts, faults[:, 1], strict=True)]
        )
        return {"pod first": np.mean(ranks == 1), "in the top three": np.mean(ranks <= 3)}

    sources = {
        "logs": tm.Events(read("logs", "ms"), event="message", time="time", by="pod"),
        "calls": tm.Events(read("spans", "ms").drop("trace"), event="operation", time="time", by="pod"),
        "metrics": tm.Series(read("metrics", "s"), time="time", by="pod"),
    }
    yield Case(sources, [(sources, judge)])


def shop(_: Path) -> Iterator[Case]:
    """Learn from six sound hours, and rank the ten services during each fault of the next day."""

    def judge(truth: pl.DataFrame, scored: pl.DataFrame) -> dict[str, float]:
        figures = {}
        for kind in FAULTS:
            faults = truth.filter(kind=kind).drop("kind").rows()
            figures[f"{kind} first"] = np.mean([_rank(scored, *fault) == 1 for fault in faults])
            figures[f"{kind} alarmed"] = np.mean([scored.filter(_struck(*fault))["alarm"].any() for fault in faults])
        is_troubled = pl.any_horizontal(_during(*spell) for spell in truth["start", "end"].rows())
        return figures | {"sound windows alarmed": scored.filter(~is_troubled)["alarm"].mean()}

    for seed in SEEDS:
        kinds = np.random.default_rng(seed).permutation(FAULTS * REPEATS).tolist()
        sources, truth = services(SLOT_MINUTES * len(kinds), kinds, seed + 1000, START + timedelta(days=1))
        yield Case(services(360, seed=seed)[0], [(sources, partial(judge, truth))])


def lone(_: Path) -> Iterator[Case]:
    """The shop's mismatch for one service at a time, which has no peers to show how busy it should be."""

    def judge(truth: pl.DataFrame, scored: pl.DataFrame) -> dict[str, float]:
        spells = [_during(*spell) for spell in truth["start", "end"].rows()]
        return {
            "mismatch alarmed": np.mean([scored.filter(spell)["alarm"].any() for spell in spells]),
            "sound windows alarmed": scored.filter(~pl.any_horizontal(spells))["alarm"].mean(),
        }

    def only(name: str, sources: Sources) -> Sources:
        return {source: data.with_frame(data.frame.filter(service=name)) for source, data in sources.items()}

    for seed in SEEDS:
        train, (test, truth) = services(720, seed=seed)[0], services(1800, ["mismatch"] * 45, seed + 1000)
        for name in ("auth", "catalog", "payment"):
            yield Case(only(name, train), [(only(name, test), partial(judge, truth.filter(entity=name)))])


def office(_: Path) -> Iterator[Case]:
    """Learn from two sound weeks. In each later week, the misuse competes with every hour of every user."""

    def judge(truth: pl.DataFrame, scored: pl.DataFrame) -> dict[str, float]:
        struck = _struck(*truth.drop("kind").row(0))
        own, others = scored.filter(struck), scored.filter(~struck)
        rivals = (others["score"] >= own["score"].max()).sum() if len(own) else np.inf
        figures = {"first in its week": rivals == 0, "in the top three": rivals < 3, "alarmed": own["alarm"].any()}
        return figures | {"sound windows alarmed": others["alarm"].mean()}

    for seed in SEEDS:
        train, _, aliases = accounts(14, seed=seed)
        weeks = [
            accounts(7, True, seed + 1000 * (week + 1), START + timedelta(weeks=2 + week)) for week in range(WEEKS)
        ]
        tests = [(sources, partial(judge, truth)) for sources, truth, _ in weeks]
        yield Case(train, tests, {"every": "1h", "entities": aliases})


def _during(start: object, end: object) -> pl.Expr:
    return pl.col("time").is_between(start, end, "left")


def _struck(entity: str, start: object, end: object) -> pl.Expr:
    return (pl.col("entity") == entity) & _during(start, end)


def _rank(scored: pl.DataFrame, entity: str, start: object, end: object) -> float:
    """The entity's place by highest score. A tie counts against it."""
    peaks = dict(scored.filter(_during(start, end)).group_by("entity").agg(pl.max("score")).rows())
    return sum(peak >= peaks[entity] for peak in peaks.values()) if entity in peaks else np.inf


SETS = {"ait": ait, "trainticket": trainticket, "shop": shop, "lone": lone, "office": office}
