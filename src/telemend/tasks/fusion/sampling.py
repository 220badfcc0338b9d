"""Synthesizing a fused table: made-up entities on the grid of windows, each in the manner of a real one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data import restore
from telemend.data.fusion.columns import ENTITY, TIME, fused_columns
from telemend.data.surrogates import Surrogates
from telemend.data.table import Table
from telemend.models.base import Model
from telemend.support.errors import InputError
from telemend.support.run import Run
from telemend.tasks.fusion import margins
from telemend.tasks.fusion.profiles import OWNER, Profiles, entities, modelled, numbered_by
from telemend.tasks.fusion.pseudonyms import in_order, new_names, renamed, surrogates
from telemend.tasks.fusion.sums import numbers
from telemend.tasks.rows.sampler import HELPER, Sampler

FEWEST_ROWS = 20  # entities with fewer share one profile, since their own would give their rows back


@dataclass(frozen=True)
class FusedSampler(Sampler):
    """A Sampler that hands its model a fused table as scores. For any other table it has no `keys`.

    Attributes:
        keys: The names of the `time` and `by` columns, if any, and what made-up entities are `called`.
        empty: The table without rows.
        windows: The times that the real rows have, in order.
        forms: The knots of a row's window, and of whether it has each source and each field's statistics.
        lengths: For each profile, the rows of one entity.
        likenesses: For each real entity, its profile. Made-up entities take their names from these places.
    """

    profiles: Profiles = field(default_factory=Profiles)
    keys: dict[str, Any] = field(default_factory=dict)
    empty: pl.DataFrame = field(default_factory=pl.DataFrame)
    windows: np.ndarray = field(default_factory=lambda: np.zeros(0))
    forms: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0)))
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(0))
    likenesses: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def fit(cls, table: Table, model: Model, run: Run) -> tuple[Self, Model]:
        if not table.sources:
            return super().fit(table, model, run)
        table = renamed(table, new_names(table))
        frame, (owners, lengths, likenesses) = table.frame, _owners(table)
        time, by = (
            own or (name if name in frame.columns else None) for own, name in ((table.time, TIME), (table.by, ENTITY))
        )
        time = time if time and (frame[time].dtype.is_temporal() or frame[time].dtype.is_numeric()) else None
        called = surrogates(table)
        keys = {"time": time, "by": by, "called": called and asdict(called), "time_unit": table.time_unit}
        windows = frame[time].to_physical().drop_nulls().unique().sort().to_numpy() if time else np.zeros(0)
        profiles = Profiles.fit(frame, owners)
        scored, forms = _scored(table, profiles, owners, pl.Series(owners), keys)
        sampler, records = cls.of(scored, model, run.rng(), loose=[own.name for own in profiles.columns])
        sampler = replace(sampler, profiles=profiles, keys=keys, empty=frame.clear(), windows=windows, forms=forms)
        return replace(sampler, lengths=lengths, likenesses=likenesses), model.fitted(records, run)

    @property
    def width(self) -> int:
        return max(self.empty.width, super().width)

    def prepared(self, table: Table) -> Table:
        """No real entity's name is kept, so each is scored against its rows in this table."""
        if self.keys and len(table):
            table = renamed(table, new_names(table))
            owners, unknown = _owners(table)[0], pl.Series(dtype=pl.Int64).clear(len(table))
            table = _scored(table, Profiles.fit(table.frame, owners, self.profiles), owners, unknown, self.keys)[0]
        return super().prepared(table)

    def sample(self, model: Model, n: int, given: Mapping[str, Any], rng: np.random.Generator) -> Table:
        if not self.keys:
            return super().sample(model, n, given, rng)
        time, by, sums = self.keys["time"], self.keys["by"], self.profiles.sums
        if fixed := [name for name in given if name in (time, by, *fused_columns(self.empty.columns))]:
            raise InputError(f"{fixed[0]!r} follows from each made-up entity, so it cannot be given; filter a sample")
        drawn = self.finished(self.drawn(model, n, given, rng), given, rng)
        owners = drawn[OWNER].to_numpy()
        forms = margins.values_of(drawn[_form_names(len(self.forms))].to_numpy(), owners, self.forms)
        made = pl.concat(self._rows(drawn[rows], owners[rows], forms[rows, 1:], rng) for rows in sums.batches(n))
        numbered, places = _placed(owners, np.nan_to_num(forms[:, 0]), self.lengths, len(self.windows), rng)
        numbered = _named(numbered, owners, self.likenesses)
        columns = {own.name: own for own in (*self.empty.clear(n), *drawn, *made)}
        if len(self.windows):
            columns[time] = _times(self.windows, places).cast(self.empty[time].to_physical().dtype)
        if self.keys["called"]:
            names = Surrogates(**self.keys["called"]).draw(numbered.max() + 1, self.empty[by].dtype, rng)
            columns[by] = names.gather(numbered)
        frame = pl.DataFrame({own.name: columns[own.name].cast(own.dtype) for own in self.empty})
        label, types = self.codec.roles["label"], self.codec.types
        others = (name for name in frame.columns if name not in (time, by, label, *fused_columns(frame.columns)))
        return Table(
            frame[np.lexsort((numbered, places))],
            types={name: types.get(name, "id") for name in others},
            time=time,
            by=by,
            label=label,
            time_unit=self.keys["time_unit"],
        )

    def _rows(
        self, drawn: pl.DataFrame, owners: np.ndarray, forms: np.ndarray, rng: np.random.Generator
    ) -> pl.DataFrame:
        sums, usual = self.profiles.sums, self.profiles.usual[owners]
        guesses, totals = self.profiles.guesses(drawn, owners), np.unique(sums.totals)
        records = np.where(forms[:, : len(totals)] >= 0.5, guesses[:, totals].round(), np.nan)
        # A real row has a record of some source.
        idle = np.flatnonzero(~(records > 0).any(axis=1))
        busiest = usual[idle][:, totals].argmax(axis=1)
        records[idle, busiest] = np.fmax(guesses[idle, totals[busiest]].round(), 1)
        guesses[:, totals] = records
        made = sums.completed(np.full(guesses.shape, np.nan), guesses, usual, rng)
        for group, has in zip(sums.summaries, forms[:, len(totals) :].T, strict=True):
            made[np.ix_(has < 0.5, group)] = np.nan
        columns = zip(sums.names, made.T, strict=True)
        return pl.DataFrame({name: restore.typed(own, self.empty[name].dtype) for name, own in columns})


