"""Filling a fused table: a source that is absent, from the entity's usual levels and from the other sources."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from telemend.data import restore
from telemend.data.frames import is_hole
from telemend.data.fusion.columns import ENTITY, LINES, fused_columns
from telemend.data.fusion.grid import known_window
from telemend.data.table import Table
from telemend.models.base import Model
from telemend.support.errors import InputError, listing, warn
from telemend.support.run import Run
from telemend.tasks.fusion.profiles import Profiles, entities, modelled, numbered_by
from telemend.tasks.fusion.sums import Sums
from telemend.tasks.marks import marked
from telemend.tasks.table.imputation import Imputation
from telemend.tasks.table.learner import Learner, offers


@dataclass(frozen=True)
class FusedLearner(Learner):
    """A Learner that hands its model a fused table as scores. For any other table it has no `entities`.

    Its scores are `settled` to spare the model most holes, unless the model must see a source absent as a whole.
    """

    profiles: Profiles = field(default_factory=Profiles)
    entities: list[str] = field(default_factory=list)
    settled: bool = False
    window: float = 0

    @classmethod
    def fit(cls, table: Table, model: Model, run: Run) -> tuple[Self, Model]:
        if not table.sources:
            return super().fit(table, model, run)
        known = (names := entities(table)).unique().sort().to_list()
        profiles = Profiles.fit(table.frame, owners := numbered_by(names, known))
        settled = not offers(model, "embed")
        learner, model = super().fit(_scored(table, profiles, owners, len(known), settled), model, run)
        return replace(learner, profiles=profiles, entities=known, settled=settled, window=known_window(table)), model

    def prepared(self, table: Table) -> Table:
        if not self.entities:
            return super().prepared(table)
        return super().prepared(_scored(table, *self._profiled(table), len(self.entities), self.settled))

    def filled(self, table: Table, model: Model, seed: int) -> Imputation:
        if not self.entities:
            return Imputation(self.prepared(table), self.codec, model, seed, self.readers)
        profiles, owners = self._profiled(table)
        if self.window and (window := known_window(table)) and not np.isclose(window, self.window):
            words = f"the model learned windows of {self.window:g} s, not {window:g} s; fuse both alike"
            if window < self.window:
                raise InputError(words)
            warn(words)  # these may be every other row
        scored = super().prepared(_scored(table, profiles, owners, len(self.entities), self.settled))
        return FusedImputation(table, profiles, owners, Imputation(scored, self.codec, model, seed, self.readers))

    def _profiled(self, table: Table) -> tuple[Profiles, np.ndarray]:
        """With profiles for the entities that training never saw, from their rows here."""
        old, columns = self.profiles, fused_columns(table.frame.columns)
        if not set(old.sums.names) & set(columns):
            sources = listing(list(dict.fromkeys(own.source for own in old.sums.columns)))
            raise InputError(f"the model learned from a fused table of {sources}; fuse sources of these names")
        counted = {own[:2] for own in old.sums.columns if own.is_tally}
        new = (name for name, own in columns.items() if own.field != LINES and own[:2] not in counted)
        if unknown := sorted(set(new) - set(old.sums.names)):
            warn(f"training never saw these columns, so they are left out: {listing(unknown)}")
        names = entities(table)
        owners = numbered_by(names, self.entities + sorted(set(names.unique()) - set(self.entities)))
        if not (strange := owners >= len(self.entities)).any():
            return old, owners
        fresh = _with_peers(Profiles.fit(table.frame.filter(strange), owners[strange] - len(self.entities), old), old)
        return replace(
            old, usual=np.vstack([old.usual, fresh.usual]), knots=np.hstack([old.knots, fresh.knots])
        ), owners


def _scored(table: Table, profiles: Profiles, owners: np.ndarray, known: int, settled: bool) -> Table:
    numbers = pl.Series(owners).set(pl.Series(owners >= known), None)
    return modelled(table, profiles.scores(table.frame, owners, settled), numbers, [] if table.by else [ENTITY])


def _with_peers(fresh: Profiles, old: Profiles) -> Profiles:
    """A new entity that shows no record of a source borrows it from the known entity that is most like it."""
    sums, usual, knots = old.sums, fresh.usual.copy(), fresh.knots.copy()
    places = {own.source: place for place, own in enumerate(old.columns) if own.is_total}
    seen, whole = np.array([own.source for own in old.columns]), [own.source for own in sums.columns]
    owned = np.array(whole + [whole[own["total"]] for own in sums.fields])
    theirs = np.arcsinh(old.usual)
    for entity in np.flatnonzero(np.isnan(knots[list(places.values()), :, 0]).any(axis=0)):
        lacking = [source for source, place in places.items() if np.isnan(knots[place, entity, 0])]
        cells, slots = np.isin(owned, lacking), np.isin(seen, lacking)
        peer = abs(theirs[:, ~cells] - np.arcsinh(usual[entity, ~cells])).sum(axis=1).argmin()
        usual[entity, cells], knots[slots, entity] = old.usual[peer, cells], old.knots[slots, peer]
    return replace(fresh, usual=usual, knots=knots)


class FusedImputation(Imputation):
    """A source that is filled gains any of its training columns that the table lacks, so that its counts add up."""

    def __init__(self, data: Table, profiles: Profiles, owners: np.ndarray, scored: Imputation) -> None:
        self._profiles, self._owners, self._scored, self.model = profiles, owners, scored, scored.model
        self.data = _widened(data, profiles)
        self.frame = self._restored(scored.frame)
        if sources := [own.source for own in profiles.columns if own.is_total and self.frame[own.name].has_nulls()]:
            warn(f"some entities never had these sources, which stay absent for them: {listing(sources)}")

    @cached_property
    def confidence(self) -> pl.DataFrame:
        inner, nothing = self._scored.confidence, pl.Series(dtype=pl.Float64).clear(len(self.frame))
        return pl.DataFrame({name: inner.get_column(name, default=nothing) for name in self.frame.columns})

    def interval(self, level: float = 0.9) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each cell's own, so the edges of counts do not add up."""
        low, high = self._scored.interval(level)
        return self._restored(low, edge=-1), self._restored(high, edge=1)

    def draw(self, n: int) -> list[pl.DataFrame]:
        rng = np.random.default_rng(self._scored._seed)
        return [self._restored(own, rng) for own in self._scored.draw(n)]

    def marked(self, level: float | None = None) -> pl.DataFrame:
        return marked(self, self.data.types | dict.fromkeys(self._profiles.sums.names, "real"), level)

    def embed(self, rows: np.ndarray) -> pl.DataFrame | None:
        return self._scored.embed(rows)

    def likelihood(self, rows: np.ndarray, draws: int = 200) -> pl.DataFrame | None:
        return self._scored.likelihood(rows, draws)

    def _restored(self, scores: pl.DataFrame, rng: np.random.Generator | None = None, edge: int = 0) -> pl.DataFrame:
        """With an `edge` of -1 or 1, cells are left untied, and lie on that side of the best guess."""
        frame, sums, parts = self.data.frame, self._profiles.sums, []
        fused = fused_columns(frame.columns)
        places = {name: place for place, name in enumerate(sums.names) if name in fused}
        totals = {sums.columns[own["columns"][0]][:2]: own["total"] for own in sums.fields}
        unseen = {
            name: totals[own[:2]]
            for name, own in fused.items()
            if own.is_tally and own[:2] in totals and name not in places
        }
        for rows in sums.batches(len(frame)):
            part, owners = frame[rows], self._owners[rows]
            values, guesses = sums.values(part), self._profiles.guesses(scores[rows], owners)
            if edge:
                best, guesses = (own[:, : len(sums.names)] for own in (sums.values(self.frame[rows]), guesses))
                outer = edge * np.fmax(edge * np.where(sums.is_count, guesses.round(), guesses), edge * best)
                made = np.where(np.isnan(values[:, : len(sums.names)]) & ~np.isnan(best), outer, best)
            else:
                made = sums.completed(values, guesses, self._profiles.usual[owners], rng)
                made[_valueless(sums, values)] = np.nan
            guessed = [_patched(part[name], made[:, place]) for name, place in places.items()]
            zeros = [_patched(part[name], 0 * made[:, total]) for name, total in unseen.items()]
            parts.append(part.with_columns(*guessed, *zeros))
        others = (own for own in scores if own.name in frame.columns and own.name not in fused)
        return pl.concat(parts).with_columns(others)

    def __repr__(self) -> str:
        return f"Imputation({sum(self.generated.sum().row(0)):,} cells filled, model={self.model!r})"


