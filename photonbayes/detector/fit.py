"""Finding one channel's detector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..blocks import Block, Volume
from ..errors import InputError
from .camera import Camera
from .clipping import find_floor, find_saturation
from .counting import scaled_counts, true_counts
from .detector import Detector
from .dispersion import Dispersion, fit_dispersion
from .fill import find_fills
from .history import processing
from .line import Scatter
from .noise import estimate_noise
from .patterns import find_patterns
from .repeats import without_repeats
from .sample import Window, finite_values, pairs, sample_windows, stack_axis
from .shared import find_lag
from .squares import darkest_spots, small_tiles
from .stages import passed_through
from .stuck import find_stuck
from .whitening import Whitening

BINS = 3
_PLANES = 4
"""How many planes on either side the parts of the noise model draw on."""


def fit_detector(
    volumes: Sequence[Volume],
    camera: Camera | None = None,
    mask: np.ndarray | None = None,
    *,
    causal: bool = False,
) -> Detector:
    """The detector of one channel. `mask` broadcasts against each volume, and True leaves a pixel out.

    Without a camera one is estimated. With one, only what it does not say is looked for, and with the plain
    `Camera()` nothing is. A `causal` detector draws on no later plane.
    """
    if camera is not None and not isinstance(camera, Camera):
        raise InputError(f"camera must be a Camera or None, not {camera!r}. `Camera.load` reads a file.")
    detector = Detector(camera or Camera(), "calibrated" if camera and camera.calibrated else "given")
    for shape in {tuple(volume.shape) for volume in volumes}:
        detector = detector.for_volume(shape, mask)
    if camera is not None and (camera == Camera() or camera.binary):
        return detector
    windows, axis = sample_windows(volumes, detector.mask), stack_axis(volumes)
    planes = (axis, _PLANES, 0 if causal else _PLANES)
    found = _examine(windows, detector if camera else None, planes)
    gain = float(np.median(found.affine()[0]))
    if not found.camera.binary and (stuck := find_stuck(volumes, gain, detector.mask)) is not None:
        windows = [window.without(stuck[window.region[2:]]) for window in windows]
        found = _examine(windows, detector if camera else None, planes)
        found = replace(found, defects=stuck if found.defects is None else stuck | found.defects)
    return replace(found, mask=detector.mask)


def _examine(windows: Sequence[Window], given: Detector | None, planes: tuple[int, int, int]) -> Detector:
    """What holds no data is set aside. Then each part of the noise is looked for in what the last left."""
    saturation = given.camera.saturation if given else None
    if saturation is None:
        saturation = find_saturation(finite_values(windows))
    if saturation is not None:
        windows = [window.without(window.values >= saturation) for window in windows]
    fills, filled = find_fills(windows)
    windows = without_repeats(filled)
    repeats = any(len(a.values) < len(b.values) for a, b in zip(windows, filled, strict=True))
    lag, values = find_lag(windows), finite_values(windows)
    base = replace(given or Detector(), fills=fills, axis=planes[0], repeats=repeats, lag=lag)
    near = pairs(windows, 1)
    camera = None if given else true_counts(near, values) or scaled_counts(near, values)
    found = camera and _counted(windows, replace(base, camera=camera, lag=1), planes)
    if not found:
        if floor := find_floor(windows, values):
            windows = [replace(w, values=np.where(w.values == floor[0], floor[1], w.values)) for w in windows]
            base = replace(base, floor=floor)
        patterns, windows = find_patterns(windows, planes) if values.size else ([], windows)
        found = (_completed if given else _estimated)(pairs(windows, lag), base)
        found = found if given else _dispersed(windows, found, planes)
        found = replace(found, history=processing(filled, found.whitening) if values.size else None)
        unit = float(np.median(found.affine()[0]))
        found = replace(found, patterns=tuple(replace(p, variance=p.variance / unit**2) for p in patterns))
    if saturation is not None and saturation > np.median(found.camera.offset):
        found = replace(found, camera=replace(found.camera, saturation=saturation))
    return found


def _counted(windows: Sequence[Window], found: Detector, planes: tuple[int, int, int]) -> Detector | None:
    """Values that look like counts are counts, unless their residuals say otherwise."""
    # Zeros are darkness wherever they were not seen to be something else.
    found = replace(found, fills=tuple(fill for fill in found.fills if fill.seen))
    if found.camera.binary:
        return found
    # Far above zero, a camera's grey levels can pass for counts, and bring their patterns along.
    if np.nanmin(windows[0].values, initial=np.inf) > 20 and find_patterns(windows[:6], planes)[0]:
        return None
    gain, _ = fit_dispersion(_white(windows, found), planes, counted=True)
    return found if gain == 1 else None


def _estimated(windows: Sequence[Window], base: Detector) -> Detector:
    values = finite_values(windows)
    line, cepstrum = estimate_noise(windows)
    # Where there is next to no noise, keep the counts within what float32 resolves.
    line = replace(line, gain=max(line.gain, float(values.max() - line.zero) / 1e7))
    whitening = None if cepstrum is None else Whitening(cepstrum)
    # No rate reaches below the zero, so it must lie under all that is dark. Too low costs far less.
    room = 2 * max(line.zero - darkest_spots(windows), 0)
    if whitening is not None and whitening.summary()["pixel_variance"] < 0.7:
        planes = ((window.values[None, :1] - line.zero) / line.gain for window in windows[:16])
        room = max(room, line.gain * max(map(whitening.undershoot, planes)))
    camera = Camera(line.gain, line.zero - room)
    return replace(base, camera=camera, source="estimated", gain_error=line.gain_error, whitening=whitening)


def _dispersed(windows: Sequence[Window], found: Detector, planes: tuple[int, int, int]) -> Detector:
    gain, dispersion = fit_dispersion(_white(windows, found), planes, counted=False)
    return replace(found, camera=replace(found.camera, gain=gain * found.camera.gain), dispersion=dispersion)


def binned(volumes: Sequence[Volume], detector: Detector, planes: tuple[int, int, int]) -> Detector:
    """The safer detector that takes bins of pixels in place of undoing the noise that they share."""
    known = [w.without(np.isnan(detector.counts(w.block(0)).values[:, 0])) for w in sample_windows(volumes)]
    found = replace(detector, whitening=None, dispersion=None, bins=BINS)
    gain, dispersion = fit_dispersion(_white(without_repeats(known), found), planes, counted=False)
    return replace(found, dispersion=(dispersion or Dispersion([0.0], [1.0], False, planes)).scaled(gain))


def _white(windows: Sequence[Window], found: Detector) -> list[Block]:
    plain = Detector(found.camera)
    return [b for w in windows for b in passed_through(found.evening, plain.counts(w.block(found.axis)))]


def _completed(windows: Sequence[Window], given: Detector) -> Detector:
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
