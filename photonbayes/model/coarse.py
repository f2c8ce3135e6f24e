"""Bins for faint light. Where a context holds hardly a photon, the prior sees more on coarser pixels.

Every placing of the bins is inferred, so each pixel gets the rate of the bin around it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..blocks import Block, around
from ..detector.shared import Bins, Interleave
from ..detector.stages import Stage, chained, passed_through
from ..priors.local import LocalPrior

SIDES = (3, 5, 9)
FAINT = 0.25
"""Bins are tried below this mean count."""
_TRIED = (1, 1, 448, 448)


def coarse_stages(side: int) -> list[Stage]:
    return [Bins(side), Interleave((1, 1, side, side))] * (side > 1)


def coarse_side(frames: Sequence[Block]) -> int:
    """The side of the bins from which the starting weights predict exact counts best, and surely so."""
    cores = [Block.read(frame.values[around(frame.core, _TRIED)].copy()) for frame in frames]
    if any(np.nansum(core.values) > 4 * FAINT * core.values.size for core in cores):
        return 1
    cores = cores[:: len(cores) // 16 + 1]
    known = np.concatenate([core.values[~np.isnan(core.values)] for core in cores])
    if not (known.size > 81**2 and 100 / known.size < known.mean() < FAINT):
        return 1

    def errors(side: int) -> np.ndarray:
        stages = coarse_stages(side)
        start = LocalPrior().unfitted(passed_through(stages, cores[0]), "fast")
        infer = chained(stages, lambda bins: start.prior(bins).update(np.fmax(bins.values[bins.core], 0)))
        rows = []
        for core in cores:
            rates = infer(core)
            others = (rates.alpha - core.values) / (rates.beta - 1)  # Without the pixel's own count.
            rows.append(np.nansum((core.values - others) ** 2, -1).ravel())
        return np.concatenate(rows)

    best, least = 1, errors(1)
    for side in SIDES:
        gains = least - (found := errors(side))
        if not gains.sum() > (2 if best == 1 else 0) * np.linalg.norm(gains - gains.mean()):
            break
        best, least = side, found
    return best
