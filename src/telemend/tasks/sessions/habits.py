"""The usual waits and arguments of each kind of event.

Each is learned once without each fold, and once from all. A usual value costs nothing, so that many columns do not add
up to noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from telemend.data.columns import column_kinds
from telemend.data.sequences import LOST
from telemend.data.table_types import words_of
from telemend.tasks.sessions.streams import FOLDS, LARGEST, Streams, hashed
from telemend.tasks.sessions.surrogates import names_someone

MOST_ARGUMENTS, MOST_ROWS = 8, 200_000
MOST_LEVELS = 32  # of whole numbers; so few are codes, not amounts
FEWEST_CHANGES = 20  # a column that changes less often, such as a date or a version, describes the file
# These say how things went, so that a first change is news.
OUTCOMES = {"level", "levelname", "loglevel", "lvl", "severity", "status", "result", "outcome"}
EDGE, FEW = 0.01, 20  # the share outside the usual range on each side, and the rows that earn half the trust
DRIFT = 0.2  # a column is left out if this share of its last rows is strange to the rest
FREE = 2.0  # nats by which a level may be rarer than its kind's usual ones
ANY = -1  # the context that stands in for kinds never seen


@dataclass(frozen=True)
class Habit:
    """Of one column. `form` is "wait", "amount" or "level". Amounts and waits are compared as asinh(value / unit).

    `table` has a row for each `key`, which holds a fold and a context: the kind, or for a wait that and the one before.
    It gives the `usual` value, and either the `low` and `high` edge of the range or the nats of a `new` level.
    `levels` has the `nats` of each level that was seen, by a key that also holds the level's hash. Of users,
    addresses and the like, nothing but those hashes is kept, and `usual` is null.
    """

    name: str
    form: str
    unit: float
    table: pl.DataFrame
    levels: pl.DataFrame

    @classmethod
    def fit(cls, name: str, form: str, streams: Streams, folds: np.ndarray, at: np.ndarray) -> Self:
        """From the positions `at`, which are in these `folds`."""
        sizes = abs(_values(name, form, streams, at)) if form != "level" else np.ones(1)
        unit = max(float(np.quantile(sizes[sizes > 0], 0.05)), 1 / LARGEST) if (sizes > 0).any() else 1.0
        rows = cls(name, form, unit, pl.DataFrame(), pl.DataFrame())._rows(streams, at, folds)
        if form == "level":
            seen = _column(name, streams, at[rows["place"]])
            rows = rows.with_columns(usual=(seen.clear(len(seen)) if names_someone(seen) else seen).cast(pl.String))
            rows = rows.group_by("fold", "context", "value").agg(pl.first("usual"), count=pl.len().cast(pl.Int64))
            rows = pl.concat([rows, rows.with_columns(context=pl.lit(ANY, pl.Int64))])
        others = [rows.filter(pl.col("fold") != fold).with_columns(key=_key(fold)) for fold in range(FOLDS + 1)]
        if form == "level":
            return cls(name, form, unit, *_rarities(pl.concat(others)))
        return cls(name, form, unit, pl.concat(map(_ranges, others)).sort("key"), pl.DataFrame())

    def _rows(self, streams: Streams, at: np.ndarray, folds: np.ndarray) -> pl.DataFrame:
        """Those of these positions that have a value, each with its `place` among them."""
        codes, values = streams.sequences.codes, _values(self.name, self.form, streams, at)
        present = np.flatnonzero((codes[at] != LOST) & (values >= 0 if self.form == "level" else np.isfinite(values)))
        at, values, contexts = at[present], values[present], codes[at[present]].astype(np.int64)
        if self.form == "wait":
            contexts += (codes[at - 1].astype(np.int64) + 1) * (streams.sequences.kinds + 1)
        values = values if self.form == "level" else np.arcsinh(values / self.unit)
        return pl.DataFrame({"place": present, "fold": folds[present], "context": contexts, "value": values})

    def _matched(self, streams: Streams, at: np.ndarray, folds: np.ndarray, *wanted: str) -> pl.DataFrame:
        rows = self._rows(streams, at, folds).with_columns(key=_key(pl.col("fold")))
        if self.form == "level":
            known = pl.col("key").is_in(self.table["key"].implode())
            rows = rows.with_columns(key=pl.when(known).then("key").otherwise(pl.col("fold") + ANY * (FOLDS + 1)))
        return rows.join(self.table.select("key", *wanted), "key")

    def surprise(self, streams: Streams, at: np.ndarray, folds: np.ndarray) -> np.ndarray:
        if self.form == "level":
            rows = self._matched(streams, at, folds, "new").join(self.levels, ["key", "value"], how="left")
            nats = rows["nats"].fill_null(rows["new"])
        else:
            rows, value = self._matched(streams, at, folds, "low", "high", "trust"), pl.col("value")
            beyond = pl.max_horizontal(value - pl.col("high"), pl.col("low") - value, 0)
            width = ((pl.col("high") - pl.col("low")) / 4).clip(0.25)
            nats = rows.select(6 * pl.col("trust") * (beyond / width).log1p().clip(0, 4)).to_series()
        found = np.zeros(len(at), np.float32)
        found[rows["place"].to_numpy()] = nats.to_numpy()
        return found

    def contrast(self, streams: Streams, at: np.ndarray, folds: np.ndarray) -> tuple[pl.Series, pl.Series]:
        """The values seen and the usual ones."""
        rows = self._matched(streams, at, folds, "usual")
        usual = rows["usual"].clear(len(at)).scatter(rows["place"], rows["usual"])
        if self.form == "level":
            return _column(self.name, streams, at), usual
        return pl.Series(_values(self.name, self.form, streams, at)), usual.sinh() * self.unit


def learn_habits(streams: Streams, folds: np.ndarray, rng: np.random.Generator) -> list[Habit]:
    taught = np.flatnonzero((folds < FOLDS) & (streams.sequences.codes != LOST))
    at = rng.permutation(taught)[:MOST_ROWS]
    at = at[np.argsort(streams.rows[at])]  # in the file's order
    habits = [Habit.fit(time, "wait", streams, folds[at], at)] if (time := streams.events.time) else []
    last = (np.arange(len(at)) >= 0.8 * len(at)).astype(np.int8)
    for name, form in _arguments(streams, at).items():
        late = Habit.fit(name, form, streams, last, at).surprise(streams, at[last == 1], last[last == 1])
        if (late > 0).sum() <= DRIFT * _column(name, streams, at[last == 1]).count():
            habits.append(Habit.fit(name, form, streams, folds[at], at))
    return habits


def _arguments(streams: Streams, at: np.ndarray) -> dict[str, str]:
    """The form of the fullest arguments that are neither ids nor free text."""
    events, forms = streams.events, {}
    roles = (events.event, events.time, events.by, events.label, events.thread, events._usual_label(events.given_types))
    plain = (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
    columns = [own for own in events.frame if own.name not in roles and (own.dtype.is_numeric() or own.dtype in plain)]
    for whole in sorted(columns, key=lambda own: (not _is_outcome(own), -own.count(), own.name))[: 3 * MOST_ARGUMENTS]:
        own, name = _column(whole.name, streams, at), whole.name
        given = {name: events.given_types[name]} if name in events.given_types else {}
        if own.ne_missing(own.shift()).sum() < FEWEST_CHANGES and not _is_outcome(own):
            continue
        kind = column_kinds(own.to_frame(), [name], given)[name]
        if kind not in ("id", "text"):
            coded = not given and own.dtype.is_integer() and own.n_unique() <= MOST_LEVELS
            forms[name] = "level" if kind == "categorical" or coded or not own.dtype.is_numeric() else "amount"
    return dict(list(forms.items())[:MOST_ARGUMENTS])


def _is_outcome(column: pl.Series) -> bool:
    words = words_of(column.name)
    return column.count() > 0 and bool(OUTCOMES.intersection(words[-2:] if words[-1:] == ["code"] else words[-1:]))


def _column(name: str, streams: Streams, at: np.ndarray) -> pl.Series:
    return streams.events.frame[name].gather(streams.rows[at])


def _values(name: str, form: str, streams: Streams, at: np.ndarray) -> np.ndarray:
    if form == "wait":
        return streams.waits[at]
    column = _column(name, streams, at)
    if form == "amount":
        numbers = (column if column.dtype.is_numeric() else column.cast(pl.String)).cast(float, strict=False)
        return numbers.to_numpy().clip(-LARGEST, LARGEST)
    if column.dtype.is_float():  # pandas makes floats of whole numbers with holes
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return hashed(column)


def _key(fold: int | pl.Expr) -> pl.Expr:
    return pl.col("context") * (FOLDS + 1) + fold


def _ranges(rows: pl.DataFrame) -> pl.DataFrame:
    value = pl.col("value")
    return rows.group_by("key").agg(
        usual=value.quantile(0.5),
        low=value.quantile(EDGE),
        high=value.quantile(1 - EDGE),
        trust=pl.len() / (pl.len() + FEW),
    )


def _rarities(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Values come in bursts, so the chance of a new one is the share of rows whose value is in a single fold."""
    count = pl.col("count")
    levels = rows.group_by("key", "value").agg(pl.first("usual"), count.sum(), alone=pl.col("fold").n_unique() == 1)
    levels = levels.sort("key", "count", "value", descending=[False, True, False])
    share, fresh = count / count.sum(), (count * pl.col("alone")).sum() + 0.1

    def nats(seen: pl.Expr) -> pl.Expr:
        return (((count.sum() + 1) / (seen + fresh)).log() + (share * share.log()).sum() - FREE).clip(0)

    table = levels.group_by("key", maintain_order=True).agg(pl.first("usual"), new=nats(pl.lit(0)))
    return table, levels.select("key", "value", nats=nats(count).over("key"))
