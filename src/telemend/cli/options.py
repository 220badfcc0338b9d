"""The options that commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from telemend.support.errors import InputError


def option(panel: str | None, text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Files = Annotated[
    list[str], typer.Argument(help="Files, folders, globs or a Prometheus URL.", metavar="FILE...", show_default=False)
]
Train = Annotated[
    list[str] | None,
    option(None, "Data to learn from, or an earlier range such as -8d..-1d; by default FILE itself.", metavar="FILE"),
]
Load = Annotated[Path | None, option(None, "A model made by `telemend fit`, in place of learning.", metavar="MODEL")]
Report = Annotated[Path | None, option(None, "Draw the result in one offline HTML file.", metavar="OUT.html")]
AsJson = Annotated[bool, option(None, "Print the result as JSON.", "--json")]
OUT = option(None, "Where to write: .parquet, .csv, .tsv or .jsonl.", "--out", "-o", metavar="OUT")
FILLED = option(
    None,
    "A table (.parquet, .csv, ...); for a trace, also a CTF folder or Perfetto's .json.",
    "--out",
    "-o",
    metavar="OUT",
)


@dataclass(frozen=True)
class Reading:
    shape: Annotated[str | None, option("Reading", "What the data is: series, events or table.")] = None
    time: Annotated[str | None, option("Reading", "The column of times.", metavar="COL")] = None
    by: Annotated[str | None, option("Reading", "The column that names the host or session.", metavar="COL")] = None
    event: Annotated[str | None, option("Reading", "The column that says what happened.", metavar="COL")] = None
    thread: Annotated[str | None, option("Reading", "The column of thread ids.", metavar="COL")] = None
    label: Annotated[str | None, option("Reading", "The column of known anomalies.", metavar="COL")] = None
    types: Annotated[list[str] | None, option("Reading", "A column's type.", "--type", metavar="COL=KIND")] = None
    time_unit: Annotated[str | None, option("Reading", "Of numeric times: s, ms, us or ns.")] = None
    day_first: Annotated[bool | None, option("Reading", "What 03/04 means.", "--day-first/--month-first")] = None
    decimal: Annotated[str | None, option("Reading", "The decimal mark: . or ,")] = None
    pattern: Annotated[str | None, option("Reading", "Group events by what this finds in them.", metavar="REGEX")] = (
        None
    )
    window: Annotated[str | None, option("Reading", "Group events by time, such as 5m.", metavar="SPAN")] = None
    query: Annotated[list[str] | None, option("Prometheus", "What to read.", metavar="[NAME=]PROMQL")] = None
    start: Annotated[str | None, option("Prometheus", "Such as -7d, or a date in UTC.", metavar="TIME")] = None
    end: Annotated[str | None, option("Prometheus", "By default now.", metavar="TIME")] = None
    step: Annotated[str | None, option("Prometheus", "The time between rows. Default: 1m.", metavar="SPAN")] = None
    token_file: Annotated[Path | None, option("Prometheus", "Holds the server's token.", metavar="FILE")] = None
    timeout: Annotated[str | None, option("Prometheus", "For each request. Default: 60s.", metavar="SPAN")] = None


@dataclass(frozen=True)
class Learning:
    model: Annotated[str | None, option("Learning", "auto (the default), or a model's name, such as hvae.")] = None
    seed: Annotated[int | None, option("Learning", "The same seed gives the same result. Default: 0.")] = None
    device: Annotated[str | None, option("Learning", "Where networks run, such as cpu or cuda.")] = None
    time_budget: Annotated[str | None, option("Learning", "For training a network, such as 2m.")] = None
    text_encoder: Annotated[str | None, option("Learning", "A sentence encoder for text.", metavar="NAME")] = None


@dataclass(frozen=True)
class Alarming:
    false_alarms: Annotated[str | None, option("Alarms", "A share of rows (default 1%), or such as 1/day.")] = None
    patience: Annotated[str | None, option("Alarms", "Steps, or such as 12h, until a change is normal.")] = None


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    """A given value may hold an equals sign, and a type never does."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{flag} takes COLUMN=VALUE, not {wrong[0]!r}")
    return dict(text.split("=", 1) if flag != "--type" else text.rsplit("=", 1) for text in texts or ())


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of a group as an option, and the command gets the group."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: own.annotation for name, own in parameters.items() if is_dataclass(own.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        gathered = {name: group(**{key: given.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**given, **gathered)

    flat = [own for name, whole in parameters.items() for own in members.get(name, {name: whole}).values()]
    run.__signature__ = inspect.Signature([own.replace(kind=own.KEYWORD_ONLY) for own in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {own.name: own.annotation for own in flat}
    return run
