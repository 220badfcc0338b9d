"""What `Filler.fill` returns for a Table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from telemend.data.columns import NUMERIC
from telemend.data.frames import is_hole
from telemend.data.table import Table
from telemend.data.table_codec import TableCodec, spelled
from telemend.models.base import Imputed, Model
from telemend.support.errors import check_level
from telemend.support.progress import progress
from telemend.tasks.marks import marked
from telemend.tasks.table.batches import batches
from telemend.tasks.table.learner import embedded, offers, weighed
from telemend.tasks.table.readers import Readers


class Imputation:
    """Frames here have the input's rows and columns. Identifiers, text, times and entities are never guessed.

    Attributes:
        data: The input.
        model: The model's name.
    """

    def __init__(self, data: Table, codec: TableCodec, model: Model, seed: int, readers: Readers | None = None) -> None:
        self.data, self.model, self._codec, self._model, self._seed = data, model.name, codec, model, seed
        holes = {name: is_hole(data.frame[name]).to_numpy() for name in codec.types if name in data.frame.columns}
        self._holes = {name: np.flatnonzero(own) for name, own in holes.items() if own.any()}
        self._rows = np.unique(np.concatenate([np.zeros(0, int), *self._holes.values()]))
        gappy, impute = data.frame[self._rows], (readers or Readers()).impute
        self._parts = [impute(codec, gappy[rows], records, model) for rows, records in batches(codec, gappy, "Filling")]
        self.frame = self._patched(self._cells(lambda part: part.best))

    @property
    def table(self) -> Table:
        """`frame` as a Table."""
        return self.data.with_frame(self.frame)

    @cached_property
    def generated(self) -> pl.DataFrame:
        """True for each value that was guessed."""
        return pl.DataFrame([is_hole(own) & ~is_hole(self.frame[own.name]) for own in self.data.frame])

    @cached_property
    def confidence(self) -> pl.DataFrame:
        """The probability of each cell of a discrete column. Other columns are null: see `interval`."""
        chances, table = self._cells(lambda part: part.chance), {}
        for name in self.frame.columns:
            table[name] = np.full(len(self.frame), 1.0 if name in self._codec.coded else np.nan)
            if name in chances and name in self._codec.coded:
                table[name][self._holes[name]] = chances[name]
        return pl.DataFrame(table).fill_nan(None)

    def interval(self, level: float = 0.9) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The low and high edge of every numeric cell. A recorded cell is both, as is a discrete one's best guess."""
        check_level(level)
        numeric = [self._codec.types.get(name) in NUMERIC for name in self._codec.owners]

        def edge(at: float) -> pl.DataFrame:
            return self._patched(self._cells(lambda part: np.where(numeric, part.quantile(at), part.best)))

        return edge((1 - level) / 2), edge((1 + level) / 2)

    def draw(self, n: int) -> list[pl.DataFrame]:
        """Whole frames that might have been, in which each row's cells make sense together."""
        rng = np.random.default_rng(self._seed)
        return [self._patched(self._cells(lambda part: part.draw(rng)), rng) for _ in progress(range(n), "Drawing")]

    def marked(self, level: float | None = None) -> pl.DataFrame:
        """`frame` for a file: a last column, `generated`, names the guessed cells of each row.

        With a `level`, each numeric column that had holes also gets the edges of that interval.
        """
        return marked(self, self._codec.types, level)

    def embed(self, rows: np.ndarray) -> pl.DataFrame | None:
        """These rows' latent position and cluster, if the model has them."""
        return embedded(self._codec, self.data.frame[rows], self._model) if offers(self._model, "embed") else None

    def likelihood(self, rows: np.ndarray, draws: int = 200) -> pl.DataFrame | None:
        """These rows' `log_likelihood` and `ess`, if the model samples them."""
        if not offers(self._model, "weigh"):
            return None
        return weighed(self._codec, self.data.frame[rows], self._model, draws, self._seed)

    def _cells(self, values_of: Callable[[Imputed], np.ndarray]) -> dict[str, np.ndarray]:
        """A value for each hole of each column."""
        values, names = [values_of(part) for part in self._parts], list(self._codec.types)
        return {
            name: np.concatenate([own[:, names.index(name)] for own in values])[np.searchsorted(self._rows, rows)]
            for name, rows in self._holes.items()
        }

    def _patched(self, cells: dict[str, np.ndarray], rng: np.random.Generator | None = None) -> pl.DataFrame:
        """Only holes are written, so recorded cells never pass through floating point."""
        columns = []
        for name, values in cells.items():
            column, guessed = self.data.frame[name], self._codec.decode(name, values, rng)
            column = column.cast(guessed.dtype) if not column.count() else column
            if guessed.dtype != column.dtype and name in self._codec.coded:
                guessed = _respelled(guessed, column)
            guessed = guessed.round() if guessed.dtype.is_float() and column.dtype.is_integer() else guessed
            sources = np.arange(len(column))
            sources[self._holes[name]] = len(column) + np.arange(len(values))
            columns.append(pl.concat([column, guessed.cast(column.dtype, strict=False)]).gather(sources))
        return self.data.frame.with_columns(columns)

    def __repr__(self) -> str:
        return f"Imputation({sum(map(len, self._holes.values())):,} cells filled, model={self.model!r})"


def _respelled(levels: pl.Series, column: pl.Series) -> pl.Series:
    """Training's levels as a column of another dtype writes them."""
    own, text = column.drop_nulls().unique(maintain_order=True), levels.cast(pl.String)
    if any(some.dtype.is_numeric() or some.dtype == pl.Boolean for some in (levels, column)):
        ways = dict(zip(spelled(own, True), own.cast(pl.String), strict=True))
        text = spelled(levels, True).replace(ways)
    return text.is_in(["1", "true"]) if column.dtype == pl.Boolean else text
