"""What a stream knows of each entity of a Series."""

import numpy as np
import polars as pl

from telemend.data.codec import Codec
from telemend.tasks.streaming.engine import State
from telemend.tasks.streaming.slab import Arrays, extended, taken


class Hosts:
    """Entities are numbered in the order of `keys`. `arrays` has an entry for each of them in:

    - `rows` (so far), `heard` (the clock at the last of them) and `paused` (all have their verdict).
    - `admitted` (enough have come to tell), and then `step`, `regular` and `known`.
    - `home` (-1 until it is sized up), `patience`, and `fed`, the steps that the model has had.
    - By channel, `scale` (center and spread) and `unsized`; by counter, `pace`.
    """

    def __init__(self, codec: Codec, saved: State) -> None:
        self._codec = codec
        self.keys: list[str | None] = list(saved.get("keys", []))
        self.arrays: Arrays = {name: own.copy() for name, own in saved.get("arrays", self._blank(0)).items()}
        self._numbers = {key: number for number, key in enumerate(self.keys)}

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def numbers(self, keys: pl.Series) -> np.ndarray:
        """Each key's number. New ones are added."""
        distinct, known = keys.unique(maintain_order=True), len(self)
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in distinct.to_list()]
        if len(self._numbers) > known:
            self.keys = list(self._numbers)
            self.arrays = extended(self.arrays, self._blank(len(self) - known))
        table = pl.DataFrame([distinct.alias("key"), pl.Series("number", numbers, pl.Int64)])
        return keys.to_frame("key").join(table, "key", nulls_equal=True, maintain_order="left")["number"].to_numpy()

    def keep(self, kept: np.ndarray) -> None:
        self.keys = [key for key, stays in zip(self.keys, kept.tolist(), strict=True) if stays]
        self.arrays, self._numbers = taken(self.arrays, kept), {key: number for number, key in enumerate(self.keys)}

    def state(self) -> State:
        return {"keys": list(self.keys), "arrays": {name: own.copy() for name, own in self.arrays.items()}}

    def _blank(self, count: int) -> Arrays:
        width = self._codec.width
        arrays: Arrays = {name: np.zeros(count, bool) for name in ("paused", "admitted", "regular", "known")}
        arrays |= {name: np.zeros(count, np.int64) for name in ("rows", "patience", "fed")}
        arrays |= {"heard": np.zeros(count), "step": np.ones(count), "home": np.full(count, -1)}
        arrays |= {"scale": np.zeros((count, width, 2)), "unsized": np.ones((count, width), bool)}
        return arrays | {"pace": np.full((count, len(self._codec.counters)), np.inf)}
