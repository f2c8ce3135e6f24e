"""The spectrum of noise that neighbours share: whether there is one, and a smooth curve for it.

A spectrum is kept as its cepstrum `c`: `log spectrum = Σ c[j, k] cos(2π j fy) cos(2π k fx)`, less its
value at zero frequency. Interpolation acts on rows and on columns, which is the first row and column of
`c`. The fit prefers such terms, and so continues the noise into the frequencies that the scene hides.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from .power import FINE, Power
from .squares import Tiles, cosine_basis

Frequencies = np.ndarray | tuple[np.ndarray, np.ndarray]

_LAGS = 7
_GRID = (np.arange(24) + 0.5) / 48
_DEEPEST = 0.02
"""Dips below this share of the peak are not followed closely, as whitening does not restore them."""


def evaluate(cepstrum: np.ndarray, frequencies: Frequencies) -> np.ndarray:
    """The spectrum at frequencies along Y and along X, which broadcast."""
    rows, columns = _cosines(cepstrum.shape, frequencies)
    return np.exp(np.sum(rows @ cepstrum * columns, -1) - cepstrum.sum())


def shared_axes(tiles: Tiles, power: Power) -> tuple[bool, bool]:
    """Whether neighbours along Y, and along X, share noise. Only the finest detail is heard."""
    if power.all_scene:
        return False, False
    if power.hollow:
        return True, True
    noise, error = power.noise()
    fine = (tiles.radius >= FINE) & _oblique(tiles)
    design = np.column_stack([np.ones(tiles.pixels), *(2 * np.cos(2 * np.pi * tiles.frequencies))])[fine]
    solver, error = np.linalg.pinv(design), error[fine].mean()
    target, scene = np.log(noise[fine]), np.log(power.busy / power.quiet)[fine]
    # For weak sharing these slopes are the correlations of next neighbours.
    along_y, along_x = np.abs(solver @ target)[1:]
    chance = 3 * error * np.linalg.norm(solver[1] - solver[2])
    # The scene's detail tilts both axes alike, and busy tiles more than quiet ones.
    tilt = max((solver @ scene)[1:].mean(), 0)
    ripple, scene_ripple = (np.std(curve - design @ (solver @ curve)) for curve in (target, scene))
    weaker, stronger = sorted((along_y, along_x))
    one_axis = stronger - weaker > max(0.02, chance, tilt / 2)
    least = (0.04 if one_axis and stronger > 0.15 else 0.08) + chance + 1.5 * tilt
    if weaker > least or ripple > 0.3 + 1.5 * error + scene_ripple:
        return True, True
    return bool(one_axis and along_y > along_x), bool(one_axis and along_x > along_y)


def in_tiles(cepstrum: np.ndarray, tiles: Tiles) -> np.ndarray:
    """The spectrum as the tiles show it, at each of their frequencies."""
    return _blurred(evaluate(cepstrum, (_GRID[:, None], _GRID)), tiles)


def fit_cepstrum(tiles: Tiles, power: Power, axes: tuple[bool, bool]) -> np.ndarray:
    """Penalised least squares on the logarithm of the power, by Gauss-Newton steps."""
    noise, error = power.noise()
    shape = tuple(_LAGS + 1 if shared else 1 for shared in axes)
    # With one axis, every frequency along it can be read far from zero along the other.
    seen = np.where(tiles.radius >= FINE, _oblique(tiles), all(axes) & (tiles.radius > 0))
    basis = np.einsum("yj,xk->jkyx", *_cosines(shape, (_GRID, _GRID))).reshape(-1, len(_GRID), len(_GRID))
    floor = _DEEPEST * np.quantile(noise[seen], 0.98)
    target, error = np.log(noise[seen] + floor), error[seen]
    # The prior: terms fade with their lag, and those that mix the axes are smaller.
    rows, columns = np.indices(shape).reshape(2, -1)
    spread = np.where(rows * columns, 0.2, 1) / np.maximum(np.hypot(rows, columns), 1e-2) ** 1.5
    penalty = np.diag(1 / np.maximum(np.std(target) * spread, 1e-4) ** 2)
    cepstrum = np.zeros(len(basis))
    cepstrum[0] = np.quantile(target, 0.9)
    for _ in range(8):
        changes = _blurred(np.exp(np.tensordot(cepstrum, basis, 1)) * basis, tiles)[:, seen]
        model = changes[0] + floor
        slopes, misfit = changes / (model * error), (target - np.log(model)) / error
        cepstrum += np.linalg.solve(slopes @ slopes.T + penalty, slopes @ misfit - penalty @ cepstrum)
    return cepstrum.reshape(shape)


def _oblique(tiles: Tiles) -> np.ndarray:
    """The frequencies that are free of stripes along rows or columns, which fill a line scan."""
    return tiles.frequencies.min(0) > 0.05


def _blurred(spectra: np.ndarray, tiles: Tiles) -> np.ndarray:
    """Spectra on the grid, mixed as a tile's edges mix frequencies. That lowers a peak by up to a quarter."""
    rows, columns = map(_leakage, tiles.shape)
    return (rows @ spectra @ columns.T).reshape(*spectra.shape[:-2], -1)


@cache
def _leakage(length: int) -> np.ndarray:
    shares = np.abs(cosine_basis(length) @ np.exp(2j * np.pi * np.outer(np.arange(length), _GRID))) ** 2
    return shares / shares.sum(1, keepdims=True)


def _cosines(shape: tuple[int, ...], frequencies: Frequencies) -> list[np.ndarray]:
    return [np.cos(2 * np.pi * f[..., None] * np.arange(n)) for f, n in zip(frequencies, shape, strict=True)]
