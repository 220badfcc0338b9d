"""Files with one sequence a line, such as ADFA-LD's."""

import os
import re
from collections import Counter
from pathlib import Path

import polars as pl

from telemend.data.events import Events
from telemend.data.sessions import SESSION, one_event_a_row
from telemend.formats.content import decode, read_bytes, unpacked_name
from telemend.formats.options import Options
from telemend.formats.overrides import with_options
from telemend.formats.rows import FILE, LINE, Rows
from telemend.support.errors import InputError

FORMAT = "sequences"
_SAMPLE_CHARACTERS, _SAMPLE_LINES, _SHORTEST_ALONE = 2**16, 60, 20
_LINE = r"^(?:(?P<id>[^\s,]+),)?[ \t]*(?P<event>[\w.:+-]+(?:[ \t]+[\w.:+-]+)*)?[ \t]*$"
# A name must end in its class: a folder called anomaly-detection says nothing.
_CLASS = r"(?i)(?:^|[\W_])(?:{})(?:_data(?:_master)?)?[_-]?\d*$"
_ABNORMAL = _CLASS.format("attacks?|abnormal|anomal(?:y|ies|ous)|malicious")
_NORMAL = _CLASS.format("normal|benign|(?:training|validation)_data_master")


def are_sequences(text: str) -> bool:
    """Lines of many lengths, whose words are codes, or recur within a line as those of a sentence do not."""
    sample = text[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_LINES]
    found = [re.match(_LINE, line) for line in sample if line.strip()]
    if not found or not all(found):
        return False
    lines = [(own["event"] or "").split() for own in found if own]
    words, sizes = [word for line in lines for word in line], Counter(map(len, lines))
    are_codes = all(re.fullmatch(r"-?\d{1,9}|[A-Za-z]\d+", word) for word in words)
    recur = sum(len(set(line)) for line in lines) < 0.8 * len(words)
    if not (are_codes or (recur and 2 * sum(word[0].isalpha() for word in words) > len(words))):
        return False
    is_named = all(own and re.search("[A-Za-z]", own["id"] or "") for own in found)  # 0,5 may be a number
    if len(lines) == 1 and not is_named:
        return len(words) >= _SHORTEST_ALONE
    return max(sizes) > 1 and (is_named or (sizes.most_common(1)[0][1] <= 0.8 * len(lines) and not _is_titled(lines)))


def _is_titled(lines: list[list[str]]) -> bool:
    return all(word.isalpha() for word in lines[0]) and not any(word.isalpha() for line in lines[1:] for word in line)


def short_first(files: list[Path]) -> Rows | None:
    """The first of several files with a sequence each, if it is too short to be known on its own."""
    some = files[:_SAMPLE_LINES]
    if len(some) < 2 or some[0].stat().st_size > 200 or not all(own.suffix == ".txt" and own.is_file() for own in some):
        return None
    texts = [own.read_text("utf-8-sig", "replace").strip() for own in some if own.stat().st_size < _SAMPLE_CHARACTERS]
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
    lines = lines.with_columns((pl.int_range(pl.len()).over(FILE) + 1).alias(LINE)).filter(
        pl.col("text").str.contains(r"\S")
    )
    if len(wrong := lines.filter(~pl.col("text").str.contains(_LINE))):
        raise InputError(
            f"{wrong[FILE][0]}, line {wrong[LINE][0]}: {wrong['text'][0][:40]!r} is not a sequence like those of "
            f"{files[0]}; separate its events by spaces, or read the file apart"
        )
    own = pl.when(pl.len().over(FILE) == 1).then("stem").otherwise(pl.format("{}:{}", "stem", LINE))
    named = pl.col("text").str.extract(r"^([^\s,]+),")
    events = pl.col("text").str.replace(r"^[^\s,]+,", "").str.extract_all(r"\S+")
    lines = lines.select(pl.coalesce(named, own).alias(SESSION), events.alias("event"), pl.exclude("stem", "text"))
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
    notes = ("the label and family come from the names of the folders and files",) * has_labels
    rows = Rows(FORMAT, tuple(map(str, files)), one_event_a_row(lines, "event")[0], notes)
    read = Events(
        rows.frame.drop(FILE, LINE),
        by=SESSION,
        label="label" if has_labels else None,
        types={"family": "id"} if has_labels else None,  # it gives the label away
        origin=rows.origin(),
    )
    return with_options(read, options)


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
