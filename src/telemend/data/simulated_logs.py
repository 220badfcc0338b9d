"""Simulated log lines of a shop's orders, with planted faults, for the demo and for trying things out."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from telemend.data.events import Events

START = datetime(2026, 3, 2, tzinfo=UTC)
FAULTS = ("new error", "ends early", "lacks a step", "wrong order", "retry loop", "long wait", "odd status")
Step = tuple[str, float, int | None]  # a message, the seconds before it, and a status


def order_logs(sessions: int = 1000, faults: int = 0, seed: int = 0) -> Events:
    """Orders that overlap in time, about one every half minute, in the columns time, order, message and status.

    So many `faults` take the kinds in `FAULTS` in turn. The label names the kind on every line of its order. Each seed
    has its own orders and days.
    """
    rng, rows = np.random.default_rng(seed), []
    starts = rng.exponential(30, sessions).cumsum() + seed * 86400 * (sessions // 2000 + 1)
    faulty = rng.choice(np.arange(sessions // 20, sessions - sessions // 20), faults, replace=False).tolist()
    planted = {session: FAULTS[index % len(FAULTS)] for index, session in enumerate(faulty)}
    for session, time in enumerate(starts.tolist()):
        order, fault = f"ord-{seed}{session:06d}", planted.get(session, "normal")
        for message, wait, status in _spoiled(_steps(order, rng), fault):
            time += wait * rng.lognormal(0, 0.3)
            rows.append((int(1000 * (START.timestamp() + time)), order, message, status, fault))
    frame = pl.DataFrame(rows, ["time", "order", "message", "status", "label"], orient="row", infer_schema_length=None)
    frame = frame.cast({"time": pl.Datetime("ms", "UTC")}).sort("time", maintain_order=True)
    return Events(frame, event="message", time="time", by="order", label="label")


def _steps(order: str, rng: np.random.Generator) -> list[Step]:
    host, amount = f"10.0.{rng.integers(4)}.{rng.integers(2, 250)}", rng.integers(5, 400)
    steps: list[Step] = [(f"received order {order} from {host}", 0, None)]
    steps += [(f"reserved item {rng.integers(10**5)} in stock", 0.2, None) for _ in range(rng.integers(1, 4))]
    checks: list[Step] = [
        (f"address of {order} verified", 0.4, None),
        (f"fraud check passed with risk {amount % 30}", 0.4, None),
    ]
    steps += [checks[own] for own in rng.permutation(2)]
    if rng.random() < 0.1:
        steps.append((f"payment gateway busy, retrying in {rng.integers(100, 900)} ms", 0.8, 503))
    return [
        *steps,
        (f"charged card for {amount} EUR", 1.5, 200),
        (f"invoice {rng.integers(10**6)} written to the ledger", 0.3, 201),
        (f"parcel label printed at desk {rng.integers(1, 9)}", 20, None),
        (f"confirmation mail sent for {order}", 2, 250),
    ]


def _spoiled(steps: list[Step], fault: str) -> list[Step]:
    *before, charge, invoice, parcel, mail = steps
    endings: dict[str, list[Step]] = {
        "normal": [charge, invoice, parcel, mail],
        "new error": [charge, ("ledger database refused the connection", 0.3, None), invoice, parcel, mail],
        "ends early": [charge, invoice],
        "lacks a step": [invoice, parcel, mail],
        "wrong order": [parcel, charge, invoice, mail],
        "retry loop": [("payment gateway busy, retrying in 900 ms", 0.8, 503)] * 6 + [charge, invoice, parcel, mail],
        "long wait": [(charge[0], 90, 200), invoice, parcel, mail],
        "odd status": [charge, invoice, parcel, (mail[0], 2, 550)],
    }
    return before + endings[fault]
