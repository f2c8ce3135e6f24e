"""Tiles on a grid that is fixed to the volume, and what their pixels add up to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .blocks import Block
from .jit import kernel


class Tally(NamedTuple):
    """All that the pixels of each tile say about its rate."""

    total: np.ndarray
    """The sum of the counts that are known."""
    pixels: np.ndarray
    """How many those are."""
    censored: np.ndarray
    """How many more pixels give only a lower bound."""
    bounds: np.ndarray
    """The sum of those bounds."""

    @property
    def ceiling(self) -> np.ndarray:
        """The mean lower bound. A sensor's are nearly all the same."""
        return np.maximum(self.bounds, 0) / np.maximum(self.censored, 1)


@dataclass(frozen=True)
class Tiling:
    """The tiles that meet a block's core, by their edges along Y and X in the block."""

    block: Block
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def over(cls, block: Block, size: tuple[int, int], offset: tuple[int, int] = (0, 0)) -> Tiling:
        """Tiles with a corner at `offset` in the volume, so that every block sees the same ones."""
        edges = []
        for axis, length, corner in zip((2, 3), size, offset, strict=True):
            core = block.core[axis]
            first = core.start - (core.start + block.origin[axis] - corner) % length
            edges.append(np.arange(first, core.stop + length, length).clip(0, block.values.shape[axis]))
        return cls(block, *edges)

    def tally(self) -> Tally:
        values = self.block.values[self.block.core[:2]]
        censored = censored_pixels(self.block)
        if censored is None:
            total, pixels = self.sums(values)
            return Tally(total, pixels, *np.zeros((2, *total.shape)))
        censored = censored[self.block.core[:2]]
        bounds, number = self.sums(np.where(censored, values, np.nan))
        return Tally(*self.sums(np.where(censored, np.nan, values)), number, bounds)

    def spread(self, per_tile: np.ndarray) -> np.ndarray:
        """Give each pixel of the core its tile's value."""
        for axis, edges in ((3, self.columns), (2, self.rows)):
            core = self.block.core[axis]
            if len(edges) - 1 < core.stop - core.start:
                per_tile = per_tile.repeat(np.diff(edges.clip(core.start, core.stop)), axis)
        return per_tile

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For planes of the block's size, each tile's sum of the values but NaN, and their number."""
        planes = np.ascontiguousarray(values, np.float32).reshape(-1, *values.shape[2:])
        planes.flags.writeable = False  # One signature to compile, whatever the caller's flags.
        sums = np.zeros((2, len(planes), len(self.rows) - 1, len(self.columns) - 1))
        _add_tiles(planes, self.rows, self.columns, np.zeros((2, planes.shape[2])), sums)
        total, pixels = sums.reshape(2, *values.shape[:2], *sums.shape[2:])
        return total, pixels


def censored_pixels(block: Block) -> np.ndarray | None:
    """Where a count is only a lower bound, or None if nowhere."""
    censored = block.values > 0 if block.binary else block.saturated
    return censored if censored is not None and censored.any() else None


@kernel
def _add_tiles(
    planes: np.ndarray, rows: np.ndarray, columns: np.ndarray, strip: np.ndarray, sums: np.ndarray
) -> None:
    """Sum and count the values that are not NaN, first down the columns, which vectorises."""
    totals, pixels = strip[0], strip[1]
    for plane in range(len(planes)):
        for i in range(len(rows) - 1):
            for y in range(rows[i], rows[i + 1]):
                row = planes[plane, y]
                for x in range(len(row)):
                    known = row[x] == row[x]
                    totals[x] += row[x] if known else 0
                    pixels[x] += known
            for j in range(len(columns) - 1):
                total = number = 0.0
                for x in range(columns[j], columns[j + 1]):
                    total += totals[x]
                    number += pixels[x]
                    totals[x] = pixels[x] = 0
                sums[0, plane, i, j], sums[1, plane, i, j] = total, number
