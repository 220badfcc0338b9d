"""From a model's new streams to whole Events, with their labels, times and arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.frames import numbered
from telemend.data.sequences import LOST, Sequences
from telemend.data.templates_names import without_names
from telemend.data.timeline import as_times
from telemend.data.vocabulary import Vocabulary
from telemend.models.base import Model, Walked
from telemend.support.errors import InputError, listing, warn
from telemend.support.run import Run
from telemend.tasks.given import given_value
from telemend.tasks.repair.layout import CPU, Layout
from telemend.tasks.sessions import seams
from telemend.tasks.sessions.pace import Pace
from telemend.tasks.sessions.surrogates import POINTER, PROGRAM, Disguise

MOST_ROWS, MOST_CELLS = 50_000_000, 500_000_000
FEW_EVENTS, MOST_LABELS = 1000, 1000


@dataclass(frozen=True)
class Composer:
    """What the recorded training events lend to new ones, stream by stream.

    Attributes:
        empty: The columns, without rows. Categoricals are text here, and named in `categorical`.
        roles: The arguments that make Events of such a frame.
        codes: Each event's kind.
        bounds: Where each stream starts, and the total length.
        labels: One column with each label; `groups` has each event's place in it.
        constants: For each argument that is constant within streams, a position in each stream that has it, or -1.
        attributes: The arguments that describe a thread, each with the column of that thread.
    """

    empty: pl.DataFrame
    categorical: list[str]
    roles: dict[str, Any]
    vocabulary: Vocabulary
    codes: np.ndarray
    bounds: np.ndarray
    labels: pl.DataFrame
    groups: np.ndarray
    disguise: Disguise
    constants: dict[str, np.ndarray]
    attributes: dict[str, str]
    pace: Pace

    @classmethod
    def fit(cls, events: Events, model: Model, run: Run) -> tuple[Self, Model]:
        vocabulary, rng = Vocabulary.fit(events.frame[events.event]), run.rng()
        layout, keys = Layout.of(events, vocabulary), [getattr(events, role) for role in Events.roles]
        sequences = layout.sequences
        recorded = np.flatnonzero((sequences.codes != LOST) & (sequences.codes < len(vocabulary)))
        rows, codes = layout.rows[recorded], sequences.codes[recorded]
        if len(rows) < FEW_EVENTS:
            warn(f"only {len(rows):,} events to learn from, so new ones may repeat them; give {FEW_EVENTS:,} or more")
        bounds = np.unique(np.searchsorted(recorded, sequences.bounds))
        streams = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        broken = (np.diff(recorded, prepend=-1) > 1) | np.isin(recorded, layout.broken_at_unknown_losses().bounds)

        arguments = events.frame.select(name for name in events.frame.columns if name not in keys)
        arguments = arguments[rows] if arguments.width else arguments
        disguise = Disguise.of(events, arguments, streams, rng)
        label = _as_text(events.frame[events.label].gather(rows)) if events.label else pl.zeros(len(rows), eager=True)
        _, first, groups = np.unique(numbered(label).to_numpy(), return_index=True, return_inverse=True)
        if len(first) > MOST_LABELS:
            raise InputError(f"{events.label!r} has over {MOST_LABELS:,} values; name a column of classes as the label")
        situations = seams.situations(layout, recorded, disguise)
        taught = _with_breaks(codes, bounds, len(vocabulary), groups, situations, broken)

        private = [events.by, *(own.name for own in disguise.plain if own.dtype == pl.String)]
        composer = cls(
            pl.DataFrame(_as_text(column.clear(), column.name in private) for column in events.frame),
            [column.name for column in events.frame if column.dtype == pl.Categorical],
            {role: getattr(events, role) for role in (*Events.roles, "thread", "time_unit")}
            | {"types": events.given_types},
            _without_names(vocabulary, events, rows, codes, disguise) if vocabulary.mined else vocabulary,
            codes.astype(np.int16),
            bounds,
            label.gather(first).to_frame(),
            groups.astype(np.min_scalar_type(len(first))),
            disguise,
            _constants(arguments, bounds, streams) if events.by else {},
            seams.attributes(events, arguments.columns),
            Pace.of(events, rows, codes, bounds, broken, rng),
        )
        return composer, model.fitted(taught, run)

    def sample(self, model: Model, n: int, given: Mapping[str, Any], rng: np.random.Generator) -> Events:
        """`n` streams, or `n` events of one stream if training had no `by`."""
        by, (usable, sizes, group) = self.roles["by"], self._allowed(given)
        most = min(MOST_ROWS, MOST_CELLS // self.empty.width)
        most = max(int(most / sizes.mean()), 1) if by else most
        if not hasattr(n, "__index__") or not 0 < n <= most:
            what = f"sequences of about {sizes.mean():,.0f} events" if by else "events"
            raise InputError(f"a sample has from 1 to {most:,} {what}, not {n!r}")
        if by:  # every real stream guides as many new ones as any other
            names = self._names(n)
            guides = rng.permutation(np.resize(rng.permutation(usable), n))
            walked = model.draw_events(guides, group, None, rng)
        else:
            guides, walked = usable, _stretch(model, usable, sizes[0], group, n, rng)
        streams = np.arange(len(guides)).repeat(np.diff(walked.bounds))
        columns = self._arguments(walked, guides, streams)
        columns[self.roles["event"]] = self.vocabulary.names.gather(self.codes[walked.places])
        if by:
            columns[by] = names.gather(streams)
        if label := self.roles["label"]:
            columns[label] = self.labels.to_series().gather(self.groups[walked.places])
        if time := self.roles["time"]:
            times = self.pace.draw(*walked, guides, rng)
            columns[time] = as_times(times, self.empty[time]) if len(times) else self.empty[time].clear(len(streams))
        frame = pl.DataFrame(
            columns[name].cast(pl.Categorical if name in self.categorical else dtype).alias(name)
            for name, dtype in self.empty.schema.items()
        )
        return Events(frame.sort(time, maintain_order=True) if by and self.pace.merged else frame, **self.roles)

    def _allowed(self, given: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, int | None]:
        """The streams that may guide, how many events each has to offer, and the group of a given label."""
        sizes, group, label = np.diff(self.bounds), None, self.roles["label"]
        fixable = [label] * bool(label) + [name for name in self.constants if name not in self.disguise.families]
        for name in given:
            if name not in fixable:
                remedy = (
                    f"choose from {listing(fixable)}" if fixable else "name one with label= or --label, and fit again"
                )
                raise InputError(f"{name!r} is not the label or a value that whole sequences keep; {remedy}")
        if label in given:
            levels = self.labels.to_series()
            group = levels.index_of(given_value(levels.drop_nulls(), None, given[label])[0])
            sizes = np.add.reduceat(self.groups == group, self.bounds[:-1], dtype=int)
        for name in given.keys() - {label}:
            values = self.disguise.plain[name].gather(pl.Series(self.constants[name]).replace(-1, None))
            wanted = given_value(values.drop_nulls().unique().sort(), None, given[name])
            sizes = sizes * (values == wanted).fill_null(False).to_numpy()
        if not sizes.any():
            raise InputError(f"no training sequence has {dict(given)} together; fix fewer columns")
        return np.flatnonzero(sizes), sizes[sizes > 0], group

    def _names(self, n: int) -> pl.Series:
        like = self.empty[self.roles["by"]]
        names = pl.int_range(n, eager=True).cast(like.dtype, strict=False)
        if names.drop_nulls().n_unique() < n:
            raise InputError(f"the {like.dtype} of {like.name!r} cannot number {n:,} sequences; give it a wider type")
        return names

    def _arguments(self, walked: Walked, guides: np.ndarray, streams: np.ndarray) -> dict[str, pl.Series]:
        disguise, places, numbers = self.disguise, pl.Series(walked.places), dict[str, pl.Series]()
        sources = {name: self._sources(name, places, guides, streams) for name in self.constants}
        for family, scope in disguise.scopes.items():
            names = [name for name, own in disguise.families.items() if own == family]
            real = disguise.numbers.select(sorted(names, key=lambda name: name != self.roles["thread"]))
            drawn = real[places] if family in (POINTER, PROGRAM) or scope == "row" else seams.renamed(real, *walked)
            drawn = drawn.with_columns(real[name].gather(sources[name]) for name in names if name in sources)
            numbers |= seams.apart(drawn, scope, streams).to_dict()
        numbers |= seams.described(numbers, self.attributes, disguise.families)
        columns = {
            column.name: disguise.restored(column.gather(sources.get(column.name, places)), numbers.get(column.name))
            for column in disguise.plain
        }
        for name in self.constants:  # one stream for each CPU, as in training
            if name.lower() in CPU and disguise.plain[name].drop_nulls().n_unique() == len(self.bounds) - 1:
                cpus = pl.Series(name, streams).cast(columns[name].dtype, strict=False)
                columns[name] = cpus.zip_with(columns[name].is_not_null(), columns[name])
        return columns

    def _sources(self, name: str, places: pl.Series, guides: np.ndarray, streams: np.ndarray) -> pl.Series:
        """For a constant: where the guide has it, in the rows whose kind of event has it at all."""
        has = self.disguise.plain[name].is_not_null()
        has |= self.disguise.numbers[name].is_not_null() if name in self.disguise.families else False
        rows = pl.DataFrame(
            {
                "guide": self.constants[name][guides][streams],
                "own": places,
                "has": has.gather(places),
                "stream": streams,
            }
        )
        first = pl.col("own").filter("has").first().over("stream")
        return rows.select(pl.when("has").then(pl.col("guide").replace(-1, None).fill_null(first))).to_series()


def _as_text(column: pl.Series, private: bool = False) -> pl.Series:
    """A Categorical may carry the categories of other columns, and an Enum lists its own."""
    return column.cast(pl.String) if column.dtype == pl.Categorical or (private and column.dtype == pl.Enum) else column


def _without_names(
    vocabulary: Vocabulary, events: Events, rows: np.ndarray, codes: np.ndarray, disguise: Disguise
) -> Vocabulary:
    named = [events.frame[name] for name in filter(None, [events.by, *disguise.families])]
    names = [own.drop_nulls().unique().cast(pl.String) for own in named if not own.dtype.is_numeric()]
    lines = events.frame[events.event].gather(rows).cast(pl.String)
    templates = without_names(vocabulary.names, lines, pl.Series(codes), pl.concat([lines.clear(), *names]))
    return Vocabulary(templates.to_frame(), mined=True)


def _with_breaks(
    codes: np.ndarray, bounds: np.ndarray, kinds: int, groups: np.ndarray, details: np.ndarray, broken: np.ndarray
) -> Sequences:
    """With one lost event for each loss inside a stream, whatever its size."""
    breaks = np.setdiff1d(np.flatnonzero(broken), bounds)
    codes, groups, details = (np.insert(own, breaks, LOST) for own in (codes, groups, details))
    return Sequences(codes, bounds + np.searchsorted(breaks, bounds), kinds, groups, np.zeros(0), details)


def _constants(arguments: pl.DataFrame, bounds: np.ndarray, streams: np.ndarray) -> dict[str, np.ndarray]:
    found = {}
    for column in arguments:
        if column.dtype.is_nested() or column.dtype in (pl.Null, pl.Object):
            continue
        places = column.is_not_null().arg_true().to_numpy()
        values, same = column.drop_nulls(), np.diff(streams[places]) == 0
        # A few repeats prove nothing, unless every event has the column.
        if (same.sum() >= 20 or len(places) == len(column)) and (values[1:] == values[:-1]).to_numpy()[same].all():
            found[column.name] = np.full(len(bounds) - 1, -1)
            found[column.name][streams[places]] = places
    return found


def _stretch(
    model: Model, guides: np.ndarray, size: int, group: int | None, n: int, rng: np.random.Generator
) -> Walked:
    """Exactly `n` events. Past the end of its guide, the stream starts over."""
    parts, left = [], n
    while left > 0:
        rounds = left // size
        parts.append(model.draw_events(guides.repeat(max(rounds, 1)), group, None if rounds else left, rng).places)
        left -= len(parts[-1])
    return Walked(np.concatenate(parts)[:n], np.array([0, n]))
