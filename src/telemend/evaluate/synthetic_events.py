"""Synthesis, judged on Events: by each session's counts of events and phrases, and by the runs that it copies."""

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.vectors import vectors
from telemend.evaluate import matching, sessions, splitting, synthetic_tables
from telemend.evaluate.assessment import Assessment
from telemend.evaluate.examiner import NO_UNSEEN, Examiner, check_sizes
from telemend.evaluate.figures import Figure, framed, judged, share_margin
from telemend.evaluate.leaks import leaks
from telemend.evaluate.quality import MOST_PROBES, quality
from telemend.evaluate.sessions import Cutter
from telemend.measures.copying import copied_runs
from telemend.models import registry
from telemend.support.errors import InputError

LONG_RUN = 32
MOST_DRAWN = 500_000  # events


def assess(examiner: Examiner, events: Events, made: pl.DataFrame | None, unseen: pl.DataFrame | None) -> Assessment:
    held, drawn = (_beside(events, frame, role) for frame, role in ((unseen, "unseen"), (made, "synthetic")))
    model = examiner.synthesizer.model
    if drawn is None and str(getattr(model, "name", model)).lower() in registry.model_names("table", "synth"):
        examiner.notes.append("This generator makes rows, so it is judged on the sessions' count vectors.")
        table = vectors(events)
        return synthetic_tables.assess(examiner, table, None, None if held is None else vectors(held, like=table).frame)
    found = _quality(examiner, events, drawn, held)
    if sessions.has_sessions(events) and events.label and examiner.classifier is not None:
        _add_utility(examiner, found, events, drawn, held)
    return found


def _beside(events: Events, frame: pl.DataFrame | None, role: str) -> Events | None:
    if frame is None:
        return None
    if events.by and events.by not in frame.columns:
        raise InputError(f"the {role} data lacks {events.by!r}; add the column that tells its sequences apart")
    return events.with_frame(matching.conformed(frame, events.frame, [events.event], role))


def _quality(examiner: Examiner, train: Events, made: Events | None, unseen: Events | None) -> Assessment:
    whole, source = sessions.has_sessions(train), "file"
    if made is None:
        train, unseen = _split(train, whole, examiner.seed) if unseen is None else (train, unseen)
        fitted = examiner.synthesizer.clone().fit(train)
        count, most = (train.frame[train.by].n_unique(), MOST_PROBES) if train.by else (len(train), MOST_DRAWN)
        made = fitted.sample(max(min(count, most, count * MOST_DRAWN // len(train)), 1))
        source = fitted.model_.name
    elif unseen is None:
        examiner.notes.append(NO_UNSEEN)
    cutter = Cutter.fit(train, whole)
    sides = [cutter.sequences(own) for own in (train, made, unseen) if own is not None]
    noun = "sessions" if whole else f"stretches of {cutter.stretch} events"
    check_sizes(sum(map(len, sides[::2])), None if unseen is None else len(sides[2]), noun)
    size = examiner.compared(min(map(len, sides)), noun)
    examiner.notes.append(f"The rows are {noun}, as counts of events and phrases. Times and arguments are not judged.")
    taught, drawn, *held = cutter.counted(*sides)
    figures = quality(taught.frame, held[0].frame if held else None, drawn.frame, taught.types, examiner.seed)
    length = int(np.clip(np.median([len(own) for own in sides[0]]), 2, LONG_RUN))
    examiner.notes.append(f"A long run is {length} events.")
    if whole:
        figures.append(_repeated("new_sequences", "repeats training sequences", sides, None))
    else:
        sides = [cutter.sequences(own, length - 1) for own in (train, made, unseen) if own is not None]
    figures.append(_repeated("copied_runs", "copies long runs", sides, length))
    figures += _leaks(train, unseen, made, cutter)
    return Assessment(source, train, made, framed({"all": figures}), size, notes=examiner.notes)


def _split(events: Events, whole: bool, seed: int) -> tuple[Events, Events]:
    """Whole sessions are held out, or else the end of each stream."""
    owner = sessions.owners(events)
    if whole:
        held = np.isin(owner, splitting.split(np.zeros(owner.max() + 1, int), seed)[1])
    else:
        late = pl.int_range(pl.len()) >= (1 - splitting.HELD_OUT) * pl.len()
        held = pl.DataFrame({"owner": owner}).select(late.over("owner")).to_series().to_numpy()
    return events.take(np.flatnonzero(~held)), events.take(np.flatnonzero(held))


def _repeated(measure: str, fault: str, sides: list[list[np.ndarray]], length: int | None) -> Figure:
    """`sides` are the training, synthetic and any unseen sequences. For whole ones, the figure is the share of new."""
    made, real = (copied_runs(own, sides[0], length) for own in (sides[1], sides[2] if sides[2:] else None))
    if not (len(made) and len(real)):
        return judged(measure, np.nan, np.nan, [])
    share, usual = float(made.mean()), float(real.mean())
    limits = [(share > usual + share_margin(share, usual, (len(made), len(real))), fault)]
    return judged(measure, share, usual, limits) if length else judged(measure, 1 - share, 1 - usual, limits)


def _leaks(train: Events, unseen: Events | None, made: Events, cutter: Cutter) -> list[Figure]:
    names = [name for name, kind in train.types.items() if kind in ("id", "text")]
    if train.by and cutter.stretch is None and not train.frame[train.by].dtype.is_numeric():
        names.append(train.by)
    frames = [None if own is None else own.frame for own in (train, unseen, made)]
    if cutter.vocabulary.mined:  # a line that is its own template holds nothing particular
        line = pl.col(train.event).cast(pl.String)
        particular = pl.when(~line.is_in(cutter.vocabulary.names.implode())).then(line)
        frames = [None if own is None else own.with_columns(particular) for own in frames]
        names.append(train.event)
    taught, held, drawn = frames
    assert taught is not None
    assert drawn is not None
    return leaks(taught, held, drawn, names)


def _add_utility(
    examiner: Examiner, found: Assessment, real: Events, made: Events | None, unseen: Events | None
) -> None:
    table, label = vectors(real), real.label or ""
    if any(own is not None and not own.frame[label].count() for own in (made, unseen)):
        examiner.notes.append(f"Utility needs {label!r} in the synthetic and the unseen data too.")
        return
    drawn, held = (None if own is None else vectors(own, like=table).frame for own in (made, unseen))
    if made is None:
        examiner.synthesizer = examiner.synthesizer.clone().set_params(model=None)
    examiner.add_utility(found, table, drawn, held)
    if made is None and found.utility is not None:
        examiner.notes.append("Utility is that of count vectors from the default generator of tables.")
