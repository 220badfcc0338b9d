"""The section for what a detector found in a table."""

import numpy as np
import polars as pl

from telemend.report import distributions, figures, latent, words
from telemend.report.blame import Blame
from telemend.report.entities import entity_name
from telemend.report.findings_views import MOST_CHARTS, Timeline
from telemend.report.panels import Json, packed
from telemend.report.scale import Scale
from telemend.tasks.table.alarms import Alarms
from telemend.tasks.table.findings import Findings
from telemend.tasks.table.learner import offers

MOST_LISTED = 100  # incidents
MOST_ENTITIES = 20
HEAT_INCIDENTS, HEAT_COLUMNS = 20, 16
SCORE_BINS = 60


def section(found: Findings) -> Json:
    data, blame = found.data, Blame(found, np.array([found.threshold]))
    scale = Scale.of(np.r_[distributions.finite(pl.Series(blame.scores)), found.threshold])
    worst, (entities, ranks) = found.worst(MOST_LISTED), ranked_entities(found)
    names = [words.shortened(entity_name(key)) for key in entities["key"].head(MOST_CHARTS)]
    timeline = Timeline.of(found, blame, scale, ranks)
    incidents = [_described(found, incident, timeline) for incident in worst.iter_rows(named=True)]
    charts = timeline.charts(incidents, names, len(entities)) if timeline else {"views": []}
    facts = {
        "Incidents": f"{found.incident_count:,}",
        "Rows alarmed": words.share_of(int(found.alarms.sum()), len(data)),
        "Alarm budget": found.false_alarms,
        "Rows": f"{len(data):,}",
        "Columns": f"{found.blame.width:,}",
        "Entities": data.by and f"{len(entities):,}",
        "Model": found.model,
        "Span": timeline and timeline.span,
    }
    overall = [*score_figures(found, blame, scale), *share_figures(blame, incidents), *_latent(found, worst)]
    return {
        "kind": "findings",
        "heading": "Detection",
        "facts": {name: value for name, value in facts.items() if value},
        "by": data.by and words.shortened(data.by),
        "label": data.label and words.shortened(data.label),
        "timed": timeline is not None,
        "lasting": any(incident["rows"] > 1 for incident in incidents),
        "incidents": incidents,
        "sourced": data.origin is not None,
        "entities": [
            own | {"name": name} for own, name in zip(entities.head(MOST_ENTITIES).to_dicts(), names, strict=False)
        ],
        "choices": [view["name"] for view in charts["views"][: len(charts["views"]) - len(incidents)]],
        "notes": _notes(found, len(entities), timeline),
        "charts": charts | {"groups": figures.group("Scores and their reasons", "", overall)},
    }


def ranked_entities(found: Alarms) -> tuple[pl.DataFrame, np.ndarray]:
    """The entities, worst first, and the place among them of each row's. Without `by` there are none."""
    if found.data.by is None:
        return pl.DataFrame(schema=["key"]), np.zeros(len(found.data), int)
    rows = pl.DataFrame({"key": found.data.frame[found.data.by], "peak": found.scores, "alarms": found.alarms})
    totals = rows.group_by("key", maintain_order=True).agg(pl.max("peak"), pl.sum("alarms"), rows=pl.len())
    judged = pl.DataFrame(dict(zip(("key", "score", "alarm"), found.per_entity, strict=True)))
    table = totals.join(judged, "key", nulls_equal=True, maintain_order="left")
    table = table.sort("score", "peak", descending=True, maintain_order=True).with_row_index("place")
    places = rows.select("key").join(table.select("key", "place"), "key", nulls_equal=True, maintain_order="left")
    return table, places["place"].to_numpy().astype(int)


