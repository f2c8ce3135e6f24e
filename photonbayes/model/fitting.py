"""The fit of one channel: its detector, its prior, and the test that decides whether to use them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..blocks import Block, Region, added
from ..detector import Camera, Detector, fit_detector
from ..detector.fit import binned
from ..detector.stages import Unclip, passed_through, total_halo
from ..errors import InputError
from ..priors.base import Effort, Prior
from ..priors.local import FittedLocalPrior, LocalPrior
from ..progress import Progress
from ..sampling import Part, choose_samples
from ..threads import parallel_map
from .channel import ChannelModel
from .trial import Trial

DISAGREEMENT = (0.72, 0.85)
"""Two halves of a stack differ by their noise, and share their bias. On simulated movies with honest
intervals, that difference is between these shares of the variance."""

CRUDE = 0.1
"""A blur or bins must win by this share of the variance, as they also smooth over real changes."""

_RUNGS = {"fitted": "a fit", "unfitted": "the network's starting weights", "blur": "a plain blur"}


def fit_channel(
    parts: Sequence[Part], camera: Camera | None, prior: Prior, effort: Effort, name: str, progress: Progress
) -> ChannelModel:
    progress(0)
    shape = max((part.shape for part in parts), key=math.prod)
    detector = fit_detector(parts, camera, causal=shape[0] > 1 and not prior.halo(shape)[0][1])
    progress(0.05)
    cores, blocks = _samples(parts, detector, prior, effort)
    if all(np.isnan(block.values[block.core]).all() for block in blocks):
        raise InputError(f"{name} has nothing to fit: every pixel that was looked at is NaN or masked.")

    def fitting(done: float) -> None:
        progress(0.05 + 0.9 * done)

    if not isinstance(prior, LocalPrior):
        model = ChannelModel(detector, prior.fit(blocks, effort, fitting), detector.notes)
    else:
        ladder = prior.ladder(blocks, effort, fitting)
        fitted, (number, core), widening = next(ladder), cores[len(cores) // 2], 1.0
        # Exact counts share no noise, so the pixels that the fit itself held out were test enough.
        # One yes or no cannot show the variance, so binary frames take the trial for that alone.
        binary = detector.camera.binary
        if (binary or not detector.exact) and (trial := Trial.of(parts[number], core, detector, fitted)):

            def in_bins() -> Iterator[tuple[Detector, FittedLocalPrior]]:
                safer = binned(parts, detector, trial.planes)
                rungs = prior.ladder(_samples(parts, safer, prior, effort)[1], effort, lambda _: fitting(1))
                return ((safer, each) for each in rungs)

            detector, fitted, widening = _tested(
                trial, detector, fitted, iter(()) if binary else ladder, in_bins
            )
        model = ChannelModel(detector, fitted, (*detector.notes, *_step_down(detector, fitted)), widening)
    progress(1.0)
    return model


def _samples(
    parts: Sequence[Part], detector: Detector, prior: Prior, effort: Effort
) -> tuple[list[tuple[int, Region]], list[Block]]:
    """Where the prior is fitted, and what it sees there."""
    shape = max((part.shape for part in parts), key=math.prod)
    stages = [*[Unclip()] * isinstance(prior, LocalPrior), *detector.cleaning, *detector.evening]
    halo = added(detector.halo, total_halo(stages, prior.halo(shape)))

    def read(core: tuple[int, Region]) -> list[Block]:
        part = parts[core[0]]
        stored = Block.read(part.volume, core[1], halo)
        return passed_through(stages, detector.for_volume(part.shape, part.mask).counts(stored))

    cores = choose_samples(parts, prior.sample_size(shape, effort), halo)
    return cores, [block for some in parallel_map(read, cores, 2**21) for block in some]


def _tested(
    trial: Trial,
    detector: Detector,
    fitted: FittedLocalPrior,
    ladder: Iterator[FittedLocalPrior],
    in_bins: Callable[[], Iterator[tuple[Detector, FittedLocalPrior]]],
) -> tuple[Detector, FittedLocalPrior, float]:
    """Step down where a safer model surely predicts the other half better, and match the intervals."""
    outcome = trial.run(detector, fitted)

    def candidates() -> Iterator[tuple[Detector, FittedLocalPrior]]:
        yield from ((first, each) for each in ladder)
        if fitted.rung != "fitted" and trial.axis < 2 and not first.camera.binary:
            yield from in_bins()

    first = detector
    for candidate in candidates():
        other, crude = trial.run(*candidate), candidate[0].bins > 1 or candidate[1].rung == "blur"
        if outcome.loses_to(other, trial.margin + CRUDE * crude):
            (detector, fitted), outcome = candidate, other
    if trial.axis >= 2:  # Rows differ by the specimen too much to show the noise alone.
        return detector, fitted, 1.0
    (low, high), found = DISAGREEMENT, outcome.disagreement
    return detector, fitted.surer(min(max(found / low, 0.3), 1)), min(max(found / high, 1), 4)


def _step_down(detector: Detector, fitted: FittedLocalPrior) -> tuple[str, ...]:
    if fitted.rung == "fitted" and detector.bins == 1:
        return ()
    used = _RUNGS[fitted.rung] + f" on bins of {detector.bins} x {detector.bins} pixels" * (detector.bins > 1)
    return (f"The fit lost its test on held-out data, so the maps come from a safer model: {used}.",)
