"""What `Detector.stream` costs for a fleet of 10,000 simulated series at 15-second steps, and how soon it alarms.

    python benchmarks/live/keeping_up.py [cost] [age] [delay] [newcomers] [budget] [chunks]

Times are CPU seconds of this process. They leave out polling and sending.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import telemend as tm
from telemend.data.simulated_flows import office
from telemend.data.simulated_logs import order_logs
from telemend.tasks import model_file

STEP, HISTORY = 15, 600


def fleet(hosts: int, metrics: int, start: int, steps: int) -> tm.Series:
    """Each series has its own level, a cycle of an hour, and noise of 1."""
    level, phase = np.random.default_rng(0).uniform(20, 80, (hosts, 2, metrics)).swapaxes(0, 1)
    ticks = np.arange(start, start + steps)
    values = level + 3 * np.sin(ticks[:, None, None] * np.pi / 120 + phase)
    values += np.random.default_rng(start).standard_normal(values.shape)
    names = pl.Series([f"host-{number}" for number in range(hosts)]).gather(np.tile(np.arange(hosts), steps))
    frame = pl.DataFrame(values.reshape(-1, metrics)).with_columns(time=STEP * ticks.repeat(hosts), host=names)
    return tm.Series(frame, time="time", by="host", time_unit="s")


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def saved(stream) -> tuple[float, int]:
    """The time to write the state, and its bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state")
        return timed(lambda: model_file.write(path, stream.state()))[0], path.stat().st_size


def cost() -> None:
    """All hosts are in step, which is the worst case for the slowest step. The model learns from a tenth of them."""
    print("| Fleet | Mean step | Slowest step | Share of a core | Slowest step at the start | State | Saving it |")
    for hosts, metrics in ((1000, 10), (10_000, 1)):
        stream = tm.Detector(false_alarms="1/hour").fit(fleet(hosts // 10, metrics, 0, HISTORY)).stream()
        stream.push(fleet(hosts, metrics, HISTORY, 60))
        first = [timed(stream.push, fleet(hosts, metrics, HISTORY + step, 1))[0] for step in range(60, 80)]
        stream.push(fleet(hosts, metrics, HISTORY + 80, 220))
        steps = [timed(stream.push, fleet(hosts, metrics, HISTORY + step, 1))[0] for step in range(300, 332)]
        saving, size = saved(stream)
        print(
            f"| {hosts:,} hosts of {metrics} | {np.mean(steps):.2f} s | {max(steps):.2f} s "
            f"| {np.mean(steps) / STEP:.1%} | {max(first):.1f} s | {size / 1e6:.0f} MB | {saving:.1f} s |"
        )


def age() -> None:
    """Training windows and each host's own past are at their limits after 32,768 and 16,384 steps."""
    hosts, done = 200, 33_000
    stream = tm.Detector(false_alarms="1/hour").fit(fleet(2, 1, 0, done)).stream()
    print("| Steps so far | Slowest step, for each host | State, for each series | Peak memory |")
    for turn in range(1, 14):
        stream.push(fleet(hosts, 1, done, 1992))
        steps = [timed(stream.push, fleet(hosts, 1, done + step, 1))[0] for step in range(1992, 2000)]
        done += 2000
        if turn in (1, 9, 13):
            peak, size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, saved(stream)[1] / hosts / 1e3
            print(f"| {2000 * turn:,} | {max(steps) / hosts * 1e6:.0f} µs | {size:.0f} kB | {peak:.0f} MB |")


def newcomers() -> None:
    """One of three metrics shifts for 20 steps, on 50 hosts that training never saw."""
    detector, hosts = tm.Detector(false_alarms="1/hour").fit(fleet(50, 3, 0, 2000)), 50
    calm, ticks = fleet(2 * hosts, 3, 2000, 400), np.arange(400).repeat(hosts)
    calm = calm.take(np.flatnonzero(np.arange(len(calm)) % (2 * hosts) >= hosts))
    print("| Shift begins after | Hosts of 50 that alarm near it: no shift | 10 times the noise | 30 times |")
    for onset in (20, 40, 80, 200):
        during, found = (ticks >= onset) & (ticks < onset + 20), []
        near = abs(ticks - onset - 10) < 10 + detector.lookahead
        for size in (0, 10, 30):
            rows = detector.stream().push(calm.frame.with_columns(calm.frame[:, 0] + size * during)).rows
            found.append(str(rows.filter(near[rows["row"]] & rows["alarm"].to_numpy())["host"].n_unique()))
        print(f"| {onset * STEP / 60:g} min | {' | '.join(found)} |")


def delay() -> None:
    """One of three metrics shifts for 40 steps, on each of 32 hosts at another moment."""
    hosts, steps = 32, 480
    detector, calm = tm.Detector(false_alarms="1/hour").fit(fleet(hosts, 3, 0, 2000)), fleet(hosts, 3, 2000, steps)
    onsets, ticks = 300 + np.arange(hosts), np.arange(steps)[:, None]
    print("| Shift, in units of noise | Found | Median delay | Longest |")
    for size in (5, 10, 30):
        shift = size * ((ticks >= onsets) & (ticks < onsets + 40)).ravel()
        frame, stream, delays = calm.frame.with_columns(calm.frame[:, 0] + shift), detector.stream(), {}
        stream.push(calm.with_frame(frame[: 300 * hosts]))
        for step in range(300, steps):
            for change in stream.push(frame.slice(step * hosts, hosts)).changes:
                onset = onsets[int(change["entity"].removeprefix("host-"))]
                if change["state"] == "open" and step >= onset and change["first_row"] // hosts < onset + 40:
                    delays.setdefault(change["entity"], (step - onset) * STEP / 60)
        found = list(delays.values()) or [np.nan]
        print(f"| {size} | {len(delays)} of {hosts} | {np.median(found):.1f} min | {max(found):.1f} min |")


def budget() -> None:
    """Twelve calm hours of 200 hosts of three metrics. The model learns from half of them."""
    stream, opened = tm.Detector(false_alarms="1/hour").fit(fleet(100, 3, 0, 2000)).stream(), []
    for start in range(2000, 2000 + 12 * 240, 240):
        opened += [own for own in stream.push(fleet(200, 3, start, 240)).changes if own["state"] == "open"]
    new = sum(int(own["entity"].removeprefix("host-")) >= 100 for own in opened)
    print(f"{len(opened)} incidents on a budget of 12, {new} of them on new hosts")


def chunks() -> None:
    print("| Shape | Rows | `detect`, with its frame and incidents | Four chunks |")
    cases = (fleet(100, 10, 0, HISTORY), fleet(100, 10, HISTORY, 2000)), office(60_000)
    for train, later in (*cases, (order_logs(2000), order_logs(20_000, faults=20, seed=1))):
        detector = tm.Detector().fit(train)
        detector.detect(later.take(np.arange(2000)))  # loads what is compiled
        batch, found = timed(detector.detect, later)
        batch += timed(lambda own: (own.frame, own.incidents), found)[0]
        stream, parts = detector.stream(), map(later.take, np.array_split(np.arange(len(later)), 4))
        pushed = sum(timed(stream.push, part)[0] for part in parts) + timed(stream.finish)[0]
        print(f"| {later.shape} | {len(later):,} | {batch:.2f} s | {pushed:.2f} s |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tm.TelemendWarning)
    for part in (age, cost, delay, newcomers, budget, chunks):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
