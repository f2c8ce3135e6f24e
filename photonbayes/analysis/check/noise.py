"""How the noise in the data compares with the detector that the model assumes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...blocks import Volume
from ...detector import Detector, NoiseCurve, fit_detector, noise_curve
from .estimate import Estimate
from .sample import Sample


@dataclass(frozen=True)
class Noise:
    curve: NoiseCurve
    ratio: Estimate | None
    """The measured variance over the detector's. None if no tile shows noise."""
    quarters: tuple[Estimate, ...]
    """The same for up to four groups of tiles, from dark to bright."""
    counted: bool
    """Whether the values show by themselves that they are counts, with the detector's gain and offset."""
    suggested_gain: float
    """What the data alone gives for the gain, excess noise included."""
    miscounted: bool
    """Whether they show that they are counts, but with a clearly different gain."""
    doubt: float
    """The relative standard error of the noise variance, if that was estimated from the data."""
    shared: tuple[float, float]
    """The correlation of the noise of next neighbours along Y and X."""
    alone: bool
    """Whether there is one plane only, in which fine texture looks like noise."""

    @classmethod
    def of(cls, volumes: Sequence[Volume], detector: Detector, samples: Sequence[Sample]) -> Noise:
        curve = noise_curve(volumes, detector)
        if detector.dispersion is not None and len(curve.mean):
            curve = replace(curve, expected=curve.expected * _dispersion(curve.mean, samples))
        blind = detector if detector.source in ("counts", "estimated") else fit_detector(volumes)
        lines = [[np.median(value) for value in each.affine()] for each in (detector, blind)]
        groups = np.arange(len(curve.mean))
        doubt = 0.0
        if detector.source == "estimated" and len(groups):
            misfit = math.hypot(np.linalg.norm(curve.error), np.sum(curve.variance - curve.expected))
            doubt = float(misfit / curve.variance.sum())
        sharing = detector.whitening.summary() if detector.whitening else {}
        return cls(
            curve,
            _ratio(curve, groups) if len(groups) else None,
            tuple(_ratio(curve, part) for part in np.array_split(groups, 4) if len(part)),
            blind.source == "counts" and np.allclose(lines[0], lines[1], rtol=0.01, atol=0.05 * lines[1][0]),
            float(lines[1][0]),
            blind.source == "counts" and not math.isclose(lines[0][0], lines[1][0], rel_tol=0.1),
            doubt,
            (sharing.get("correlation_y", 0.0), sharing.get("correlation_x", 0.0)),
            all(max(volume.shape[:2]) == 1 for volume in volumes),
        )


def _dispersion(levels: np.ndarray, samples: Sequence[Sample]) -> np.ndarray:
    """The mean dispersion of the pixels that are nearest to each of these levels."""
    means = np.concatenate([s.in_input_units(s.posterior.mean)[s.scored] for s in samples])
    group = np.searchsorted((levels[1:] + levels[:-1]) / 2, means)
    values = np.concatenate([sample.dispersion[sample.scored] for sample in samples])
    sums, pixels = (np.bincount(group, weights, len(levels)) for weights in (values, None))
    return (sums + values.mean()) / (pixels + 1)


def _ratio(curve: NoiseCurve, groups: np.ndarray) -> Estimate:
    """Dark groups weigh as much as bright ones, unless they have next to no noise."""
    variance, expected = curve.variance[groups], curve.expected[groups]
    weights = 1 / (variance + expected + 0.1 * curve.variance.mean())
    measured = Estimate(float(weights @ variance), float(np.linalg.norm(weights * curve.error[groups])))
    return measured / max(float(weights @ expected), 1e-3 * measured.value)
