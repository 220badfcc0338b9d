"""The commands detect, fill, synth, embed and fit."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import telemend as tm
from telemend.cli import results, terminal
from telemend.cli.options import FILLED, OUT, Alarming, AsJson, Files, Learning, Load, Reading, Report, Train, pairs
from telemend.cli.scale import Scale, naming
from telemend.cli.steps import Work, blaming, settings
from telemend.support.errors import InputError


def detect(
    files: Files,
    *,
    train: Train = None,
    load: Load = None,
    out: Annotated[Path | None, OUT] = None,
    report: Report = None,
    top: Annotated[int, typer.Option(min=1, help="How many incidents to print; JSON has all.")] = 15,
    as_json: AsJson = False,
    alarming: Alarming,
    learning: Learning,
    reading: Reading,
    scale: Scale,
) -> None:
    """Find incidents: when, on which host and in which columns. -o writes every row's score."""
    work = Work(reading, out, report, patience=("series",) * bool(alarming.patience))
    if scale.applies(out, [files, train], report=report):
        with scale.running(work, reading, out) as run:
            begun = run.begin("detect", files, train, load, learning, alarming)
            with naming(files):
                summary = run.session.detect(*begun, None if as_json else top)
        results.show_detected(summary, top, as_json)
        return
    data, detector = work.begin("detect", files, train, load, learning, alarming)
    with blaming(data):
        found = detector.detect(data)
    _write(found, out, found, report)
    results.show_detection(found, top, as_json)


