"""A test of a fitted model that does not lean on its noise model.

A model that took noise for specimen predicts its own pixels well. It cannot predict pixels that it never saw
and that share no noise with those it did. So the even planes of a stack are denoised and held against the
odd ones, and the other way round. The rows of a line scan serve in the same way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..blocks import Block, Region, around
from ..detector import Detector
from ..detector.filters import box_mean
from ..detector.stages import Unclip, chained, passed_through
from ..priors.local import FittedLocalPrior
from ..sampling import Part
from ..tiles import Tiling
from .channel import ChannelModel

PLANES, SIDE, FRAME = 28, 80, 256
"""The most that is tested of a stack, and of a frame."""
_FEWEST = 4000


@dataclass(frozen=True)
class Outcome:
    """Maps of the tested pixels, in counts."""

    hidden: np.ndarray
    before: np.ndarray
    after: np.ndarray
    """The posterior means on either side, from the half that did not see what was hidden."""
    twin: np.ndarray
    """The posterior mean from the half that saw nothing else."""
    variance: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return ((self.before + self.after) / 2 - self.hidden) ** 2

    @property
    def steady(self) -> np.ndarray:
        """Weights that fall where the specimen differs between the sides. NaN where nothing is hidden."""
        change = box_mean((self.before - self.after) ** 2, 3) / (4 * box_mean(self.variance, 3) + 1e-30)
        return 1 / (1 + change**2) + 0 * self.hidden

    def loses_to(self, safer: Outcome, by: float) -> bool:
        """Whether its squared error is surely greater, by more than this share of the other's variance."""
        steady = safer.steady
        losses = Tiling.over(Block.read(steady), (8, 8)).sums(steady * (self.error - safer.error))[0]
        excess = losses.sum() - 2 * np.linalg.norm(losses - losses.mean())
        return not excess <= by * np.nansum(steady * safer.variance)

    @property
    def disagreement(self) -> float:
        """The squared difference of the two halves, as a share of the variance that they claim."""
        squares = ((self.before + self.after) / 2 - self.twin) ** 2 / (2 * self.variance)
        return float(np.nansum(self.steady * np.minimum(squares, 9)) / (np.nansum(self.steady) + 1e-30))


@dataclass(frozen=True)
class Trial:
    counts: Block
    """Without what is no light."""
    axis: int
    step: int
    """How far apart along the axis the noise is independent."""
    planes: tuple[int, int, int]
    """The prior's axis of planes, and how many a detector may draw on before and after."""

    @property
    def margin(self) -> float:
        """By how much a model must lose. Rows differ more than planes do, which favours a blur."""
        return 0.01 if self.axis < 2 else 0.15

    @classmethod
    def of(cls, part: Part, core: Region, detector: Detector, prior: FittedLocalPrior) -> Trial | None:
        """Around a core. None where no half of the data is known to be free of the other's noise."""
        axis, step = detector.axis, detector.lag + detector.repeats
        planes = (axis, min(prior.halo[axis][0], 4), min(prior.halo[axis][1], 4))
        sizes = [1, 1, FRAME, FRAME]
        if any(prior.halo[axis]) and part.shape[axis] >= 3 * step:
            side = SIDE * (PLANES / min(part.shape[axis] // step, PLANES)) ** 0.5
            sizes[axis], sizes[2:] = step * PLANES, [int(side)] * 2
        elif detector.whitening is not None and 1 in detector.whitening.cepstrum.shape:
            axis, step = 2 + detector.whitening.cepstrum.shape.index(1), 1
        elif detector.whitening is None and prior.likelihood.power < 0.4:  # Pulses may trail unnoticed.
            axis, step = 2, 1
        else:
            return None
        region = around(core, tuple(sizes), tuple(slice(0, length) for length in part.shape))
        counts = detector.for_volume(part.shape).counts(Block.read(part, region))
        (counts,) = passed_through([Unclip(), *detector.cleaning], counts)
        return cls(counts, axis, step, planes) if np.sum(~np.isnan(counts.values)) >= _FEWEST * step else None

    def run(self, model: ChannelModel) -> Outcome:
        stages = [*replace(model.detector, lag=1).evening, *filter(None, [model.template])]
        infer = chained(stages, model.prior.posterior)
        unit = np.eye(4, dtype=int)[self.axis]
        counts = self.counts.every(tuple(1 + (self.step - 1) * unit), (0, 0, 0, 0))
        moments = np.empty((2, *counts.values.shape), np.float32)
        for half in (0, 1):
            rates = infer(counts.every(tuple(1 + unit), tuple(half * unit)))
            np.moveaxis(moments, self.axis + 1, 1)[:, half::2] = np.moveaxis(
                np.stack([rates.mean, rates.variance]), self.axis + 1, 1
            )
        seen = counts.values

        def shifted(values: np.ndarray, by: int) -> np.ndarray:
            return values.take(np.arange(1 + by, values.shape[self.axis] - 1 + by), self.axis)

        hidden = shifted(seen, 0) + 0 * shifted(seen, -1) + 0 * shifted(seen, 1)
        before, after, twin = (shifted(moments[0], by) for by in (-1, 1, 0))
        return Outcome(hidden, before, after, twin, shifted(moments[1], 0))
