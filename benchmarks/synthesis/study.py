"""The study of Janecek, Darvishi and Ezzati-Jivan: each generator's quality on ADFA-LD and HDFS, and its utility.

    python benchmarks/synthesis/study.py DATA CACHE [quality] [utility] [scarce] [--models auto vine ...]

DATA holds sessions/ADFA-LD.tar.xz and sessions/hdfs_v1.parquet. Samples are kept in the folder CACHE, so a run can be
resumed; empty it after a generator changes.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import telemend as tm
from telemend.data.labels import anomalous
from telemend.evaluate import splitting
from telemend.evaluate.quality import quality
from telemend.evaluate.utility import utility

MODELS = ["vine", "genetic", "ctgan", "tvae", "transformer", "hvae", "cvae", "auto"]
SAMPLE, MOST_TAUGHT, SCARCE = 2000, 1000, 30
CLASSIFIERS = {"weak network": MLPClassifier((32,), max_iter=5), "random forest": RandomForestClassifier()}
PUBLISHED = {
    "Original": (88.1, 58.6),
    "Random": (94.7, 78.0),
    "RUS": (78.9, 52.5),
    "ROS": (93.1, 76.9),
    "SMOTE": (94.1, 78.5),
    "vine": (94.3, 80.0),
    "genetic": (95.6, 82.4),
    "ctgan": (93.2, 75.9),
    "tvae": (94.8, 79.5),
    "transformer": (92.5, 75.3),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("cache", type=Path)
parser.add_argument("parts", nargs="*", default=["quality", "utility", "scarce"])
parser.add_argument("--models", nargs="+", default=MODELS)
parser.add_argument("--seeds", type=int, default=3)
given = parser.parse_args()


def kept(name: str, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    if not (path := given.cache / f"{name}.parquet").exists():
        tm.write(make(), path)
    return pl.read_parquet(path)


@cache
def vectors(name: str) -> tm.Table:
    """One row a session, with a `label` that is 1 for the anomalous ones."""
    return tm.Table(frame := kept(name, partial(counted, name)), types=counts_in(frame))


def counted(name: str) -> pl.DataFrame:
    path = given.data / "sessions" / {"ADFA-LD": "ADFA-LD.tar.xz", "HDFS": "hdfs_v1.parquet"}[name]
    table = tm.vectors(tm.read(path))
    return table.frame[table.features].with_columns(label=anomalous(table.frame[table.label]).astype(int))


def counts_in(frame: pl.DataFrame) -> dict[str, str]:
    return {name: "count" for name in frame.columns if name != "label"}


def sample(case: str, model: str, seed: int, train: pl.DataFrame, rows: int) -> tuple[pl.DataFrame, float]:
    """The rows, and the CPU seconds that fitting and drawing them took."""

    def make() -> pl.DataFrame:
        began = time.process_time()
        made = tm.Synthesizer(model, seed=seed).fit(tm.Table(train, types=counts_in(train))).sample(rows)
        return made.frame.with_columns(seconds=time.process_time() - began)

    frame = kept(f"{case}-{model}-{seed}", make)
    return frame.drop("seconds"), frame["seconds"][0]


def nudged(train: pl.DataFrame) -> pl.DataFrame:
    """A cheat: training rows, each with one count raised by 1."""
    rng = np.random.default_rng(0)
    rows = rng.choice(train.to_numpy(), SAMPLE)
    rows[np.arange(SAMPLE), rng.choice(np.flatnonzero(rows.any(axis=0)), SAMPLE)] += 1
    return pl.DataFrame(rows, train.schema, orient="row")


def judged(train: pl.DataFrame, unseen: pl.DataFrame, made: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(quality(train, unseen, made[:SAMPLE], counts_in(train)))


def show(title: str, rows: list[dict]) -> None:
    print(f"\n{title}\n\n| {' | '.join(rows[0])} |\n{'|---' * len(rows[0])}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def qualities(name: str, label: int) -> None:
    table = vectors(name)
    sides = (table.frame[rows] for rows in splitting.split(splitting.strata(table), 0))
    train, unseen = (side.filter(label=label).drop("label") for side in sides)
    share = min(MOST_TAUGHT / len(train), 1)
    train, unseen = (side.sample(round(share * len(side)), seed=0) if share < 1 else side for side in (train, unseen))
    rows, case = [], f"{name}-{label}"
    for model in [*given.models, "nudge"]:
        made, seconds = (nudged(train), 0) if model == "nudge" else sample(case, model, 0, train, 2 * SAMPLE)
        judge = partial(judged, train, unseen, made)
        figures = kept(f"{case}-{model}-quality", judge).filter(pl.col("measure") != "rank_pcd").rows()
        if not rows:
            rows.append({"": "real rows"} | {own: f"{real:.3f}" for own, _, real, _ in figures} | {"CPU s": ""})
        cells = {own: f"{value:.3f}" + " !" * (verdict != "ok") for own, value, _, verdict in figures}
        rows.append({"": f"`{model}`"} | cells | {"CPU s": f"{seconds:.1f}"})
    show(f"{name}, {('normal', 'anomalous')[label]}: {len(train):,} training and {len(unseen):,} unseen rows", rows)


def attacks(model: str, train: tm.Table, seed: int) -> pl.DataFrame:
    """As in the study, a generator learns from one class alone."""
    real = train.frame.filter(label=1)
    made, _ = sample("ADFA-LD-1", model, seed, real.drop("label"), 2 * SAMPLE)
    return made[: len(train) - 2 * len(real)].with_columns(label=pl.lit(1, pl.Int64))


def augmented(train: tm.Table, seed: int) -> pl.DataFrame:
    return tm.augment(train, seed=seed).frame[len(train) :]


def utilities(scarce: bool) -> None:
    table = vectors("ADFA-LD")
    labels, splits = table.frame["label"].to_numpy(), {}
    for seed in range(given.seeds):
        taught, held = splitting.split(splitting.strata(table), seed)
        few = splitting.taking(labels[taught], np.array([len(taught), SCARCE]), seed)
        splits[seed] = taught[few] if scarce else taught, held
    makers = {"augment": augmented} if scarce else {model: partial(attacks, model) for model in given.models}
    for name in list(CLASSIFIERS)[scarce:]:
        found, rows = utility(table, makers, CLASSIFIERS[name], splits), []
        for own in found.frame.to_dicts():
            published = " / ".join(map(str, PUBLISHED.get(own["method"], ())))
            row = {"": own["method"]} | ({} if scarce else {"Published": published})
            row |= {key: f"{100 * own[key]:.1f} ± {100 * own[f'{key}_sd']:.1f}" for key in ("accuracy", "f1", "auc_pr")}
            rows.append(
                row | {"gain": f"{100 * own['gain']:+.1f} ± {100 * own['margin']:.1f}", "verdict": own["verdict"]}
            )
        show(f"ADFA-LD, {name}" + f", {SCARCE} attacks" * scarce + f", {given.seeds} seeds", rows)
        print("", *(f"{model}: {verdict}" for model, verdict in found.verdicts.items()), sep="\n", flush=True)


given.cache.mkdir(parents=True, exist_ok=True)
if "quality" in given.parts:
    for case in (("ADFA-LD", 1), ("ADFA-LD", 0), ("HDFS", 1), ("HDFS", 0)):
        qualities(*case)
for part in ("utility", "scarce"):
    if part in given.parts:
        utilities(scarce=part == "scarce")
