"""Synthesis, judged on a Table: our own generator's, or a file that another tool made."""

import numpy as np
import polars as pl

from telemend.data.surrogates import WORD
from telemend.data.table import Table
from telemend.evaluate import matching, splitting
from telemend.evaluate.assessment import Assessment
from telemend.evaluate.examiner import FEWEST_HELD, FEWEST_ROWS, NO_UNSEEN, Examiner, check_sizes
from telemend.evaluate.figures import Figure, framed
from telemend.evaluate.leaks import leaks
from telemend.evaluate.quality import MOST_PROBES, MOST_ROWS, quality
from telemend.formats.table_roles import class_columns
from telemend.support.errors import listing
from telemend.tasks.fusion import pseudonyms
from telemend.tasks.rows.disguises import private_levels, without_owners

OTHER_MIX = 0.1  # the share of rows that would have to change class, past which a file's mix is taken as meant


def assess(examiner: Examiner, table: Table, made: pl.DataFrame | None, unseen: pl.DataFrame | None) -> Assessment:
    names = pseudonyms.new_names(table)  # a sample of a fused table has these columns
    made, unseen = (None if own is None else own.rename(names, strict=False) for own in (made, unseen))
    kinds = matching.compared(table := without_owners(pseudonyms.renamed(table, names)))
    check_sizes(len(table), None if unseen is None else len(unseen), "rows")
    unseen = None if unseen is None else matching.conformed(unseen, table.frame, list(kinds), "unseen")
    if made is None:
        found = _own(examiner, table, unseen, kinds)
    else:
        if table.label and table.label not in made.columns:
            examiner.notes.append(f"The synthetic data has no {table.label!r}, so classes are not compared.")
            table = table.with_frame(table.frame.drop(table.label))
            table.label, kinds = None, {name: kinds[name] for name in table.features}
        if extra := [name for name in made.columns if name not in table.frame.columns]:
            examiner.notes.append(f"Only the synthetic data has {listing(extra)}, which is not judged.")
        made = matching.conformed(made, table.frame, list(kinds), "synthetic")
        found = _foreign(examiner, table, unseen, made, kinds)
    examiner.add_utility(found, table, made, unseen)
    return found


def _own(examiner: Examiner, table: Table, unseen: pl.DataFrame | None, kinds: dict[str, str]) -> Assessment:
    train = table.take(splitting.thinned(splitting.strata(table), examiner.rows / len(table), examiner.seed))
    if len(train) < len(table):
        examiner.notes.append(f"Quality is judged on {len(train):,} random rows of {len(table):,}.")
    if unseen is None:
        taught, held = splitting.split(splitting.strata(train), examiner.seed)
        train, unseen = train.take(taught), train.frame[held]
        check_sizes(len(table), len(unseen), "rows")
    fitted = examiner.synthesizer.clone().fit(train)
    made = fitted.sample(int(np.clip(len(train), MOST_PROBES, MOST_ROWS)))
    size = examiner.compared(len(unseen), "rows")
    sides = _pooled(train, train.frame, unseen, made.frame)
    parts = {"all": quality(*sides, kinds, examiner.seed) + _leaks(train, unseen, made.frame)}
    if (rare := _rarest(train)) is not None:
        some = fitted.sample(MOST_PROBES, {train.label or "": rare[0]}).frame
        parts |= _of_class(examiner, rare, *_pooled(train, train.frame, unseen, some), kinds)
    return Assessment(fitted.model_.name, train, made, framed(parts), size, notes=examiner.notes)


def _foreign(
    examiner: Examiner, train: Table, unseen: pl.DataFrame | None, made: pl.DataFrame, kinds: dict[str, str]
) -> Assessment:
    if unseen is None:
        examiner.notes.append(NO_UNSEEN)
    alike, real, held = made, train, unseen
    if splitting.has_classes(train):
        real, held, alike = _same_mix(examiner, train, unseen, made)
    size = examiner.compared(_size(real.frame, held, alike), "rows")
    sides = _pooled(train, real.frame, held, alike)
    parts = {"all": quality(*sides, kinds, examiner.seed) + _leaks(train, unseen, made)}
    if (rare := _rarest(real)) is not None:
        parts |= _of_class(examiner, rare, *_pooled(train, train.frame, unseen, made), kinds)
    return Assessment("file", real, train.with_frame(alike), framed(parts), size, notes=examiner.notes)


