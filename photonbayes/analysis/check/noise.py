"""How the noise in the data compares with the detector that the model assumes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...blocks import Volume
from ...detector import Detector, NoiseCurve, fit_detector, noise_curve
from .estimate import Estimate, cell_sums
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
    contrast: float
    """The variance of the whole image over that of its noise."""
    doubt: float
    """The relative standard error of the noise variance, if that was estimated from the data."""
    shared: tuple[float, float]
    """The correlation of the noise of next neighbours along Y and X."""
    mosaic: bool
    """Whether it is shared in a pattern of period 2, as after demosaicing. No blur does that."""
    graininess: float
    """The power of the finest detail over that of slightly coarser, in the grainiest tenth: 1 or more if raw.

    Unlike `shared` it needs no detector, which may take blurred noise for the specimen.
    """

    @classmethod
    def of(cls, volumes: Sequence[Volume], detector: Detector, samples: Sequence[Sample]) -> Noise:
        curve = noise_curve(volumes, detector)
        blind = detector if detector.source in ("counts", "estimated") else fit_detector(volumes)
        lines = [[np.median(value) for value in each.affine()] for each in (detector, blind)]
        groups = np.arange(len(curve.mean))
        counts = np.concatenate([sample.seen[sample.scored] for sample in samples])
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
            float(counts.var() / max(counts.mean(), 1e-9)),
            doubt,
            (sharing.get("correlation_y", 0.0), sharing.get("correlation_x", 0.0)),
            _has_mosaic(samples),
            _graininess(samples),
        )


def _ratio(curve: NoiseCurve, groups: np.ndarray) -> Estimate:
    """Dark groups weigh as much as bright ones, unless they have next to no noise."""
    variance, expected = curve.variance[groups], curve.expected[groups]
    weights = 1 / (variance + expected + 0.1 * curve.variance.mean())
    measured = Estimate(float(weights @ variance), float(np.linalg.norm(weights * curve.error[groups])))
    return measured / max(float(weights @ expected), 1e-3 * measured.value)


def _graininess(samples: Sequence[Sample]) -> float:
    ratios = []
    for sample in samples:
        coarse = np.diff(np.diff(sample.seen, axis=2), axis=3)
        fine = np.diff(np.diff(coarse, axis=2), axis=3)
        if fine.size:
            # These differences widen white noise 2 and 6 times. Roots keep a bright spot from deciding.
            below, above = (cell_sums(np.abs(d) ** 0.5) for d in (coarse[..., 1:, 1:] / 2, fine / 6))
            usable = (below > 0) & (above > 0)
            ratios += list((above[usable] / below[usable]) ** 4)
    return float(np.quantile(ratios, 0.9)) if len(ratios) >= 16 else 1.0


def _has_mosaic(samples: Sequence[Sample]) -> bool:
    """Whether the pixels at some corner of the 2 x 2 squares are much smoother than those at another."""
    ratios = []
    for sample in samples:
        if min(sample.seen.shape[2:]) >= 32:
            bends = np.nan_to_num(np.abs(np.diff(sample.seen, 2, axis=3)))
            corners = [bends[..., y::2, x::2].mean() for y in (0, 1) for x in (0, 1)]
            ratios.append(max(corners) / (min(corners) + 1e-9))
    return bool(ratios) and float(np.median(ratios)) > 1.3
