"""What differs between a later table and training's because of how it was collected or fused, and is no anomaly."""

import numpy as np
import polars as pl

from telemend.data.fusion.columns import OTHER
from telemend.data.fusion.grid import FEW_WINDOWS
from telemend.data.table import Table
from telemend.support.errors import InputError, listing, warn
from telemend.tasks.fusion.history import History
from telemend.tasks.fusion.windows import GAUGE, TOTAL, Windows

COMMON, FEW_ROWS = 0.25, 20  # a field in more than this share and this number of rows is part of its source's format
STEADY = 0.99  # of the windows
NEWS = 3  # the windows for which a link to a new entity, or to one that has gone, counts
REMEDY = "fuse with like= or --like, or fit again"


def heard(windows: Windows) -> Windows:
    """Training's, where a source with no past to speak of, as of alerts on a good day, was quiet and not absent."""
    for total in np.flatnonzero(windows.kinds == TOTAL):
        if (absent := np.isnan(windows.values[:, total])).sum() > len(absent) - 2:
            windows.values[np.ix_(absent, (windows.totals == total) & (windows.kinds != GAUGE))] = 0
    return windows


def comparable(windows: Windows, history: History) -> Windows:
    """With the cells that training's cannot be compared with made NaN or muted, in place."""
    known = len(history.names)
    is_new, is_here = np.arange(len(windows.names)) >= known, np.array(list(map(bool, windows.parts)))
    had = np.r_[history.commonness(), np.zeros(is_new.sum())]
    if not is_here[windows.totals[:known]].any():
        sources = listing(sorted({own.source for own in windows.columns[:known]}))
        raise InputError(f"the model learned the sources {sources}, and this has none; name them so")
    is_common = _is_common(windows)
    strange = (is_new | (is_common & (had < 2)))[windows.totals]
    added = ~strange & is_new[windows.fields] & is_common
    lost = ~is_here & (had > COMMON * had[windows.totals]) & (np.nansum(windows.values, axis=0)[windows.totals] > 0)
    lost &= np.bincount(windows.fields, is_here)[windows.fields] == 0
    for own, words in ((strange, "never saw these sources, so they"), (added, "never saw these fields, so they")):
        if own.any():
            warn(f"training {words} are left out: {_listed(windows, own, own is strange)}")
    if lost.any():
        warn(f"this table lacks fields of training, so they are not judged: {_listed(windows, lost)}; {REMEDY}")
    windows.values[:, strange | added] = np.nan
    _hide_merged(windows, is_here)
    _hide_old_news(windows, history)
    return windows


def _is_common(windows: Windows) -> np.ndarray:
    """For a source's records, among all rows; for another column, its field among the rows with such records."""
    rows = np.zeros(len(windows.names))
    for first in np.unique(windows.fields):
        own = windows.values[:, windows.fields == first]
        rows[first] = np.sum(~np.isnan(own) if windows.kinds[first] == GAUGE else (own > 0).any(axis=1))
    among = np.where(windows.kinds == TOTAL, len(windows.values), rows[windows.totals])
    return rows[windows.fields] > np.maximum(COMMON * among, FEW_ROWS)


def _listed(windows: Windows, chosen: np.ndarray, as_sources: bool = False) -> str:
    columns = (windows.columns[at] for at in np.flatnonzero(chosen))
    names = {own.source if as_sources else own.name.partition("=")[0] for own in columns}
    return listing(sorted(names))


def _hide_merged(windows: Windows, is_here: np.ndarray) -> None:
    """A value that has no column here may be among those that are counted together, and then neither count is known."""
    merged = np.zeros(len(windows.names), bool)
    for other, column in enumerate(windows.columns):
        if column.value == OTHER and column.name in windows.parts[other]:
            own = (windows.fields == windows.fields[other]) & ~is_here
            if own.any() and (rows := windows.values[:, other] > 0).any():
                own[other] = merged[other] = True
                windows.muted[np.ix_(rows, own)] = True
    if merged.any():
        warn(
            f"other values have columns than in training, so some are not judged: {_listed(windows, merged)}; {REMEDY}"
        )


def _hide_old_news(windows: Windows, history: History) -> None:
    """A pod that is replaced changes its neighbours' links for good. That is one incident, not one without end."""
    rows, known = dict(windows.by_entity()), set(history.entities)
    order, starts = np.concatenate([np.zeros(0, int), *rows.values()]), np.cumsum([0, *map(len, rows.values())])
    is_new = ~windows.entities.is_in(history.entities).to_numpy()
    names = {at: str(own.value) for at, own in enumerate(windows.columns) if own.value in known or own.value in rows}
    for at, name in names.items():
        if name in known:
            news = ~np.isin(windows.seconds, windows.seconds[rows.get(name, [])]) & (windows.values[:, at] == 0)
        else:
            news = windows.values[:, at] > 0
            windows.muted[is_new & news, at] = True
        times = np.r_[0, news[order].cumsum()]
        times = times[1:] - times[starts[:-1]].repeat(np.diff(starts))
        windows.muted[order[news[order] & (times > NEWS)], at] = True


def steady(windows: Windows, window: float) -> list[str]:
    """None, unless most windows follow one another."""
    moments = np.unique(windows.seconds)
    if len(moments) <= FEW_WINDOWS or np.mean(np.diff(moments) < 1.5 * window) < 0.9:
        return []
    return [entity for entity, rows in windows.by_entity() if len(rows) >= STEADY * len(moments)]


def missing(table: Table, windows: Windows, steady: list[str]) -> pl.DataFrame:
    """The spells of two windows or more in which a steady entity has no row, while another has."""
    rows = pl.DataFrame({"entity": windows.entities, "time": table.frame[str(table.time)]})
    times = rows.filter(pl.col("entity").is_in(steady))["time"].unique().sort().to_frame().with_row_index("place")
    every = pl.DataFrame({"entity": steady}, {"entity": pl.String}).join(times, how="cross")
    gone = every.join(rows, on=["entity", "time"], how="anti").sort("entity", "place")
    spells = gone.group_by("entity", spell=pl.col("place") - pl.int_range(pl.len()))
    found = spells.agg(start=pl.min("time"), end=pl.max("time"), windows=pl.len()).filter(pl.col("windows") > 1)
    found = found.drop("spell").sort("start", "entity")
    if len(found):
        names = listing(found["entity"].unique(maintain_order=True).to_list())
        warn(f"no source has a record of {names}, first at {found['start'][0]}; in training they never fell silent")
    return found
