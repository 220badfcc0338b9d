"""The command vectors."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import telemend as tm
from telemend.cli import terminal
from telemend.cli.options import AsJson, Files, Reading
from telemend.cli.steps import Work, blaming


def vectors(
    files: Files,
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A table (.parquet, .csv, ...), or .npz for sparse.", metavar="OUT")
    ],
    ngrams: Annotated[int, typer.Option(help="Also count runs of up to this many events.")] = 1,
    like: Annotated[Path | None, typer.Option(help="Earlier vectors, whose columns to use.", metavar="FILE")] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Count the events of each session: one row a session, one column an event or template."""
    from telemend.formats import check_ending, npz

    if out.suffix.lower() != npz.NPZ:
        check_ending(out, "table")
    work, columns = Work(replace(reading, shape=reading.shape or "events"), None, out), None
    if like:
        work.protect(str(like))
        columns = (
            npz.read_columns(like) if like.suffix.lower() == npz.NPZ else tm.read(like, shape="table").frame.columns
        )
    events = work.read(files)
    with blaming(events):
        counts = tm.vectors(events, ngrams, like=columns, sparse=True)
    tm.write(counts, out)
    terminal.say(f"wrote {out}")
    sessions, width = counts.matrix.shape
    unseen = int(counts.matrix[:, [counts.columns.index("n_unseen")]].sum())
    if as_json:
        terminal.show_json({"sessions": sessions, "columns": width, "unseen": unseen, "file": str(out)})
    else:
        terminal.show(
            f"{sessions:,} sessions by {width:,} counts" + f"; {unseen:,} events of unseen kinds" * bool(unseen)
        )
