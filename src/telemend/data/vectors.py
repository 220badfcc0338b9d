"""Sessions as counts of their events, and of runs of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.sequences import LOST
from telemend.data.table import Table
from telemend.data.templates_masks import WILD
from telemend.data.vocabulary import Vocabulary
from telemend.support.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST_RUN = 10
MOST_COLUMNS, MOST_CELLS = 10_000, 250_000_000  # of a Table
_COLUMN = r"(?s)^n(\d*)(?:\(.*\)|_unseen)$"


@dataclass(frozen=True)
class Counts:
    """Count vectors in sparse form.

    Attributes:
        matrix: A row for each session, and a column for each name in `columns`.
        sessions: Each row's session and, where the events have one, its label.
    """

    matrix: "csr_array"
    columns: list[str]
    sessions: pl.DataFrame

    def table(self) -> Table:
        rows, width = self.matrix.shape
        if width > MOST_COLUMNS or rows * width > MOST_CELLS:
            raise InputError(
                f"{rows:,} sessions by {width:,} counts are over a table's limit of {MOST_COLUMNS:,} columns or "
                f"{MOST_CELLS:,} cells; count shorter runs, or keep them sparse with sparse=True or a .npz file"
            )
        counts = pl.DataFrame(self.matrix.T.toarray(order="C"), schema=self.columns, orient="col")
        session, *label = self.sessions.columns
        types = {session: "id"} | dict.fromkeys(self.columns, "count")
        return Table(self.sessions.hstack(counts), types=types, label=next(iter(label), None))


Like = Table | Counts | Sequence[str] | None


@overload
def vectors(events: Events, ngrams: int = 1, *, like: Like = None, sparse: Literal[False] = False) -> Table: ...
@overload
def vectors(events: Events, ngrams: int = 1, *, like: Like = None, sparse: Literal[True]) -> Counts: ...
def vectors(events: Events, ngrams: int = 1, *, like: Like = None, sparse: bool = False) -> Table | Counts:
    """Count each session's events. Sessions keep their order, their name and their label.

    The column `n(open)` counts an event or a template, and `n2(open > read)` a run of two. Lost events are not counted.

    Args:
        events: Events whose `by` names the sessions.
        ngrams: Also count runs of up to this many events.
        like: Earlier vectors, or their columns' names, to count under the same columns. Whatever has no column there
            goes to `n_unseen`, `n2_unseen` and so on, which are otherwise 0.
        sparse: Give `Counts`, with a SciPy matrix, in place of a Table.
    """
    if not isinstance(events, Events):
        raise InputError(f"vectors are made of Events, not of {type(events).__name__}; name the column of events")
    if events.by is None:
        raise InputError("these events are not in sessions; group them with sessions(), or --by, --pattern or --window")
    if ngrams not in range(1, LONGEST_RUN + 1):
        raise InputError(f"ngrams is a whole number from 1 to {LONGEST_RUN}, not {ngrams!r}")
    column, known = events.frame[events.event], None if like is None else _known(like)
    vocabulary = Vocabulary.fit(column) if known is None else _vocabulary(known, column)
    if known is not None:
        ngrams = int(known.str.extract(_COLUMN).replace("", "1").cast(pl.Int64).to_numpy().max())
    sessions, owners = _sessions(events, events.by)
    order = np.argsort(owners, kind="stable")
    runs = _runs(vocabulary.codes(column)[order], owners[order], vocabulary.names.cast(pl.String), ngrams)
    counts = Counts(*_counted(list(runs), known, len(sessions)), sessions)
    return counts if sparse else counts.table()


def _known(like: Table | Counts | Sequence[str]) -> pl.Series:
    names = pl.Series(list(getattr(getattr(like, "frame", like), "columns", like)), dtype=pl.String)  # type: ignore[arg-type]
    if "n_unseen" not in names:
        raise InputError("`like` has no column 'n_unseen'; give vectors that telemend made, with all their columns")
    return names.filter(names.str.contains(_COLUMN))


def _vocabulary(known: pl.Series, column: pl.Series) -> Vocabulary:
    names = known.str.extract(r"(?s)^n\((.*)\)$").drop_nulls().alias("name")
    if column.dtype.is_numeric() and not (numbers := names.cast(pl.Float64, strict=False)).has_nulls():
        return Vocabulary(
            (numbers if names.cast(pl.Int64, strict=False).has_nulls() else names.cast(pl.Int64)).to_frame()
        )
    is_mined = names.str.contains(WILD, literal=True).any() or Vocabulary.fit(names).mined
    return Vocabulary(names.to_frame(), is_mined and column.dtype != pl.Enum)


def _sessions(events: Events, by: str) -> tuple[pl.DataFrame, np.ndarray]:
    """A session's label is the highest of its events', or of labels in words, the rarest."""
    rows = events.frame.select(by, *filter(None, [events.label]))
    sessions = rows.select(by).unique(maintain_order=True)
    owners = rows.join(sessions.with_row_index("\0"), on=by, nulls_equal=True, maintain_order="left")["\0"].to_numpy()
    if events.label:
        label = pl.col(events.label)
        is_ordered = rows.dtypes[1].is_numeric() or rows.dtypes[1] == pl.Boolean
        ranked = rows.drop_nulls(events.label).sort(
            label if is_ordered else -pl.len().over(label).cast(pl.Int64), label.cast(pl.String)
        )
        sessions = sessions.join(
            ranked.unique(by, keep="last"), on=by, how="left", nulls_equal=True, maintain_order="left"
        )
    return sessions, owners


def _runs(
    codes: np.ndarray, owners: np.ndarray, names: pl.Series, longest: int
) -> Iterator[tuple[str, pl.Series, np.ndarray, np.ndarray]]:
    """For each length: its columns' prefix, the names of its distinct runs, and each run's session and number."""
    words = pl.concat([names, pl.Series([None], dtype=pl.String)])  # a run with an unseen event has no name
    starts = np.flatnonzero(codes != LOST)
    numbers, texts = codes[starts].astype(np.int64), words
    yield "n", texts, owners[starts], numbers
    for size in range(2, longest + 1):
        ends = np.minimum(starts + size - 1, len(codes) - 1)
        whole = (starts + size <= len(codes)) & (owners[ends] == owners[starts]) & (codes[ends] != LOST)
        pairs = pl.Series(numbers[whole] * len(words) + codes[ends[whole]])
        distinct, starts = pairs.unique().sort(), starts[whole]
        numbers = distinct.search_sorted(pairs).to_numpy().astype(np.int64)
        texts = texts.gather(distinct // len(words)) + " > " + words.gather(distinct % len(words))
        yield f"n{size}", texts, owners[starts], numbers


def _counted(
    runs: list[tuple[str, pl.Series, np.ndarray, np.ndarray]], known: pl.Series | None, sessions: int
) -> tuple["csr_array", list[str]]:
    from scipy.sparse import csr_array

    named = [(f"{prefix}(" + texts + ")", f"{prefix}_unseen") for prefix, texts, *_ in runs]
    if known is None:
        known = pl.concat(pl.concat([own.drop_nulls(), pl.Series([rest])]) for own, rest in named).unique(
            maintain_order=True
        )
    matrix = csr_array((sessions, len(known)), dtype=np.int32)
    for (own, rest), (*_, owners, numbers) in zip(named, runs, strict=True):
        if (unseen := known.index_of(rest)) is None:
            raise InputError(f"`like` has no column {rest!r}; give vectors that telemend made, with all their columns")
        places = own.replace_strict(known, range(len(known)), default=unseen).to_numpy()[numbers]
        matrix += csr_array(
            (np.ones(len(places), np.int32), (owners.astype(np.int32), places.astype(np.int32))), matrix.shape
        )
    return matrix, known.to_list()
