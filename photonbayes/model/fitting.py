"""The fit of one channel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..blocks import Block, Region, added
from ..detector import Camera, fit_detector
from ..errors import InputError
from ..priors.base import Effort, Prior
from ..progress import Progress
from ..threads import parallel_map
from .channel import ChannelModel
from .sampling import Part, choose_samples


def fit_channel(
    parts: Sequence[Part], camera: Camera | None, prior: Prior, effort: Effort, name: str, progress: Progress
) -> ChannelModel:
    progress(0)
    detector = fit_detector(parts, camera)
    progress(0.05)
    shape = max((part.shape for part in parts), key=math.prod)
    halo = added(detector.halo, prior.halo(shape))

    def read(core: tuple[int, Region]) -> Block:
        progress(0.05)
        part = parts[core[0]]
        return detector.for_volume(part.shape, part.mask).counts(Block.read(part.volume, core[1], halo))

    blocks = parallel_map(read, choose_samples(parts, prior.sample_size(shape, effort), halo))
    if all(np.isnan(block.values[block.core]).all() for block in blocks):
        raise InputError(f"{name} has nothing to fit: every pixel that was looked at is NaN or masked.")
    fitted = prior.fit(blocks, effort, lambda done: progress(0.1 + 0.9 * done))
    progress(1.0)
    return ChannelModel(detector, fitted)