def _valueless(sums: Sums, values: np.ndarray) -> np.ndarray:
    """The statistics of a field in which none of a source's records has a value. A null metric is a hole."""
    cells = np.zeros((len(values), len(sums.names)), bool)
    for group in sums.summaries:
        if any(sums.columns[place].statistic == "median" for place in group):
            cells[:, group] = (np.isnan(values[:, group]).all(axis=1) & ~np.isnan(values[:, sums.totals[group[0]]]))[
                :, None
            ]
    return cells


def _patched(column: pl.Series, guesses: np.ndarray) -> pl.Series:
    holes = is_hole(column)
    return restore.typed(guesses, column.dtype).zip_with(holes, column).alias(column.name) if holes.any() else column


def _widened(data: Table, profiles: Profiles) -> Table:
    frame, sums = data.frame, profiles.sums
    given, added = set(frame.columns), []
    for place, column in enumerate(sums.columns):
        total, dtype = sums.names[sums.totals[place]], pl.Int32 if sums.is_count[place] else pl.Float64
        absent = is_hole(frame[total]) if total in given else pl.repeat(True, len(frame), eager=True)
        name = sums.names[place]
        if name in given and not frame[name].dtype.is_numeric():  # a text file gives no type to an empty column
            added.append(pl.lit(None, dtype).alias(name))
        elif name not in given and (column.is_total or absent.any()):
            added.append(pl.when(~absent & column.is_tally).then(pl.lit(0, dtype)).alias(name))
    wide = data.with_frame(frame.with_columns(added))
    kinds = {name: "count" if whole else "real" for name, whole in zip(sums.names, sums.is_count, strict=True)}
    wide.types = data.types | {name: kinds[name] for name in (own.meta.output_name() for own in added)}
    return wide
