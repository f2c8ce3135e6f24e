"""How well each count was foreseen from its surroundings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...detector import Detector
from .estimate import Estimate
from .sample import Sample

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
    count is part of the other's prediction. Lags are counted in planes that share no noise.
    """

    @classmethod
    def of(cls, samples: Sequence[Sample], detector: Detector) -> Predictions:
        exact = detector.exact and not any(np.any(np.abs(s.seen - np.rint(s.seen)) > 0.01) for s in samples)
        forecasts = [_Forecast.of(sample, detector.camera.binary) for sample in samples]
        scored, rng = [sample.scored for sample in samples], np.random.default_rng(0)
        depths = [np.abs(2 * forecast.rank(exact, rng) - 1) for forecast in forecasts]
        coverage = {level: Estimate.of([depth <= level for depth in depths], scored) for level in LEVELS}
        residuals = [forecast.departure() for forecast in forecasts]

        def correlation(axis: int, lag: int) -> Estimate:
            others = [
                f.departure(axis, lag * detector.lag if axis == detector.axis else lag) for f in forecasts
            ]
            both = [at & ~np.isnan(other) for at, other in zip(scored, others, strict=True)]
            product, first, second = (
                Estimate.of(list(map(np.multiply, *pair)), both)
                for pair in ((residuals, others), (residuals, residuals), (others, others))
            )
            return product / max((first.value * second.value) ** 0.5, 1e-12)

        axes = [axis for axis in range(4) if any(s.clean.values.shape[axis] > 1 for s in samples)]
        # These weights keep a photon in the dark from being an outlier.
        weights = [f.std**2 / (f.std**2 + 0.5) for f in forecasts]
        squares = [
            np.minimum((f.sample.light - f.mean) ** 2 / (f.std**2 + 0.5), _FARTHEST**2) for f in forecasts
        ]
        dispersion = Estimate.of(squares, scored) / max(Estimate.of(weights, scored).value, 1e-12)
        return cls(coverage, exact, dispersion, {"TZYX"[a]: [correlation(a, n) for n in LAGS] for a in axes})


@dataclass(frozen=True)
class _Forecast:
    sample: Sample
    binary: bool
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, sample: Sample, binary: bool) -> _Forecast:
        if binary:
            chance = np.clip(sample.prior.predictive().probability_above(0), 1e-7, 1 - 1e-7)
            return cls(sample, binary, chance, np.sqrt(chance * (1 - chance)))
        mean = np.asarray(sample.prior.mean)
        return cls(sample, binary, mean, np.sqrt(mean * sample.dispersion + sample.prior.variance))

    def departure(self, axis: int = 0, lag: int = 0) -> np.ndarray:
        """How far the count `lag` pixels back lies from each pixel's prediction. NaN if there is none."""
        block = self.sample.clean
        places = np.arange(block.core[axis].start, block.core[axis].stop) - lag
        across = (*block.core[:axis], slice(None), *block.core[axis + 1 :])
        counts = block.values[across].take(places, axis, mode="clip")
        np.moveaxis(counts, axis, 0)[places < 0] = np.nan
        return np.clip((counts - self.mean) / self.std, -_FARTHEST, _FARTHEST)

    def rank(self, exact: bool, rng: np.random.Generator) -> np.ndarray:
        """Where each count lies in its prediction: uniform from 0 to 1 if that is right. Ties go by lot."""
        counts, predictive = np.rint(np.fmax(self.sample.light, 0)), self.sample.prior.predictive()
        if self.binary:
            upper, share = np.where(counts, 1, 1 - self.mean), np.where(counts, self.mean, 1 - self.mean)
        elif exact:
            upper, share = np.asarray(predictive.cdf(counts)), np.asarray(predictive.probability(counts))
        else:
            return special.ndtr(self.departure())
        return upper - share * rng.random(counts.shape)
