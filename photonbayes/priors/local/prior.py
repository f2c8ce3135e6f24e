"""The local prior's settings, and its fit to one channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...blocks import Block, Halo
from ...errors import InputError
from ...threads import parallel_map
from ..base import Effort, Progress
from .context import RUN, Context, pieces
from .efforts import BUDGETS, along, shipped
from .fitted import FittedLocalPrior, polarities
from .neighbours import related
from .network import Network
from .tuning import tune
from .update import Adjustment

MOST_BYTES = 400 * 2**20
"""The size up to which the maps of the sample may grow."""
RUNS_PER_JOB = 1024


@dataclass(frozen=True)
class LocalPrior:
    """A gamma prior for each pixel, computed from the patches around it and never from its own count.

    With `causal`, no frame draws on later ones, so that a movie can be denoised as it is recorded.
    """

    causal: bool = False

    def halo(self, shape: tuple[int, ...]) -> Halo:
        axes = tuple(axis for axis in (0, 1) if shape[axis] > 1)
        # If only one of two axes turns out to help, it keeps the shorter reach that the samples have.
        halos = [self._start(axes, effort, len(axes) == 2).layout.halo for effort in ("normal", "best")]
        return tuple((int(before), int(after)) for before, after in np.max(halos, axis=0))

    def sample_size(self, shape: tuple[int, ...], effort: Effort) -> int:
        return BUDGETS[effort, max(shape[:2]) > 1].sample

    def fit(self, samples: Sequence[Block], effort: Effort, progress: Progress) -> FittedLocalPrior:
        long = [axis for axis in (0, 1) if any(block.values.shape[axis] > 1 for block in samples)]
        axes = tuple(axis for axis in long if related(samples, axis))
        if self.causal and 0 not in long:  # One frame is all that there is so far.
            axes = (0, *axes)
        budget, network = (
            BUDGETS[effort, bool(axes)],
            self._start(axes, effort, max(len(long), len(axes)) == 2),
        )
        parts = [part for block in samples for side in polarities(block) for part in pieces(side)]
        size = sum(Context.size(part, network.layout) for part in parts) * 4
        if size > MOST_BYTES:
            chosen = np.random.default_rng(0).permutation(len(parts))[: len(parts) * MOST_BYTES // size]
            parts = [parts[index] for index in np.sort(chosen)]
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
            adjustment = _balanced(adjustment, network, context, counts, budget.check)
        progress(1)
        return FittedLocalPrior(network, budget.passes, adjustment, known.size)

    def _start(self, axes: tuple[int, ...], effort: Effort, short: bool) -> Network:
        network = shipped(BUDGETS[effort, bool(axes)].weights)
        return along(network, axes, self.causal, short) if axes else network


def _balanced(
    start: Adjustment, network: Network, context: Context, counts: np.ndarray, pixels: int
) -> Adjustment:
    """Fit the grain, the tail, and the balance at which the posterior means add up to the counts."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(counts))[: pixels // RUN])
    jobs = np.array_split(context.runs[chosen], -(-len(chosen) // RUNS_PER_JOB))
    predicted = np.concatenate(
        list(parallel_map(lambda runs: network.predict(context, 1, runs), jobs)), axis=1
    )
    seen = counts[chosen]
    fitted = start.with_grain(predicted, seen)
    fitted = fitted.with_tail(*fitted.prior(predicted), seen)

    def surplus(balance: float) -> np.ndarray:
        trial = replace(fitted, balance=balance)
        alpha, beta, _ = trial.posterior(*trial.prior(predicted), seen)
        return np.nansum(alpha / beta - seen, axis=1, dtype=float)

    excess = surplus(0)
    slope = (surplus(0.1) - excess).sum() / 0.1
    # Where only some runs were looked at, believe the excess as far as it stands out of their scatter.
    doubt = np.sum(excess**2) * (1 - len(chosen) / len(counts))
    believed = excess.sum() * max(1 - doubt / (excess.sum() ** 2 + 1e-30), 0)
    return replace(fitted, balance=float(np.clip(-believed / (slope + 1e-30), -0.9, 1)))
