"""Signs that an image is not as a detector recorded it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .sample import Window, standard
from .whitening import Whitening

_SMOOTH = 0.35
"""Below this power of the finest detail over that of coarser detail, next to no noise is left. Raw has 1."""
_RESAMPLED = 0.35
"""No amplifier makes neighbours along both axes correlate by more, and one interpolation makes it 0.3."""


def processing(windows: Sequence[Window], whitening: Whitening | None) -> str | None:
    """What seems to have been done to the image, if anything."""
    values = max(windows, key=lambda window: window.values[0].size).values[:2, :256, :256]
    if min(values.shape[1:]) < 64:
        return None
    centre, unit = standard(values)
    values = ((values - centre) / unit).astype(np.float32)
    bends = [np.nan_to_num(np.abs(np.diff(each, 2))).mean((0, 1)) for each in (values, values.swapaxes(1, 2))]
    if all(_period(each, 2) > 1.3 for each in bends):  # A colour camera's mosaic.
        return None
    if all(
        _period(np.nan_to_num(np.abs(np.diff(v))).mean((0, 1)), 8) > 1.04
        for v in (values, values.swapaxes(1, 2))
    ):
        return "compressed as a JPEG"
    shared = {} if whitening is None else whitening.summary()
    if (
        min(shared.get("correlation_y", 0), shared.get("correlation_x", 0)) > _RESAMPLED
        and whitening.stride == 1
    ):
        return "smoothed or denoised before"
    return "enlarged, smoothed or denoised before" if _graininess(values) < _SMOOTH else None


def _period(profile: np.ndarray, period: int) -> float:
    """How far one phase of a period surely stands above all others."""
    phases = profile[: len(profile) // period * period].reshape(-1, period)
    phases = phases[phases.all(1)]
    if len(phases) < 7:
        return 1.0
    second, first = np.argsort(np.log(phases).mean(0))[-2:]
    ratios = np.log(phases[:, first] / phases[:, second]).clip(-1.6, 1.6)
    return float(np.exp(ratios.mean() - 3 * ratios.std() / np.sqrt(len(ratios))))


def _graininess(values: np.ndarray) -> float:
    """In the grainiest tenth of all tiles."""
    coarse = np.diff(np.diff(values, axis=1), axis=2)
    fine = np.diff(np.diff(coarse, axis=1), axis=2)
    rows, columns = (length // 8 for length in fine.shape[1:])
    # These differences widen white noise 2 and 6 times. Roots keep a bright spot from deciding.
    below, above = (
        np.sqrt(np.abs(each[:, : 8 * rows, : 8 * columns])).reshape(-1, rows, 8, columns, 8).sum((2, 4))
        for each in (coarse / 2, fine / 6)
    )
    usable = (below > 0) & (above > 0)
    return float(np.quantile((above[usable] / below[usable]) ** 4, 0.9)) if usable.sum() >= 16 else 1.0
