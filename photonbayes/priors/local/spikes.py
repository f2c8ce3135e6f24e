"""Lone bright pixels. They say nothing about their surroundings, and are lowered to them in every context.

Whether a pixel is lone depends on its neighbours. So each neighbour gets a verdict of its own, reached
without it, or it would see its own count in its prior.
"""

from __future__ import annotations

import numpy as np

from ...jit import kernel
from .layout import NEIGHBOURS

TIMES, ABOVE = 10, 6
"""A spike is so many times as bright as its surroundings, and so many photons more."""


@kernel
def find_spikes(plane: np.ndarray, top: int, left: int, height: int, width: int, margin: int) -> np.ndarray:
    """The pixels in reach of a piece that some pixel takes for a spike.

    Each row holds y and x, counted from the margin's corner, the value for distant pixels, and that for the
    pixel which sees it at each of `NEIGHBOURS`.
    """
    found, row = np.empty((16, 3 + len(NEIGHBOURS)), np.float32), 0
    last = plane.shape[1] - 1
    first, stop = max(left - margin + 1, 0), min(left + width + margin - 1, last + 1)
    for y in range(max(top - margin + 1, 0), min(top + height + margin - 1, plane.shape[0])):
        line = plane[y]
        for x in range(first, stop):
            # Either of two neighbours is in every verdict, with a weight of at least a quarter.
            if not line[x] > ABOVE or (
                0 < x < last
                and line[x] <= ABOVE + TIMES / 4 * line[x - 1]
                and line[x] <= ABOVE + TIMES / 4 * line[x + 1]
            ):
                continue
            if row == len(found):
                found = np.concatenate((found, found))
            found[row, 0], found[row, 1] = y - top + margin, x - left + margin
            found[row, 2] = lowest = _lowered(plane, y, x, 0, 0)
            for view, (dy, dx) in enumerate(NEIGHBOURS):
                found[row, 3 + view] = _lowered(plane, y, x, -dy, -dx)
                lowest = min(lowest, found[row, 3 + view])
            row += lowest < line[x]
    return found[:row]


@kernel
def _lowered(plane: np.ndarray, y: int, x: int, skip_y: int, skip_x: int) -> float:
    """A pixel's value or, if it is a spike, the mean of the four beside it or of the four across corners."""
    around = -1.0
    for corners in (False, True):
        summed = area = 0.0
        for dy, dx in NEIGHBOURS:
            inside = 0 <= y + dy < plane.shape[0] and 0 <= x + dx < plane.shape[1]
            if inside and (dy * dx != 0) == corners and (dy != skip_y or dx != skip_x):
                value = plane[y + dy, x + dx]
                summed += value if value > 0 else 0.0
                area += not np.isnan(value)
        around = max(around, summed / area if area else -1.0)
    return around if around >= 0 and plane[y, x] > TIMES * around + ABOVE else plane[y, x]
