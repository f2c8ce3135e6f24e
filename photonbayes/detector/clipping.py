"""The levels at which a detector clips."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .filters import box_mean
from .sample import Window, standard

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


def find_floor(windows: Sequence[Window], values: np.ndarray) -> tuple[float, float] | None:
    """The lowest value, if read noise was cut off there, and the mean of what it stands for.

    Nearly all that is cut off is the lower half of the read noise of dark pixels, whatever the light. For a
    normal curve cut near its middle, the mean depth is two thirds of the pile over the density beside it.
    """
    floor = values.min(initial=np.inf)
    if np.sum(values == floor) < max(0.01 * values.size, 200):
        return None
    heights, levels = [], []
    for window in windows[:4]:
        planes = window.values[:4, :256, :256] - floor
        scaled = planes / standard(planes)[1]
        around = box_mean(scaled, 3) - scaled / 49
        heights.append(planes[~np.isnan(planes)])
        levels.append(around[~np.isnan(planes)])
    height = np.concatenate(heights)[np.argsort(np.concatenate(levels))]
    darkest, dark = height[: len(height) // 8], height[: len(height) // 2]
    pile, above = np.sum(dark == 0), dark[dark > 0]
    # Without read noise, the darkest parts would be all pile.
    if min(pile, len(above)) < 100 or np.mean(darkest == 0) > 0.7:
        return None
    step, levels_above = above.min(), np.unique(above)
    # Read noise reaches every level. Counts that were rescaled leave gaps.
    gaps = np.diff(levels_above[:20], prepend=0)
    if step > 8 * gaps.mean() or (len(levels_above) < 200 and np.ptp(gaps[:5]) > 0.01 * step):
        return None
    width = max(np.round(above.mean() / 3 / step), 1) * step
    near, farther = np.histogram(above, step / 2 + width * np.arange(3))[0]
    depth = pile / max(near, 1) * width
    if near < 0.8 * farther or not 2 * step < depth < 2 * above.mean():
        return None
    return float(floor), float(floor - 2 / 3 * depth + step / 2)
