"""The likelihood: how a pixel's own value turns its prior into its posterior.

The prior is a mixture: the predictor's gamma, and with a small weight a wide exponential, its *tail*, for
what only one pixel shows. The update is exact, and a gamma is then matched to its mean and variance.
"""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy import special

from ...bayes.gamma import Gamma
from ...jit import kernel

OUTLIER = 3.0
"""Within this many standard deviations of the prediction neither the tail nor the pulses have a say."""
USUAL_TAIL = 30.0
"""The tail's mean, in photons above the prediction, until the data shows another."""
POWERS = (1, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1)
HIDDEN = 0.3
"""How far a rate is expected above the ceiling where all is saturated, as a share of that ceiling."""


@dataclass(frozen=True)
class Likelihood:
    tail_weight: float = 1e-5
    tail_scale: float = USUAL_TAIL
    power: float = 1.0
    """A value far above its prediction is worth its own power of photons: 1 for counts, and one over the
    squared excess noise for amplified pulses, whose tail is longer. Any other long-tailed noise lowers it."""

    def update(self, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(alpha, beta, probability of the tail, log evidence of an outlier). NaN counts leave the prior."""
        out = np.empty((4, *mean.shape), np.float32)
        _update(
            out.reshape(4, -1), mean.ravel(), variance.ravel(), counts.ravel(), *map(float, astuple(self))
        )
        return out

    @classmethod
    def fit(
        cls, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray, exact: bool, clipped: bool
    ) -> Likelihood:
        """Outliers among exact counts are the specimen's. Otherwise the noise is asked first.

        If it is `clipped`, its tail cannot be seen, and is taken to be as long as an EMCCD's at least.
        """
        pixels = np.count_nonzero(~np.isnan(counts))
        far = counts - mean > OUTLIER * np.sqrt(mean + variance)
        outliers = mean[far], variance[far], counts[far]
        if not exact:
            # No pulse is so high.
            spike = (counts - mean)[far] > USUAL_TAIL / 2 + 8 * np.sqrt(mean + variance)[far]
            weight = max(float(spike.sum() / (pixels + 1e4)), cls.tail_weight)
            candidates = [cls(weight, power=power) for power in POWERS if power <= 0.5 or not clipped]
            best = max(candidates, key=lambda each: each._evidence(*(values[~spike] for values in outliers)))
            # Unless the other outliers lead up to them.
            return best if best.power >= 0.5 else cls(power=best.power)
        fitted = cls(tail_weight=1e-4)
        for _ in range(8):  # Expectation-maximisation, with one imagined spike that keeps the tail alive.
            share = fitted.update(*outliers)[2]
            spikes = float(share.sum()) + 1
            height = (float(np.sum(share * (counts - mean)[far])) + USUAL_TAIL) / spikes
            fitted = replace(fitted, tail_weight=min(spikes / (pixels + 1e4), 0.2), tail_scale=max(height, 5))
        return fitted

    def _evidence(self, mean: np.ndarray, variance: np.ndarray, counts: np.ndarray) -> float:
        """Of the outliers' heights, given that they are outliers."""
        start = mean + OUTLIER * np.sqrt(mean + variance)
        # The density falls about exponentially from where outliers start, which gives its integral.
        step = 0.5 * np.sqrt(mean + variance + 1)
        first, second = (self.update(mean, variance, start + share * step)[3] for share in (0.01, 1.01))
        beyond = first + np.log(step / np.maximum(first - second, 0.05))
        return float(np.sum(self.update(mean, variance, counts)[3] - beyond, dtype=float))


def hidden(updated: np.ndarray, counts: np.ndarray, clipped: np.ndarray) -> np.ndarray:
    """Alpha and beta of saturated pixels, from their plain update and the saturated share around each.

    Where most of the context is clipped too, or the pixel is a spike, nothing shows how high the rate goes.
    It is then taken to exceed the plain answer by an exponential amount.
    """
    alpha, beta, spike = updated[:3]
    more = HIDDEN * np.abs(counts) * np.maximum(2 * clipped - 1, spike)
    mean, variance = np.minimum(alpha / beta, 1.2 * np.abs(counts) + 1) + more, alpha / beta**2 + more**2
    return np.stack([mean**2 / variance, mean / variance])


def chance_of_a_photon(hit: np.ndarray, miss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The beta prior of a binary pixel, from the predictor's moments of its hits and of its misses."""
    chance = np.clip(hit[0] / (hit[0] + miss[0]), 1e-7, 1 - 1e-6)
    # The predictor takes the scatter of counts for granted, of which a yes or no has only a part.
    variance = (1 - chance) ** 2 * hit[1] + chance**2 * miss[1]
    trials = np.maximum(chance * (1 - chance) / variance, 1)
    return chance * trials, np.maximum((1 - chance) * trials, 1)


def rate_of_chance(hits: np.ndarray, misses: np.ndarray) -> Gamma:
    """The gamma with the moments of -log(1 - p), for p from Beta(hits, misses)."""
    low, high = misses.astype(float), hits + misses.astype(float)
    # Trigamma in a closed form that is right to 2 % from 0.5 up, and as a difference keeps its digits.
    variance = hits / (low * high) * (1 + (low + high) / (2 * low * high) + 0.14 / low**2)
    mean = np.maximum(special.psi(high) - special.psi(low), hits / high)
    return Gamma.from_moments(mean.astype(np.float32), variance.astype(np.float32))


@kernel
def _update(
    out: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    counts: np.ndarray,
    weight: float,
    scale: float,
    power: float,
) -> None:
    for i in range(len(counts)):
        beta = means[i] / variances[i]
        alpha, seen = means[i] * beta, not np.isnan(counts[i])
        # A count below zero, from a camera's read noise, pulls the mean down but never through zero.
        out[0, i] = max(alpha + counts[i], np.float32(0.2) * alpha) if seen else alpha
        out[1, i] = beta + np.float32(seen)
        out[2, i] = out[3, i] = 0
    for i in range(len(counts)):
        far = (counts[i] - means[i]) ** 2 > np.float32(OUTLIER**2) * (means[i] + variances[i])
        if not far or counts[i] < 0:
            continue
        count, beta = np.float64(counts[i]), np.float64(means[i]) / variances[i]
        alpha, rate, worth, stretch = means[i] * beta, 1 / (scale + means[i]), count, 0.0
        if power < 1 and count > means[i]:
            unit = math.sqrt(means[i] + variances[i]) + 1.0
            height = math.log1p((count - means[i]) / unit)
            worth, stretch = means[i] + unit * math.expm1(power * height) / power, (power - 1) * height
        # The logarithms of the count's negative-binomial and geometric probabilities.
        main = math.lgamma(alpha + worth) - math.lgamma(alpha) - math.lgamma(worth + 1) + stretch
        main -= alpha * math.log1p(1 / beta) + worth * math.log1p(beta)
        tail = math.log(weight / (1 - weight) * rate) - (count + 1) * math.log1p(rate)
        share = 1 / (1 + math.exp(min(main - tail, 700.0)))
        usual, spike = out[0, i] / out[1, i], (1 + count) / (1 + rate)
        mean = share * spike + (1 - share) * usual
        variance = share * spike / (1 + rate) + (1 - share) * (
            usual / out[1, i] + share * (spike - usual) ** 2
        )
        out[0, i], out[1, i], out[2, i] = mean * mean / variance, mean / variance, share
        out[3, i] = np.logaddexp(main, tail)
