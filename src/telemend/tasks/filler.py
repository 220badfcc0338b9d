"""Rebuilding what was lost."""

from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np

from telemend.data.events import Events
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.data.timeline import with_missing_rows
from telemend.data.track import Track
from telemend.models.base import Model
from telemend.support.errors import warn
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks import doubt
from telemend.tasks.filling import Filling, Guesses
from telemend.tasks.fusion.filling import FusedLearner
from telemend.tasks.table.imputation import Imputation
from telemend.tasks.task import Task

if TYPE_CHECKING:
    from telemend.tasks.repair.repairer import Repairer
    from telemend.tasks.repair.result import Repair

MOST_TRIALS = 16  # entities to size the intervals on


class Filler(Task):
    """Fills nulls, missing time steps and lost events. It learns how far to trust its model on data that it hides."""

    job = "fill"
    learned: ClassVar[dict[str, type]] = Task.learned | {"doubt_": doubt.Doubt}
    table_learner: ClassVar[type] = FusedLearner
    learner_: FusedLearner
    doubt_: doubt.Doubt
    repairer_: "Repairer"

    def parts(self) -> dict[str, type]:
        return {"repairer_": _repairer()} if self.shape_ == Events.shape else super().parts()

    def _fit_events(self, model: Model, events: Any, run: Run) -> None:
        self.repairer_, self.model_ = _repairer().fit(events, model, run)

    def _learn(self, model: Model, tracks: list[Track], run: Run) -> None:
        rng, chosen = run.rng(), slice(None, None, -(-len(tracks) // MOST_TRIALS))
        trials = [doubt.trial(track, rng) for track in tracks]
        first = model.fitted(trials, run.part(0.4))
        truths, trials = doubt.shortened(tracks[chosen]), doubt.shortened(trials[chosen])
        self.doubt_ = doubt.Doubt.fit(truths, trials, [first.complete(track) for track in trials])
        self.model_ = model.fitted(tracks, run.part(0.9))

    @overload
    def fill(self, data: Events) -> "Repair": ...
    @overload
    def fill(self, data: Series) -> Filling: ...
    @overload
    def fill(self, data: Table) -> Imputation: ...
    @overload
    def fill(self, data: Any) -> Any: ...
    def fill(self, data: Any) -> "Filling | Repair | Imputation":
        model, data = self._fitted_model(), self._as_fitted(data)
        if isinstance(data, Events):
            return self.repairer_.fill(data, model, int(self.seed))
        if isinstance(data, Table):
            return self.learner_.filled(data, model, int(self.seed))
        return self._fill_series(model, data)

    def _fill_series(self, model: Model, series: Series) -> Filling:
        encoded = self.codec_.encode(series, whole_gaps=True)
        if skipped := sum(int(part.stream.skipped.sum()) for part in encoded if part.stream.cadence.regular):
            warn(f"{skipped:,} gaps in time are far longer than the data around them, and get no rows")
        whole, places = with_missing_rows(series, [part.stream for part in encoded])
        guesses = []
        for part, rows in progress(list(zip(encoded, places, strict=True)), "Filling"):
            if np.isnan(part.track.values).any():
                completion = model.complete(part.track)
                guesses.append(Guesses(part, rows, completion, self.doubt_.scale(part.track, completion)))
        return Filling(series, whole, guesses, self.codec_, self.doubt_, model.name, int(self.seed))


def _repairer() -> "type[Repairer]":
    from telemend.tasks.repair.repairer import Repairer  # it brings in Numba, which Series do without

    return Repairer
