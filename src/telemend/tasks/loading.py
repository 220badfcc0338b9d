"""Opening a saved Detector, Filler or Synthesizer."""

from typing import Any

from telemend.data.text_encoders import TRUSTED
from telemend.models.registry import model_class
from telemend.support.errors import InputError
from telemend.support.files import PathLike
from telemend.tasks import model_file
from telemend.tasks.detector import Detector
from telemend.tasks.filler import Filler
from telemend.tasks.synthesizer import Synthesizer
from telemend.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.job: task for task in (Detector, Filler, Synthesizer)}


def load(path: PathLike, *, device: str | None = None, text_encoder: str | None = None) -> Any:
    """The Detector, Filler or Synthesizer that `save` wrote.

    The text encoder that the file names is used only if it is a well-known one, or is given here too.
    """
    content = model_file.read(path)
    try:
        task, stored = TASKS[content["job"]](**content["settings"], device=device), content["model"]
        task.text_encoder = text_encoder or (task.text_encoder if task.text_encoder in TRUSTED else None)
        kind = model_class(stored["name"])
        task.model_ = kind(**stored["settings"])
        if task.model_ != kind():
            task.model = kind(**stored["settings"])
        task.model_.state, task.shape_ = stored["state"], content["shape"]
        for name, part in task.parts().items():
            setattr(task, name, model_file.rebuilt(part, content["parts"][name]))
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path}: this telemend cannot use what the file holds ({error}); upgrade telemend") from error
    return task
