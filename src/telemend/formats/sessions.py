"""Files with one sequence a line, such as ADFA-LD's."""

import os
import re
from pathlib import Path

import polars as pl

from telemend.data.events import Events
from telemend.data.sessions import SESSION, one_event_a_row
from telemend.formats import sequence_lines as forms
from telemend.formats.content import decode, read_bytes, unpacked_name
from telemend.formats.options import Options
from telemend.formats.overrides import with_options
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError

FORMAT = "sequences"
# A name must end in its class: a folder called anomaly-detection says nothing.
_CLASS = r"(?i)(?:^|[\W_])(?:{})(?:_data(?:_master)?)?[_-]?\d*$"
_ABNORMAL = _CLASS.format("attacks?|abnormal|anomal(?:y|ies|ous)|malicious")
_NORMAL = _CLASS.format("normal|benign|(?:training|validation)_data_master")


def are_sequences(text: str) -> bool:
    return forms.style_of(text) is not None


def short_first(files: list[Path]) -> Rows | None:
    """The first of several files with a sequence each, if it is too short to be known on its own."""
    some = files[: forms.SAMPLE_LINES]
    if len(some) < 2 or some[0].stat().st_size > 200 or not all(own.suffix == ".txt" and own.is_file() for own in some):
        return None
    texts = [
        own.read_text("utf-8-sig", "replace").strip() for own in some if own.stat().st_size < forms.SAMPLE_CHARACTERS
    ]
    fits = not any("\n" in text for text in texts) and are_sequences("\n".join(texts))
    return as_text(files[0], texts[0]) if fits else None


def as_text(path: Path, text: str) -> Rows:
    return Rows.of(FORMAT, path, pl.DataFrame({"text": [text]}))


def to_sessions(first: Rows, others: list[Path], options: Options) -> Events:
    """There may be thousands of small files, so all their lines are taken apart at once."""
    files = [Path(first.files[0]), *others]
    texts = [first.frame["text"][0], *(decode(file, read_bytes(file)[0]) for file in others)]
    about = pl.DataFrame({FILE: map(str, files), "stem": _stems(files), "text": texts}).hstack(_classes(files))
    lines = about.with_columns(pl.col("text").str.replace_all("\r\n?", "\n").str.split("\n")).explode("text")
    lines = lines.with_columns((pl.int_range(pl.len()).over(FILE) + 1).alias(LINE))
    lines, notes = _taken_apart(lines, forms.style_of(texts[0]) or forms.Style())
    lines = lines.with_columns(
        pl.when(pl.col(SESSION).is_duplicated())
        .then(pl.format("{} ({}:{})", SESSION, FILE, LINE))
        .otherwise(SESSION)
        .alias(SESSION)
    )
    words = lines["event"].explode().drop_nulls().unique()
    if words.str.contains(r"^(?:0|-?[1-9][0-9]{0,8})$").all():
        lines = lines.cast({"event": pl.List(pl.Int32)})
    has_labels = "label" in lines.columns
    notes += ("the label and family come from the names of the folders and files",) * has_labels
    rows = Rows(FORMAT, tuple(map(str, files)), one_event_a_row(lines, "event")[0], notes)
    read = Events(
        rows.frame.drop(FILE, LINE),
        by=SESSION,
        label="label" if has_labels else None,
        types={"family": "id"} if has_labels else None,  # it gives the label away
        origin=rows.origin(),
    )
    return with_options(read, options)


def _taken_apart(lines: pl.DataFrame, style: forms.Style) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Each line's session and events, and a note on the lines that hold none."""
    text, written = pl.col("text"), lines["text"].str.contains(r"\S").sum()
    lines = lines.with_columns(text.str.replace_all(forms.WRAPPING, "")).filter(~text.str.contains(forms.ASIDE))
    if style.is_titled:
        lines = lines.filter((~text.str.contains(forms.TITLE)).cum_sum().over(FILE) > 0)
    name = text.str.extract(forms.NAME) if style.is_named else pl.lit(None, pl.String)
    events = text.str.replace(forms.NAME, "") if style.is_named else text
    mixed = ~events.str.contains(forms.EVENTS)
    if not style.is_named:  # an id here would pass for an event
        mixed |= text.str.contains(rf"{forms.NAME}\s*{forms.EVENT} +{forms.EVENT}[^,;]*$")
    if len(wrong := lines.filter(mixed)):
        raise InputError(
            f"{wrong[FILE][0]}, line {wrong[LINE][0]}: {wrong['text'][0][:40]!r} is not a sequence like those of "
            f"{lines[FILE][0]}; separate its events by spaces, or read the file apart"
        )
    own = pl.when(pl.len().over(FILE) == 1).then("stem").otherwise(pl.format("{}:{}", "stem", LINE))
    parts = pl.coalesce(name, own).alias(SESSION), events.str.extract_all(forms.EVENT).alias("event")
    notes = (f"left out {written - len(lines):,} line(s) of titles and comments",) * (written > len(lines))
    return lines.select(*parts, pl.exclude("stem", "text")), notes


def _stems(files: list[Path]) -> list[str]:
    stems = [unpacked_name(file).stem for file in files]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath([file.absolute() for file in files])
    return [file.absolute().relative_to(root).as_posix() for file in files]


def _classes(files: list[Path]) -> pl.DataFrame:
    """Each file's label and family, from the nearest of its name and its two folders that says one."""
    found: list[tuple[int | None, str | None]] = []
    for file in files:
        parts = (unpacked_name(file).stem, *file.absolute().parts[-2:-4:-1])
        depth = next(
            (n for n, part in enumerate(parts) if re.search(_ABNORMAL, part) or re.search(_NORMAL, part)), None
        )
        if depth is None:
            found.append((None, None))
        elif re.search(_ABNORMAL, parts[depth]):
            found.append((1, re.sub(r"[_-]?\d+$", "", parts[min(depth, 1)])))
        else:
            found.append((0, "normal"))
    classes = pl.DataFrame(found, {"label": pl.Int8, "family": pl.String}, orient="row")
    return classes if classes["label"].count() else pl.DataFrame()
