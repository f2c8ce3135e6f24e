"""Pixels that are hot or dead throughout a stack.

Brightness alone proves nothing, as a still point source is bright too. Light brings shot noise with it,
so a pixel is taken for a defect when it stands out from its neighbours and lacks the noise of its level.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..blocks import Volume
from ..sampling import scattered_cells
from .sample import read

_FEWEST_PLANES = 6
_MOST_PLANES = 32
_MOST_PIXELS = 3 * 2**24
_NEAR = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def find_stuck(volumes: Sequence[Volume], gain: float, mask: np.ndarray | None = None) -> np.ndarray | None:
    """A map of the defects, or None if there are none or the planes are too few or differ in shape."""
    frames = {tuple(volume.shape[2:]) for volume in volumes}
    height, width = frames.pop()
    planes = min(
        sum(volume.shape[0] * volume.shape[1] for volume in volumes),
        _MOST_PLANES,
        _MOST_PIXELS // (height * width),
    )
    if frames or planes < _FEWEST_PLANES or min(height, width) < 5:
        return None
    first, total, squares = np.zeros((3, height, width), np.float32)
    seen = 0
    for number, region in sorted(islice(scattered_cells(volumes, (1, 1, height, width)), planes), key=str):
        plane = read(volumes[number], region, mask)[0, 0] / gain
        if plane.min() == plane.max():
            continue
        if not seen:
            base = np.fmin.reduce(plane, axis=None)
            first[:] = plane - base
        change = (plane - base).astype(np.float32) - first
        total += change
        squares += change**2
        seen += 1
    if seen < _FEWEST_PLANES:
        return None
    stuck = _stands_out(first + total / seen, (squares - total**2 / seen) / (seen - 1), seen)
    return stuck if stuck.any() else None


def _stands_out(mean: np.ndarray, variance: np.ndarray, planes: int) -> np.ndarray:
    """The test itself, on each pixel's mean and variance over the planes, in photons."""
    padded_mean, padded_variance = (np.pad(values, 2, "reflect") for values in (mean, variance))
    # Only a pixel well above or below both its neighbours in a row or column is looked at closely.
    least = np.sqrt(np.maximum(variance, 0) * 16 / planes)
    candidates = np.zeros(mean.shape, bool)
    for a, b in (
        (padded_mean[1:-3, 2:-2], padded_mean[3:-1, 2:-2]),
        (padded_mean[2:-2, 1:-3], padded_mean[2:-2, 3:-1]),
    ):
        candidates |= (mean - np.maximum(a, b) > least) | (np.minimum(a, b) - mean > least)
    y, x = np.nonzero(candidates)

    def ring(padded: np.ndarray, distance: int) -> np.ndarray:
        return np.sort(padded[y + 2 + distance * _NEAR[:, :1], x + 2 + distance * _NEAR[:, 1:]], axis=0)

    near, noise = ring(padded_mean, 1), ring(padded_variance, 1)[2:6].mean(0)
    level, own = mean[y, x], variance[y, x]
    # The third neighbour from each end leaves room for a whole line of defects.
    above, below = level - near[5], near[2] - level
    # A sharp spot that saturates has no noise either, but it has shoulders.
    shoulder = near[4] - ring(padded_mean, 2)[4]
    clear = 7 * np.sqrt(np.maximum(noise, 0) / planes)
    # The variance of n planes falls to a share s of the truth with a chance of about (e s)^((n - 1) / 2).
    unlikely = 1e-7 ** (2 / (planes - 1)) / np.e
    hot = (above > clear) & (own < unlikely * (noise + above)) & (shoulder < 0.02 * above + clear / 4)
    dead = (below > clear) & (below * planes > 20) & (own < unlikely * noise)
    stuck = np.zeros(mean.shape, bool)
    stuck[y, x] = (hot | dead) & (noise > 0)
    return stuck
