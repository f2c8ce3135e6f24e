"""Inference on blocks whose noise is shared: whiten, infer, undo."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ..blocks import Block, region_shape
from .filters import widened_core
from .whitening import Whitening

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma

PRIOR_REACH = 32
"""On a halved image a prior reaches twice as far. The halo allows for one that reaches this many pixels."""


def extra_halo(whitening: Whitening) -> np.ndarray:
    """Along Y and X, on top of the prior's own."""
    return np.add(whitening.reach, whitening.margin) + (whitening.stride - 1) * PRIOR_REACH


def whitened(counts: Block, whitening: Whitening) -> Block:
    white = replace(counts, values=whitening.apply(counts.values, counts.origin))
    return _phase(white, whitening.stride, 0, 0)


def infer_whitened(counts: Block, whitening: Whitening, infer: Callable[[Block], Gamma]) -> Gamma:
    """The rates of the core, in the image's own pixels. A halved image is inferred in all four phases."""
    wider, core = widened_core(counts, whitening.margin)
    white = replace(counts, values=whitening.apply(counts.values, counts.origin), core=wider)
    mean, variance = np.empty((2, *region_shape(wider)), np.float32)
    stride = whitening.stride
    for y, x in product(*(range(min(stride, length)) for length in mean.shape[2:])):
        rates = infer(_phase(white, stride, y, x))
        mean[..., y::stride, x::stride] = rates.mean / stride**2
        variance[..., y::stride, x::stride] = rates.variance / stride**4
    return rates.from_moments(*whitening.undo(mean, variance, core))


def _phase(block: Block, stride: int, y: int, x: int) -> Block:
    """Every `stride`-th pixel, through the core's pixel (y, x). Each gets the photons of its square."""
    if stride == 1:
        return block
    picks, core, origin = [], [], []
    for part, phase, step, start in zip(
        block.core, (0, 0, y, x), (1, 1, stride, stride), block.origin, strict=True
    ):
        before, first = divmod(part.start + phase, step)
        picks.append(slice(first, None, step))
        core.append(slice(before, before + len(range(part.start + phase, part.stop, step))))
        origin.append((start + first) // step)
    saturated = None if block.saturated is None else block.saturated[tuple(picks)].copy()
    return Block(block.values[tuple(picks)] * stride**2, tuple(core), tuple(origin), saturated)
