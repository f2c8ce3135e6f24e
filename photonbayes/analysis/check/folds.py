"""Cross-fitting: every pixel is answered by a fit that never had to predict it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...bayes.gamma import Gamma
from ...blocks import Block, region_shape, within
from ...priors.base import Effort, FittedPrior, Prior
from ...progress import Meter, Progress
from ...threads import parallel_map

FOLDS = 4
LARGEST_TILE = 64


@dataclass(frozen=True)
class Folds:
    """Square tiles, dealt out to the fits along diagonals.

    A tile goes through all planes, and is wide, so that a held-out count seldom lies in the context of a
    fitted one. Masking the tiles instead would take context from their neighbours, and add to the error.
    """

    fits: Sequence[FittedPrior]
    side: int = 2**30

    @classmethod
    def fit(cls, prior: Prior, blocks: Sequence[Block], effort: Effort, progress: Progress) -> Folds | None:
        """None if the valid pixels lie too close together to hold any out."""
        area = max(math.prod(region_shape(block.core)[2:]) for block in blocks)
        side = min(max(2 ** int(math.log2(math.sqrt(area) / FOLDS)), 1), LARGEST_TILE)
        tiles = [
            (fold, tile)
            for block in blocks
            for fold, tile in _tiles(block, int(side), FOLDS)
            if not np.isnan(tile.values[tile.core]).all()
        ]
        if len({fold for fold, _ in tiles}) < 2:
            return None
        meter = Meter(FOLDS, progress)
        fits = [
            prior.fit([tile for fold, tile in tiles if fold != held], effort, meter.part(1))
            for held in range(FOLDS)
        ]
        return cls(fits, int(side))

    def maps(self, block: Block, compute: Callable[[FittedPrior, Block], Sequence[np.ndarray]]) -> np.ndarray:
        """Maps of a block's core, joined from those that `compute` gives for each tile and its fit."""
        tiles = list(_tiles(block, self.side, len(self.fits)))
        results = parallel_map(lambda job: compute(self.fits[job[0]], job[1]), tiles)
        joined = np.empty((len(results[0]), *region_shape(block.core)), np.float32)
        for (_, tile), result in zip(tiles, results, strict=True):
            joined[:, *within(tile.core, block.core)] = result
        return joined

    def prior(self, block: Block) -> Gamma:
        return Gamma(*self.maps(block, lambda fit, tile: _parameters(fit.prior(tile))))

    def posterior(self, block: Block) -> Gamma:
        return Gamma(*self.maps(block, lambda fit, tile: _parameters(fit.posterior(tile))))


def _parameters(gamma: Gamma) -> Sequence[np.ndarray]:
    return np.broadcast_arrays(gamma.alpha, gamma.beta)


def _tiles(block: Block, side: int, folds: int) -> Iterator[tuple[int, Block]]:
    """The block with each part of its core in turn. The grid is fixed to the volume, not to the block."""
    spans = [
        [
            (step, slice(max(step * side, part.start) - origin, min((step + 1) * side, part.stop) - origin))
            for step in range(part.start // side, (part.stop - 1) // side + 1)
        ]
        for part, origin in zip(block.region[2:], block.origin[2:], strict=True)
    ]
    for (row, rows), (column, columns) in itertools.product(*spans):
        yield (row + column) % folds, replace(block, core=(*block.core[:2], rows, columns))
