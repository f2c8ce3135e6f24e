"""Small filters on the planes of a block."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..jit import kernel


def correlate(
    values: np.ndarray, weights: np.ndarray, edges: Literal["symmetric", "constant"] = "symmetric"
) -> np.ndarray:
    """Filter each plane in float32, mirrored or dark beyond its edges. Every pixel adds in one order."""
    planes = np.asarray(values, np.float32).reshape(-1, *values.shape[-2:])
    padded = np.pad(planes, [(0, 0), *((length // 2,) * 2 for length in weights.shape)], edges)
    result = np.zeros(planes.shape, np.float32)
    _accumulate(np.ascontiguousarray(padded), np.array(weights, np.float32, order="C"), result)
    return result.reshape(values.shape)


def box_mean(values: np.ndarray, radius: int) -> np.ndarray:
    return local_mean(values, np.ones(2 * radius + 1), np.ones(2 * radius + 1))


def local_mean(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The mean of the pixels that are not NaN, with these weights along Y and along X."""

    def smooth(planes: np.ndarray) -> np.ndarray:
        return correlate(correlate(planes, columns[None] / columns.sum()), rows[:, None] / rows.sum())

    missing = np.isnan(values)
    return (
        smooth(np.where(missing, 0, values)) / (smooth(~missing) + 1e-9) if missing.any() else smooth(values)
    )


def over_planes(values: np.ndarray, axis: int, before: int, after: int) -> np.ndarray:
    """The sum of each plane and of those around it, as far as there are any."""
    planes = np.moveaxis(values, axis, 0)
    summed = planes.copy()
    for step in range(1, max(before, after) + 1):
        if step <= before:
            summed[step:] += planes[:-step]
        if step <= after:
            summed[:-step] += planes[step:]
    return np.moveaxis(summed, 0, axis)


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
