"""Rows of mixed types, such as network flows."""

from collections.abc import Mapping
from typing import Any

from telemend.data.columns import DISCRETE, NUMERIC, column_kinds
from telemend.data.frames import to_frame
from telemend.data.origin import Origin
from telemend.data.shape import Shape
from telemend.data.table_types import table_kind


class Table(Shape):
    """Rows that each stand alone, such as flows or measurements.

    Args:
        data: A Polars or pandas frame, an Arrow table or a NumPy array.
        types: Types for the columns whose inferred type is wrong.
        time: The column of times.
        by: The column that names each row's host. With `time`, detection also judges the host's recent behaviour.
        label: A column of known classes. Detection never sees it; filling and synthesis take it as a category.

    The other arguments are as for `Series`.
    """

    shape = "table"

    def __init__(
        self,
        data: Any,
        *,
        types: Mapping[str, str] | None = None,
        time: str | None = None,
        by: str | None = None,
        label: str | None = None,
        time_unit: str | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.frame = to_frame(data)
        self.time, self.by, self.time_unit, self.origin = time, by, time_unit, origin
        self.label = label or self._usual_label(types or ())
        names, given = self._check_roles(), types or {}
        self.typed = frozenset(given)  # the columns whose type was not inferred
        column_kinds(self.frame.head(0), names, given)
        self.types = {name: given.get(name) or table_kind(self.frame[name]) for name in names}

    @property
    def features(self) -> list[str]:
        """The columns that models see."""
        return [name for name, kind in self.types.items() if kind in NUMERIC + DISCRETE]
