"""From the network's mean and variance to each pixel's gamma prior and posterior.

The prior is a mixture: the network's gamma, and with a small weight a wide exponential, its *tail*, for
what only one pixel shows. The update is exact, and a gamma is then matched to its mean and variance.
"""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np

from ...jit import kernel

OUTLIER = 3.0
"""Within this many standard deviations of the prediction the tail has no say."""
FLAT = 0.1
"""The network's variance over mean at which a context is half way to flat."""
USUAL_TAIL = 30.0
"""The tail's mean, in photons above the prediction, until the data shows another."""


@dataclass(frozen=True)
class Adjustment:
    """What is fitted around the network."""

    level: float
    """The mean rate of the data. With `scatter` it is the prior of a pixel that has no context."""
    scatter: float
    floor: float
    """The least prior mean: N dark pixels cannot show that the rate is below about 1/N."""
    grain: float = 0.0
    """What is added to variance over mean where the network sees nothing but a flat background."""
    balance: float = 0.0
    """The relative change of the dim prior means that conserves the total light."""
    tail_weight: float = 1e-5
    tail_scale: float = USUAL_TAIL

    def prior(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the main gamma, from the network's (mean, variance, support)."""
        moments = np.empty((2, *predicted.shape[1:]), np.float32)
        _adjust(moments.reshape(2, -1), predicted.reshape(3, -1), np.array(astuple(self), np.float32))
        return moments[0], moments[1]

    def posterior(self, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(alpha, beta, probability of the tail) after the counts. NaN counts leave the prior."""
        out = np.empty((3, *mean.shape), np.float32)
        _update(
            out.reshape(3, -1),
            mean.ravel(),
            variance.ravel(),
            counts.ravel(),
            self.tail_weight,
            self.tail_scale,
        )
        return out


@kernel
def _adjust(out: np.ndarray, predicted: np.ndarray, settings: np.ndarray) -> None:
    level, scatter, floor, grain, balance = settings[:5]
    one, dim = np.float32(1), np.float32(20) * level + floor
    for i in range(out.shape[1]):
        mean, variance = predicted[0, i], predicted[1, i]
        variance += grain * mean * mean / (mean + np.float32(1 / FLAT) * variance)
        factor = one + balance * dim / (dim + mean)
        alone = max(one - predicted[2, i] * np.float32(1 / 8), np.float32(0)) ** 2
        mean = (one - alone) * mean * factor + alone * level + floor
        variance = (one - alone) * variance * factor * factor + alone * scatter + floor * floor
        # A gamma of very small shape has nearly all its mass at zero, which darkness alone cannot justify.
        out[0, i], out[1, i] = mean, min(variance, mean * mean * (np.float32(2) + np.float32(30) * mean))


@kernel
def _update(
    out: np.ndarray, means: np.ndarray, variances: np.ndarray, counts: np.ndarray, weight: float, scale: float
) -> None:
    for i in range(len(counts)):
        beta = means[i] / variances[i]
        alpha, seen = means[i] * beta, not np.isnan(counts[i])
        # A count below zero, from a camera's read noise, pulls the mean down but never through zero.
        out[0, i] = max(alpha + counts[i], np.float32(0.2) * alpha) if seen else alpha
        out[1, i] = beta + np.float32(seen)
        out[2, i] = 0
    for i in range(len(counts)):
        far = (counts[i] - means[i]) ** 2 > np.float32(OUTLIER**2) * (means[i] + variances[i])
        if not far or counts[i] < 0:
            continue
        count, beta = np.float64(counts[i]), np.float64(means[i]) / variances[i]
        alpha, rate = means[i] * beta, 1 / (scale + means[i])
        # The logarithms of the count's negative-binomial and geometric probabilities.
        main = math.lgamma(alpha + count) - math.lgamma(alpha) - math.lgamma(count + 1)
        main -= alpha * math.log1p(1 / beta) + count * math.log1p(beta)
        tail = math.log(weight / (1 - weight) * rate) - (count + 1) * math.log1p(rate)
        share = 1 / (1 + math.exp(min(main - tail, 700.0)))
        usual, spike = out[0, i] / out[1, i], (1 + count) / (1 + rate)
        mean = share * spike + (1 - share) * usual
        variance = share * spike / (1 + rate) + (1 - share) * (
            usual / out[1, i] + share * (spike - usual) ** 2
        )
        out[0, i], out[1, i], out[2, i] = mean * mean / variance, mean / variance, share
