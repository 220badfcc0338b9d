"""The arrays of many entities, side by side."""

from typing import Any

import numpy as np

from telemend.data.carry import Carry

Arrays = dict[str, np.ndarray]


class Slab:
    """A `Carry` for each entity. A cell of an array of objects is itself an array, of any length."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._arrays = {
            name: unpacked(own)[None] if isinstance(own, dict) else own.copy() for name, own in (saved or {}).items()
        }

    def take(self, entities: np.ndarray) -> Carry:
        """A copy. Arrays within it are shared, so they must be replaced and never changed."""
        return Carry({name: own.take(entities, axis=1) for name, own in self._arrays.items()})

    def put(self, entities: np.ndarray, carry: Carry, count: int) -> None:
        for name, own in carry.items():
            if name not in self._arrays:
                self._arrays[name] = _blank(own, count)
            self._arrays[name][:, entities] = own

    def grow(self, count: int) -> None:
        self._arrays = {name: np.concatenate([own, _blank(own, count)], axis=1) for name, own in self._arrays.items()}

    def keep(self, kept: np.ndarray) -> None:
        self._arrays = {name: own.compress(kept, axis=1) for name, own in self._arrays.items()}

    def state(self) -> dict[str, Any]:
        return {name: packed(own[0]) if own.dtype == object else own.copy() for name, own in self._arrays.items()}


def _blank(like: np.ndarray, count: int) -> np.ndarray:
    return np.full((len(like), count, *like.shape[2:]), None if like.dtype == object else 0, like.dtype)


def packed(parts: Any) -> Arrays:
    """Arrays of any length, or None, as one."""
    given = [own for own in parts if own is not None]
    sizes = np.array([-1 if own is None else len(own) for own in parts], np.int64)
    return {"sizes": sizes, "whole": np.concatenate(given) if given else np.empty(0)}


def unpacked(saved: Arrays) -> np.ndarray:
    parts, sizes = np.full(len(saved["sizes"]), None), saved["sizes"]
    for index, own in enumerate(np.split(saved["whole"], sizes.clip(0).cumsum())[:-1]):
        parts[index] = own.copy() if sizes[index] >= 0 else None
    return parts


def taken(arrays: Arrays, rows: np.ndarray | slice) -> Arrays:
    return {name: own[rows] for name, own in arrays.items()}


def extended(arrays: Arrays, more: Arrays) -> Arrays:
    return {
        name: np.concatenate([arrays[name], own]) if len(arrays.get(name, ())) else own for name, own in more.items()
    }
