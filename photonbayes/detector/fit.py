"""Finding one channel's detector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..blocks import Volume
from ..errors import InputError
from .camera import Camera
from .counting import scaled_counts, true_counts
from .detector import Detector
from .fill import filled, find_fill
from .line import Scatter
from .noise import estimate_noise
from .sample import Window, finite_values, sample_windows
from .saturation import find_saturation
from .stuck import find_stuck
from .tiles import darkest_spots, small_tiles
from .whitening import Whitening

_GRAIN_IN_FRAMES = 0.04
"""About this share of the noise that is found in a single frame of a real scene is the scene's own grain."""
_GRAIN_IN_STACKS = 0.005
"""Differences between planes are free of grain that stays, which leaves the error of the estimate."""


def fit_detector(
    volumes: Sequence[Volume], camera: Camera | None = None, mask: np.ndarray | None = None
) -> Detector:
    """The detector of one channel. `mask` broadcasts against each volume, and True leaves a pixel out.

    Without a camera one is estimated. With one, only saturation, defects, fill and shared noise are looked
    for, and with the plain `Camera()` nothing is.
    """
    if camera is not None and not isinstance(camera, Camera):
        raise InputError(f"camera must be a Camera or None, not {camera!r}. `Camera.load` reads a file.")
    detector = Detector(camera or Camera(), "calibrated" if camera and camera.calibrated else "given")
    for shape in {tuple(volume.shape) for volume in volumes}:
        detector = detector.for_volume(shape, mask)
    if camera is not None and (camera == Camera() or camera.binary):
        return detector
    windows = sample_windows(volumes, detector.mask)
    found = _examine(windows, detector if camera else None)
    stuck = (
        None
        if found.camera.binary
        else find_stuck(volumes, float(np.median(found.affine()[0])), detector.mask)
    )
    if stuck is not None:
        windows = [window.without(stuck[window.region[2:]]) for window in windows]
        found = _examine(windows, detector if camera else None)
        found = replace(found, defects=stuck if found.defects is None else stuck | found.defects)
    return replace(found, mask=detector.mask)


def _examine(windows: Sequence[Window], given: Detector | None) -> Detector:
    values = finite_values(windows)
    saturation = given.camera.saturation if given else None
    if saturation is None:
        saturation = find_saturation(values)
    if saturation is not None:
        windows = [window.without(window.values >= saturation) for window in windows]
        values = values[values < saturation]
    camera = None if given else true_counts(windows, values)
    if camera is not None:
        # Zeros at the edge are darkness as likely as fill, unless they come and go.
        fill = None if camera.binary else find_fill(windows, moving=True)
        return Detector(replace(camera, saturation=saturation), fill=fill)
    fill = find_fill(windows)
    unfilled = (
        windows if fill is None else [window.without(filled(window.values, fill)) for window in windows]
    )
    found = _complete(unfilled, given) if given else _estimate(unfilled)
    noiseless = found.source != "estimated" and not np.any(found.camera.read_noise)
    if noiseless and fill is not None and np.all(found.camera.offset <= fill):
        fill = find_fill(windows, moving=True)
    if saturation is not None and saturation > np.median(found.camera.offset):
        found = replace(found, camera=replace(found.camera, saturation=saturation))
    return replace(found, fill=fill)


def _estimate(windows: Sequence[Window]) -> Detector:
    values = finite_values(windows)
    camera = scaled_counts(windows, values)
    if camera is not None:
        return Detector(camera)
    line, cepstrum = estimate_noise(windows)
    # Where there is next to no noise, keep the counts within what float32 resolves.
    line = replace(line, gain=max(line.gain, float(values.max() - line.zero) / 1e7))
    whitening = None if cepstrum is None else Whitening(cepstrum)
    # No rate reaches below the zero, so it must lie under all that is dark. Too low costs far less.
    room = 2 * max(line.zero - darkest_spots(windows), 0)
    if whitening is not None and whitening.summary()["pixel_variance"] < 0.7:
        planes = ((window.values[None, :1] - line.zero) / line.gain for window in windows)
        room = max(room, line.gain * max(map(whitening.undershoot, planes)))
    paired = 2 * sum(len(window.values) > 1 for window in windows) > len(windows)
    grain = _GRAIN_IN_STACKS if paired else _GRAIN_IN_FRAMES
    camera = Camera(line.gain, line.zero - room)
    pedestal = bool(values.min() - camera.offset > 3 * (values.mean() - values.min()))
    return Detector(camera, "estimated", line.gain_error, whitening, grain=grain, pedestal=pedestal)


def _complete(windows: Sequence[Window], given: Detector) -> Detector:
    """Add what a given camera does not say: shared noise, and which pixels are too noisy to use."""
    counts = []
    for window in windows:
        scale, shift = given.affine(window.region)
        counts.append(replace(window, values=(window.values - shift) / scale))
    tiles = small_tiles(counts)
    if not len(tiles):
        return given
    camera, scatter = given.camera, Scatter.of(tiles)
    if np.ndim(camera.read_noise):
        extra = (camera.read_noise**2 - np.median(camera.read_noise**2)) / camera.excess_noise**4
        noisy = np.asarray(extra > 3 * max(np.median(scatter.mean), 0.1))
        given = replace(given, defects=noisy if noisy.any() else None)
    # Sharing takes noise from the finest detail. If that has all it should, there is none.
    weights = scatter.weights(np.maximum(scatter.mean, 0), 1)
    if weights @ scatter.variance > 0.96 * weights @ scatter.mean:
        return given
    line, cepstrum = estimate_noise(counts)
    if cepstrum is None:
        return given
    # Mixing pixels leaves the noise of a large sum as it was. Making new ones, as demosaicing does, adds.
    level = np.maximum(scatter.mean.mean(), 1e-3)
    copies = max(float(line.variance(level) / level), 1.0)
    return replace(given, whitening=Whitening(cepstrum), copies=copies)
