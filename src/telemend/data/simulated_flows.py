"""A simulated log of an office's network flows, for the demo and for trying things out."""

from datetime import datetime

import numpy as np
import polars as pl

from telemend.data.table import Table

START, HOURS, HOSTS = datetime(2026, 3, 2, 9), 8, 30
# Each service's port, protocol, share of the flows, number of servers, and typical seconds, bytes out and bytes back.
SERVICES = pl.DataFrame(
    [
        (443, "tcp", 0.55, 200, 2.0, 1500, 30_000),
        (80, "tcp", 0.08, 40, 0.5, 500, 8000),
        (53, "udp", 0.28, 2, 0.02, 40, 120),
        (445, "tcp", 0.05, 3, 8.0, 6000, 9000),
        (22, "tcp", 0.04, 6, 4.0, 2500, 3500),
    ],
    schema=["port", "proto", "share", "servers", "seconds", "sent", "received"],
    orient="row",
)
WEB, SHARES, SSH = 0, 3, 4


def office(flows: int = 12_000, seed: int = 0) -> tuple[Table, Table]:
    """A quiet working day, and the next, whose `label` marks three attacks.

    Each flow of the sweep and of the password guessing is like an ordinary one, so their hosts' behaviour shows
    them, and the sweep's unfamiliar network. The upload stands out alone.
    """
    rng, days = np.random.default_rng(seed), []
    busy = rng.lognormal(0, 0.5, HOSTS)
    for day in range(2):
        starts, hosts = rng.uniform(0, HOURS * 3600, flows // 3), rng.choice(HOSTS, flows // 3, p=busy / busy.sum())
        visit = rng.integers(len(starts), size=flows)  # flows come in bursts
        services = rng.choice(len(SERVICES), flows, p=SERVICES["share"].to_numpy())
        days.append(_flows(day * 86400 + starts[visit] + rng.exponential(2, flows), hosts[visit], services, rng))

    def attack(
        label: str, hour: float, host: int, service: int, count: int, wait: float, **own: object
    ) -> pl.DataFrame:
        times = 86400 + hour * 3600 + rng.exponential(wait, count).cumsum()
        rows = _flows(times, np.full(count, host), np.full(count, service), rng, label == "sweep")
        return rows.with_columns(label=pl.lit(label), **own)  # type: ignore[arg-type]

    attacks = [
        attack("sweep", 1.5, 7, SHARES, 150, 1, dst_ip=pl.format("10.0.9.{}", pl.int_range(pl.len()) + 1)),
        attack("password guessing", 4, 12, SSH, 120, 4, dst_ip=pl.lit("10.0.4.1")),
        attack("upload", 6.5, 21, WEB, 2, 20, bytes_out=pl.col("bytes_out") * 40_000),
    ]
    monday, tuesday = days[0].drop("label"), pl.concat([days[1], *attacks])
    return Table(monday.sort("time"), time="time", by="src_ip"), Table(tuesday.sort("time"), time="time", by="src_ip")


def _flows(
    times: np.ndarray, hosts: np.ndarray, services: np.ndarray, rng: np.random.Generator, refused: bool = False
) -> pl.DataFrame:
    own, size = SERVICES[services], rng.normal(0, 1, len(times))
    failed = refused | (rng.random(len(times)) < 0.04)

    def amount(name: str, otherwise: float) -> np.ndarray:
        return np.where(failed, otherwise, own[name].to_numpy() * np.exp(size + rng.normal(0, 0.4, len(times))))

    servers = (own["servers"].to_numpy() * rng.random(len(times)) ** 3).astype(int) + 1
    return pl.select(
        time=pl.Series(np.datetime64(START, "ms") + (times * 1000).astype("timedelta64[ms]")),
        src_ip=pl.format("10.0.8.{}", pl.Series(hosts + 10)),
        dst_ip=pl.format("10.0.{}.{}", pl.Series(services), pl.Series(servers)),
        dst_port=own["port"],
        proto=own["proto"],
        state=pl.Series(np.where(failed, "S0", "SF")),
        seconds=pl.Series(amount("seconds", 0).round(4)),
        bytes_out=pl.Series(amount("sent", 0).astype(np.int64)),
        bytes_in=pl.Series(amount("received", 0).astype(np.int64)),
        label=pl.lit("benign"),
    ).with_columns(packets=(pl.col("bytes_out") + pl.col("bytes_in")) // 1200 + pl.Series(rng.poisson(2 * ~failed) + 1))
