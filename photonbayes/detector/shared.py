"""Stages for noise that pixels share, within a plane or between planes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block, Halo, Shape, added, in_plane, region_shape
from .filters import box_mean, correlate
from .sample import Window, standard
from .stages import Infer, Stage
from .whitening import Whitening

MOST_LAG = 6
_SHARED = 0.12
"""The correlation between planes that a fit would learn more from than skipping planes costs."""
_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]) / np.sqrt(20)


@dataclass(frozen=True)
class Interleave(Stage):
    """Infer every so many pixels as a volume of their own, in which none shares noise with another."""

    steps: Shape

    def halo(self, inner: Halo) -> Halo:
        return tuple(
            (step * before, step * after) for step, (before, after) in zip(self.steps, inner, strict=True)
        )

    def passed_on(self, counts: Block) -> list[Block]:
        return [self._phase(counts, phase) for phase in self._phases(counts)]

    def infer(self, counts: Block, inner: Infer) -> Gamma:
        alpha, beta = np.empty((2, *region_shape(counts.core)), np.float32)
        for phase in self._phases(counts):
            rates, at = inner(self._phase(counts, phase)), tuple(map(slice, phase, [None] * 4, self.steps))
            alpha[at], beta[at] = rates.alpha, rates.beta * self.steps[2] * self.steps[3]
        return Gamma(alpha, beta)

    def _phases(self, counts: Block) -> list[Shape]:
        return list(product(*map(range, map(min, self.steps, region_shape(counts.core)))))

    def _phase(self, counts: Block, phase: Shape) -> Block:
        """A pixel that stands for a square of a smoothed image gets the photons of that square."""
        block, area = counts.every(self.steps, phase), self.steps[2] * self.steps[3]
        return replace(block, values=block.values * np.float32(area), phases=area)


@dataclass(frozen=True)
class Bins(Stage):
    """Give each pixel the mean of the square around it. Squares that do not overlap share little noise."""

    side: int

    def halo(self, inner: Halo) -> Halo:
        return added(inner, in_plane(self.side // 2, self.side // 2))

    def passed_on(self, counts: Block) -> list[Block]:
        return [replace(counts, values=box_mean(counts.values, self.side // 2) + 0 * counts.values)]


@dataclass(frozen=True)
class Whiten(Stage):
    """Make the noise of each plane white, and take the rates back to the image's own pixels."""

    whitening: Whitening

    def halo(self, inner: Halo) -> Halo:
        return added(inner, added(in_plane(*self.whitening.reach), in_plane(*self.whitening.margin)))

    def passed_on(self, counts: Block) -> list[Block]:
        return [replace(counts, values=self.whitening.apply(counts.values, counts.origin), mixed=True)]

    def infer(self, counts: Block, inner: Infer) -> Gamma:
        wider, core = counts.widened(in_plane(*self.whitening.margin))
        rates = super().infer(wider, inner)
        return Gamma.from_moments(
            *self.whitening.undo(np.asarray(rates.mean), np.asarray(rates.variance), core)
        )


def find_lag(windows: Sequence[Window]) -> int:
    """How many planes apart the noise is no longer shared, as it is after a running mean: 1 if it never is.

    The difference of two planes grows with their distance while they share noise. A specimen that changes
    does the same, but less so in the finest detail of its darker half, which is all that is heard.
    """
    lags = min(MOST_LAG + 1, max(len(window.values) for window in windows) // 2)
    centre, unit = standard(windows[0].values)
    squares = []
    for window in windows[:8]:
        if len(window.values) > lags >= 2:
            planes = (window.values[: 2 * lags + 2, :96, :96] - centre) / unit
            detail, level = correlate(planes, _LAPLACIAN), box_mean(np.nan_to_num(planes).mean(0), 4)
            dark = np.where(np.isnan(detail).all(0), np.inf, level)
            detail = detail[:, dark <= np.median(dark)]
            changes = ((detail[k:] - detail[:-k]) ** 2 for k in range(1, lags + 1))
            squares.append([np.nansum(each, 1) / (np.sum(each >= 0, 1) + 1e-9) for each in changes])
    if not squares:
        return 1
    # The median over planes is deaf to a few that are blank, and to a step in the light.
    power = np.sum([[np.median(each[each > 0]) if each.any() else 0 for each in row] for row in squares], 0)
    for lag in range(1, lags):
        if power[lag - 1] >= (1 - _SHARED) * power[min(2 * lag, lags) - 1]:
            return lag
    return min(lags, MOST_LAG)
