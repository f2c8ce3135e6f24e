"""What detectors and software do to photons, as steps that wrap one another.

A fault is handed the true rates, a way to expose rates through all earlier steps, and a generator for its
settings. So it can act before the detector (dim the corners) as well as after it (scale them up again).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from ..detector import Camera
from .detectors import record, share, stored
from .structures import log_uniform, smooth_field

# Pixels of like truth that are pooled to find a curve's expectation. Fewer follow it better, with more noise.
POOL = 500

Operation = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Shot:
    """Stored values on their way from the detector to the file. The arrays are [plane, y, x]."""

    image: np.ndarray
    truth: np.ndarray
    valid: np.ndarray
    camera: Camera
    """Tells later steps where darkness lies, and about how large the noise is."""

    def noise(self, level: float) -> float:
        return float(np.sqrt(np.mean(self.camera.variance(max(level, float(self.camera.offset))))))

    def through(self, operation: Operation) -> Shot:
        """An affine operation commutes with the expectation, so the truth takes the same way."""
        return replace(self, image=operation(self.image), truth=operation(self.truth))

    def resampled(self, move: Operation) -> Shot:
        """A pixel holds data if all those that it is made of did."""
        moved = self.through(lambda values: move(values.astype(float)))
        return replace(moved, valid=np.abs(move(self.valid.astype(float)) - 1) < 1e-3)

    def only(self, kept: np.ndarray) -> Shot:
        return replace(self.through(lambda values: values * kept), valid=self.valid & kept)


@dataclass(frozen=True)
class Step:
    """What a fault works with."""

    rate: np.ndarray
    expose: Callable[[np.ndarray], Shot]
    rng: Generator
    """For settings, which are the same in every exposure."""
    chance: Generator
    """For noise."""

    def shot(self) -> Shot:
        return self.expose(self.rate)

    def relit(self, light: np.ndarray) -> Shot:
        """Expose with uneven light, and divide it out again."""
        shot = self.expose(self.rate * light)
        return shot.through(lambda values: shot.camera.offset + (values - shot.camera.offset) / light)

    def realigned(self, shifts: np.ndarray) -> Shot:
        """Expose with each plane displaced, and move it back."""

        def move(planes: np.ndarray, sign: int = 1, mode: str = "constant") -> np.ndarray:
            pairs = zip(planes, sign * shifts, strict=True)
            return np.array([ndimage.shift(plane, shift, order=1, mode=mode) for plane, shift in pairs])

        return self.expose(move(self.rate, -1, "mirror")).resampled(move)

    def radius(self) -> np.ndarray:
        """The distance from a point near the centre, which is about 1 at the middle of an edge."""
        y, x = (np.linspace(-1, 1, n) + self.rng.uniform(-0.1, 0.1) for n in self.rate.shape[1:])
        return np.hypot(y[:, None], x)

    def frames(self) -> np.ndarray:
        """A mask of a few frames, never the first."""
        count = len(self.rate)
        picked = self.rng.integers(1, count, 1 + int(count * self.rng.uniform(0, 0.2)))
        return np.isin(np.arange(count), picked)

    def run(self) -> np.ndarray:
        """A mask of all frames but the first few."""
        return np.arange(len(self.rate))[:, None, None] >= self.rng.uniform(0.03, 0.2) * len(self.rate)


# Detectors


def counts(rate: np.ndarray, rng: Generator, chance: Generator, camera: Camera | None = None) -> Shot:
    camera = camera or Camera()
    image = record(rate, camera, seed=chance, dtype=float)
    return Shot(image, camera.offset + camera.gain * rate, np.ones(rate.shape, bool), camera)


def dead_time(rate: np.ndarray, rng: Generator, chance: Generator) -> Shot:
    """A counter that sees at most one photon in each of a pixel's time slots."""
    slots = int(np.ceil(max(np.quantile(rate, 0.99), 1) * log_uniform(rng, 1.2, 8)))
    hit = -np.expm1(-rate / slots)
    return Shot(chance.binomial(slots, hit), slots * hit, np.ones(rate.shape, bool), Camera())


def _analogue(
    rate: np.ndarray,
    rng: Generator,
    chance: Generator,
    *,
    gain: tuple[float, float],
    read: tuple[float, float],
    excess: tuple[float, float] = (1, 1),
    scatter: float = 0,
) -> Shot:
    grey, noise = log_uniform(rng, *gain), log_uniform(rng, *read)
    # Under half a grey level of noise, rounding would move the expectation.
    noise = max(noise, 0.5 / grey)
    offset = round(8 * grey * noise + log_uniform(rng, 20, 1000))
    noises = noise * rng.lognormal(0, scatter * rng.uniform(0.4, 1), rate.shape[1:])
    return counts(rate, rng, chance, Camera(grey, offset, noises, rng.uniform(*excess)))


