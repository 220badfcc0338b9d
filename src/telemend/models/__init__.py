"""The models. Each loads when first named, so that a job without a network never imports PyTorch."""

from typing import TYPE_CHECKING, Any

from telemend.models.base import Model as Model
from telemend.models.registry import MODELS, model_class

if TYPE_CHECKING:
    from telemend.models.events.context import Context as Context
    from telemend.models.events.ensemble import Ensemble as Ensemble
    from telemend.models.events.masked_diffusion import MaskedDiffusion as MaskedDiffusion
    from telemend.models.events.routine import Routine as Routine
    from telemend.models.events.sssd import SSSD as SSSD
    from telemend.models.fused.accord import Accord as Accord
    from telemend.models.fused.classical import FusedColumns as FusedColumns
    from telemend.models.fused.classical import FusedDecisions as FusedDecisions
    from telemend.models.fused.classical import FusedFeatures as FusedFeatures
    from telemend.models.series.copula import Copula as Copula
    from telemend.models.series.dghl import DGHL as DGHL
    from telemend.models.series.kriging import Kriging as Kriging
    from telemend.models.series.precedent import Precedent as Precedent
    from telemend.models.table.cascade import Cascade as Cascade
    from telemend.models.table.clusters import Clusters as Clusters
    from telemend.models.table.ctgan import CTGAN as CTGAN
    from telemend.models.table.cvae import CVAE as CVAE
    from telemend.models.table.forest import Forest as Forest
    from telemend.models.table.genetic import Genetic as Genetic
    from telemend.models.table.hvae import HVAE as HVAE
    from telemend.models.table.transformer import Transformer as Transformer
    from telemend.models.table.tvae import TVAE as TVAE
    from telemend.models.table.vine import Vine as Vine


def __getattr__(name: str) -> Any:
    for key, entry in MODELS.items():
        if entry.class_name == name:
            return model_class(key)
    raise AttributeError(f"module 'telemend.models' has no attribute {name!r}")
