"""Rows that wait on disk in small blocks, and the merging of sorted runs of them in bounded memory."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

BLOCK_CELLS, MOST_RUNS = 50_000, 8

Spool = list[Path]


def fresh(folder: Path, ending: str = "") -> Path:
    """A name of its own for every attempt: a task may run twice when its worker is lost."""
    return folder / f"{secrets.token_hex(10)}{ending}"


def rows_for(cells: int, width: int) -> int:
    """Narrow rows cost more than their cells."""
    return max(cells // max(width, 8), 1)


def regrouped(frames: Iterable[pl.DataFrame], cells: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of this size."""
    held, count = [], 0
    for frame in frames:
        size = rows_for(cells, frame.width)
        held.append(frame)
        if (count := count + len(frame)) >= size:
            whole, rest = pl.concat(held, how="diagonal_relaxed"), count % size
            yield from whole[: count - rest].iter_slices(size)
            held, count = [whole[count - rest :]], rest
    if count:
        yield pl.concat(held, how="diagonal_relaxed")


def spooled(frames: Iterable[pl.DataFrame], folder: Path) -> Spool:
    paths = []
    for block in regrouped(frames, BLOCK_CELLS):
        paths.append(fresh(folder, ".arrow"))
        block.write_ipc(paths[-1], compression="lz4")
    return paths


def _block(path: Path) -> pl.DataFrame:
    return pl.read_ipc(path.read_bytes())


def drained(spool: Spool) -> Iterator[pl.DataFrame]:
    """Each block, which is then removed from the disk."""
    for path in spool:
        yield _block(path)
        path.unlink()


def merged(runs: Sequence[Spool], keys: list[str], folder: Path, each: Any = map) -> Iterator[pl.DataFrame]:
    """The rows of runs that are each sorted by these `keys`, as one sorted run. Keys have no nulls and no ties.

    Many runs are first merged in groups, by a function like `map`.
    """
    while len(runs) > MOST_RUNS:
        groups = [runs[top : top + MOST_RUNS] for top in range(0, len(runs), MOST_RUNS)]
        runs = list(each(partial(_as_one, keys, folder), groups))
        for path in (path for group in groups for run in group for path in run):
            path.unlink()
    return _interleaved(map(drained, filter(None, runs)), keys)


def _as_one(keys: list[str], folder: Path, runs: Sequence[Spool]) -> Spool:
    """The runs stay on disk, in case this has to be done again."""
    return spooled(_interleaved((map(_block, run) for run in runs if run), keys), folder)


def _interleaved(runs: Iterable[Iterator[pl.DataFrame]], keys: list[str]) -> Iterator[pl.DataFrame]:
    heads = {blocks: next(blocks) for blocks in runs}
    while heads:
        # No row that is still on disk comes before the least of the last rows in memory.
        lasts = pl.concat((head.select(keys)[-1] for head in heads.values()), how="vertical_relaxed")
        due, taken = lasts.sort(keys)[0], []
        for blocks, head in list(heads.items()):
            count = _count_up_to(head, due)
            taken.append(head[:count])
            if (rest := head[count:] if count < len(head) else next(blocks, None)) is None:
                del heads[blocks]
            else:
                heads[blocks] = rest
        yield pl.concat(taken, how="diagonal_relaxed").sort(keys)


def sorted_on_disk(frames: Iterable[pl.DataFrame], keys: list[str], folder: Path) -> Iterator[pl.DataFrame]:
    runs = [spooled([frame.sort(keys)], folder) for frame in regrouped(frames, 10 * BLOCK_CELLS)]
    return merged(runs, keys, folder)


def _count_up_to(frame: pl.DataFrame, bounds: pl.DataFrame) -> int:
    """How many of a sorted frame's rows do not come after the one row of `bounds`."""
    low, high = 0, len(frame)
    for bound in bounds:
        tied = frame[bound.name][low:high].cast(bound.dtype)
        low, high = low + tied.search_sorted(bound, "left")[0], low + tied.search_sorted(bound, "right")[0]
    return high