DETECTORS: dict[str, Callable[..., Shot]] = {
    "counts": counts,
    "dead_time": dead_time,
    "ccd": partial(_analogue, gain=(0.4, 16), read=(0.4, 4)),
    "scmos": partial(_analogue, gain=(0.9, 9), read=(0.6, 2), scatter=0.5),
    "emccd": partial(_analogue, gain=(8, 120), read=(0.05, 0.5), excess=(2**0.5, 2**0.5)),
    "pmt": partial(_analogue, gain=(15, 500), read=(0.02, 0.3), excess=(1.07, 1.3)),
}


# Between the specimen and the digitiser


def dark_frames(step: Step) -> Shot:
    return step.expose(step.rate * step.run())


def uneven_dwell(step: Step) -> Shot:
    """A resonant mirror's speed is the cosine of its phase, and a pixel is the mean over its dwell."""
    place = np.linspace(-1, 1, step.rate.shape[-1]) * step.rng.uniform(0.7, 0.96)
    return step.relit(1 / np.cos(np.arcsin(place)))


def _amplified(step: Step, pole: complex) -> Shot:
    """Each pulse rings out as Re(pole^n) along its line. Half of all scanners write both ways."""
    response = (pole ** np.arange(16)).real
    both_ways = step.rng.random() < 0.5

    def trail(values: np.ndarray) -> np.ndarray:
        back = both_ways & (np.arange(values.shape[1])[:, None] % 2 == 1)
        lines = np.pad(np.where(back, values[..., ::-1], values), [(0, 0), (0, 0), (16, 0)], "reflect")
        lines = signal.lfilter(response, response.sum(), lines)[..., 16:]
        return np.where(back, lines[..., ::-1], lines)

    return step.shot().through(trail)


def slow_amplifier(step: Step) -> Shot:
    return _amplified(step, step.rng.uniform(0.15, 0.65))


def ringing_amplifier(step: Step) -> Shot:
    return _amplified(step, step.rng.uniform(0.25, 0.55) * np.exp(1j * step.rng.uniform(1.5, 3)))


def _disturbed(step: Step, pattern: np.ndarray) -> Shot:
    """Add a pattern of mean 0 and variance 1, scaled to a part of the noise in the darkest place."""
    shot = step.shot()
    height = log_uniform(step.rng, 0.15, 0.8) * shot.noise(shot.truth.min())
    return replace(shot, image=shot.image + height * pattern)


def row_offsets(step: Step) -> Shot:
    return _disturbed(step, step.chance.standard_normal(step.rate[..., :1].shape))


def column_offsets(step: Step) -> Shot:
    return _disturbed(step, step.chance.standard_normal(step.rate[:, :1].shape))


def ripple(step: Step) -> Shot:
    """Pick-up of one frequency, which each frame meets at another phase."""
    y, x = np.indices(step.rate.shape[1:])
    cycles = y * step.rng.uniform(-0.5, 0.5) + x / log_uniform(step.rng, 2.5, 30)
    phase = step.chance.random((len(step.rate), 1, 1))
    return _disturbed(step, np.sqrt(2) * np.cos(2 * np.pi * (cycles + phase)))


# From the digitiser on


def digitised(step: Step) -> Shot:
    shot = step.shot()
    return replace(shot, image=stored(shot.image, None))


def saturated(step: Step) -> Shot:
    shot = step.shot()
    level = float(np.quantile(shot.truth, step.rng.uniform(0.93, 0.998)))
    full = int(np.ceil(level + step.rng.uniform(1, 2) * shot.noise(level)))
    image = stored(np.minimum(shot.image, float(full)), None)
    return replace(shot, image=image, valid=shot.valid & (shot.truth < full))


def clipped_at_zero(step: Step) -> Shot:
    """The black level is set so high that the darkest noise is cut off."""
    shot = step.shot()
    darkest = shot.truth.min()
    black = np.floor(max(shot.camera.offset, darkest - step.rng.uniform(0.5, 1.5) * shot.noise(darkest)))
    camera = replace(shot.camera, offset=shot.camera.offset - black)
    return Shot(stored(np.maximum(shot.image - black, 0), None), shot.truth - black, shot.valid, camera)


