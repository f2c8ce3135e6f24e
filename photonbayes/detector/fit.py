"""Finding one channel's detector."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..blocks import Volume
from .camera import Camera
from .detector import Detector


def fit_detector(
    volumes: Sequence[Volume], camera: Camera | None = None, mask: np.ndarray | None = None
) -> Detector:
    """The detector of one channel. `mask` broadcasts against each volume, and True leaves a pixel out."""
    return (Detector() if camera is None else Detector(camera, "given")).with_mask(mask)
