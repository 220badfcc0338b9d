"""What `Detector.stream` returns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from telemend.data.events import Events
from telemend.data.frames import to_frame
from telemend.data.origin import Origin
from telemend.data.series import Series
from telemend.data.shape import Shape
from telemend.data.table import Table
from telemend.support.errors import InputError
from telemend.tasks.streaming.engine import Engine, Settings, State, Verdicts, places_of
from telemend.tasks.streaming.events import EventsEngine
from telemend.tasks.streaming.ledger import Ledger, Record, shown
from telemend.tasks.streaming.series import SeriesEngine
from telemend.tasks.streaming.table import TableEngine

if TYPE_CHECKING:
    from telemend.tasks.detector import Detector

VERSION = 1
SHAPES: dict[str, tuple[Any, type[Engine]]] = {
    Series.shape: (Series, SeriesEngine),
    Events.shape: (Events, EventsEngine),
    Table.shape: (Table, TableEngine),
}


class Step(NamedTuple):
    """What has become known.

    Attributes:
        rows: Those whose verdict is now final, in the order in which they came: `row`, its number since the stream
            began, and the columns of a batch result's `frame`, but for `entity_score` and `entity_alarm`.
        changes: A dict for each incident that opened, and one for each that closed.
        entities: For Events, the `by` column, `score` and `alarm` of each session that has ended.
    """

    rows: pl.DataFrame
    changes: list[Record]
    entities: pl.DataFrame


class Stream:
    """Detection a chunk at a time, in bounded memory, with the scores, alarms and incidents of one `detect`.

    Attributes:
        rows: How many were pushed.
        late: How many came after a later row of their entity.
    """

    def __init__(self, detector: "Detector", settings: Settings, state: State | None = None) -> None:
        detector._fitted_model()
        if detector.shape_ not in SHAPES:
            raise InputError("a fused table cannot be scored a chunk at a time; use detect, or stream each source")
        if state is not None and (not isinstance(state, dict) or state.get("version") != VERSION):
            raise InputError("this is not the state of a stream of this telemend; start a new stream")
        state = state or {}
        if state.get("shape", detector.shape_) != detector.shape_:
            raise InputError(f"the stream is of shape {state['shape']!r}, and the model of {detector.shape_!r}")
        self.detector, self._settings, self._ledger = detector, settings, Ledger(state.get("open"))
        self.rows: int = state.get("rows", 0)
        self.late: int = state.get("late", 0)
        self._roles: dict[str, Any] = state.get("roles", {})
        self._blank: pl.DataFrame | None = state.get("blank")
        self._sourced: bool = state.get("sourced", False)
        self._finished: bool = state.get("finished", False)
        self._engine = SHAPES[detector.shape_][1](detector, settings, self._ledger, state.get("engine", {}))

    def push(self, chunk: Any) -> Step:
        """The next rows. A chunk that is refused changes nothing."""
        if self._finished:
            raise InputError("this stream has finished; start another")
        chunk = self.detector._as_fitted(self._shaped(chunk))
        roles = {role: getattr(chunk, role) for role in (*chunk.roles, "time_unit")}
        self._check(chunk, roles)
        self._engine.whole = chunk.whole
        verdicts = self._engine.push(chunk, self.rows)
        if len(chunk) or not self.rows:
            self._roles, self._blank, self._sourced = roles, chunk.frame.clear(), chunk.origin is not None
        self.rows += len(chunk)
        return self._step(verdicts)

    def finish(self) -> Step:
        """The end of the data: every row gets its verdict, and every incident closes."""
        done, self._finished = self._finished, True
        if done or self._blank is None:
            return self._step(Verdicts(pl.DataFrame(schema={"row": pl.Int64})))
        blank = self.detector._as_fitted(self._shaped(self._blank))
        blank.origin = Origin("", (), places_of(blank)) if self._sourced else None
        verdicts = self._engine.finish(blank)
        self._ledger.close_where(lambda _: True)
        return self._step(verdicts)

    @property
    def open(self) -> list[Record]:
        """The incidents that are open now."""
        return [shown(own) for own in self._ledger.open.values()]

    def state(self) -> State:
        """All that `Detector.stream` needs to go on from here, as dicts, arrays and frames. Pushes leave it alone."""
        own = {
            "rows": self.rows,
            "late": self.late,
            "roles": self._roles,
            "blank": self._blank,
            "sourced": self._sourced,
        }
        own |= {"finished": self._finished, "open": self._ledger.state(), "engine": self._engine.state()}
        return {"version": VERSION, "shape": self.detector.shape_} | own

    def use(self, detector: "Detector") -> None:
        """Go on with another detector, as after a refit. Open incidents keep their ids."""
        vars(self).update(vars(Stream(detector, self._settings, self.state())))

    def _step(self, verdicts: Verdicts) -> Step:
        self.late += verdicts.late
        return Step(verdicts.rows, self._ledger.news(), verdicts.entities)

    def _shaped(self, chunk: Any) -> Any:
        """A bare frame has the roles of the chunk before, or else those of the training data."""
        if isinstance(chunk, Shape):
            return chunk
        frame, roles, shape = to_frame(chunk), self._roles, SHAPES[self.detector.shape_][0]
        if not roles and shape is Table:
            return frame
        if not roles and shape is Events:
            raise InputError("a frame does not say which column is the event; give the first chunk as telemend.Events")
        roles = roles or {role: getattr(self.detector.codec_, role) for role in (*Series.roles, "time_unit")}
        return shape(frame, **{role: own for role, own in roles.items() if role == "time_unit" or own in frame.columns})

    def _check(self, chunk: Shape, roles: dict[str, Any]) -> None:
        if not self.rows or self._blank is None:
            return
        for role in (role for role in roles if role != "label" and roles[role] != self._roles[role]):
            raise InputError(f"{role} was {self._roles[role]!r} and is {roles[role]!r} here; give all chunks the same")
        if chunk.time and len(chunk) and (now := chunk.frame[chunk.time].dtype) != self._blank[chunk.time].dtype:
            before = self._blank[chunk.time].dtype
            raise InputError(f"column {chunk.time!r} held {before} and holds {now} here; convert it")
