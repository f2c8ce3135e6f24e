"""Signs that an image is not as a detector recorded it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .sample import Window, standard
from .squares import cosine_basis
from .whitening import Whitening

COMPRESSED, DENOISED, ENLARGED = "compressed as a JPEG", "smoothed or denoised before", "enlarged"

_SIDE, _JPEG_SIDE, _SMALLEST = 256, 96, 64
"""So much of one plane is looked at. Narrower planes than the last show too little."""
_VANISHED = 2.0
"""So many times more coefficients vanish on a JPEG's grid than on others. Raw images have 1 to 1.8."""
_SMOOTH = (0.25, 0.6)
"""The most fine detail over coarse in the median tile, and in the upper quartile. White noise has 1."""
_BARE = 0.008
"""Below this in nine tiles of ten, no noise is left. Raw images of 2000 photons a pixel have over 0.012."""
_ERRATIC = (0.78, 0.62)
"""How far the log of the fine detail's power may spread among tiles of like brightness, without and with
shared noise as a second sign. A detector's noise makes 0.5."""
_ROUNDED = 0.2
"""Below this variance in grey levels, the fine detail is little but rounding, which makes 1/12."""
_RESAMPLED = 0.35
"""No amplifier makes neighbours along both axes correlate by more, and one interpolation makes it 0.3."""
_BLURRED, _FADING = 0.15, 0.22
"""The power of the finest detail over that of the next. A blur leaves 0.08, and other denoisers over 0.25."""
_TIED, _DOUBLED = 0.15, 0.4
"""Shares of pixels that equal their neighbour: a median makes 0.2 or more, and doubled pixels 0.5."""
_LATTICE = 60
"""The height of the line that enlarging leaves in a spectrum. Chance makes 10 to 40."""
_COSINES = cosine_basis(8).T


def processing(windows: Sequence[Window], whitening: Whitening | None) -> str | None:
    """What seems to have been done to the image, if anything. The windows hold its values as stored."""
    planes = max(windows, key=lambda window: window.values[0].size).values
    if min(planes.shape[1:]) < _SMALLEST:
        return None
    top, left = (max(length - _SIDE, 0) // 2 for length in planes.shape[1:])
    plane = planes[len(planes) // 2, top : top + _SIDE, left : left + _SIDE]
    levels = np.unique(plane[::4][~np.isnan(plane[::4])])
    if len(levels) < 3:
        return None
    plane = (plane - standard(plane)[0]) / np.diff(levels).min()
    if np.ptp(levels) < 256 * np.diff(levels).min() and _vanished(_roughest(plane)) > _VANISHED:
        return COMPRESSED
    if not _smoothed(plane, whitening):
        return None
    if _ties(plane) < _DOUBLED and all(map(_alternates, (plane, plane.T))):  # A colour camera's mosaic.
        return None
    return ENLARGED if min(map(_lattice, (plane, plane.T))) > _LATTICE else DENOISED


def _roughest(plane: np.ndarray) -> np.ndarray:
    """One of nine squares. A JPEG flattens what is dark or calm, and then shows no grid."""
    rows, columns = (np.linspace(0, max(length - _JPEG_SIDE, 0), 3, dtype=int) for length in plane.shape)
    squares = (plane[y : y + _JPEG_SIDE, x : x + _JPEG_SIDE] for y in rows for x in columns)
    return max(squares, key=lambda square: np.count_nonzero(np.abs(np.diff(square[::4], 2)) > 2))


def _vanished(plane: np.ndarray) -> float:
    """How many times more cosine coefficients vanish on one grid of 8 x 8 than on others, in grey levels."""
    sizes, cosines = plane.astype(np.float32), _COSINES[:, 1::2].astype(np.float32)
    for axis in (0, 1):
        sizes = sliding_window_view(sizes, 8, axis) @ cosines
    rows, columns = (length // 8 for length in sizes.shape[:2])
    sizes = np.abs(sizes[: 8 * rows, : 8 * columns]).reshape(rows, 8, columns, 8, -1)
    # Rounding to grey levels leaves less than half of one. In a flat square that says nothing.
    vanished = np.sum((sizes < 0.5) & (sizes[..., :1] > 1), (0, 2, 4)).ravel() + 30
    # Sixteen grids are alike in an image that was doubled, and fifteen share an axis with a JPEG's.
    return float(vanished.max() / np.sort(vanished)[-16])


def _smoothed(plane: np.ndarray, whitening: Whitening | None) -> bool:
    """Whether coarse detail outweighs the fine, and what is left of the fine is no detector's noise."""
    rows, columns = (length // 8 for length in plane.shape)
    tiles = plane[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(-1, 8, 8)
    tiles = tiles[np.ptp(tiles, axis=(1, 2)) > 0]
    if len(tiles) < 48:
        return False
    power = (_COSINES.T @ tiles[np.argsort(tiles.sum((1, 2)))] @ _COSINES) ** 2 + 1e-9
    fine, coarse = power[:, 4:, 4:].mean((1, 2)), power[:, 1:4, 1:4].reshape(-1, 9)[:, 1:].mean(1)
    grain = np.quantile(fine / coarse, [0.5, 0.75, 0.9])
    if np.any(grain[:2] > _SMOOTH):
        return False
    if grain[2] < _BARE or np.median(fine) < _ROUNDED:
        return True
    finest = np.median(power[:, 6:, 6:].mean((1, 2)) / power[:, 4:6, 4:6].mean((1, 2)))
    summary = {} if whitening is None else whitening.summary()
    shared = min(summary.get(f"correlation_{axis}", 0) for axis in "yx") > _RESAMPLED
    # A blur leaves even noise, which neighbours share. So does a median, which also makes many of them equal.
    if shared and (finest < _BLURRED or _ties(plane) > _TIED):
        return True
    # An adaptive denoiser leaves a little grain here and much there. A specimen's detail is uneven too, but
    # the optics make it fade.
    alike = np.log(fine[: len(fine) // 24 * 24]).reshape(-1, 24)
    spread = np.median(np.diff(np.quantile(alike, [0.1, 0.5], 1), axis=0))
    return bool(finest > _FADING and spread > _ERRATIC[shared])


def _ties(plane: np.ndarray) -> float:
    return float(np.mean(np.diff(plane) == 0))


def _alternates(plane: np.ndarray) -> bool:
    """Whether every second row surely bends more in every second column, as in a chequerboard too."""
    bends = np.nan_to_num(np.abs(np.diff(plane[::2], 2))).mean(0)
    pairs = bends[: len(bends) // 2 * 2].reshape(-1, 2)
    ratios = np.diff(np.log(pairs[pairs.any(1)] + 1e-9)).clip(-1.6, 1.6)
    return len(ratios) > 6 and abs(ratios.mean()) - 3 * ratios.std() / np.sqrt(len(ratios)) > np.log(1.1)


def _lattice(plane: np.ndarray) -> float:
    """The sharpest line in the spectrum of the steps along the rows, over what lies beside it.

    Enlarging makes one, since some pixels lie nearer to those of the source than others. No blur does.
    """
    heights = []
    for order in (1, 2):
        steps = np.nan_to_num(np.abs(np.diff(plane[::2], order)))
        around = sliding_window_view(steps, 7, 1).mean(2) + 0.01 * steps.mean() + 1e-300
        profile = np.sum(steps[:, 3:-3] / around, 0)
        power = np.abs(np.fft.rfft(profile - profile.mean(), 4 * len(profile))[len(profile) // 2 :]) ** 2
        near = power[max(power.argmax() - 48, 0) :][:97]
        heights.append(power.max() / (np.median(near) + 1e-9))
    return float(max(heights))
