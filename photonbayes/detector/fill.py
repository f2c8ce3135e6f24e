"""Borders of one constant value, as registration leaves them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .sample import Window

RUN = 8
"""Pixels of the fill's value count as fill where this many follow each other in a row or column."""


def filled(values: np.ndarray, fill: float) -> np.ndarray:
    """Which pixels are fill. The answer depends on the `RUN - 1` pixels on each side."""
    equal = values == fill
    result = np.zeros(equal.shape, bool)
    for axis in (-2, -1) if equal.any() else ():
        line, marks = np.moveaxis(equal, axis, 0), np.moveaxis(result, axis, 0)
        count = max(len(line) - RUN + 1, 0)
        starts = line[:count].copy(order="K")
        for step in range(1, RUN):
            starts &= line[step : step + count]
        for step in range(RUN):
            marks[step : step + count] |= starts
    return result


def find_fill(windows: Sequence[Window], *, moving: bool = False) -> float | None:
    """A value that lines the edges of frames and ends sharply, unlike a background that is merely dark.

    With `moving`, it must also line an edge in one plane and be absent from it in another.
    """
    windows = [window for window in windows if min(window.values.shape[1:]) >= 2 * RUN]
    votes: Counter[float] = Counter()
    for edge in (edge for window in windows for side in _edges(window) for edge in side):
        for end in {edge[0], edge[-1]}:
            if np.mean(edge == end) >= 0.4:
                votes[float(end)] += 1
    if not votes:
        return None
    fill = votes.most_common(1)[0][0]
    shares = [[np.mean(side == fill, axis=1) for side in _edges(window)] for window in windows]
    by_side = np.concatenate(shares, axis=1)
    whole = by_side.max(1) == 1
    if moving and not np.any(whole & (by_side.min(1) < 0.3)):
        return None
    area = pixels = rim = rim_equal = 0
    for plane in (plane for window in windows for plane in window.values):
        inside = filled(plane, fill)
        if not inside.all():
            beside = _beside(inside)
            area, pixels = area + inside.sum(), pixels + inside.size
            rim, rim_equal = rim + beside.sum(), rim_equal + np.sum(plane[beside] == fill)
    narrow = area <= pixels * (0.5 if whole.any() else 0.1)
    return fill if narrow and rim_equal < 0.25 * rim else None


def _edges(window: Window) -> list[np.ndarray]:
    values = window.values
    return [values[:, 0], values[:, -1], values[:, :, 0], values[:, :, -1]]


def _beside(inside: np.ndarray) -> np.ndarray:
    """Pixels two steps from the fill. Those one step away have another value, or they would be part of it."""
    near = np.zeros_like(inside)
    for marks, source in ((near, inside), (near.T, inside.T)):
        marks[2:] |= source[:-2]
        marks[:-2] |= source[2:]
    return near & ~inside
