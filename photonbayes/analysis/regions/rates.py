"""From the pixels of regions to the posterior of their mean rates."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...bayes.gamma import Gamma
from ...blocks import NO_HALO, Block, Volume, added
from ...detector import Detector, Units
from ...detector.stages import passed_through, total_halo
from ...priors.population import Population
from ...tiles import Tally, censored_pixels
from .footprint import Footprint, Regions

STRIP_PIXELS = 2**22
"""The most that is read at once, where a row is no longer than this."""


@dataclass(frozen=True)
class RegionRates:
    """Arrays of one shape. A region's mean value is `scale * rate + shift`, and `dark` without light."""

    alpha: np.ndarray
    beta: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    dark: np.ndarray
    pixels: np.ndarray
    """How many pixels were not missing. Where none, the rest is a placeholder."""
    saturated: np.ndarray
    unbounded: np.ndarray
    """Where the counts set no upper limit."""

    def __getitem__(self, index: Any) -> RegionRates:
        return RegionRates(*(values[index] for values in vars(self).values()))

    @classmethod
    def stack(cls, parts: list[RegionRates], axis: int) -> RegionRates:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.stack(np.broadcast_arrays(*values), axis) for values in fields))


def region_rates(
    volume: Volume,
    detector: Detector,
    regions: Regions,
    position: tuple[int, ...],
    frames: range,
    units: Units,
) -> RegionRates:
    """One channel's rates, by frame, plane and region. The frames must share their regions."""
    _, depth, height, width = volume.shape
    sums = np.zeros((8, len(frames), 1 if regions.deep else depth, len(regions.names)))
    step = max(STRIP_PIXELS // width, 1)
    stages = [*detector.patterns, *(detector.evening if detector.dispersion else [])]
    halo = added(detector.halo, total_halo(stages, NO_HALO))
    for z in range(depth):
        for top in range(0, height, step):
            rows = range(top, min(top + step, height))
            footprint = regions.footprint(position, frames.start, z, rows)
            if len(footprint.regions):
                region = tuple(
                    slice(part.start, part.stop) for part in (frames, range(z, z + 1), rows, range(width))
                )
                stored = Block.read(volume, region, halo)
                (counts,) = passed_through(detector.patterns, detector.counts(stored))
                plane = sums[:, :, 0 if regions.deep else z]
                plane[..., footprint.regions] += _add(counts, detector, footprint, units)
    return _posterior(sums, detector.camera.binary)


def _add(counts: Block, detector: Detector, footprint: Footprint, units: Units) -> np.ndarray:
    """A tally of counts weighted by their scale, then the sums of scale, shift, dark level and dispersion."""
    values = footprint.gather(counts.values[counts.core][:, 0])
    scale, shift = detector.affine(counts.region, units)
    dark = detector.camera.crop(*counts.region[2:]).offset if units == "input" else 0.0
    valid = ~np.isnan(values)
    pixels = footprint.add(valid)

    def weighted(setting: Any, factor: np.ndarray, plain_sum: np.ndarray | None = None) -> np.ndarray:
        if np.ndim(setting):
            return footprint.add(footprint.gather(setting) * factor)
        return setting * (footprint.add(factor) if plain_sum is None else plain_sum)

    values[~valid] = 0
    censored = bounds = np.zeros_like(pixels)
    if (flags := censored_pixels(counts)) is not None:
        flags = footprint.gather(flags[counts.core][:, 0]) & valid
        censored, bounds = footprint.add(flags), weighted(scale, values * flags)
        values[flags] = 0
    dispersion = 1 if detector.whitening is None else _dispersion(detector, footprint, counts.values.shape[3])
    if detector.dispersion is not None:  # Bright pixels hold more of a sum's variance.
        light, each = np.maximum(values, 0) + 1e-3, footprint.gather(detector.dispersions(counts)[:, 0])
        dispersion = dispersion * footprint.add(light * each) / footprint.add(light)
    settings = [weighted(setting, valid, pixels) for setting in (scale, shift, dark)]
    return np.stack(
        [weighted(scale, values), pixels - censored, censored, bounds, *settings, dispersion * pixels]
    )


@functools.lru_cache(maxsize=8)
def _dispersion(detector: Detector, footprint: Footprint, width: int) -> np.ndarray:
    """Variance over mean of each region's sum, where neighbours share noise."""
    return np.array([detector.sum_variance(mask) for mask in footprint.masks(width)])


def _posterior(sums: np.ndarray, binary: bool) -> RegionRates:
    """Jeffreys' prior, updated by each region's sum."""
    total, known, censored, bounds, *settings = sums
    pixels = known + censored
    scale, shift, dark, dispersion = np.divide(settings, pixels, out=np.ones_like(sums[4:]), where=pixels > 0)
    # A sum below the level of no photons is data too. It moves the answer, so that the mean stays unbiased.
    shift += np.minimum(total, 0) / np.maximum(known, 1)
    tally = Tally(np.maximum(total, 0) / scale / dispersion, known / dispersion, censored, bounds / scale)
    # With no known count the posterior would be improper. Count half a pixel as just below the ceiling.
    unknown = known == 0
    just_below = np.maximum(tally.ceiling - 1, 0) / 2
    tally = tally._replace(
        total=np.where(unknown, just_below, tally.total), pixels=np.where(unknown, 0.5, tally.pixels)
    )
    rates = Population.of(Gamma.jeffreys()).posterior(tally)
    # A saturated pixel can hide any amount of light, unless the region is flat, which cannot be known.
    saturated = np.zeros_like(censored) if binary else censored
    unbounded = (saturated > 0) | (unknown & (censored > 0))
    return RegionRates(
        rates.alpha, rates.beta, scale, shift, dark, pixels.astype(int), saturated.astype(int), unbounded
    )
