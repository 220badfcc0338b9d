"""Times `fuse` beside a hand-written Polars group-by that gives the same figures, on simulated records.

POLARS_MAX_THREADS=1 python benchmarks/fusion/speed.py [RECORDS]
"""

import sys
import time

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import telemend as tm

HOSTS, DAY = 50, 86_400 * 10**6
KEYS = ["time", "entity"]
ENGINE = "streaming"  # the quickest of Polars' engines here


def simulated(records: int) -> dict[str, pl.DataFrame]:
    """Of 50 hosts, ten million a day, in order of time: 60% events, 35% flows and 5% readings of metrics."""
    rng = np.random.default_rng(0)

    def words(stem: str, kinds: int, size: int) -> pl.Series:
        weights = 1 / np.arange(1, kinds + 1)
        return pl.Series([f"{stem}{n}" for n in range(kinds)]).gather(
            rng.choice(kinds, size, p=weights / weights.sum())
        )

    def keys(size: int) -> pl.DataFrame:
        times = pl.Series(np.sort(rng.integers(0, DAY * records // 10**7, size)) + 20_000 * DAY).cast(pl.Datetime("us"))
        return pl.DataFrame({"time": times, "host": words("web", HOSTS, size)})

    logs, flows, metrics = (int(records * share) for share in (0.6, 0.35, 0.05))
    return {
        "logs": keys(logs).with_columns(event=words("step", 40, logs), level=words("level", 3, logs)),
        "flows": keys(flows).with_columns(
            proto=words("proto", 3, flows),
            dst_ip=words("10.1.0.", 250, flows),
            bytes=rng.integers(40, 10**5, flows),
            duration=rng.lognormal(size=flows),
        ),
        "metrics": keys(metrics).with_columns(cpu=rng.random(metrics), memory=rng.random(metrics)),
    }


def with_telemend(frames: dict[str, pl.DataFrame]) -> pl.DataFrame:
    roles = {"time": "time", "by": "host"}
    shapes = {"logs": tm.Events, "flows": tm.Table, "metrics": tm.Series}
    return tm.fuse({name: shape(frames[name], **roles) for name, shape in shapes.items()}, every="1m").frame


def by_hand(frames: dict[str, pl.DataFrame]) -> pl.DataFrame:
    def tails(name: str) -> list[pl.Expr]:
        column = pl.col(name)
        figures = {"median": column.median(), "p95": column.quantile(0.95, "higher"), "max": column.max()}
        return [figure.alias(f"{name}.{statistic}") for statistic, figure in figures.items()]

    gauges = pl.col("cpu", "memory")
    figures = {
        "logs": [],
        "flows": [
            *tails("bytes"),
            *tails("duration"),
            pl.sum("bytes").alias("bytes.sum"),
            pl.n_unique("dst_ip").alias("dst_ip.distinct"),
        ],
        "metrics": [gauges.mean().name.suffix(".mean"), gauges.max().name.suffix(".max")],
    }
    counted, parts = {"logs": ["event", "level"], "flows": ["proto"], "metrics": []}, []
    for source, frame in frames.items():
        frame = frame.with_columns(pl.col("time").dt.truncate("1m")).rename({"host": "entity"}).lazy()
        own = {"": frame.group_by(KEYS).agg(pl.len().alias("records"), *figures[source]).collect(engine=ENGINE)}
        for field in counted[source]:
            counts = frame.group_by(*KEYS, field).len().collect(engine=ENGINE)
            own[f"{field}="] = counts.pivot(field, index=KEYS, values="len")
        parts += [part.select(*KEYS, pl.exclude(KEYS).name.prefix(f"{source}:{start}")) for start, part in own.items()]
    table = parts[0]
    for part in parts[1:]:
        table = table.join(part, on=KEYS, how="full", coalesce=True)
    return table.with_columns(pl.col(r"^.*(=.*|records|\.sum|\.distinct)$").fill_null(0)).sort(KEYS)


def main(records: int) -> None:
    frames, seconds, tables = simulated(records), {by_hand: [], with_telemend: []}, {}
    for _ in range(3):
        for way, taken in seconds.items():
            began = time.process_time()
            tables[way] = way(frames)
            taken.append(time.process_time() - began)
    ours = tables[with_telemend]
    assert_frame_equal(ours, tables[by_hand], check_column_order=False, check_dtypes=False)
    theirs, own = (min(taken) for taken in seconds.values())
    print(f"{records:,} records give the same {ours.height:,} rows of {ours.width} columns; the best of three runs:")
    print(f"by hand {theirs:.2f} CPU seconds, fuse {own:.2f}, ratio {own / theirs:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
