"""The model of one channel: the step that every block takes, whoever asks for it."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..blocks import Block, Excerpt, Halo, Region, Shape, Volume, added, within
from ..detector import Detector, Units
from ..detector.camera import Setting
from .sampling import Part
from .steps import CELL, whole_cells, with_own_light

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma
    from ..priors.base import FittedPrior

Stage = Literal["prior", "posterior"]


_PRIORS = {
    "local": "photonbayes.priors.local:FittedLocalPrior",
    "patch": "photonbayes.priors.patch:FittedPatchPrior",
}


@dataclass(frozen=True)
class Answer:
    """What the model says of each pixel of a region."""

    rates: Gamma
    kept: np.ndarray | None = None
    """The stored value of each pixel that holds no data and keeps it, and NaN elsewhere. None if nowhere."""


@dataclass(frozen=True)
class ChannelModel:
    detector: Detector
    prior: FittedPrior

    @property
    def halo(self) -> Halo:
        return added(self.detector.halo, self.prior.halo)

    @property
    def cell(self) -> int:
        """Blocks whose edges in the plane lie on multiples of this cost the least."""
        return CELL if self.prior.smooths_steps else 16

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must be told about this fit, each in one plain line."""
        return ()

    def affine(self, frame: Shape, units: Units) -> tuple[Setting, Setting]:
        """`value = scale * rate + shift` for frames of this shape, as numbers or as maps of a frame."""
        self.detector.camera.check_frame(frame)
        return self.detector.affine(units=units)

    def summary(self) -> dict[str, Any]:
        """What was fitted, in plain JSON values."""
        prior = {"kind": self.prior.kind} | self.prior.summary()
        return {"detector": self.detector.summary(), "prior": prior, "notes": list(self.notes)}

    def state(self) -> dict[str, Any]:
        """The prior's kind, and flat dictionaries of arrays and JSON values, for `from_state`."""
        return {"kind": self.prior.kind, "detector": self.detector.state(), "prior": self.prior.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], version: int) -> ChannelModel:
        """Remake a model from a file of this format version."""
        prior = pkgutil.resolve_name(_PRIORS[state["kind"]]).from_state(state["prior"])
        return cls(Detector.from_state(state["detector"]), prior)

    def suits(self, parts: Sequence[Part]) -> str | None:
        """None if the model serves this data about as well as a fit of its own would, or else why not."""
        return None

    def answer(self, volume: Volume, region: Region, mask: np.ndarray | None, stage: Stage) -> Answer:
        return Answer(self.rates(volume, region, mask, stage))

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
