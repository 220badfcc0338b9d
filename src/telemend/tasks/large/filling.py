"""Filling a Series or a Table in parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import polars as pl

from telemend.data.columns import NUMERIC
from telemend.data.frames import beside
from telemend.data.shape import Whole
from telemend.formats.spool import Spool, merged, regrouped, rows_for, sorted_on_disk, spooled
from telemend.formats.writing import write_chunks
from telemend.support.files import PathLike
from telemend.tasks.filler import Filler
from telemend.tasks.large import census
from telemend.tasks.large.errand import MOST_CELLS, Errand
from telemend.tasks.large.staging import PART_CELLS, ROW, Part, Staged
from telemend.tasks.large.summaries import Filled
from telemend.tasks.parallel.workers import Workers

CONTEXT = 4096  # rows on either side of a stretch
KEYS = MOMENT, ADDED, ENTITY, ANCHOR, PLACE = [
    f"__{name}__" for name in ("moment", "added", "entity", "anchor", "place")
]
MARK = "__generated__"


@dataclass(frozen=True)
class Wish:
    """`direction` is that of time through the whole input, if it has one."""

    errand: Errand
    level: float | None
    is_large: bool
    direction: int
    whole: Whole

    @property
    def keys(self) -> list[str]:
        """Added rows go by time where the whole input does, and else beside the row that they follow."""
        return [MOMENT, ADDED, ENTITY, ANCHOR] if self.direction else [ANCHOR, PLACE]


def fill(filler: Filler, data: Staged, errand: Errand, workers: Workers, out: PathLike, level: float | None) -> Filled:
    like = data.like
    is_series = like.shape == "series"
    parts = data.by_entity() if is_series else data.by_stretch()
    entities = sum(own.entities for own in workers.map(census.count, parts, "Counting")) if is_series and like.by else 1
    wish = Wish(errand, level, data.is_large, data.direction if is_series and like.time else 0, Whole(entities))
    runs, rows, cells, dtypes = [], 0, Counter[str](), {}
    for some, count, guessed, schema in chain.from_iterable(workers.map(partial(_fill, wish), parts, "Filling")):
        runs.append(some)
        rows += count
        cells.update(guessed)
        dtypes[str(schema)] = pl.DataFrame(schema=schema)
    types = (filler.codec_ if is_series else filler.learner_.codec).types
    edged = [name for name, kind in types.items() if level is not None and kind in NUMERIC and cells[name]]
    schema = pl.concat(dtypes.values(), how="diagonal_relaxed").select(like.frame.columns).schema
    write_chunks((_marked(own, schema, edged) for own in merged(runs, wish.keys, errand.folder, workers.map)), out)
    return Filled(
        like, filler.model_.name, rows, rows - len(data), {name: cells[name] for name in schema if cells[name]}
    )


def _marked(frame: pl.DataFrame, schema: pl.Schema, edged: list[str]) -> pl.DataFrame:
    """A part that had no holes in a column has no edges for it: a recorded cell is both."""
    edges = [
        frame.select(pl.coalesce(own for own in (f"__{name}_{side}__", name) if own in frame.columns))
        .to_series()
        .cast(schema[name])
        .alias(f"{name}_{side}")
        for name in edged
        for side in ("low", "high")
    ]
    return beside(frame.select(schema.names()).cast(schema), [*edges, frame[MARK].alias("generated")])


def _fill(wish: Wish, part: Part) -> list[tuple[Spool, int, dict[str, int], pl.Schema]]:
    results = []
    for frame, own in _stretches(wish, part):
        filled, guessed = _filled(wish, part, frame)
        if own is not None:
            kept = filled[ANCHOR].is_in(own.implode())
            filled, guessed = filled.filter(kept), guessed.filter(kept)
        run = spooled([filled.sort(wish.keys)], wish.errand.folder)
        results.append((run, len(filled), guessed.sum().row(0, named=True), filled.select(guessed.columns).schema))
    return results


def _stretches(wish: Wish, part: Part) -> Iterator[tuple[pl.DataFrame, pl.Series | None]]:
    """The rows to fill together, and those of them that are not only context."""
    if not wish.is_large or len(part) <= rows_for(MOST_CELLS, len(part.schema)):
        yield part.frame(), None
        return
    keys = [ENTITY, *filter(None, [part.form.time]), ROW]
    keyed = (own.with_columns(_entity(part.form.by)) for own in part.frames())
    blocks = regrouped(sorted_on_disk(keyed, keys, wish.errand.folder), PART_CELLS)
    before: list[pl.DataFrame] = []
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        after = [] if following is None else [following.head(CONTEXT).filter(pl.col(ENTITY) == block[ENTITY][-1])]
        before = [own.filter(pl.col(ENTITY) == block[ENTITY][0]) for own in before]
        yield pl.concat([*before, block, *after]).drop(ENTITY).sort(ROW), block[ROW]
        before = [block.tail(CONTEXT)]


def _entity(by: str | None) -> pl.Expr:
    """As text that sorts as the names do, with null first."""
    return (("+" + pl.col(by).cast(pl.String)).fill_null("") if by else pl.lit("")).alias(ENTITY)


def _filled(wish: Wish, part: Part, frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The filled rows with their marks and keys, and which cells were guessed."""
    form = part.form
    data: Any = form.shaped(frame)
    names, is_series = data.frame.columns, data.shape == "series"
    if is_series:  # as an id, a row's number passes through untouched, and is null in the rows that are added
        data.frame, data.types = data.frame.with_columns(frame[ROW]), data.types | {ROW: "id"}
        data.whole = wish.whole
    filling = wish.errand.task.fill(data)
    marked, width = filling.marked(wish.level), filling.frame.width
    marks = marked[:, width:].rename(lambda name: f"__{name}__")
    filled = filling.frame.hstack(marks) if is_series else filling.frame.hstack(marks).with_columns(frame[ROW])
    anchor, added = pl.col(ROW), pl.col(ROW).is_null()
    if filled[ROW].has_nulls():
        anchor = anchor.forward_fill().over(form.by or pl.lit(0), order_by=[str(form.time), ROW], nulls_last=True)
    keys = {ANCHOR: anchor, PLACE: pl.int_range(pl.len())}
    if wish.direction:
        moment = pl.col(str(form.time)).to_physical()
        moment = moment.cast(pl.Int64) if filled.select(moment).dtypes[0].is_integer() else moment
        entity = pl.when(added).then(_entity(form.by)).otherwise(pl.lit(""))
        keys |= {MOMENT: moment * wish.direction, ADDED: added.cast(pl.Int8), ENTITY: entity}
    return filled.with_columns(**keys).drop(ROW), filling.generated.select(names)
