"""Synthetic data against real data that the model never saw."""

from typing import Any

import numpy as np
import polars as pl

from telemend.data import holes
from telemend.data.columns import NUMERIC
from telemend.data.events import Events
from telemend.data.frames import to_frame
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.data.timeline import entity_rows
from telemend.evaluate.arrays import numeric_cells
from telemend.measures import fidelity
from telemend.support.errors import InputError
from telemend.tasks.synthesizer import Synthesizer
from telemend.tasks.task import as_series

FEWEST_ROWS = 64


def synth(
    data: Any,
    synthesizer: Synthesizer | None = None,
    *,
    synthetic: Any = None,
    unseen: Any = None,
    classifier: Any = "forest",
    seeds: int = 5,
    rows: int = 20_000,
) -> Any:
    """Judge synthesis on your own data. A Series gives a frame, and a Table or Events an `Assessment`.

    Args:
        data: Real data. With `synthetic` or `unseen`, all of it is training data; otherwise a part is held out.
        synthesizer: Whose settings to use. Copies of it are fitted.
        synthetic: What another tool made from `data`, to be judged in its place. Only its seed is then used.
        unseen: Real data that the generator never saw.
        classifier: For utility: "forest", "boosting", "logistic", "network", any scikit-learn classifier, or None.
        seeds: How many times utility is measured.
        rows: About how many rows a generator or classifier learns from; more are thinned at random.
    """
    given = synthetic is not None or unseen is not None
    data, synthesizer = Table(data) if given and not isinstance(data, Shape) else data, synthesizer or Synthesizer()
    if not isinstance(data, Table | Events):
        if given:
            raise InputError("synthetic and unseen data go with a table or events; read these rows with shape table")
        return _series(as_series(data), synthesizer.clone())
    from telemend.evaluate import examiner, synthetic_events, synthetic_tables  # they bring in scikit-learn

    judge: Any = synthetic_events.assess if isinstance(data, Events) else synthetic_tables.assess
    settings = examiner.Examiner(synthesizer, classifier, seeds, rows)
    return judge(settings, data, _frame(synthetic, data), _frame(unseen, data))


def _frame(other: Any, real: Shape) -> pl.DataFrame | None:
    """Its rows, with the columns of events, sessions and labels under the real data's names."""
    if not isinstance(other, Shape):
        return None if other is None else to_frame(other)
    pairs = [(getattr(other, role, ""), getattr(real, role)) for role in real.roles]
    free = set(real.frame.columns) ^ set(other.frame.columns)
    return other.frame.rename({theirs: ours for theirs, ours in pairs if {theirs, ours} <= free})


def _series(series: Series, synthesizer: Synthesizer) -> pl.DataFrame:
    """Fit on the first half of each entity, and compare a sample with the second half. Lower is better.

    `hellinger` compares each column's distribution, `correlation` the links between columns, and `autocorrelation` the
    dynamics; `copied` is the share of windows that repeat a training window. The training rows themselves show how
    close real data comes, and shuffled columns show what matching the distributions alone is worth.
    """
    halves = {key: np.array_split(rows, 2) for key, rows in entity_rows(series).items() if len(rows) >= FEWEST_ROWS}
    if not halves:
        raise InputError(f"judging synthesis needs an entity with at least {FEWEST_ROWS} rows")
    train = series.take(np.concatenate([first for first, _ in halves.values()]))
    made = synthesizer.fit(train).sample(len(train))
    names = [name for name, kind in synthesizer.codec_.types.items() if kind in NUMERIC]
    counting = np.isin(names, synthesizer.codec_.counters)

    def cells(of: Series, rows: np.ndarray) -> np.ndarray:
        values = numeric_cells(of.frame[rows], names)
        rises = np.diff(values, axis=0)
        return np.where(counting, np.where(rises < 0, np.nan, rises), values[1:])

    table, rng = [], np.random.default_rng(synthesizer.seed)
    for key, rows in entity_rows(made).items():
        seen, unseen = (cells(series, half) for half in halves[key])
        rivals = {
            synthesizer.model_.name: cells(made, rows),
            "training rows": seen,
            "shuffled": rng.permuted(seen, axis=0),
        }
        table += [{"rows": name} | _figures(own, seen, unseen) for name, own in rivals.items()]
    return pl.DataFrame(table).fill_nan(None).group_by("rows", maintain_order=True).mean()


def _figures(made: np.ndarray, seen: np.ndarray, unseen: np.ndarray) -> dict[str, float]:
    return {
        "hellinger": float(holes.mean(fidelity.hellinger(unseen, made))),
        "correlation": fidelity.correlation_difference(unseen, made),
        "autocorrelation": fidelity.autocorrelation_difference(unseen, made),
        "copied": fidelity.copied_share(seen, made),
    }
