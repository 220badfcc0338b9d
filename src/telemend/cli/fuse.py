"""The command fuse."""

import csv
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import telemend as tm
from telemend.cli import terminal
from telemend.cli.options import OUT, AsJson, Reading
from telemend.cli.steps import Work
from telemend.support.errors import InputError, unknown
from telemend.support.run import seconds

if TYPE_CHECKING:
    from telemend.data.table import Table

Texts = list[str] | None


def _each(text: str, value: str, *flags: str, panel: str = "Reading (for one source with NAME=, or for all)") -> Any:
    return typer.Option(*flags, help=text, metavar=f"NAME={value}", rich_help_panel=panel, show_default=False)


def fuse(
    sources: Annotated[
        list[str], typer.Argument(help="A source's name and its file, folder or glob.", metavar="NAME=FILE...")
    ],
    *,
    out: Annotated[Path, OUT],
    every: Annotated[
        str | None, typer.Option(help="The length of a window. Default: 1m, or as in --like.", metavar="SPAN")
    ] = None,
    alias: Annotated[
        Texts, typer.Option(help="Another name of an entity. Put NAME= first for one source.", metavar="ALIAS=ENTITY")
    ] = None,
    aliases: Annotated[Texts, typer.Option(help="Two columns: alias and entity.", metavar="FILE")] = None,
    like: Annotated[
        Path | None, typer.Option(help="An earlier fused table, whose columns to use.", metavar="FILE")
    ] = None,
    as_json: AsJson = False,
    zone: Annotated[Texts, _each("Of times that name none, such as Europe/Paris.", "ZONE")] = None,
    shape: Annotated[Texts, _each("What the data is: series, events or table.", "SHAPE")] = None,
    time: Annotated[Texts, _each("The column of times.", "COL")] = None,
    by: Annotated[Texts, _each("The column that names the entity.", "COL")] = None,
    event: Annotated[Texts, _each("The column that says what happened.", "COL")] = None,
    label: Annotated[Texts, _each("The column of known anomalies.", "COL")] = None,
    types: Annotated[Texts, _each("A column's type.", "COL=KIND", "--type")] = None,
    time_unit: Annotated[Texts, _each("Of numeric times: s, ms, us or ns.", "UNIT")] = None,
    dates: Annotated[Texts, _each("What 03/04 means: day-first or month-first.", "ORDER")] = None,
    decimal: Annotated[Texts, _each("The decimal mark: . or ,", "MARK")] = None,
) -> None:
    """Align metrics, logs, traces and flows in one table: a row for each window and entity."""
    from telemend.formats import check_ending

    check_ending(out, "table")
    seconds(every or "1m")
    files, work = _files(sources), Work(Reading(), None, out)
    earlier = work.read([str(like)], "like") if like else None
    entities = _aliases(alias, aliases, files, work)
    single = {"shape": shape, "time": time, "by": by, "event": event, "label": label, "time_unit": time_unit}
    given = {option: _by_source(texts, files) for option, texts in (single | {"decimal": decimal}).items()}
    kinds, orders, zones = _by_source(types, files, 1), _by_source(dates, files), _by_source(zone, files)
    data = {}
    for name, paths in files.items():
        own: dict[str, Any] = {option: values[name][-1] for option, values in given.items() if values[name]}
        reading = Reading(**own, types=kinds[name], day_first=_is_day_first(orders[name]))
        data[name] = Work(reading, None, out).read(paths, f"{name}: read")
    table = tm.fuse(data, every=every, entities=entities, zones=_zones(zones, zone, data), like=earlier)
    tm.write(table, out)
    _show(table, out, as_json)


def _files(sources: list[str]) -> dict[str, list[str]]:
    """A file without a name is called by its own."""
    files: dict[str, list[str]] = {}
    for text in sources:
        name, is_named, path = text.partition("=")
        if not is_named or Path(text).exists():
            name, path = Path(text).name.split(".")[0], text
        if not name or not path or "*" in name:
            raise InputError(f"a source is NAME=FILE, such as logs=app.log, not {text!r}")
        files.setdefault(name, []).append(path)
    return files


def _by_source(texts: Texts, names: Collection[str], marks: int = 0) -> dict[str, list[str]]:
    """Each source's values of an option, with its own last. A value holds `marks` equals signs itself."""
    values: dict[str, list[str]] = {name: [] for name in names}
    for text in sorted(texts or (), key=lambda text: text.count("=") > marks):
        source, value = text.split("=", 1) if text.count("=") > marks else (None, text)
        if source is not None and source not in values:
            raise unknown("source", source, names)
        for name in names if source is None else [source]:
            values[name].append(value)
    return values


def _is_day_first(orders: list[str]) -> bool | None:
    if orders and orders[-1] not in ("day-first", "month-first"):
        raise unknown("order of dates", orders[-1], ("day-first", "month-first"))
    return orders[-1] == "day-first" if orders else None


def _zones(zones: dict[str, list[str]], texts: Texts, data: dict[str, Any]) -> dict[str, str]:
    """A zone for all sources is for those whose times name none."""
    from telemend.data.fusion.clock import is_naive

    named = {text.split("=")[0] for text in texts or ()}
    return {name: own[-1] for name, own in zones.items() if own and (name in named or is_naive(data[name]))}


def _aliases(pairs: Texts, paths: Texts, names: Collection[str], work: Work) -> dict[str, dict[str, str]]:
    from telemend.formats.content import decode

    if wrong := [text for text in pairs or () if "=" not in text]:
        raise InputError(f"--alias takes ALIAS=ENTITY, not {wrong[0]!r}")
    tables: dict[str, dict[str, str]] = {name: {} for name in names}
    for name, own in _by_source(paths, names).items():
        work.protect(*own)
        for path in map(Path, own):
            for number, line in enumerate(decode(path, path.read_bytes()).splitlines(), 1):
                separator = next((mark for mark in "\t,;" if mark in line), " ")
                cells = [cell.strip() for cell in next(csv.reader([line.strip()], delimiter=separator)) if cell.strip()]
                if cells and not cells[0].startswith("#"):
                    if len(cells) != 2:
                        raise InputError(f"{path}, line {number}: give two columns, an alias and its entity")
                    tables[name][cells[0]] = cells[1]
    return {
        name: tables[name] | dict(t.split("=", 1) for t in own) for name, own in _by_source(pairs, names, 1).items()
    }


def _show(table: "Table", out: Path, as_json: bool) -> None:
    from telemend.data.fusion.summary import source_summaries

    assert table.trail is not None
    for note in table.trail.notes:
        terminal.say(note)
    terminal.say(f"wrote {out}")
    sources = source_summaries(table)
    sizes = {"rows": len(table), "entities": table.frame["entity"].n_unique(), "columns": len(table.sources)}
    if as_json:
        terminal.show_json(sizes | {"sources": sources, "notes": list(table.trail.notes), "file": str(out)})
        return
    terminal.show(", ".join(f"{size:,} {what}" for what, size in sizes.items()))
    terminal.show_table([name.replace("_", " ") for name in sources[0]], [list(own.values()) for own in sources])
