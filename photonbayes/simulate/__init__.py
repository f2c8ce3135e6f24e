"""Scenes of known rate, and what detectors make of them."""

from .detectors import record
from .recordings import Recording
from .samples import sample
from .scenes import expose, scaled, scene

__all__ = ["Recording", "expose", "record", "sample", "scaled", "scene"]
