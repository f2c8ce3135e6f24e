"""The squared error of an estimate, without a truth.

For counts `y` and any estimate `m`, the squared error has the same mean as
`(y - m)² - var(y) + 2 cov(y, m)`. Hudson's identity gives the covariance as `y (m(y) - m(y - 1))`, where
`m(y - 1)` has only the pixel's own count lowered. Where pixels cannot be lowered one by one, it comes
from the estimate's response to a small random nudge that has the covariance of the noise.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...blocks import Block
from ...priors.base import FittedPrior
from ...priors.local.fitted import FittedLocalPrior
from ...threads import parallel_map
from .blur import Blur
from .estimate import Estimate
from .folds import Folds
from .sample import Sample

_NUDGE = np.float32(0.05)


@dataclass(frozen=True)
class Remaining:
    """Mean squared errors, in the input's units squared."""

    result: Estimate
    """Of the posterior mean."""
    raw: Estimate
    blur: Estimate
    blur_sigma: tuple[float, ...]
    """The best blur's widths along T, along Z, and within the plane."""
    lead: Estimate
    """The blur's error less the result's. It is known better than either, as they share their noise."""
    claimed: float
    """The mean posterior variance: the error that the intervals claim."""

    @classmethod
    def of(cls, samples: Sequence[Sample], folds: Folds, noise_doubt: float) -> Remaining:
        """`noise_doubt` is the relative standard error of the detector's noise variance."""
        scored = [sample.scored for sample in samples]
        squares = [np.square(sample.detector.affine(sample.counts.region)[0]) for sample in samples]

        def average(terms: Sequence[np.ndarray]) -> Estimate:
            return Estimate.of([part * square for part, square in zip(terms, squares, strict=True)], scored)

        detector = samples[0].detector
        probes = [None if detector.whitening is None else sample.probe() for sample in samples]

        def blurred(blur: Blur) -> list[np.ndarray]:
            return parallel_map(lambda job: _of_blur(blur, *job), list(zip(samples, probes, strict=True)))

        ours, variances = zip(*(_of_posterior(sample, folds) for sample in samples), strict=True)
        blur = Blur.best(lambda trial: average(blurred(trial)).value, samples)
        theirs = blurred(blur)
        raw, claimed = average([sample.noise for sample in samples]), average(variances).value
        # Where the error is large varies over the image. That is no doubt about its mean, so it is taken out.
        scatter = average([a - b for a, b in zip(ours, variances, strict=True)]).standard_error
        doubt = abs(raw.value) * noise_doubt
        pixels = sum(map(np.count_nonzero, scored))
        chance = np.sqrt(abs(raw.value) * np.mean([np.mean(square) for square in squares]) / pixels)
        return cls(
            Estimate(average(ours).value, scatter).widened(doubt),
            Estimate(raw.value, float(chance)).widened(doubt),
            average(theirs).widened(doubt),
            blur.sigma,
            average([b - a for a, b in zip(ours, theirs, strict=True)]),
            claimed,
        )


def _terms(sample: Sample, estimate: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return (sample.seen - estimate) ** 2 - sample.noise + 2 * covariance


def _of_posterior(sample: Sample, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's term of the error, and its posterior variance."""
    rates = sample.rates(folds.posterior)
    mean = np.asarray(rates.mean)
    if sample.detector.whitening is None and isinstance(folds.fits[0], FittedLocalPrior):
        covariance = sample.seen * (mean - folds.maps(sample.counts, _lowered)[0])
    else:
        probe = sample.probe()
        response = (sample.rates(folds.posterior, _NUDGE * probe).mean - mean) / _NUDGE
        covariance = probe[sample.counts.core] * response
    return _terms(sample, mean, covariance), np.asarray(rates.variance)


def _lowered(fit: FittedPrior, tile: Block) -> list[np.ndarray]:
    """Each pixel's posterior mean, had it counted one photon less. Its prior would be the same."""
    assert isinstance(fit, FittedLocalPrior)
    prior = fit.prior(tile)
    moments = np.asarray(prior.mean), np.asarray(prior.variance)
    alpha, beta, _ = fit.adjustment.posterior(*moments, tile.values[tile.core] - 1)
    return [alpha / beta]


def _of_blur(blur: Blur, sample: Sample, probe: np.ndarray | None) -> np.ndarray:
    counts = sample.counts
    estimate, own = blur.of(counts)
    covariance = sample.seen * own if probe is None else probe[counts.core] * blur.of(counts, probe)[0]
    return _terms(sample, estimate, covariance)
