"""What `Detector.detect` returns for a fused table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from telemend.data.fusion.columns import LINES, Column
from telemend.support.errors import InputError
from telemend.tasks.fusion.evidence import Evidence
from telemend.tasks.fusion.history import History
from telemend.tasks.fusion.windows import Windows, parsed
from telemend.tasks.table.alarms import Alarms, as_text, leading

APART = 3  # windows without an alarm that end an incident


@dataclass(frozen=True, repr=False)
class Fused(Alarms):
    """An entity's alarms up to three windows apart are one incident. Besides its leading `columns`, it has its
    `sources`: the `name` of each, its `share` of the incident's scores, and the `lines` of its records at the peak.

    `missing` has the `entity`, `start`, `end` and `windows` of each spell in which an entity that always had a row has
    none, so that there is nothing to score.
    """

    windows: Windows
    evidence: Evidence
    history: History
    window: float
    missing: pl.DataFrame

    @property
    def quiet(self) -> float:
        return APART * self.window

    @cached_property
    def by_source(self) -> pl.DataFrame:
        """Each source's part in each row's score."""
        owners = {name: column.source for name in self.blame.columns if (column := Column.parse(name))}
        return self.blame.select(
            pl.sum_horizontal(name for name in owners if owners[name] == source).alias(source)
            for source in dict.fromkeys(owners.values())
        )

    def expected(self, rows: np.ndarray) -> pl.DataFrame:
        """Each column's usual value for these rows' entities, or what the other sources call for where they differ."""
        windows, records = self.windows.take(rows), self.evidence.records[rows]
        shifts = np.zeros(windows.values.shape)
        if self.fitted.sees_peers and len(rows):
            shifts[:, : self.evidence.known] = self.fitted.expect(records, np.ones(records.values.shape, bool))[
                :, : self.evidence.known
            ]
        usual = self.history.usual(windows, shifts)
        return pl.DataFrame(
            {
                part: own
                for name, parts, own in zip(windows.names, windows.parts, usual.T, strict=True)
                for part in parts or [name]
            }
        ).fill_nan(None)

    def explain(self, rows: np.ndarray) -> pl.Series:
        shares, chosen = leading(self.blame[rows].to_numpy())
        expected, parts = self.expected(rows), []
        for index in np.flatnonzero(chosen.any(axis=0)).tolist():
            name, own = self.blame.columns[index], np.flatnonzero(chosen[:, index])
            if name in self.data.frame.columns:
                seen = self.data.frame[name].gather(rows[own])
            else:
                seen = pl.Series(np.zeros(len(own)))
            seen = seen.fill_null(0) if parsed(name).is_total else seen
            usual = expected[name].gather(own).round_sig_figs(3)
            parts.append(
                pl.DataFrame(
                    {
                        "row": own,
                        "name": name,
                        "share": shares[own, index],
                        "seen": as_text(seen),
                        "expected": as_text(usual),
                    }
                )
            )
        return self._gathered(parts)

    def records(self, rank: int) -> dict[str, pl.DataFrame]:
        """Each source's own records in the alarmed windows of an incident, the worst being 1."""
        if not 1 <= rank <= self.incident_count:
            raise InputError(f"there is no incident {rank}; there are {self.incident_count:,}")
        parts = [self.data.raw(row) for row in self._spans["members"][rank - 1]]
        return {name: pl.concat(part[name] for part in parts) for name in parts[0]}

    def _described(self, spans: pl.DataFrame) -> pl.DataFrame:
        frame, names, parts = self.data.frame, self.by_source.columns, self.by_source.to_numpy()
        lines = [frame[own] if (own := Column(name, LINES).name) in frame.columns else None for name in names]
        listed = []
        for members, peak in spans.select("members", "peak_row").rows():
            shares = parts[members].sum(axis=0) / parts[members].sum()
            order = np.argsort(-shares, kind="stable")
            listed.append(
                [(names[at], float(shares[at]), None if (own := lines[at]) is None else own[peak]) for at in order]
            )
        kind = pl.List(pl.Struct({"name": pl.String, "share": pl.Float64, "lines": pl.String}))
        sources = pl.Series(
            [[dict(zip(("name", "share", "lines"), own, strict=True)) for own in row] for row in listed], dtype=kind
        )
        first = sources.list.first().struct.field("lines")
        return super()._described(spans).with_columns(sources=sources).with_columns(source=pl.coalesce(first, "source"))
