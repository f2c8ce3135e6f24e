"""What software writes where it has no data: borders, blanked backgrounds, dropped frames, stray zeros."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..blocks import Halo, in_plane
from .filters import box_mean
from .sample import Window, finite_values

RUN = 12
"""Pixels of the fill's value are blank where this many follow each other in a row or column."""
_REACH = 2
"""How far from such a run the same value is blank too, and other values may be mixed with it."""
_MOST_FILLS = 3
_SPECKS = 3e-4
"""Darkness has lone photons in it, and a fill has none. They may be this share of all pixels."""


@dataclass(frozen=True)
class Fill:
    value: float
    rim: int = 0
    """How many pixels beside a blank area were interpolated between it and the data."""
    stray: bool = False
    """Whether no data has this value, so that a single pixel of it is missing too."""
    seen: bool = True
    """Whether the sample had any. A fill of 0 is looked out for wherever data cannot be mistaken for it."""

    @property
    def halo(self) -> Halo:
        return in_plane(*[RUN - 1 + 2 * _REACH] * 2)

    def find(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Which pixels are blank, and which hold no data: those and more. None if no pixel has the value."""
        equal = values == self.value
        if not equal.any():
            return None
        runs = _runs(equal)
        if self.stray:  # Then any three pixels together are an area.
            blank = equal & _beside(runs | (equal & (box_mean(equal, 1) > 0.3)), _REACH)
            return blank, _beside(blank, self.rim) | equal
        blank = equal & _beside(runs, _REACH)
        # Data has this value too, by chance, but seldom in most of a pixel's surroundings.
        blank &= box_mean(equal, 1) > 0.5
        return blank, _beside(blank, self.rim) | runs


def find_fills(windows: Sequence[Window]) -> tuple[tuple[Fill, ...], list[Window]]:
    """The fills, and the windows without them.

    Darkness and faint noise make runs of one value too, but that value is then common beside them as well.
    """
    fills, given = [], windows
    for value in _common_in_runs(windows):
        if fill := _sharp(windows, value):
            fills.append(fill)
            windows = _without(windows, fill)
    if all(fill.value for fill in fills):
        fills.append(Fill(0.0, seen=False))
    for number, fill in enumerate(fills):
        # Where data comes close to the fill, a mixture of the two is only a darker pixel.
        fills[number] = replace(fill, rim=0)
        if strays := _strays(windows, fill.value):
            fills[number] = replace(fill, stray=True, seen=fill.seen or strays == "seen")
    seen = [fill for fill in fills if fill.seen]
    return tuple(fill for fill in fills if fill.seen or fill.stray), reduce(_without, seen, list(given))


def _without(windows: Sequence[Window], fill: Fill) -> list[Window]:
    return [w.without(found[1]) if (found := fill.find(w.values)) else w for w in windows]


def _runs(equal: np.ndarray) -> np.ndarray:
    result = np.zeros(equal.shape, bool)
    for axis in (-2, -1):
        line, marks = np.moveaxis(equal, axis, 0), np.moveaxis(result, axis, 0)
        count = max(len(line) - RUN + 1, 0)
        starts = line[:count].copy(order="K")
        for step in range(1, RUN):
            starts &= line[step : step + count]
        for step in range(RUN if starts.any() else 0):
            marks[step : step + count] |= starts
    return result


def _beside(inside: np.ndarray, reach: int, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    """The pixels inside, and those up to so many steps away along each axis."""
    for axis in axes * reach:
        old = np.moveaxis(inside, axis, 0)
        new = old.copy(order="K")
        new[1:] |= old[:-1]
        new[:-1] |= old[1:]
        inside = np.moveaxis(new, 0, axis)
    return inside


def _common_in_runs(windows: Sequence[Window]) -> list[float]:
    """Runs are looked for in stretches of every fifth row and column, and of the last."""
    found = [np.empty(0)]
    for planes in (each for window in windows for each in (window.values, window.values.swapaxes(1, 2))):
        lines = planes[:, [*range(0, planes.shape[1], 5), -1], : planes.shape[2] // RUN * RUN].reshape(
            -1, RUN
        )
        lines = lines[lines[:, 0] == lines[:, -1]]
        found.append(lines[(lines == lines[:, :1]).all(1), 0])
    values, number = np.unique(np.concatenate(found), return_counts=True)
    return values[np.argsort(-number, kind="stable")[:_MOST_FILLS]].tolist()


def _sharp(windows: Sequence[Window], value: float) -> Fill | None:
    """The fill of this value, if its runs end sharply and are far too many for chance."""
    rings: list[list[np.ndarray]] = [[np.empty(0)] for _ in range(_REACH + 2)]
    area = specks = 0
    for window in windows:
        inside, distance = _runs(window.values == value), np.abs(window.values - value)
        area += int(np.count_nonzero(inside))
        if inside.any():
            specks += int(np.sum((distance > 0) & (box_mean(distance == 0, 1) > 0.85)))
            if specks > _SPECKS * sum(window.values.size for window in windows) + 3:
                return None
        for step, ring in enumerate(rings if inside.any() else ()):
            # The last ring takes in the planes before and after, which are all that a blank plane has.
            wider = _beside(inside, 1, (-2, -1) if step <= _REACH else (0, 1, 2))
            ring.append(distance[wider & ~inside & ~np.isnan(distance)])
            inside = wider
    *near, far, last = map(np.concatenate, rings)
    # The first ring has other values by definition, or it would be part of the runs.
    beside = np.concatenate([near[1], far]) if len(far) else last
    share = (np.sum(beside == 0) + 1) / (len(beside) + 1)
    pixels = sum(window.values.size for window in windows)
    if share > 0.25 or area < 100 * RUN * pixels * share**RUN + 2 * RUN:
        return None
    least = 0.8 * np.quantile(far[far > 0], 0.01) if far.any() else 0
    return Fill(value, rim=sum(bool(np.sum((ring > 0) & (ring < least)) > 0.04 * len(ring)) for ring in near))


def _strays(windows: Sequence[Window], value: float) -> str | None:
    """Whether pixels of this value lie far below their surroundings ("seen"), or would if there were any."""
    far = some = 0
    for window in windows:
        planes = window.values[:4, :256, :256]
        equal = planes == value
        if equal.mean() > 0.1:
            return None
        if equal.any():
            others = np.where(equal, np.nan, planes - value)
            others /= np.nanmax(np.abs(others), initial=1e-300)
            mean, square = (box_mean(each, 2)[equal] for each in (others, others**2))
            far, some = far + np.sum(mean**2 > 20 * (square - mean**2)), some + equal.sum()
    if far > max(0.7 * some, 2):
        return "seen"
    values = finite_values([replace(w, values=w.values[:, ::5, ::5]) for w in windows])
    values = values[values != value]
    if len(values) < 256:
        return None
    lowest, low = np.quantile(values, [0.001, 0.1])
    apart = lowest < low and value < lowest - 2 * (low - lowest)
    return ("seen" if some else "possible") if apart else None
