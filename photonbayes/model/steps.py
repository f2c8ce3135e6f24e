"""Each plane keeps its own light through a step in the illumination.

A step of a few per cent is too faint to see in one pixel's context, so neighbouring planes would smooth it
over. It is plain in the sum over a large square, to which the square is then scaled. The squares lie on a
fixed grid, so that the result does not depend on the blocks.
"""

from __future__ import annotations

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block, Region, Shape
from ..jit import kernel

CELL = 128
DOUBT = 3.0
"""A difference counts only as far as its square exceeds this many times its photon variance."""


def whole_cells(region: Region, shape: Shape) -> Region:
    """The region, grown in the plane to the squares that it touches."""
    grown = (
        slice(part.start // CELL * CELL, min(-(-part.stop // CELL) * CELL, length))
        for part, length in zip(region[2:], shape[2:], strict=True)
    )
    return (*region[:2], *grown)


def with_own_light(rates: Gamma, counts: Block) -> Gamma:
    """The rates of a core of whole squares, each square scaled towards the sum of its counts."""
    if counts.binary:
        return rates
    values = counts.values if counts.saturated is None else np.where(counts.saturated, np.nan, counts.values)
    planes = (np.reshape(v, (-1, *rates.shape[2:])) for v in (rates.alpha, rates.beta, values[counts.core]))
    alpha, beta, seen = (np.ascontiguousarray(v, np.float32) for v in planes)
    _rescale(alpha, beta, seen)
    return Gamma(rates.alpha, beta.reshape(rates.shape))


@kernel
def _rescale(alpha: np.ndarray, beta: np.ndarray, counts: np.ndarray) -> None:
    planes, height, width = counts.shape
    seen, expected = np.empty(width, np.float32), np.empty(width, np.float32)
    for plane in range(planes):
        for top in range(0, height, CELL):
            rows = range(top, min(top + CELL, height))
            for x in range(width):
                seen[x] = expected[x] = 0
            for y in rows:
                for x in range(width):
                    count, mean = counts[plane, y, x], alpha[plane, y, x] / beta[plane, y, x]
                    seen[x] += np.float32(0) if np.isnan(count) else count
                    expected[x] += np.float32(0) if np.isnan(count) else mean
            for left in range(0, width, CELL):
                columns = range(left, min(left + CELL, width))
                excess = light = 0.0
                for x in columns:
                    excess += seen[x] - expected[x]
                    light += expected[x]
                if excess * excess <= DOUBT * (light + 1):
                    continue
                change = (excess - DOUBT * (light + 1) / excess) / light
                factor = np.float32(1 / min(max(1 + change, 0.1), 10.0))
                for y in rows:
                    for x in columns:
                        beta[plane, y, x] *= factor
