"""What the evaluations of synthetic Tables and Events share: settings, notes and the trial of utility."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from telemend.data.table import Table
from telemend.evaluate import classifiers, matching, splitting
from telemend.evaluate.assessment import FEW, Assessment
from telemend.evaluate.utility import WEIGHTS, Maker, utility
from telemend.support.errors import InputError
from telemend.tasks.augment import augment
from telemend.tasks.synthesizer import Synthesizer

FEWEST_ROWS, FEWEST_HELD = 10, 5
NO_UNSEEN = (
    "Without real data that the generator never saw, training data stands in for it. Copying then flatters the "
    "distances and the classifier, and train_share and utility cannot be judged."
)


@dataclass
class Examiner:
    """The settings of one evaluation, and the notes that it gathers. See `evaluate.synth`."""

    synthesizer: Synthesizer
    classifier: Any
    seeds: int
    rows: int
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (isinstance(self.seeds, int) and 2 <= self.seeds <= 100):
            raise InputError(f"a spread needs from 2 to 100 seeds, not {self.seeds!r}")
        if not (isinstance(self.rows, int) and self.rows >= 100):
            raise InputError(f"the number of rows to learn from is 100 or more, not {self.rows!r}")
        self.classifier = None if self.classifier is None else classifiers.chosen(self.classifier)
        self.seed = self.synthesizer.seed
        if not hasattr(self.seed, "__index__") or self.seed < 0:
            raise InputError(f"the seed must be a whole number from 0 up, not {self.seed!r}")

    def compared(self, size: int, noun: str) -> int:
        if size < FEWEST_HELD:
            raise InputError(f"one side has only {size} {noun} to compare; give {FEWEST_HELD} or more")
        if size < FEW:
            self.notes.append(f"With only {size} {noun} to compare, none but large faults can show.")
        return size

    def add_utility(
        self, found: Assessment, table: Table, made: pl.DataFrame | None, unseen: pl.DataFrame | None
    ) -> None:
        if self.classifier is None or (made is not None and unseen is None):
            return
        if not splitting.has_classes(table):
            self.notes.append(f"Utility needs a label with from 2 to {splitting.MOST_CLASSES} classes.")
            return
        whole, taught = self._labelled(table, unseen)
        classes, seeds = splitting.strata(whole), range(self.seed, self.seed + self.seeds)
        given = np.arange(taught), np.arange(taught, len(whole))
        splits = {seed: splitting.split(classes, seed) if unseen is None else given for seed in seeds}
        counts, tested = (np.bincount(classes[own], minlength=classes.max() + 1) for own in splits[self.seed])
        maker = self._augmenting if made is None else _drawing(made)
        if counts[counts > 0].min() == counts.max():
            self.notes.append("The classes are equal already, so there is no balancing to judge.")
        elif (tested[counts > 0] > 0).sum() < 2:
            self.notes.append("Utility needs held-out rows of two classes or more.")
        elif made is not None and not len(maker(whole.take(given[0]), self.seed)):
            self.notes.append("The synthetic data has no rows of the smaller classes, so utility is not judged.")
        else:
            result = utility(whole, {"Synthetic": maker}, self.classifier, splits)
            found.utility, found.usefulness = result.frame, result.verdicts["Synthetic"]
            of = "the rarer class" if (counts > 0).sum() == 2 else "the mean over classes"
            sizes = f"{self.seeds} seeds, each with {counts.sum():,} real rows to train on and {tested.sum():,} to test"
            self.notes.append(f"Utility: {sizes}. F1 and AUC-PR are those of {of}.")
            if WEIGHTS not in result.frame["method"]:
                self.notes.append("This classifier takes no class weights.")

    def _labelled(self, table: Table, unseen: pl.DataFrame | None) -> tuple[Table, int]:
        """The judged columns of the rows that have a class, and how many come before the unseen ones."""
        label, kinds, parts = table.label or "", matching.compared(table), []
        for frame in [table.frame] if unseen is None else [table.frame, unseen]:
            frame = frame.filter(matching.spelled(frame[label]).is_not_null())
            (classes,) = matching.classes(label, frame)
            balanced = np.bincount(classes, minlength=1).max() * len(set(classes)) * (1 - splitting.HELD_OUT)
            parts.append(frame[splitting.thinned(classes, self.rows / max(balanced, 1), self.seed)])
        whole = pl.DataFrame(matching.stacked([part[name] for part in parts]) for name in kinds)
        return Table(whole, types={name: kinds[name] for name in table.features}, label=label), len(parts[0])

    def _augmenting(self, train: Table, seed: int) -> pl.DataFrame:
        own = self.synthesizer
        grown = augment(train, train.label, own.model, seed, device=own.device, time_budget=own.time_budget)
        return grown.frame[len(train) :]


def check_sizes(real: int, unseen: int | None, noun: str) -> None:
    if real < FEWEST_ROWS or (unseen is not None and unseen < FEWEST_HELD):
        has = f"{real}" + f" and {unseen}" * (unseen is not None)
        raise InputError(f"judging synthesis needs {FEWEST_ROWS} real {noun} and {FEWEST_HELD} unseen, not {has}")


def _drawing(made: pl.DataFrame) -> Maker:
    """From a file, random rows of each class until it equals the largest, or the file runs out."""

    def draw(train: Table, seed: int) -> pl.DataFrame:
        ours, theirs = matching.classes(train.label or "", train.frame, made)
        counts = np.bincount(ours, minlength=theirs.max() + 1)
        return made.filter(splitting.taking(theirs, np.where(counts > 0, counts.max() - counts, 0), seed))

    return draw
