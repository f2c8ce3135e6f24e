"""Blocks: the pieces of one channel of one position that detectors and priors work on.

Below the engine everything has the four axes T, Z, Y, X, of length 1 where the data lacks them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

Shape = tuple[int, ...]

Region = tuple[slice, ...]
"""Four slices, each with a start and a stop and no step."""

Halo = tuple[tuple[int, int], ...]
"""For each of the four axes, how far a result depends on the data before it and after it."""

NO_HALO: Halo = ((0, 0),) * 4


class Volume(Protocol):
    """A lazy array with the axes T, Z, Y, X. A NumPy array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, region: Region, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Block:
    """A region with its halo. The halo is cut short only where the volume ends."""

    values: np.ndarray
    """An image as stored, or counts as C-ordered float32. NaN marks a pixel that is missing or masked."""
    core: Region
    """The part of `values` that is to be answered."""
    origin: tuple[int, ...] = (0, 0, 0, 0)
    """Where `values[0, 0, 0, 0]` lies in the volume."""
    saturated: np.ndarray | None = None
    """Where the true count is only known to be at least the value. None if nowhere."""
    binary: bool = False
    """Whether the counts are 0 for no photon and 1 for at least one."""
    exact: bool = True
    """Whether the noise is known to follow Poisson's law, and not only in its mean and variance."""
    mixed: bool = False
    """Whether neighbours in the plane shared their noise, of which some may be left."""
    phases: int = 1
    """How many blocks like it hold the very same photons."""
    dispersion: np.ndarray | None = None
    """Each pixel's noise variance over its mean. None if that is 1 everywhere."""
    exposure: np.ndarray | None = None
    """What each pixel's rate is multiplied by before it is counted, as C-ordered float32. None for 1."""

    @classmethod
    def read(cls, volume: Volume, region: Region | None = None, halo: Halo = NO_HALO) -> Block:
        """The block around a region of a volume, by default the whole of it."""
        region = region or tuple(slice(0, length) for length in volume.shape)
        outer = grown(region, halo, volume.shape)
        origin = tuple(part.start for part in outer)
        return cls(np.asarray(volume[outer]), within(region, outer), origin)

    @property
    def region(self) -> Region:
        """Where the core lies in the volume."""
        return shifted(self.core, self.origin)

    @property
    def whole(self) -> Block:
        """The block with its halo as a part of its core."""
        return replace(self, core=tuple(slice(0, length) for length in self.values.shape))

    def unit(self, region: Region) -> np.ndarray | None:
        """The rate that gives each pixel one count's worth of signal and of noise. None if that is 1."""
        unit = None if self.dispersion is None else self.dispersion[region]
        return unit if self.exposure is None else (1 if unit is None else unit) / self.exposure[region]

    def widened(self, margin: Halo) -> tuple[Block, Region]:
        """With a margin added to the core, as far as the values go. Also the old core within the new."""
        wider = grown(self.core, margin, self.values.shape)
        return replace(self, core=wider), within(self.core, wider)

    def every(self, steps: Shape, phase: Shape) -> Block:
        """Every so many pixels along each axis, through the pixel of the core at `phase`."""
        picks, core, origin = [], [], []
        for part, offset, step, start in zip(self.core, phase, steps, self.origin, strict=True):
            before, first = divmod(part.start + offset, step)
            picks.append(slice(first, None, step))
            core.append(slice(before, before + len(range(part.start + offset, part.stop, step))))
            origin.append((start + first) // step)
        values = np.ascontiguousarray(self.values[tuple(picks)])
        saturated = None if self.saturated is None else self.saturated[tuple(picks)].copy()
        return replace(self, values=values, core=tuple(core), origin=tuple(origin), saturated=saturated)


@dataclass(frozen=True)
class Excerpt:
    """A part of a larger array, indexed as that array would be."""

    values: np.ndarray
    origin: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        return self.values[shifted(region, [-start for start in self.origin])]


def grown(region: Region, halo: Halo, shape: Shape) -> Region:
    return tuple(
        slice(max(part.start - before, 0), min(part.stop + after, length))
        for part, (before, after), length in zip(region, halo, shape, strict=True)
    )


def around(region: Region, shape: Shape, limits: Region | None = None) -> Region:
    """A region of this shape with the same middle, as far as it fits in the limits, or else in itself."""
    spans = []
    for part, length, limit in zip(region, shape, limits or region, strict=True):
        start = max(min((part.start + part.stop - int(length)) // 2, limit.stop - int(length)), limit.start)
        spans.append(slice(start, min(start + int(length), limit.stop)))
    return tuple(spans)


def cut(region: Region, cell: Shape) -> Iterator[Region]:
    """The parts of a region on a regular grid, in C order. The last along each axis may be shorter."""
    return itertools.product(
        *(
            [slice(start, min(start + step, part.stop)) for start in range(part.start, part.stop, step)]
            for part, step in zip(region, cell, strict=True)
        )
    )


def whole_cells(region: Region, shape: Shape, cell: Shape) -> Region:
    """The region, grown to the cells of a grid that it touches."""
    return tuple(
        slice(part.start // step * step, min(-(-part.stop // step) * step, length))
        for part, length, step in zip(region, shape, cell, strict=True)
    )


def intersection(first: Region, second: Region) -> Region | None:
    common = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)
    )
    return common if all(part.start < part.stop for part in common) else None


def in_plane(rows: int, columns: int) -> Halo:
    return (0, 0), (0, 0), (rows, rows), (columns, columns)


def along(axis: int, before: int, after: int) -> Halo:
    return tuple((before, after) if each == axis else (0, 0) for each in range(4))


def shifted(region: Region, steps: list[int] | tuple[int, ...]) -> Region:
    return tuple(slice(part.start + step, part.stop + step) for part, step in zip(region, steps, strict=True))


def within(region: Region, outer: Region) -> Region:
    """The region as an index into an array that holds `outer`."""
    return shifted(region, [-part.start for part in outer])


def region_shape(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def with_halo(cell: Shape, shape: Shape, halo: Halo) -> Shape:
    """The shape that is read for a cell in the middle of a volume."""
    return tuple(min(n + sum(reach), length) for n, reach, length in zip(cell, halo, shape, strict=True))


def added(first: Halo, second: Halo) -> Halo:
    return tuple((a[0] + b[0], a[1] + b[1]) for a, b in zip(first, second, strict=True))


def widest(first: Halo, second: Halo) -> Halo:
    return tuple((max(a[0], b[0]), max(a[1], b[1])) for a, b in zip(first, second, strict=True))
