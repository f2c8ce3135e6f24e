"""Which patches make up a pixel's context.

A *source* is the pixel's own plane or a slab of planes beside it. Each source has up to four *maps*, its
means over squares of 1, 3, 9 and 27 pixels. A *tap* reads one map at one offset from the pixel.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...blocks import Halo

SIDES = (1, 3, 9, 27)
PILOT, SUPPORT, FIRST_MAP, SMALL_PATCHES = 0, 1, 2, 3
"""Indices of maps. The last is the own plane's map of 3 x 3 patches."""
SLABS = ((1, 1), (2, 3), (4, 9), (10, 27))
"""The nearest and the farthest plane of each slab."""
SCALARS = 4
"""Inputs to every layer: 1, the brightness, the contrast and how much of the context is missing."""
EXTRAS = 4
"""Inputs for stacks: how many planes there are before and after, along T and along Z."""

NEIGHBOURS = tuple((y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x)

Radii = tuple[int, ...]
"""For each of the four sides, how many patches the grid reaches from the centre. -1 is no patch at all."""


@dataclass(frozen=True)
class Source:
    radii: Radii
    axis: int = 0
    first: int = 0
    last: int = 0
    """The planes, counted along `axis` from the pixel's own."""

    def taps(self, level: int) -> list[tuple[int, int]]:
        steps = range(-self.radii[level], self.radii[level] + 1)
        grid = [(y * SIDES[level], x * SIDES[level]) for y in steps for x in steps]
        # The pixel must never see itself. Only the widest map has its centre pixel taken out.
        blind = self.first == 0 and level < len(SIDES) - 1
        return [tap for tap in grid if tap != (0, 0) or not blind]

    @property
    def tap_count(self) -> int:
        return sum(len(self.taps(level)) for level in range(len(SIDES)))


@dataclass(frozen=True)
class Layout:
    sources: tuple[Source, ...]

    @classmethod
    def of(cls, own: Radii, slabs: tuple[Radii, ...] = ()) -> Layout:
        """The own plane, and these slabs on both sides along T."""
        sources = [Source(own)]
        for radii, (near, far) in zip(slabs, SLABS, strict=False):
            sources += [Source(radii, 0, -far, -near), Source(radii, 0, near, far)]
        return cls(tuple(sources))

    @cached_property
    def margin(self) -> int:
        """How far the context reaches in the plane, with one pixel more for telling spikes."""
        reaches = (r * side + side // 2 for s in self.sources for r, side in zip(s.radii, SIDES, strict=True))
        return max(*reaches, SIDES[-1] // 2) + 1

    @cached_property
    def halo(self) -> Halo:
        along = [
            [p for s in self.sources if s.axis == axis for p in (s.first, s.last)] + [0] for axis in (0, 1)
        ]
        return (*((-min(planes), max(planes)) for planes in along), *[(self.margin, self.margin)] * 2)

    @cached_property
    def table(self) -> np.ndarray:
        """A row for each source: axis, first, last, and the index of each of its four maps, or -1."""
        used = np.array([source.radii for source in self.sources]) >= 0
        maps = np.where(used, used.cumsum().reshape(used.shape) + FIRST_MAP - 1, -1)
        return np.hstack([[(s.axis, s.first, s.last) for s in self.sources], maps]).astype(np.int64)

    @cached_property
    def maps(self) -> int:
        return int(self.table[:, 3:].max()) + 1

    @cached_property
    def taps(self) -> np.ndarray:
        """[symmetry, tap, (map, dy, dx, side, neighbour)] for flips and transposes, the most unlike first.

        The last is the tap's place in `NEIGHBOURS` if it reads a next pixel of the own plane, and else -1.
        """
        taps = np.array(
            [
                (row[3 + level], dy, dx, side)
                for source, row in zip(self.sources, self.table, strict=True)
                for level, side in enumerate(SIDES)
                for dy, dx in source.taps(level)
            ]
        )
        turned = taps[:, [0, 2, 1, 3]]
        flips = [(1, 1, 1, 1), (1, -1, -1, 1), (1, -1, 1, 1), (1, 1, -1, 1)]
        order = [
            (taps, 0),
            (turned, 2),
            (taps, 1),
            (turned, 3),
            (taps, 2),
            (turned, 0),
            (taps, 3),
            (turned, 1),
        ]
        turns = np.array([base * flips[flip] for base, flip in order], np.int64)
        same = (turns[..., None, :3] == [(FIRST_MAP, *step) for step in NEIGHBOURS]).all(-1)
        return np.ascontiguousarray(np.dstack([turns, np.where(same.any(-1), same.argmax(-1), -1)]))

    @cached_property
    def inputs(self) -> int:
        """The network's inputs: scalars, extras, taps, and zeros up to a multiple of four."""
        return SCALARS + EXTRAS + -(-self.taps.shape[1] // 4) * 4
