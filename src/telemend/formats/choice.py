"""Whether a table that says nothing of its shape is a Series or a Table."""

import numpy as np
import polars as pl

from telemend.data.columns import NUMERIC
from telemend.data.fusion.fields import are_calls
from telemend.data.series import Series
from telemend.data.table_types import is_port, table_kind
from telemend.formats import names
from telemend.formats.long import find_long
from telemend.formats.roles import is_text
from telemend.formats.rows import Rows
from telemend.formats.spacing import is_regular

FEWEST_ROWS, SAMPLE_ROWS, SAMPLE_COLUMNS = 50, 20_000, 200
LIKENESS = 0.4
_PLAIN = ("CSV", "TSV", "Parquet", "JSON", "JSON Lines", "Excel", "npy")


def are_metrics(rows: Rows) -> bool:
    """Whether a file's layout alone shows that it holds metrics."""
    return rows.format not in _PLAIN or find_long(rows, []) is not None


def are_flows(rows: Rows) -> bool:
    return sum(map(is_port, rows.columns)) > 1


def are_records(rows: Rows) -> bool:
    """Whether rows tell of things, by a port or by several names and categories, and are not only measurements."""
    head = rows.frame.head(SAMPLE_ROWS)
    texts = [name for name in rows.columns if head[name].dtype == pl.String and not names.is_time(name)]
    named = [name for name in texts if names.bare(name) not in names.ENTITY and head[name].n_unique() > 1]
    return any(map(is_port, rows.columns)) or len(named) > 2


def are_side_by_side(parts: list[Rows], series: Series) -> bool:
    return len(parts) > 1 and all(2 * len(series.types.keys() & part.columns) <= len(series.types) for part in parts)


def choose(series: Series) -> tuple[str, str]:
    """The shape of rows that can be read as a Series, and the reason."""
    keys, head = [name for name in (series.by, series.time) if name], series.frame.head(10 * SAMPLE_ROWS)
    frame = (head.sort(keys, maintain_order=True) if keys else head).head(SAMPLE_ROWS)
    columns = [frame[name] for name in list(series.types)[:SAMPLE_COLUMNS]]
    numbers = [column for column in columns if table_kind(column) in NUMERIC]
    has_port = any(is_port(column.name) for column in columns)
    words = sum(is_text(column) and column.drop_nulls().n_unique() > 1 for column in columns)
    if words > 1 and not any(column.dtype.is_numeric() for column in columns):
        return "table", "it holds words and no numbers"
    if series.time and len(series) > 2 and is_regular(head, series.time, series.by, None):
        return "series", "its times are regular"
    if series.time and are_calls(head):
        return "table", "its rows are calls"
    if len(series) < FEWEST_ROWS and (words < 2 or series.time) and not has_port:
        return "series", "it is too short to tell"
    if _likeness(pl.DataFrame(numbers), _groups(frame, series)) >= LIKENESS:
        return "series", "its numbers follow from the row before"
    if not words and not has_port and sum(column.n_unique() > 2 for column in numbers) < 2:
        return "series", "it has a single metric"
    if series.time and words < 2 and not has_port and frame.select(keys).n_unique() > 0.9 * len(frame):
        return "series", "it has one reading for each time"
    return "table", "it has no regular time and its numbers do not follow from the row before"


def _groups(frame: pl.DataFrame, series: Series) -> np.ndarray:
    """Each row's entity and class, as one number. A table that is sorted by class has alike neighbours too."""
    classes = [column for column in frame if is_text(column) or column.name == series.label]
    runs = [own.name for own in classes if own.rle_id().n_unique() == own.n_unique() <= len(frame) / 10]
    keys = list(dict.fromkeys(filter(None, (series.by, *runs))))
    return frame.select(keys).hash_rows().to_numpy() if keys else np.zeros(len(frame))


def _likeness(numbers: pl.DataFrame, owners: np.ndarray) -> float:
    """How much nearer in rank a value is to the one before than to a distant one: the upper quartile over columns."""
    if not numbers.width or numbers.height < 8:
        return 0.0
    ranks = numbers.select(pl.all().rank()).to_numpy().astype(float)

    def distance(lag: int) -> np.ndarray:
        gaps = np.abs(ranks[lag:] - ranks[:-lag])[owners[lag:] == owners[:-lag]]
        return np.nansum(gaps, axis=0) / np.maximum(np.isfinite(gaps).sum(axis=0), 1)

    longest = np.unique(owners, return_counts=True)[1].max()
    far = np.mean([distance(max(int(longest * share), 1)) for share in (0.07, 0.13, 0.29, 0.47)], axis=0)
    varies = far > 0
    return float(np.quantile(1 - distance(1)[varies] / far[varies], 0.75)) if varies.any() else 0.0
