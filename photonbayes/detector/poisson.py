"""Whether whole numbers can be photon counts.

The scene's texture only ever adds to the variance of counts. So too little variance rules them out, and
too much does only if it grows with the mean as a gain would make it, rather than as texture would.
"""

from __future__ import annotations

import numpy as np

from .line import Scatter
from .squares import Tiles

_GROUPS = np.array([0.1, 0.3, 0.5, 0.7, 0.85, 0.95])
_TOLERANCE = 1.13
"""Dead time and afterpulses take real counters this far from a variance equal to the mean."""
_GRAIN = 0.15
"""The grain that a scene may have, as a share of its mean brightness."""
_MOST_GRAIN = 1.5
"""Beyond this variance over mean in the brightest parts, a photomultiplier is likelier than grain."""
_NO_LINE = 30
"""A misfit at which the variances are no camera's."""


def histogram_fits(counts: np.ndarray) -> bool:
    """False for a comb or a wall, which no mixture of Poisson distributions has.

    With `n[k]` pixels of `k` photons, every mixture has `k n[k]² <= (k + 1) n[k - 1] n[k + 1]`.
    """
    low = np.minimum(counts, 4096).astype(np.intp)
    n = np.bincount(low)[:-1].astype(np.float64)  # The highest value may be a ceiling.
    least, most = np.maximum(n - 4 * np.sqrt(n), 0), n + 4 * np.sqrt(n) + 10
    k = np.arange(1, len(n) - 1)
    return not np.any(k * least[1:-1] ** 2 > 1.4 * (k + 1) * most[:-2] * most[2:])


def spectrum_fits(tiles: Tiles) -> bool:
    """False if some frequency has less power than shot noise gives to all, as after any smoothing."""
    total = tiles.mean.sum()
    error = np.sqrt(2 * np.sum(tiles.mean * (tiles.mean + 0.1))) / total
    ratios = tiles.power.sum(0) / np.maximum(tiles.shares @ tiles.values.sum(0), 1e-9)
    return bool(np.cbrt(1.3 * ratios[1:].min()) > 1 - 5.5 * error / 3)


def dispersion_fits(scatter: Scatter, *, reaches_zero: bool, textured: bool) -> bool:
    """Whether the tiles' variances, in photons, are those of counts. `textured` allows a rough scene."""
    mean, ratio, error, detailed, uneven = _by_brightness(scatter)
    # The cube root of a variance is close to normal.
    shortfall = (1 - np.cbrt(ratio * _TOLERANCE)) / (error / 3)
    if max(shortfall.max(), shortfall.sum() / np.sqrt(len(ratio))) > 4.5:
        return False
    # Sharp structure has more coarse detail than fine. So has shared noise, but that is the same in
    # every tile, and does not leave the dark ones with exactly the variance of counts.
    exact_in_dark = len(ratio) > 2 and ratio[:2].max() < _TOLERANCE
    white_in_dark = ratio[0] < _TOLERANCE and not detailed[0]
    explained = detailed & (uneven | exact_in_dark | white_in_dark)
    mean, ratio, error = mean[~explained], ratio[~explained], error[~explained]
    if not np.any(np.cbrt(ratio / _TOLERANCE) > 1 + 4.5 * error / 3):
        return True
    if reaches_zero and _is_grain(mean, ratio, float(scatter.mean.mean())):
        return True
    if not textured:
        return False
    # A group with sharp edges, such as those of a filled border, follows neither law.
    sharp = detailed[~explained]
    scale = np.where(sharp & (np.sum(~sharp) >= 4), 0, 1 / (ratio * np.hypot(error, 0.08)))
    as_texture = _misfit(mean[:, None] * scale[:, None], (ratio - 1) * scale)
    as_camera = _misfit(np.column_stack([scale, scale / mean]), ratio * scale)
    if exact_in_dark and as_camera > _NO_LINE:
        return True
    # An evenly lit image fits both alike. It is given the benefit only if the excess is modest.
    return as_texture < as_camera + (4 if reaches_zero and ratio.min() < _MOST_GRAIN else -4)


def _is_grain(mean: np.ndarray, ratio: np.ndarray, overall: float) -> bool:
    """Whether the excess is no more than the grain that real scenes have, which shows with more photons."""
    brightest = ratio[-2:].min()
    slight = brightest < 1.25 and ratio.max() < 1.6
    allowed = 1 + _GRAIN**2 * overall * np.maximum(overall / mean, 1)
    # The brightest group may hold sharp structure as well.
    return bool(slight or (brightest < min(allowed[-1], _MOST_GRAIN) and np.all((ratio < allowed)[:-1])))


def _by_brightness(scatter: Scatter) -> tuple[np.ndarray, ...]:
    """Per group of tiles: mean, variance over mean, its relative error, and two signs of structure."""
    expected = np.maximum(scatter.level, 1e-9)
    weights = scatter.weights(expected, 1) * (expected + 0.3) ** 2
    order = np.argsort(expected)
    cuts = (
        np.rint(_GROUPS * len(order)).astype(int)
        if len(order) >= 64
        else [len(order) // 2] * (len(order) >= 8)
    )
    rows = []
    for group in np.split(order, cuts):
        share = weights[group] / weights[group].sum()
        mean, fine, coarse = (
            share @ values[group] for values in (expected, scatter.variance, scatter.coarse)
        )
        error = np.sqrt(2 / scatter.freedom * np.sum((share * expected[group]) ** 2)) / mean
        uneven = len(group) < 8 or np.std(np.log(scatter.variance[group] / expected[group] + 0.1)) > 0.7
        rows.append((mean, fine / mean, error, coarse > 2 * fine, uneven))
    return tuple(map(np.array, zip(*rows, strict=True)))


def _misfit(design: np.ndarray, target: np.ndarray) -> float:
    return float(np.sum((design @ np.linalg.lstsq(design, target)[0] - target) ** 2))
