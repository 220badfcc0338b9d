"""The section for what a detector found in events."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from telemend.report import distributions, figures, words
from telemend.report.blame import Blame
from telemend.report.entities import entity_name
from telemend.report.findings import MOST_ENTITIES, MOST_LISTED, SCORE_BINS, ranked_entities
from telemend.report.findings_views import MOST_CHARTS, Timeline
from telemend.report.panels import Json, packed
from telemend.report.scale import Scale
from telemend.tasks.sessions.result import Surprises
from telemend.tasks.table.alarms import Alarms

LONGEST_LINE = 240


def section(found: Surprises) -> Json:
    data, drawn = found.data, _as_rows(found)
    blame, scale = Blame(drawn, np.array([found.threshold])), Scale(0, found.scores.max(initial=found.threshold))
    entities, ranks = ranked_entities(drawn)
    names = [words.shortened(entity_name(key)) for key in entities["key"].head(MOST_CHARTS)]
    timeline = Timeline.of(drawn, blame, scale, ranks)
    incidents = [_described(found, own, timeline) for own in found.worst(MOST_LISTED).iter_rows(named=True)]
    charts = timeline.charts(incidents, names, len(entities)) if timeline else {"views": []}
    facts = {
        "Incidents": f"{found.incident_count:,}",
        "Events alarmed": words.share_of(int(found.alarms.sum()), len(data)),
        "Entities alarmed": data.by and words.share_of(int(entities["alarm"].sum()), len(entities)),
        "Alarm budget": found.false_alarms,
        "Events": f"{len(data):,}",
        "Entities": data.by and f"{len(entities):,}",
        "Model": found.model,
        "Span": data.time and timeline and timeline.span,
    }
    spreads = _histogram("Events", found.scores, found.threshold)
    if len(entities) > MOST_ENTITIES:
        spreads += _histogram("Entities", entities["score"].to_numpy(), found.entity_threshold)
    notes = {
        f"The worst {MOST_LISTED} of {found.incident_count:,} incidents are listed.": found.incident_count
        > MOST_LISTED,
        f"The worst {MOST_ENTITIES} of {len(entities):,} entities are listed.": len(entities) > MOST_ENTITIES,
    }
    return {
        "kind": "surprises",
        "heading": "Detection",
        "facts": {name: value for name, value in facts.items() if value},
        "by": data.by and words.shortened(data.by),
        "label": data.label and words.shortened(data.label),
        "timed": timeline is not None,
        "incidents": incidents,
        "entities": [
            own | {"name": name} for own, name in zip(entities[:MOST_ENTITIES].to_dicts(), names, strict=True)
        ],
        "choices": [view["name"] for view in charts["views"][: len(charts["views"]) - len(incidents)]],
        "notes": [note for note, wanted in notes.items() if wanted],
        "charts": charts | {"groups": figures.group("Scores", "", spreads)},
    }


def _as_rows(found: Surprises) -> Alarms:
    """Scored events are drawn as a table's scored rows are. Without times, they lie along their row numbers."""
    data = found.data
    if not (data.time and data.frame[data.time].count()):
        name = "row" if "row" not in data.frame.columns else "row number"
        data = data.with_frame(data.frame.with_columns(pl.int_range(pl.len()).alias(name)))
        data.time, data.time_unit = name, None
    return cast(Alarms, replace(found, data=data, blame=found.blame.select(found.judged_columns)))


def _described(found: Surprises, incident: Json, timeline: Timeline | None) -> Json:
    data, first = found.data, incident["first_row"]
    when = timeline.when(first) if timeline and data.time and data.frame[data.time][first] is not None else ""
    lines = [
        line
        | {"text": words.shortened(line["text"], LONGEST_LINE), "alarm": line["score"] > found.threshold}
        | {"source": words.shortened(line["source"] or f"row {line['row']:,}")}
        for line in incident["lines"]
    ]
    return incident | {
        "entity": words.shortened(entity_name(incident["entity"])),
        "when": when or f"row {first:,}",
        "size": "whole session" if incident["whole"] else words.counted(incident["rows"], "alarm"),
        "what": words.shortened(incident["what"], LONGEST_LINE),
        "label": data.label and words.shortened(entity_name(data.frame[data.label][incident["peak_row"]])),
        "lines": lines,
    }


def _histogram(title: str, scores: np.ndarray, threshold: float) -> list[Json]:
    if not len(scores):
        return []
    sides = [scores[scores <= threshold], scores[scores > threshold], np.array([threshold])]
    bins, counts = distributions.histograms(sides, SCORE_BINS)
    return [
        {
            "kind": "histogram",
            "title": title,
            "detail": "By their score, counted on a logarithmic scale. Higher is stranger.",
            **bins,
            "scale": {"unit": None, "title": "score"},
            "counts": {"no alarm": packed(counts[0], "u4"), "alarm": packed(counts[1], "u4")},
            "mark": {"at": threshold, "name": f"threshold {words.number(threshold, 3)}"},
        }
    ]
