"""JSON Lines, and a JSON array of the same objects."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from telemend.formats import limits
from telemend.formats.cells import Hints, Typist
from telemend.formats.nesting import flatten
from telemend.formats.rows import LINE, Rows
from telemend.support.errors import InputError

TEXT = "text"
REMEDY = "write one whole JSON object on each line"
_STRING = r'"(?:[^"\\]|\\.)*"'


def read_jsonl(path: Path, text: str, hints: Hints) -> Rows:
    is_array = text[:1000].lstrip().startswith("[")
    lines = pl.Series(TEXT, _records(path, text), pl.String) if is_array else pl.read_lines(text.encode(), name=TEXT)
    records = pl.DataFrame(lines).with_row_index(LINE, 1).filter(pl.col(TEXT).str.contains(r"\S"))
    if not records.height:
        raise InputError(f"{path}: the file is empty; export it again")
    parts, notes, columns = [], [], set()
    for block in _blocks(records):
        if (deep := block.filter(too_deep(block[TEXT]))).height:
            raise _nesting_error(f"{path}, line {deep[LINE][0]}")
        part, left_out = flatten(path, _in_order(_parse(path, block), block[TEXT][0]), hints)
        columns |= set(part.columns)
        limits.check_size(path, records.height, len(columns))
        parts.append(block.select(LINE).hstack(part.get_columns()))
        notes += left_out
    frame, typist = pl.concat(parts, how="diagonal_relaxed"), Typist(path, hints)
    frame = typist.typed(lambda: iter([frame]))
    return Rows.of("JSON" if is_array else "JSON Lines", path, frame, dict.fromkeys(notes + typist.notes))


def _blocks(records: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Blocks start small, so that a file with new keys on every line is refused early."""
    start, size = 0, 16
    while start < records.height:
        yield records.slice(start, size)
        start, size = start + size, min(2 * size, 4096)


def _nesting_error(place: object) -> InputError:
    return InputError(f"{place}: objects are nested over {limits.MOST_NESTING} deep; flatten them")


def _records(path: Path, text: str) -> list[str]:
    try:
        return [json.dumps(record) for record in json.loads(text)]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}); {REMEDY}") from error
    except RecursionError as error:
        raise _nesting_error(path) from error


def too_deep(lines: pl.Series) -> pl.Series:
    """Which lines Polars must not be given: it parses by recursion, and would overflow its stack."""
    is_deep = lines.str.count_matches(r"[\[{]") > limits.MOST_NESTING
    if not is_deep.any():
        return is_deep
    brackets = lines.filter(is_deep).str.replace_all(_STRING, "").str.extract_all(r"[\[\]{}]")
    depth = brackets.list.eval((2 * pl.element().is_in(["[", "{"]).cast(pl.Int32) - 1).cum_sum()).list.max()
    return is_deep.scatter(is_deep.arg_true(), (depth > limits.MOST_NESTING).fill_null(False))


def _parse(path: Path, block: pl.DataFrame) -> pl.DataFrame:
    try:
        if block[TEXT].str.contains(r"^\s*\{").all():
            frame = pl.read_ndjson("\n".join(block[TEXT]).encode(), infer_schema_length=None)
            if frame.height == block.height:
                return frame
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        pass
    # Polars names no line when it fails, and refuses the NaN and Infinity that Python writes.
    objects = [_object(f"{path}, line {line}", text) for line, text in block.iter_rows()]
    if all(isinstance(record.get("message", record.get("msg")), str) for record in objects):
        objects = _without_clashes(objects)
    try:
        return pl.read_ndjson("\n".join(map(json.dumps, objects)).encode(), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        place = f"{path}, lines {block[LINE][0]} to {block[LINE][-1]}"
        raise InputError(f"{place}: a key holds values of clashing kinds; give each key one kind") from error


def _without_clashes(records: list[dict[str, object]]) -> list[dict[str, object]]:
    """Each statement of a log gives a key what it likes. Where objects, lists and plain values mix, all become text."""
    kinds = {(key, type(value)) for record in records for key, value in record.items() if value is not None}
    counts = Counter(key for key, _ in kinds)
    mixed = {key for key, kind in kinds if kind in (dict, list) and counts[key] > 1}
    return [
        record | {key: json.dumps(record[key]) for key in mixed if isinstance(record.get(key), dict | list)}
        for record in records
    ]


def _in_order(frame: pl.DataFrame, record: str) -> pl.DataFrame:
    """Polars loses the order of the keys when there are many."""
    places = {key: place for place, key in enumerate(json.loads(record, parse_int=str))}
    return pl.DataFrame(sorted(frame, key=lambda column: places.get(column.name, len(places))))


def _object(place: str, text: str) -> dict[str, object]:
    try:
        record = json.loads(text, parse_constant=lambda word: None if word == "NaN" else word)
    except ValueError as error:
        raise InputError(
            f"{place}: not valid JSON ({getattr(error, 'msg', 'a number is too long')}); {REMEDY}"
        ) from error
    if not isinstance(record, dict):
        raise InputError(f"{place}: {text[:40]!r} is not an object; {REMEDY}")
    return record