def fill(
    files: Files,
    *,
    out: Annotated[Path, FILLED],
    train: Train = None,
    load: Load = None,
    interval: Annotated[float | None, typer.Option(help="Add low and high columns at this level, such as 0.9.")] = None,
    counts: Annotated[
        Path | None, typer.Option(help="Of a trace: write each loss's expected counts.", metavar="OUT")
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
    learning: Learning,
    reading: Reading,
    scale: Scale,
) -> None:
    """Fill empty cells and missing time steps, or rebuild a trace's lost events. Guesses are marked."""
    from telemend.formats import check_ending

    only = {"interval": ("series", "table") * (interval is not None), "counts": ("events",) * bool(counts)}
    work = Work(reading, out, report, counts, **only)
    if counts:
        check_ending(counts, "series")
    if scale.applies(out, [files, train], report=report):
        with scale.running(work, reading, out) as run:
            begun = run.begin("fill", files, train, load, learning)
            with naming(files):
                summary: Any = run.session.fill(*begun, interval)
        if counts:
            _write(summary.counts(), counts)
        (results.show_repair if summary.data.shape == "events" else results.show_filled)(summary, as_json)
        return
    data, filler = work.begin("fill", files, train, load, learning)
    is_trace = isinstance(data, tm.Events)
    with blaming(data):
        filled = filler.fill(data)
    _write(filled if is_trace else filled.marked(interval), out, filled, report)
    if counts:
        _write(filled.counts(), counts)
    (results.show_repair if is_trace else results.show_filling)(filled, as_json)


def synth(
    files: Annotated[list[str] | None, typer.Argument(help="Data to learn from.", metavar="FILE...")] = None,
    *,
    out: Annotated[Path, OUT],
    n: Annotated[
        int | None, typer.Option("-n", min=1, help="Rows or sessions; by default as many as FILE has.")
    ] = None,
    given: Annotated[list[str] | None, typer.Option(help="A value for a column to keep.", metavar="COL=VALUE")] = None,
    balance: Annotated[
        str | None, typer.Option(help="Write FILE's rows, and new ones until these classes are equal.", metavar="COL")
    ] = None,
    load: Load = None,
    report: Report = None,
    as_json: AsJson = False,
    learning: Learning,
    reading: Reading,
    scale: Scale,
) -> None:
    """Make new series, sessions or rows like those in FILE."""
    from telemend.formats.writing import WRITERS, check_ending
    from telemend.tasks.large.sampling import chunk_size

    in_parts = scale.applies(out, [files], report=report, balance=balance)
    if balance:
        if not files or n or given or load:
            raise InputError("--balance learns from FILE and sets the number of rows; leave out -n, --given and --load")
        _balance(files, out, report, as_json, learning, replace(reading, label=balance, shape=reading.shape or "table"))
        return
    if not files and not (load and n and not report):
        raise InputError("give a FILE to learn from, or --load and -n; --report needs a FILE to compare with")
    work, fixed, synthesizer = Work(reading, out, report), pairs(given, "--given"), None
    data: Any = None
    if load and not files:
        synthesizer = work.load("synth", load, None, settings(learning))
    elif files and not in_parts:
        data, synthesizer = work.begin("synth", files, None, load, learning)
        n = n or _size(data)
    if synthesizer and n and not in_parts:
        needs_whole = report or scale.chunks is False or check_ending(out) not in WRITERS
        if needs_whole or n <= chunk_size(synthesizer):
            made = synthesizer.sample(n, fixed)
            _write(made, out, tm.report.Comparison(data, made) if report else None, report)
            results.show_sample(made, synthesizer.model_.name, as_json)
            return
    with scale.running(work, reading, out) as run:
        if synthesizer is None:
            synthesizer, data = run.begin("synth", files or [], None, load, learning)
        summary = run.session.sample(synthesizer, n or run.session.size(data), fixed)
    results.show_sampled(summary, as_json)


def _size(data: Any) -> int:
    return data.frame[data.by].n_unique() if data.shape == "events" and data.by else len(data)


def _balance(
    files: list[str], out: Path, report: Path | None, as_json: bool, learning: Learning, reading: Reading
) -> None:
    import polars as pl

    from telemend.data.frames import beside

    data = Work(reading, out, report).read(files)
    with blaming(data):
        whole = tm.augment(data, **settings(learning))
    frame = beside(whole.frame, pl.select(generated=pl.when(pl.int_range(len(whole)) >= len(data)).then(pl.lit("row"))))
    real, made = (whole.with_frame(part) for part in (whole.frame[: len(data)], whole.frame[len(data) :]))
    real = real.with_frame(real.frame.filter(pl.col(data.label).is_in(made.frame[data.label].implode())))
    _write(
        frame, out, tm.report.Comparison(real, made) if report and len(made) else None, report if len(made) else None
    )
    counts = frame.group_by(pl.col(data.label).alias("class"), maintain_order=True).agg(
        real=pl.col("generated").null_count(), synthetic=pl.count("generated")
    )
    if as_json:
        terminal.show_json(counts.to_dicts())
    else:
        terminal.show_table(counts.columns, counts.rows())


def embed(
    files: Files,
    *,
    out: Annotated[Path, OUT],
    train: Train = None,
    load: Load = None,
    draws: Annotated[int | None, typer.Option(help="Add log_likelihood and ess, from this many draws.")] = None,
    learning: Learning,
    reading: Reading,
) -> None:
    """Add to each row of a table its latent position and its cluster. The default model is hvae."""
    from telemend.data.frames import beside

    work = Work(replace(reading, shape=reading.shape or "table"), out)
    learning = learning if load or learning.model not in (None, "auto") else replace(learning, model="hvae")
    data, task = work.begin(None, files, train, load, learning)
    with blaming(data):
        added = [*task.embed(data), *(task.likelihood(data, draws) if draws is not None else ())]
    _write(frame := beside(data.frame, added), out)
    terminal.show_table(["cluster", "rows"], frame["cluster"].value_counts(sort=True).rows())


def fit(
    job: Annotated[Literal["detect", "fill", "synth"], typer.Argument(help="What the model is for.")],
    files: Files,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model file to write.", metavar="MODEL")],
    as_json: AsJson = False,
    alarming: Alarming,
    learning: Learning,
    reading: Reading,
    scale: Scale,
) -> None:
    """Learn a model and save it, for --load."""
    if job != "detect" and settings(alarming):
        raise InputError("--false-alarms and --patience are for `fit detect`")
    work = Work(reading, None, out)
    if scale.applies(None, [files]):
        with scale.running(work, reading, None) as run:
            task, _ = run.begin(job, files, None, None, learning, alarming)
    else:
        _, task = work.begin(job, files, None, None, learning, alarming)
    task.save(out)
    if as_json:
        terminal.show_json({"job": job, "model": task.model_.name, "file": str(out)})
    else:
        terminal.show(f"Saved a {task.model_.name} model for {job} as {out}")


def _write(table: Any, out: Path | None, drawn: Any = None, report: Path | None = None) -> None:
    if out:
        tm.write(table, out)
        terminal.say(f"wrote {out}")
    if report:
        tm.report.write(report, drawn)
        terminal.say(f"wrote {report}")
