"""Scenes of known rate, and what detectors make of them."""

from .blur import best_blur
from .detectors import record
from .mixtures import Mixture, degrade, mixture
from .recordings import Recording
from .samples import sample
from .scenes import expose, scaled, scene

__all__ = [
    "Mixture",
    "Recording",
    "best_blur",
    "degrade",
    "expose",
    "mixture",
    "record",
    "sample",
    "scaled",
    "scene",
]
