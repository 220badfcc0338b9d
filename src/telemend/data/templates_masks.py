"""Hiding what is variable in a log line, as far as the line alone shows it."""

import numpy as np
import polars as pl

from telemend.data.templates_words import PLAIN

WILD = "<*>"
MOST_CHARACTERS, MOST_WORDS = 2000, 60
WORD = r"[\p{L}_][\p{L}\p{M}_]*(?:-[\p{L}\p{M}_]+)*"
TOKEN = rf"<\*>|{WORD}|[^\p{{L}}_<]+|<"  # a wildcard, a word, or the text between them

# While the rules run, a hidden part is `0`, the only digit left, so that it passes for a word in a path or address.
_NUMBERED = r"(?:\w+(?:[-.]|[+/]+))*\w*\d\w*(?:(?:[-.]|[+/]+)\w+)*"
_PART = r"""[^\s"'()\[\]{}<>,;=|]"""
_ENDS = r"($|[^\w.]|\.$|\.\W)"
_DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_NAMED = "r?user(?:_?name|_?id)?|logname|login|account|customer|owner|tenant|host(?:name)?"
_BY_FORM = {
    r"<\*>": "0",
    r"[\s\x00-\x1f]{2,}|[[\s\x00-\x1f]--[ ]]": " ",
    r'([{,] ?)"(\w+)" ?: ?': "${1}${2}=",  # the keys of JSON are no values
    r'\b(?:msg|message)="([^"]*)"': "${1}",
    r'"(?:[^"\\]|\\.)*(?:"|$)': '"0"',
    r"\B['`\u2018\u201c][^'`\u2019\u201d]*['`\u2019\u201d]\B": "'0'",
    rf"(?:\b[A-Za-z]:)?{_PART}*[/\\@](?:[^\s\"'()\[\]{{}}<>,;|]*[\w/\\*=])?": "0",  # paths, URLs and e-mail
    r"\b(?:[0a-fA-F]{1,4}[:-]+){2,}[0a-fA-F]{1,4}\b|\b[0a-f]{1,4}::[0a-f]{1,4}\b|\b(?:[a-f]{6,}|[A-F]{6,})\b": "0",
    rf"(^|[^\w.])(?:[\w-]+\.)+(?:[a-z]{{2,5}}|[A-Z]{{2,5}}){_ENDS}": "${1}0${2}",  # hosts and files
    rf"(^|[^\w.])(?:\p{{Lu}}?[\p{{Ll}}_-]+\.)+[\p{{Ll}}_-]+{_ENDS}": "${1}0${2}",
    r"(^|[^\w.])\p{Lu}\p{Ll}+\.\p{Lu}\p{Ll}+\b": "${1}0",
    rf"\b(?:(?:{_DAYS}),? )+0": "0",
    r"\b0 ?(?:[KMGT]i?B|kB|B|[mnu]?s|sec)\b": "0",
    r"(?i)\b(password|passwd|pwd|secret|token|api_?key)( ?[:=] ?)[^\s\"]+": "${1}${2}0",
    r"0(?:\+*==?|\++)($|[ ,;)\]])": "0${1}",  # the end of base64
    r"\b(Bearer|Basic) \S+": "${1} 0",
}
# The words after these marks are names, unless they are plain words. `\x01` stands before each such word.
_BY_PLACE = {
    r"(\w(?:=| = )[\[(<]?)([\w+-])": "${1}\x01${2}",
    rf"(?i)\b((?:{_NAMED})(?::? ?[\[(<]|:? |:))": "${1}\x01",
    r"\b(for|by|to|of|as) ([\w.-]+(?: from 0| by | on 0| ?\(uid|\.?$))": "${1} \x01${2}",
    r"\b(from|to) ([\w-]+ port 0)": "${1} \x01${2}",
    r"^(\(?)([\w-]+(?: : |\) [A-Z]{3}| logged ))": "${1}\x01${2}",
}
_RUN = r"[-+]?0(?:[ ,:.+~-]*0)*"
# Every word of four letters or more that a rule above depends on.
RULE_WORDS = " ".join(
    [*_BY_FORM, *_BY_PLACE, *PLAIN, "ruser username rusername userid ruserid hostname apikey"]
).replace(r"\b", " ")


def numberless(lines: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct lines that are left once words with a digit are `0`, and each line's number among them."""
    return distinct(_headlines(lines).str.replace_all(_NUMBERED, "0"), np.arange(len(lines)))


def masked(text: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Likewise for such numberless lines, once all their variable parts are `<*>`.

    Each rule leaves more lines equal, so the rules that hide most go first, and the others see each line once.
    """
    numbers = np.arange(len(text))
    for pattern, replacement in (_BY_FORM | _BY_PLACE).items():
        before, text = text.estimated_size(), text.str.replace_all(pattern, replacement)
        if text.estimated_size() < 0.97 * before:
            text, numbers = distinct(text, numbers)
    text, numbers = distinct(_without_names(text), numbers)
    text = text.str.replace_all(_RUN, WILD).str.strip_chars()
    if (text.str.len_bytes() > 2 * MOST_WORDS).any():
        text = text.str.extract(rf"^(?:[^ ]+ ?){{0,{MOST_WORDS}}}", 0).str.strip_chars_end()
    return distinct(text, numbers)


def distinct(text: pl.Series, numbers: np.ndarray, hashes: np.ndarray | None = None) -> tuple[pl.Series, np.ndarray]:
    """`text` without repeats and in the order of its hashes, and the `numbers` that pointed into it."""
    found, places = np.unique(text.hash().to_numpy() if hashes is None else hashes, return_inverse=True)
    chosen = np.empty(len(found), np.int64)
    chosen[places] = np.arange(len(text))
    return text.gather(chosen), places[numbers]


def _headlines(lines: pl.Series) -> pl.Series:
    """Of a stack trace, the first line and the kind of exception."""
    several = lines.str.contains("\n", literal=True)
    if several.any():
        parts = lines.filter(several).str.strip_chars_start().str.splitn("\n", 2).struct.unnest()
        thrown = pl.nth(1).str.extract(r"(?m)^(?:[\w$]+\.)*(\w*(?:Exception|Error))\b")
        joined = parts.select(pl.concat_str(pl.nth(0), thrown, separator=" | ", ignore_nulls=True)).to_series()
        lines = lines.clone().scatter(several.arg_true(), joined)
    return lines.str.head(MOST_CHARACTERS) if (lines.str.len_bytes() > MOST_CHARACTERS).any() else lines


def _without_names(text: pl.Series) -> pl.Series:
    marked = text.str.extract_all(r"\x01[\w+.-]*\w").explode().drop_nulls().unique()
    plain = marked.filter(marked.str.slice(1).str.to_lowercase().is_in(PLAIN))
    if len(plain):
        text = text.str.replace_all(rf"\x01({'|'.join(plain.str.slice(1))})($|[^\w+.-]|\.\B)", "${1}${2}")
    return text.str.replace_all(r"\x01+[\w+.-]*\w", "0").str.replace_all("\x01", "", literal=True)
