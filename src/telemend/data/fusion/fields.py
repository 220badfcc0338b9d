"""What each column of a source is, for fusing. Names count for more than values, which change from day to day."""

import re

import polars as pl

from telemend.data.columns import DISCRETE, NUMERIC, infer_kind, is_nameable
from telemend.data.events import Events
from telemend.data.fusion.columns import CALLEE, CALLER, Column
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.data.table_types import is_port, table_kind, words_of
from telemend.data.times import looks_like_times

EVENT, CATEGORY, IDENTIFIER, NUMBER, AMOUNT, METRIC = "event", "category", "identifier", "number", "amount", "metric"
SAMPLE_ROWS, FEWEST_UNIQUE = 2000, 50
SPAN_IDS, PARENT_IDS = ("spanid",), ("parentspanid", "parentid")
TRACE_IDS = ("trace", "traceid")
_AMOUNTS = r"\w?(?:bytes?|octets|packets?|pkts)|size|len|length|count|cnt|num|rows|amount|cost|errors|retries|tokens"
_RATIOS = {"mean", "avg", "std", "var", "min", "max", "rate", "ratio", "per", "s"}
_CLIENTS = {"src", "source", "orig", "client", "sport", "spt", "srcport"}
_VERDICTS = {"label", "labels", "detailedlabel", "attack", "class", "outcome", "attempted"}


def called(frame: pl.DataFrame, names: tuple[str, ...]) -> str | None:
    """The column with one of these names, however its words are joined."""
    return next((name for name in frame.columns if "".join(words_of(name)) in names), None)


def are_calls(frame: pl.DataFrame) -> bool:
    """Whether the rows have spans' ids, or name their caller or callee."""
    names_end = any({CALLER, CALLEE}.intersection(words_of(name)) for name in frame.columns)
    return names_end or bool(called(frame, SPAN_IDS + PARENT_IDS + TRACE_IDS[1:]))


def fields_of(data: Shape, earlier: list[Column]) -> dict[str, str]:
    """The columns that give figures, and the kind of each."""
    roles, given = {getattr(data, role) for role in data.roles}, _given(data)
    roles |= {called(data.frame, SPAN_IDS), called(data.frame, PARENT_IDS)}  # each record has its own
    counted = {column.field: "id" for column in earlier if column.statistic == "distinct"}
    counted |= {trace: "id"} if (trace := called(data.frame, TRACE_IDS)) else {}
    given = counted | {column.field: "categorical" for column in earlier if column.is_tally} | given
    fields = {data.event: EVENT} if isinstance(data, Events) else {}
    for column in data.frame:
        if column.name not in roles and (kind := _kind(column, given.get(column.name), data)):
            fields[column.name] = kind
    return fields


def _given(data: Shape) -> dict[str, str]:
    if isinstance(data, Events):
        return data.given_types | ({data.thread: "id"} if data.thread else {})
    if isinstance(data, Table):
        return {name: data.types[name] for name in data.typed}
    numbers = {name: kind for name, kind in data.types.items() if data.frame[name].dtype.is_numeric()}
    return {name: kind for name, kind in data.types.items() if kind != infer_kind(data.frame[name])} | numbers


def _kind(column: pl.Series, given: str | None, data: Shape) -> str | None:
    words = set(words_of(column.name))
    if column.dtype == pl.Duration:
        return METRIC if isinstance(data, Series) else NUMBER
    if not is_nameable(column.dtype) or column.dtype.is_temporal() or column.dtype in (pl.Null, pl.Object):
        return None
    kind = given or _inferred(column)
    if kind in NUMERIC:
        is_amount = any(re.fullmatch(_AMOUNTS, word) for word in words) and not words & _RATIOS
        return METRIC if isinstance(data, Series) else AMOUNT if is_amount else NUMBER
    if kind in DISCRETE:  # a client's port is drawn at random
        return IDENTIFIER if is_port(column.name) and words & _CLIENTS else CATEGORY
    # Even the number of values in a second label would give the answer away.
    return None if kind is None or words & _VERDICTS or words == {"alert"} else IDENTIFIER


def _inferred(column: pl.Series) -> str | None:
    sample = column.gather_every(len(column) // SAMPLE_ROWS + 1).drop_nulls()
    by_name = table_kind(sample.clear())
    if column.dtype.is_numeric():
        kind = table_kind(sample)
        if "id" in (kind, by_name) or kind == by_name == "categorical":
            return kind
        return "real"
    if column.dtype not in (pl.String, pl.Categorical) or by_name != "categorical":
        return by_name
    text = sample.cast(pl.String)
    if looks_like_times(text):
        return None
    are_addresses = len(text) and table_kind(pl.concat([text.head(20)] * 2)) == "id"
    are_unique = len(text) >= FEWEST_UNIQUE and text.is_unique().mean() > 0.9  # type: ignore[operator]
    return "id" if are_addresses or are_unique or table_kind(sample) == "text" else "categorical"
