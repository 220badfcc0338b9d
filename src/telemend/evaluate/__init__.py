"""How well each job goes on your own data. Each gives small frames, with baselines beside the model."""

from telemend.evaluate.assessment import Assessment
from telemend.evaluate.detection import detect
from telemend.evaluate.filling import fill
from telemend.evaluate.synthesis import synth

__all__ = ["Assessment", "detect", "fill", "synth"]
