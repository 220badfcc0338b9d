"""New rows for a Table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from telemend.data.table import Table
from telemend.data.table_codec import TableCodec
from telemend.models.base import Model
from telemend.support.errors import unknown
from telemend.tasks.given import given_value
from telemend.tasks.table.batches import batches


def sample(codec: TableCodec, model: Model, n: int, given: Mapping[str, Any], rng: np.random.Generator) -> Table:
    frame = codec.levels.clear(n)
    for name, value in given.items():
        if name not in codec.types:
            raise unknown("number or category column to fix", name, codec.types)
        levels = codec.levels[name].drop_nulls()
        frame = frame.with_columns(given_value(levels, codec.types[name], value).new_from_index(0, n))
    parts = []
    for rows, records in batches(codec, frame, "Drawing"):
        drawn = zip(codec.types, model.generate(records, rng).T, strict=True)
        parts.append(frame[rows].with_columns(codec.decode(name, own, rng) for name, own in drawn if name not in given))
    roles = codec.roles
    types = {name: codec.types.get(name, "id") for name in frame.columns if name not in roles.values()}
    return Table(
        pl.concat(parts),
        types=types,
        time=roles["time"],
        by=roles["by"],
        label=roles["label"],
        time_unit=roles["time_unit"],
    )
