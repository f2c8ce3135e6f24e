"""The local prior once it is fitted: counts in, gammas out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ...bayes.gamma import Gamma
from ...blocks import Block, Halo, region_shape, within
from ...threads import parallel_map
from .context import Context, Piece, pieces
from .network import Network
from .update import Adjustment


@dataclass(frozen=True, eq=False)
class FittedLocalPrior:
    network: Network
    passes: int
    adjustment: Adjustment
    fitted_pixels: int

    kind: ClassVar[str] = "local"

    @property
    def halo(self) -> Halo:
        return self.network.layout.halo

    @property
    def smooths_steps(self) -> bool:
        return len(self.network.layout.sources) > 1

    def prior(self, counts: Block) -> Gamma:
        """Each pixel's main gamma, from its surroundings alone."""
        if counts.binary:
            return _rate_of_chance(*self._chance(counts))
        return Gamma.from_moments(*_assembled(counts, self._moments))

    def posterior(self, counts: Block) -> Gamma:
        if counts.binary:
            hits, misses = self._chance(counts)
            seen = counts.values[counts.core]
            return _rate_of_chance(hits + (seen == 1), misses + (seen == 0))
        return Gamma(*_assembled(counts, self._updated))

    def summary(self) -> dict[str, Any]:
        return {
            "fitted_pixels": self.fitted_pixels,
            "planes_before_and_after": {"T": list(self.halo[0]), "Z": list(self.halo[1])},
            "weights": len(self.network.weights),
            "passes": self.passes,
            **asdict(self.adjustment),
        }

    def state(self) -> dict[str, Any]:
        settings = {"passes": self.passes, "fitted_pixels": self.fitted_pixels}
        return {**self.network.state(), **settings, "adjustment": np.array(astuple(self.adjustment))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> FittedLocalPrior:
        adjustment = Adjustment(*map(float, state["adjustment"]))
        return cls(Network.from_state(state), int(state["passes"]), adjustment, int(state["fitted_pixels"]))

    def _moments(self, part: Piece) -> tuple[np.ndarray, np.ndarray]:
        return self.adjustment.prior(
            self.network.predict(Context.of([part], self.network.layout), self.passes)
        )

    def _updated(self, part: Piece) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._moments(part)
        counts = part.in_runs(part.block.values)
        alpha, beta, _ = self.adjustment.posterior(mean, variance, counts)
        saturated = part.block.saturated
        if saturated is not None and saturated[part.region].any():
            at = part.in_runs(saturated) == 1
            # A clipped context hides how high the rate goes, and so does a count far above the prediction.
            doubt = np.maximum(2 * _clipped_share(saturated, part, at) - 1, 0) * counts[at]
            doubt += np.maximum(counts[at] - mean[at] - 4 * np.sqrt(mean[at] + variance[at]), 0)
            censored = Gamma.from_moments(mean[at], variance[at] + doubt**2).update_at_least(counts[at])
            alpha[at], beta[at] = censored.alpha, censored.beta
        return alpha, beta

    def _chance(self, counts: Block) -> tuple[np.ndarray, np.ndarray]:
        """The beta prior of each pixel's chance of a photon.

        The network knows sparse counts. Hits are sparse at low flux and misses at high flux: it reads both.
        """
        (hit, hit_variance), (miss, miss_variance) = (
            _assembled(side, self._moments) for side in polarities(counts)
        )
        chance = np.clip(hit / (hit + miss), 1e-7, 1 - 1e-6)
        variance = (1 - chance) ** 2 * hit_variance + chance**2 * miss_variance
        trials = np.maximum(chance * (1 - chance) / variance, 1)
        return chance * trials, np.maximum((1 - chance) * trials, 1)


def polarities(counts: Block) -> list[Block]:
    return [counts, replace(counts, values=1 - counts.values)] if counts.binary else [counts]


def _rate_of_chance(hits: np.ndarray, misses: np.ndarray) -> Gamma:
    """The gamma with the moments of -log(1 - p), for p from Beta(hits, misses)."""
    low, high = misses.astype(float), hits + misses.astype(float)
    # Trigamma in a closed form that is right to 2 % from 0.5 up, and as a difference keeps its digits.
    variance = hits / (low * high) * (1 + (low + high) / (2 * low * high) + 0.14 / low**2)
    mean = np.maximum(special.psi(high) - special.psi(low), hits / high)
    return Gamma.from_moments(mean.astype(np.float32), variance.astype(np.float32))


def _clipped_share(saturated: np.ndarray, part: Piece, at: np.ndarray) -> np.ndarray:
    """The saturated share of the 5 x 5 pixels around those of a piece that are true in `at`."""
    t, z, y, x = part.corner
    top, left = min(y, 2), min(x, 2)
    around = np.zeros((part.height + 4, part.padded_width + 4), np.float32)
    known = saturated[t, z, y - top : y + part.height + 2, x - left : x + part.width + 2]
    around[2 - top :, 2 - left :][: known.shape[0], : known.shape[1]] = known
    shares = np.lib.stride_tricks.sliding_window_view(around, (5, 5))
    return shares[at.reshape(part.height, -1)].mean((1, 2))


def _assembled(counts: Block, compute: Callable[[Piece], tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Two maps of the core, computed piece by piece on the threads."""
    out = np.empty((2, *region_shape(counts.core)), np.float32)

    def fill(part: Piece) -> None:
        for target, runs in zip(out, compute(part), strict=True):
            target[within(part.region, counts.core)] = runs.reshape(part.height, -1)[:, : part.width]

    parallel_map(fill, pieces(counts))
    return out
