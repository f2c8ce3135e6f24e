"""Small tiles, each with its mean and its power at every spatial frequency.

Noise reaches all frequencies and the optics do not, so this is where the two can be told apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .sample import Window


@dataclass(frozen=True)
class Tiles:
    mean: np.ndarray
    power: np.ndarray
    """Squared cosine coefficients as [tile, frequency]. For white noise each has the pixels' variance."""
    shape: tuple[int, int]
    flat: np.ndarray
    """The values of the tiles that were left out for having no noise at all."""
    overlap: float
    """How many tiles are worth one independent tile."""
    paired: bool
    """Whether the power is that of differences between planes."""
    values: np.ndarray
    """As [tile, pixel], averaged over a pair of planes."""

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def frequencies(self) -> np.ndarray:
        """Cycles per pixel along Y and X, as [axis, frequency]."""
        return np.indices(self.shape).reshape(2, -1) / (2 * np.array(self.shape)[:, None])

    @property
    def radius(self) -> np.ndarray:
        return np.hypot(*self.frequencies)

    def chosen(self, keep: np.ndarray) -> Tiles:
        return replace(self, mean=self.mean[keep], power=self.power[keep], values=self.values[keep])

    @property
    def shares(self) -> np.ndarray:
        """How much of each pixel's variance goes into the power, as [frequency, pixel]."""
        return np.kron(*(cosine_basis(length) ** 2 for length in self.shape))


def cut_tiles(windows: Sequence[Window], side: int, *, overlapping: bool = False) -> Tiles:
    """All tiles without a missing pixel. They are smaller than `side` only where the frames are.

    Where there are pairs of planes the power is that of their difference, which has nothing of a still scene.
    """
    height, width = max((window.values.shape[1:] for window in windows), key=lambda s: min(s[0], side) * s[1])
    shape = min(height, side), min(width, side)
    overlap = 2 if overlapping else 1
    cuts = [_cut(window.values, shape, side // overlap) for window in windows]
    pairs = [cut for cut in cuts if len(cut) == 2]
    if 2 * len(pairs) > len(cuts):
        first, second = np.concatenate(pairs, axis=1)
        # A plane that is repeated or blank says nothing about the noise of its neighbour.
        varies = _varies(first)
        usable = varies & _varies(second) & _varies(first - second)
        if 2 * usable.sum() > varies.sum():
            first, second, flat = first[usable], second[usable], first[~varies, 0]
            values, power = (first + second) / 2, _power(first - second, shape) / 2
            return Tiles(values.mean(1), power, shape, flat, overlap, paired=True, values=values)
    values = np.concatenate([plane for cut in cuts for plane in cut])
    varies = _varies(values)
    values, flat = values if varies.all() else values[varies], values[~varies, 0]
    return Tiles(values.mean(1), _power(values, shape), shape, flat, overlap, paired=False, values=values)


def small_tiles(windows: Sequence[Window]) -> Tiles:
    """Tiles of 8 x 8 pixels, or smaller ones if missing pixels leave too few of those."""
    for side in (8, 4, 2):
        tiles = cut_tiles(windows, side)
        found = len(tiles) + len(tiles.flat)
        if found >= 256 or 8 * found * tiles.pixels >= sum(np.isfinite(w.values[0]).sum() for w in windows):
            break
    return tiles


def darkest_spots(windows: Sequence[Window]) -> float:
    """A level that the darkest 4 x 4 pixels surely lie below. Larger tiles miss narrow gaps."""
    tiles = np.concatenate([_cut(window.values[:1], (4, 4), 4)[0] for window in windows])
    return float(np.quantile(tiles.mean(1) + tiles.std(1) / 2, 0.001)) if len(tiles) else np.inf


def _cut(planes: np.ndarray, shape: tuple[int, int], step: int) -> np.ndarray:
    pixels = shape[0] * shape[1]
    if planes.shape[1] < shape[0] or planes.shape[2] < shape[1]:
        return np.empty((len(planes), 0, pixels))
    view = np.lib.stride_tricks.sliding_window_view(planes, shape, (1, 2))
    tiles = view[:, ::step, ::step].reshape(len(planes), -1, pixels)
    return tiles[:, ~np.isnan(tiles).any((0, 2))] if np.isnan(planes.sum()) else tiles


def _varies(tiles: np.ndarray) -> np.ndarray:
    return (tiles != tiles[:, :1]).any(1)


def _power(tiles: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = (cosine_basis(length) for length in shape)
    if tiles.shape[1] <= 64:  # One large product beats thousands of tiny ones.
        return np.square(tiles @ np.kron(rows, columns).T)
    along_x = (tiles.reshape(-1, shape[1]) @ columns.T).reshape(len(tiles), *shape)
    return np.square(rows @ along_x).reshape(tiles.shape)


def cosine_basis(length: int) -> np.ndarray:
    """The orthonormal DCT-II as a matrix, which spares the import of `scipy.fft`."""
    basis = np.cos(np.pi * np.outer(np.arange(length), np.arange(length) + 0.5) / length)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
