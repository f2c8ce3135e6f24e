"""Small filters on the planes of a block."""

from __future__ import annotations

import numpy as np

from ..blocks import Block, Region, within
from ..jit import kernel


def correlate(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Filter each plane in float32, mirrored at its edges. No pixel's result depends on where it lies."""
    planes = np.asarray(values, np.float32).reshape(-1, *values.shape[-2:])
    padded = np.pad(planes, [(0, 0), *((length // 2,) * 2 for length in weights.shape)], "symmetric")
    result = np.zeros(planes.shape, np.float32)
    _accumulate(np.ascontiguousarray(padded), np.array(weights, np.float32, order="C"), result)
    return result.reshape(values.shape)


def box_mean(values: np.ndarray, radius: int) -> np.ndarray:
    line = np.full((1, 2 * radius + 1), 1 / (2 * radius + 1))
    return correlate(correlate(values, line), line.T)


def widened_core(block: Block, margin: tuple[int, int]) -> tuple[Region, Region]:
    """The core with a filter's margin along Y and X, as far as the block goes, and the core within that."""
    wider = tuple(
        slice(max(part.start - pixels, 0), min(part.stop + pixels, length))
        for part, pixels, length in zip(block.core, (0, 0, *margin), block.values.shape, strict=True)
    )
    return wider, within(block.core, wider)


@kernel
def _accumulate(padded: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    for plane in range(result.shape[0]):
        for y in range(result.shape[1]):
            row = result[plane, y]
            for j in range(weights.shape[0]):
                for k in range(weights.shape[1]):
                    weight, source = weights[j, k], padded[plane, y + j, k:]
                    for x in range(row.size):
                        row[x] += weight * source[x]
