"""A camera from dark and flat frames: the photon transfer method."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .camera import Camera


def calibrate(darks: np.ndarray, flats: Sequence[np.ndarray]) -> Camera:
    """Measure a camera from a stack of dark frames and stacks of steadily lit ones."""
    offset, dark_variance = darks.mean(), darks.var(0, ddof=1).mean()
    signal = sum(flat.mean() - offset for flat in flats)
    gain = sum(flat.var(0, ddof=1).mean() - dark_variance for flat in flats) / signal
    return Camera(gain, offset, np.sqrt(dark_variance) / gain)
