"""Rebuilding events, judged on gaps that are cut in the intact stretches of a trace."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from telemend.data.events import Events
from telemend.data.vocabulary import Vocabulary
from telemend.measures.filling import count_overlap, gap_accuracy
from telemend.support.errors import InputError, warn
from telemend.tasks.filler import Filler
from telemend.tasks.repair.layout import Layout

MOST_GAPS = 500  # of each length
SURE = 0.9


def repair(events: Events, filler: Filler, gaps: Sequence[int]) -> pl.DataFrame:
    if not gaps or min(gaps) < 1:
        raise InputError("give one or more gap lengths, each of 1 event or more")
    vocabulary = Vocabulary.fit(events.frame[events.event], exact=True)
    layout, rng = Layout.of(events, vocabulary), np.random.default_rng(filler.seed + 1)
    whole = layout.broken_at_unknown_losses()
    hidden = whole.cut(dict.fromkeys(gaps, MOST_GAPS), rng)
    if not hidden.any():
        raise InputError(f"no intact stretch has room for a gap of {min(gaps):,}; give shorter gaps or a longer trace")
    damaged = events.hiding(np.isin(np.arange(len(events)), layout.rows[hidden]))
    filled = filler.fit(damaged).fill(damaged.with_frame(damaged.frame))
    best, drawn = (Layout.of(events.with_frame(own), layout.vocabulary) for own in (filled.frame, filled.draw(1)[0]))
    confidence = filled.confidence[events.event].to_numpy()[layout.rows]
    cut = whole.hiding(hidden).gaps
    cut, rows = cut[hidden[cut[:, 0]]], []
    for length in sorted(set(gaps)):
        places = cut[cut[:, 1] - cut[:, 0] == length, :1] + np.arange(length)
        if not len(places):
            warn(f"no intact stretch has room for a gap of {length:,} events")
            continue
        truth, sure = whole.codes[places], confidence[places] >= SURE
        right, random = best.sequences.codes[places] == truth, rng.choice(whole.codes[whole.codes >= 0], places.shape)
        model = gap_accuracy(right) | {"count_overlap": count_overlap(drawn.sequences.codes[places], truth)}
        chance = gap_accuracy(random == truth) | {"count_overlap": count_overlap(random, truth)}
        model |= _time_error(whole.times, places, best.sequences.times[places])
        model |= {"sure_share": sure.mean()} | ({"sure_right": right[sure].mean()} if sure.any() else {})
        for name, figures in ((filled.model, model), ("random", chance | _time_error(whole.times, places))):
            rows.append({"gap": length, "gaps": len(places), "method": name} | figures)
    return pl.DataFrame(rows, infer_schema_length=None)


def _time_error(times: np.ndarray, places: np.ndarray, guessed: np.ndarray | None = None) -> dict[str, Any]:
    """As a share of the gap's time. Without a guess, the events are spaced evenly."""
    before, after = times[places[:, :1] - 1], times[places[:, -1:] + 1]
    if guessed is None:
        guessed = before + (after - before) * np.arange(1, places.shape[1] + 1) / (places.shape[1] + 1)
    errors = abs(guessed - times[places]) / np.where(after > before, after - before, np.nan)
    return {} if np.isnan(errors).all() else {"time_error": np.nanmean(errors)}
