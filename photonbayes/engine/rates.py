"""A model's answer for a stack: blocks of gamma distributions, and lazy maps made from them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..axes import Roles
from ..bayes.gamma import Gamma
from ..blocks import Region, region_shape, shifted, within
from ..io.stack import Stack
from ..io.volumes import StackVolume
from ..model.channel import Stage
from ..progress import Meter
from ..threads import parallel_map, thread_count
from .buffers import CachedVolume, PlaneCache
from .masks import volume_mask
from .readout import Map, Readout
from .tiling import contiguous_cell, grid, intersection

if TYPE_CHECKING:
    from ..api.model import Model


@dataclass(frozen=True)
class Piece:
    """The rates of one block."""

    volume: StackVolume
    core: Region
    gamma: Gamma


@dataclass(frozen=True, eq=False)
class Rates:
    """Computes the blocks of any region of a stack, and keeps them."""

    model: Model
    stack: Stack
    readout: Readout
    mask: np.ndarray | None = None
    stage: Stage = "posterior"
    cache: PlaneCache = field(default_factory=PlaneCache)
    meter: Meter | None = None
    kept: dict[tuple, tuple[Region, list[Piece]]] = field(default_factory=dict)

    def blank(self, **changes: Any) -> Rates:
        """The same with nothing computed yet."""
        return replace(self, kept={}, **changes)

    def read(self, view: Stack, summary: Map | None) -> np.ndarray:
        """A map of a view of the stack. Without a map to make, the blocks are only computed."""
        return np.asarray(replace(view, source=_MapSource(self, summary)))

    def pieces(self, index: Region) -> list[Piece]:
        """Blocks that together hold a region of the stack, and perhaps more."""
        key = tuple((part.start, part.stop) for part in index)
        if key in self.kept:
            return self.kept[key][1]
        for region, pieces in list(self.kept.values()):
            if intersection(region, index) == index:
                return pieces
        self.kept[key] = index, self._computed(index)
        return self.kept[key][1]

    def _computed(self, index: Region) -> list[Piece]:
        roles, wanted = Roles.of(self.stack.axes), self.in_volume(index)
        spans = [range(part.start, part.stop) for part in index]
        volumes = [
            StackVolume(self.stack, position, channel)
            for position in itertools.product(*(spans[dim] for dim in roles.positions))
            for channel in (range(1) if roles.c is None else spans[roles.c])
        ]
        tile = self.model.tile(region_shape(wanted))
        cores = [shifted(core, [part.start for part in wanted]) for core in grid(region_shape(wanted), tile)]

        def compute(task: tuple[StackVolume, Region]) -> Piece:
            volume, core = task
            channel, mask = self.model.channels[volume.channel], volume_mask(self.mask, volume)
            gamma = channel.rates(CachedVolume(volume, self.cache), core, mask, self.stage)
            if self.meter is not None:
                self.meter.advance(math.prod(region_shape(core)))
            return Piece(volume, core, gamma)

        return parallel_map(compute, list(itertools.product(volumes, cores)), math.prod(tile))

    def in_volume(self, index: Region) -> Region:
        """A region of the stack along T, Z, Y and X."""
        return tuple(slice(0, 1) if dim is None else index[dim] for dim in Roles.of(self.stack.axes).volume)


@dataclass(frozen=True)
class _MapSource:
    rates: Rates
    summary: Map | None

    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rates.stack.shape

    def __getitem__(self, index: Region, /) -> np.ndarray:
        pieces, summary = self.rates.pieces(index), self.summary
        if summary is None:
            return np.broadcast_to(np.float32(0), region_shape(index))
        values = np.empty(region_shape(index), self.dtype)
        roles = Roles.of(self.rates.stack.axes)

        def as_volume(array: np.ndarray) -> np.ndarray:
            lengths = [1 if dim is None else array.shape[dim] for dim in roles.volume]
            return array.transpose(roles.order).reshape(lengths)  # A view: only axes of length 1 come or go.

        def fill(task: tuple[Piece, Region]) -> None:
            piece, core = task
            place, gamma = piece.volume.index(core), piece.gamma
            if core != piece.core:
                gamma = gamma[within(core, piece.core)]

            readout = self.rates.readout[place]
            out = as_volume(values[within(place, index)])
            summary.fill(gamma, as_volume(readout.scale), as_volume(readout.shift), out)

        pixels = min(max(values.size // thread_count(), 2**16), 2**18)  # Parts that fit a core's cache.
        parallel_map(fill, [(piece, core) for piece in pieces for core in self._parts(piece, index, pixels)])
        return values

    def _parts(self, piece: Piece, index: Region, pixels: int) -> list[Region]:
        common = intersection(piece.volume.index(piece.core), index)
        if common is None:
            return []
        core = self.rates.in_volume(common)
        shape, origin = region_shape(core), [part.start for part in core]
        return [shifted(part, origin) for part in grid(shape, contiguous_cell(shape, pixels))]
