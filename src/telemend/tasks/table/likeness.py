"""Finding the rows that are most like a given one."""

import numpy as np
import polars as pl

from telemend.data.frames import beside
from telemend.data.table_codec import TableCodec
from telemend.models.base import Model
from telemend.support.errors import InputError
from telemend.tasks.table.batches import batches


def nearest(
    codec: TableCodec, frame: pl.DataFrame, asked: pl.DataFrame, model: Model, count: int, without: int | None
) -> pl.DataFrame:
    """The `row` and `distance` of the `count` rows nearest to the one `asked`.

    A latent position keeps only the topics of a text, so each text that is asked for also counts word by word.
    Every part of the distance has a mean of 1 over the rows.
    """
    if not hasattr(count, "__index__") or count < 1:
        raise InputError(f"the count of similar rows must be a whole number from 1 up, not {count!r}")
    place, texts = model.embed(codec.encode(asked))[0], [own.toarray()[0] for own in codec.extras.vectors(asked)]
    parts = []
    for rows, records in batches(codec, frame, "Comparing"):
        pairs = zip(codec.extras.vectors(frame[rows]), texts, strict=True)
        apart = [
            1 - own @ text / np.sqrt((own**2).sum(axis=1) * (text @ text) + 1e-30) for own, text in pairs if text.any()
        ]
        parts.append(np.array([np.linalg.norm(model.embed(records)[0] - place, axis=1), *apart], float).clip(0))
    distances = np.hstack(parts)
    distance = np.mean(distances / distances.mean(axis=1, keepdims=True).clip(1e-6), axis=0)
    order = np.argsort(distance, kind="stable")
    order = order[order != without][:count]
    return pl.DataFrame({"row": order, "distance": distance[order]})


def with_rows(found: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    return beside(frame[found["row"]], found).select(*found.columns, pl.exclude(found.columns))
