"""The maps of patch means from which the context of every pixel of a plane is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, product

import numpy as np

from ...blocks import Block, Region
from ...jit import kernel
from ...simd import above, filled, larger, load, smaller, sqrt, store
from ...threads import parallel_map
from .layout import EXTRAS, FIRST_MAP, NEIGHBOURS, PILOT, SLABS, SUPPORT, Layout
from .spikes import find_spikes

RUN = 16
"""Pixels are handled in runs of this many along X."""
PIECE = (96, 256)
"""The largest piece of a plane whose maps are made at once, so that they stay in the cache."""
FARTHEST = SLABS[-1][1]
DISPERSION, VIEWS = EXTRAS, EXTRAS + 1
"""Where a piece notes the index of its map of dispersions, and of the first of its eight maps that show the
single pixels as each of their neighbours sees them. 0 stands for no such map."""


@dataclass(frozen=True)
class Piece:
    """A rectangle in one plane of a block."""

    block: Block
    complete: bool
    """Whether the block has no missing pixel, and no exposures."""
    corner: tuple[int, ...]
    height: int
    width: int

    @property
    def region(self) -> Region:
        sizes = (1, 1, self.height, self.width)
        return tuple(slice(start, start + size) for start, size in zip(self.corner, sizes, strict=True))

    @property
    def padded_width(self) -> int:
        return -(-self.width // RUN) * RUN

    def in_runs(self, values: np.ndarray) -> np.ndarray:
        """This piece of an array of the block's shape, as [run, pixel], with NaN past the edge."""
        padded = np.full((self.height, self.padded_width), np.nan, np.float32)
        padded[:, : self.width] = values[self.region]
        return padded.reshape(-1, RUN)

    def in_own_unit(self, counts: np.ndarray) -> np.ndarray:
        """The same, each pixel in the unit in which its variance equals its mean."""
        dispersion = self.block.dispersion
        return self.in_runs(counts) if dispersion is None else self.in_runs(counts) / self.in_runs(dispersion)


