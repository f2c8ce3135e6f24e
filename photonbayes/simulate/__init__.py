"""Scenes of known rate, and what detectors make of them."""

from .detectors import record
from .scenes import expose, scaled, scene

__all__ = ["expose", "record", "scaled", "scene"]
