"""The gain of counts that were scaled down and rounded, so that a grey level holds one, two or more of them.

With too little read noise to blur it, rounding bends the mean-variance curve over its first few photons, and
a line through it is up to a third too steep. The bent curve is known for each gain, so it is fitted instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from .line import Line, Scatter

_GAINS = np.arange(25, 100) / 100
_READ_NOISES = (0, 0.08, 0.15, 0.22)
"""In grey levels. More makes the rounding random, which leaves the line straight."""
_COUNTS = np.arange(80)
_RATES = np.linspace(0.01, 6, 40) ** 2
_MOST_GRAIN = 1.15


def unrounded(line: Line, scatter: Scatter, values: np.ndarray) -> Line:
    """The line with a better gain, if whole values start at a floor and follow such a curve more closely."""
    if not _GAINS[0] < line.gain < 1.3:
        return line
    floor = float(np.quantile(values, 0.005, method="higher"))
    if values.min() < floor - 1:
        return line
    expected = line.variance(scatter.mean)
    weights = scatter.weights(expected, line.gain)
    least, best = weights @ (scatter.variance - expected) ** 2, line.gain
    light = scatter.mean - floor
    for gain, mean, variance in _curves(floor):
        curve = np.interp(light, mean, variance) + gain * np.maximum(light - mean[-1], 0)
        grain = np.clip(weights @ (curve * scatter.variance) / (weights @ curve**2), 1, _MOST_GRAIN)
        if (misfit := weights @ (scatter.variance - grain * curve) ** 2) < least:
            least, best = misfit, float(gain * grain)
    if best == line.gain:
        return line
    centre = np.average(scatter.mean, weights=weights)
    return replace(line, gain=best, zero=min(float(centre - line.variance(centre) / best), floor))


def _curves(floor: float) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Gains, each with the mean above the floor and the variance of the rounded values at `_RATES`."""
    chances = np.cumprod(np.column_stack([np.exp(-_RATES), _RATES[:, None] / _COUNTS[1:]]), axis=1)
    normal = np.array([NormalDist().inv_cdf((rank + 0.5) / 40) for rank in range(40)])
    for noise in _READ_NOISES:
        levels = np.rint(floor + np.outer(_COUNTS, _GAINS) + noise * normal[:, None, None]) - floor
        means, squares = (chances @ np.mean(levels**power, axis=0) for power in (1, 2))
        yield from zip(_GAINS, means.T, (squares - means**2).T, strict=True)
