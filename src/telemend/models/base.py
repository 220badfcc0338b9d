"""What a model is: settings, a state of arrays, and any of three operations on partly observed data."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from telemend.data.records import Records
from telemend.data.sequences import LOST, Sequences
from telemend.data.track import Track
from telemend.support.run import Run

State = dict[str, np.ndarray]
OPTIONS = 4
NEVER_SEEN = 20.0  # the nats that `foresee` gives a kind of event that it does not know, and no other


class Surprise(NamedTuple):
    """`cells` has each cell's part in its step's score, which is their sum.

    `expected` has a row for every `stride` steps. Usual values lie up to `below` under it and `above` over it;
    these two have its shape, or one value for each channel.
    """

    cells: np.ndarray
    expected: np.ndarray
    below: np.ndarray
    above: np.ndarray
    stride: int = 1


class Completion(NamedTuple):
    """The best guess for every cell, how far off it may be, and a way to draw whole, coherent tracks.

    `spread` need only be right in proportion: the Filler sizes its intervals on cells that it hides.
    """

    best: np.ndarray
    spread: np.ndarray
    draw: Callable[[np.random.Generator], np.ndarray]


class Rebuilt(NamedTuple):
    """For the lost events of some sequences, in order: the `OPTIONS` likeliest codes of each, best first, and their
    chances, and a way to draw codes for all of them that make sense together."""

    options: np.ndarray
    chances: np.ndarray
    draw: Callable[[np.random.Generator], np.ndarray]


class Walked(NamedTuple):
    """New streams laid end to end, as the `places` among the recorded training events that lend them each event."""

    places: np.ndarray
    bounds: np.ndarray


class Imputed(NamedTuple):
    """For some records, arrays of their shape, which count only where a cell is missing.

    `best` is a number's mean, an ordinal's median, or the likeliest category other than the code for rare ones.
    `chance` is the probability that a discrete guess is right. `quantile` gives a level's quantile of each number, and
    `draw` gives whole rows that make sense together.
    """

    best: np.ndarray
    chance: np.ndarray
    quantile: Callable[[float], np.ndarray]
    draw: Callable[[np.random.Generator], np.ndarray]


@dataclass
class Model:
    """A subclass adds its settings as fields, a `learn` method for each of its shapes, and its jobs' operations."""

    name: ClassVar[str]
    # Whether training rows look more usual to it than new ones do, so that alarms must be set on rows held out.
    memorizes: ClassVar[bool] = False
    # Whether the rows that it generates have missing cells where real ones would.
    draws_holes: ClassVar[bool] = False
    # To detect in a fused table: whether it is given each cell's deviation from its entity's past, rather than the
    # cell; and whether also the other entities' median deviations, as the source `PEERS`.
    sees_deviations: ClassVar[bool] = True
    sees_peers: ClassVar[bool] = False

    state: State = field(default_factory=dict, init=False, repr=False, compare=False)
    device: str | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.init}

    def fitted(self, data: list[Track] | Sequences | Records, run: Run) -> "Model":
        """A trained copy. Track `i` is that of home `i`."""
        model = type(self)(**self.settings)
        model.device = run.device
        if isinstance(data, Records):
            model.state = model.learn_table(data, run)
        else:
            model.state = model.learn_events(data, run) if isinstance(data, Sequences) else model.learn(data, run)
        return model

    def extended(self, sequences: Sequences, run: Run) -> "Model":
        """The model once it may also see the few events that were hidden to test it. For a network they are not worth
        a second training."""
        return self

    def learn(self, tracks: list[Track], run: Run) -> State:
        raise NotImplementedError

    def learn_events(self, sequences: Sequences, run: Run) -> State:
        raise NotImplementedError

    def rebuild(self, sequences: Sequences) -> Rebuilt:
        raise NotImplementedError

    @property
    def knows_sessions(self) -> bool:
        """Whether it learned from enough streams to judge how one starts and ends."""
        raise NotImplementedError

    def without(self, hidden: np.ndarray) -> "Model":
        """The detector that it would be, had the training events under this mask been lost."""
        raise NotImplementedError

    def foresee(self, sequences: Sequences, starts: np.ndarray, stops: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """The surprise in nats of each code `asked` at a position in `stops`, in a stream that began at its `starts`.

        It depends on a bounded number of the events before. The code `kinds + 1` asks about the stream's end.
        """
        raise NotImplementedError

    def foretell(self, sequences: Sequences, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The code that `foresee` would expect, or `LOST` if it knows none."""
        raise NotImplementedError

    def compare(self, sequences: Sequences, streams: np.ndarray) -> np.ndarray:
        """Three distances, from 0 to 1, of each of these streams from known sessions; NaN where it has no opinion."""
        return np.full((len(streams), 3), np.nan)

    def contrast(self, sequences: Sequences, streams: np.ndarray) -> np.ndarray:
        """For each of these streams, the kind whose count is oddest (or `LOST`), that count, and a usual one."""
        return np.full((len(streams), 3), LOST)

    def draw_events(self, guides: np.ndarray, group: int | None, most: int | None, rng: np.random.Generator) -> Walked:
        """A new stream in the style of each of these training streams, or of its events in one `group`.

        With `most`, one stretch of about that many events will do. Training gives each event's group as its thread.
        """
        raise NotImplementedError

    def learn_table(self, records: Records, run: Run) -> State:
        raise NotImplementedError

    def judge(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, higher being stranger, and weights from 0 up that share it among the row's cells.

        A row's score depends on that row alone.
        """
        raise NotImplementedError

    def expect(self, records: Records, suspect: np.ndarray) -> np.ndarray:
        """What would be usual in the cells under this mask, given the rest of their rows."""
        return self.impute(records.hiding(suspect)).best

    def impute(self, records: Records) -> Imputed:
        raise NotImplementedError

    def generate(self, records: Records, rng: np.random.Generator) -> np.ndarray:
        """New rows, for records whose cells are all missing but for any that are given, alike in every row."""
        return self.impute(records).draw(rng)

    def embed(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the latent space, and the number of its cluster."""
        raise NotImplementedError

    def weigh(self, records: Records, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log-likelihood by importance sampling, and the effective size of that sample."""
        raise NotImplementedError

    @property
    def lookahead(self) -> int:
        """How many later steps a score may depend on."""
        raise NotImplementedError

    @property
    def reach(self) -> int:
        """How many steps around a sharp event its score spills over."""
        return self.lookahead

    def surprise(self, track: Track, patience: int) -> Surprise:
        """A model that adapts as it scores must not take a change for normal before it is `patience` steps old."""
        raise NotImplementedError

    def complete(self, track: Track) -> Completion:
        raise NotImplementedError

    def draw(self, track: Track, rng: np.random.Generator) -> np.ndarray:
        """New values for a track whose cells are all missing, but for any that are given."""
        return self.complete(track).draw(rng)
