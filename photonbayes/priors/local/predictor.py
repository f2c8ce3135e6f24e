"""The predictor: from a pixel's context to the mean and variance of its rate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...jit import kernel
from .context import Context
from .network import Network

FLAT = 0.1
"""The network's variance over mean at which a context is half way to flat."""
GRAIN_DOUBT = 0.01
"""How far the grain is expected to lie from its first guess."""
_EVENT = 8.0
"""At so many times the usual variance over mean, the context is half way to an event."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """A network, and the few numbers that are fitted around it."""

    network: Network
    passes: int
    """The flips and transposes over which it is averaged."""
    level: float
    """The mean rate of the data. With `scatter` it is the prior of a pixel that has no context."""
    scatter: float
    floor: float
    """The least prior mean: N dark pixels cannot show that the rate is below about 1/N."""
    grain: float
    """What is added to variance over mean where the network sees nothing but a flat background."""
    surety: float = 1.0
    """The factor on the variances that a test called for. It holds in quiet contexts, not at events."""
    usual: float = 1e9
    """The median of variance over mean, by which that is told."""

    def moments(self, context: Context) -> np.ndarray:
        """[(mean, variance), run, pixel], in each pixel's own unit."""
        return self.adjusted(self.network.predict(context, self.passes))

    def adjusted(self, predicted: np.ndarray) -> np.ndarray:
        moments = np.empty((2, *predicted.shape[1:]), np.float32)
        settings = np.array(
            [self.level, self.scatter, self.floor, self.grain, self.surety, _EVENT * self.usual], np.float32
        )
        _adjust(moments.reshape(2, -1), predicted.reshape(3, -1), settings)
        return moments

    def with_grain(self, predicted: np.ndarray, counts: np.ndarray) -> Predictor:
        """Raise the grain by weighted least squares on the scatter that is left. It is never lowered."""
        mean, variance = self.adjusted(predicted)
        spread, square = mean + variance, (counts - mean) ** 2
        effect = mean / (1 + variance / (FLAT * mean)) / spread
        # Two photons are never an outlier, however dark it is. Spikes and missing pixels drop out here.
        usable = square < 16 * spread + 6
        excess, effect = ((square - counts - variance) / spread)[usable], effect[usable]
        precision = np.sum(effect * effect, dtype=float) / 2 + GRAIN_DOUBT**-2
        more = np.sum(excess * effect, dtype=float) / 2 / precision
        # It is believed as far as it stands out of its own scatter.
        return (
            replace(self, grain=self.grain + float(more - 1 / (precision * more)))
            if more > precision**-0.5
            else self
        )


@kernel
def _adjust(out: np.ndarray, predicted: np.ndarray, settings: np.ndarray) -> None:
    level, scatter, floor, grain, surety, event = settings[:6]
    one = np.float32(1)
    for i in range(out.shape[1]):
        mean, variance = predicted[0, i], predicted[1, i]
        variance += grain * mean * mean / (mean + np.float32(1 / FLAT) * variance)
        variance *= one - (one - surety) / (one + (variance / (event * mean)) ** 2)
        alone = max(one - predicted[2, i] * np.float32(1 / 8), np.float32(0)) ** 2
        mean = (one - alone) * mean + alone * level + floor
        variance = (one - alone) * variance + alone * scatter + floor * floor
        # A gamma of very small shape has nearly all its mass at zero, which darkness alone cannot justify.
        out[0, i], out[1, i] = mean, min(variance, mean * mean * (np.float32(2) + np.float32(30) * mean))
