"""The section for what a detector found in several fused sources."""

import numpy as np
import polars as pl

from telemend.report import distributions, figures, findings, words
from telemend.report.blame import Blame
from telemend.report.entities import entity_name
from telemend.report.findings import MOST_ENTITIES, MOST_LISTED
from telemend.report.fusion_records import MOST_QUOTED, quoted
from telemend.report.fusion_views import MOST_SOURCES, SourceTimeline
from telemend.report.panels import Json
from telemend.report.scale import Scale
from telemend.tasks.fusion.result import Fused

SMALLEST_SHARE = 0.005


def section(found: Fused) -> Json:
    blame, sources = Blame(found, np.array([found.threshold])), found.by_source.columns
    scale = Scale.of(np.r_[distributions.finite(pl.Series(blame.scores)), found.threshold])
    entities, ranks = findings.ranked_entities(found)
    ranked = _ranked(found, entities.head(MOST_ENTITIES), ranks)
    timeline = SourceTimeline.of(found, blame, scale, ranks)
    worst = found.worst(MOST_LISTED).to_dicts()
    incidents = [_described(incident, timeline) for incident in worst]
    charts = timeline.charts(incidents, [own["name"] for own in ranked], len(entities)) if timeline else {"views": []}
    overall = [*findings.score_figures(found, blame, scale), *findings.share_figures(blame, incidents)]
    records = quoted(found, worst)
    facts = {
        "Incidents": f"{found.incident_count:,}",
        "Windows alarmed": words.share_of(int(found.alarms.sum()), len(found.data)),
        "Alarm budget": found.false_alarms,
        "Entities": f"{len(entities):,}",
        "Columns": f"{found.blame.width:,}",
        "Model": found.model,
        "Span": timeline and timeline.span,
    }
    notes = {
        f"The worst {MOST_LISTED} of {found.incident_count:,} incidents are listed.": found.incident_count
        > MOST_LISTED,
        f"The worst {MOST_QUOTED} incidents show some of their records.": records and len(incidents) > MOST_QUOTED,
        f"The worst {MOST_ENTITIES} of {len(entities):,} entities are ranked.": len(entities) > MOST_ENTITIES,
        f"A chart draws its {MOST_SOURCES} most blamed sources.": len(sources) > MOST_SOURCES,
    }
    return {
        "kind": "fusion",
        "heading": "Detection across sources",
        "facts": {name: value for name, value in facts.items() if value},
        "sources": sources,
        "incidents": incidents,
        "records": records,
        "entities": ranked if len(entities) > 1 else [],
        "choices": [view["name"] for view in charts["views"][: len(charts["views"]) - len(incidents)]],
        "notes": [note for note, wanted in notes.items() if wanted],
        "charts": charts | {"groups": figures.group("Scores and their reasons", "", overall)},
    }


def _described(incident: Json, timeline: SourceTimeline | None) -> Json:
    columns = [column | {"expected": None, "note": findings.contrast(column)} for column in incident["columns"]]
    return incident | {
        "entity": words.shortened(entity_name(incident["entity"])),
        "when": timeline.when(incident["first_row"]) if timeline else "",
        "columns": columns,
        "lasts": timeline.duration(incident["first_row"], incident["last_row"]) if timeline else "",
        "sources": [source for source in incident["sources"] if source["share"] >= SMALLEST_SHARE],
    }


def _ranked(found: Fused, entities: pl.DataFrame, ranks: np.ndarray) -> list[Json]:
    """Each entity with the sources' shares in its strangest window."""
    ranked = []
    for entity in entities.iter_rows(named=True):
        rows = np.flatnonzero(ranks == entity["place"])
        parts = np.nan_to_num(np.array(found.by_source.row(int(rows[found.scores[rows].argmax()])), float)).clip(
            0, 1e300
        )
        shares = zip(found.by_source.columns, parts / max(parts.sum(), 1e-300), strict=True)
        sources = [{"name": name, "share": float(share)} for name, share in shares if share >= SMALLEST_SHARE]
        ranked.append(entity | {"name": words.shortened(entity_name(entity["key"])), "sources": sources})
    return ranked
