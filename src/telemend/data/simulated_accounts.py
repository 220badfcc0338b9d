"""Simulated log-ins, traffic and system logs of an office's users, with one misused account, for trying fusion out."""

from datetime import datetime

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.shape import Shape
from telemend.data.simulated_services import START, stamped, truth_of
from telemend.data.table import Table
from telemend.support.errors import InputError

USERS = tuple(
    """ada ben cleo dev edda finn gia hugo ines jon kai lena milo nora omar
    pia quin rosa sami tess ugo vera wes xena yuri zoe arlo bea cyrus dina""".split()  # noqa: SIM905
)
MISUSE_HOURS, EPISODE_CHANCE = 3, 0.015
# Each kind of record, and how many come in an hour: of ordinary work, and besides that in an episode.
_LOGINS = (
    ("accepted", "workstation", 1.5, 0),
    ("accepted", "wiki", 1.0, 0),
    ("accepted", "files", 0.5, 2),
    ("accepted", "database", 0.15, 1.5),
    ("refused", "workstation", 0.12, 0),
    ("refused", "database", 0.03, 1.5),
)
_FLOWS = (  # a service, and the usual bytes out and in
    ("web", 2e3, 6e4, 14, 0),
    ("mail", 8e3, 2e4, 4, 0),
    ("files", 1e4, 3e5, 2, 3),
    ("cloud", 2e5, 4e3, 0.6, 4),
)
_LINES = (
    ("started editor as process {}", 3, 0),
    ("opened document number {} for reading", 8, 5),
    ("screen locked after {} seconds", 1, 0),
    ("created archive with {} entries", 0.15, 2),
    ("listed {} shared folders", 0.3, 2),
    ("printer queue stalled on job {}", 0.005, 0),
)


def accounts(
    days: int = 14, misuse: bool = False, seed: int = 0, start: datetime = START
) -> tuple[dict[str, Shape], pl.DataFrame, dict[str, str]]:
    """The sources `logins`, `traffic` and `system`; the misuse's kind, entity, start and end; and the users' aliases.

    Fuse them by the hour, with the aliases as `entities`: `system` calls its users by number. The users and their
    habits are the same for each seed. In about one working hour of 70, one source has a harmless episode: a search
    for a password, an upload, or tidying up. `misuse` is all three at once, at the same strength, for three hours of
    a working day.
    """
    if days < 1:
        raise InputError(f"days must be at least 1, not {days}")
    rng, habits = np.random.default_rng(seed), np.random.default_rng(0)
    activity = _activity(days, start, habits, rng)
    misused, spells = np.zeros(activity.shape, bool), []
    if misuse:
        user, hour = int(rng.integers(len(USERS))), _working_hour(days, start, rng)
        misused[user, hour : hour + MISUSE_HOURS] = True
        spells.append(("misuse", USERS[user], 3600 * hour, 3600 * (hour + MISUSE_HOURS)))

    def records(kinds: tuple[tuple[object, ...], ...], *names: str) -> pl.DataFrame:
        episodes = misused | (rng.random(activity.shape) < EPISODE_CHANCE * activity.clip(max=1))
        table = pl.DataFrame(kinds, [*names, "usual", "extra"], orient="row")
        liking = habits.lognormal(0, 0.35, (len(USERS), 1, len(table)))
        rates = (
            activity[..., None] * liking * table["usual"].to_numpy() + episodes[..., None] * table["extra"].to_numpy()
        )
        cells = np.repeat(np.arange(rates.size), rng.poisson(rates).ravel())
        users, hours, picks = np.unravel_index(cells, rates.shape)
        times = 3600 * (hours + rng.random(len(hours)))
        frame = pl.DataFrame({"time": times, "user": pl.Series(USERS).gather(users)})
        return stamped(frame.hstack(table.select(names)[picks]), start)

    logins, flows = records(_LOGINS, "result", "host"), records(_FLOWS, "service", "bytes_out", "bytes_in")
    sizes = [(flows[name] * rng.lognormal(0, 1.1, len(flows))).cast(pl.Int64) for name in ("bytes_out", "bytes_in")]
    lines, numbers = records(_LINES, "message"), {name: f"u{1001 + place}" for place, name in enumerate(USERS)}
    halves = pl.col("message").str.split_exact("{}", 1).struct
    lines = lines.with_columns(
        pl.col("user").replace_strict(numbers),
        message=pl.concat_str(halves[0], pl.Series(rng.integers(2, 900, len(lines))), halves[1]),
    )
    sources: dict[str, Shape] = {
        "logins": Events(logins, event="result", time="time", by="user"),
        "traffic": Table(flows.with_columns(sizes), time="time", by="user"),
        "system": Events(lines, event="message", time="time", by="user"),
    }
    return sources, truth_of(spells, start), {number: name for name, number in numbers.items()}


def _calendar(days: int, start: datetime) -> tuple[np.ndarray, np.ndarray]:
    """Each hour's time of day, and whether it is on a weekday."""
    hours = start.hour + np.arange(24 * days)
    return hours % 24, (start.weekday() + hours // 24) % 7 < 5


def _activity(days: int, start: datetime, habits: np.random.Generator, rng: np.random.Generator) -> np.ndarray:
    """How hard each user works in each hour; about 1 by day."""
    hour, is_weekday = _calendar(days, start)
    noon, size = habits.normal(13, 1, (len(USERS), 1)), habits.lognormal(0, 0.4, (len(USERS), 1))
    is_in = np.repeat(rng.random((len(USERS), days)), 24, axis=1) < np.where(is_weekday, 0.93, 0.05)
    by_day = np.exp(-(((hour - noon) / 4.5) ** 6)) * is_in
    return size * (by_day + 0.002) * rng.lognormal(0, 0.3, by_day.shape)


def _working_hour(days: int, start: datetime, rng: np.random.Generator) -> int:
    hour, is_weekday = _calendar(days, start)
    choices = np.flatnonzero((is_weekday & (hour >= 10) & (hour <= 13))[:-MISUSE_HOURS])
    if not len(choices):
        raise InputError("the misuse needs a working day; give more days or another start")
    return int(rng.choice(choices))