def _described(found: Findings, incident: Json, timeline: Timeline | None) -> Json:
    first, last, label = incident["first_row"], incident["last_row"], found.data.label
    columns = [column | {"expected": None, "note": contrast(column)} for column in incident["columns"]]
    lasts = timeline.duration(first, last) if timeline else ""
    return incident | {
        "entity": words.shortened(entity_name(incident["entity"])),
        "when": (timeline and timeline.when(first)) or f"row {first:,}",
        "lasts": words.counted(incident["rows"], "row") + (lasts and f"\nin {lasts}"),
        "label": label and words.shortened(entity_name(found.data.frame[label][incident["peak_row"]])),
        "columns": columns,
    }


def contrast(column: Json) -> str:
    seen, expected = (words.value(column[side]) for side in ("seen", "expected"))
    if column["expected"] is None:
        return f"seen {seen}"
    return f"seen {seen}, " + ("as expected" if column["seen"] == column["expected"] else f"expected {expected}")


def score_figures(found: Alarms, blame: Blame, scale: Scale) -> list[Json]:
    if not len(found.scores):
        return []
    roles = {"no alarm": blame.scores[~found.alarms], "alarm": blame.scores[found.alarms]}
    sides = [scale.place(distributions.finite(pl.Series(own))) for own in roles.values()]
    bins, counts = distributions.histograms([*sides, scale.place(np.array([found.threshold]))], SCORE_BINS)
    return [
        {
            "kind": "histogram",
            "title": "Scores",
            "detail": "Rows by their score, counted on a logarithmic scale. Higher is stranger.",
            **bins,
            "scale": scale.chart | {"title": "score"},
            "counts": {role: packed(own, "u4") for role, own in zip(roles, counts, strict=False)},
            "mark": {"at": found.threshold, "name": f"threshold {words.number(found.threshold, 3)}"},
        }
    ]


def share_figures(blame: Blame, incidents: list[Json]) -> list[Json]:
    """The heat map of the worst incidents by their most blamed columns."""
    if not (shown := incidents[:HEAT_INCIDENTS]):
        return []
    peaks, names = [incident["peak_row"] for incident in shown], list(blame.parts)
    parts = np.array([part[peaks] for part in blame.parts.values()], float)
    shares = parts / parts.sum(axis=0).clip(1e-300)
    order = np.argsort(-np.square(shares).sum(axis=1), kind="stable")[:HEAT_COLUMNS]
    ranks = [str(incident["rank"]) for incident in shown]
    detail = f"{len(order):,} of {words.counted(len(names), 'column')}, in the worst row of each of the top incidents."
    return [
        figures.matrix("Blame by incident", [names[own] for own in order], ranks, shares[order]) | {"detail": detail}
    ]


def _latent(found: Findings, worst: pl.DataFrame) -> list[Json]:
    """The map has every listed incident, and is richer in alarms than the table."""
    alarms = figures.sample(np.flatnonzero(found.alarms), latent.MOST_MARKED - len(worst))
    rows = {
        "no alarm": figures.sample(np.flatnonzero(~found.alarms), latent.MOST_USUAL),
        "alarm": np.union1d(alarms, worst["peak_row"].to_numpy()).astype(int),
    }
    mapped = latent.latent_map(found.data, found.embed, rows) if offers(found.fitted, "embed") else []
    return mapped + latent.sample_sizes(found.data, found.likelihood)


def _notes(found: Findings, entities: int, timeline: Timeline | None) -> list[str]:
    """What the page leaves out."""
    count, unplaced = found.incident_count, len(found.data) - len(timeline.rows) if timeline else 0
    charted = f", and {min(entities, MOST_CHARTS)} have a timeline of their own" if timeline else ""
    notes = {
        f"The worst {MOST_LISTED} of {count:,} incidents are listed; the scores count every row.": count > MOST_LISTED,
        f"The worst {MOST_ENTITIES} of {entities:,} entities are listed{charted}.": entities > MOST_ENTITIES,
        f"The timeline leaves out {words.counted(unplaced, 'row')} with no time, or one far from the rest.": unplaced,
        "Columns that start with “host:” count what the row's entity did just before it.": found.seen is not found.data,
    }
    return [note for note, wanted in notes.items() if wanted]
