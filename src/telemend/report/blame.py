"""The heat maps over time that every detection has, whatever its shape."""

import numpy as np

from telemend.data.labels import anomalous
from telemend.report import panels, words
from telemend.report.buckets import Buckets
from telemend.report.panels import Json
from telemend.tasks.detection import Detection
from telemend.tasks.table.alarms import Alarms

MOST_HEAT_ROWS = 12


class Blame:
    """Draws the blame and the labels of any rows of one detection.

    Attributes:
        unit: The usual threshold, up to which shades grow in proportion.
        scores: The scores, all finite.
        parts: Each column's blame.
    """

    def __init__(self, found: Detection | Alarms, thresholds: np.ndarray) -> None:
        self._alarms, self._label = found.alarms, found.data.label
        usual = thresholds[thresholds > 0]
        self.unit = float(np.clip(np.median(usual), 1e-30, 1e30)) if len(usual) else 1.0
        # An infinite score is drawn above all others, and not so far above that it flattens them.
        self._ceiling = 2 * min(float(found.scores.max(where=np.isfinite(found.scores), initial=self.unit)), 1e37)
        self.scores = np.minimum(found.scores, self._ceiling)
        self.parts = {column.name: column.to_numpy() for column in found.blame}
        self._known = anomalous(found.data.frame[self._label]) > 0 if self._label else None

    def ranked(self, rows: np.ndarray) -> list[str]:
        """Columns by their blame for the alarms, on a log scale so that one huge score does not decide alone."""
        alarmed = rows[self._alarms[rows]]
        rows = alarmed if len(alarmed) else rows
        totals = {
            name: np.log(self.unit + np.fmax(part[rows], 0), dtype=float).sum() for name, part in self.parts.items()
        }
        return sorted(totals, key=lambda name: -totals[name])

    def known(self, rows: np.ndarray, buckets: Buckets) -> list[Json]:
        if self._known is None:
            return []
        return [panels.strips("Known anomalies", buckets, [str(self._label)], [self._known[rows]], "known")]

    def by_column(self, rows: np.ndarray, buckets: Buckets, columns: list[str]) -> Json:
        shown, rest = columns[:MOST_HEAT_ROWS], columns[MOST_HEAT_ROWS:]
        parts = [self.parts[name][rows] for name in shown]
        if rest:
            parts.append(np.zeros(len(rows)))
            for name in rest:
                np.fmax(parts[-1], self.parts[name][rows], out=parts[-1])
        cells = [np.minimum(buckets.highest(part), self._ceiling) for part in parts]
        return panels.heat("Blame by column", buckets, shown + _others(len(rest)), cells, self.unit)

    def by_entity(self, rows: np.ndarray, buckets: Buckets, ranks: np.ndarray, names: list[str], count: int) -> Json:
        """`ranks` gives each row's entity among all `count`, and `names` are those of the first."""
        names = names[:MOST_HEAT_ROWS]
        names, places = names + _others(count - len(names)), np.minimum(ranks[rows], len(names))
        cells = buckets.highest_by(self.scores[rows], places, len(names))
        return panels.heat("Score by entity", buckets, names, cells, self.unit)


def _others(count: int) -> list[str]:
    return [f"({words.counted(count, 'other')})"] if count else []
