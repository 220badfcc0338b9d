"""Template mining beside drain3: grouping accuracy on Loghub's samples, and time on a million lines.

    pip install drain3
    python benchmarks/log_templates.py FOLDER

FOLDER holds HDFS_2k.log_structured.csv and BGL_2k.log_structured.csv. drain3 runs with its defaults, and again with
numbers and addresses masked.
"""

import argparse
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

from telemend.data.vocabulary import Vocabulary


def ours(lines: pl.Series) -> np.ndarray:
    return Vocabulary.fit(lines).codes(lines)


def drain(lines: pl.Series, masks: tuple[str, ...] = ()) -> np.ndarray:
    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(pattern, "*") for pattern in masks]
    miner = TemplateMiner(config=config)
    return np.array([miner.add_log_message(line)["cluster_id"] for line in lines.to_list()])


MINERS: dict[str, Callable[[pl.Series], np.ndarray]] = {
    "telemend": ours,
    "drain3": drain,
    "drain3, masked": partial(drain, masks=(r"(\d+\.){3}\d+(:\d+)?", r"0x[0-9a-fA-F]+", r"-?\d+")),
}


def grouping_accuracy(groups: np.ndarray, truth: pl.Series) -> float:
    """The share of lines whose group holds exactly the lines of their true template."""
    both = pl.len().over("group", "truth")
    right = (pl.len().over("group") == both) & (pl.len().over("truth") == both)
    return pl.DataFrame({"group": groups, "truth": truth}).select(right.mean()).item()


def varied(sample: pl.DataFrame, count: int) -> pl.DataFrame:
    """The sample's lines over and over, each run of digits drawn afresh at its own length."""
    rng, copies = np.random.default_rng(0), count // len(sample)
    parts = []
    for line, truth in sample.select("Content", "EventId").iter_rows():
        cells = np.tile(np.frombuffer(line.encode(), np.uint8), (copies, 1))
        digits = [
            place for run in re.finditer(rb"(?<![A-Za-z])\d+(?!x)", line.encode()) for place in range(*run.span())
        ]
        cells[:, digits] = rng.integers(ord("0"), ord("9") + 1, (copies, len(digits)))
        parts.append(pl.DataFrame({"Content": cells.view(f"S{cells.shape[1]}").ravel(), "EventId": truth}))
    return pl.concat(parts).cast(pl.String).sample(fraction=1, shuffle=True, seed=0)


def wordy(count: int) -> pl.DataFrame:
    """A simulated log whose parameters are words, which masking numbers does not make alike."""
    rng = np.random.default_rng(0)
    forms = [
        "Welcome back, {} {}!",
        "Cache miss for key {}:{}",
        "Sending mail to {}@{}.org",
        "Moved {} into {} in 5 ms",
    ]
    words = rng.integers(ord("a"), ord("z") + 1, (count, 2, 7), np.uint8).view("S7")[..., 0].astype(str)
    truth = rng.integers(len(forms), size=count)
    lines = [forms[form].format(*own) for form, own in zip(truth.tolist(), words.tolist(), strict=True)]
    return pl.DataFrame({"Content": lines, "EventId": truth})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, default=1_000_000)
    given = parser.parse_args()
    ours(wordy(50_000)["Content"])  # loads Numba, which takes about a second once
    print("| Log | Miner | Accuracy, 2,000 lines | Accuracy, all lines | Distinct lines | CPU s |\n" + "|---" * 6 + "|")
    for name in ("HDFS", "BGL", "Simulated words"):
        is_real = name != "Simulated words"
        sample = pl.read_csv(given.folder / f"{name}_2k.log_structured.csv") if is_real else wordy(2000)
        many = varied(sample, given.lines) if is_real else wordy(given.lines)
        for miner, mine in MINERS.items():
            accuracy, start = grouping_accuracy(mine(sample["Content"]), sample["EventId"]), time.process_time()
            groups = mine(many["Content"])
            spent, later = time.process_time() - start, grouping_accuracy(groups, many["EventId"])
            distinct = many["Content"].n_unique()
            print(f"| {name} | {miner} | {accuracy:.2%} | {later:.2%} | {distinct:,} | {spent:.1f} |", flush=True)


if __name__ == "__main__":
    main()
