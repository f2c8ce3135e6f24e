"""The check of one channel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...blocks import Region, Volume, added
from ...detector import Detector
from ...model.channel import ChannelModel
from ...progress import Meter, Progress
from ...sampling import Part, choose_samples
from ...threads import parallel_map
from .findings import Finding, Verdict, judged, worst
from .noise import Noise
from .predictions import Predictions
from .remaining import Remaining
from .sample import REACH, Sample
from .truth import Truth

FEWEST_PIXELS = 1000
FEWEST_LIT = 100
"""Of the pixels that differ from the commonest value."""
_SAMPLE_PIXELS = 2**20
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
    findings: tuple[Finding, ...] = ()
    noise: Noise | None = None
    predictions: Predictions | None = None
    error: Remaining | None = None
    truth: Truth | None = None
    pictures: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        # The better the denoising, the less can its error be measured. That alone speaks against nothing.
        return worst(
            f.verdict for f in self.findings if (f.topic, f.verdict) != ("Intervals", "inconclusive")
        )

    def __repr__(self) -> str:
        return f"<ChannelCheck of {self.name}: {self.verdict}>"


def check_channel(
    name: str,
    parts: Sequence[Part],
    model: ChannelModel,
    effort: str,
    truths: Sequence[Volume],
    progress: Progress,
) -> ChannelCheck:
    places = choose_samples(parts, _SAMPLE_PIXELS, added(model.halo, REACH))
    meter = Meter(2 * len(places), progress)

    def answered(place: tuple[int, Region]) -> Sample:
        sample = Sample.of(model, parts[place[0]], place[1])
        meter.advance(1)
        return sample

    samples, detector = parallel_map(answered, places, 2**21), model.detector
    values = np.concatenate([sample.seen[sample.scored] for sample in samples])
    total = sum(math.prod(part.shape) for part in parts)
    check = ChannelCheck(name, detector, model.prior.kind, effort, values.size, total)
    if not (shortage := _shortage(values)):
        check = replace(check, noise=Noise.of(parts, detector, samples))
    if check.noise is not None and check.noise.ratio is not None:  # All else rests on the noise.
        # The patch prior predicts no single pixel, and where noise is shared no prediction is free of it.
        apart = check.prior == "local" and detector.whitening is None and detector.bins == 1
        # One yes or no gives no unbiased estimate of a squared rate.
        error = None if detector.camera.binary else Remaining.of(samples, check.noise.doubt)
        predictions = Predictions.of(samples, detector) if apart else None
        check = replace(check, predictions=predictions, error=error)
    if truths:
        true = [np.asarray(truths[number][region], np.float64) for number, region in places]
        check = replace(check, truth=Truth.of(true, samples, check.error.blur_sigma if check.error else ()))
    found = [Finding("Data", "inconclusive", shortage or "")]
    if check.noise is not None:
        found = judged(model, check.noise, check.predictions, check.error, check.truth)
    shown = max(samples, key=lambda sample: np.nan_to_num(sample.seen).std())
    progress(1.0)
    return replace(check, findings=tuple(found), pictures=_pictures(shown))


def _shortage(values: np.ndarray) -> str | None:
    if values.size < FEWEST_PIXELS:
        return f"There are {values.size} valid pixel(s), and a check needs {FEWEST_PIXELS}."
    lit = values.size - np.unique(values, return_counts=True)[1].max()
    if lit < FEWEST_LIT:
        return f"The image is blank: {lit} pixel(s) differ from the rest, and a check needs {FEWEST_LIT}."
    return None


def _pictures(sample: Sample) -> dict[str, np.ndarray]:
    """The middle of the middle plane, in the input's units."""
    mean, std = np.asarray(sample.posterior.mean), sample.posterior.std
    t, z, *middle = (length // 2 for length in mean.shape)
    view = (t, z, *(slice(max(at - _PICTURE // 2, 0), at + _PICTURE // 2) for at in middle))
    raw, result = sample.in_input_units(sample.seen), sample.in_input_units(mean)
    doubt = sample.scale * std
    maps = {"raw": raw, "posterior mean": result, "standard deviation": doubt, "raw less mean": raw - result}
    return {title: values[view].astype(np.float32) for title, values in maps.items()}
