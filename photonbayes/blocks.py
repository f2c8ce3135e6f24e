"""Blocks: the pieces of one channel of one position that detectors and priors work on.

Below the engine everything has the four axes T, Z, Y, X, of length 1 where the data lacks them.
"""

from __future__ import annotations

from dataclasses import dataclass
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

    @classmethod
    def read(cls, volume: Volume, region: Region | None = None, halo: Halo = NO_HALO) -> Block:
        """The block around a region of a volume, by default the whole of it."""
        region = region or tuple(slice(0, length) for length in volume.shape)
        outer = tuple(
            slice(max(part.start - before, 0), min(part.stop + after, length))
            for part, (before, after), length in zip(region, halo, volume.shape, strict=True)
        )
        origin = tuple(part.start for part in outer)
        return cls(np.asarray(volume[outer]), within(region, outer), origin)

    @property
    def region(self) -> Region:
        """Where the core lies in the volume."""
        return shifted(self.core, self.origin)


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
