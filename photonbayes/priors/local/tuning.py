"""Go on fitting a network on the user's own counts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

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
PROBE = 256
"""The runs on which the network is sounded before and after the fit."""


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
    binary: bool,
    progress: Progress,
) -> Network:
    """Raise the quasi-likelihood of `counts` [run, pixel], each predicted without itself, by Adam."""
    steps = schedule.pixels // (REPLICAS * TILES * kernels.TILE)
    if steps < 4:
        return network
    rng = np.random.default_rng(0)
    runs = draw_runs(rng, context, counts, steps * REPLICAS * TILES * kernels.RUNS)
    shape = (REPLICAS, steps, TILES)
    picks = np.concatenate([runs.reshape(*shape, -1), rng.integers(8, size=(*shape, 1))], axis=-1)
    targets = np.hstack([counts, np.zeros((len(counts), 1), np.float32)])
    probe = context.runs[runs[:PROBE]]
    mean, variance, _ = network.predict(context, 1, probe)
    # Counts teach little where their noise is large beside what the network does not know.
    signal = float(variance.sum(dtype=float) / (mean + variance).sum(dtype=float))
    done = np.arange(steps) / steps
    shares = np.minimum((done + 1 / steps) * 10, 1 - done)
    rates = schedule.rate * min((signal / 0.1) ** 0.5, 1.5) * shares
    # Adam's running square starts at zero, which this allows for.
    rates = (rates * np.sqrt(1 - 0.99 ** np.arange(1, steps + 1))).astype(np.float32)
    # One yes or no cannot show how rates scatter, so binary frames leave the variance alone.
    loss = np.array([1, 0 if binary else 0.5], np.float32)
    states = np.zeros((REPLICAS, 3, len(network.weights)), np.float32)
    states[:, 0] = network.weights
    data = context.pool, context.runs, targets, network.layout.taps, network.blocks, loss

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
    change = float(np.mean(np.log(tuned.predict(context, 1, probe)[1] / variance)))
    tuned.matrices(tuned.weights)[-1][1, 0] += max(np.log(LEAST_VARIANCE) - change, 0)  # The variance's bias.
    return tuned


def draw_runs(rng: np.random.Generator, context: Context, counts: np.ndarray, size: int) -> np.ndarray:
    """Runs in random order, the bright more often, since they hold most of the error.

    Brightness is read from the rows above and below: choosing by a run's own counts would bias the fit.
    """
    patches = np.hstack([context.read(SMALL_PATCHES, dy, np.array([2, 7, 12])) for dy in (-2, 2)])
    brightness = np.nansum(patches**2, axis=1, dtype=float)
    shares = ((brightness / (brightness.mean() + 1e-9)) ** 0.5 + 0.2) * ~np.isnan(counts).all(1)
    ends = np.cumsum(shares)
    return rng.permutation(np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size)))


@kernel
def _adam(state: np.ndarray, picks: np.ndarray, rates: np.ndarray, data: tuple[np.ndarray, ...]) -> None:
    weights, momentum, square = state[0], state[1], state[2]
    pool, runs, targets, taps, blocks, loss = data
    slope = np.empty_like(weights)
    for step in range(len(rates)):
        kernels.gradient(slope, pool, runs, targets, picks[step], taps, weights, blocks, loss)
        rate = rates[step]
        for i in range(len(weights)):
            momentum[i] += np.float32(0.1) * (slope[i] - momentum[i])
            square[i] += np.float32(0.01) * (slope[i] * slope[i] - square[i])
            weights[i] -= rate * momentum[i] / (np.sqrt(square[i]) + np.float32(1e-5))
