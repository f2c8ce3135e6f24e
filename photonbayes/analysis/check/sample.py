"""A region of a channel with the model's answers for it, which are the very ones that `infer` gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from ...bayes.gamma import Gamma
from ...blocks import Block, Excerpt, Halo, Region, added, whole_cells, within
from ...detector import Detector
from ...detector.spectrum import evaluate
from ...detector.stages import passed_through
from ...model.channel import Answer, ChannelModel, Moment
from ...sampling import Part

REACH: Halo = ((16, 16), (6, 6), (32, 32), (32, 32))
"""Of the widest blur that the result is held against."""
NUDGE = 0.02
"""In standard deviations of the noise: small enough for a straight response, and large enough for float32."""
CLEARANCE = 2
"""A pixel is scored only if it is expected so many standard deviations below saturation."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Its maps have the shape of the region, and are in counts."""

    counts: Block
    """As they were recorded, with as much around them as a blur needs."""
    clean: Block
    """Without what is no light, and NaN where they bring no photons."""
    scored: np.ndarray
    clipped: int
    """How many of the scored pixels are saturated."""
    mending: np.ndarray
    """How far the model moved each value that was clipped, offset or taken for a gap. NaN if left out."""
    probe: Block
    """Random numbers with the covariance of the noise."""
    dispersion: np.ndarray
    """Each pixel's noise variance over its mean, once that noise is white."""
    noisiness: np.ndarray
    """The same as it was recorded."""
    prior: Gamma
    posterior: Gamma
    response: np.ndarray
    """How the posterior mean follows the probe."""
    scale: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, model: ChannelModel, part: Part, region: Region) -> Sample:
        detector = model.detector.for_volume(part.shape, part.mask)
        cells = Block.read(
            part.volume, whole_cells(region, part.shape, model.cell(part.shape)), added(model.halo, REACH)
        )
        stored = replace(cells, core=within(region, cells.whole.region))
        counts = detector.counts(stored)
        (clean,) = passed_through(detector.cleaning, counts)
        copies = np.isnan(clean.values) & ~np.isnan(counts.values)
        dispersion = detector.dispersions(clean)
        probe = np.zeros_like(counts.values)
        if not counts.binary:
            probe[counts.core] = _probe(detector, clean, dispersion)
        if counts.saturated is not None:  # A nudge would make them other pixels altogether.
            probe[counts.saturated] = 0
        planes, repeated = np.moveaxis(probe, detector.axis, 0), np.moveaxis(copies, detector.axis, 0)
        for plane in range(1, len(planes)):
            np.copyto(planes[plane], planes[plane - 1], where=repeated[plane])
        scale, shift = detector.affine(stored.whole.region)
        nudged = np.where(probe, scale * (counts.values + NUDGE * np.float64(probe)) + shift, stored.values)

        def answer(values: np.ndarray, moment: Moment = "posterior") -> Answer:
            return model.answer(Excerpt(values, stored.origin, part.shape), region, part.mask, moment)

        prior, posterior = answer(stored.values, "prior").rates, answer(stored.values)
        scale, shift = map(np.asarray, detector.affine(region))
        kept = np.False_ if posterior.kept is None else ~np.isnan(posterior.kept)
        scored = ~np.isnan(clean.values[clean.core]) & ~kept
        if detector.camera.saturation is not None and not counts.binary:
            # By the prediction, since leaving out the pixels that did saturate would keep only low noise.
            reach = prior.mean + CLEARANCE * np.sqrt(prior.mean * dispersion + prior.variance)
            scored &= scale * reach + shift < detector.camera.saturation
        recorded = replace(detector, floor=None, fills=()).counts(stored).values[counts.core]
        mended = np.where(
            np.isnan(counts.values[counts.core]), posterior.rates.mean, clean.values[clean.core]
        )
        return cls(
            _near(counts),
            _near(clean),
            scored,
            0 if counts.saturated is None else int(np.sum(counts.saturated[counts.core] & scored)),
            np.where(kept, np.nan, mended - recorded),
            _near(replace(counts, values=probe)),
            dispersion,
            dispersion * (detector.whitening.summary()["pixel_variance"] if detector.whitening else 1),
            prior,
            posterior.rates,
            np.asarray(answer(nudged).rates.mean - posterior.rates.mean) / NUDGE,
            scale,
            shift,
        )

    @cached_property
    def seen(self) -> np.ndarray:
        return self.counts.values[self.counts.core].astype(np.float64)

    @cached_property
    def light(self) -> np.ndarray:
        return self.clean.values[self.clean.core].astype(np.float64)

    def in_input_units(self, rate: np.ndarray | float) -> np.ndarray:
        return self.scale * rate + self.shift


def _near(block: Block) -> Block:
    near = Block.read(block.values, block.core, REACH)
    return replace(near, values=near.values.copy(), origin=tuple(np.add(block.origin, near.origin).tolist()))


def _probe(detector: Detector, counts: Block, dispersion: np.ndarray) -> np.ndarray:
    values = counts.values[counts.core]
    rng = np.random.default_rng([part.start for part in counts.region])
    signs = rng.integers(2, size=values.shape).astype(np.float32) * 2 - 1
    lag = min(detector.lag, values.shape[detector.axis])
    signs = sum(np.roll(signs, step, detector.axis) for step in range(lag)) / lag**0.5
    if detector.whitening is not None:
        rows, columns = values.shape[2:]
        spectrum = evaluate(detector.whitening.cepstrum, (fft.fftfreq(rows)[:, None], fft.rfftfreq(columns)))
        signs = fft.irfft2(fft.rfft2(signs) * np.sqrt(spectrum), (rows, columns))
    return signs * np.sqrt(np.fmax(values, 0) * dispersion)
