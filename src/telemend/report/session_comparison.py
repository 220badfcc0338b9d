"""The section that sets synthetic events beside real ones."""

from telemend.data.events import Events
from telemend.evaluate.sessions import PHRASE, Cutter, has_sessions
from telemend.report import table_comparison
from telemend.report.panels import Json


def section(real: Events, made: Events) -> Json:
    cutter = Cutter.fit(real, has_sessions(real))
    tables = cutter.counted(cutter.sequences(real), cutter.sequences(made))
    drawn = table_comparison.section(*tables)
    row, rows = (f"stretch of {cutter.stretch} events", "stretches") if cutter.stretch else ("session", "sessions")
    facts = {
        f"{role} {noun}": f"{len(own):,}"
        for role, *sides in zip(("Real", "Synthetic"), tables, (real, made), strict=True)
        for noun, own in zip((rows, "events"), sides, strict=True)
    }
    note = f"A row is one {row}, and a column counts an event, n(a), or a phrase of up to {PHRASE} events, n2(a > b)."
    return drawn | {"facts": facts, "notes": [note, *drawn["notes"]]}
