"""The result against a known truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from skimage.metrics import structural_similarity

from ...errors import InputError
from .remaining import blurred
from .sample import Sample

LEVEL = 0.9
_WINDOW = 7


@dataclass(frozen=True)
class Score:
    error: float
    """The mean squared error."""
    psnr: float | None
    ssim: float | None
    """The mean over planes. Both are None for a flat truth, and this one also for frames under 7 x 7."""


@dataclass(frozen=True)
class Truth:
    result: Score
    raw: Score
    blur: Score | None
    peak: float
    """The truth's range, which is the scale of PSNR and SSIM."""
    coverage: float
    """The share of true values in their credible interval of `level`."""
    level: float = LEVEL

    @classmethod
    def of(cls, truths: Sequence[np.ndarray], samples: Sequence[Sample], sigma: Sequence[float]) -> Truth:
        """`sigma` has the widths of the blur to score, if there is one."""
        known = [np.isfinite(truth) & s.scored for truth, s in zip(truths, samples, strict=True)]

        def pooled(maps: Sequence[np.ndarray]) -> np.ndarray:
            return np.concatenate([values[at] for values, at in zip(maps, known, strict=True)])

        true = pooled(truths)
        if not true.size:
            raise InputError("The truth is NaN wherever the image has a value, so nothing can be compared.")
        peak = float(np.ptp(true))

        def score(estimate: Callable[[Sample], np.ndarray | float]) -> Score:
            maps = [sample.in_input_units(estimate(sample)) for sample in samples]
            error = float(np.mean((pooled(maps) - true) ** 2))
            psnr = 10 * math.log10(peak**2 / error) if peak and error else None
            if not peak or any(min(truth.shape[2:]) < _WINDOW for truth in truths):
                return Score(error, psnr, None)
            alike = [_similarity(*parts, peak) for parts in zip(truths, maps, known, strict=True)]
            return Score(error, psnr, float(pooled(alike).mean()))

        ends = [[s.in_input_units(end) for end in s.posterior.interval(LEVEL)] for s in samples]
        lower, upper = map(pooled, zip(*ends, strict=True))
        return cls(
            score(lambda sample: sample.posterior.mean),
            score(lambda sample: sample.seen),
            score(lambda sample: blurred(sigma, sample.counts)[0]) if sigma else None,
            peak,
            float(np.mean((lower <= true) & (true <= upper))),
        )


def _similarity(truth: np.ndarray, estimate: np.ndarray, known: np.ndarray, peak: float) -> np.ndarray:
    truth, estimate = np.where(known, truth, 0), np.where(known, estimate, 0)
    planes = [
        structural_similarity(truth[at], estimate[at], win_size=_WINDOW, data_range=peak, full=True)[1]
        for at in np.ndindex(truth.shape[:2])
    ]
    return np.reshape(planes, truth.shape)
