"""Grey levels in, counts out, and back again.

`fit_detector` finds one channel's `Detector`. A pipeline then reads each block with the detector's halo
added to the prior's, and calls

    detector.counts(block)                        # to fit a prior
    detector.posterior(block, prior.posterior)    # the rate of each pixel of the core
    detector.affine(block.region, units)          # value = scale * rate + shift
"""

from .calibration import calibrate
from .camera import Camera
from .curve import NoiseCurve, noise_curve
from .detector import Detector, Units
from .fit import fit_detector

__all__ = ["Camera", "Detector", "NoiseCurve", "Units", "calibrate", "fit_detector", "noise_curve"]
