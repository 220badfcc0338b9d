"""What every part of one job shares."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from telemend.formats.spool import fresh
from telemend.tasks.large.staging import PART_CELLS
from telemend.tasks.loading import load
from telemend.tasks.task import Task

MOST_CELLS = 3 * PART_CELLS  # of a large input, a longer part is taken a stretch at a time


@dataclass(frozen=True)
class Errand:
    """The model travels as its file in the scratch `folder`, which each worker opens once."""

    folder: Path
    model: Path
    device: str | None
    text_encoder: str | None

    @classmethod
    def of(cls, task: Task, folder: Path) -> Self:
        task.save(path := fresh(folder, ".telemend"))
        return cls(folder, path, task.device, task.text_encoder)

    @property
    def task(self) -> Any:
        return _opened(self)


@lru_cache(maxsize=1)
def _opened(errand: Errand) -> Any:
    return load(errand.model, device=errand.device, text_encoder=errand.text_encoder)
