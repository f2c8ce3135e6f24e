"""Go on fitting a network on the user's own counts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...blocks import Block
from ...jit import kernel
from ...progress import Progress
from ...threads import parallel_map
from . import kernels
from .context import Context
from .layout import SMALL_PATCHES
from .network import Network

REPLICAS = 4
"""Copies of the network step on their own and are averaged after each round. Their number is fixed, so
that the result does not depend on the threads."""
TILES = 8
ROUND = 40
PULL = 1.0
"""Over the whole fit, the weights are drawn back towards their start by about e to this power."""
LEAST_VARIANCE = 0.35
"""The fit may lower the typical variance to this share. Lower means that the noise was overestimated."""
DISPERSION = {True: 0.5, False: 0.02}
"""The weight of the variance in the loss, for exact counts and others. It is the small difference between the
scatter and the noise, so an error in the noise must not shape the whole network."""
DOUBT = {False: 0.5, True: 0.7}
"""For the same reason, so much of what the variance's own weights learn of other counts is taken back: more
where shared noise may be left, or where a trial on other planes will set the variance."""
MOST_MOVE = 0.6
"""Held-out pixels cannot tell whether a frame's fit has learnt shared noise. But a fit that moves the means
by more than this share of their variance has found more than the start can have missed."""
PROBE = 256
"""The runs that are held out, on which the network is sounded before and after the fit."""


@dataclass(frozen=True)
class Schedule:
    pixels: int
    """How many pixels are drawn in all."""
    rate: float
    """The peak learning rate."""


def tune(
    network: Network,
    context: Context,
    counts: np.ndarray,
    schedule: Schedule,
    like: Block,
    progress: Progress,
) -> Network | None:
    """Lower the `loss` of `counts` [run, pixel], each predicted without itself, by Adam.

    `like` is one of the blocks that they came from. The result is None if the fit lost its test on the runs
    that were held out.
    """
    steps = schedule.pixels // (REPLICAS * TILES * kernels.TILE)
    if steps < 4:
        return network
    rng = np.random.default_rng(0)
    shares = run_shares(context, counts)
    held = np.unique(_drawn(rng, shares, min(PROBE, len(counts) // 32 + 1)))
    shares[held] = 0
    runs = _drawn(rng, shares, steps * REPLICAS * TILES * kernels.RUNS)
    shape = (REPLICAS, steps, TILES)
    picks = np.concatenate([runs.reshape(*shape, -1), rng.integers(8, size=(*shape, 1))], axis=-1)
    targets = np.hstack([counts, np.zeros((len(counts), 1), np.float32)])
    probe = context.runs[held]
    mean, variance, _ = network.predict(context, 1, probe)
    # Counts teach little where their noise is large beside what the network does not know.
    signal = float(variance.sum(dtype=float) / (mean + variance).sum(dtype=float))
    done = np.arange(steps) / steps
    shares = np.minimum((done + 1 / steps) * 10, 1 - done)
    rates = schedule.rate * min((signal / 0.1) ** 0.5, 1.5) * shares
    # Adam's running square starts at zero, which this allows for.
    rates = (rates * np.sqrt(1 - 0.99 ** np.arange(1, steps + 1))).astype(np.float32)
    # One yes or no cannot show how rates scatter, so binary frames leave the variance alone.
    weighting = np.array([1, 0 if like.binary else DISPERSION[like.exact]], np.float32)
    states = np.zeros((REPLICAS, 3, len(network.weights)), np.float32)
    states[:, 0] = network.weights
    data = context.pool, context.runs, targets, network.layout.taps, network.blocks, weighting

    def advance(job: tuple[int, slice]) -> None:
        replica, part = job
        _adam(states[replica], picks[replica, part], rates[part], data)

    for first in range(0, steps, ROUND):
        parallel_map(advance, [(replica, slice(first, first + ROUND)) for replica in range(REPLICAS)])
        states[:] = states.mean(0)
        pull = np.expm1(-PULL * shares[first : first + ROUND].sum() / shares.sum())
        states[:, 0] += np.float32(pull) * (states[0, 0] - network.weights)
        progress(min((first + ROUND) / steps, 1))
    tuned = replace(network, weights=states[0, 0].copy())
    if not np.isfinite(tuned.weights).all():
        return None
    stacked = len(network.layout.sources) > 1
    if not like.exact:
        start, end = (each.matrices(each.weights)[-1][1] for each in (network, tuned))
        end += DOUBT[stacked or like.mixed] * (start - end)
    before, after = np.stack([mean, variance]), tuned.predict(context, 1, probe)[:2]
    worse = np.nansum(loss(after, before, counts[held], 0) - loss(before, before, counts[held], 0), 1)
    moved = np.nanmean(np.minimum((after[0] - mean) ** 2 / variance, 9) + 0 * counts[held])
    if not worse.sum() <= 3 * np.linalg.norm(worse - worse.mean()) or (
        like.mixed and not stacked and moved > MOST_MOVE
    ):
        return None
    change = float(np.mean(np.log(after[1] / variance)))
    return tuned.surer(np.exp(np.clip(change, np.log(LEAST_VARIANCE), np.inf if like.exact else 0) - change))


def loss(moments: np.ndarray, current: np.ndarray, counts: np.ndarray, dispersion: float) -> np.ndarray:
    """Each pixel's weighted squared errors: of its count, and with the weight `dispersion` of its square.

    `moments` are the prior's mean and variance. The weights come from the `current` ones and are held still,
    which makes the gradient the score of a quasi-likelihood. `kernels.gradient` is that gradient, but for
    outliers, which it leaves to the likelihood.
    """
    (mean, variance), spread = moments, current[0] + current[1]
    excess = (counts - current[0]) ** 2 - counts
    return ((mean - counts) ** 2 / spread + dispersion * ((variance - excess) / spread) ** 2) / 2


def run_shares(context: Context, counts: np.ndarray) -> np.ndarray:
    """How often to draw each run: the bright more often, since they hold most of the error.

    Brightness is read from the rows above and below: choosing by a run's own counts would bias the fit.
    """
    patches = np.hstack([context.read(SMALL_PATCHES, dy, np.array([2, 7, 12])) for dy in (-2, 2)])
    brightness = np.nansum(patches**2, axis=1, dtype=float)
    return ((brightness / (brightness.mean() + 1e-9)) ** 0.5 + 0.2) * ~np.isnan(counts).all(1)


def _drawn(rng: np.random.Generator, shares: np.ndarray, size: int) -> np.ndarray:
    ends = np.cumsum(shares)
    return rng.permutation(np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size)))


@kernel
def _adam(state: np.ndarray, picks: np.ndarray, rates: np.ndarray, data: tuple[np.ndarray, ...]) -> None:
    weights, momentum, square = state[0], state[1], state[2]
    pool, runs, targets, taps, blocks, weighting = data
    slope = np.empty_like(weights)
    for step in range(len(rates)):
        kernels.gradient(slope, pool, runs, targets, picks[step], taps, weights, blocks, weighting)
        rate = rates[step]
        for i in range(len(weights)):
            momentum[i] += np.float32(0.1) * (slope[i] - momentum[i])
            square[i] += np.float32(0.01) * (slope[i] * slope[i] - square[i])
            weights[i] -= rate * momentum[i] / (np.sqrt(square[i]) + np.float32(1e-5))
