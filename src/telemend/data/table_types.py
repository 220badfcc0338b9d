"""The types of a Table's columns, from their names as well as their values."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from telemend.data.columns import MOST_LEVELS, infer_kind
from telemend.data.fusion.columns import LINES, fused_columns
from telemend.data.times import epoch_unit, looks_like_times


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PORTS = _words("port sport dport dsport srcport dstport destport spt dpt")
CODES = PORTS | _words("proto protocol type code status state vlan tos dscp asn opcode rcode qtype category class")
ADDRESSES = _words("ip ipv4 ipv6 srcip dstip destip addr saddr daddr srcaddr dstaddr address mac")
IDENTIFIERS = ADDRESSES | _words("id uid fuid uuid guid flowid rowid pid tid hash md5 sha1 sha256")
_NUMBERINGS = _words("index idx row unnamed no number key seq serial")
_TALLIES = _words("n num nb count cnt ct tot total per distinct unique")
_MEASURES = _words("rate ratio mean avg std var min max sum len length size duration time")
_MOMENTS = _words("time timestamp ts at date epoch start end first last stime ltime")
_OWNERS = _words("user username login account email mail owner customer employee host hostname")
_QUESTIONS = _words("is has was can")
_VERDICTS = _words("label labels detailedlabel attackcat attackcategory attemptedcategory")

_IDENTITY = (
    r"(?i)^(?:(?:\d{1,3}\.){3}\d{1,3}(?:[:/]\d+)?"  # IPv4
    r"|[0-9a-f:.]*::[0-9a-f:.]*|(?:[0-9a-f]{1,4}[:-]){5,7}[0-9a-f]{1,4}"  # IPv6 and MAC
    r"|\[[0-9a-f.]*:[0-9a-f:.]+(?:%\w+)?\](?::\d+)?"  # IPv6 with a port
    r"|[0-9a-f-]{32,})$"  # UUIDs and digests
)
MOST_CATEGORIES, COMMONEST = 1000, 256
SAMPLE_ROWS, FEWEST_NUMBERED = 50_000, 20


def words_of(name: str) -> list[str]:
    """In lower case, however the name joins them."""
    return [word.lower() for word in re.findall(r"IPv[46]|[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])", name)]


def is_port(name: str) -> bool:
    words = words_of(name)
    return _subject(words) in PORTS or words[-2:] in (["orig", "p"], ["resp", "p"])


def names_owners(column: pl.Series) -> bool:
    """Whether a column of categories names people or hosts, which help to judge a row but must not be passed on."""
    words = words_of(column.name)
    is_named = _subject(words[:-1] if words[-1:] == ["name"] else words) in _OWNERS
    if column.dtype not in (pl.String, pl.Categorical):
        return False
    return is_named or bool(column.drop_nulls().head(1000).cast(pl.String).str.contains(r"\w@\w[\w-]*\.\w").any())


def is_own_text(name: str, names: Iterable[str]) -> bool:
    """Whether telemend wrote this column: the marks in a filled file, or where a fused row's records are."""
    if name.endswith(f":{LINES}"):
        return name in fused_columns(names)
    return re.fullmatch("(input_)*generated", name) is not None


def table_kind(column: pl.Series) -> str:
    words = words_of(column.name)
    if _VERDICTS.intersection(["".join(words), *words[-1:]]):  # a second label would give the answer away
        return "id"
    if column.name == "generated" and column.dtype == pl.String:  # the marks in a filled file
        return "text"
    if column.dtype.is_numeric():
        return _number_kind(column.fill_nan(None) if column.dtype.is_float() else column, words)
    if column.dtype in (pl.String, pl.Categorical):
        return _text_kind(_sample(column.drop_nulls()).cast(pl.String), words)
    return "categorical" if column.dtype == pl.Enum else infer_kind(column)


def _subject(words: list[str]) -> str:
    """What a column holds: `dst_port`, `port_number` and `protocol_id` are codes, and `flows_per_port` is none."""
    if not words or _TALLIES.intersection(words[:-1]) or words[0] in _QUESTIONS:
        return ""
    is_code = len(words) > 1 and words[-2] in CODES and words[-1] in ("id", "no", "num", "number")
    return words[-2] if is_code else words[-1]


def _sample(column: pl.Series) -> pl.Series:
    if len(column) <= SAMPLE_ROWS:
        return column
    return column.gather(np.sort(np.random.default_rng(0).choice(len(column), SAMPLE_ROWS, replace=False)))


def _number_kind(column: pl.Series, words: list[str]) -> str:
    subject, usual, head = _subject(words), infer_kind(column), column.head(1000)
    if _MOMENTS.intersection(words) and _are_moments(head):
        return "id"
    if column.dtype.is_float() and not all((cells == cells.floor()).all() for cells in (head, column)):
        return usual
    if subject in IDENTIFIERS:
        return "id"
    if subject in CODES or is_port(column.name) or words[-2:] == ["tcp", "flags"]:
        return "categorical"
    is_tally = _is_tally(words)
    if is_tally or (_MEASURES.intersection(words) and words[0] not in _QUESTIONS):
        return "count" if is_tally and usual == "positive" and column.is_finite().all() else usual
    if (column.min(), column.max()) in ((0, 1), (1, 2)):
        return "categorical"
    return "id" if column.dtype.is_integer() and _numbers_rows(column, subject) else usual


def _are_moments(numbers: pl.Series) -> bool:
    """Unix times lie close together, as durations of the same size do not."""
    values = numbers.drop_nulls().cast(pl.Float64).to_numpy()
    return epoch_unit(numbers) is not None and values.max() < 1.5 * values.min()


def _is_tally(words: list[str]) -> bool:
    """Whether a name says that things are counted: `num_root`, `retries`. Later data may then pass 0 and 1."""
    if not words or words[0] in _QUESTIONS:
        return False
    is_plural = re.fullmatch(r"\w+[^sui]s", words[-1]) and not _MEASURES.intersection(words)
    return bool(is_plural or (_TALLIES - {"per"}).intersection(words))


def _numbers_rows(column: pl.Series, subject: str) -> bool:
    """Whether each row has its own number, and they fill a range, are called so, or are as large as hashes."""
    if len(column) < FEWEST_NUMBERED or column.has_nulls() or not column.head(1000).is_unique().all():
        return False
    numbers = column.cast(pl.Float64).to_numpy()
    is_likely = subject in _NUMBERINGS or np.ptp(numbers) + 1 == len(column) or np.median(np.abs(numbers)) > 2**50
    return bool(is_likely) and column.n_unique() == len(column)


def _text_kind(seen: pl.Series, words: list[str]) -> str:
    subject = _subject(words)
    if subject in IDENTIFIERS or seen.head(1000).str.contains(_IDENTITY).sum() > 0.9 * min(len(seen), 1000):
        return "id"
    if subject in CODES or is_port(seen.name):
        return "categorical"
    if looks_like_times(seen):
        return "id"
    counts = seen.unique_counts().sort(descending=True)
    # The share of values that were seen once is the chance that the next row has a new one.
    recur = (counts == 1).sum() <= len(seen) / 5
    are_few = len(counts) <= MOST_CATEGORIES or counts.head(COMMONEST).sum() > len(seen) / 2
    if (recur and are_few) or len(counts) <= min(MOST_LEVELS, max(len(seen) // 2, 2)):
        return "categorical"
    return "text" if seen.str.contains(" ", literal=True).sum() > len(seen) / 10 else "id"
