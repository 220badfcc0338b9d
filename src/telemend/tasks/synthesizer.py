"""Making more of what is scarce."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from telemend.data import restore
from telemend.data.codec import Encoded
from telemend.data.columns import NUMERIC
from telemend.data.series import Series
from telemend.data.timeline import as_times, on_calendar, ticks
from telemend.models.base import Model
from telemend.support.errors import InputError, unknown
from telemend.support.progress import progress
from telemend.support.run import Run
from telemend.tasks.fusion.sampling import FusedSampler
from telemend.tasks.given import given_value
from telemend.tasks.task import Task

MOST_CELLS = 500_000_000


class Synthesizer(Task):
    """Draws new series or rows that are like the training data."""

    job = "synth"
    table_learner: ClassVar[type] = FusedSampler
    learner_: FusedSampler

    def parts(self) -> dict[str, type]:
        return {"composer_": _composer()} if self.shape_ == "events" else super().parts()

    def _fit_events(self, model: Model, events: Any, run: Run) -> None:
        self.composer_, self.model_ = _composer().fit(events, model, run)

    def sample(self, n: int, given: Mapping[str, Any] | None = None, seed: int | None = None) -> Any:
        """Exactly `n` rows. A Series shares them evenly among its entities, each starting when its training data did.

        Events that were fitted with `by` give `n` whole sequences instead, and `given` fixes their label.

        Args:
            given: One value each for columns that are to keep it, or for a Series' `by` column.
            seed: For another sample than that of the Synthesizer's own seed.

        Text and identifiers are never copied: a Table's are made up, and a Series' are null, as its labels are.
        """
        model, rng = self._fitted_model(), np.random.default_rng(self.seed if seed is None else seed)
        if self.shape_ == "events":
            return self.composer_.sample(model, n, given or {}, rng)
        most = MOST_CELLS // (self.learner_.width if self.shape_ == "table" else self.codec_.width)
        if not hasattr(n, "__index__") or not 0 < n <= most:
            raise InputError(f"a sample has from 1 to {most:,} rows of this width, not {n!r}")
        if self.shape_ == "table":
            return self.learner_.sample(model, n, given or {}, rng)
        return self._sample_series(model, n, np.arange(n), given or {}, rng)

    def _sample_series(
        self, model: Model, n: int, rows: np.ndarray, given: Mapping[str, Any], rng: np.random.Generator
    ) -> Series:
        """These `rows` of a sample of `n`."""
        codec, fixed = self.codec_, {name: self._checked(name, value) for name, value in given.items()}
        blank = self._blank(n, rows, fixed)
        drawn = [
            self._columns(part, model.draw(part.track, rng), fixed, rng)
            for part in progress(codec.encode(blank, whole_gaps=True), "Drawing")
        ]
        return blank.with_frame(
            blank.frame.with_columns(pl.DataFrame(c for c in map(pl.concat, zip(*drawn, strict=True))))
        )

    def _checked(self, name: str, value: Any) -> pl.Series:
        """A given value in its column's dtype."""
        codec = self.codec_
        usable = [*([codec.by] if codec.by else []), *(own for own in codec.types if own not in codec.counters)]
        if name not in usable:
            raise unknown("entity or metric column to fix", name, usable)
        return given_value(codec.levels_of(name), codec.types.get(name), value)

    def _blank(self, total: int, rows: np.ndarray, fixed: dict[str, pl.Series]) -> Series:
        """The rows to fill in: keys and given values, and nulls elsewhere."""
        codec = self.codec_
        chosen = fixed.get(codec.by or "")
        homes = np.arange(len(codec.homes)) if chosen is None else np.r_[codec.homes[chosen.cast(pl.String)[0]]]
        turns, n = np.arange(len(homes)), len(rows)
        tops = total // len(homes) * turns + np.minimum(turns, total % len(homes))
        turn = np.searchsorted(tops, rows, side="right") - 1
        home = homes[turn]
        frame = pl.DataFrame([codec.levels_of(name).clear(n) for name in codec.levels.columns])
        frame = frame.with_columns(value.new_from_index(0, n) for value in fixed.values())
        if codec.by:
            frame = frame.with_columns(codec.levels_of(codec.by).gather(home))
        if codec.time:
            firsts = codec.levels_of(codec.time)
            starts, per_second = ticks(Series(firsts.to_frame(), time=codec.time, time_unit=codec.time_unit))
            offsets = (rows - tops[turn]) * (codec.cadence.step * (per_second or 1))
            offsets = offsets if starts.dtype.kind == "f" else offsets.round().astype(np.int64)
            times = as_times(starts[home] + offsets, firsts)
            frame = frame.with_columns(on_calendar(times, firsts.gather(home), codec.cadence))
        return Series(
            frame, time=codec.time, by=codec.by, label=codec.label, types=codec.types, time_unit=codec.time_unit
        )

    def _columns(
        self, part: Encoded, drawn: np.ndarray, fixed: dict[str, pl.Series], rng: np.random.Generator
    ) -> list[pl.Series]:
        codec, columns = self.codec_, []
        drawn = drawn[part.stream.slots]
        for name, span in codec.spans.items():
            levels = codec.levels_of(name)
            if name in fixed:
                continue
            if codec.types[name] not in NUMERIC:
                columns.append(levels.gather(restore.levels(drawn[:, span], part.scales[span], rng)))
                continue
            values = restore.amounts(drawn[:, span.start], part.scales[span.start], np.array([np.nan]))
            if name in codec.counters:
                low, high, falls = np.nan_to_num(codec.extents[part.track.home, codec.counters.index(name)])
                counted = np.cumsum(np.maximum(values, 0))
                values = low + (counted % (high - low) if falls else counted)
            values = values.round(codec.decimals[name]) if name in codec.decimals else values
            columns.append(restore.typed(values, levels.dtype).alias(name))
        return columns


def _composer() -> Any:
    from telemend.tasks.sessions.composer import Composer  # it brings in Numba, which Series do without

    return Composer
