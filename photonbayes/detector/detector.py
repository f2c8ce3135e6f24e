"""One channel's way from stored values to counts and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np

from ..blocks import Block, Halo, Region, shifted
from ..errors import InputError
from .camera import Camera, Setting
from .fill import RUN, filled
from .light import LIGHT_REACH, infer_keeping_light
from .sample import check_values, mask_part
from .shared import extra_halo, infer_whitened, whitened
from .whitening import Whitening

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma

Units = Literal["input", "photons"]
Provenance = Literal["counts", "estimated", "given", "calibrated"]

_PLAIN = ("source", "gain_error", "fill", "defects", "grain", "copies", "pedestal")


@dataclass(frozen=True, eq=False)
class Detector:
    """A camera as found in, or given for, one channel. The default takes values as counts."""

    camera: Camera = Camera()
    """If it is estimated, its gain includes any excess noise and its offset any read noise."""
    source: Provenance = "counts"
    gain_error: float | None = None
    """The standard error of an estimated gain."""
    whitening: Whitening | None = None
    fill: float | None = None
    """The value of the borders that registration left."""
    defects: np.ndarray | None = None
    """A map of the frame, True at pixels that are hot, dead or too noisy."""
    grain: float = 0.0
    """The share of the estimated noise variance that may be the scene's. It widens the posterior."""
    copies: float = 1.0
    """How many times over the image holds each photon of a given camera: about 4 for a demosaiced red."""
    pedestal: bool = False
    """Whether the zero lies so far below all values that the counts are mostly that distance."""
    mask: np.ndarray | None = None
    """The user's mask, with four axes that each have the volume's length or 1. True leaves a pixel out."""

    @property
    def halo(self) -> Halo:
        """What `counts` and `posterior` need around a region, on top of the prior's halo."""
        reach = np.full(2, 0 if self.fill is None else RUN - 1) + self.pedestal * LIGHT_REACH
        if self.whitening is not None:
            reach += extra_halo(self.whitening)
        return ((0, 0), (0, 0), *((int(pixels), int(pixels)) for pixels in reach))

    def with_mask(self, mask: np.ndarray | None) -> Self:
        """The same detector with another user's mask, which broadcasts against the axes T, Z, Y, X."""
        return replace(self, mask=None if mask is None else np.array(mask, bool, ndmin=4, copy=None))

    def for_volume(self, shape: tuple[int, ...], mask: np.ndarray | None = None) -> Self:
        """The detector for other data. Its defects apply only to frames of the shape they were found in."""
        self.camera.check_frame(shape[2:])
        masked = self.with_mask(mask)
        sizes = shape if masked.mask is None else masked.mask.shape
        if len(sizes) != 4 or any(size not in (1, length) for size, length in zip(sizes, shape, strict=True)):
            raise InputError(f"A mask of shape {sizes} does not fit frames of shape {shape[2:]}.")
        fits = self.defects is None or self.defects.shape == tuple(shape[2:])
        return masked if fits else replace(masked, defects=None)

    def counts(self, block: Block, *, whiten: bool = True) -> Block:
        """Counts, or values with white noise whose variance is their mean.

        The block keeps its shape and core, unless whitening halves it along Y and X (`whitening.stride`).
        Without `whiten`, shared noise stays as it is: that is for sums, together with `sum_variance`.
        """
        stored = block.values
        check_values(stored)
        outer = shifted(tuple(slice(0, length) for length in stored.shape), block.origin)
        values = _rescaled(stored, *self.affine(outer))
        if self.camera.binary and np.any((values < -0.01) | (values > 1.01)):
            raise InputError("The camera is binary, but the image has other values than its 0 and 1.")
        for left_out in self._left_out(stored, outer):
            np.copyto(values, np.nan, where=left_out)
        saturated = None
        if self.camera.saturation is not None and not self.camera.binary:
            saturated = (stored >= np.float64(self.camera.saturation)) & ~np.isnan(values)
            saturated = np.ascontiguousarray(saturated) if saturated.any() else None
        counts = replace(block, values=values, saturated=saturated, binary=self.camera.binary)
        return whitened(counts, self.whitening) if whiten and self.whitening is not None else counts

    def posterior(self, block: Block, infer: Callable[[Block], Gamma]) -> Gamma:
        """The rates of the core of a block of stored values, given a prior's `posterior` or `prior` method.

        The block must have been read with the sum of this detector's halo and the prior's.
        """

        def widened(counts: Block) -> Gamma:
            rates = infer(counts)
            if not self.grain:
                return rates
            # Variance over mean is 1 / beta, and the two shares add like independent errors.
            factor = 1 / np.sqrt(1 + (self.grain * rates.beta) ** 2)
            return replace(rates, alpha=rates.alpha * factor, beta=rates.beta * factor)

        def unshared(counts: Block) -> Gamma:
            whitening = self.whitening
            return widened(counts) if whitening is None else infer_whitened(counts, whitening, widened)

        counts = self.counts(block, whiten=False)
        return infer_keeping_light(counts, unshared) if self.pedestal else unshared(counts)

    def affine(self, region: Region = (slice(None),) * 4, units: Units = "input") -> tuple[Setting, Setting]:
        """Scale and shift such that `value = scale * rate + shift`: numbers, or maps of the region's Y, X."""
        if units not in get_args(Units):
            raise InputError(f"units must be 'input' or 'photons', not {units!r}.")
        if units == "photons" and self.source == "estimated":
            raise InputError(
                "Photon units need a known camera. An image alone shows how its noise grows with brightness, "
                "but cannot tell the offset from read noise, nor the gain from excess noise. Give the "
                "camera's settings, measure them with `photonbayes calibrate`, or keep the input's units."
            )
        gain, offset, excess = (
            value[region[-2:]] if isinstance(value, np.ndarray) else value
            for value in (self.camera.gain, self.camera.offset, self.camera.excess_noise)
        )
        scale, shift = self.copies * excess**2, -self._read_variance / excess**2
        return (scale, shift) if units == "photons" else (gain * scale, gain * shift + offset)

    def sum_variance(self, pixels: np.ndarray) -> float:
        """Variance over mean of the sum of unwhitened counts over a 2-D mask: 1 unless noise is shared."""
        return 1.0 if self.whitening is None else self.whitening.sum_variance(pixels)

    def summary(self) -> dict[str, Any]:
        """What was found, in plain JSON values, for the record of a run."""
        summary = {"source": self.source, **self.camera.summary(), "maps": bool(self.camera.shape)}
        del summary["calibrated"]
        if self.source == "estimated":
            summary |= {"gain_error": self.gain_error, "zero": self.camera.offset}
            summary |= dict.fromkeys(("offset", "read_noise", "excess_noise"))
        return summary | {
            "shared_noise": None if self.whitening is None else self.whitening.summary(),
            "copies": self.copies,
            "fill": self.fill,
            "defects": 0 if self.defects is None else int(self.defects.sum()),
        }

    def __str__(self) -> str:
        """The summary as one line."""
        found = self.summary()
        if self.source == "estimated":
            parts = ["estimated gain {gain:.4g} +- {gain_error:.2g}, zero {zero:.6g}"]
        elif self.source == "counts":
            plain = (found["gain"], found["offset"]) == (1, 0)
            parts = ["photon counts" if plain else "photon counts with gain {gain:.6g}, offset {offset:.6g}"]
        else:
            parts = ["{source} gain {gain:.4g}, offset {offset:.6g}, read noise {read_noise:.3g}"]
            parts += ["excess noise {excess_noise:.3g}"] * (found["excess_noise"] != 1)
        parts += ["medians of maps"] * found["maps"] + ["binary"] * found["binary"]
        parts += ["saturates at {saturation:.6g}"] * (found["saturation"] is not None)
        parts += ["borders filled with {fill:.6g}"] * (found["fill"] is not None)
        parts += ["{defects} defective pixels"] * bool(found["defects"])
        if shared := found["shared_noise"]:
            parts.append("shared noise (Y {correlation_y:.2f}, X {correlation_x:.2f})".format_map(shared))
        return ", ".join(parts).format_map(found)

    def state(self) -> dict[str, Any]:
        """A flat dictionary of arrays and JSON values for `from_state`. The user's mask is not part of it."""
        cepstrum = None if self.whitening is None else self.whitening.cepstrum
        own = {name: getattr(self, name) for name in _PLAIN}
        return {**self.camera.state(), **own, "cepstrum": cepstrum}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        camera = Camera(**{name: state[name] for name in Camera().state()})
        whitening = None if state["cepstrum"] is None else Whitening(np.asarray(state["cepstrum"]))
        return cls(camera, whitening=whitening, **{name: state[name] for name in _PLAIN})

    @cached_property
    def _read_variance(self) -> float:
        # One value for the whole sensor: a prior would take a shift that differs by pixel for texture.
        variance = np.square(self.camera.read_noise)
        usable = (
            ~self.defects if variance.ndim and self.defects is not None and not self.defects.all() else True
        )
        return float(np.mean(variance, where=usable))

    def _left_out(self, stored: np.ndarray, outer: Region) -> list[np.ndarray]:
        masks = [] if self.mask is None else [mask_part(self.mask, outer)]
        if self.defects is not None and self.defects[outer[2:]].shape == stored.shape[2:]:
            masks.append(self.defects[outer[2:]])
        return masks if self.fill is None else [*masks, filled(stored, self.fill)]


def _rescaled(stored: np.ndarray, scale: Setting, shift: Setting) -> np.ndarray:
    if np.shape(scale + shift) not in ((), stored.shape[2:]):
        raise InputError(
            "The camera's maps are smaller than the frames. Calibrate with the same sensor area."
        )
    if np.ndim(scale + shift) or (scale, shift) != (1, 0):
        stored = np.subtract(stored, shift, dtype=np.float64) / scale
    return np.array(stored, np.float32, order="C")
