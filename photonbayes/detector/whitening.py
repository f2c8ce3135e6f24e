"""Making shared noise white before the inference, and undoing that afterwards.

A prior that sees a pixel's noise in its neighbours takes it for structure. A short filter flattens the
noise's spectrum. Where interpolation has left next to nothing, no filter can bring it back, so those
frequencies are topped up with a fixed pattern of random numbers, which the inverse filter removes again.
If that is most of them, as after demosaicing, the image has really only a quarter of its pixels. The filter
then keeps the lowest quarter of the frequencies, which makes every second pixel of every second row white.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..blocks import Region
from .filters import box_mean, correlate
from .spectrum import evaluate

_GRID = 64
_PATTERN = 384
_RADIUS = 8
_WEAKEST = 0.12
"""The share of the noise's power at which half of a frequency is restored and half is topped up."""
_SLOPE = 0.2
_OVERSAMPLED = {2: 0.15, 3: 0.2}
"""A stride is taken if the frequencies that it drops along each axis have less of the noise than this. At a
stride of 2, a shift by linear interpolation leaves at least 0.18 there, and demosaicing 0.08 to 0.13."""


@dataclass(frozen=True, eq=False)
class Whitening:
    cepstrum: np.ndarray
    """The noise's spectrum, as `spectrum.evaluate` takes it."""

    @cached_property
    def stride(self) -> int:
        """Only every so many pixels along Y and X bring news."""

        def beyond(stride: int) -> float:
            upper = (
                self._spectrum * np.heaviside(np.abs(f) - 0.5 / stride, 0.5) for f in _frequencies(_GRID)
            )
            return max(map(np.sum, upper)) / self._spectrum.sum()

        return max([1, *(stride for stride, most in _OVERSAMPLED.items() if beyond(stride) < most)])

    @property
    def reach(self) -> tuple[int, int]:
        """How far `apply` looks along Y and X."""
        rows, columns = _radii(self._forward)
        return rows + self._smoothing, columns + self._smoothing

    @property
    def margin(self) -> tuple[int, int]:
        """How far `undo` looks along Y and X."""
        return _radii(self._backward)

    def summary(self) -> dict[str, float]:
        """The correlation of next neighbours, and a pixel's variance as a share of the whitened one."""
        covariance = np.fft.ifft2(self._spectrum).real
        return {
            "correlation_y": float(covariance[1, 0] / covariance[0, 0]),
            "correlation_x": float(covariance[0, 1] / covariance[0, 0]),
            "pixel_variance": float(covariance[0, 0]),
        }

    def sum_variance(self, pixels: np.ndarray) -> float:
        """The variance of the shared noise summed over a 2-D mask, as a share of that of white noise."""
        inside = np.pad(np.asarray(pixels, bool), _RADIUS)
        return float(correlate(inside, _kernel(self._spectrum))[inside].mean()) if inside.any() else 1.0

    def apply(self, counts: np.ndarray, origin: tuple[int, ...]) -> np.ndarray:
        """Counts whose noise is white, with a variance equal to their mean. NaN stays where it was."""
        missing = np.isnan(counts)
        if missing.any():
            counts = np.where(missing, box_mean(counts, self._smoothing), counts)
        white = correlate(counts, self._forward)
        if self._pattern is not None:
            level = np.maximum(box_mean(counts, 2), 0)
            white += np.sqrt(level) * _tiled(self._pattern, origin, counts.shape)
        white[missing] = np.nan
        return white

    def undershoot(self, counts: np.ndarray) -> float:
        """How far the filter's ringing takes dark areas below zero, where no rate could follow it."""
        level = np.maximum(box_mean(np.nan_to_num(counts), 2), 0)
        depths = -box_mean(self.apply(counts, (0, 0, 0, 0)), 1) - np.sqrt(level)
        depths = np.sort(depths[depths > 0])[::-1]
        # The light that is lost if only the deepest n pixels stay below zero.
        lost = np.cumsum(depths, dtype=float) - depths * np.arange(1, len(depths) + 1)
        deep = lost > 1e-3 * level.sum(dtype=float)
        return float(depths[deep][0]) if deep.any() else 0.0

    def undo(self, mean: np.ndarray, variance: np.ndarray, core: Region) -> tuple[np.ndarray, np.ndarray]:
        """The posterior's mean and variance in the image's own pixels, from those of the whitened image."""
        weights = self._backward**2 / np.sum(self._backward**2)
        level, variance = correlate(mean, weights)[core], correlate(variance, weights)[core]
        # The filter's negative lobes may overshoot beside a bright spot.
        mean = np.maximum(correlate(mean, self._backward)[core], level / 4)
        return mean, variance * np.interp(variance / level, *self._error_gain).astype(np.float32)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        return evaluate(self.cepstrum, _frequencies(_GRID))

    @cached_property
    def _band(self) -> np.ndarray:
        """The frequencies that the stride leaves, with a slope whose aliases make the power flat again."""
        rows, columns = (
            np.clip((np.abs(f) * self.stride - 0.5) / _SLOPE + 0.5, 0, 1) for f in _frequencies(_GRID)
        )
        return (np.cos(np.pi / 2 * rows) * np.cos(np.pi / 2 * columns)) ** (self.stride > 1)

    @cached_property
    def _forward(self) -> np.ndarray:
        weakest = _WEAKEST if self.stride == 1 else _WEAKEST / 10
        return _kernel(self._band * self._spectrum / np.sqrt(self._spectrum**3 + weakest**3))

    @cached_property
    def _backward(self) -> np.ndarray:
        return _kernel(self._band * np.sqrt(self._spectrum))

    @property
    def _smoothing(self) -> int:
        return max(*_radii(self._forward), 2) + 2

    @cached_property
    def _pattern(self) -> np.ndarray | None:
        """Periodic noise with the spectrum that the filter leaves lacking."""
        if self.stride > 1 or np.min(_response(self._forward, _GRID) ** 2 * self._spectrum) > 0.9:
            return None
        kept = _response(self._forward, _PATTERN) ** 2 * evaluate(self.cepstrum, _frequencies(_PATTERN))
        phases = np.fft.fft2(np.random.RandomState(0).standard_normal(kept.shape))
        return np.fft.ifft2(phases * np.sqrt(np.maximum(1 - kept, 0))).real.astype(np.float32)

    @cached_property
    def _error_gain(self) -> tuple[np.ndarray, np.ndarray]:
        """How much of the posterior's error passes the inverse filter, by the ratio of variance to mean.

        That ratio is the share of all frequencies that the posterior takes from the data, and so the
        share over which its error is spread. They are taken to be the lowest ones.
        """
        radius = np.hypot(*_frequencies(_GRID))
        errors = self._band**2 / (1 + (radius / np.geomspace(0.01, 3, 24)[:, None, None]) ** 4)
        shares = errors.mean((1, 2))
        return shares, (errors * _response(self._backward, _GRID) ** 2).mean((1, 2)) / shares


