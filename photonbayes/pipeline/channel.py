"""The model of one channel: the step that every block takes, whoever asks for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..blocks import Block, Halo, Region, Volume, within
from .buffers import Excerpt
from .steps import whole_cells, with_own_light
from .tiling import added

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma
    from ..detector import Detector
    from ..priors.base import FittedPrior

Stage = Literal["prior", "posterior"]


@dataclass(frozen=True)
class ChannelModel:
    detector: Detector
    prior: FittedPrior

    @property
    def halo(self) -> Halo:
        return added(self.detector.halo, self.prior.halo)

    def rates(self, volume: Volume, region: Region, mask: np.ndarray | None, stage: Stage) -> Gamma:
        """The rate of each pixel of a region, before or after its own count is seen."""
        detector = self.detector.for_volume(volume.shape, mask)
        if stage == "prior" or not self.prior.smooths_steps:
            return detector.posterior(Block.read(volume, region, self.halo), getattr(self.prior, stage))
        cells = whole_cells(region, volume.shape)
        block = Block.read(volume, cells, self.halo)
        rates = detector.posterior(block, self.prior.posterior)
        planes = Block.read(Excerpt(block.values, block.origin, volume.shape), cells, detector.halo)
        rates = with_own_light(rates, detector.counts(planes, whiten=False))
        return rates if cells == region else rates[within(region, cells)]
