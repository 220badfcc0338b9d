"""Telling lines that each hold a sequence from those of a table, and how they are written."""

import re
from collections import Counter
from typing import NamedTuple

SAMPLE_CHARACTERS, SAMPLE_LINES = 2**16, 60
_SHORTEST_ALONE, _MOST_TITLES = 20, 5
# These patterns are for Python and Polars alike.
WRAPPING = r"""["'\[\]]"""
ASIDE = r"^\s*(?:#|```|sep=)|^\W*$"
NAME = r"^\s*([^,;\t]*[^,;\s])[^\S\t]*[,;\t]"
EVENT = r"[\w.:+-]+"
EVENTS = r"^[\w\s.:+,;-]*$"
TITLE = r"^[^,;\t]*[^\W\d]{2}[^,;\t]*[,;\s]*$"  # words in one cell; a header has several
_CODE = r"-?\d{1,9}|[A-Za-z]\d+"


class Style(NamedTuple):
    is_named: bool = False  # whether a line's first cell is its id
    is_titled: bool = False


def style_of(text: str) -> Style | None:
    """None unless lines have many lengths, and words that are codes or recur within a line as a sentence's do not."""
    lines = [re.sub(WRAPPING, "", line) for line in text[:SAMPLE_CHARACTERS].split("\n")[:SAMPLE_LINES]]
    lines = [line for line in lines if not re.search(ASIDE, line)]
    titles = next((n for n, line in enumerate(lines) if not re.search(TITLE, line)), 0)
    if 0 < titles <= _MOST_TITLES and (found := _parts(lines[titles:])):
        is_named, sequences = found
        sizes = {len(own) for own in sequences}
        # A header has a word for each column.
        if _are_codes(sequences) and len(sizes) > 2 and len(lines[titles - 1].split()) != max(sizes):
            return Style(is_named, is_titled=True) if _are_ragged(sequences) else None
    if not (found := _parts(lines)):
        return None
    is_named, sequences = found
    words = [word for own in sequences for word in own]
    recur = sum(len(set(own)) for own in sequences) < 0.8 * len(words)
    if not (_are_codes(sequences) or (recur and 2 * sum(word[0].isalpha() for word in words) > len(words))):
        return None
    if is_named and all(re.fullmatch(rf"{NAME}[^,;\t]*[,;\s]*", line) and _has_letter(line) for line in lines):
        fits = max(map(len, sequences)) > 1
    else:
        fits = len(words) >= _SHORTEST_ALONE if len(lines) == 1 and not is_named else _are_ragged(sequences)
    return Style(is_named) if fits else None


def _parts(lines: list[str]) -> tuple[bool, list[list[str]]] | None:
    """Whether the lines have ids, and their events."""
    cells = [re.split(r"[,;\t]", line.strip(" ")) for line in lines]
    full = [[cell.strip() for cell in own if cell.strip()] for own in cells]
    if not lines or not all(full):
        return None
    if any(len(own) > 2 for own in full):  # a cell for each event, which only uneven rows tell from a table
        if not _are_ragged(cells) and (len(lines) > 1 or len(cells[0]) != len(full[0]) or "\t" not in lines[0]):
            return None
        names, later = [own[0] for own in full], {cell for own in full for cell in own[1:]}
        is_named = len(set(names) - later) == len(lines) > 1 and all(map(_has_letter, lines))
    else:
        is_named = any(len(own) == 2 for own in full)
    events = [re.sub(NAME, "", line) for line in lines] if is_named else lines
    if not all(re.search(EVENTS, own) and not re.search(r"\S\s*[,;]\s*[,;]\s*\w", own) for own in events):
        return None
    return is_named, [re.findall(EVENT, own) for own in events]


def _has_letter(line: str) -> bool:
    """In its first cell: 0,5 may be a number."""
    return re.match(r"[^,;\t]*[^\W\d]", line) is not None


def _are_codes(sequences: list[list[str]]) -> bool:
    return all(re.fullmatch(_CODE, word) for own in sequences for word in own)


def _are_ragged(rows: list[list[str]]) -> bool:
    is_headed = all(map(str.isalpha, rows[0])) and not any(word.isalpha() for own in rows[1:] for word in own)
    return not is_headed and Counter(map(len, rows)).most_common(1)[0][1] <= 0.8 * len(rows)