def _frequencies(size: int) -> tuple[np.ndarray, np.ndarray]:
    return np.fft.fftfreq(size)[:, None], np.fft.fftfreq(size)


def _kernel(response: np.ndarray) -> np.ndarray:
    """The shortest filter that is close to this response, with a sum of 1 so that light is kept."""
    weights = np.fft.fftshift(np.fft.ifft2(response).real)
    distance = np.abs(np.arange(_GRID) - _GRID // 2)
    for axis in (0, 1):
        matters = np.abs(weights).max(1 - axis) > 2e-3 * weights.max()
        radius = min(distance[matters].max(), _RADIUS)
        weights = weights.compress(distance <= radius, axis)
    # What the cut took from the sum is spread evenly, which touches only the lowest frequencies.
    weights = weights / response[0, 0]
    return weights + (1 - weights.sum()) / weights.size


def _radii(weights: np.ndarray) -> tuple[int, int]:
    return weights.shape[0] // 2, weights.shape[1] // 2


def _response(weights: np.ndarray, size: int) -> np.ndarray:
    rows, columns = (
        np.cos(2 * np.pi * np.outer(np.fft.fftfreq(size), np.arange(-r, r + 1))) for r in _radii(weights)
    )
    return rows @ weights @ columns.T


def _tiled(pattern: np.ndarray, origin: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    """The pattern under a block, moved by a different amount in each plane."""
    t, z, y, x = (start + index for start, index in zip(origin, np.indices(shape, sparse=True), strict=True))
    return pattern[(y + 149 * t + 67 * z) % _PATTERN, (x + 89 * t + 211 * z + t // _PATTERN) % _PATTERN]
