"""The check of one channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...api.fitting import Recipe
from ...blocks import Volume
from ...detector import Detector
from ...model.channel import ChannelModel
from ...progress import Meter, Progress
from ...sampling import Part
from . import findings
from .blur import REACH, Blur
from .findings import Finding, Verdict, worst
from .folds import Folds
from .noise import Noise
from .predictions import Predictions
from .remaining import Remaining
from .sample import Sample
from .truth import Truth

FEWEST_PIXELS = 1000
FEWEST_LIT = 100
"""Of the pixels that differ from the commonest value."""
_SAMPLE_PIXELS = 2**20, 2**21
_PICTURE = 256


@dataclass(frozen=True, eq=False, repr=False)
class ChannelCheck:
    """What was measured and found in one channel. What could not be measured is None."""

    name: str
    detector: Detector
    prior: str
    effort: str
    pixels: int
    """How many were scored."""
    total_pixels: int
    folds: int = 0
    """The number of held-out fits: 0 for a model that came fitted."""
    findings: tuple[Finding, ...] = ()
    noise: Noise | None = None
    predictions: Predictions | None = None
    error: Remaining | None = None
    truth: Truth | None = None
    pictures: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return worst(finding.verdict for finding in self.findings)

    def __repr__(self) -> str:
        return f"<ChannelCheck of {self.name}: {self.verdict}>"


def check_channel(
    name: str,
    parts: Sequence[Part],
    model: ChannelModel,
    recipe: Recipe,
    truths: Sequence[Volume],
    progress: Progress,
    *,
    refit: bool,
) -> ChannelCheck:
    """Check a model that `recipe` made. With `refit`, it was fitted to these very parts."""
    meter, detector, prior = Meter(1, progress), model.detector, recipe.chosen_prior
    shape = max((part.shape for part in parts), key=np.prod)
    size = int(np.clip(prior.sample_size(shape, recipe.effort), *_SAMPLE_PIXELS))
    needed = np.add(detector.halo, prior.halo(shape) if refit else model.prior.halo)
    halo = tuple((before, after) for before, after in np.maximum(needed, REACH).tolist())
    samples = Sample.read(parts, detector, size, halo)
    rates = [sample.rates(model.prior.posterior) for sample in samples]
    values = np.concatenate([sample.seen[sample.scored] for sample in samples])
    total = sum(int(np.prod(part.shape)) for part in parts)
    check = ChannelCheck(name, detector, model.prior.kind, recipe.effort, values.size, total)
    meter.advance(0.1)

    shortage, folds = _shortage(values), None
    if shortage is None:
        blocks = [sample.white for sample in samples]
        folds = Folds.fit(prior, blocks, recipe.effort, meter.part(0.6)) if refit else Folds([model.prior])
    if folds is None:
        text = shortage or "The valid pixels lie too close together to hold some of them out."
        check = replace(check, findings=(Finding("Data", "inconclusive", text),))
    else:
        check = _measured(replace(check, folds=len(folds.fits) * refit), parts, samples, folds)
    if truths:
        truth = Truth.of(truths, samples, rates, Blur(check.error.blur_sigma) if check.error else None)
        judged = () if folds is None else (findings.on_truth(truth),)
        check = replace(check, truth=truth, findings=check.findings + judged)
    shown = int(np.argmax([np.nan_to_num(sample.seen).std() for sample in samples]))
    pictures = _pictures(samples[shown], np.asarray(rates[shown].mean), np.asarray(rates[shown].std))
    progress(1.0)
    return replace(check, pictures=pictures)


def _shortage(values: np.ndarray) -> str | None:
    if values.size < FEWEST_PIXELS:
        return f"There are {values.size} valid pixel(s), and a check needs {FEWEST_PIXELS}."
    lit = values.size - np.unique(values, return_counts=True)[1].max()
    if lit < FEWEST_LIT:
        return f"The image is blank: {lit} pixel(s) differ from the rest, and a check needs {FEWEST_LIT}."
    return None


def _measured(
    check: ChannelCheck, parts: Sequence[Part], samples: list[Sample], folds: Folds
) -> ChannelCheck:
    detector = check.detector
    noise = Noise.of(parts, detector, samples)
    found = [findings.on_noise(noise, detector), findings.on_sharing(noise)]
    predictions = error = None
    if check.prior == "local":  # The patch prior predicts no single pixel.
        predictions = Predictions.of(samples, folds)
        found += [
            findings.on_predictions(predictions, noise, detector),
            findings.on_residuals(predictions, detector),
        ]
        found += findings.on_agreement(found, noise, detector)
    if not detector.camera.binary:  # One yes or no gives no unbiased estimate of a squared rate.
        error = Remaining.of(samples, folds, noise.doubt)
        found += [findings.on_intervals(error, detector, check.prior), findings.on_benefit(error)]
    return replace(check, findings=tuple(found), noise=noise, predictions=predictions, error=error)


def _pictures(sample: Sample, mean: np.ndarray, std: np.ndarray) -> dict[str, np.ndarray]:
    """The middle of the middle plane, in the input's units."""
    t, z, *middle = (length // 2 for length in mean.shape)
    view = (t, z, *(slice(max(at - _PICTURE // 2, 0), at + _PICTURE // 2) for at in middle))
    raw, result = sample.in_input_units(sample.seen), sample.in_input_units(mean)
    doubt = sample.in_input_units(mean + std) - result
    maps = {"raw": raw, "posterior mean": result, "standard deviation": doubt, "raw less mean": raw - result}
    return {title: values[view].astype(np.float32) for title, values in maps.items()}
