"""A bounded, repeatable sample of a channel, however large it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..blocks import Block, Region, Volume
from ..errors import InputError
from ..sampling import scattered_cells

PIXELS = 2**20
_SIDE, _SIDE_AMONG_MANY, _SIDE_IN_STACKS = 1024, 256, 96
_PLANES = 12
_MOST_WINDOWS = 128


@dataclass(frozen=True)
class Window:
    """A part of some planes that follow each other."""

    values: np.ndarray
    """Float64 with the axes plane, Y, X. NaN marks what is left out."""
    region: Region

    def without(self, pixels: np.ndarray) -> Window:
        return Window(np.where(pixels, np.nan, self.values), self.region)

    def block(self, axis: int) -> Block:
        """With the planes along T (0) or Z (1)."""
        origin = (0, 0, *(part.start for part in self.region[2:]))
        return replace(Block.read(np.expand_dims(self.values, 1 - axis)), origin=origin)


def stack_axis(volumes: Sequence[Volume]) -> int:
    """The axis along which planes are compared: T if there is one."""
    return 0 if any(volume.shape[0] > 1 for volume in volumes) else 1


def sample_windows(volumes: Sequence[Volume], mask: np.ndarray | None = None) -> list[Window]:
    """Windows spread over all volumes, planes and parts of the frame: about `PIXELS` pixels in all."""
    axis, shapes = stack_axis(volumes), np.array([volume.shape for volume in volumes], np.int64)
    planes, width = shapes[:, axis].max(), max(shapes[:, 3].max(), 1)
    side = _SIDE
    if shapes.prod(1).sum() > PIXELS:
        planes = min(planes, _PLANES)
        side = max(_SIDE_AMONG_MANY // np.sqrt(planes), _SIDE_IN_STACKS)
    cell = (*np.roll([planes, 1], axis), side * side // min(width, side), min(width, side))
    windows: list[Window] = []
    pixels = 0
    for number, region in scattered_cells(volumes, cell):
        values = read(volumes[number], region, mask)
        windows.append(Window(values.reshape(-1, *values.shape[-2:]), region))
        pixels += values.size
        if pixels >= PIXELS or len(windows) == _MOST_WINDOWS:
            break
    return windows


def pairs(windows: Sequence[Window], lag: int) -> list[Window]:
    """The windows as pairs of planes that are `lag` apart, or as single planes where they are too short."""
    return [
        replace(window, values=window.values[first : first + lag + 1 : lag])
        for window in windows
        for first in range(max(len(window.values) - lag, 1))
        if first // lag % 2 == 0
    ]


def read(volume: Volume, region: Region, mask: np.ndarray | None = None) -> np.ndarray:
    """A float64 copy of a region, with NaN where it is masked."""
    stored = np.asarray(volume[region])
    check_values(stored)
    values = np.array(stored, np.float64, order="C")
    if mask is not None:
        np.copyto(values, np.nan, where=mask_part(mask, region))
    return values


def standard(values: np.ndarray) -> tuple[float, float]:
    """A centre and a unit in which float32 resolves these values."""
    some = values.ravel()[:: values.size // 4096 + 1]
    some = some[~np.isnan(some)]
    return (float(some.mean()), float(some.std()) or 1.0) if some.size else (0.0, 1.0)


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
