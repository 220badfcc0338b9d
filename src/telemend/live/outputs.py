"""Where verdicts go."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from telemend.live.alerts import Alertmanager
from telemend.live.exposition import Exposition
from telemend.live.source import State


@dataclass
class Outputs:
    """Incidents are printed to `stream`. Every row's verdict is added to `scores`, as JSON Lines."""

    stream: TextIO
    scores: Path | None = None
    alerts: Alertmanager | None = None
    exposition: Exposition | None = None

    def start(self, saved: State) -> None:
        """The scores of rows that will be judged again are taken back."""
        if self.scores:
            self.scores.touch()
            if (size := saved.get("scores_size", 0)) is not None:
                os.truncate(self.scores, min(size, self.scores.stat().st_size))
        if self.alerts:
            self.alerts.start(saved.get("alerts", []))

    @property
    def held(self) -> int:
        return len(self.alerts.state()) if self.alerts else 0

    def state(self) -> State:
        size = self.scores.stat().st_size if self.scores and self.scores.exists() else None
        return {"scores_size": size, "alerts": self.alerts.state() if self.alerts else []}

    def write(self, rows: pl.DataFrame, by: str | None, is_series: bool) -> None:
        if self.exposition:
            self.exposition.show(rows, by, is_series)
        if self.scores:
            with self.scores.open("ab") as file:
                rows.write_ndjson(file)

    def tell(self, changes: list[dict[str, Any]]) -> None:
        for change in changes:
            self.stream.write(json.dumps(change) + "\n")
            self.stream.flush()  # a line at a time, so that a kill leaves no half of one
        self.alert(changes)

    def alert(self, changes: list[dict[str, Any]]) -> None:
        if self.alerts and changes:
            self.alerts.add(changes)

    def close(self) -> None:
        if self.alerts:
            self.alerts.stop()
        if self.exposition:
            self.exposition.close()
