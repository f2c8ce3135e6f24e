"""Fit the few numbers around the network: the grain, the tail and the balance of light."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...threads import parallel_map
from .context import RUN, Context
from .layout import PILOT
from .network import Network
from .update import FLAT, OUTLIER, USUAL_TAIL, Adjustment

RUNS_PER_JOB = 512
GRAIN_DOUBT = 0.01
"""How far the grain is expected to lie from its first guess."""


def fit_adjustment(
    start: Adjustment, network: Network, context: Context, counts: np.ndarray, pixels: int
) -> Adjustment:
    """Fit on about so many of the pixels in `counts` [run, pixel]."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(counts))[: pixels // RUN])
    jobs = np.array_split(context.runs[chosen], -(-len(chosen) // RUNS_PER_JOB))
    predicted = np.concatenate(parallel_map(lambda runs: network.predict(context, 1, runs), jobs), 1)
    seen = counts[chosen]
    fitted = _with_tail(_with_grain(start, predicted, seen), predicted, seen)

    def light(balance: float) -> np.ndarray:
        trial = replace(fitted, balance=balance)
        alpha, beta, _ = trial.posterior(*trial.prior(predicted), seen)
        return _run_sums(alpha / beta, seen)

    # The runs that were not predicted are stood in for by a guess, which the chosen ones then correct.
    photons = _run_sums(counts, counts)
    guess = _run_sums(context.read(PILOT, 0, np.arange(RUN)), counts)
    guess += (photons - guess) * np.minimum(np.maximum(photons, guess) / 50, 1)
    plain, share = light(0), len(chosen) / len(counts)
    excess = np.sum(plain - guess[chosen]) / share + np.sum(guess - photons)
    doubt = np.sum((plain - guess[chosen]) ** 2) * (1 - share) / share**2
    slope = np.sum(light(0.1) - plain) / 0.1 / share
    balance = -_significant(excess, doubt) / (slope + 1e-30)
    return replace(fitted, balance=float(np.clip(balance, -0.9, 1)))


def _run_sums(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.einsum("ij->i", np.where(np.isnan(counts), np.float32(0), values)).astype(float)


def _with_grain(start: Adjustment, predicted: np.ndarray, counts: np.ndarray) -> Adjustment:
    """Raise the grain by weighted least squares on the scatter that is left. It is never lowered."""
    mean, variance = start.prior(predicted)
    spread, square = mean + variance, (counts - mean) ** 2
    effect = mean / (1 + variance / (FLAT * mean)) / spread
    # Two photons are never an outlier, however dark it is. Spikes and missing pixels drop out here.
    usable = square < 16 * spread + 6
    excess, effect = ((square - counts - variance) / spread)[usable], effect[usable]
    precision = np.sum(effect * effect, dtype=float) / 2 + GRAIN_DOUBT**-2
    more = _significant(np.sum(excess * effect, dtype=float) / 2 / precision, 1 / precision)
    return replace(start, grain=start.grain + max(more, 0))


def _significant(estimate: float, variance: float) -> float:
    """As much of an estimate as stands out of its own scatter."""
    return float(estimate * max(1 - variance / (estimate**2 + 1e-30), 0))


def _with_tail(start: Adjustment, predicted: np.ndarray, counts: np.ndarray) -> Adjustment:
    """Expectation-maximisation, with one imagined spike that keeps the tail from vanishing."""
    mean, variance = start.prior(predicted)
    pixels = np.count_nonzero(~np.isnan(counts))
    far = (counts - mean) ** 2 > OUTLIER**2 * (mean + variance)
    mean, variance, counts = mean[far], variance[far], counts[far]
    fitted = replace(start, tail_weight=1e-4)
    for _ in range(8):
        share = fitted.posterior(mean, variance, counts)[2]
        spikes = float(share.sum()) + 1
        height = (float(np.sum(share * np.maximum(counts - mean, 0))) + USUAL_TAIL) / spikes
        fitted = replace(start, tail_weight=min(spikes / (pixels + 1e4), 0.2), tail_scale=max(height, 5))
    return fitted
