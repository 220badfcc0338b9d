"""What all signals share: documents, resources, scopes, attributes and enums."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from telemend.support.errors import InputError

Message = dict[str, Any]
_SPACE = re.compile(r"\s*")
_SCALARS: dict[str, Callable[[Any], Any]] = {
    "stringValue": str,
    "bytesValue": str,
    "boolValue": bool,
    "intValue": int,  # written as text, like all 64-bit numbers
    "doubleValue": float,  # text for NaN and Infinity
}


def holds(text: str, signal: str) -> bool:
    """Whether this is OTLP with a signal such as `Spans`. A collector may write several signals to one file."""
    return bool(re.match(r'\s*\{\s*"resource(?:Spans|Metrics|Logs)"', text)) and f'"resource{signal}"' in text


def documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON document, whether on one line or many, and the line where it starts."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', 'too deep or too long')}); remove the line, or export the file again"
            ) from error
        yield line, document


def decoded(
    path: Path, text: str, signal: str, items: str, decode: Callable[[Message, Message], Message]
) -> Iterator[tuple[int, Message]]:
    """The line and `decode(item, its resource's attributes)` of each of a signal's items, such as its `spans`."""
    for line, document in documents(path, text):
        try:
            for batch in document.get(f"resource{signal}") or ():
                resource = attributes(batch.get("resource") or {})
                # The second name is that of exporters from before the protocol was stable.
                for scope in batch.get(f"scope{signal}") or batch.get(f"instrumentationLibrary{signal}") or ():
                    yield from ((line, decode(item, resource)) for item in scope.get(items) or ())
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{path}, line {line}: this is not OTLP's JSON ({str(error)[:80]}); export it again"
            ) from error


def attributes(message: Message, field: str = "attributes") -> Message:
    return {str(pair["key"]): value(pair.get("value") or {}) for pair in message.get(field) or ()}


def value(any_value: Message) -> Any:
    for kind, content in any_value.items():
        if content is None:
            continue
        if kind in _SCALARS:
            return _SCALARS[kind](content)
        if kind == "arrayValue":
            return [value(item) for item in content.get("values") or ()]
        if kind == "kvlistValue":
            return attributes(content, "values")
    return None


def enum(code: int | str | None, names: Sequence[str]) -> str:
    """The protocol asks for numbers, but some exporters write names such as `SPAN_KIND_SERVER`."""
    if isinstance(code, str) and not code.isdigit():
        return code.rsplit("_", 1)[-1].lower()
    number = int(code or 0)
    return names[number] if 0 <= number < len(names) else str(number)


def nanoseconds(written: int | str | None) -> int | None:
    """Zero stands for a time that is not known."""
    if not 0 <= (number := int(written or 0)) < 2**63:
        raise ValueError(f"{written} is no time")
    return number or None


def attribute_column(name: str, values: list[Any]) -> pl.Series:
    """Lists and maps become JSON, and a key with values of several kinds becomes text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {bool}, {int}):
        return pl.Series(name, values, strict=False)
    if kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64, strict=False)
    return pl.Series(name, [own if own is None or isinstance(own, str) else json.dumps(own) for own in values])
