"""Having workers read files in chunks, and settling what the chunks disagree on."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from telemend.data.shape import Shape
from telemend.formats import ctf, names
from telemend.formats.archives import is_archive
from telemend.formats.cells import Hints
from telemend.formats.chunks import COMMAS, Chunk, Survey
from telemend.formats.cutting import Leaves, UncutError, size_of
from telemend.formats.files import is_data
from telemend.formats.limits import MOST_BYTES
from telemend.formats.logs.reading import is_log_name
from telemend.formats.paths import as_paths, find_files
from telemend.formats.prometheus.endpoint import is_url
from telemend.formats.rows import FILE, LINE
from telemend.support.errors import InputError
from telemend.tasks.large.staging import Form, Piece, Staged
from telemend.tasks.parallel.workers import Workers

LARGE_BYTES = 2**28
WIDENING = ("count", "positive", "real")


def files_of(source: Any) -> list[Path]:
    if any(map(is_url, source if isinstance(source, list | tuple) else [source])):
        raise UncutError("the data comes from a server")
    paths = as_paths(source)
    if trace := next((path for path in paths if is_archive(path) or ctf.is_trace(path)), None):
        raise UncutError(f"{trace}: it is a CTF trace or an archive")
    files = find_files(paths, is_data)
    if any(is_log_name(file.with_suffix("")) for file in files):  # beside packed logs lie the newest
        files = find_files(paths, lambda file: is_data(file) or is_log_name(file))
    if pipe := next((file for file in files if not file.is_file()), None):
        raise UncutError(f"{pipe}: it is a pipe")
    return files


def is_large(source: Any) -> bool:
    """Whether files are read in chunks unless the user says otherwise."""
    left = LARGE_BYTES
    try:
        return any((left := left - size_of(file, left)) < 0 for file in files_of(source))
    except (InputError, OSError):  # for `read` to report, or to read after all
        return False


def fits_whole(source: Any) -> bool:
    """Whether `read` would take these files."""
    try:
        return all(size_of(file, MOST_BYTES) <= MOST_BYTES for file in files_of(source))
    except (InputError, OSError):
        return True


def staged(source: Any, reading: dict[str, Any], workers: Workers, folder: Path, large: bool) -> Staged:
    files = files_of(source)
    cuts = list(workers.map(partial(_cut, folder), [(file, file.absolute()) for file in files], "Cutting"))
    try:
        survey = Survey.of(cuts, reading, folder)
    except InputError as error:  # perhaps for being a sample
        raise UncutError(str(error)) from error
    sample, reading = survey.sample, survey.reading
    given = {
        *getattr(sample, "typed", ()),
        *(own for own in sample.frame.columns if names.match(own, reading.get("types", ()))),
    }
    form = Form.of(
        sample, {} if sample.shape == "events" else {own: sample.types[own] for own in given & set(sample.types)}
    )
    pieces: dict[int, Piece] = {}
    doubted, raw = list(range(len(survey.chunks))), None
    while doubted:
        chunks = [replace(survey.chunks[at], raw=raw) for at in doubted]
        read = partial(_piece, reading, form, sample.frame.select(pl.selectors.string()).columns, folder)
        pieces |= zip(doubted, workers.map(read, chunks, "Reading"), strict=True)
        reading, doubted = _settled(reading, pieces, sample)
        if sample.label and not raw and all(sides := _sides(pieces, sample.label)):
            doubted, raw = sorted({*doubted, *sides[1]}), sample.label
    for cut in cuts:
        if cut.plain.parent == folder:
            cut.plain.unlink()
    kept = [piece for piece in pieces.values() if len(piece)]
    types = dict(form.arguments["types"])
    for name, kind in (own for piece in kept for own in piece.kinds.items()):
        if {kind, types[name]} <= set(WIDENING):
            types[name] = max(kind, types[name], key=WIDENING.index)
    form = replace(form, arguments=form.arguments | {"types": types})
    return Staged(form, _schema(sample.frame, kept), kept, large, tuple(map(str, files)))


def _cut(folder: Path, paths: tuple[Path, Path]) -> Leaves:
    return Leaves.of(*paths, folder)


def _piece(reading: dict[str, Any], form: Form, words: list[str], folder: Path, chunk: Chunk) -> Piece:
    """`words` are the columns that the sample shows to be text, though most of this chunk's cells may be numbers."""
    try:
        frame, notes, kinds = chunk.read(reading, folder)
    except InputError as error:
        types = reading.get("types", {})
        if not (blamed := [name for name in words if f"'{name}=text'" in str(error) and name not in types]):
            raise
        return _piece(reading | {"types": types | {blamed[0]: "text"}}, form, words, folder, chunk)
    for role in form.kind.roles:
        if (name := form.arguments[role]) and name not in frame.columns:
            raise InputError(
                f"{chunk.leaves.path}, line {chunk.first}: from here there is no column {name!r}; "
                f"name the {role} column with {role}= or --{role}, or read the files apart"
            )
    texts = frame.select(pl.selectors.string())
    codes = frozenset(own.name for own in texts if own.str.contains(r"^\d+$").all())
    other = {name: kind for name, kind in kinds.items() if kind != form.arguments["types"].get(name, kind)}
    return replace(Piece.of(frame, form, folder), notes=notes, codes=codes, kinds=other)


