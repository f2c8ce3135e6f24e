"""The mean-variance curve: how the data's noise compares with what a detector predicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..blocks import Block, Volume
from .detector import Detector
from .line import Scatter
from .sample import pairs, sample_windows
from .spectrum import in_tiles
from .squares import cut_tiles, small_tiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GROUPS = 24


@dataclass(frozen=True)
class NoiseCurve:
    """Groups of tiles from dark to bright, in the input's units. It is empty if no tile shows noise.

    With shared noise the variances are those after whitening. With a camera's maps they are those of its
    typical pixel.
    """

    mean: np.ndarray
    variance: np.ndarray
    error: np.ndarray
    """The standard error of each variance."""
    expected: np.ndarray
    """The variance that the detector predicts."""

    def draw(self, axes: Axes) -> None:
        axes.errorbar(self.mean, self.variance, 2 * self.error, fmt="o", markersize=4, label="measured")
        axes.plot(self.mean, self.expected, label="camera")
        axes.set(xlabel="mean", ylabel="noise variance", ylim=(0, None))
        axes.legend()


def noise_curve(volumes: Sequence[Volume], detector: Detector) -> NoiseCurve:
    """Measure the curve on the same bounded sample as `fit_detector`."""
    windows = []
    for window in pairs(sample_windows(volumes, detector.mask), detector.lag):
        origin = (0, 0, *(part.start for part in window.region[2:]))
        counts = detector.with_mask(None).counts(Block(window.values[None], window.region, origin))
        windows.append(replace(window, values=counts.values[0].astype(np.float64)))
        if counts.saturated is not None:
            windows[-1] = windows[-1].without(counts.saturated[0])
    shared = detector.whitening
    tiles = small_tiles(windows) if shared is None else cut_tiles(windows, 16, overlapping=True)
    if not len(tiles):
        return NoiseCurve(*np.empty((4, 0)))
    scatter = Scatter.of(tiles, None if shared is None else in_tiles(shared.cepstrum, tiles))
    # The weights come from the tiles themselves, so that a wrong camera cannot bend the measurement.
    typical = scatter.typical() + 1e-9
    trust = scatter.weights(typical, 1) * (typical + 0.3) ** 2
    rows = []
    for group in np.array_split(np.argsort(scatter.mean), np.clip(len(tiles) // 16, 1, _GROUPS)):
        weights = trust[group] / trust[group].sum()
        variance = weights @ scatter.variance[group]
        error = np.linalg.norm(weights * (scatter.variance[group] - variance)) * np.sqrt(tiles.overlap)
        rows.append((weights @ scatter.mean[group], variance, error))
    mean, variance, error = np.transpose(rows)
    expected = mean * (1 - mean) if detector.camera.binary else np.maximum(mean, 0)
    scale, shift = (np.median(value) for value in detector.affine())
    return NoiseCurve(scale * mean + shift, *(scale**2 * values for values in (variance, error, expected)))
