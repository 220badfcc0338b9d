"""Generative models for system telemetry: detect anomalies, fill lost data, synthesize scarce data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from telemend import evaluate as evaluate
    from telemend import models as models
    from telemend import report as report
    from telemend.data.events import Events as Events
    from telemend.data.fusion.fusing import fuse as fuse
    from telemend.data.series import Series as Series
    from telemend.data.table import Table as Table
    from telemend.data.vectors import vectors as vectors
    from telemend.formats import read as read
    from telemend.formats import write as write
    from telemend.support.errors import InputError as InputError
    from telemend.support.errors import TelemendWarning as TelemendWarning
    from telemend.tasks.augment import augment as augment
    from telemend.tasks.detector import Detector as Detector
    from telemend.tasks.filler import Filler as Filler
    from telemend.tasks.loading import load as load
    from telemend.tasks.oversampler import Oversampler as Oversampler
    from telemend.tasks.parallel.runner import Runner as Runner
    from telemend.tasks.synthesizer import Synthesizer as Synthesizer

__version__ = "0.1.0"

# Names load on first use, so that `telemend --help` imports nothing heavy.
_PACKAGES = ("evaluate", "models", "report")
_HOMES = {
    "Series": "data.series",
    "Events": "data.events",
    "Table": "data.table",
    "vectors": "data.vectors",
    "fuse": "data.fusion.fusing",
    "read": "formats",
    "write": "formats",
    "InputError": "support.errors",
    "TelemendWarning": "support.errors",
    "Detector": "tasks.detector",
    "Filler": "tasks.filler",
    "Synthesizer": "tasks.synthesizer",
    "augment": "tasks.augment",
    "Oversampler": "tasks.oversampler",
    "load": "tasks.loading",
    "Runner": "tasks.parallel.runner",
}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"telemend.{name}")
    if name in _HOMES:
        return getattr(import_module(f"telemend.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'telemend' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
