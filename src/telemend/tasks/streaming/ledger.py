"""The incidents that are open, and the news of each opening and closing."""

import json
import math
from collections.abc import Callable
from copy import deepcopy
from hashlib import sha256
from typing import Any

Record = dict[str, Any]


class Ledger:
    """`open` has each entity's open incident. What a record holds under `notes` is kept, but never shown."""

    def __init__(self, saved: list[Record] | None = None) -> None:
        self.open: dict[str | None, Record] = {own["notes"]["key"]: own for own in deepcopy(saved or [])}
        self._changes: list[Record] = []

    def begin(self, key: str | None, record: Record, *apart: object, **notes: object) -> None:
        """`apart` tells incidents apart that have the same entity and start."""
        self.close(key)
        record = plain(record)
        name = sha256(json.dumps([key, record["start"], *apart]).encode()).hexdigest()[:16]
        self.open[key] = {"id": name, "state": "open", **record, "notes": {"key": key, **notes}}
        self._changes.append(shown(self.open[key]))

    def revise(self, key: str | None, record: Record, **notes: object) -> None:
        self.open[key].update(plain(record))
        self.open[key]["notes"].update(notes)

    def extend(self, key: str | None, piece: Record, **notes: object) -> None:
        """Add later alarms. An incident is explained by its highest score."""
        own = self.open[key]
        kept = {"start": own["start"], "first_row": own["first_row"], "rows": own["rows"] + piece["rows"]}
        higher = piece if piece["score"] > own["score"] else {name: piece[name] for name in ("end", "last_row")}
        self.revise(key, higher | kept, **notes)

    def close(self, key: str | None) -> None:
        if key in self.open:
            self._changes.append(shown(self.open.pop(key)) | {"state": "closed"})

    def close_where(self, is_over: Callable[[Record], bool]) -> None:
        for key in [key for key, own in self.open.items() if is_over(own["notes"])]:
            self.close(key)

    def instant(self, key: str | None, record: Record, *apart: object) -> None:
        """An incident that is over as soon as it is known."""
        running = self.open.pop(key, None)
        self.begin(key, record, *apart)
        self.close(key)
        if running:
            self.open[key] = running

    def news(self) -> list[Record]:
        changes, self._changes = self._changes, []
        return changes

    def state(self) -> list[Record]:
        return deepcopy(list(self.open.values()))


def shown(record: Record) -> Record:
    return {name: plain(value) for name, value in record.items() if name != "notes"}


def plain(value: Any) -> Any:
    """A copy that JSON can hold. Times are in ISO 8601."""
    if isinstance(value, dict):
        return {name: plain(own) for name, own in value.items()}
    if isinstance(value, list):
        return [plain(own) for own in value]
    if hasattr(value, "item"):
        return plain(value.item())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
