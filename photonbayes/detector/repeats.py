"""Planes that software stored again in place of one that it missed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..bayes.gamma import Gamma
from ..blocks import Block, Halo, added, along, in_plane
from ..tiles import Tiling
from .sample import Window
from .stages import Infer, Stage

TILE = 16
LONGEST = 8
"""The most copies in a row that get their original's answer."""
_FEWEST_STEPS = 8
"""With so many steps between neighbouring pixels, a tile does not equal the one before it by chance."""


@dataclass(frozen=True)
class Repeats(Stage):
    """A copy brings no photons. It is left out, and gets the answer of its original."""

    axis: int

    def halo(self, inner: Halo) -> Halo:
        return added(inner, added(along(self.axis, LONGEST + 1, 0), in_plane(TILE, TILE)))

    def passed_on(self, counts: Block) -> list[Block]:
        return [replace(counts, values=np.where(self.copies(counts), np.float32(np.nan), counts.values))]

    def infer(self, counts: Block, inner: Infer) -> Gamma:
        copies = self.copies(counts)
        wider, core = counts.widened(along(self.axis, LONGEST, 0))
        rates = inner(replace(wider, values=np.where(copies, np.float32(np.nan), counts.values)))
        copies = copies[wider.core]
        place = np.arange(copies.shape[self.axis]).reshape(-1, *[1] * (3 - self.axis))
        original = np.maximum(np.maximum.accumulate(place * ~copies, self.axis), place - LONGEST)
        return Gamma(
            *(np.take_along_axis(np.asarray(v), original, self.axis)[core] for v in (rates.alpha, rates.beta))
        )

    def copies(self, block: Block) -> np.ndarray:
        """Where a tile with some detail equals that of the plane before."""
        values, tiling = block.values, Tiling.over(block.whole, (TILE, TILE))
        known = np.nan_to_num(values, nan=-1e30)  # A plane after a missing one is no copy of it.
        changed = np.diff(known, axis=self.axis, prepend=np.float32(np.inf)) != 0
        steps = np.abs(np.diff(values, prepend=values[..., :1])) > 0
        return tiling.spread((tiling.sums(changed)[0] == 0) & (tiling.sums(steps)[0] >= _FEWEST_STEPS))


def without_repeats(windows: Sequence[Window]) -> list[Window]:
    """The windows without the planes that equal the one before them and have some detail."""

    def copy(plane: np.ndarray, before: np.ndarray) -> bool:
        same = not np.any(np.abs(plane[::4] - before[::4]) > 0) and np.array_equal(
            plane, before, equal_nan=True
        )
        return same and int(np.sum(np.abs(np.diff(plane)) > 0)) >= 4 * _FEWEST_STEPS

    keep = [[True, *(not copy(a, b) for a, b in zip(w.values[1:], w.values, strict=False))] for w in windows]
    return [w if all(new) else replace(w, values=w.values[new]) for w, new in zip(windows, keep, strict=True)]