def _owners(table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's profile, the mean rows of each profile's entities, and each entity's profile."""
    own = numbered_by(names := entities(table), in_order(names))
    sizes = np.bincount(own)
    profiles = np.unique(np.where(sizes < FEWEST_ROWS, -1, np.arange(len(sizes))), return_inverse=True)[1]
    return profiles[own], np.bincount(profiles, sizes) / np.bincount(profiles), profiles


def _named(numbered: np.ndarray, owners: np.ndarray, likenesses: np.ndarray) -> np.ndarray:
    """A profile's first made-up entities take its real ones' places, and so the names that the columns give those."""
    sides = (owners[np.unique(numbered, return_index=True)[1]], likenesses)
    made, real = (pl.DataFrame({"of": own}).with_columns(turn=pl.int_range(pl.len()).over("of")) for own in sides)
    place = made.join(real.with_row_index(), on=["of", "turn"], how="left", maintain_order="left")["index"]
    return place.fill_null(len(real) - 1 + place.is_null().cum_sum()).to_numpy().astype(int)[numbered]


def _form_names(count: int) -> list[str]:
    return [f"{HELPER}form {number}" for number in range(count)]


def _scored(
    table: Table, profiles: Profiles, owners: np.ndarray, shown: pl.Series, keys: dict[str, Any]
) -> tuple[Table, np.ndarray]:
    """With the knots of the forms."""
    frame, sums = table.frame, profiles.sums

    def column(place: int) -> np.ndarray:
        name = sums.names[place]
        return numbers(frame[name]).to_numpy() if name in frame.columns else np.full(len(frame), np.nan)

    window = (
        frame[keys["time"]].rank("dense").to_numpy() - 1.0 if keys["time"] in frame.columns else np.zeros(len(frame))
    )
    present = [~np.isnan(column(total)) for total in np.unique(sums.totals)]
    filled = [np.where(column(sums.totals[own[0]]) > 0, ~np.isnan(column(own[0])), np.nan) for own in sums.summaries]
    forms = np.column_stack([window, *present, *filled])
    knots = margins.knots_of(forms, owners, owners.max() + 1)
    found = pl.DataFrame(
        np.nan_to_num(margins.scores_of(forms, owners, knots)), _form_names(forms.shape[1]), orient="row"
    )
    scores = profiles.scores(frame, owners).hstack(found)
    return modelled(table, scores, shown, [own for own in (keys["time"], keys["by"]) if own]), knots


def _placed(
    owners: np.ndarray, wanted: np.ndarray, lengths: np.ndarray, windows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's made-up entity, and a window near the one `wanted` that no other row of that entity has.

    A profile's rows are dealt to as many entities as make each about as long as a real one.
    """
    copies = (np.bincount(owners, minlength=len(lengths)) / lengths).round().clip(1).astype(int)
    rows = pl.DataFrame({"owner": owners, "wanted": wanted.round().astype(int), "luck": rng.random(len(owners))})
    rows = rows.with_row_index().with_columns(copies=copies[owners], first=(copies.cumsum() - copies)[owners])
    turn, size = pl.int_range(pl.len()), pl.len().cast(pl.Int64)
    rows = rows.sort("wanted", "luck").with_columns(entity=pl.col("first") + turn.over("owner") % pl.col("copies"))
    slack = (pl.col("wanted") - turn).cum_max().clip(None, (windows - size).clip(0))
    rows = rows.with_columns(place=(slack + turn).over("entity")).sort("index")
    return rows["entity"].rank("dense").to_numpy().astype(int) - 1, rows["place"].to_numpy()


def _times(windows: np.ndarray, places: np.ndarray) -> pl.Series:
    """An entity with more rows than there were windows goes on past the last. A lone window has no known length."""
    steps = np.diff(windows)
    step = (np.gcd.reduce(steps) if windows.dtype.kind in "iu" else steps.min()) if len(steps) else 1
    return pl.Series(windows[places.clip(max=len(windows) - 1)] + (places - len(windows) + 1).clip(0) * step)
