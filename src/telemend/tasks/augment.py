"""Balancing classes with synthetic rows."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from telemend.data.columns import is_nameable
from telemend.data.frames import is_hole
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.data.table_codec import MOST_LEVELS
from telemend.models import registry
from telemend.models.base import Model
from telemend.support.errors import InputError, listing, warn
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks.rows import editing
from telemend.tasks.rows.sampler import Sampler
from telemend.tasks.synthesizer import MOST_CELLS
from telemend.tasks.table.learner import MOST_ROWS

FEWEST_ROWS = 10  # a smaller class teaches a model of its own nothing but to copy it


def augment(
    table: Any,
    label: str | None = None,
    model: str | Model | None = None,
    seed: int = 0,
    *,
    device: str | None = None,
    time_budget: str | float | None = None,
) -> Table:
    """The real rows, first and unchanged, and then synthetic ones until each class is as large as the largest.

    Args:
        table: A Table, or a frame.
        label: The column of classes; by default the Table's label. Rows where it is null belong to no class.

    The other arguments are those of `Synthesizer`. A named model is trained for each class. The default one learns
    from all of them, and leaves out new rows that lie nearer to another class.
    """
    table, run = _labelled(table, label), Run.starting("synth", seed, device, time_budget)
    return grown(table, _shortfalls(table.frame[str(table.label)]), model, run)


def grown(table: Table, wanted: dict[Any, int], model: str | Model | None, run: Run) -> Table:
    """With so many new rows of each class."""
    chosen, auto = (registry.chosen(own, "table", "synth") for own in (model, None))
    label, rng = str(table.label), run.rng()
    classed = table.with_frame(table.frame.filter(~is_hole(table.frame[label])))
    if (classes := classed.frame[label].n_unique()) > MOST_LEVELS:
        raise InputError(f"{label!r} has {classes:,} classes, over the limit of {MOST_LEVELS}; merge some")
    if (total := sum(wanted.values())) * table.frame.width > MOST_CELLS:
        raise InputError(f"{total:,} new rows are over the limit of {MOST_CELLS:,} cells; thin the largest class")
    if not total:
        return table
    sampler, records = Sampler.of(classed, chosen, rng, _even_rows(classed.frame[label], rng))
    is_auto, parts = chosen.name == auto.name, []
    shared = (chosen if is_auto else auto).fitted(records, run)
    codes = sampler.codec.codes(pl.Series(label, list(wanted), table.frame[label].dtype))
    for index, (value, count) in enumerate(progress(list(wanted.items()), "Balancing")):
        is_own = records.values[:, records.names.index(label)] == codes[index]
        generator = shared
        if not is_auto and is_own.sum() >= FEWEST_ROWS:
            generator = chosen.fitted(records[is_own], run.part(1 / (len(wanted) - index)))
        elif not is_auto:
            warn(f"the class {value!r} has too few rows for {chosen.name}, so the model auto makes its new ones")
        draw = partial(sampler.drawn, generator, given={label: value}, rng=rng)
        parts.append(editing.kept(draw, count, sampler.codec, records, is_own, rng) if is_auto else draw(count))
    return table.with_frame(pl.concat([table.frame, sampler.finished(pl.concat(parts), [label], rng)]))


def _labelled(data: Any, label: str | None) -> Table:
    if isinstance(data, Shape) and not isinstance(data, Table):
        raise InputError(f"only a table can be balanced, and this is {data.shape}; telemend.vectors counts events")
    if not isinstance(data, Table):
        data = Table(data, label=label)
    elif label not in (None, data.label):
        types = {name: kind for name, kind in data.types.items() if name != label and name in data.typed}
        time, by = (None if own == label else own for own in (data.time, data.by))
        data = Table(data.frame, types=types, time=time, by=by, label=label, time_unit=data.time_unit)
    if data.label is None:
        raise InputError(f"name the column of classes with label=; choose from {listing(data.frame.columns)}")
    if not is_nameable(dtype := data.frame[data.label].dtype):
        raise InputError(f"column {data.label!r} holds {dtype}, which cannot name a class; convert it to text")
    return data


def _shortfalls(labels: pl.Series) -> dict[Any, int]:
    counts = dict(labels.filter(~is_hole(labels)).rename("class").value_counts().sort("class").rows())
    if len(counts) < 2:
        raise InputError(f"balancing takes two classes or more, and {labels.name!r} has {len(counts)}")
    largest = max(counts.values())
    return {value: largest - count for value, count in counts.items() if count < largest}


def _even_rows(labels: pl.Series, rng: np.random.Generator) -> np.ndarray:
    """Only a large class is thinned for training."""
    order = rng.permutation(len(labels))
    turns = labels.gather(order).rename("class").to_frame().select(pl.int_range(pl.len()).over("class"))
    return np.sort(order[turns.to_series().to_numpy() < MOST_ROWS // labels.n_unique()])
