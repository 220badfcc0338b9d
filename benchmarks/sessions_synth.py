"""New event sequences, beside Markov chains and copies of training sequences.

    python benchmarks/sessions_synth.py sessions ADFA-LD.tar.xz hdfs_v1.parquet [--seeds 3]
    python benchmarks/sessions_synth.py traces TRACE.parquet ...
    python benchmarks/sessions_synth.py scale 1000000 10000000

`sessions` learns from 70% of each class, and judges against the rest. `traces` (columns ts_ns, cpu, tid and event)
hides three of every ten stretches of each stream, and judges windows of new streams against windows of those.
"""

import argparse
import resource
import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import ks_2samp

import telemend as tm
from telemend.data.simulated_trace import server_trace
from telemend.measures.copying import copied_runs, nearest, train_share
from telemend.measures.synthetic import tell_apart

Sessions = list[np.ndarray]
MADE, MOST, RUN, PHRASES = 1000, 6000, 50, 1000
STRETCH, WINDOW = 1000, 200


def markov(train: Sessions, order: int, rng: np.random.Generator) -> Sessions:
    following, made = defaultdict(list), []
    for session in train:
        padded = [-1] * order + session.tolist() + [-1]
        for at in range(order, len(padded)):
            following[tuple(padded[at - order : at])].append(padded[at])
    for _ in range(MADE):
        session = [-1] * order
        while (code := (seen := following[tuple(session[-order:])])[int(rng.random() * len(seen))]) >= 0:
            session.append(code)
        made.append(np.array(session[order:]))
    return made


def as_events(sessions: Sessions) -> tm.Events:
    ids = np.arange(len(sessions)).repeat([len(own) for own in sessions])
    return tm.Events(pl.DataFrame({"id": ids, "event": np.concatenate(sessions)}), by="id")


def split(events: tm.Events) -> Sessions:
    return [own.to_numpy() for own in events.frame.group_by(events.by, maintain_order=True).agg(events.event)[:, 1]]


def counts(groups: list[Sessions], ngrams: int) -> list[np.ndarray]:
    """Each group's counts of the commonest phrases."""
    matrix = tm.vectors(as_events([own for group in groups for own in group]), ngrams, sparse=True).matrix
    matrix = matrix[:, np.argsort(-np.asarray((matrix > 0).sum(axis=0)).ravel())[:PHRASES]].toarray()
    return np.split(matrix, np.cumsum([len(group) for group in groups[:-1]]))


def judged(made: Sessions, train: Sessions, unseen: Sessions, seed: int) -> dict[str, float]:
    rows, *real = (np.log1p(own) for own in counts([made, train, unseen], 1))
    distances = (nearest(rows, own, np.asarray) for own in real)
    long = np.median([len(own) for own in train]) >= RUN
    return {
        "tell apart": tell_apart(*counts([made, unseen[:MADE]], 3), seed),
        "copied": copied_runs(made, train, RUN if long else None).mean(),
        "unseen copied": copied_runs(unseen, train, RUN if long else None).mean(),
        "train share": train_share(*distances, len(train) / (len(train) + len(unseen))),
    }


def sessions(path: str, seed: int) -> Iterator[dict]:
    events, rng = tm.read(path), np.random.default_rng(seed)
    for (label,), frame in sorted(events.frame.partition_by(events.label, as_dict=True).items()):
        every = split(events.with_frame(frame.with_columns(pl.col(events.event).to_physical().rank("dense").cast(int))))
        every = [every[index] for index in rng.permutation(len(every))[:MOST]]
        train, unseen = every[: len(every) * 7 // 10], every[len(every) * 7 // 10 :]
        for name in ("copies", "Markov 1", "Markov 3", "Markov 8", "telemend"):
            began = time.process_time()
            if name == "telemend":
                made = split(tm.Synthesizer(seed=seed).fit(as_events(train)).sample(MADE))
            elif name == "copies":
                made = [train[index] for index in np.resize(np.arange(len(train)), MADE)]
            else:
                made = markov(train, int(name[-1]), rng)
            seconds = time.process_time() - began
            yield {"case": f"label {label}", "generator": name, **judged(made, train, unseen, seed), "seconds": seconds}


def faults(frame: pl.DataFrame, by: str) -> dict[str, float | None]:
    """The shares of system calls that end as another call, and of thread changes without a switch."""
    event, tid = pl.col("event"), pl.col("tid")
    calls = frame.filter(event.str.contains("syscall_e|sched_switch") | event.is_null())
    calls = calls.with_columns(after=event.shift(-1).over(by)).filter(
        event.str.contains("entry_"), pl.col("after") != "sched_switch"
    )
    changes = frame.with_columns(before=event.shift().over(by)).filter(tid != tid.shift().over(by))
    return {
        "unpaired": calls.select((event.str.replace("entry_", "exit_") != pl.col("after")).mean()).item(),
        "unswitched": (changes["before"] != "sched_switch").mean(),
    }


def traces(path: str, seed: int) -> Iterator[dict]:
    frame, rng = pl.read_parquet(path), np.random.default_rng(seed)
    by, names = "cpu" if frame["cpu"].count() else "tid", frame["event"].unique().sort()
    whole = tm.Events(frame, time="ts_ns", time_unit="ns", by=by, thread="tid")
    stretch = frame.select((pl.int_range(pl.len()).over(by) // STRETCH + seed) % 10).to_series()
    hidden, began = stretch.is_in([1, 4, 7]).to_numpy(), time.process_time()
    made = tm.Synthesizer(seed=seed).fit(whole.hiding(hidden)).sample(frame[by].n_unique()).frame
    seconds = time.process_time() - began

    def windows(rows: pl.DataFrame) -> Sessions:
        coded = split(whole.with_frame(rows.with_columns(event=names.search_sorted(rows["event"]).cast(int))))
        cut = [own[at : at + WINDOW] for own in coded for at in range(0, len(own) - WINDOW, WINDOW)]
        return [cut[index] for index in rng.permutation(len(cut))]

    waits = [own.select(pl.col("ts_ns").diff().over(by)).drop_nulls().to_series() for own in (made, frame)]
    train, unseen = windows(frame.filter(~hidden)), windows(frame.filter(hidden))
    figures = judged(windows(made)[:MADE], train, unseen, seed) | faults(made, by)
    yield {"case": "", "generator": "telemend", **figures, "waits KS": ks_2samp(*waits).statistic, "seconds": seconds}
    yield {"case": "", "generator": "copies", **judged(train[:MADE], train, unseen, seed), **faults(frame, by)}


def scale(size: str, seed: int) -> Iterator[dict]:
    """A simulated kernel trace of about this many events, and as many new ones."""
    trace, began = server_trace(int(size) // 29, seed), time.process_time()
    synthesizer, fitted = tm.Synthesizer().fit(trace), time.process_time()
    synthesizer.sample(2)
    figures = {"events": len(trace), "fit": fitted - began, "sample": time.process_time() - fitted}
    yield {"case": "", "generator": "telemend", **figures, "GB": resource.getrusage(0).ru_maxrss / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["sessions", "traces", "scale"])
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    tm.Synthesizer().fit(server_trace(100)).sample(2)  # so that no time includes compiling
    for source in given.inputs:
        rows = pl.DataFrame(row for seed in range(given.seeds) for row in globals()[given.suite](source, seed))
        with pl.Config(
            tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_hide_column_data_types=True
        ):
            print(source, rows.group_by("case", "generator", maintain_order=True).mean(), flush=True)


if __name__ == "__main__":
    main()
