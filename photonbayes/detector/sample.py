"""A bounded, repeatable sample of a channel, however large it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..blocks import Region, Volume
from ..errors import InputError

PIXELS = 2**20
_SIDE = 1024
_SIDE_AMONG_MANY = 256
_MOST_WINDOWS = 128


@dataclass(frozen=True)
class Window:
    """A part of one plane, and the same part of the next plane if there is one."""

    values: np.ndarray
    """Float64 with the axes plane, Y, X. NaN marks what is left out."""
    region: Region

    def without(self, pixels: np.ndarray) -> Window:
        return Window(np.where(pixels, np.nan, self.values), self.region)


def sample_windows(volumes: Sequence[Volume], mask: np.ndarray | None = None) -> list[Window]:
    """Windows spread over all volumes, planes and parts of the frame: about `PIXELS` pixels in all."""
    windows: list[Window] = []
    pixels = 0
    for volume, region in _places(volumes):
        values = read(volume, region, mask)
        windows.append(Window(values.reshape(-1, *values.shape[-2:]), region))
        pixels += values.size
        if pixels >= PIXELS or len(windows) == _MOST_WINDOWS:
            break
    return windows


def read(volume: Volume, region: Region, mask: np.ndarray | None = None) -> np.ndarray:
    """A float64 copy of a region, with NaN where it is masked."""
    stored = np.asarray(volume[region])
    check_values(stored)
    values = np.array(stored, np.float64, order="C")
    if mask is not None:
        np.copyto(values, np.nan, where=mask_part(mask, region))
    return values


def check_values(values: np.ndarray) -> None:
    if values.dtype.kind not in "buif":
        raise InputError(f"The image must hold real numbers, not {values.dtype}.")
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise InputError("The image holds infinite values. Set them to NaN to leave them out.")


def mask_part(mask: np.ndarray, region: Region) -> np.ndarray:
    """A region of a mask whose axes of length 1 hold for the whole volume."""
    return mask[tuple(part if n > 1 else slice(None) for part, n in zip(region, mask.shape, strict=True))]


def finite_values(windows: Sequence[Window]) -> np.ndarray:
    values = np.concatenate([window.values.ravel() for window in windows])
    return values[~np.isnan(values)] if np.isnan(values.sum()) else values


def scattered(count: int) -> Iterator[int]:
    """Each number below `count` once, in an order of which every beginning is evenly spread."""
    step = round(0.618034 * count)
    while np.gcd(step, count) != 1:
        step += 1
    return ((count // 2 + index * step) % count for index in range(count))


def _places(volumes: Sequence[Volume]) -> Iterator[tuple[Volume, Region]]:
    shapes = np.array([volume.shape for volume in volumes], np.int64).reshape(-1, 4)
    side = _SIDE if shapes.prod(1).sum() <= PIXELS else _SIDE_AMONG_MANY
    steps = np.ones_like(shapes)
    steps[np.arange(len(shapes)), np.where(shapes[:, 0] > 1, 0, 1)] = 2
    steps[:, 3] = np.minimum(shapes[:, 3], side)
    steps[:, 2] = side * side // np.maximum(steps[:, 3], 1)
    # The last window of a frame's row or column takes the remainder, so that the edges are seen.
    grids = np.maximum(np.rint(shapes / np.maximum(steps, 1)), 1).astype(np.int64)
    grids[:, :2] = np.maximum(shapes[:, :2] // steps[:, :2], 1)
    sizes = grids.prod(1) * (shapes.prod(1) > 0)
    ends = np.cumsum(sizes)
    for place in scattered(int(sizes.sum())):
        which = int(np.searchsorted(ends, place, "right"))
        cell = np.unravel_index(place - (ends[which] - sizes[which]), grids[which])
        starts = np.array(cell) * steps[which]
        stops = np.minimum(starts + steps[which], shapes[which])
        stops[2:] = np.where(np.array(cell[2:]) == grids[which, 2:] - 1, shapes[which, 2:], stops[2:])
        yield volumes[which], tuple(map(slice, starts.tolist(), stops.tolist()))
