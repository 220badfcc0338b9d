"""What the readers of printed traces share: taking lines apart, and reading their times."""

from dataclasses import dataclass, field

import polars as pl

from telemend.data.times import DAY, midnights, parse_times
from telemend.formats.rows import FILE, LINE

TEXT, BODY = "__text__", "__body__"
AT = "__at__"  # a line's place among those of all files
SECOND = 10**9
CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
SECONDS = r"[0-9]+\.[0-9]+"
_COLOUR = r"\x1b\[[0-9;]*m"
_WHOLE = "__whole__"


@dataclass(frozen=True)
class Parsed:
    """A tracer's `events`, each with its `AT`; the lines that fit no form; and `losses` as `Events` takes them."""

    events: pl.DataFrame
    unread: pl.DataFrame
    losses: pl.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def text_lines(text: str) -> pl.Series:
    """Without colours and trailing space."""
    lines = pl.read_lines(text.encode(), name=TEXT).to_series() if text else pl.Series(TEXT, [], pl.String)
    return (lines.str.replace_all(_COLOUR, "") if "\x1b" in text else lines).str.strip_chars_end()


def split_heads(lines: pl.DataFrame, head: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lines that start with `head`, as its groups and the `BODY` after it, and all other lines."""
    groups = pl.col(TEXT).str.extract_groups(f"^(?<{_WHOLE}>{head})")
    parts = lines.lazy().with_columns(groups.struct.unnest()).collect(engine="streaming")
    body = pl.col(TEXT).str.strip_prefix(pl.col(_WHOLE)).alias(BODY)
    found = parts[_WHOLE].is_not_null()
    return parts.filter(found).with_columns(body).drop(TEXT, _WHOLE), lines.filter(~found)


def other_than(lines: pl.DataFrame, pattern: str) -> pl.DataFrame:
    return lines.filter(~pl.col(TEXT).str.contains(pattern))


def cut_out(lines: pl.DataFrame, message: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lines without a `message`, and its groups. Standard error lands in the middle of a line, and splits it."""
    found, _ = split_heads(lines.filter(pl.col(TEXT).str.contains(f"{message}$")), f"(?<before>.*?){message}$")
    if found.is_empty():
        return lines, found
    lines = lines.join(found.select(AT, "before"), on=AT, how="left", maintain_order="left")
    starts = pl.col("before").is_null().shift(fill_value=True) | (pl.col(FILE) != pl.col(FILE).shift())
    lines = lines.with_columns(pl.coalesce("before", TEXT).alias(TEXT), whole=starts.cum_sum())
    split = pl.col("whole").is_duplicated()
    joined = lines.filter(split).group_by("whole").agg(pl.first(AT, FILE, LINE), pl.col(TEXT).str.join())
    return pl.concat(part.select(AT, FILE, LINE, TEXT) for part in (lines.filter(~split), joined)).sort(AT), found


def whole(*names: str) -> pl.Expr:
    return pl.col(*names).cast(pl.Int64, strict=False)


def from_seconds(text: pl.Expr) -> pl.Expr:
    """Nanoseconds, without the rounding of a float."""
    parts = text.str.split_exact(".", 1)
    fraction = parts.struct[1].fill_null("").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
    return parts.struct[0].cast(pl.Int64, strict=False) * SECOND + fraction


def nanoseconds(text: pl.Series) -> pl.Series:
    """Stamps in seconds, with a date, or as times of day from the first midnight on. Whole numbers are clock ticks."""
    stamp, first = pl.col(text.name), text.drop_nulls().head(1).str.join().item()
    if " " in first:
        return parse_times(text).dt.epoch("ns")
    if ":" not in first:
        return (
            text.to_frame()
            .with_columns(from_seconds(stamp).alias(text.name) if "." in first else whole(text.name))
            .to_series()
        )
    hours, minutes = (stamp.str.slice(start, 2).cast(pl.Int64, strict=False) for start in (0, 3))
    clock = text.to_frame().select((hours * 60 + minutes) * 60 * SECOND + from_seconds(stamp.str.slice(6))).to_series()
    return clock + midnights(clock // SECOND) * DAY * SECOND


def clock_notes(text: pl.Series) -> list[str]:
    if text.head(1).str.contains(r"^[0-9]+$").any():
        return ["times are in the clock's own ticks, which are taken for nanoseconds"]
    if text.head(1).str.contains(f"^{CLOCK}$").any():
        return ["times have no date, and count from the midnight before the first event"]
    return []


def placed(reports: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Losses that lie where their reports stand among the events."""
    return reports.select("stream", "count", row=events[AT].search_sorted(reports[AT]).cast(pl.Int64))


def stack_notes(lines: pl.DataFrame, frame: str) -> list[str]:
    count = lines[TEXT].str.contains(frame).sum()
    return [f"left out {count:,} line(s) of call stacks"] if count else []
