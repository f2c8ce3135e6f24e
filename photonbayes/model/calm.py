"""Taking the last grain out of the means.

The network's answer jitters a little from pixel to pixel, and more so where the noise is known only roughly.
Fine detail that is far fainter than the posterior's own error is mostly that jitter, and is shrunk.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block, Halo, added, in_plane
from ..detector.filters import local_mean
from ..detector.stages import Infer, Stage

JITTER = 0.04
"""The share of the posterior's variance that lies in the finest detail of its mean."""
_FINE, _AROUND = np.array([1.0, 4, 6, 4, 1]), np.ones(5)
_REACH = in_plane(*[len(_FINE) // 2 + len(_AROUND) // 2] * 2)


@dataclass(frozen=True)
class Calm(Stage):
    power: float
    """As in the likelihood. The network expects counts, and answers a long pulse with a ring around it."""

    def halo(self, inner: Halo) -> Halo:
        return added(inner, _REACH)

    def infer(self, counts: Block, inner: Infer) -> Gamma:
        wider, core = counts.widened(_REACH)
        rates = inner(wider)
        mean, doubt = np.asarray(rates.mean), np.asarray(1 / rates.beta)
        detail = mean - local_mean(mean, _FINE, _FINE)
        strength = local_mean(detail * detail, _AROUND, _AROUND)[core]
        mean, even, doubt = mean[core], local_mean(doubt, _FINE, _FINE)[core], doubt[core]
        # Variance over mean is evened too, except at a pixel that stands out alone.
        variance = mean * np.maximum(np.minimum(even, 2 * doubt), doubt - 2 * even)
        alike = self.power + (1 - self.power) * mean / (
            mean + 2
        )  # Many pulses add up to something like counts.
        shrunk = detail[core] / (1 + strength * alike**2 / (JITTER * variance))
        return Gamma.from_moments(mean - shrunk, np.float32(1 - 2 * JITTER) * variance)
