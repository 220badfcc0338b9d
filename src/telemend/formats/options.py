"""What the user said about the data to read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from telemend.data.times import PER_SECOND
from telemend.formats.cells import Hints
from telemend.support.errors import InputError, unknown

SHAPES = ("series", "events", "table")


@dataclass(frozen=True)
class Options:
    """The arguments of `read`."""

    shape: str | None
    time: str | None
    by: list[str]
    event: str | None
    thread: str | None
    label: str | None
    types: Mapping[str, str]
    time_unit: str | None
    day_first: bool | None
    decimal: str | None
    pattern: str | None = None
    window: str | float | None = None

    def __post_init__(self) -> None:
        if self.shape is not None and self.shape not in SHAPES:
            raise unknown("shape", self.shape, SHAPES)
        if self.time_unit is not None and self.time_unit not in PER_SECOND:
            raise unknown("time unit", self.time_unit, PER_SECOND)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.shape in ("series", "table") and (self.event or self.thread):
            raise InputError(
                f"a {self.shape} has no event or thread column; leave these out, or ask for the shape 'events'"
            )
        if self.shape in ("series", "table") and self.has_sessions:
            raise InputError(f"a {self.shape} has no sessions; leave out the pattern and window, or ask for 'events'")

    def without(self, *roles: str) -> "Options":
        """With these roles left open."""
        return replace(self, **{role: [] if role == "by" else None for role in roles})  # type: ignore[arg-type]

    @property
    def has_sessions(self) -> bool:
        return self.pattern is not None or self.window is not None

    @property
    def wants_events(self) -> bool:
        return bool(self.shape == "events" or self.event or self.thread or self.has_sessions)

    @property
    def keys(self) -> list[str]:
        """The columns that name things."""
        named = (*self.by, *(part for name in self.by for part in name.split(",")), self.label, self.event, self.thread)
        return [name for name in named if name]

    @property
    def hints(self) -> Hints:
        events = False if self.shape in ("series", "table") else self.wants_events or None
        return Hints(self.decimal, self.types, tuple(self.keys), events, self.day_first)
