"""What every job does with a Table: fitting its columns, and looking into a model's latent space."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from telemend.data.frames import numbered
from telemend.data.records import Records
from telemend.data.table import Table
from telemend.data.table_codec import TableCodec
from telemend.data.table_extras import Extras
from telemend.data.timeline import seconds_of
from telemend.models.base import Model
from telemend.support.errors import InputError, listing, warn
from telemend.support.run import Run
from telemend.tasks.table.batches import batches
from telemend.tasks.table.likeness import nearest, with_rows
from telemend.tasks.table.readers import Readers

FEWEST_GROUPS = 10
TOPICS = 48  # of all text columns together
FEW_ROWS, MOST_ROWS = 100, 200_000
MOST_DRAWS, WEIGHED_ROWS = 100_000, 256  # weighing is slow, so its progress is shown in small steps


@dataclass(frozen=True)
class Learner:
    codec: TableCodec
    readers: Readers = field(default_factory=Readers, kw_only=True)

    @classmethod
    def fit(cls, table: Table, model: Model, run: Run) -> tuple[Self, Model]:
        rows = np.sort(training_rows(run.rng().permutation(len(table))))
        codec = TableCodec.fit(table, with_label=True, extras=Extras.fit(table, rows, TOPICS, run.text_encoder))
        records = taught(codec, table, rows, groups_of(table))
        if not codec.extras.texts or offers(model, "embed"):  # a latent model fills from its latent alone
            return cls(codec), model.fitted(records, run)
        return cls(codec, readers=Readers.fit(codec, table.frame[rows], records, model, run)), model.fitted(
            records, run
        )

    def prepared(self, table: Table) -> Table:
        self.codec.check(table)
        return table

    def embed(self, table: Table, model: Model) -> pl.DataFrame:
        return embedded(self.codec, self.prepared(table).frame, model)

    def similar(self, table: Table, model: Model, to: int | pl.DataFrame, count: int) -> pl.DataFrame:
        _require(model, "embed", "latent space", frame := self.prepared(table).frame)
        if isinstance(to, pl.DataFrame):
            if not set(to.columns) & set(self.codec.owners):
                raise InputError(
                    f"the record has none of the model's columns: {listing(list(dict.fromkeys(self.codec.owners)))}"
                )
            self.codec.check_dtypes(to)
            return with_rows(nearest(self.codec, frame, to, model, count, None), table.frame)
        if not hasattr(to, "__index__") or not 0 <= to < len(frame):
            raise InputError(f"give a row's number from 0 to {len(frame) - 1:,}, or a record as a dict, not {to!r}")
        return with_rows(nearest(self.codec, frame, frame[int(to)], model, count, to), table.frame)

    def likelihood(self, table: Table, model: Model, draws: int, seed: int) -> pl.DataFrame:
        return weighed(self.codec, self.prepared(table).frame, model, draws, seed)


def entities_of(table: Table) -> tuple[pl.DataFrame, np.ndarray]:
    """The `by` values, and each row's number among them."""
    if table.by is None:
        return pl.DataFrame(), np.zeros(len(table), np.int64)
    ranks = numbered(table.frame[table.by]).to_numpy()
    _, firsts, numbers = np.unique(ranks, return_index=True, return_inverse=True)
    return table.frame[table.by].gather(firsts).to_frame(), numbers


def groups_of(table: Table) -> np.ndarray | None:
    """Rows of one experiment or patient resemble each other, so a held-out row says little about a new one.

    With real times, later rows come from the same hosts, and rows are held out singly.
    """
    keys, numbers = entities_of(table)
    return numbers if len(keys) >= FEWEST_GROUPS and seconds_of(table) is None else None


def taught(codec: TableCodec, table: Table, rows: np.ndarray, groups: np.ndarray | None) -> Records:
    return replace(codec.encode(table.frame[rows]), groups=None if groups is None else groups[rows])


def training_rows(shuffled: np.ndarray) -> np.ndarray:
    if len(shuffled) < FEW_ROWS:
        warn(f"only {len(shuffled):,} rows to learn from, so the model is rough; {FEW_ROWS} or more give a sound one")
    return shuffled[:MOST_ROWS]


def offers(model: Model, operation: str) -> bool:
    return getattr(type(model), operation) is not getattr(Model, operation)


def embedded(codec: TableCodec, frame: pl.DataFrame, model: Model) -> pl.DataFrame:
    _require(model, "embed", "latent space", frame)
    parts = [model.embed(records) for _, records in batches(codec, frame, "Embedding")]
    positions, clusters = (np.concatenate(own) for own in zip(*parts, strict=True))
    return pl.DataFrame({f"z{index}": own for index, own in enumerate(positions.T)} | {"cluster": clusters})


def weighed(codec: TableCodec, frame: pl.DataFrame, model: Model, draws: int, seed: int) -> pl.DataFrame:
    _require(model, "weigh", "likelihood to sample", frame)
    if not hasattr(draws, "__index__") or not 2 <= draws <= MOST_DRAWS:
        raise InputError(f"importance sampling takes from 2 to {MOST_DRAWS:,} draws, not {draws!r}")
    rng = np.random.default_rng(seed)
    parts = [model.weigh(records, draws, rng) for _, records in batches(codec, frame, "Weighing", WEIGHED_ROWS)]
    return pl.DataFrame([np.concatenate(own) for own in zip(*parts, strict=True)], schema=["log_likelihood", "ess"])


def _require(model: Model, operation: str, what: str, frame: pl.DataFrame) -> None:
    if not offers(model, operation):
        raise InputError(f"the model {model.name} has no {what}; use hvae or cvae")
    if frame.is_empty():
        raise InputError("there are no rows; give at least one")
