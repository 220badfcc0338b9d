"""The command inspect."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from telemend.cli import results, terminal
from telemend.cli.options import AsJson, Files, Reading
from telemend.cli.steps import Work

if TYPE_CHECKING:
    from telemend.data.shape import Shape

TABLES = ("sources", "losses", "kinds", "columns")


def inspect(
    files: Files,
    *,
    top: Annotated[int, typer.Option(min=1, help="Of events or a fused table, how many items to list.")] = 20,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Show how FILE is read: its format and shape, its columns' types, its gaps or losses, and its templates."""
    from telemend.data.fusion.summary import source_summaries
    from telemend.data.summary import summarize

    data = Work(reading).read(files)
    summary = summarize(data)
    if data.shape == "table" and data.sources:
        summary["sources"] = source_summaries(data)
    if as_json:
        terminal.show_json(summary)
        return
    for name, value in summary.items():
        if value is not None and name not in ("notes", *TABLES):
            terminal.show(f"{name.replace('_', ' '):15} {_words(name, value, data)}")
    for name in TABLES:
        if rows := summary.get(name):
            is_long = data.shape == "events" or (name == "columns" and "sources" in summary)
            shown = rows[:top] if is_long else rows
            terminal.show("")
            if name == "losses":
                results.show_losses(shown, data)
            else:
                terminal.show_table(list(rows[0]), [list(row.values()) for row in shown])
            if len(rows) > len(shown):
                terminal.show(f"and {len(rows) - len(shown):,} more {name}; see --top or --json")


def _words(name: str, value: Any, data: "Shape") -> str:
    if name in ("start", "end"):
        return results.moment(value, data)
    return f"{value:,}" if type(value) is int else str(value)
