"""Results as text or JSON."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from telemend.cli import terminal

if TYPE_CHECKING:
    from telemend.data.shape import Shape
    from telemend.tasks.detection import Detection
    from telemend.tasks.filling import Filling
    from telemend.tasks.large.summaries import Detected, Filled, Repaired, Sampled
    from telemend.tasks.repair.result import Repair
    from telemend.tasks.sessions.result import Surprises
    from telemend.tasks.table.alarms import Alarms
    from telemend.tasks.table.imputation import Imputation


def show_detection(found: "Detection | Alarms | Surprises", top: int, as_json: bool = False) -> None:
    from telemend.tasks.large.summaries import Detected

    show_detected(Detected.of(found, None if as_json else top), top, as_json)


def show_detected(found: "Detected", top: int, as_json: bool) -> None:
    from telemend.report import words

    rows, alarmed, is_events = found.rows, found.alarms, found.data.shape == "events"
    odd = None if found.odd is None else found.odd.sort("score", descending=True, maintain_order=True)
    if as_json:
        summary = {"model": found.model, "false_alarms": found.false_alarms, "rows": rows, "alarms": alarmed}
        if odd is not None:
            summary |= {"entities": found.entities, "entities_alarmed": odd.drop("alarm").to_dicts()}
        terminal.show_json(summary | {"incidents": found.incidents.to_dicts()})
        return
    total, count = found.incident_count, words.counted(found.incident_count, "incident")
    share = f"{alarmed:,} of {rows:,} {'events' if is_events else 'rows'}"
    if odd is not None:
        share += f" and {len(odd):,} of {found.entities:,} entities"
    terminal.show(f"{count}; {share} alarmed, on a false-alarm budget of {found.false_alarms}")
    if not total:
        return

    is_table = found.data.shape == "table"

    def finding(column: dict[str, Any]) -> str:
        return f"{column['seen'] or 'empty'}, expected {column['expected']}" if is_table else words.finding(column)

    def reasons(incident: dict[str, Any]) -> dict[str, Any]:
        if is_events:
            return {"what": [words.shortened(part, 80) for part in incident["what"].rsplit("; ", 1)]}
        leading = [f"{own['name']}: {finding(own)}" for own in incident["columns"][:3]]
        return {"columns" if is_table else "metrics": leading}

    def line(incident: dict[str, Any]) -> dict[str, Any]:
        when = list(dict.fromkeys(moment(incident[edge], found.data) for edge in ("start", "end")))
        return {
            "#": incident["rank"],
            **({found.data.by: incident["entity"]} if found.data.by else {}),
            "from, to" if found.data.time else "rows": when if found.data.time else "-".join(when),
            **({"alarms": incident["rows"]} if is_table and found.data.time and found.data.by else {}),
            "score": float(f"{incident['score']:.3g}"),
            **({"sources": _shares(incident["sources"])} if "sources" in incident else {}),
            **reasons(incident),
            **({"source": incident["source"]} if found.data.origin else {}),
        }

    lines = [line(incident) for incident in found.incidents.head(top).to_dicts()]
    terminal.show_table(list(lines[0]), [list(own.values()) for own in lines])
    if total > top:
        terminal.show(f"and {total - top:,} more; see --top, --json or --report")


def _shares(sources: list[dict[str, Any]]) -> list[str]:
    return [f"{own['name']} {own['share']:.0%}" for own in sources if own["share"] >= 0.05]


def moment(value: Any, data: "Shape") -> str:
    """A time to the second at least. Epoch numbers are shown as dates."""
    if data.time_unit and isinstance(value, int | float):
        from telemend.data.times import PER_SECOND

        if 1e8 < (since_epoch := value / PER_SECOND[data.time_unit]) < 1e10:
            value = datetime.fromtimestamp(since_epoch, UTC)
    return str(value)


def show_filling(filled: "Filling | Imputation", as_json: bool = False) -> None:
    from telemend.tasks.large.summaries import Filled

    show_filled(Filled.of(filled), as_json)


def show_filled(filled: "Filled", as_json: bool) -> None:
    from telemend.report import words

    counts, added = filled.cells, filled.added
    if as_json:
        terminal.show_json({"model": filled.model, "rows": filled.rows, "rows_added": added, "filled": counts})
    else:
        rows = f"; added {added:,} missing rows" * (filled.data.shape == "series")
        terminal.show(
            f"Filled {words.counted(sum(counts.values()), 'cell')} in {words.counted(len(counts), 'column')}{rows}"
        )


def show_losses(losses: list[dict[str, Any]], data: "Shape") -> None:
    def line(loss: dict[str, Any]) -> dict[str, Any]:
        lost = "unknown" if loss["count"] is None else f"{loss['count']:,}"
        edges = {edge: loss[edge] is not None and moment(loss[edge], data) for edge in ("start", "end")}
        return {
            **({"stream": loss["stream"]} if data.by else {}),
            "row": loss["row"],
            "events lost": f"about {lost} ({loss['low']:,} to {loss['high']:,})" if loss.get("estimated") else lost,
            **({"from": edges["start"] or None, "to": edges["end"] or None} if data.time else {}),
        }

    terminal.show_table(list(line(losses[0])), [list(line(loss).values()) for loss in losses])


def show_repair(repair: "Repair | Repaired", as_json: bool = False, top: int = 10) -> None:
    import polars as pl

    from telemend.report import words

    losses, rebuilt, confidence = repair.losses, int(repair.losses["count"].sum()), repair.mean_confidence
    kinds = (
        repair.counts().group_by("event").agg(pl.sum("expected")).sort("expected", "event", descending=[True, False])
    )
    if as_json:
        tables = {"losses": losses, "expected": kinds, "accuracy": repair.accuracy}
        summary = {"model": repair.model, "rebuilt": rebuilt, "mean_confidence": confidence}
        terminal.show_json(summary | {name: table.to_dicts() for name, table in tables.items()})
        return
    if not rebuilt:
        terminal.show("The trace reports no lost events, so nothing was rebuilt")
        return
    terminal.show(
        f"Rebuilt {words.counted(rebuilt, 'event')} in {words.counted(len(losses), 'gap')}; "
        f"expect about {confidence:.0%} of them to be the right kind in the right place"
    )
    terminal.show("")
    show_losses(losses.top_k(top, by="count").sort("row").to_dicts(), repair.data)
    if len(losses) > top:
        terminal.show(f"and {len(losses) - top:,} shorter losses; see --json or --report")
    terminal.show("")
    terminal.show_table(["lost event", "expected count"], [(kind, f"{n:,.1f}") for kind, n in kinds.head(top).rows()])
    if len(kinds) > top:
        terminal.show(f"and {len(kinds) - top:,} more kinds; see --json or --counts")


def show_sample(made: "Shape", model: str, as_json: bool = False) -> None:
    from telemend.tasks.large.summaries import Sampled

    show_sampled(Sampled.of(made, model), as_json)


def show_sampled(made: "Sampled", as_json: bool) -> None:
    from telemend.report import words

    summary, what = {"model": made.model, "rows": made.rows}, f"{made.rows:,} synthetic rows"
    if made.data.shape == "events":
        what = words.counted(made.rows, "synthetic event")
        if made.sequences is not None:
            summary["sequences"] = made.sequences
            what = f"{words.counted(made.sequences, 'synthetic sequence')} with {words.counted(made.rows, 'event')}"
    if as_json:
        terminal.show_json(summary)
    else:
        terminal.show(f"Made {what}")
