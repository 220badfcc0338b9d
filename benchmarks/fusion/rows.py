"""Filling and synthesizing the fused TrainTicket table: python benchmarks/fusion/rows.py DATA [fill] [synth]"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from cases import trainticket

import telemend as tm
from telemend.data.fusion.columns import fused_columns
from telemend.measures import synthetic
from telemend.tasks.fusion import pseudonyms

MODELS = ("auto", "hvae")
KINDS = {"records": cs.ends_with(":records"), "counts": cs.contains("="), "statistics": ~cs.matches("=|:records$")}


def fill(train: tm.Table, test: tm.Table) -> None:
    """One source is hidden in rows that training never saw. Errors are absolute, over those of the entity's median."""
    medians = train.frame.group_by("entity").agg(cs.numeric().median())
    for model in MODELS:
        filler = fitted(tm.Filler(model), train)
        for source in dict.fromkeys(train.sources.values()):
            own = cs.starts_with(f"{source}:") & cs.numeric()
            real = test.frame.filter(pl.col(f"{source}:records").is_not_null())
            filled = filler.fill(test.with_frame(real.with_columns(pl.when(False).then(own).name.keep())))
            usual = real[["entity"]].join(medians, on="entity", how="left", maintain_order="left")
            frames = real, usual, filled.frame, *filled.interval(0.9)
            for kind, columns in KINDS.items():
                truth, median, guess, low, high = (frame.select(own & columns).to_numpy() for frame in frames)
                known = ~np.isnan(truth + median)
                ours, theirs = (
                    np.where(known, abs(some - truth), 0).sum(axis=0)
                    for some in (np.where(np.isnan(guess), median, guess), median)
                )
                if theirs.any():  # statistics differ in unit, so each has its own ratio
                    ratio = (
                        np.mean(ours[theirs > 0] / theirs[theirs > 0])
                        if kind == "statistics"
                        else ours.sum() / theirs.sum()
                    )
                    covered = ((low <= truth) & (truth <= high))[known].mean()
                    print(f"  {source} {kind}: error {ratio:.2f}, {covered:.0%} within the 90% interval")


def synth(train: tm.Table, test: tm.Table) -> None:
    train, test = (pseudonyms.renamed(own, pseudonyms.new_names(own)) for own in (train, test))
    names = [name for name in fused_columns(train.frame.columns) if train.frame[name].dtype.is_numeric()]
    real = test.frame[names].to_numpy()

    def compare(frame: pl.DataFrame) -> None:
        rows = frame[names].sample(len(real), seed=0).to_numpy()
        apart = synthetic.correlations(np.arcsinh(real)) - synthetic.correlations(np.arcsinh(rows))
        print(
            f"  Hellinger {synthetic.hellinger(real, rows):.4f}, correlations apart {abs(apart).mean():.4f}, "
            f"told apart {synthetic.tell_apart(real, rows):.2f}, "
            f"new {synthetic.novelty(rows, train.frame[names].to_numpy()):.1%}, entities {frame['entity'].n_unique()}"
        )

    print("real training rows")
    compare(train.frame)
    for model in MODELS:
        synthesizer, began = fitted(tm.Synthesizer(model), train), time.process_time()
        made = synthesizer.sample(len(train)).frame
        print(f"  sampled in {time.process_time() - began:.0f} CPU s")
        compare(made)


def fitted(task: tm.Filler | tm.Synthesizer, train: tm.Table):
    began = time.process_time()
    task.fit(train)
    print(f"{task.job} by {task.model_.name}: fitted in {time.process_time() - began:.0f} CPU s")
    return task


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = tm.fuse(next(trainticket(Path(sys.argv[1]))).train)
    held = np.random.default_rng(0).random(len(table)) < 0.25
    print(table.frame.shape)
    for job in sys.argv[2:] or ("fill", "synth"):
        {"fill": fill, "synth": synth}[job](table.take(np.flatnonzero(~held)), table.take(np.flatnonzero(held)))
