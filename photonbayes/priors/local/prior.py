"""The local prior's settings, and its fit to one channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...blocks import Block, Halo
from ...errors import InputError
from ...progress import Progress
from ..base import Effort
from .adjusting import fit_adjustment
from .context import Context, Piece, pieces
from .efforts import BUDGETS, UNRELATED_PLANES, Budget, along, shipped
from .fitted import FittedLocalPrior, polarities
from .layout import Layout
from .neighbours import related
from .network import Network
from .tuning import tune
from .update import Adjustment

MOST_BYTES = 360 * 2**20
"""The size up to which the maps of the sample may grow."""


@dataclass(frozen=True)
class LocalPrior:
    """A gamma prior for each pixel, computed from the patches around it and never from its own count.

    With `causal`, no frame draws on later ones, so that a movie can be denoised as it is recorded.
    """

    causal: bool = False

    def halo(self, shape: tuple[int, ...]) -> Halo:
        axes = tuple(axis for axis in (0, 1) if shape[axis] > 1)
        # The networks of all efforts reach equally far.
        return self._start(BUDGETS["fast", bool(axes)], axes, len(axes) == 2).layout.halo

    def sample_size(self, shape: tuple[int, ...], effort: Effort) -> int:
        return BUDGETS[effort, max(shape[:2]) > 1].sample

    def fit(self, samples: Sequence[Block], effort: Effort, progress: Progress) -> FittedLocalPrior:
        long = [axis for axis in (0, 1) if any(block.values.shape[axis] > 1 for block in samples)]
        axes = tuple(axis for axis in long if related(samples, axis))
        budget = UNRELATED_PLANES[effort] if long and not axes else BUDGETS[effort, bool(axes)]
        # If only one of two axes turns out to help, it keeps the shorter reach that the samples have.
        network = self._start(budget, axes, len(long) == 2)
        parts = _affordable(
            [p for b in samples for side in polarities(b) for p in pieces(side)], network.layout
        )
        counts = np.concatenate([part.in_runs(part.block.values) for part in parts])
        known = counts[~np.isnan(counts)]
        if not known.size:
            raise InputError("Every pixel that was sampled is NaN or masked, so there is nothing to fit.")
        context = Context.of(parts, network.layout)
        binary = any(block.binary for block in samples)
        scenes = 1 if axes else len({(id(part.block), *part.corner[:2]) for part in parts})
        schedule = budget.schedule(known.size if known.min() < known.max() else 0, scenes)
        network = tune(network, context, counts, schedule, binary, lambda done: progress(0.9 * done))
        level = max(float(known.mean(dtype=float)), 0)
        adjustment = Adjustment(
            level, float(known.var(dtype=float)) + level**2, 0.6 / known.size, budget.grain
        )
        if not binary:
            adjustment = fit_adjustment(adjustment, network, context, counts, budget.check)
        progress(1)
        return FittedLocalPrior(network, budget.passes, adjustment, known.size)

    def _start(self, budget: Budget, axes: tuple[int, ...], short: bool) -> Network:
        network = shipped(budget.weights)
        return along(network, axes, self.causal, short) if axes else network


def _affordable(parts: list[Piece], layout: Layout) -> list[Piece]:
    """As many of the pieces as there is memory for, chosen at random."""
    size = 4 * sum(Context.size(part, layout) for part in parts)
    chosen = np.random.default_rng(0).permutation(len(parts))[: len(parts) * MOST_BYTES // size]
    return [parts[index] for index in np.sort(chosen)]
