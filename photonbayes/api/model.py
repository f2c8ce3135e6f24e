"""What was learnt from the data: a detector and a prior for each channel."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..blocks import Halo
from ..detector import Units
from ..engine.masks import checked_mask
from ..engine.memory import snapshot
from ..engine.rates import Rates
from ..engine.readout import Readout
from ..engine.tiling import Shape, tile_shape
from ..errors import InputError
from ..io.stack import Stack
from ..model.channel import ChannelModel
from ..priors.base import Effort
from .containers import Container
from .posterior import Posterior

if TYPE_CHECKING:
    from .stream import Stream

BLOCK_PIXELS = 2**21
"""The size of a block's core."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The result of `fit`. It serves any data from the same microscope with as many channels."""

    channels: tuple[ChannelModel, ...]
    axes: str
    """The axes of the data that it was fitted to."""
    effort: Effort = "normal"

    def __repr__(self) -> str:
        kinds = ", ".join(channel.prior.kind for channel in self.channels)
        return f"<Model of {self.axes} data, {self.effort} effort, priors: {kinds}>"

    @property
    def halo(self) -> Halo:
        """How far a pixel's answer depends on the data before and after it along T, Z, Y and X."""
        reach = np.max([channel.halo for channel in self.channels], axis=0)
        return tuple((before, after) for before, after in reach.tolist())

    def tile(self, shape: Shape) -> Shape:
        """The shape of the blocks that a volume is cut into."""
        unit = max(channel.cell for channel in self.channels)
        return tile_shape(shape, self.halo, BLOCK_PIXELS, unit)

    def infer(
        self, image: Any, *, axes: str | None = None, mask: ArrayLike | None = None, units: Units = "input"
    ) -> Posterior:
        """The posterior of an image, without fitting again. The arguments are those of `photonbayes.infer`.

        A NumPy array without `axes` is taken to have those of the fitted data, if it has as many.
        """
        if axes is None and isinstance(image, np.ndarray) and 2 < image.ndim == len(self.axes):
            axes = self.axes
        stack = snapshot(image, axes)
        if stack.length("C") != len(self.channels):
            raise InputError(
                f"The model was fitted to {len(self.channels)} channel(s), but {stack.name} ({stack.axes} "
                f"{stack.shape}) has {stack.length('C')}. Name the channel axis C in axes, or fit again."
            )
        rates = Rates(self, stack, Readout.of(self, stack, units), checked_mask(mask, stack))
        view = Stack.of(stack, stack.axes, stack.metadata, name=stack.name, files=stack.files)
        return Posterior(units, rates, view, Container.of(image, rates))

    def stream(
        self, *, axes: str | None = None, mask: ArrayLike | None = None, units: Units = "input"
    ) -> Stream:
        """Start on a live movie. `axes` are those of one frame, by default the fitted ones without time."""
        from .stream import Stream

        return Stream(self, axes, mask, units)

    def summary(self) -> dict[str, Any]:
        """What was fitted, in plain JSON values."""
        channels = [
            {
                "detector": channel.detector.summary(),
                "prior": {"kind": channel.prior.kind} | channel.prior.summary(),
            }
            for channel in self.channels
        ]
        return {"axes": self.axes, "effort": self.effort, "channels": channels}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model under exactly this name, as a versioned NumPy archive without pickles."""
        from .archive import save_model

        save_model(self, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Read what `save` wrote."""
        from .archive import load_model

        return load_model(Path(path).expanduser())
