"""Our CTGAN, TVAE and default generator beside the `ctgan` package: CPU seconds and fidelity, at equal epochs.

    python benchmarks/synthesis/peer_ctgan.py DATA PYTHON [--epochs 300] [--seeds 1] [--cases ADFA-LD Adult]

DATA holds sessions/ADFA-LD.tar.xz and tables/hivae/. The package is under the BUSL, so it lives in an environment of
its own, whose interpreter is PYTHON. Each side learns from 70% of the rows on one thread and draws 2,000, which are
compared with the other 30%. Seconds cover fitting and drawing, and leave out imports.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import sklearn.cluster
import sklearn.mixture  # noqa: F401
import torch

import telemend as tm
from telemend.data.labels import anomalous
from telemend.measures.synthetic import hellinger, pcd

SAMPLE, ADULTS = 2000, 4000
PEER = """
import json, sys, time, warnings
import ctgan, numpy, pandas, torch
warnings.simplefilter("ignore")
torch.set_num_threads(1)
path, name, epochs, seed, rows, discrete = json.loads(sys.argv[1])
frame = pandas.DataFrame(numpy.load(path)).rename(columns=str)
numpy.random.seed(seed), torch.manual_seed(seed)
began = time.process_time()
model = getattr(ctgan, name)(epochs=epochs, enable_gpu=False)
model.fit(frame, [str(index) for index in discrete])
made = model.sample(rows)
print(time.process_time() - began)
numpy.save(path, made.to_numpy(float))
"""


def attacks(data: Path) -> tuple[np.ndarray, list[int]]:
    """Rows of whole numbers, and which columns are categories."""
    table = tm.vectors(tm.read(data / "sessions/ADFA-LD.tar.xz"))
    return table.frame[table.features].to_numpy()[anomalous(table.frame[table.label]) == 1], []


def adults(data: Path) -> tuple[np.ndarray, list[int]]:
    """Complete rows only, since the package takes no nulls."""
    kinds = pl.read_csv(data / "tables/hivae/adult.types.csv")["type"]
    frame = pl.read_parquet(data / "tables/hivae/adult.parquet").drop_nulls()[:ADULTS]
    return frame.to_numpy(), kinds.is_in(["cat", "ordinal"]).arg_true().to_list()


def theirs(python: str, name: str, epochs: int, train: np.ndarray, discrete: list[int], seed: int) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/rows.npy", train)
        command = [python, "-c", PEER, json.dumps([path, name, epochs, seed, SAMPLE, discrete])]
        seconds = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
        # Our task layer rounds and clips, so the package's rows get the same.
        return np.load(path).round().clip(train.min(axis=0), train.max(axis=0)), float(seconds.split()[-1])


def ours(model: object, train: np.ndarray, discrete: list[int], seed: int) -> tuple:
    frame = pl.DataFrame(train)
    types = {name: "categorical" if index in discrete else "count" for index, name in enumerate(frame.columns)}
    began = time.process_time()
    made = tm.Synthesizer(model, seed=seed, device="cpu").fit(tm.Table(frame, types=types)).sample(SAMPLE)
    return made.frame.to_numpy(), time.process_time() - began


def compare(rows: np.ndarray, discrete: list[int], seed: int, given: argparse.Namespace) -> list[dict]:
    train, unseen = np.split(np.random.default_rng(seed).permutation(rows.astype(np.int64)), [int(0.7 * len(rows))])
    varies = np.ptp(train, axis=0) > 0
    train, unseen, categories = train[:, varies], unseen[:, varies], np.isin(np.flatnonzero(varies), discrete)
    discrete, found = np.flatnonzero(categories).tolist(), {}
    ours(None, train[:200], discrete, seed)  # loads modules and compiled code
    for name in given.models:
        model = getattr(tm.models, name)
        found[f"{name}, package"] = theirs(given.python, name, given.epochs, train, discrete, seed)
        found[f"{name}, ours"] = ours(model(epochs=given.epochs), train, discrete, seed)
        found[f"{name}, ours as published"] = ours(model.published(epochs=given.epochs), train, discrete, seed)
    found["auto"] = ours(None, train, discrete, seed)
    return [
        {
            "model": name,
            "seconds": seconds,
            "hellinger": hellinger(made, unseen, categories, train),
            "pcd": pcd(made, unseen),
        }
        for name, (made, seconds) in found.items()
    ]


if __name__ == "__main__":
    cases = {"ADFA-LD": attacks, "Adult": adults}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("python")
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--models", nargs="+", choices=["CTGAN", "TVAE"], default=["CTGAN", "TVAE"])
    given = parser.parse_args()
    torch.set_num_threads(1)
    for case in given.cases:
        rows, discrete = cases[case](given.data)
        figures = pl.DataFrame([own for seed in range(given.seeds) for own in compare(rows, discrete, seed, given)])
        with pl.Config(tbl_formatting="MARKDOWN", float_precision=3, tbl_hide_column_data_types=True):
            print(case, figures.group_by("model", maintain_order=True).mean(), flush=True)
