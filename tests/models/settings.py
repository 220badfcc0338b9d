"""Every model and job, with settings small enough for tests."""

from tasks.metrics import series
from tasks.mixed import table

import telemend as tm
from telemend.models import registry

TASKS = {"detect": tm.Detector, "fill": tm.Filler, "synth": tm.Synthesizer}
CASES = [(name, job) for job in TASKS for name in registry.model_names("series", job)]
EVENT_MODELS = registry.model_names("events", "fill")
TABLE_CASES = [(name, job) for job in TASKS for name in registry.model_names("table", job)]
ALL_CASES = [
    (shape, name, job) for shape in registry.AUTO for job in TASKS for name in registry.model_names(shape, job)
]
# Kinds of data that give a model file more parts.
ALL_CASES += [("fused", "forest", "fill"), ("fused", "cascade", "synth"), ("log", "routine", "detect")]
ALL_CASES += [("log", "context", "synth"), ("text", "clusters", "detect"), ("text", "forest", "fill")]
ALL_CASES += [("flows", "cascade", "synth")]
SMALL = {
    "hvae": {"widths": (32,), "iterations": 250, "batch": 64},
    "cvae": {"widths": (32,), "iterations": 250, "batch": 64},
    "vine": {"trees": 2, "families": ("gaussian",), "rows": 300},
    "genetic": {"population": 200, "generations": 5},
    "ctgan": {"epochs": 50, "widths": (32,), "critic_widths": (64,), "latent": 4, "learning_rate": 5e-3},
    "tvae": {"epochs": 50, "widths": (32,), "latent": 4, "learning_rate": 2e-2},
    "transformer": {"width": 16, "layers": 1, "heads": 2, "iterations": 80, "batch": 64, "learning_rate": 2e-2},
    "clusters": {"members": 2},
    "forest": {"trees": 12},
    "dghl": {"window": 16, "widths": (16, 16), "iterations": 60},
    "sssd": {"blocks": 1, "channels": 16, "window": 32, "iterations": 80, "batch": 16, "state_size": 4},
    "masked-diffusion": {"blocks": 1, "channels": 16, "window": 32, "iterations": 80, "batch": 16, "state_size": 4},
}


def new_task(name, job, seed=0):
    return TASKS[job](registry.model_class(name)(**SMALL.get(name, {})), seed=seed)


def fused(frame):
    return tm.Table(frame, time="time", by="entity")


def shaped(shape, frame):
    if shape == "fused":
        return fused(frame)
    if shape == "log":
        return tm.Events(frame, event="message", time="time", by="order")
    if shape in ("text", "flows"):
        return tm.Table(frame)
    if shape == "events":
        return tm.Events(frame, time="time", time_unit="ns", by="cpu", thread="tid")
    return series(frame) if shape == "series" else table(frame)


def outputs(task, data):
    """What a fitted task gives, as a frame."""
    if data.shape == "events" and task.job != "fill":
        return task.detect(data).frame if task.job == "detect" else task.sample(20).frame.head(2000)
    if data.shape == "events":
        repair = task.fill(data)
        return repair.marked().frame.with_columns(drawn=repair.draw(1)[0]["event"])
    if task.job == "detect":
        found = task.detect(data)
        return found.blame.with_columns(
            score=found.scores, threshold=found.threshold if data.shape == "table" else found.thresholds
        )
    if task.job == "fill":
        filled = task.fill(data)
        return filled.marked(0.9).hstack(filled.draw(1)[0].select(data.features).rename(lambda name: f"{name}_drawn"))
    return task.sample(len(data)).frame
