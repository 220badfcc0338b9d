"""Every model, by name. A line here puts a model under the contract tests."""

from importlib import import_module
from typing import NamedTuple

from telemend.models.base import Model
from telemend.support.errors import InputError, unknown


class Entry(NamedTuple):
    module: str
    class_name: str
    series: tuple[str, ...] = ()  # its jobs, for each shape
    events: tuple[str, ...] = ()
    table: tuple[str, ...] = ()
    fused: tuple[str, ...] = ()  # a fused table is filled and synthesized by the models of any table


MODELS = {
    "precedent": Entry("series.precedent", "Precedent", ("detect",)),
    "kriging": Entry("series.kriging", "Kriging", ("fill",)),
    "copula": Entry("series.copula", "Copula", ("synth",)),
    "dghl": Entry("series.dghl", "DGHL", ("detect", "fill", "synth")),
    "context": Entry("events.context", "Context", events=("detect", "fill", "synth")),
    "routine": Entry("events.routine", "Routine", events=("detect",)),
    "ensemble": Entry("events.ensemble", "Ensemble", events=("fill",)),
    "sssd": Entry("events.sssd", "SSSD", series=("fill",), events=("fill",)),
    "masked-diffusion": Entry("events.masked_diffusion", "MaskedDiffusion", events=("fill",)),
    "hvae": Entry("table.hvae", "HVAE", table=("detect", "fill", "synth"), fused=("detect",)),
    "cvae": Entry("table.cvae", "CVAE", table=("fill", "synth")),
    "clusters": Entry("table.clusters", "Clusters", table=("detect",)),
    "forest": Entry("table.forest", "Forest", table=("fill",)),
    "cascade": Entry("table.cascade", "Cascade", table=("synth",)),
    "vine": Entry("table.vine", "Vine", table=("synth",)),
    "genetic": Entry("table.genetic", "Genetic", table=("synth",)),
    "ctgan": Entry("table.ctgan", "CTGAN", table=("synth",)),
    "tvae": Entry("table.tvae", "TVAE", table=("synth",)),
    "transformer": Entry("table.transformer", "Transformer", table=("synth",)),
    "accord": Entry("fused.accord", "Accord", fused=("detect",)),
    "fused-columns": Entry("fused.classical", "FusedColumns", fused=("detect",)),
    "fused-features": Entry("fused.classical", "FusedFeatures", fused=("detect",)),
    "fused-decisions": Entry("fused.classical", "FusedDecisions", fused=("detect",)),
}
AUTO = {
    "series": {"detect": "precedent", "fill": "kriging", "synth": "copula"},
    "events": {"detect": "routine", "fill": "ensemble", "synth": "context"},
    "table": {"detect": "clusters", "fill": "forest", "synth": "cascade"},
    "fused": {"detect": "accord"},
}


def model_names(shape: str, job: str) -> list[str]:
    return [name for name, entry in MODELS.items() if job in getattr(entry, shape)]


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return getattr(import_module(f"telemend.models.{MODELS[name].module}"), MODELS[name].class_name)


def chosen(model: str | Model | None, shape: str, job: str) -> Model:
    """The model that a user means by a name, an object or None."""
    if job not in AUTO[shape]:
        raise InputError(f"telemend can {' and '.join(AUTO[shape])} {shape}, but not {job} them")
    if not isinstance(model, str | Model | None):
        raise InputError(f"a model is a name or an object such as telemend.models.DGHL(), not {model!r}")
    name = model.name if isinstance(model, Model) else (model or "auto").lower()
    name = AUTO[shape][job] if name == "auto" else name
    if name not in model_names(shape, job) and (name in MODELS or not isinstance(model, Model)):
        raise unknown(
            f"model to {job} {shape.replace('fused', 'fused tables')} called", name, ["auto", *model_names(shape, job)]
        )
    return model if isinstance(model, Model) else model_class(name)()
