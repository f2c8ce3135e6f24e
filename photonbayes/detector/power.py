"""The noise's power at each frequency, from the noisy image alone.

Noise has the same spectrum in every tile, once its growth with brightness is divided out, while the
scene's detail comes and goes. So the excess of busy tiles over quiet ones has the shape of the scene's
spectrum, and shows at which frequencies the quiet ones can be trusted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .line import Line
from .tiles import Tiles

FINE = 0.35
"""Cycles per pixel from which an image that is limited by its photons shows little but noise."""
_COARSE = 0.2
_FLAT = 0.1
_MOST_SCENE = 0.35


@dataclass(frozen=True)
class Power:
    """The mean power at each frequency in the quiet tiles and in busier ones, in units of the line."""

    quiet: np.ndarray
    busy: np.ndarray
    quiet_count: float
    busy_count: float
    radius: np.ndarray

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
        return cls(quiet[0], busy[0], quiet[1], busy[1], tiles.radius)

    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The noise's power and its relative error, which is infinite where the scene hides it."""
        share = self._scene_share() * (self.radius < FINE)
        fine = self.radius >= FINE
        # Where the scene is absent the busy tiles are as good a witness as the quiet ones.
        extra = fine * self.busy_count * (np.mean(np.log(self.busy / self.quiet)[fine]) < 0.2)
        pooled = (self.quiet * self.quiet_count + self.busy * extra) / (self.quiet_count + extra)
        error = np.sqrt(2 / (self.quiet_count + extra) + (share / 2) ** 2)
        return pooled * (1 - np.minimum(share, _MOST_SCENE)), np.where(share < _MOST_SCENE, error, np.inf)

    def _scene_share(self) -> np.ndarray:
        """How much of the quiet tiles' power is the scene's, judged ring by ring."""
        step = self.radius[self.radius > 0].min()
        rings = np.rint(self.radius / step).astype(int)
        sizes = np.maximum(np.bincount(rings), 1)
        quiet, busy = ((np.bincount(rings, power) / sizes)[1:] for power in (self.quiet, self.busy))
        excess = np.minimum.accumulate(np.maximum(busy - quiet, 0))
        # Near zero frequency the noise is flat, so there all slope in the quiet tiles is the scene's.
        last = max(round(_FLAT / step) - 1, 1)
        drop = excess[0] - excess[last]
        amount = np.clip((quiet[0] - quiet[last]) / drop, 0, 4) if drop > 0 else 0
        share = np.concatenate([[1], amount * excess / np.maximum(quiet, 1e-12)])
        share[np.arange(len(share)) * step >= FINE] = 0
        return np.maximum.accumulate(share[::-1])[::-1][rings]
