"""Detection on Events, beside simple baselines.

    python benchmarks/sessions_detect.py sessions ADFA-LD.tar.xz hdfs_v1.parquet
    python benchmarks/sessions_detect.py lines BGL_2k.log
    python benchmarks/sessions_detect.py traces TRACE.parquet ...
    python benchmarks/sessions_detect.py scale 1000000 10000000

`sessions` learns from a quarter of the normal sessions, from the test sessions themselves, and from ADFA-LD's training
folder. `lines` learns from the normal lines of a labelled log's first half, and again from
the whole log. `traces` (columns ts_ns, cpu, tid and event) learns from four fifths of a trace, and plants faults in
the rest: once its last fifth, and once every fifth stretch.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest

import telemend as tm
from telemend.data.simulated_trace import server_trace
from telemend.measures.detection import auc_pr, auroc

MODELS = ("routine", "context")
FAULTS = ("inserted", "dropped", "shuffled", "stalled")
EVERY, WIDTH = 500, 6  # events between planted faults, and events in which an alarm finds one


def unseen_grams(train: tm.Events, test: tm.Events, length: int) -> np.ndarray:
    """Whether each event ends a run that training lacks."""

    def grams(events: tm.Events) -> pl.Series:
        run = pl.struct(pl.col(events.event).shift(back).over(events.by).alias(str(back)) for back in range(length))
        return events.frame.select(run.hash()).to_series()

    return ~grams(test).is_in(grams(train).implode()).to_numpy()


def baselines(train: tm.Events, test: tm.Events) -> Iterator[tuple[str, np.ndarray]]:
    """A score for each test session, in the order of their numbers."""
    owners = [own.frame["id"].rank("dense").to_numpy().astype(int) - 1 for own in (train, test)]
    for length in (1, 3, 6) if train is not test else ():
        yield (
            f"unseen {length}-grams",
            np.bincount(owners[1], unseen_grams(train, test, length)) / np.bincount(owners[1]),
        )
    kinds = max(own.frame["event"].max() for own in (train, test)) + 1
    known, counts = (
        np.log1p(np.bincount(rows * kinds + own.frame["event"], minlength=(rows.max() + 1) * kinds)).reshape(-1, kinds)
        for rows, own in zip(owners, (train, test), strict=True)
    )
    pca = PCA(0.95).fit(known)
    yield "PCA", np.square(counts - pca.inverse_transform(pca.transform(counts))).sum(axis=1)
    yield "IsolationForest", -IsolationForest(random_state=0).fit(known).score_samples(counts)


def sessions(path: str) -> Iterator[dict]:
    events = tm.read(path)
    frame = events.frame.with_columns(id=pl.col(events.by).rank("dense"), event=pl.col(events.event).cast(pl.Int64))
    frame = frame.filter("natural") if "natural" in frame.columns else frame
    quarter = (frame["label"] == 0).to_numpy() & (np.random.default_rng(0).random(len(events))[frame["id"]] < 0.25)
    splits = {"normal": (quarter, ~quarter), "itself": (~quarter, ~quarter)}
    if (folder := events.origin.lines["file"].cast(pl.String).str.contains("Training").to_numpy()).any():
        splits["training folder"] = folder, ~folder
    for name, masks in splits.items():
        train, test = (tm.Events(frame.filter(rows).select("id", "event"), by="id") for rows in masks)
        train = test if name == "itself" else train
        truth = frame.filter(masks[1]).group_by("id").agg(pl.max("label")).sort("id")["label"].to_numpy() == 1
        row = {"data": Path(path).name, "learned from": name}
        for model in MODELS:
            began = time.process_time()
            verdicts = tm.Detector(model).fit(train).detect(test).per_entity.sort("id")
            figures = _figures(verdicts["score"].to_numpy(), truth, verdicts["alarm"].to_numpy())
            yield row | {"scores": model} | figures | {"seconds": time.process_time() - began}
        for model, scores in baselines(train, test):
            yield row | {"scores": model} | _figures(scores, truth)


def lines(path: str) -> Iterator[dict]:
    log = tm.read(path)
    truth, half = log.frame["label"].to_numpy() == 1, len(log) // 2
    log = tm.Events(log.frame.drop("label", "alert", strict=False), event=log.event, time=log.time)
    for name, taught, first in (("normal", np.flatnonzero(~truth[:half]), half), ("itself", np.arange(len(log)), 0)):
        detector, test = tm.Detector().fit(log.take(taught)), log.take(np.arange(first, len(log)))
        found, row = detector.detect(test), {"data": Path(path).name, "learned from": name}
        yield row | {"scores": "routine"} | _figures(found.scores, truth[first:], found.alarms)
        codes = detector.watcher_.vocabulary.codes(log.frame[log.event])
        counts = np.bincount(codes[taught], minlength=codes.max() + 1)
        yield row | {"scores": "rare templates"} | _figures(-counts[codes[first:]], truth[first:])


def planted(trace: tm.Events, rng: np.random.Generator) -> tuple[tm.Events, np.ndarray]:
    """The faults take turns in each stream. Also gives the rows in which each may be found."""
    frame = trace.frame.sort(trace.by, maintain_order=True)
    streams, times = frame[trace.by].to_numpy(), frame["ts_ns"].to_numpy()
    places = np.arange(EVERY // 2, len(frame) - EVERY, EVERY)
    places = places[streams[places - 1] == streams[places + 2 * WIDTH]]
    rows, copies, stalls = np.arange(len(frame)), np.ones(len(frame), int), np.zeros(len(frame), np.int64)
    inserted, dropped, shuffled, stalled = (places[turn :: len(FAULTS)] for turn in range(len(FAULTS)))
    copies[inserted], copies[dropped] = 2, 0
    stalls[stalled] = 100 * (times[stalled] - times[stalled - 1])
    for place in shuffled:
        rng.shuffle(rows[place : place + WIDTH])
    moved = copies.cumsum() - copies
    rows = rows.repeat(copies)
    rows[moved[inserted]] = rng.integers(len(frame), size=len(inserted))
    keys = pl.Series(trace.by, streams.repeat(copies)), pl.Series("ts_ns", (times + stalls.cumsum()).repeat(copies))
    return trace.with_frame(frame[rows].with_columns(keys)), moved[places, None] + np.arange(WIDTH)


def traces(path: str) -> Iterator[dict]:
    frame = pl.read_parquet(path)
    trace = tm.Events(frame, time="ts_ns", time_unit="ns", by="cpu" if frame["cpu"].count() else "tid", thread="tid")
    for name, stretches in {"last fifth": 5, "every fifth stretch": 100}.items():
        held = np.arange(len(trace)) * stretches // len(trace) % 5 == 4
        train, test = _kept(trace, ~held), _kept(trace, held)
        detector, (faulty, rows) = tm.Detector().fit(train), planted(test, np.random.default_rng(0))
        rivals = {"routine": lambda own, detector=detector: detector.detect(own).alarms}
        rivals["unseen 3-grams"] = lambda own, train=train: unseen_grams(train, own, 3)
        for model, alarms in rivals.items():
            found = alarms(faulty)[rows].any(axis=1)
            yield {"data": Path(path).stem, "tested on": name, "scores": model, "false_alarms": alarms(test).mean()} | {
                fault: found[turn :: len(FAULTS)].mean() for turn, fault in enumerate(FAULTS)
            }


def _kept(trace: tm.Events, kept: np.ndarray) -> tm.Events:
    """With a lost event in each stream wherever a stretch is left out."""
    after = pl.DataFrame({"kept": kept, "by": trace.frame[trace.by]}).select(pl.col("kept").shift().over("by"))
    return trace.hiding(~kept).take(np.flatnonzero(kept | after["kept"].fill_null(False).to_numpy()))


def scale(size: str) -> Iterator[dict]:
    """A simulated trace with times and three arguments, laid end to end until it is long enough."""
    trace = server_trace(5000)
    span, copies = trace.frame["time"].max() - trace.frame["time"].min() + 1000, int(size) // len(trace) + 1
    frame = pl.concat(trace.frame.with_columns(pl.col("time") + span * copy) for copy in range(copies)).head(int(size))
    tm.Detector().fit(trace).detect(trace).worst(1)  # compiles
    sessions = frame.with_columns(cpu=pl.col("cpu") + 2 * (pl.int_range(pl.len()) // 100))
    for name, events in {"2 CPUs": trace.with_frame(frame), "sessions of 50": trace.with_frame(sessions)}.items():
        began = time.process_time()
        detector = tm.Detector().fit(events)
        fitted = time.process_time()
        detector.detect(events).worst(100)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        yield {
            "events": len(events),
            "in": name,
            "fit": fitted - began,
            "detect": time.process_time() - fitted,
            "GiB": peak,
        }


def _figures(scores: np.ndarray, truth: np.ndarray, alarms: np.ndarray | None = None) -> dict:
    ranking = {"auroc": auroc(scores, truth), "auc_pr": auc_pr(scores, truth)}
    return ranking | ({} if alarms is None else {"recall": alarms[truth].mean(), "false_alarms": alarms[~truth].mean()})


def main() -> None:
    studies = {study.__name__: study for study in (sessions, lines, traces, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("inputs", nargs="+")
    options = parser.parse_args()
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=4, tbl_formatting="MARKDOWN"):
        print(pl.DataFrame([row for given in options.inputs for row in studies[options.study](given)]))


if __name__ == "__main__":
    main()