def _sides(pieces: dict[int, Piece], name: str) -> tuple[list[int], list[int]]:
    """The pieces in which a column is text, and those in which it is something else."""
    kinds = {at: kind for at, piece in pieces.items() if (kind := piece.empty.schema.get(name, pl.Null)) != pl.Null}
    return [at for at in kinds if kinds[at] == pl.String], [at for at in kinds if kinds[at] != pl.String]


def _settled(reading: dict[str, Any], pieces: dict[int, Piece], sample: Shape) -> tuple[dict[str, Any], list[int]]:
    """The options under which the chunks would agree, and the chunks to read again with them.

    As in a whole file, one cell that shows a decimal comma speaks for all, and a column is numbers or text by the
    greater part of it. Text stays as it was written, and a word among numbers is an error.
    """
    if reading.get("decimal") == "." and any(COMMAS in piece.notes for piece in pieces.values()):
        return reading | {"decimal": ","}, [at for at, piece in pieces.items() if COMMAS not in piece.notes]
    types, doubted = dict(reading.get("types", {})), set()
    hints = Hints(keys=tuple(filter(None, (getattr(sample, role) for role in sample.roles))))
    for name in {name for piece in pieces.values() for name in piece.empty.columns} - {sample.label}:
        texts, others = _sides(pieces, name)
        if not (texts and others) or names.match(name, types) or name in hints.keys:
            continue
        words = [at for at in texts if name not in pieces[at].codes]
        numbers = sum(len(pieces[at]) for at in others if pieces[at].empty.schema[name].is_numeric())
        is_number = numbers >= sum(len(pieces[at]) for at in texts) and words and not hints.is_verbatim(name)
        types[name] = "real" if is_number and sample.shape != "events" else "text"
        doubted.update(words if types[name] == "real" else others)
    return reading | {"types": types}, sorted(doubted)


def _schema(sample: pl.DataFrame, pieces: list[Piece]) -> pl.Schema:
    """For each column, the type that holds the values of every chunk."""
    empties = list({str(piece.empty.schema): piece.empty for piece in pieces}.values())
    schema = dict(pl.concat(empties, how="diagonal_relaxed").schema)
    for name, dtype in schema.items():
        if dtype == pl.Null:
            schema[name] = sample.schema.get(name, pl.Float64())
        elif isinstance(dtype, pl.Datetime):
            finest = pl.Datetime("ns", dtype.time_zone)
            schema[name] = finest if any(own.schema.get(name) == finest for own in empties) else dtype
    order = dict.fromkeys([*(name for name in sample.columns if name in schema), *schema])
    return pl.Schema({name: schema[name] for name in sorted(order, key=(FILE, LINE).__contains__)})