def _same_mix(
    examiner: Examiner, train: Table, unseen: pl.DataFrame | None, made: pl.DataFrame
) -> tuple[Table, pl.DataFrame | None, pl.DataFrame]:
    """A file of attacks alone, or of equal classes, is compared with real rows of a like mix."""
    label = train.label or ""
    ours, held, theirs = matching.classes(label, train.frame, train.frame.clear() if unseen is None else unseen, made)
    real, drawn = (np.bincount(own, minlength=np.r_[ours, held, theirs].max() + 1) for own in (ours, theirs))
    both = (real > 0) & (drawn > 0)
    if np.abs(real / len(ours) - drawn / len(theirs)).sum() / 2 <= OTHER_MIX or not both.any():
        return train, unseen, made
    check_sizes(real[both].sum(), None if unseen is None else both[held].sum(), "rows of the synthetic classes")
    if lacking := train.frame[label].filter(~both[ours]).unique(maintain_order=True).to_list():
        examiner.notes.append(f"The synthetic data has no rows of {listing(lacking)}, so real ones are left out too.")
    kept = splitting.taking(theirs, np.where(real > 0, real * (drawn[both] / real[both]).min(), drawn), examiner.seed)
    if not kept.all():
        examiner.notes.append(f"Its classes have other shares: {kept.sum():,} rows in the real shares are compared.")
    return (
        train.take(np.flatnonzero(both[ours])),
        None if unseen is None else unseen.filter(both[held]),
        made.filter(kept),
    )


def _size(train: pl.DataFrame, unseen: pl.DataFrame | None, made: pl.DataFrame) -> int:
    return min(len(made), len(train) // 2 if unseen is None else len(unseen))


def _leaks(train: Table, unseen: pl.DataFrame | None, made: pl.DataFrame) -> list[Figure]:
    names = train.frame.columns
    public = {*train.features, train.label, train.time, *class_columns(names)}  # a second label is typed as an id
    private = {own.name: pl.col(own.name).cast(pl.String).is_in(own.implode()) for own in private_levels(train)}
    taught = train.frame.with_columns(pl.when(own).then(name).alias(name) for name, own in private.items())
    return leaks(taught, unseen, made, [name for name in names if name not in public or name in private])


def _pooled(
    train: Table, real: pl.DataFrame, unseen: pl.DataFrame | None, made: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame | None, pl.DataFrame]:
    """Where a category has private values, they and whatever stands in for them count as one level."""
    columns = []
    for own in private_levels(train):
        text, known = pl.col(own.name).cast(pl.String), train.frame[own.name].cast(pl.String).drop_nulls().unique()
        is_other = text.is_in(own.implode()) | ~text.is_in(known.implode())
        columns.append(pl.when(is_other).then(pl.lit(WORD)).otherwise(text).alias(own.name))
    return (
        real.with_columns(columns),
        None if unseen is None else unseen.with_columns(columns),
        made.with_columns(columns),
    )


def _of_class(
    examiner: Examiner,
    rare: pl.Series,
    train: pl.DataFrame,
    unseen: pl.DataFrame | None,
    made: pl.DataFrame,
    kinds: dict[str, str],
) -> dict[str, list[Figure]]:
    """The rarest class is what synthesis is wanted for, and among all rows its faults would not show."""
    frames = train, train.clear() if unseen is None else unseen, made
    wanted, *classes = matching.classes(rare.name, rare.to_frame(), *frames)
    train, held, made = (frame.filter(own == wanted[0]) for frame, own in zip(frames, classes, strict=True))
    name, size = f"{rare.name}={rare[0]}", _size(train, None if unseen is None else held, made)
    if not len(made) and len(train) * len(frames[2]) > 3 * len(frames[0]):  # three or more were to be expected
        return {name: [Figure("share", 0.0, len(train) / len(frames[0]), "lacks a class")]}
    if size < FEWEST_HELD:
        examiner.notes.append(f"The rarest class, {name}, has too few rows to be judged by itself.")
        return {}
    examiner.compared(size, f"rows of {name}")
    kinds = {own: kind for own, kind in kinds.items() if own != rare.name}
    return {name: quality(train, None if unseen is None else held, made, kinds, examiner.seed)}


def _rarest(table: Table) -> pl.Series | None:
    """The label of the smallest class that has rows enough to be judged, unless it is the largest too."""
    if not splitting.has_classes(table):
        return None
    classes = splitting.strata(table)
    counts = np.r_[0, np.bincount(classes)[1:]]
    fit = np.flatnonzero((counts >= FEWEST_ROWS) & (counts < counts.max()))
    return table.frame[table.label or ""].filter(classes == fit[counts[fit].argmin()]).head(1) if len(fit) else None
