"""Sharp onsets.

A prior spreads a jump over the planes around it. But the rise from earlier planes to later ones shows what
fires together, and the counts of that footprint in one plane say how much of the rise has come by then.
"""

from __future__ import annotations

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block
from ..detector.filters import correlate
from ..jit import kernel

TIMING = 1.8
"""By how many times its rise a plane's rate may be off, before its footprint's counts are seen."""
DOUBT = 4.0
"""The rise is only a rough footprint, so the correction errs this many times as much as it seems."""
LEAST = 0.3
"""So many standard deviations of a rise are put down to noise."""
PLANES = 2
"""The rise is taken over so many planes on either side."""
_AT_ONCE = 8
_WINDOW = np.exp(-0.5 * (np.arange(-8, 9) / 5) ** 2)


def sharpened(counts: Block, rates: Gamma) -> np.ndarray:
    """[(mean, variance), plane, y, x] of a core at one depth. Its first and last planes are less sharp."""
    assert counts.exposure is not None
    means, seen, exposure = np.asarray(rates.mean), counts.values[counts.core], counts.exposure[counts.core]
    moments = np.stack([means, rates.variance])
    for first in range(0, len(means), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        mean, variance = moments[0, some], moments[1, some]
        worth = np.ones_like(mean) if counts.dispersion is None else 1 / counts.dispersion[counts.core][some]
        terms = np.empty((3, *mean.shape), np.float32)
        _weigh(terms, means, first, variance, seen[some].copy(), exposure[some].copy(), worth)
        sums = correlate(correlate(terms[1:], _WINDOW[None], "constant"), _WINDOW[:, None], "constant")
        _correct(mean.reshape(-1), variance.reshape(-1), terms[0].reshape(-1), sums.reshape(2, -1))
    return moments[:, :, 0]


@kernel
def _weigh(
    terms: np.ndarray,
    means: np.ndarray,
    first: int,
    variance: np.ndarray,
    seen: np.ndarray,
    exposure: np.ndarray,
    worth: np.ndarray,
) -> None:
    """Each pixel's rise, and the slope and curvature of its likelihood for adding some of that."""
    last = len(means) - 1
    for t in range(terms.shape[1]):
        for y in range(terms.shape[3]):
            rises, slopes, curves = terms[0, t, 0, y], terms[1, t, 0, y], terms[2, t, 0, y]
            rises[:] = 0
            for step in range(1, PLANES + 1):
                after, before = (
                    means[min(first + t + step, last), 0, y],
                    means[max(first + t - step, 0), 0, y],
                )
                for x in range(len(rises)):
                    rises[x] += (after[x] - before[x]) * np.float32(1 / PLANES)
            for x in range(len(rises)):
                mean, count = means[first + t, 0, y, x], seen[t, 0, y, x]
                least = np.float32(LEAST) * np.sqrt(variance[t, 0, y, x])
                rises[x] = rise = np.float32(0) if np.isnan(count) else max(rises[x] - least, np.float32(0))
                noise = mean + np.float32(0.02) * abs(count) / exposure[t, 0, y, x]  # It may lie below zero.
                weight = np.float32(0) if np.isnan(count) else rise / noise * worth[t, 0, y, x]
                slopes[x] = (
                    np.float32(0) if np.isnan(count) else weight * (count - mean * exposure[t, 0, y, x])
                )
                curves[x] = weight * rise * exposure[t, 0, y, x]


@kernel
def _correct(mean: np.ndarray, variance: np.ndarray, rise: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(mean)):
        doubt = np.float32(1) / (sums[1, i] + np.float32(TIMING**-2))
        change = rise[i] * min(max(sums[0, i] * doubt, np.float32(-1)), np.float32(3))
        mean[i] = max(mean[i] + change, mean[i] * np.float32(0.25))
        variance[i] += np.float32(DOUBT) * rise[i] * rise[i] * doubt + change * change
