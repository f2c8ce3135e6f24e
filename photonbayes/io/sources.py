"""Lazy values that are built from others, or read from a file on demand."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..blocks import Region, region_shape
from ..errors import FileError
from .limits import check_array, check_length
from .stack import LazyArray, Stack


def flat_indices(region: Region, shape: tuple[int, ...]) -> np.ndarray:
    """The places of a region's items in a C-ordered array of this shape."""
    places = np.zeros(1, np.int64)
    for part, length in zip(region, shape, strict=True):
        places = (places[:, None] * length + np.arange(part.start, part.stop)).ravel()
    return places


@dataclass(frozen=True)
class OnDisk:
    """Values that a function reads from a file, whose failures name that file."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Region], Any]
    """It must bear pickling."""

    def __post_init__(self) -> None:
        check_array(self.path, self.shape, self.dtype)

    def __getitem__(self, region: Region, /) -> np.ndarray:
        try:
            return np.asarray(self.read(region))
        except MemoryError:
            raise
        except Exception as error:  # Each codec and library has its own exceptions.
            where = ", ".join(f"{part.start}:{part.stop}" for part in region)
            raise FileError(f"Cannot read [{where}] from {self.path}: {error}. Copy it again.") from error


def strided(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, strides: Sequence[int]
) -> OnDisk:
    """Values that lie unpacked in a file, so many bytes apart along each dimension."""
    values = OnDisk(path, shape, dtype, partial(_mapped, path, offset, shape, dtype, tuple(strides)))
    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    check_length(path, offset + last + dtype.itemsize)
    return values


def _mapped(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, strides: tuple[int, ...], region: Region
) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)[region].copy()


def by_frame(read: Callable[[Any, Region], np.ndarray], table: np.ndarray, region: Region) -> np.ndarray:
    """A region of frames, from a table over the leading dimensions of what `read` knows each one by."""
    keys, window = np.ravel(table[region[: table.ndim]]).tolist(), region[table.ndim :]
    return np.stack([read(key, window) for key in keys]).reshape(region_shape(region))


def version(path: Path) -> tuple[int, ...]:
    """Part of the key for what is cached of a file. It changes when the file does."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass(frozen=True)
class Joined:
    """Stacks of one shape, laid out in C order along new leading dimensions."""

    parts: Sequence[Stack]
    grid: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid + self.parts[0].shape

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        outer, inner = region[: len(self.grid)], region[len(self.grid) :]
        places = flat_indices(outer, self.grid)
        values = np.empty((len(places), *region_shape(inner)), self.dtype)
        for row, place in enumerate(places):
            values[row] = self.parts[place][inner]
        return values.reshape(region_shape(region))


@dataclass(frozen=True)
class Chained:
    """Stacks one after the other along their first axis."""

    parts: Sequence[Stack]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.parts))]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._starts[-1], *self.parts[0].shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        for row, index in enumerate(range(region[0].start, region[0].stop)):
            part = bisect.bisect_right(self._starts, index) - 1
            values[row] = self.parts[part][index - self._starts[part], *region[1:]]
        return values


@dataclass(frozen=True)
class Mosaic:
    """Stacks side by side, whose planes fill a rectangle."""

    parts: Sequence[Stack]
    corners: Sequence[tuple[int, int]]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        ends = np.add(self.corners, [part.shape[-2:] for part in self.parts])
        return (*self.parts[0].shape[:-2], *ends.max(0).tolist())

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        start, stop = np.transpose([(part.start, part.stop) for part in region[-2:]])
        for part, corner in zip(self.parts, self.corners, strict=True):
            low, high = np.maximum(start, corner), np.minimum(stop, np.add(corner, part.shape[-2:]))
            if (low < high).all():
                own = part[*region[:-2], *map(slice, low - corner, high - corner)]
                (top, left), (bottom, right) = low - start, high - start
                values[..., top:bottom, left:right] = own
        return values


@dataclass(frozen=True)
class Regrouped:
    """The planes of a stack, in the same order under other leading dimensions."""

    stack: Stack
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype:
        return self.stack.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        places = flat_indices(region[:-2], self.shape[:-2])
        values = np.empty((len(places), *region_shape(region[-2:])), self.dtype)
        for row, place in enumerate(places):
            values[row] = self.stack[*np.unravel_index(place, self.stack.shape[:-2]), *region[-2:]]
        return values.reshape(region_shape(region))


@dataclass(frozen=True)
class Calibrated:
    """True values from stored ones: a polynomial, lowest power first, and a code for NaN."""

    source: LazyArray
    coefficients: tuple[float, ...]
    dtype: np.dtype
    missing: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, region: Region, /) -> np.ndarray:
        stored = np.asarray(self.source[region])
        values = np.empty(stored.shape, self.dtype)
        for plane in itertools.product(*map(range, stored.shape[:-2])):  # Float64 for one plane at a time.
            values[plane] = np.polynomial.polynomial.polyval(stored[plane], self.coefficients)
        if self.missing is not None:
            values[stored == self.missing] = np.nan
        return values


@dataclass(frozen=True)
class Unmasked:
    """A masked array with NaN where it is masked."""

    array: np.ma.MaskedArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return np.promote_types(self.array.dtype, np.float32)

    def __getitem__(self, region: Region, /) -> np.ndarray:
        return np.ma.filled(self.array[region].astype(self.dtype), np.nan)
