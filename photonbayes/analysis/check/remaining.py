"""The squared error of an estimate, without a truth.

For counts `y` and any estimate `m`, the squared error has the same mean as `(y - m)² - var(y) + 2 cov(y, m)`.
The covariance comes from the estimate's response to a random probe that has the covariance of the noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from ...blocks import Block
from ...threads import parallel_map
from .estimate import Estimate
from .sample import CLEARANCE, REACH, Sample

FLATTERY = (0.2, 0.4)
"""A fit learns some of its pixels' noise, which the probe does not see: in all, about so many noise variances
times the root of their number, in a frame and in a stack. The standard errors include that."""
_NARROWEST = 0.25
"""A blur this narrow changes next to nothing."""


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
    mended: float
    """The mean square of what the model changed before any of this was measured, in posterior variances."""

    @property
    def established(self) -> bool:
        """Whether the result's error stands clear of its standard error. Otherwise it is never quoted."""
        return self.result.value > 3 * self.result.standard_error

    @classmethod
    def of(cls, samples: Sequence[Sample], noise_doubt: float) -> Remaining:
        """`noise_doubt` is the relative standard error of the detector's noise variance."""

        def average(terms: Iterable[np.ndarray]) -> Estimate:
            scaled = [part * sample.scale**2 for part, sample in zip(terms, samples, strict=True)]
            return Estimate.of(scaled, [sample.scored for sample in samples])

        def of_blur(sigma: Sequence[float]) -> list[np.ndarray]:
            return parallel_map(lambda s: _terms(s, *blurred(sigma, s.counts, s.probe.values)), samples)

        planes = [axis for axis in (0, 1) if any(s.counts.values.shape[axis] > 1 for s in samples)]
        sigma = _best_sigma(lambda trial: average(of_blur(trial)).value, planes)
        ours, theirs = [_terms(s, np.asarray(s.posterior.mean), s.response) for s in samples], of_blur(sigma)
        variances = [np.asarray(s.posterior.variance) for s in samples]
        raw = average(s.light * s.noisiness + (s.seen - s.light) ** 2 for s in samples)
        # Where the error is large varies over the image. That is no doubt about its mean, so it is taken out.
        scatter = average(map(np.subtract, ours, variances)).standard_error
        pixels = sum(np.count_nonzero(sample.scored) for sample in samples)
        # A pixel that saturates all the same lies far out in its noise, by an amount that is not known.
        clipping = CLEARANCE**2 * sum(sample.clipped for sample in samples) / pixels
        doubt = abs(raw.value) * math.hypot(noise_doubt, clipping)
        chance = np.sqrt(abs(raw.value) * average(s.noisiness for s in samples).value / pixels)
        flattery = FLATTERY[bool(planes)] * abs(raw.value) / math.sqrt(pixels)
        return cls(
            Estimate(average(ours).value, scatter).widened(doubt).widened(flattery),
            Estimate(raw.value, float(chance)).widened(doubt),
            average(theirs).widened(doubt),
            sigma,
            average(map(np.subtract, theirs, ours)).widened(flattery),
            average(variances).value,
            sum(float(np.nansum(s.mending**2 / v)) for s, v in zip(samples, variances, strict=True)) / pixels,
        )


def _terms(sample: Sample, estimate: np.ndarray, response: np.ndarray) -> np.ndarray:
    covariance = sample.probe.values[sample.probe.core] * response
    return (sample.light - estimate) ** 2 - sample.light * sample.noisiness + 2 * covariance


def _best_sigma(error: Callable[[Sequence[float]], float], planes: Sequence[int]) -> tuple[float, ...]:
    """The widths of least error along T, along Z and within the plane, found one after the other."""
    sigma = [0.0, 0.0, 0.0]

    def trial(log_width: float, axis: int) -> float:
        sigma[axis] = math.exp(log_width)
        return error(sigma)

    for axis in [2, *planes] * (2 if planes else 1):
        bounds = math.log(_NARROWEST), math.log(REACH[axis][0] / (2 if axis == 2 else 1))
        found = optimize.minimize_scalar(trial, bounds=bounds, args=(axis,), options={"xatol": 0.1})
        sigma[axis] = math.exp(found.x)
    return tuple(sigma)


def blurred(sigma: Sequence[float], counts: Block, *others: np.ndarray) -> np.ndarray:
    """The blurred core of a block, and of other values in its place."""
    widths = (*sigma, sigma[2])
    radii = tuple((min(round(4 * s), reach[0]),) * 2 for s, reach in zip(widths, REACH, strict=True))
    near = [Block.read(values, counts.core, radii) for values in (counts.values, *others)]
    valid = ~np.isnan(near[0].values)
    sums = np.stack([*(np.where(valid, block.values, 0) for block in near), valid])
    for axis, (width, (radius, _), part) in enumerate(zip(widths, radii, near[0].core, strict=True), 1):
        if radius:
            sums = ndimage.gaussian_filter1d(sums, width, axis, mode="constant", radius=radius)
        sums = sums[(slice(None),) * axis + (part,)]
    return sums[:-1] / np.maximum(sums[-1], 1e-12)
