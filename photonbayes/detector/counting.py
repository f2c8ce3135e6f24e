"""Recognising photon counts, also where they were scaled or shifted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .camera import Camera
from .line import Scatter
from .poisson import dispersion_fits, histogram_fits, spectrum_fits
from .sample import Window, finite_values
from .squares import small_tiles

_MOST_COUNTS = 1e7
"""Float32 holds no larger counts, and large floats are all whole numbers."""
_MOST_SPIKES = 0.05
_USUAL_ZEROS = (0.0, 32768.0, -32768.0)
_SURE = np.log(1e7)
"""The log of the odds against chance from which levels on a comb are believed."""


def true_counts(windows: Sequence[Window], values: np.ndarray) -> Camera | None:
    """A camera of gain 1, if the values can be counts just as they are."""
    if not values.size:
        return Camera()
    if values.min() < 0 or values.max() > _MOST_COUNTS or np.any(values != np.rint(values)):
        return None
    if values.max() == 1 and _is_binary(windows):
        return Camera(binary=True)
    levels = np.unique(values[:: values.size // 512 + 1])
    if len(levels) > 2 and (len(levels) - 1) * np.log(_common_step(levels)) > _SURE:
        return None
    return Camera() if _are_counts(windows, textured=True) else None


def scaled_counts(windows: Sequence[Window], values: np.ndarray) -> Camera | None:
    """The camera that made counts into these values by a product and a sum, if there is one."""
    for gain, zero in _candidates(values):
        counts = [replace(window, values=np.rint((window.values - zero) / gain)) for window in windows]
        if round((values.max() - zero) / gain) == 1 and _is_binary(counts):
            return Camera(gain, zero, binary=True)
        if _are_counts(counts, textured=zero in _USUAL_ZEROS):
            return Camera(gain, zero)
    return None


def _are_counts(windows: Sequence[Window], *, textured: bool) -> bool:
    calmed = [_without_spikes(window) for window in windows]
    spikes = sum(np.sum(old.values > new.values) for old, new in zip(windows, calmed, strict=True))
    # Where many of the lit pixels are spikes, they are the pulses of a photomultiplier.
    if spikes > _MOST_SPIKES * sum(np.sum(window.values > 0) for window in windows) + 20:
        return False
    return _fit(windows, textured) or bool(spikes and _fit(calmed, textured=False))


def _fit(windows: Sequence[Window], textured: bool) -> bool:
    counts = finite_values(windows)
    if not histogram_fits(counts):
        return False
    tiles = small_tiles(windows)
    if len(tiles) * tiles.pixels < 32:  # Too few to tell noise from the scene.
        return True
    return spectrum_fits(tiles) and dispersion_fits(
        Scatter.of(tiles), reaches_zero=bool(np.any(counts == 1)), textured=textured
    )


def _without_spikes(window: Window) -> Window:
    """Lone bright pixels on a dark ground look like the photons of a high gain, so they are overwritten."""
    padded = np.pad(window.values, [(0, 0), (2, 2), (2, 2)], "reflect")
    around = np.minimum(
        np.maximum(padded[:, 1:-3, 2:-2], padded[:, 3:-1, 2:-2]),
        np.maximum(padded[:, 2:-2, 1:-3], padded[:, 2:-2, 3:-1]),
    )
    spikes = window.values > 10 + 3 * around
    return replace(window, values=np.where(spikes, np.minimum(padded[:, :-4, 4:], around + 3), window.values))


def _is_binary(windows: Sequence[Window]) -> bool:
    """Whether values of 0 and 1 are so often 1 that counts would surely have reached 2, and are random."""
    both = differ = 0
    for window in windows:
        left, right = window.values[..., :-1], window.values[..., 1:]
        both, differ = both + np.sum(left + right == 2), differ + np.sum(left + right == 1)
    # Two neighbours are both lit twice as often as one pixel has two photons.
    return both > 50 and differ > both / 3


def _candidates(values: np.ndarray) -> Iterator[tuple[float, float]]:
    """Gains and zeros that would make the values whole numbers."""
    levels, pixels = np.unique(values[:: values.size // 2**17 * 2 + 1], return_counts=True)
    # A few levels fit some comb by chance, unless each is hit many times.
    if len(levels) < 2 or (len(levels) < 7 and pixels.sum() < 32):
        return
    comb = _rounded_comb(levels, pixels) or _exact_comb(levels)
    if comb is None:
        return
    gain, start, slack = comb
    lowest = values.min()
    zeros = [
        z for z in _USUAL_ZEROS if z <= lowest and abs((start - z + gain / 2) % gain - gain / 2) <= slack
    ]
    # The lowest value is the zero only if it is common: read noise would make it a rare outlier.
    if lowest not in zeros and np.mean(values == lowest) > 0.002:
        zeros.append(float(lowest))
    yield from ((gain, zero) for zero in zeros if (gain, zero) != (1, 0) and lowest - zero < 3e4 * gain)


def _common_step(levels: np.ndarray) -> int:
    return int(np.gcd.reduce(np.diff(levels).astype(np.int64)))


def _exact_comb(levels: np.ndarray) -> tuple[float, float, float] | None:
    """The spacing of the levels, the first one, and how far off a level may be."""
    gaps = np.diff(levels)
    gain = gaps.min() if np.any(levels % 1) or np.abs(levels).max() > 2**53 else _common_step(levels)
    # Narrow gaps give the spacing well enough to count the teeth in wider ones.
    for widest in gaps.min() * 1.5 * 3.0 ** np.arange(8):
        narrow = gaps[gaps < widest]
        gain = narrow.sum() / np.rint(narrow / gain).sum()
    teeth = np.cumsum(np.rint(gaps / gain))
    gain = (levels[-1] - levels[0]) / teeth[-1]
    fits = teeth[-1] < 1e6 and np.abs(levels[1:] - levels[0] - gain * teeth).max() < 0.02 * gain
    return (float(gain), float(levels[0]), 0.05 * gain) if fits else None


def _rounded_comb(levels: np.ndarray, pixels: np.ndarray) -> tuple[float, float, float] | None:
    """The same for counts that were multiplied by a fraction and then rounded to whole numbers."""
    rare = np.flatnonzero(pixels < 8)
    common = levels[: rare[0] if len(rare) else None]
    gaps = np.diff(common)
    if len(common) < 6 or np.any(common % 1) or np.ptp(gaps) != 1:
        return None
    gain, start = np.polyfit(np.arange(len(common)), common, 1)
    fits = gain > 1.03 and np.abs(common - start - gain * np.arange(len(common))).max() < 0.7
    return (float(gain), float(start), 0.5) if fits else None
