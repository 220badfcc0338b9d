"""Warnings for sources that do not meet, with the likely cause."""

from difflib import get_close_matches

from telemend.data.fusion.clock import MICRO, is_naive
from telemend.data.fusion.source import Source
from telemend.support.errors import listing, warn

HOUR = 3600 * MICRO
WIDEST_ZONES = 26 * HOUR


def check_entities(sources: list[Source]) -> None:
    named = [source for source in sources if source.data.by and source.names]
    for source in named[1:] if len(named) <= 2 else named:
        others = {name for other in named if other is not source for name in other.names}
        if others.isdisjoint(source.names):
            own = min(source.names)
            alike = get_close_matches(own, sorted(others)[:1000], n=3, cutoff=0)
            warn(
                f"{source.name}: shares no entity with another source; it has names like {own!r}, and they have "
                f"{listing(alike)}. Map the names with entities= or --alias, or choose another column with by= or --by"
            )


def check_times(sources: list[Source], step: int, zoned: set[str]) -> None:
    """`zoned` are the sources whose time zone was given."""
    timed = [source for source in sources if len(source.times)]
    spans = {source.name: (int(source.times.min()), int(source.times.max())) for source in timed}
    unsure = {source.name for source in timed if is_naive(source.data)} - zoned
    remedy = "give each source's time zone with zones= or --zone"
    for name in list(spans)[1:] if len(spans) <= 2 else spans:
        start, end = spans[name]
        apart = {
            other: max(first // step - end // step, start // step - last // step) * step
            for other, (first, last) in spans.items()
            if other != name
        }
        nearest = min(apart, key=apart.__getitem__)
        early, late = (own - other for own, other in zip(spans[name], spans[nearest], strict=True))
        shift = round(early / HOUR * 2) / 2
        is_shifted = shift and max(abs(edge - shift * HOUR) for edge in (early, late)) < HOUR / 12
        if apart[nearest] > 0:
            cause = remedy if apart[nearest] <= WIDEST_ZONES else "check the files' dates and the unit of their times"
            hours = apart[nearest] / HOUR
            warn(f"{name}: does not overlap in time with another source, and is {hours:,.1f} h from {nearest}; {cause}")
        elif is_shifted and abs(early) <= WIDEST_ZONES and unsure & {name, nearest}:
            warn(f"{name}: starts and ends {shift:+g} h from {nearest}, as if in another time zone; {remedy}")
