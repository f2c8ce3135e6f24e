"""The blind estimate of a detector's noise: its line and, if neighbours share it, its spectrum."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .line import Line, Scatter, fit_line
from .power import Power
from .rounding import unrounded
from .sample import Window, finite_values
from .spectrum import fit_cepstrum, in_tiles, shared_axes
from .tiles import Tiles, cut_tiles, small_tiles

_SIDE = 16
_FEWEST_TILES = 36


def estimate_noise(windows: Sequence[Window]) -> tuple[Line, np.ndarray | None]:
    """The line of the noise once it is white, and its cepstrum if it is not white already."""
    small = small_tiles(windows)
    scatter = Scatter.of(small) if len(small) else None
    if scatter is None or np.mean(scatter.variance) <= 1e-24 * np.mean(scatter.mean**2):
        return _noiseless(finite_values(windows)), None
    line = fit_line(scatter, small.flat)
    pixels = sum(window.values[0].size for window in windows)
    large = cut_tiles(windows, _SIDE, overlapping=pixels < 2**17)
    if len(large) >= _FEWEST_TILES and min(large.shape) >= 8:
        if line.dilution > 0.03:
            line = min(line, fit_line(Scatter.of(large), small.flat), key=lambda line: line.gain_error)
        line, cepstrum = _with_sharing(large, line, small.flat)
        if cepstrum is not None:
            return line, cepstrum
    return unrounded(line, scatter, finite_values(windows)), None


def _with_sharing(tiles: Tiles, line: Line, flat: np.ndarray) -> tuple[Line, np.ndarray | None]:
    power = Power.of(tiles, line)
    axes = shared_axes(tiles, power)
    if not any(axes):
        return line, None
    # The first line came from the finest detail, where sharing along both axes leaves little but rounding.
    for again in range(sum(axes)):
        cepstrum = fit_cepstrum(tiles, Power.of(tiles, line) if again else power, axes)
        line = fit_line(Scatter.of(tiles, in_tiles(cepstrum, tiles)), flat)
    return line, cepstrum


def _noiseless(values: np.ndarray) -> Line:
    """For values that show no noise: a sharp line if they are many, a vague one if too few to tell."""
    size = float(np.ptp(values) or abs(values[0]) or 1)
    gain = size / (1e4 if values.size >= 16 else 10)
    return Line(gain, float(values.min()) - size, gain)
