"""The line `variance = gain * (mean - zero)`, which is all that an image shows of its camera."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .squares import Tiles

_ROUNDS = 5
_MOST_COUNTS = 1e4
"""The most counts that the typical pixel may come to when the variance hardly grows with the mean."""


@dataclass(frozen=True)
class Scatter:
    """Each tile's mean and noise variance."""

    mean: np.ndarray
    variance: np.ndarray
    """From the finest detail."""
    coarse: np.ndarray
    """The same from coarser detail. Where it is higher, the scene's texture may have reached both."""
    freedom: int
    """The number of coefficients behind each variance."""
    pixels: int
    leeway: float
    """By what factor the coarse variance may exceed the expected one before texture is suspected."""
    level: np.ndarray
    """The variance that counts would have. The finest detail hardly sees the light at a tile's rim."""

    @classmethod
    def of(cls, tiles: Tiles, spectrum: np.ndarray | None = None) -> Scatter:
        """With the noise's relative spectrum, the variances are those of the whitened noise."""
        spectrum = np.ones(tiles.pixels) if spectrum is None else spectrum
        strong = np.flatnonzero((spectrum >= 0.08) & (tiles.radius > 0))
        ranked = strong[np.argsort(-tiles.radius[strong], kind="stable")]
        fine = ranked[: max(round(0.3 * len(ranked)), 3)]
        coarse = ranked[len(fine) : round(0.8 * len(ranked))]
        bands = np.zeros((tiles.pixels, 2))
        for column, band in enumerate((fine, coarse)):
            bands[band, column] = 1 / (spectrum[band] * len(band))
        variance, coarse_variance = (tiles.power @ bands).T
        # Motion correction smooths each frame differently, and differences hold little texture anyway.
        leeway = 3 if tiles.paired and spectrum.min() < 0.8 else 1
        level = tiles.values @ tiles.shares[fine].mean(0)
        return cls(tiles.mean, variance, coarse_variance, len(fine), tiles.pixels, leeway, level)

    def typical(self) -> np.ndarray:
        """For each tile, the median variance of those of about its brightness."""
        medians = np.empty_like(self.variance)
        for group in np.array_split(np.argsort(self.mean), np.clip(len(self.mean) // 32, 1, 32)):
            medians[group] = np.median(self.variance[group])
        return np.maximum(medians, 1e-3 * self.variance.mean())

    def weights(self, expected: np.ndarray, gain: float) -> np.ndarray:
        """One over the squared error of each variance, by chance and through texture."""
        # Single photons make a dim tile's variance scatter more than a Gaussian's would.
        chance = 2 * (expected + 0.3 * gain**2) ** 2 / self.freedom
        texture = np.maximum(self.coarse - self.leeway * expected - np.sqrt(chance), 0)
        return 1 / (chance + texture**2)


@dataclass(frozen=True)
class Line:
    gain: float
    zero: float
    gain_error: float
    """The standard error of the gain."""
    dilution: float = 0.0
    """The share of the spread among the tiles' means that is noise. Read noise lowers the gain by this."""

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return self.gain * np.maximum(mean - self.zero, 0)


def fit_line(scatter: Scatter, flat: np.ndarray) -> Line:
    """Reweighted least squares, held to a positive gain and to a zero below the darkest tiles.

    `flat` holds the values of the tiles without noise, which must not fall below the zero either.
    """
    mean, variance = scatter.mean, scatter.variance
    expected = scatter.typical()
    gain = 0.0
    for _ in range(_ROUNDS):
        weights = scatter.weights(expected, gain)
        weights /= weights.sum()
        centre, level = weights @ mean, weights @ variance
        lever = weights * (mean - centre)
        spread = max(lever @ (mean - centre), 1e-12 * level)
        slope = lever @ variance / spread
        error = float(np.linalg.norm(lever / spread * (variance - level - slope * (mean - centre))))
        if len(mean) < 4:
            slope, error = 0, np.sqrt(level) / 4
        darkest = _darkest(scatter, flat)
        steepest = level / (centre - darkest) if centre > darkest else np.inf
        gain = min(max(slope, min(error, np.sqrt(level) / 4), np.sqrt(level / _MOST_COUNTS)), steepest)
        dilution = min(level / scatter.pixels / spread, 1)
        error = math.hypot(error, gain - slope, gain * dilution)
        line = Line(float(gain), float(centre - level / gain), float(error), float(dilution))
        expected = line.variance(mean)
    return line


def _darkest(scatter: Scatter, flat: np.ndarray) -> float:
    """A level that the true mean of hardly any tile lies below."""
    upper = scatter.mean + 2 * np.sqrt(scatter.variance / scatter.pixels)
    return float(np.quantile(np.concatenate([upper, flat]), 0.005))
