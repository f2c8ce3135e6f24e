"""The yardstick: a Gaussian blur that leaves out missing pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from ...blocks import Block, Halo
from .sample import Sample

REACH: Halo = ((16, 16), (6, 6), (32, 32), (32, 32))
_NARROWEST = 0.25
"""A blur this narrow changes next to nothing."""


@dataclass(frozen=True)
class Blur:
    sigma: tuple[float, ...] = (0.0, 0.0, 0.0)
    """The widths along T, along Z, and within the plane."""

    @classmethod
    def best(cls, error: Callable[[Blur], float], samples: Sequence[Sample]) -> Blur:
        """The blur of least error, found along one axis after the other."""
        planes = [axis for axis in (0, 1) if any(s.counts.values.shape[axis] > 1 for s in samples)]
        sigma = [0.0, 0.0, 0.0]

        def trial(log_width: float, axis: int) -> float:
            sigma[axis] = math.exp(log_width)
            return error(cls(tuple(sigma)))

        for axis in [2, *planes] * (2 if planes else 1):
            bounds = math.log(_NARROWEST), math.log(REACH[axis][0] / 2)
            found = optimize.minimize_scalar(trial, bounds=bounds, args=(axis,), options={"xatol": 0.1})
            sigma[axis] = math.exp(found.x)
        return cls(tuple(sigma))

    def of(self, counts: Block, values: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The blurred core of a block, or of other values in its place, and each pixel's own weight."""
        kernels = [self._kernel(axis) for axis in range(4)]
        radii = tuple((len(kernel) // 2,) * 2 for kernel in kernels)
        near = Block.read(counts.values if values is None else values, counts.core, radii)
        valid = ~np.isnan(Block.read(counts.values, counts.core, radii).values)
        sums = np.stack([np.where(valid, near.values, 0), valid])
        for axis, (kernel, part) in enumerate(zip(kernels, near.core, strict=True), 1):
            if len(kernel) > 1:
                sums = ndimage.correlate1d(sums, kernel, axis, mode="constant")
            sums = sums[(slice(None),) * axis + (part,)]
        own = 1 / np.maximum(sums[1], 1)
        return sums[0] * own, own

    def _kernel(self, axis: int) -> np.ndarray:
        """Weights with 1 at the centre."""
        sigma = self.sigma[min(axis, 2)]
        radius = min(round(4 * sigma), REACH[axis][0])
        return np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
