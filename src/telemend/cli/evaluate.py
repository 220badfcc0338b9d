"""The commands under `telemend evaluate`."""

from typing import Annotated, Any

import typer

import telemend as tm
from telemend.cli import terminal
from telemend.cli.options import Alarming, AsJson, Files, Learning, Load, Reading, Report, Train
from telemend.cli.steps import Work, blaming, new_task
from telemend.support.errors import InputError


def detect(
    files: Files,
    *,
    train: Train = None,
    load: Load = None,
    point_adjust: Annotated[bool, typer.Option("--point-adjust", help="Add the papers' flattering F1.")] = False,
    as_json: AsJson = False,
    alarming: Alarming,
    learning: Learning,
    reading: Reading,
) -> None:
    """Judge scores and alarms against FILE's labels, beside random scores."""
    data, detector = Work(reading).begin("detect", files, train, load, learning, alarming)
    with blaming(data):
        _show(tm.evaluate.detect(data, detector=detector, point_adjust=point_adjust), as_json)
    if point_adjust:
        terminal.say("point-adjusted F1 picks its threshold on the labels, and credits a whole anomaly for one row")


def fill(
    files: Files,
    *,
    intervals: Annotated[int, typer.Option(help="Of metrics: how many intervals to cut each series into.")] = 5,
    share: Annotated[float | None, typer.Option(help="How much to hide: 0.5 of metrics, 0.2 of a table.")] = None,
    gap: Annotated[list[int] | None, typer.Option(help="Of a trace: a gap's length. Default: 5, 10, 20, 300.")] = None,
    as_json: AsJson = False,
    learning: Learning,
    reading: Reading,
) -> None:
    """Hide stretches of FILE and fill them, beside simple baselines."""
    data = Work(reading).read(files)
    hiding: dict[str, Any] = {"intervals": intervals, "share": share} | ({"gaps": gap} if gap else {})
    with blaming(data):
        _show(tm.evaluate.fill(data, new_task("fill", learning), **hiding), as_json)


def synth(
    files: Files,
    *,
    synthetic: Annotated[
        list[str] | None, typer.Option(help="Judge what another tool made from FILE.", metavar="FILE")
    ] = None,
    unseen: Annotated[
        list[str] | None, typer.Option(help="Real data that the generator never saw.", metavar="FILE")
    ] = None,
    classifier: Annotated[
        str, typer.Option(help="For utility: forest, boosting, logistic, network or none.")
    ] = "forest",
    seeds: Annotated[int, typer.Option(help="How many times to measure utility.")] = 5,
    rows: Annotated[int, typer.Option(help="About how many rows to learn from; more are thinned.")] = 20_000,
    report: Report = None,
    as_json: AsJson = False,
    learning: Learning,
    reading: Reading,
) -> None:
    """Judge whether synthetic data is realistic, new and useful, beside real data that the generator never saw."""
    if synthetic and (learning.model or learning.time_budget):
        raise InputError("--model and --time-budget are for learning, so they cannot go with --synthetic")
    only = {"synthetic": synthetic, "unseen": unseen, "report": report}
    work = Work(reading, None, report, **{name: ("table", "events") for name, own in only.items() if own})
    data = work.read(files)
    made = work.read(synthetic, "judging", data.shape) if synthetic else None
    held = work.read(unseen, "held out", data.shape) if unseen else None
    options: dict[str, Any] = {"classifier": None if classifier == "none" else classifier, "seeds": seeds, "rows": rows}
    with blaming(data):
        found = tm.evaluate.synth(data, new_task("synth", learning), synthetic=made, unseen=held, **options)
    if isinstance(data, tm.Series):
        _show(found, as_json)
        return
    if as_json:
        terminal.show_json(found.to_dict())
    else:
        _show_assessment(found)
    if report:
        tm.report.write(report, tm.report.Comparison.of(found))
        terminal.say(f"wrote {report}")


def _show_assessment(found: Any) -> None:
    for header, rows in found.tables().values():
        terminal.show_table(header, rows)
        terminal.show("")
    for sentence in found.verdicts:
        terminal.show(sentence)
    for note in found.notes:
        terminal.say(note)


def _show(table: Any, as_json: bool) -> None:
    if as_json:
        terminal.show_json(table.to_dicts())
    else:
        terminal.show_table(table.columns, table.rows())
