"""A sample in chunks. Each has its own seed, and they take turns at the numbers behind identifiers."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from telemend.data.shape import Shape
from telemend.data.surrogates import ROOM
from telemend.formats.spool import Spool, drained, merged, rows_for, spooled
from telemend.formats.writing import write_chunks
from telemend.support.errors import InputError
from telemend.support.files import PathLike
from telemend.tasks.large.errand import Errand
from telemend.tasks.large.staging import ROW
from telemend.tasks.large.summaries import Sampled
from telemend.tasks.parallel.workers import Workers
from telemend.tasks.synthesizer import Synthesizer

CHUNK_CELLS, MOST_CHUNKS = 1_000_000, 100_000
KEYS = NONE, MOMENT, CHUNK, _ = ["__none__", "__moment__", "__chunk__", ROW]


@dataclass(frozen=True)
class Wish:
    errand: Errand
    n: int
    size: int
    given: Mapping[str, Any]

    @property
    def chunks(self) -> int:
        return -(-self.n // self.size)


class Drawn(NamedTuple):
    rows: Spool
    size: int
    like: Shape


def chunk_size(synthesizer: Any) -> int:
    """In rows, or in sequences. A sample of no more is drawn whole."""
    if synthesizer.shape_ != "events":
        width = synthesizer.learner_.width if synthesizer.shape_ == "table" else synthesizer.codec_.width
        return rows_for(CHUNK_CELLS, width)
    composer = synthesizer.composer_
    rows = rows_for(CHUNK_CELLS, composer.empty.width)
    return max(int(rows / np.diff(composer.bounds).mean()), 1) if composer.roles["by"] else rows


def sample(
    synthesizer: Synthesizer, n: int, given: Mapping[str, Any], errand: Errand, workers: Workers, out: PathLike
) -> Sampled:
    wish = Wish(errand, n, chunk_size(synthesizer), dict(given))
    if wish.chunks > MOST_CHUNKS:
        raise InputError(f"a sample of this width has at most {MOST_CHUNKS * wish.size:,} rows or sequences, not {n:,}")
    _check_room(synthesizer, n, wish.chunks * wish.size)
    drawn = list(workers.map(partial(_draw, wish), range(wish.chunks), "Drawing"))
    like, rows = drawn[0].like, sum(own.size for own in drawn)
    if _is_by_time(synthesizer, like):
        frames: Iterable[pl.DataFrame] = (
            own.drop(KEYS) for own in merged([own.rows for own in drawn], KEYS, errand.folder, workers.map)
        )
    elif like.shape == "series":
        frames = _counting_on(synthesizer, [own.rows for own in drawn])
    elif like.shape == "events" and like.time and not like.by:
        frames = _later(like.time, [own.rows for own in drawn])
    else:
        frames = chain.from_iterable(drained(own.rows) for own in drawn)
    write_chunks(frames, out, like, rows)
    return Sampled(like, synthesizer.model_.name, rows, n if like.shape == "events" and like.by else None)


def _check_room(synthesizer: Any, n: int, turns: int) -> None:
    """Numbers are dealt out as if the last chunk were full, which makes `turns` rows."""
    if synthesizer.shape_ == "events" and synthesizer.composer_.roles["by"]:
        _numbered(pl.Series([n - 1]), synthesizer.composer_.empty[synthesizer.composer_.roles["by"]])
    for name, own in synthesizer.learner_.surrogates.items() if synthesizer.shape_ == "table" else ():
        is_address, once = isinstance(own["prefix"], int), 1 - sum(own["shares"]) - own["tail"][0]
        room = 2**24 if is_address else ROOM if synthesizer.learner_.codec.levels[name].dtype.is_numeric() else np.inf
        if once * turns > room:
            raise InputError(
                f"{name!r} has room for {room:,} made-up values, which is about {int(room / once):,} rows; "
                "ask for fewer, or leave the column out"
            )


def _is_by_time(synthesizer: Any, like: Shape) -> bool:
    """Whether a whole sample is in order of time."""
    if like.shape == "events":
        return bool(like.time and like.by and synthesizer.composer_.pace.merged)
    return like.shape == "table" and like.time is not None


def _draw(wish: Wish, index: int) -> Drawn:
    task, turn = copy(wish.errand.task), (index, wish.chunks)
    first, count = index * wish.size, min(wish.size, wish.n - index * wish.size)
    seed = int(np.random.SeedSequence([task.seed, index]).generate_state(1, np.uint64)[0])
    if task.shape_ == "series":
        rows, rng = first + np.arange(count), np.random.default_rng(seed)
        made = task._sample_series(task._fitted_model(), wish.n, rows, wish.given, rng)
    else:
        (_take_turns if task.shape_ == "table" else _take_turns_at_names)(task, turn)
        made = task.sample(count, wish.given, seed)
    frame = made.frame
    if made.shape == "events" and made.by:
        frame = frame.with_columns(
            _numbered(frame[made.by].cast(pl.String).cast(pl.Float64).cast(pl.Int64) + first, frame[made.by])
        )
    if _is_by_time(task, made):
        moment = pl.col(made.time).to_physical()
        keys = (moment.is_null().cast(pl.Int8), moment.fill_null(0), pl.lit(index), pl.int_range(pl.len()))
        frame = frame.with_columns(**dict(zip(KEYS, keys, strict=True))).sort(KEYS)
    return Drawn(spooled([frame], wish.errand.folder), len(frame), made.with_frame(made.frame.clear()))


def _numbered(numbers: pl.Series, like: pl.Series) -> pl.Series:
    names = (numbers.cast(pl.String) if like.dtype == pl.Categorical else numbers).cast(like.dtype, strict=False)
    if names.has_nulls() or (like.dtype == pl.Float32 and (numbers > 2**24).any()):
        raise InputError(f"the {like.dtype} of {like.name!r} cannot number so many sequences; give it a wider type")
    return names.alias(like.name)


def _take_turns(task: Any, turn: tuple[int, int]) -> None:
    own = task.learner_
    keys = own.keys | {"called": own.keys["called"] | {"turn": turn}} if own.keys.get("called") else own.keys
    task.learner_ = replace(
        own, keys=keys, surrogates={name: how | {"turn": turn} for name, how in own.surrogates.items()}
    )


def _take_turns_at_names(task: Any, turn: tuple[int, int]) -> None:
    own = task.composer_
    # Without `by`, the chunks are one stream, whose threads carry on.
    private = ("row", "stream") if own.roles["by"] else ("row",)
    turns = {family: turn for family, scope in own.disguise.scopes.items() if scope in private}
    task.composer_ = replace(own, disguise=replace(own.disguise, turns=turns))


def _counting_on(synthesizer: Synthesizer, chunks: list[Spool]) -> Iterator[pl.DataFrame]:
    """A counter that never fell in training goes on from where the chunk before left it."""
    codec, last = synthesizer.codec_, None
    for frame in (pl.concat(drained(own)) for own in chunks):
        if last is not None:
            same = pl.col(codec.by).eq_missing(last[codec.by][0]) if codec.by else pl.lit(True)
            home = codec.homes[last[codec.by].cast(pl.String)[0]] if codec.by else 0
            for name, (low, _, falls) in zip(codec.counters, np.nan_to_num(codec.extents[home]), strict=True):
                if not falls and last[name][0] is not None:
                    moved = pl.col(name) + (last[name][0] - (int(low) if frame[name].dtype.is_integer() else low))
                    moved = moved.round(codec.decimals[name]) if name in codec.decimals else moved
                    frame = frame.with_columns(pl.when(same).then(moved).otherwise(name).cast(frame[name].dtype))
        yield frame
        last = frame[-1]


def _later(time: str, chunks: list[Spool]) -> Iterator[pl.DataFrame]:
    """One stream's chunks, each from the time at which the one before ended."""
    last = None
    for frame in (pl.concat(drained(own)) for own in chunks):
        clock = frame[time].to_physical()
        if last is not None:
            clock = clock - clock[0] + last
        yield frame.with_columns(clock.cast(frame[time].dtype))
        last = clock[-1]
