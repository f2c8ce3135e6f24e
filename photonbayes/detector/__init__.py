"""Grey levels in, counts out, and back again.

`fit_detector` finds one channel's `Detector`: its camera, what holds no data, and the stages that make its
noise that of counts.
"""

from .calibration import calibrate
from .camera import Camera
from .curve import NoiseCurve, noise_curve
from .detector import Detector, Units
from .fit import fit_detector

__all__ = ["Camera", "Detector", "NoiseCurve", "Units", "calibrate", "fit_detector", "noise_curve"]
