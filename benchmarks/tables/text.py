"""What text and addresses add to detection, and how fast they are coded.

python benchmarks/tables/text.py DATA    DATA holds threat_intel/, hivae/, flows/ and raw/
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import telemend as tm
from telemend.data.simulated_flows import office
from telemend.data.table_extras import Extras

RAW = ["cicids2017_improved.csv", "unsw_nb15_49col.csv", "suricata_eve.json", "zeek_conn.json.log", "zeek_conn.tsv.log"]


def compare(name: str, train: tm.Table, test: tm.Table, strange: np.ndarray, seeds: int = 1) -> None:
    """With and without the text and addresses, on a budget of 1%."""
    types = {name: "id" if kind == "text" else kind for name, kind in train.types.items()}
    without = tm.Table(train.frame, types=types, time=train.time, by=train.by, label=train.label)
    without.time_unit = train.time_unit
    for side, table in {"without": without, "with": train}.items():
        runs = [tm.Detector(seed=seed).fit(table).detect(test) for seed in range(seeds)]
        line = f"{name:28}{side:8} false alarms {np.mean([own.alarms[~strange] for own in runs]):.3f}"
        if strange.any():
            line += f"  recall {np.mean([own.alarms[strange] for own in runs]):.2f}"
            line += f"  AUROC {np.mean([roc_auc_score(strange, own.scores) for own in runs]):.3f}"
        print(line, flush=True)


def planted(name: str, train: pl.DataFrame, test: pl.DataFrame, change: pl.Expr) -> None:
    both = pl.concat([test, test.with_columns(change)])
    compare(name, tm.Table(train), tm.Table(both), np.arange(len(both)) >= len(test))


def texts(data: Path) -> None:
    threats = pl.read_parquet(data / "threat_intel/cisa_kev.parquet").sample(fraction=1, shuffle=True, seed=0)
    planted("reversed words", threats[400:], threats[:400], pl.col("shortDescription").str.reverse())
    planted("another's vendor", threats[400:], threats[:400], pl.col("vendorProject").shuffle(0))
    wine = pl.read_parquet(data / "hivae/wine.parquet").sample(3000, shuffle=True, seed=0)
    wine = wine.with_columns(note=threats["shortDescription"].sample(3000, with_replacement=True, seed=0))
    planted("unrelated text", wine[:2000], wine[2000:], pl.nth(6, 7).shuffle(0))


def addresses(data: Path) -> None:
    monday, tuesday = office()
    compare("simulated office", monday, tuesday, (tuesday.frame["label"] != "benign").to_numpy())
    flows = pl.read_parquet(data / "flows/cicids2017_improved.parquet")
    early = pl.col("Timestamp").cast(pl.String) < "2017-07-05"
    train, test = flows.filter(early, pl.col("Label") == "BENIGN"), flows.filter(~early).gather_every(2)
    sides = (tm.Table(own.select(pl.exclude("Timestamp", "^Attempt.*$"))) for own in (train, test))
    compare("CIC-IDS2017, later days", *sides, (test["Label"] != "BENIGN").to_numpy())
    for name in RAW:
        table = tm.read(data / "raw" / name)
        table = table.take(table.frame[table.time].arg_sort().to_numpy())
        labels = table.frame[table.label].cast(pl.String) if table.label else pl.Series(["0"] * len(table))
        strange = ~labels.is_in(["BENIGN", "0"]).to_numpy()
        first = np.flatnonzero(~strange)[: int(0.6 * np.sum(~strange))]
        rest = np.setdiff1d(np.arange(len(table)), first)
        compare(name, table.take(first), table.take(rest), strange[rest], seeds=3)


def speed(rows: int = 10**6) -> None:
    rng = np.random.default_rng(0)
    words = pl.Series(["".join(own) for own in rng.choice(list("abcdefghiklmnoprstu"), (5000, 6))])
    columns = {
        "text": pl.concat_str([words.gather(rng.zipf(1.3, rows) % len(words)) for _ in range(8)], separator=" "),
        "ip": pl.format("{}.{}.{}.{}", *map(pl.Series, rng.integers(256, size=(4, rows)))),
    }
    for name, values in columns.items():
        table = tm.Table(pl.select(values.alias(name)))
        extras, start = Extras.fit(table, np.arange(10_000), 4, None, numbers=False), time.process_time()
        extras.values(table.frame)
        print(f"{rows:,} of {name}: {time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tm.TelemendWarning)
    texts(Path(sys.argv[1]))
    addresses(Path(sys.argv[1]))
    speed()
