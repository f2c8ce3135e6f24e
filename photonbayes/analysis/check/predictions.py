"""How well each held-out count was foreseen from its surroundings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...bayes.gamma import Gamma
from ...blocks import Block
from .estimate import Estimate
from .folds import Folds
from .sample import Sample, known

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LAGS = (1, 2, 3, 4)
_FARTHEST = 6
"""Residuals are cut at this many standard deviations, so that a few spikes do not decide."""


@dataclass(frozen=True)
class Predictions:
    coverage: dict[float, Estimate]
    """For each level, the share of counts in their predictive interval."""
    exact: bool
    """Whether those intervals are negative binomial. For values that are no whole counts they are normal."""
    dispersion: Estimate
    """The variance of the residuals over the predicted one."""
    correlation: dict[str, list[Estimate]]
    """For each axis and lag, how a residual goes with a neighbour's departure from the same prediction.

    It is 0 if the neighbours have nothing left to tell. Two residuals would correlate even then, since each
    count is part of the other's prediction.
    """

    @classmethod
    def of(cls, samples: Sequence[Sample], folds: Folds) -> Predictions:
        exact = all(np.all(np.nan_to_num(np.abs(s.seen - np.rint(s.seen))) < 0.01) for s in samples)
        exact &= samples[0].detector.whitening is None
        forecasts = [_Forecast.of(sample.white, folds.prior(sample.white)) for sample in samples]
        scored = [known(sample.white) for sample in samples]
        rng = np.random.default_rng(0)
        depths = [np.abs(2 * forecast.rank(exact, rng) - 1) for forecast in forecasts]
        coverage = {level: Estimate.of([depth <= level for depth in depths], scored) for level in LEVELS}
        residuals = [forecast.departure() for forecast in forecasts]
        correlation = {
            letter: [
                _correlation(residuals, [f.departure(axis, lag) for f in forecasts], scored) for lag in LAGS
            ]
            for axis, letter in enumerate("TZYX")
            if any(sample.white.values.shape[axis] > 1 for sample in samples)
        }
        squares, weights = zip(*(forecast.weighted_square() for forecast in forecasts), strict=True)
        dispersion = Estimate.of(squares, scored) / Estimate.of(weights, scored).value
        return cls(coverage, exact, dispersion, correlation)


@dataclass(frozen=True)
class _Forecast:
    block: Block
    prior: Gamma
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, block: Block, prior: Gamma) -> _Forecast:
        predictive = prior.predictive()
        if not block.binary:
            return cls(block, prior, np.asarray(predictive.mean), np.asarray(predictive.std))
        chance = np.clip(predictive.probability_above(0), 1e-7, 1 - 1e-7)
        return cls(block, prior, chance, np.sqrt(chance * (1 - chance)))

    def departure(self, axis: int = 0, lag: int = 0) -> np.ndarray:
        """How far the count `lag` pixels back lies from each pixel's prediction. NaN if there is none."""
        block = self.block
        places = np.arange(block.core[axis].start, block.core[axis].stop) - lag
        across = (*block.core[:axis], slice(None), *block.core[axis + 1 :])
        counts = block.values[across].take(places, axis, mode="clip")
        np.moveaxis(counts, axis, 0)[places < 0] = np.nan
        return np.clip((counts - self.mean) / self.std, -_FARTHEST, _FARTHEST)

    def weighted_square(self) -> tuple[np.ndarray, np.ndarray]:
        """The squared residual and its expectation, scaled so that a photon in the dark is no outlier."""
        unit = self.std**2 + 0.5
        residual = self.block.values[self.block.core] - self.mean
        return np.minimum(residual**2 / unit, _FARTHEST**2), self.std**2 / unit

    def rank(self, exact: bool, rng: np.random.Generator) -> np.ndarray:
        """Where each count lies in its prediction: uniform from 0 to 1 if that is right. Ties go by lot."""
        if not exact:
            return special.ndtr(self.departure())
        counts, predictive = np.rint(np.fmax(self.block.values[self.block.core], 0)), self.prior.predictive()
        if self.block.binary:
            upper, share = np.where(counts, 1, 1 - self.mean), np.where(counts, self.mean, 1 - self.mean)
        else:
            upper, share = np.asarray(predictive.cdf(counts)), np.asarray(predictive.probability(counts))
        return upper - share * rng.random(counts.shape)


def _correlation(first: list[np.ndarray], second: list[np.ndarray], scored: list[np.ndarray]) -> Estimate:
    both = [at & ~np.isnan(other) for at, other in zip(scored, second, strict=True)]
    product, *squares = (
        Estimate.of([a * b for a, b in zip(left, right, strict=True)], both)
        for left, right in ((first, second), (first, first), (second, second))
    )
    return product / max(float(np.sqrt(squares[0].value * squares[1].value)), 1e-12)