def pieces(block: Block) -> Iterator[Piece]:
    """The core of a block in even pieces. Planes vary fastest, since neighbours read the same slabs."""
    complete = block.exposure is None and not np.isnan(block.values.min())
    spans = []
    narrow = block.core[3].stop - block.core[3].start <= PIECE[1] * 2 // 3
    for part, most, unit in zip(block.core[2:], (PIECE[0] * (1 + narrow), PIECE[1]), (1, RUN), strict=True):
        length = part.stop - part.start
        step = -(-length // (-(-length // most) * unit)) * unit
        spans.append([(start, min(step, part.stop - start)) for start in range(part.start, part.stop, step)])
    planes = [range(part.start, part.stop) for part in block.core[:2]]
    for (y, height), (x, width), t, z in product(*spans, *planes):
        yield Piece(block, complete, (t, z, y, x), height, width)


@dataclass(frozen=True)
class Context:
    """The maps of some pieces, and where each run of their pixels lies in them."""

    pool: np.ndarray
    """For each piece its extras, then its maps, each with a margin."""
    runs: np.ndarray
    """[run, (start of the piece, first pixel in the first map, row length, map size)], row by row."""

    def read(self, index: int, dy: int, columns: np.ndarray) -> np.ndarray:
        """One map, so many rows below each run and at these pixels along it: [run, column]."""
        _, at, pitch, size = self.runs.T
        return self.pool[(at + index * size + dy * pitch)[:, None] + columns]

    @staticmethod
    def size(part: Piece, layout: Layout, spiked: bool = False) -> int:
        """How much of the pool a piece takes."""
        has_unit = part.block.dispersion is not None or part.block.exposure is not None
        maps = layout.maps + has_unit + spiked * len(NEIGHBOURS)
        return RUN + maps * (part.height + 2 * layout.margin) * _pitch(part, layout)

    @classmethod
    def of(cls, parts: Sequence[Piece], layout: Layout) -> Context:
        spikes = parallel_map(lambda part: _spikes(part, layout.margin), parts)
        sizes = (cls.size(part, layout, len(found) > 0) for part, found in zip(parts, spikes, strict=True))
        starts = [0, *accumulate(sizes)]
        rows = [0, *accumulate(part.height * part.padded_width // RUN for part in parts)]
        pool, runs = np.empty(starts[-1], np.float32), np.empty((rows[-1], 4), np.int64)

        margin = layout.margin

        def fill(index: int) -> None:
            part, start, pitch = parts[index], starts[index], _pitch(parts[index], layout)
            maps = pool[start + RUN : starts[index + 1]].reshape(-1, part.height + 2 * margin, pitch)
            _extras(pool[start : start + EXTRAS], part, layout)
            unit = part.block.unit(part.region)
            pool[start + DISPERSION] = 0 if unit is None else layout.maps
            pool[start + VIEWS] = len(maps) - len(NEIGHBOURS) if len(spikes[index]) else 0
            if unit is not None:
                maps[layout.maps] = 1
                maps[layout.maps, margin:-margin, margin:][:, : part.width] = unit
            corner, values, exposure = np.array(part.corner), part.block.values, part.block.exposure
            exposure = np.empty(0, np.float32) if exposure is None else exposure.reshape(-1)
            _maps(maps, values, exposure, part.complete, corner, layout.table, margin, spikes[index])
            _list_runs(runs[rows[index] : rows[index + 1]], start, part.height, pitch, layout.margin)

        parallel_map(fill, range(len(parts)))
        return cls(pool, runs)


def _spikes(part: Piece, margin: int) -> np.ndarray:
    """A pixel that is bright by its exposure is none."""
    (t, z, y, x), exposure = part.corner, part.block.exposure
    found = find_spikes(part.block.values[t, z], y, x, part.height, part.width, margin)
    if exposure is None or not len(found):
        return found
    rows, columns = (found[:, :2].astype(int) + [y - margin, x - margin]).T
    return found[exposure[t, z, rows, columns] < 3]


def _pitch(part: Piece, layout: Layout) -> int:
    return part.padded_width + -(-2 * layout.margin // RUN) * RUN


def _extras(extras: np.ndarray, part: Piece, layout: Layout) -> None:
    for axis, (before, after) in enumerate(layout.halo[:2]):
        planes = (
            min(part.corner[axis], before),
            min(part.block.values.shape[axis] - 1 - part.corner[axis], after),
        )
        extras[2 * axis : 2 * axis + 2] = [(count / FARTHEST) ** 0.25 for count in planes]


@kernel
def _list_runs(runs: np.ndarray, start: int, height: int, pitch: int, margin: int) -> None:
    for run in range(len(runs)):
        y, x = divmod(run, len(runs) // height)
        runs[run, 0], runs[run, 1] = start, start + RUN + (y + margin) * pitch + x * RUN + margin
        runs[run, 2], runs[run, 3] = pitch, (height + 2 * margin) * pitch


@kernel
def _maps(
    maps: np.ndarray,
    values: np.ndarray,
    exposure: np.ndarray,
    complete: bool,
    corner: np.ndarray,
    table: np.ndarray,
    margin: int,
    spikes: np.ndarray,
) -> None:
    """Fill the maps of one piece with the roots of patch means, and with NaN where a patch has no pixel."""
    _, height, pitch = maps.shape
    size = height * pitch
    # Sums and areas of squares of 1, 3, 9 and 27 pixels. The last row is scratch.
    sums, areas = np.empty((5, size), np.float32), np.empty((5, size), np.float32)
    for source in range(len(table)):
        own = source == 0
        # Without missing pixels, a slab's areas are those of one plane times its planes.
        shared = complete and not own
        area = areas[4] if shared else areas[0]
        planes = _add_planes(sums[0], area, values, exposure, corner, table[source], margin, pitch)
        if own:
            for spike in spikes:
                sums[0, int(spike[0]) * pitch + int(spike[1])] = spike[2]
        for level in range(4):
            side = 3**level
            if level:
                _widen(sums, level, side // 3, pitch)
                if not shared:
                    _widen(areas, level, side // 3, pitch)
            if own and level == 1 and len(spikes):
                _show_spikes(maps, sums[0], spikes)
            slot = table[source, 3 + level]
            if slot < 0:
                continue
            blind = own and level == 3
            for i in range(0, size, RUN):
                summed, count = load(sums, level * size + i, RUN), load(areas, level * size + i, RUN)
                if blind:
                    summed, count = summed - load(sums, i, RUN), count - load(areas, i, RUN)
                if shared:
                    count = count * planes
                mean = summed / count + 0.375 / side**2
                # A signed root, since a camera's counts can lie below zero. An empty patch gives 0 / 0.
                store(maps, slot * size + i, mean / sqrt(larger(mean, 0.0 - mean) + 1e-12) * (count / count))
        if own:
            _pilot(maps, sums, areas, 50.0 if len(exposure) else 1.0)


@kernel
def _add_planes(
    sums: np.ndarray,
    areas: np.ndarray,
    values: np.ndarray,
    exposure: np.ndarray,
    corner: np.ndarray,
    source: np.ndarray,
    margin: int,
    pitch: int,
) -> int:
    """Sum the planes of a source around a piece, count their valid pixels, and return how many they are."""
    axis, top, left = source[0], corner[2] - margin, corner[3] - margin
    depth, height, width = values.shape[1], values.shape[2], values.shape[3]
    length = depth if axis else values.shape[0]
    first, last = max(source[1], -corner[axis]), min(source[2], length - 1 - corner[axis])
    start, stop = max(left, 0), min(left + pitch, width)
    whole = (stop - start) // RUN * RUN
    flat = values.reshape(-1)
    for i in range(len(sums)):
        sums[i] = areas[i] = 0
    for y in range(max(top, 0), min(top + len(sums) // pitch, height)):
        to = (y - top) * pitch + start - left
        for step in range(first, last + 1):
            at = (
                (corner[0] * depth + corner[1] + step * (1 if axis else depth)) * height + y
            ) * width + start
            for x in range(0, whole, RUN):
                counts = load(flat, at + x, RUN)
                store(sums, to + x, load(sums, to + x, RUN) + filled(counts, 0.0))
                valid = above(counts, -np.inf)
                if len(exposure):
                    valid = valid * load(exposure, at + x, RUN)
                store(areas, to + x, load(areas, to + x, RUN) + valid)
            for x in range(whole, stop - start):
                if not np.isnan(flat[at + x]):
                    sums[to + x] += flat[at + x]
                    areas[to + x] += exposure[at + x] if len(exposure) else 1
    return max(last - first + 1, 0)


@kernel
def _show_spikes(maps: np.ndarray, own: np.ndarray, spikes: np.ndarray) -> None:
    """Let each pixel beside a spike see it as it is judged without that pixel.

    `own` is what each pixel takes out of the sums around it, so the difference goes there.
    """
    first, (_, height, pitch) = len(maps) - len(NEIGHBOURS), maps.shape
    for view, (dy, dx) in enumerate(NEIGHBOURS):
        for i in range(0, height * pitch, RUN):
            store(maps, (first + view) * height * pitch + i, load(maps, FIRST_MAP * height * pitch + i, RUN))
        for spike in spikes:
            y, x = int(spike[0]), int(spike[1])
            maps[first + view, y, x] = np.sqrt(spike[3 + view] + np.float32(0.375))
            own[(y - dy) * pitch + x - dx] += spike[2] - spike[3 + view]


@kernel
def _widen(squares: np.ndarray, level: int, step: int, pitch: int) -> None:
    """Sum 3 x 3 squares of the level below. Every pixel adds in the same order, wherever its piece starts."""
    size = squares.shape[1]
    for source, target, reach in ((level - 1, 4, step), (4, level, step * pitch)):
        edge = -(-reach // RUN) * RUN
        for i in range(0, size, RUN):
            at = source * size + i
            summed = load(squares, at, RUN)
            if edge <= i < size - edge:
                summed += load(squares, at - reach, RUN) + load(squares, at + reach, RUN)
            store(squares, target * size + i, summed)


@kernel
def _pilot(maps: np.ndarray, sums: np.ndarray, areas: np.ndarray, boost: float) -> None:
    """A first, always positive, guess at each rate, and the valid area around it; both without the pixel.

    With a `boost`, a low exposure does not pass for missing pixels.
    """
    size = sums.shape[1]
    for i in range(0, size, RUN):
        own, valid = load(sums, i, RUN), load(areas, i, RUN)
        support = load(areas, 3 * size + i, RUN) - valid
        wide = (larger(load(sums, 3 * size + i, RUN) - own, 0.0) + 0.3) / (support + 0.3)
        near = load(sums, size + i, RUN) - own + 0.15 * (load(sums, 2 * size + i, RUN) - own)
        area = load(areas, size + i, RUN) - valid + 0.15 * (load(areas, 2 * size + i, RUN) - valid)
        # The wide mean counts for more where photons are few.
        weight = 0.2 + 3.0 / (wide + 0.3)
        store(maps, PILOT * size + i, larger((near + weight * wide) / (area + weight), 0.005 * wide))
        store(maps, SUPPORT * size + i, smaller(support * boost, 728.0))
