"""The noise's power at each frequency, from the noisy image alone.

Noise has the same spectrum in every tile, once its growth with brightness is divided out, while the
scene's detail comes and goes. So the excess of busy tiles over quiet ones has the shape of the scene's
spectrum, and shows at which frequencies the quiet ones can be trusted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .line import Line
from .squares import Tiles

FINE = 0.35
"""Cycles per pixel from which an image that is limited by its photons shows little but noise."""
_COARSE = 0.2
_LOWEST = 0.07
_MOST_SCENE = 0.25
_CHANCE = 1.12
"""By this factor the busy tiles exceed the quiet ones with no scene at all."""
_SLOPE = 1.1
"""By this factor shared noise tends to fall from one of the lowest rings of frequencies to the next."""


@dataclass(frozen=True)
class Power:
    """The mean power at each frequency in the quiet tiles and in busier ones, in units of the line."""

    quiet: np.ndarray
    busy: np.ndarray
    quiet_count: float
    busy_count: float
    radius: np.ndarray
    paired: bool
    lowest: float = _LOWEST
    """In a single frame, the frequency from which the power is believed to be the noise's."""

    @classmethod
    def of(cls, tiles: Tiles, line: Line) -> Power:
        # Tiles with next to no photons say little, so they count for less.
        variance = line.variance(tiles.mean)
        padded = variance + 0.3 * line.gain**2
        power = (tiles.power / padded[:, None]).astype(np.float32)
        presence = np.maximum(variance / padded, 1e-3).astype(np.float32)
        coarse = np.flatnonzero((tiles.radius > 0) & (tiles.radius <= _COARSE))
        detail = power[:, coarse] / (presence[:, None] + 0.1)
        detail = np.log1p(detail / (np.median(detail, axis=0) + 1e-6))
        # A frequency has no say in the choice of its own tiles, or the choice would bias it.
        total = detail.sum(1, keepdims=True)
        scores = np.hstack([total - detail, total])
        limits = np.sort(scores, 0)[np.rint(np.array([0.1, 0.3, 0.8]) * (len(tiles) - 1)).astype(int)]

        def mean(chosen: np.ndarray) -> tuple[np.ndarray, float]:
            weights = np.maximum(presence @ chosen, 1e-3)
            means = chosen[:, -1] @ power / weights[-1]
            means[coarse] = (power[:, coarse] * chosen[:, :-1]).sum(0) / weights[:-1]
            return means.astype(np.float64) + 1e-12, max(weights[-1] / tiles.overlap, 1.0)

        quietest, quiet = mean(scores <= limits[0]), mean(scores <= limits[1])
        busy = mean((scores > limits[1]) & (scores <= limits[2]))
        if np.median(quietest[0][coarse] / quiet[0][coarse]) < 0.6:
            quiet, busy = quietest, mean((scores > limits[0]) & (scores <= limits[1]))
        return cls(quiet[0], busy[0], quiet[1], busy[1], tiles.radius, tiles.paired)

    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The noise's power and its relative error, which is large where the scene hides it."""
        step = self.radius[self.radius > 0].min()
        rings = np.rint(self.radius / step).astype(int)
        sizes = np.maximum(np.bincount(rings), 1)
        quiet, busy = (np.bincount(rings, power) / sizes + 1e-12 for power in (self.quiet, self.busy))
        share = self._scene_share(quiet, busy, step)[rings] * (self.radius < FINE)
        # Where the scene is absent the busy tiles are as good a witness as the quiet ones.
        extra = self.busy_count * (busy < 1.4 * quiet)[rings]
        pooled = (self.quiet * self.quiet_count + self.busy * extra) / (self.quiet_count + extra)
        error = np.sqrt(2 / (self.quiet_count + extra) + (share / 2) ** 2)
        # An even texture is alike in all tiles, so a single frame's lowest frequencies are never sure.
        seen = (share < _MOST_SCENE) & (self.radius > (0 if self.paired else self.lowest))
        noise = pooled * (1 - np.minimum(share, _MOST_SCENE))
        # Interpolation leaves the low frequencies alone, so the hidden ones are near the last that is seen.
        plateau = _SLOPE * noise[seen & (rings <= rings[seen].min())].mean()
        return np.where(seen, noise, plateau), np.where(seen, error, 0.15 * rings[seen].min())

    def band(self, frequency: float) -> float:
        """The quiet tiles' power around a radial frequency."""
        return float(self.quiet[np.abs(self.radius - frequency) < 0.03].mean())

    @property
    def hollow(self) -> bool:
        """Whether the finest detail is as empty as only interpolation leaves it."""
        return self.band(0.2) > 30 * self.band(0.45)

    @property
    def all_scene(self) -> bool:
        """Whether the power falls steeply all the way, as a bright scene's does. Noise levels off."""
        low, middle, high = map(self.band, (0.07, 0.16, 0.34))
        return bool(low > 4 * middle and middle > 20 * high)

    @staticmethod
    def _scene_share(quiet: np.ndarray, busy: np.ndarray, step: float) -> np.ndarray:
        """How much of the quiet tiles' power is the scene's, for each ring of frequencies."""
        excess = np.minimum.accumulate(np.maximum(busy - _CHANCE * quiet, 0)[1:])
        # Near zero frequency the noise is nearly flat, so there the slope of the quiet tiles is the scene's.
        drop, next_drop = np.maximum(quiet[1:3] - _SLOPE * quiet[2:4], 1e-6 * quiet[1])
        # A texture that fills all tiles evenly shows no excess. It is taken to follow the power law that
        # has these two drops, whose ratio is about 1.5 * 1.88**exponent.
        exponent = np.clip(np.log(drop / next_drop / 1.5) / np.log(1.88), 2, 4)
        law = np.arange(1, len(quiet)) ** -exponent * np.minimum(quiet[1:] / quiet[3], 1)
        scene = excess + 0.3 * quiet[1] * law
        amount = min(drop / max(scene[0] - scene[1], 1e-12), quiet[1] / scene[0])
        share = np.concatenate([[1], amount * scene / quiet[1:]])
        share[np.arange(len(share)) * step >= FINE] = 0
        return np.maximum.accumulate(share[::-1])[::-1]
