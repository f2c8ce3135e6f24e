"""Differences and ratios of independent rates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from .arguments import Values
from .gamma import Gamma
from .roots import bisect


@dataclass(frozen=True)
class Combination:
    """A constant plus a weighted sum of independent gammas, which lie along the first axis.

    It is read as the shifted gamma with the same first three moments, which is exact for a single term.
    """

    rates: Gamma
    weights: np.ndarray
    constant: Values

    @property
    def mean(self) -> Values:
        return self.constant + (self.weights * self.rates.mean).sum(axis=0)

    def quantile(self, p: float) -> Values:
        shape, scale = self._matched()
        return self.mean + scale * (special.gammaincinv(shape, np.where(scale > 0, p, 1 - p)) - shape)

    def probability_positive(self) -> Values:
        shape, scale = self._matched()
        zero = np.maximum(shape - self.mean / scale, 0)
        return np.where(scale > 0, special.gammaincc(shape, zero), special.gammainc(shape, zero))

    def mixed(self, own: Values, other: Combination, theirs: Values) -> Combination:
        """`own * self + theirs * other`, for two combinations of the same gammas."""
        weights = own * self.weights + theirs * other.weights
        return Combination(self.rates, weights, own * self.constant + theirs * other.constant)

    def ratio_quantile(self, denominator: Combination, p: float) -> Values:
        """Fieller's bound: the r at which `self - r * denominator` is negative with probability `p`.

        It is infinite where the denominator may be 0 or less with the probability of that tail.
        """

        def too_low(angle: Values) -> Values:
            return self.mixed(np.cos(angle), denominator, -np.sin(angle)).probability_positive() > 1 - p

        half = np.full(np.shape(self.mean), np.pi / 2)
        bounded = denominator.probability_positive() > max(p, 1 - p)
        return np.where(bounded, np.tan(bisect(too_low, -half, half, 44)), np.copysign(np.inf, p - 0.5))

    def _matched(self) -> tuple[Values, Values]:
        """Shape and signed scale. A shape of 1e8 is as good as normal."""
        steps = self.weights / self.rates.beta
        variance, third = ((self.rates.alpha * steps**power).sum(axis=0) for power in (2, 3))
        shape = 1 / np.maximum((third / variance) ** 2 / variance, 1e-8)
        return shape, np.copysign(np.sqrt(variance / shape), third)
