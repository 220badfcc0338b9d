"""Keeping arguments coherent where a new stream passes from one real place to another."""

import numpy as np
import polars as pl
from numba import njit

from telemend.data.events import Events
from telemend.tasks.repair import grammar
from telemend.tasks.repair.arguments import OF_THREAD, running
from telemend.tasks.repair.layout import CPU, Layout
from telemend.tasks.sessions.surrogates import Disguise

CARRIED = ("fd", *CPU)  # arguments that later events go on using


def situations(layout: Layout, recorded: np.ndarray, disguise: Disguise) -> np.ndarray:
    """A number for each recorded position, which must agree across a seam.

    It stands for the open system call, whether the CPU is idle, and the last descriptor.
    """
    codes, (threads, following) = layout.sequences.codes[recorded], running(layout)
    kept = disguise.plain.drop(disguise.families)
    parts = [own for own in kept if own.name.lower() in CARRIED and own.dtype.is_integer()]
    if rules := grammar.learn(layout.names.cast(pl.String).to_list(), layout.sequences, threads):
        roles = rules.role[codes]
        calls = pl.Series(np.where(roles == grammar.ENTRY, codes, -roles)).set(pl.Series(roles == grammar.OTHER), None)
        parts += [calls, pl.Series(following[recorded] == 0), *(own for own in kept if own.name == "id")]
    if not parts:
        return np.zeros(len(codes), np.int32)
    frame = pl.DataFrame(part.alias(str(index)) for index, part in enumerate(parts)).fill_null(strategy="forward")
    return frame.select(pl.struct(pl.all()).rank("dense").cast(pl.Int32)).to_series().to_numpy()


def apart(numbers: pl.DataFrame, scope: str, streams: np.ndarray) -> pl.DataFrame:
    """Numbered anew, so that no two streams or rows share a value that belongs to one."""
    if scope == "all":
        return numbers
    owners = pl.Series(np.arange(len(streams)) if scope == "row" else streams)
    keys = numbers.select(pl.all().cast(pl.Int64) + owners * 2**31)
    used = pl.concat(own.drop_nulls() for own in keys).unique().sort()
    return pl.DataFrame(
        own.replace_strict(used, range(len(used)), default=None, return_dtype=pl.Int32) if len(used) else own
        for own in keys
    )


def renamed(numbers: pl.DataFrame, places: np.ndarray, bounds: np.ndarray) -> pl.DataFrame:
    """One family's numbers at these places. After a seam, whoever was at work before it carries on."""
    rows = numbers.fill_null(-1).to_numpy(order="c")
    drawn = _renamed(rows, places, bounds)
    return pl.DataFrame(drawn, numbers.columns, orient="row").select(pl.all().replace(-1, None))


@njit(cache=True)
def _renamed(numbers: np.ndarray, places: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each seam swaps names: those of the real row before the new place, for those of the last new row."""
    width = numbers.shape[1]
    drawn, swaps, count = np.empty((len(places), width), np.int32), np.empty((width, 2), np.int32), 0
    for stream in range(len(bounds) - 1):
        for at in range(bounds[stream], bounds[stream + 1]):
            place = places[at]
            if at == bounds[stream] or place != places[at - 1] + 1:
                count = 0
                for column in range(width if at > bounds[stream] and place else 0):
                    old, new = _swapped(numbers[place - 1, column], swaps, count), drawn[at - 1, column]
                    settled = False
                    for earlier in range(count):
                        settled |= swaps[earlier, 1] == old or swaps[earlier, 1] == new
                    if min(old, new) >= 0 and not settled:
                        swaps[count, 0], swaps[count, 1], count = old, new, count + 1
            for column in range(width):
                drawn[at, column] = _swapped(numbers[place, column], swaps, count)
    return drawn


@njit(cache=True, inline="always")
def _swapped(number: int, swaps: np.ndarray, count: int) -> int:
    for swap in range(count):
        old, new = swaps[swap, 0], swaps[swap, 1]
        number = new if number == old else old if number == new else number
    return number


def attributes(events: Events, columns: list[str]) -> dict[str, str]:
    """The columns that describe a thread, such as its program, each with the column that holds that thread."""
    frame, found = events.frame, {}
    for name in columns:
        side = name.removesuffix("comm")
        if events.thread and name in OF_THREAD and frame[name].count() >= 0.95 * frame[events.thread].count():
            found[name] = events.thread
        elif side != name and side:
            found[name] = next((side + ending for ending in ("tid", "pid") if side + ending in columns), "")
    return {name: thread for name, thread in found.items() if thread in columns and thread != name}


def described(numbers: dict[str, pl.Series], owners: dict[str, str], families: dict[str, str]) -> dict[str, pl.Series]:
    """These attributes, each as it first was for its thread. Threads are numbered over all streams by now."""
    owners = {name: thread for name, thread in owners.items() if name in numbers and thread in numbers}
    tables = {name: pl.DataFrame({"thread": numbers[own], "value": numbers[name]}) for name, own in owners.items()}
    settled = {}
    for name, table in tables.items():
        alike = [
            own
            for other, own in tables.items()
            if other == name or families[other] == families[name] != families[owners[name]]
        ]
        first = pl.concat(alike).drop_nulls().unique("thread", keep="first", maintain_order=True)
        values = table["thread"].replace_strict(
            first["thread"], first["value"], default=None, return_dtype=table["value"].dtype
        )
        settled[name] = values.zip_with(values.is_not_null() & table["value"].is_not_null(), table["value"]).alias(name)
    return settled
