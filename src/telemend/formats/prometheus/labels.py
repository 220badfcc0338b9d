"""Labelled samples become a row for each time and entity, and a column for each metric.

A series' place follows from its own labels alone, so it is the same whatever else is in the reply.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl

from telemend.formats.limits import check_size
from telemend.formats.rows import FILE, LINE, distinct_names
from telemend.support.errors import InputError, listing

TIME, ENTITY, UNNAMED, WHOLE = "time", "__entity__", "value", "all"
ENTITY_LABELS = (
    *("cluster", "namespace", "service", "instance", "host", "hostname", "node", "pod", "container", "entity"),
    *("service.namespace", "service.name", "service.instance.id", "host.name"),
    *("k8s.namespace.name", "k8s.node.name", "k8s.pod.name", "k8s.container.name", "container.name"),
)
_PLACES = {"labels": pl.String, ENTITY: pl.String, "rest": pl.String, "used": pl.String}


class ClashError(InputError):
    """Two series have one place."""


@lru_cache(2**15)
def _place(text: str, by: tuple[str, ...]) -> tuple[str, str, str]:
    """A series' entity, the end of its column's name, and the labels that gave the entity."""
    labels = json.loads(text)
    used = [key for key in by or ENTITY_LABELS if key in labels] or ["job"] * ("job" in labels and not by)
    rest = [f"{key}={json.dumps(own, ensure_ascii=False)}" for key, own in labels.items() if key not in (*used, "job")]
    entity = "/".join(labels.get(key, "") for key in by or used) if used else WHOLE
    return entity, "{" + ",".join(rest) + "}" if rest else "", "\0".join(used)


@dataclass
class Placer:
    """Widens the pages of one source, and counts what it meets. Unless `strict`, a clash keeps the first value."""

    source: object
    by: Sequence[str] = ()
    strict: bool = True
    used: set[str] = field(default_factory=set)
    undefined: int = 0
    clashes: int = 0

    def placed(self, samples: pl.DataFrame) -> pl.DataFrame:
        """With each sample's `ENTITY` and `column`."""
        known = [(text, *_place(text, tuple(self.by))) for text in samples["labels"].unique()]
        places = pl.DataFrame(known, _PLACES, orient="row")
        self.used |= {key for keys in places["used"].unique() for key in keys.split("\0") if key}
        name = pl.col("name").replace("", UNNAMED)
        return samples.join(places, "labels", maintain_order="left").with_columns(column=name + pl.col("rest"))

    def widened(self, placed: pl.DataFrame) -> pl.DataFrame:
        """In order of time and entity. A row keeps the `FILE` and `LINE` of its first sample, if that has them."""
        keys = [TIME, ENTITY]
        rows = placed.select(*keys, pl.col(f"^(?:{FILE}|{LINE})$")).unique(keys, keep="first").sort(keys)
        names = placed["column"].unique().sort()
        check_size(self.source, len(rows), len(names))
        row = placed.select(keys).join(rows.select(keys).with_row_index(), keys, maintain_order="left")["index"]
        cells = (
            placed["column"].cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy() * len(rows) + row.to_numpy()
        )
        values = placed["value"].to_numpy()
        self.undefined += int((~np.isfinite(values)).sum())
        values = np.where(np.isfinite(values), values, np.nan)
        table, seen = np.full(len(names) * len(rows), np.nan), np.flatnonzero(~np.isnan(values))[::-1]
        table[cells[seen]] = values[seen]
        self._count_clashes(placed, seen[table[cells[seen]] != values[seen]])
        titles = distinct_names(names.to_list(), [TIME, ENTITY, *ENTITY_LABELS, "job", *self.by])
        columns = zip(titles, table.reshape(len(names), len(rows)), strict=True)
        return rows.hstack([pl.Series(title, column, nan_to_null=True) for title, column in columns])

    def _count_clashes(self, placed: pl.DataFrame, lost: np.ndarray) -> None:
        self.clashes += len(lost)
        if len(lost) and self.strict:
            entity, column = placed.select(ENTITY, "column").row(int(lost[0]))
            raise ClashError(
                f"{self.source}: two series give {column!r} of {entity!r} different values at one time; "
                "tell them apart with by='job,instance' or --by, give each metric its own query, or aggregate them"
            )

    @property
    def entity_column(self) -> str | None:
        return "/".join(key for key in self.by or (*ENTITY_LABELS, "job") if key in self.used) or None

    def check_labels(self) -> None:
        if absent := [key for key in self.by if key not in self.used]:
            raise InputError(f"{self.source}: no series has the label {listing(absent)}; name another, or keep it")

    def notes(self, wide: pl.DataFrame) -> list[str]:
        notes = [f"{self.undefined:,} value(s) are NaN or infinite, and are read as missing"] * bool(self.undefined)
        values = wide.drop(TIME, ENTITY, FILE, LINE, strict=False)
        if values.width > 1 and 2 * sum(values.null_count().row(0)) > len(values) * values.width:
            notes.append("most cells are empty; if a label in the columns' names describes a host, add it to by=")
        return notes
