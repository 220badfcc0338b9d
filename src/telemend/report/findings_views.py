"""A table's scores over time: of all entities, of one, and around an incident."""

from typing import Self

import numpy as np

from telemend.report import panels, words
from telemend.report.blame import Blame
from telemend.report.buckets import Grid
from telemend.report.clock import Clock
from telemend.report.panels import Json, floats, packed
from telemend.report.scale import Scale
from telemend.tasks.table.alarms import Alarms

MOST_CHARTS = 20  # of entities
MOST_LEADING = 6
STEPS, CLOSE_STEPS = 300, 120
CONTEXT = 60  # the fewest rows to draw on each side of an incident
REACH = 300  # in seconds; a short incident's close-up ends no further from it
STRAY, YEAR = 100, 3e7  # a time this many central spans and seconds from the rest is from a broken clock


class Timeline:
    """Rows come at any rate, so steps are of equal length and not of equal count.

    Attributes:
        rows: Those that the overviews draw, in time order.
    """

    def __init__(self, found: Alarms, blame: Blame, scale: Scale, ranks: np.ndarray, timed: np.ndarray) -> None:
        data = found.data
        self._found, self._blame, self._scale, self._ranks = found, blame, scale, ranks
        self._clock = Clock(data.with_frame(data.frame[str(data.time)].gather(timed).to_frame()))
        self._x = np.full(len(data), np.nan)
        self._x[timed] = self._clock.x
        order = timed[np.argsort(self._clock.x, kind="stable")]
        low, high = np.quantile(self._clock.x, [0.2, 0.8], method="nearest")
        reach = max(STRAY * (high - low), YEAR * (self._clock.second or np.inf))
        self.rows = order[(low - reach <= self._x[order]) & (self._x[order] <= high + reach)]
        self._by_entity = order[np.argsort(ranks[order], kind="stable")]
        self._bounds = np.r_[0, np.bincount(ranks[order], minlength=ranks.max() + 1).cumsum()]

    @classmethod
    def of(cls, found: Alarms, blame: Blame, scale: Scale, ranks: np.ndarray) -> Self | None:
        """None unless some row has a time. `ranks` gives each row's entity, the worst first."""
        if found.data.time is None:
            return None
        timed = np.flatnonzero(~np.isnan(floats(found.data.frame[found.data.time].to_physical())))
        return cls(found, blame, scale, ranks, timed) if len(timed) else None

    @property
    def span(self) -> str:
        return f"{self.when(self.rows[0])} to {self.when(self.rows[-1])}"

    def when(self, row: int) -> str:
        return "" if np.isnan(self._x[row]) else self._clock.text(self._x[row])

    def duration(self, first: int, last: int) -> str:
        length, second = self._x[last] - self._x[first], self._clock.second
        return words.duration(length / second) if second and length > 0 else ""

    def charts(self, incidents: list[Json], names: list[str], entities: int) -> Json:
        """The overview, those of the entities with these `names`, and then a view for each incident."""
        views = [self._view(f"All {entities:,} entities" if entities > 1 else "Overview", self.rows, STEPS, incidents)]
        places = {}
        if entities > 1:
            grid = self._grid(self.rows, STEPS)
            views[0]["panels"].insert(-1, self._blame.by_entity(self.rows, grid, self._ranks, names, entities))
            for rank, name in enumerate(names):
                if len(rows := self.rows[self._ranks[self.rows] == rank]):
                    places[rank] = len(views)
                    own = [incident for incident in incidents if self._ranks[incident["peak_row"]] == rank]
                    views.append(self._view(name, rows, STEPS, own))
        links = []
        for incident in incidents:
            links.append({"overview": places.get(self._ranks[incident["peak_row"]], 0), "view": len(views)})
            views.append(self._close_up(incident))
        return {"axis": self._clock.axis, "views": views, "incidents": links}

    def _close_up(self, incident: Json) -> Json:
        name = f"Incident {incident['rank']}" + (f" on {incident['entity']}" if self._found.data.by else "")
        rank, (start, end) = self._ranks[incident["peak_row"]], self._x[[incident["first_row"], incident["last_row"]]]
        if np.isnan(start):
            return {"name": name, "detail": "Its row has no time.", "panels": []}
        rows = self._by_entity[self._bounds[rank] : self._bounds[rank + 1]]
        x = self._x[rows]
        first, stop = x.searchsorted(start), x.searchsorted(end, "right")
        context, reach = max(CONTEXT, (stop - first) // 2), max(end - start, REACH * (self._clock.second or np.inf))
        first = max(first - context, x.searchsorted(start - reach))
        stop = min(stop + context, x.searchsorted(end + reach, "right"))
        return self._view(name, rows[first:stop], CLOSE_STEPS, [incident]) | {"marks": [start, end]}

    def _grid(self, rows: np.ndarray, steps: int) -> Grid:
        return Grid(self._x[rows], steps, 1 if self._clock.dated else 1e-9)

    def _view(self, name: str, rows: np.ndarray, steps: int, incidents: list[Json]) -> Json:
        """The worst `incidents` may be too short to lead by total blame, so their first columns come first."""
        leading = [column["name"] for incident in incidents[:MOST_LEADING] for column in incident["columns"][:1]]
        grid, blame, second = self._grid(rows, steps), self._blame, self._clock.second
        alarms = grid.total(self._found.alarms[rows])
        stack: list[Json] = [
            {
                "kind": "peaks",
                "title": "Highest score",
                "scale": self._scale.chart,
                "threshold": self._found.threshold,
                "score": packed(grid.highest(blame.scores[rows])),
                "alarms": packed(alarms > 0, "u1"),
            },
            {
                "kind": "tally",
                "title": "Rows",
                "counts": {"no alarm": packed(grid.total(~self._found.alarms[rows])), "alarm": packed(alarms)},
            },
            *blame.known(rows, grid),
            blame.by_column(rows, grid, list(dict.fromkeys(leading + blame.ranked(rows)))),
        ]
        step = words.duration(grid.step / second) if second else words.number(grid.step, 3)
        detail = f"{words.counted(len(rows), 'row')} in steps of {step}. Scores and blame are each step's highest."
        return panels.view(name, grid, stack) | {"detail": detail}
