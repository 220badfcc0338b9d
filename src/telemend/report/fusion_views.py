"""An entity's sources on one time axis."""

from functools import cached_property

import numpy as np

from telemend.data.fusion.columns import RECORDS, Column, fused_columns
from telemend.report import panels, words
from telemend.report.buckets import Grid
from telemend.report.findings_views import CLOSE_STEPS, MOST_LEADING, Timeline
from telemend.report.panels import LARGEST, Json, floats, packed
from telemend.tasks.fusion.result import Fused

MOST_SOURCES, MOST_SERIES = 6, 2  # in a chart, and of a source
CONTEXT = 30  # the fewest windows to draw on each side of an incident


class SourceTimeline(Timeline):
    """Steps are windows, or several of them where there are too many to draw."""

    _found: Fused

    @cached_property
    def _window(self) -> float:
        steps = np.diff(np.unique(self._clock.x))
        return float(steps.min()) if len(steps) else self._clock.second or 1.0

    @cached_property
    def _parts(self) -> dict[str, np.ndarray]:
        return {part.name: np.minimum(part.to_numpy(), LARGEST, dtype=float) for part in self._found.by_source}

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return fused_columns(self._found.data.frame.columns)

    def duration(self, first: int, last: int) -> str:
        length, second = self._x[last] - self._x[first] + self._window, self._clock.second
        return words.duration(length / second) if second and len(self.rows) > 1 and length > 0 else ""

    def charts(self, incidents: list[Json], names: list[str], entities: int) -> Json:
        """The page opens on the worst incident."""
        charts = super().charts(incidents, names, entities)
        for link, incident in zip(charts["incidents"], incidents, strict=True):
            span = self._x[[incident["first_row"], incident["last_row"]]] + [-self._window / 2, self._window / 2]
            link.update(entity=int(self._ranks[incident["peak_row"]]), span=None if np.isnan(span[0]) else [*span])
        return charts | {"opening": 0}

    def _close_up(self, incident: Json) -> Json:
        name, rank = f"Incident {incident['rank']} on {incident['entity']}", self._ranks[incident["peak_row"]]
        start, end = self._x[[incident["first_row"], incident["last_row"]]]
        rows = self._by_entity[self._bounds[rank] : self._bounds[rank + 1]]
        reach = max(CONTEXT * self._window, (end - start) / 2)
        rows = rows[(start - reach <= self._x[rows]) & (self._x[rows] <= end + reach)]
        if not len(rows):
            return {"name": name, "detail": "Its row has no time.", "panels": []}
        return self._view(name, rows, CLOSE_STEPS, [incident])

    def _grid(self, rows: np.ndarray, steps: int) -> Grid:
        return Grid(self._x[rows], steps, self._window)

    def _view(self, name: str, rows: np.ndarray, steps: int, incidents: list[Json]) -> Json:
        grid, blame = self._grid(rows, steps), self._blame
        leading = [column["name"] for incident in incidents[:MOST_LEADING] for column in incident["columns"]]
        columns = list(dict.fromkeys(leading + blame.ranked(rows)))
        score = {
            "kind": "score",
            "title": "Score",
            "unit": blame.unit,
            "score": packed(grid.highest(blame.scores[rows])),
            "threshold": packed(np.full(len(grid.x), self._found.threshold)),
            "alarms": packed(grid.highest(np.where(self._found.alarms[rows], blame.scores[rows], np.nan))),
        }
        if np.ptp(self._ranks[rows]):
            below, detail = self._together(rows, grid, columns), "Each step shows its highest score and blame."
        else:
            below, detail = self._apart(rows, grid, columns), "Each step shows its strangest window." * grid.reduced
        step = words.duration(grid.step / self._clock.second) if self._clock.second else words.number(grid.step, 3)
        view = panels.view(name, grid, [score, *blame.known(rows, grid), *below])
        return view | {"detail": f"Steps of {step}. {detail}".strip()}

    def _together(self, rows: np.ndarray, grid: Grid, columns: list[str]) -> list[Json]:
        """Many entities at once. A source counts as absent where it is so for all of them."""
        parts = [grid.highest(part[rows]) for part in self._parts.values()]
        absent = {source: grid.lowest(self._absent(source, rows)) for source in self._parts}
        absent = {source: flags for source, flags in absent.items() if (flags > 0).any()}
        stack = [panels.heat("Score by source", grid, list(self._parts), parts, self._blame.unit)]
        if absent:
            stack.append(panels.heat("Absent", grid, list(absent), list(absent.values()), 1) | {"role": "absent"})
        return [*stack, self._blame.by_column(rows, grid, columns)]

    def _apart(self, rows: np.ndarray, grid: Grid, columns: list[str]) -> list[Json]:
        """One entity: each source's part of the score, and its leading columns against what was expected."""
        peaks = grid.at_highest(rows.astype(float), self._blame.scores[rows])
        drawn = ~np.isnan(peaks)
        rows = peaks[drawn].astype(int)
        seen, expected = self._found.data.frame[rows], self._found.expected(rows)

        def spread(values: np.ndarray) -> Json:
            every = np.full(len(drawn), np.nan)
            every[drawn] = values
            return packed(every)

        tops = {source: np.fmax.reduce(part[rows], initial=0) for source, part in self._parts.items()}
        shown, stack = sorted(tops, key=lambda source: -tops[source])[:MOST_SOURCES], list[Json]()
        for place, source in enumerate(self._parts):
            if source not in shown:
                continue
            common = {"source": place, "absent": spread(self._absent(source, rows))}
            part = {"part": spread(self._parts[source][rows]), "unit": self._blame.unit, "top": max(tops.values())}
            stack.append({"kind": "part", "title": f"{source}: its part of the score", **common, **part})
            own = [name for name in columns if name in self._columns and self._columns[name].source == source]
            for name in [name for name in own if seen[name].dtype.is_numeric() and seen[name].count()][:MOST_SERIES]:
                sides = {"seen": seen, "expected": expected}
                lines = {side: {"high": spread(floats(frame[name]))} for side, frame in sides.items() if name in frame}
                stack.append({"kind": "column", "title": name, **common, "lines": lines})
        return stack

    def _absent(self, source: str, rows: np.ndarray) -> np.ndarray:
        """1 or 0. A source that only training had is absent throughout."""
        records = self._found.data.frame.get_column(Column(source, RECORDS).name, default=None)
        return np.ones(len(rows)) if records is None else np.isnan(floats(records.gather(rows))).astype(float)
