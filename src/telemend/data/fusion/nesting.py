"""Which call lies within which, and the time that each spends outside those within it."""

import numpy as np
import polars as pl

MOST_STEPS = 256  # how many earlier records are tried as a call's parent


def by_ids(spans: pl.Series, parents: pl.Series, traces: pl.Series | None = None) -> np.ndarray:
    """The number of each record's parent, or -1. A span's id need only be unique in its trace."""
    frame = pl.DataFrame({"span": spans, "parent": parents}).with_columns(trace=0 if traces is None else traces)
    if spans.dtype != parents.dtype:
        common = pl.Float64 if spans.dtype.is_numeric() and parents.dtype.is_numeric() else pl.String
        frame = frame.with_columns(pl.col("span", "parent").cast(common))
    known = frame.select("trace", parent="span", place=pl.int_range(pl.len())).drop_nulls("parent")
    known = known.unique(["trace", "parent"], keep="first")
    found = frame.join(known, on=["trace", "parent"], how="left", nulls_equal=True, maintain_order="left")
    places = found["place"].fill_null(-1).to_numpy()
    return np.where(places == np.arange(len(places)), -1, places)


def by_enclosure(
    keys: np.ndarray, wanted: np.ndarray, starts: np.ndarray, lengths: np.ndarray, slack: float
) -> np.ndarray:
    """For each record, the shortest other one that has the `wanted` key and lasts throughout it; or -1.

    A parent may seem to end up to `slack` too early, since starts are often cut to milliseconds.
    """
    frame = pl.DataFrame({"key": keys, "wanted": wanted, "start": starts, "length": lengths}).with_row_index()
    frame = frame.filter(pl.col("length").is_not_nan()).sort("start")
    offers = frame.sort("key", maintain_order=True).with_row_index("place")
    offers = offers.with_columns(reach=(pl.col("start") + pl.col("length")).cum_max().over("key"))
    asks = frame.filter(pl.col("wanted") >= 0).select("index", "start", key="wanted")
    asks = asks.join_asof(offers["key", "start", "place"], on="start", by="key", check_sortedness=False).drop_nulls()
    number, key, start, length, reach = (offers[n].to_numpy() for n in ("index", "key", "start", "length", "reach"))
    calls, places = (asks[name].cast(pl.Int64).to_numpy() for name in ("index", "place"))
    parents, best = np.full(len(keys), -1), np.full(len(keys), np.inf)
    # Every call steps back through its caller's records together, until no earlier one can be tighter.
    for _ in range(MOST_STEPS):
        ends = starts[calls] + lengths[calls] - slack
        hopeful = (places >= 0) & (key[places] == wanted[calls]) & (reach[places] >= ends)
        hopeful &= ends - start[places] < best[calls]
        calls, places, ends = calls[hopeful], places[hopeful], ends[hopeful]
        if not len(calls):
            break
        tried, own = length[places], lengths[calls]
        is_longer = (tried > own) | ((tried == own) & (number[places] < calls))
        better = is_longer & (start[places] + tried >= ends) & (tried < best[calls])
        parents[calls[better]], best[calls[better]] = number[places[better]], tried[better]
        places = places - 1
    return parents


def gaps(parents: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each record's length without the time in which any child ran. With one child, no two clocks are compared."""
    children = pl.DataFrame({"parent": parents, "start": starts, "end": starts + lengths})
    children = children.filter(parents >= 0).sort("parent", "start")
    before = pl.when(pl.col("parent") == pl.col("parent").shift()).then(pl.col("end").cum_max().over("parent").shift())
    added = children.select((pl.col("end") - pl.max_horizontal("start", before)).clip(0)).to_series()
    return (lengths - np.bincount(children["parent"].to_numpy(), added.to_numpy(), len(parents))).clip(0)
