"""Each source alone against each way of fusing them, and what the loss of one source at scoring time costs.

    python benchmarks/fusion/accuracy.py DATA [--sets ait trainticket shop lone office] [--models alone auto]

DATA holds tables/ait_alerts and tables/trainticket; the other sets are simulated. `alone` is `auto` on each source.
"""

import argparse
import time
from pathlib import Path

import polars as pl
from cases import SETS, Case

import telemend as tm

MODELS = ("alone", "fused-columns", "fused-features", "fused-decisions", "hvae", "auto")


def measured(case: Case, model: str, names: tuple[str, ...], seed: int) -> list[dict]:
    """One fit on these sources; then a row for each test, with them all and without each."""
    train = case.fused(case.train, names)
    began = time.process_time()
    detector = tm.Detector(model, seed=seed).fit(train)
    seconds, rows = time.process_time() - began, []
    for lost in ("", *names) if len(names) > 1 else ("",):
        for sources, judge in case.tests:
            table = case.fused(sources, tuple(name for name in names if name != lost))
            found = detector.detect(table)
            scored = table.frame.select("time", "entity", score=found.scores, alarm=found.alarms)
            figures = {name: float(value) for name, value in judge(scored).items()}
            rows.append({"model": model if len(names) > 1 else f"{names[0]} alone", "lost": lost} | figures)
    return [row | {"CPU s to fit": seconds} for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.sets:
        rows = []
        for case in SETS[name](given.data):
            for model in given.models:
                runs = [("auto", (own,)) for own in case.train] if model == "alone" else [(model, tuple(case.train))]
                rows += [row for run in runs for row in measured(case, *run, given.seed)]
        if not rows:
            parser.error(f"{given.data} does not hold the data of {name}")
        means = pl.DataFrame(rows).group_by("model", "lost", maintain_order=True).mean()
        with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=400, float_precision=4, tbl_formatting="MARKDOWN"):
            print(name, means, flush=True)


if __name__ == "__main__":
    main()
