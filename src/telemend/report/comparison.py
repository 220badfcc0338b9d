"""The section that sets synthetic data beside real data."""

from dataclasses import dataclass
from typing import Self

from telemend.data.columns import NUMERIC
from telemend.data.events import Events
from telemend.data.series import Series
from telemend.data.table import Table
from telemend.evaluate.assessment import Assessment
from telemend.report import assessment, panels, session_comparison, table_comparison
from telemend.report.buckets import Buckets
from telemend.report.distributions import finite, histograms, levels
from telemend.report.entities import Entities
from telemend.report.panels import Json, floats, packed
from telemend.support.errors import InputError

MOST_COLUMNS = 12
POINTS = 1000


@dataclass(frozen=True)
class Comparison:
    """Real and synthetic data of one shape, for a report to draw side by side."""

    real: Series | Table | Events
    made: Series | Table | Events
    assessment: Assessment | None = None

    @classmethod
    def of(cls, found: Assessment) -> Self:
        """The data that `evaluate.synth` judged, under its figures and verdicts."""
        if not isinstance(found, Assessment):
            raise InputError("only the evaluation of a Table or Events can be drawn; use Comparison(real, made)")
        return cls(found.real, found.made, found)


def section(pair: Comparison) -> Json:
    real, made = pair.real, pair.made
    if isinstance(real, Table) and isinstance(made, Table):
        return assessment.beside(table_comparison.section(real, made), pair.assessment)
    if isinstance(real, Events) and isinstance(made, Events):
        return assessment.beside(session_comparison.section(real, made), pair.assessment)
    if not (isinstance(real, Series) and isinstance(made, Series)):
        given = f"{type(real).__name__} and {type(made).__name__}"
        raise InputError(f"a Comparison takes two Series, two Tables or two Events, not {given}")
    shared = [name for name in real.features if name in made.frame.columns]
    if not (shared and len(real) and len(made)):
        raise InputError("the real and the synthetic series need rows, and a feature column in common")
    varying = sorted(shared, key=lambda name: real.frame[name].min() == real.frame[name].max())
    sides = {"real": (real, Entities(real)), "synthetic": (made, Entities(made))}
    length = min(max(map(len, entities.rows)) for _, entities in sides.values())
    columns = [_marginals(real, made, name) for name in varying[:MOST_COLUMNS]]
    numeric = [column["title"] for column in columns if "bins" in column]
    of = " of each side's longest entity" if real.by or made.by else ""
    notes = [f"The lines show the first {length:,} rows{of}. The distributions count every row."]
    if len(shared) > MOST_COLUMNS:
        notes.append(f"{MOST_COLUMNS} of {len(shared):,} columns are drawn, in their order and constant ones last.")
    return {
        "kind": "comparison",
        "heading": "Synthesis",
        "facts": {"Synthetic rows": f"{len(made):,}", "Real rows": f"{len(real):,}", "Columns": f"{len(shared):,}"},
        "notes": notes,
        "charts": {"columns": columns, "sides": {role: _side(*sides[role], numeric, length) for role in sides}},
    }


def _side(data: Series, entities: Entities, columns: list[str], length: int) -> Json:
    rows = max(entities.rows, key=len)[:length]
    buckets = Buckets(entities.clock.x[rows], POINTS)
    lines = [{"title": name, "line": panels.line(buckets, floats(data.frame[name].gather(rows)))} for name in columns]
    return panels.view("", buckets, lines) | {"axis": entities.clock.axis}


def _marginals(real: Series, made: Series, name: str) -> Json:
    columns = real.frame[name], made.frame[name]
    places, counts = histograms([*map(finite, columns)]) if real.types[name] in NUMERIC else levels(*columns)
    shares = [packed(side / max(side.sum(), 1)) for side in counts]
    return {"title": name, **places, "shares": dict(zip(("real", "synthetic"), shares, strict=True))}
