"""The blind estimate of a detector's noise: its line and, if neighbours share it, its spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .line import Line, Scatter, fit_line
from .power import Power
from .rounding import unrounded
from .sample import Window, finite_values
from .spectrum import fit_cepstrum, in_tiles, shared_axes
from .squares import Tiles, cut_tiles, small_tiles

_SIDE = 16
_FEWEST_TILES = 36
_FAINT = 0.35
"""A variance, in squared grey levels, below which much of it is that of rounding."""


def estimate_noise(windows: Sequence[Window]) -> tuple[Line, np.ndarray | None]:
    """The line of the noise once it is white, and its cepstrum if it is not white already."""
    small, values = small_tiles(windows), finite_values(windows)
    scatter = Scatter.of(small) if len(small) else None
    if scatter is None or np.mean(scatter.variance) <= 1e-24 * np.mean(scatter.mean**2):
        return _noiseless(values), None
    line = fit_line(scatter, small.flat)
    whole = np.array_equal(values, np.rint(values))
    pixels = sum(window.values[0].size for window in windows)
    large = cut_tiles(windows, _SIDE, overlapping=pixels < 2**17)
    if len(large) >= _FEWEST_TILES and min(large.shape) >= 8:
        if line.dilution > 0.03:
            line = min(line, fit_line(Scatter.of(large), small.flat), key=lambda line: line.gain_error)
        shared = _with_sharing(large, line, small.flat)
        if shared is None and whole and large.paired:
            shared = _with_sharing_above_rounding(large, small.flat)
        if shared is not None:
            return shared
    return unrounded(line, scatter, values) if whole else line, None


def _with_sharing(tiles: Tiles, line: Line, flat: np.ndarray) -> tuple[Line, np.ndarray] | None:
    power = Power.of(tiles, line)
    axes = shared_axes(tiles, power)
    if not any(axes):
        return None
    # The first line came from the finest detail, where sharing along both axes leaves little but rounding.
    for again in range(sum(axes) + power.hollow):
        power = Power.of(tiles, line) if again else power
        # Unless pixels were made up, noise that is shared in the plane has levelled off by here.
        cepstrum = fit_cepstrum(
            tiles, replace(power, lowest=0.2) if all(axes) and not power.hollow else power, axes
        )
        line = fit_line(Scatter.of(tiles, in_tiles(cepstrum, tiles)), flat)
    return line, cepstrum


def _with_sharing_above_rounding(tiles: Tiles, flat: np.ndarray) -> tuple[Line, np.ndarray] | None:
    """Rounding whitens what it leaves of very faint noise, which hides the sharing in the other tiles."""
    loud = tiles.chosen(tiles.power[:, 1:].mean(1) > _FAINT)
    if not _FEWEST_TILES <= len(loud) < 0.8 * len(tiles):
        return None
    return _with_sharing(loud, fit_line(Scatter.of(loud), flat), flat)


def _noiseless(values: np.ndarray) -> Line:
    """For values that show no noise: a sharp line if they are many, a vague one if too few to tell."""
    size = float(np.ptp(values) or abs(values[0]) or 1)
    gain = size / (1e4 if values.size >= 16 else 10)
    return Line(gain, float(values.min()) - size, gain)
