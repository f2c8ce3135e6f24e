"""Finding the level at which a detector clips."""

from __future__ import annotations

import numpy as np

_FULL_RANGES = {2.0**bits - 1 for bits in (8, 10, 11, 12, 13, 14, 15, 16)}


def find_saturation(values: np.ndarray) -> float | None:
    """The highest value, if the others rise to it and it holds more pixels than their tail would give it."""
    if not values.size:
        return None
    bottom, top = values.min(), values.max()
    levels, pixels = np.unique(values[values > 0.75 * top + 0.25 * bottom], return_counts=True)
    if len(levels) < 2:
        return None
    usual = pixels[-4:-1].max()
    if top in _FULL_RANGES:
        return float(top) if pixels[-1] > usual else None
    return float(top) if pixels[-1] > 1.5 * usual + 4 * np.sqrt(usual) + 3 else None
