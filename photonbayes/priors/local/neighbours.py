"""Whether the planes along an axis show the same specimen."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...blocks import Block

BIN = 8
MOST_PLANES = 16


def related(samples: Sequence[Block], axis: int) -> bool:
    """False only if the planes have clear structure, and next to none of it shows in their neighbours.

    Each plane is split into two interleaved halves with independent noise. The edges of one half then
    agree with those of the other as much as there is structure, whatever the noise.
    """
    within, across = [], []
    for block in samples:
        stack = np.moveaxis(block.values, axis, 0)[:, block.core[1 - axis].start, *block.core[2:]]
        for plane in (
            np.unique(np.linspace(0, len(stack) - 2, MOST_PLANES).astype(int)) if len(stack) > 1 else ()
        ):
            (first, second), (_, later) = _edges(stack[plane]), _edges(stack[plane + 1])
            within.append(first * second)
            across.append(first * later)
    if not within:
        return False
    shared = np.concatenate(across) - 0.2 * np.concatenate(within)
    return bool(shared.sum() >= -3 * np.sqrt(np.sum(shared**2)))


def _edges(plane: np.ndarray) -> list[np.ndarray]:
    """For the even and the odd rows, the steps between neighbouring bins, on a scale of even noise."""
    rows, columns = (length // BIN for length in plane.shape)
    cut = plane[: rows * BIN, : columns * BIN].reshape(rows, BIN // 2, 2, columns, BIN)
    halves = np.sqrt(np.maximum(cut.sum(1).sum(-1), 0) + 0.375).swapaxes(0, 1)
    return [np.nan_to_num(np.concatenate([np.diff(half, axis=a).ravel() for a in (0, 1)])) for half in halves]
