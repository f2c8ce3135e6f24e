"""Stages: what is done to a block of counts on its way to the prior, and undone on the way back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block, Halo

Infer = Callable[[Block], Gamma]
"""From a block of counts to the rates of its core."""
EXCESS = 0.6
"""In standard deviations: the mean overshoot of noise that is clipped, from a rate just below the ceiling."""


class Stage:
    """Unless it says otherwise, a stage changes the block and leaves the rates as they come."""

    def halo(self, inner: Halo) -> Halo:
        """How far the answer reaches, given how far that of the stages after it does."""
        return inner

    def passed_on(self, counts: Block) -> list[Block]:
        """What the stages after it get to see, for them to be fitted to."""
        return [counts]

    def infer(self, counts: Block, inner: Infer) -> Gamma:
        return inner(self.passed_on(counts)[0])


class Unclip(Stage):
    """A saturated pixel stands for more than it stores."""

    def passed_on(self, counts: Block) -> list[Block]:
        if counts.saturated is None:
            return [counts]
        return [
            replace(
                counts, values=counts.values + counts.saturated * (EXCESS * np.sqrt(np.abs(counts.values)))
            )
        ]


def total_halo(stages: Sequence[Stage], last: Halo) -> Halo:
    return reduce(lambda inner, stage: stage.halo(inner), reversed(stages), last)


def chained(stages: Sequence[Stage], last: Infer) -> Infer:
    return reduce(lambda inner, stage: partial(stage.infer, inner=inner), reversed(stages), last)


def passed_through(stages: Sequence[Stage], counts: Block) -> list[Block]:
    return reduce(
        lambda blocks, stage: [new for old in blocks for new in stage.passed_on(old)], stages, [counts]
    )
