"""From the rows of some files to a Table."""

from dataclasses import replace

from telemend.data.table import Table
from telemend.formats import joining, names
from telemend.formats.fused import as_fused, as_written
from telemend.formats.options import Options
from telemend.formats.roles import with_entity
from telemend.formats.rows import Roles, Rows
from telemend.formats.table_roles import class_columns, find_label, find_source
from telemend.formats.timing import Timed, with_times
from telemend.support.errors import InputError, listing


def to_table(parts: list[Rows], options: Options) -> Table:
    """What `options` leaves open comes from the layout or our own file's metadata, or else from the columns."""
    if not all(map(as_fused, parts)):  # whose columns differ by the values that each has seen
        parts = joining.with_same_names(parts)
        _check_alike(parts)
    known = parts[0].roles
    timed = _timed(parts, options, known)
    rows, by = _stacked(timed.parts, options.by)
    path = rows.files[0]
    types = {names.require(name, rows.columns, path): kind for name, kind in options.types.items()}
    label = options.label and names.require(options.label, rows.columns, path)
    free = [name for name in rows.columns if name not in (timed.time, by, label, *types)]
    if known:
        shared = [name for name in free if all(name in part.columns for part in parts)]
        by = by or (known.by if known.by in shared else None)
        label = label or (known.label if known.label in free else None)
    else:
        label = label or find_label(rows, free)
        by = by or (find_source(rows, [name for name in free if name != label]) if timed.time else None)
    free = [name for name in free if name not in (by, label)]
    kinds = _declared(parts, free)
    if label and (telling := [name for name in class_columns(free) if not _is_settled(name, known, label)]):
        kinds |= dict.fromkeys(telling, "id")
        rows = rows.with_frame(
            rows.frame, f"detection and filling do not see {listing(telling)}, which would give the label away"
        )
    frame, origin = as_written(rows.frame.select(rows.columns)), rows.origin()
    table = Table(frame, types=kinds | types, time=timed.time, by=by, label=label, time_unit=timed.unit, origin=origin)
    table.withheld = table.withheld.intersection(types)  # a format calls addresses ids without meaning to hide them
    return table


def _is_settled(name: str, known: Roles | None, label: str) -> bool:
    """Whether our own file gives a column its type, beside the same label."""
    return known is not None and known.is_saved and known.label == label and name in known.types


def _check_alike(parts: list[Rows]) -> None:
    first = parts[0]
    for part in parts[1:]:
        shared = set(first.columns) & set(part.columns)
        layouts = {rows.format for rows in (first, part) if rows.roles and not rows.roles.is_saved}
        if len(layouts) > 1 or 2 * len(shared) < min(len(first.columns), len(part.columns)):
            raise InputError(
                f"{part.files[0]}: has other columns ({part.format}) than {first.files[0]} ({first.format}); "
                "read one kind of file at a time, with a glob such as 'conn*.log'"
            )
    if len(parts) > 1:
        joining.check_kinds(parts, [])


def _timed(parts: list[Rows], options: Options, known: Roles | None) -> Timed:
    """A Table needs no time, so a column that was only guessed to hold it is no cause for an error."""
    taken = [*options.keys, *options.types]
    if known and not options.time:
        time = known.time if known.time and names.match(known.time, taken) is None else None
        if time is None or len(parts) == 1:
            return Timed(parts, time, options.time_unit or known.time_unit)
        return with_times(parts, time, options.time_unit or known.time_unit, options.day_first, taken)
    try:
        return with_times(parts, options.time, options.time_unit, options.day_first, taken)
    except InputError as error:
        if options.time or "day_first" in str(error):
            raise
        first = replace(parts[0], notes=(*parts[0].notes, f"the rows are read without times: {error}"))
        return Timed([first, *parts[1:]], None, None)


def _stacked(parts: list[Rows], by: list[str]) -> tuple[Rows, str | None]:
    """The files as one table, and its column `by`. A name that no column has stands for the file."""
    columns = [name for part in parts for name in part.columns]
    is_new = len(parts) > 1 and len(by) == 1 and not any(names.match(n, set(columns)) for n in names.split(by, columns))
    rows = joining.stack(parts, by[0], joining.file_names(parts, False)) if is_new else joining.stack(parts)
    return with_entity(rows, [names.require(n, rows.columns, rows.files[0]) for n in names.split(by, rows.columns)])


def _declared(parts: list[Rows], columns: list[str]) -> dict[str, str]:
    """The types that the files declare, where they agree."""
    declared = [part.roles.types for part in parts if part.roles]
    kinds = {name: {types[name] for types in declared if name in types} for name in columns}
    return {name: next(iter(found)) for name, found in kinds.items() if len(found) == 1}
