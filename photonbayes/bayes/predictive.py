"""What a gamma says about the next count."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..errors import InputError
from .arguments import Values, check_level, common_shape, finite, non_negative, sample_shape
from .distribution import Seed


@dataclass(frozen=True, eq=False)
class Predictive:
    """The negative binomial: a Poisson count whose mean is Gamma(alpha, beta). See `Gamma.predictive`."""

    alpha: Values
    beta: Values

    @property
    def mean(self) -> Values:
        return self.alpha / self.beta

    @property
    def variance(self) -> Values:
        return self.mean * (1 + 1 / self.beta)

    @property
    def std(self) -> Values:
        return np.sqrt(self.variance)

    def log_probability(self, counts: ArrayLike) -> Values:
        seen = non_negative("counts", counts)
        return log_negative_binomial(np.float64(seen), *self._parameters(counts=seen))

    def probability(self, counts: ArrayLike) -> Values:
        return np.exp(self.log_probability(counts))

    def cdf(self, counts: ArrayLike) -> Values:
        """The probability of this count or a lower one."""
        below = np.floor(finite("counts", counts))
        a, b = self._parameters(counts=below)
        return special.betainc(a, np.maximum(below, 0) + 1.0, b / (b + 1)) * (below >= 0)

    def probability_above(self, threshold: ArrayLike) -> Values:
        """The probability of a count greater than `threshold`."""
        below = np.floor(finite("threshold", threshold))
        a, b = self._parameters(threshold=below)
        return np.maximum(special.betainc(np.maximum(below, 0) + 1.0, a, 1 / (b + 1)), below < 0)

    def quantile(self, p: float) -> Values:
        """The least count whose `cdf` reaches `p`."""
        p = check_level(p, "p")
        # By Cantelli's inequality the quantile lies below this.
        high = np.ceil(np.float64(self.mean) + self.std * np.sqrt(p / (1 - p)))
        if np.any(high > 2.0**52):
            raise InputError("The predicted counts are beyond 4e15. Use a shorter exposure.")
        low = np.full_like(high, -1)
        while np.any(high - low > 1):
            middle = np.floor((low + high) / 2)
            reached = self.cdf(middle) >= p
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.asarray(high, np.int64)[()]

    def interval(self, level: float = 0.9) -> tuple[Values, Values]:
        """A range, ends included, that holds the next count with a probability of `level` or more."""
        tail = (1 - check_level(level)) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def sample(self, size: int | tuple[int, ...] = (), *, seed: Seed = None) -> Values:
        random = np.random.default_rng(seed)
        return random.poisson(
            random.gamma(self.alpha, 1 / self.beta, sample_shape(size, np.shape(self.mean)))
        )

    def _parameters(self, **argument: Values) -> tuple[Values, Values]:
        common_shape(**argument, alpha=self.alpha, beta=self.beta)
        return np.float64(self.alpha), np.float64(self.beta)


def log_negative_binomial(counts: Values, a: Values, b: Values) -> Values:
    """The logarithm of the probability of a Poisson count whose mean is Gamma(a, b)."""
    large, small = np.maximum(a, counts + 1), np.minimum(a, counts + 1)
    total = a + counts
    # log Γ(total) - log Γ(large). Stirling's series keeps the digits that the difference loses.
    with np.errstate(divide="ignore"):
        series = (large - 0.5) * np.log1p((small - 1) / large) + (small - 1) * (np.log(total) - 1)
    series += (1 / total - 1 / large) / 12
    rising = np.where(large > 1000, series, special.gammaln(total) - special.gammaln(large))
    return rising - special.gammaln(small) - a * np.log1p(1 / b) - counts * np.log1p(b)
