"""One channel's way from stored values to counts and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from ..blocks import NO_HALO, Block, Halo, Region
from ..errors import InputError
from .camera import Camera, Setting

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma

Units = Literal["input", "photons"]


@dataclass(frozen=True, eq=False)
class Detector:
    """A camera as found in, or given for, one channel. The default takes values as counts."""

    camera: Camera = Camera()
    source: str = "counts"
    mask: np.ndarray | None = None
    """The user's mask, with four axes that each have the volume's length or 1. True leaves a pixel out."""

    @property
    def halo(self) -> Halo:
        """What `counts` and `posterior` need around a region, on top of the prior's halo."""
        return NO_HALO

    def with_mask(self, mask: np.ndarray | None) -> Self:
        """The same detector with another user's mask, which broadcasts against the axes T, Z, Y, X."""
        if mask is not None:
            mask = np.array(mask, bool, ndmin=4)
        return replace(self, mask=mask)

    def counts(self, block: Block) -> Block:
        """Counts, or values with white noise whose variance is their mean, with the same shape and core."""
        if block.values.dtype.kind == "f" and np.isinf(block.values).any():
            raise InputError("The image holds infinite values. Set them to NaN to leave them out.")
        outer = tuple(slice(o, o + n) for o, n in zip(block.origin, block.values.shape, strict=True))
        scale, shift = self.affine(outer)
        values = np.array((block.values - shift) / scale, np.float32, order="C")
        if self.mask is not None:
            part = tuple(s if n > 1 else slice(None) for s, n in zip(outer, self.mask.shape, strict=True))
            np.copyto(values, np.nan, where=self.mask[part])
        level = self.camera.saturation
        saturated = None if level is None else block.values >= level
        return replace(block, values=values, saturated=saturated, binary=self.camera.binary)

    def posterior(self, block: Block, infer: Callable[[Block], Gamma]) -> Gamma:
        """The rates of the core of a block of stored values, given a prior's `posterior` or `prior` method.

        The block must have been read with the sum of this detector's halo and the prior's.
        """
        return infer(self.counts(block))

    def affine(self, region: Region, units: Units = "input") -> tuple[Setting, Setting]:
        """Scale and shift such that `value = scale * rate + shift`: numbers, or maps of the region's Y, X."""
        camera = self.camera.crop(*region[-2:])
        excess = camera.excess_noise**2
        scale, shift = excess, -(camera.read_noise**2) / excess
        if units == "photons":
            return scale, shift
        return camera.gain * scale, camera.gain * shift + camera.offset

    def summary(self) -> dict[str, Any]:
        """What was found, in plain JSON values, for the record of a run."""
        return {"source": self.source, **self.camera.summary()}

    def state(self) -> dict[str, Any]:
        """A flat dictionary of arrays and JSON values for `from_state`. The user's mask is not part of it."""
        return {"source": self.source, **self.camera.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Camera(**{name: state[name] for name in Camera().state()}), state["source"])