def _bytes(shot: Shot, black: float, power: float) -> Shot:
    white = shot.truth.max() + 4 * shot.noise(shot.truth.max()) + shot.camera.gain

    def curve(values: np.ndarray | float) -> np.ndarray:
        return 255 * np.clip((values - black) / (white - black), 0, 1) ** power

    image, truth = stored(curve(shot.image), np.uint8), shot.truth.ravel()
    # E curve(x) is not curve(E x). The gap is measured on pixels of like truth, as the intercept of a line
    # against their noise, whose mean is known to be 0. That leaves a few hundredths of the noise in it.
    gap, noise = image.ravel() - curve(truth), shot.image.ravel() - truth
    pools = np.array_split(np.argsort(truth, kind="stable"), max(truth.size // POOL, 1))
    gaps = [np.linalg.lstsq(np.vander(noise[pool], 2), gap[pool])[0][1] for pool in pools]
    expected = curve(shot.truth) + np.interp(shot.truth, [truth[pool].mean() for pool in pools], gaps)
    return Shot(image, expected, shot.valid, Camera(offset=float(curve(shot.camera.offset))))


def eight_bits(step: Step) -> Shot:
    shot = step.shot()
    return _bytes(shot, max(shot.truth.min() - 4 * shot.noise(shot.truth.min()), 0), 1)


def gamma_curve(step: Step) -> Shot:
    shot = step.shot()
    black = max(float(shot.camera.offset) - step.rng.uniform(1, 3) * shot.noise(0), 0)
    return _bytes(shot, black, step.rng.uniform(0.4, 0.75))


def demosaiced(step: Step) -> Shot:
    return step.shot().resampled(partial(share, sharing="demosaic"))


def flat_fielded(step: Step) -> Shot:
    return step.relit((1 + step.rng.uniform(0.15, 0.8) * step.radius() ** 2) ** -2)


def bleach_corrected(step: Step) -> Shot:
    return step.relit(np.exp(-np.linspace(0, step.rng.uniform(0.4, 2), len(step.rate)))[:, None, None])


def mosaic(step: Step) -> Shot:
    """Four tiles of different exposure, scaled to match."""
    y, x = (np.arange(n) // (n * step.rng.uniform(0.5, 0.7)) for n in step.rate.shape[1:])
    exposures = step.rng.permutation(np.geomspace(1, log_uniform(step.rng, 1.5, 5), 4))
    return step.relit(exposures[(2 * y[:, None] + x).astype(int)])


def background_subtracted(step: Step) -> Shot:
    """An uneven haze is taken off, as by a rolling ball, and its noise stays."""
    haze = np.exp(0.5 * np.tanh(smooth_field(step.rng, step.rate.shape[1:], 40)))
    shot = step.expose(step.rate + haze * step.rate.mean() * log_uniform(step.rng, 0.5, 6))
    floor = ndimage.gaussian_filter(ndimage.minimum_filter(shot.truth.mean(0), 25), 10)
    return replace(shot.through(lambda values: values - floor), camera=replace(shot.camera, offset=0))


def registered(step: Step) -> Shot:
    return step.realigned(step.rng.normal(0, log_uniform(step.rng, 0.4, 3), (len(step.rate), 2)))


def deskewed(step: Step) -> Shot:
    shear = step.rng.uniform(0.15, 0.45) * step.rate.shape[-1]
    return step.realigned(np.outer(np.linspace(-shear, shear, len(step.rate)), [0, 1]))


def rotated(step: Step) -> Shot:
    angle, order = step.rng.uniform(2, 45) * step.rng.choice([-1, 1]), step.rng.choice([1, 3])
    return step.shot().resampled(lambda a: ndimage.rotate(a, angle, (1, 2), reshape=False, order=order))


def enlarged(step: Step) -> Shot:
    """A corner of the scene, interpolated to the size of the whole."""
    zoom, order = step.rng.choice([2, step.rng.uniform(1.2, 3)]), step.rng.choice([0, 1, 3])
    size = np.array(step.rate.shape[1:])
    rows, columns = part = np.ceil(size / zoom).astype(int)
    grow = partial(ndimage.zoom, zoom=size / part, order=order, mode="reflect", grid_mode=True)
    return step.expose(step.rate[:, :rows, :columns]).resampled(lambda a: np.array([grow(p) for p in a]))


def running_mean(step: Step) -> Shot:
    return step.shot().resampled(partial(ndimage.uniform_filter1d, size=step.rng.integers(2, 6), axis=0))


def repeated_frames(step: Step) -> Shot:
    source = np.maximum.accumulate(np.arange(len(step.rate)) * ~step.frames())
    shot = step.shot()
    return replace(shot.through(lambda values: values[source]), valid=shot.valid[source])


def dropped_frames(step: Step) -> Shot:
    return step.shot().only(~step.frames()[:, None, None])


def empty_frames(step: Step) -> Shot:
    """The acquisition was stopped early."""
    return step.shot().only(step.run()[::-1])


def round_field(step: Step) -> Shot:
    return step.shot().only(step.radius() < step.rng.uniform(0.75, 1.15))


def blanked_background(step: Step) -> Shot:
    """All but the specimen was set to 0 on purpose, so there 0 is the right answer."""
    shot = step.shot()
    outline = ndimage.gaussian_filter(shot.truth.mean(0), log_uniform(step.rng, 3, 9))
    kept = outline >= np.quantile(outline, step.rng.uniform(0.25, 0.7))
    return replace(shot.only(kept), valid=shot.valid | ~kept)


def stray_zeros(step: Step) -> Shot:
    return step.shot().only(step.rng.random(step.rate.shape) > log_uniform(step.rng, 2e-4, 5e-3))


def bright_background(step: Step) -> Shot:
    """The specimen varies by a part of the background's noise, or by a few times as much."""
    level = log_uniform(step.rng, 300, 10_000)
    contrast = np.sqrt(level) * log_uniform(step.rng, 0.4, 3) / (step.rate.std() or 1)
    return step.expose(level + step.rate * min(contrast, level / (step.rate.mean() or 1)))
