"""The same blocks as tasks of a Dask graph."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import overlap

from ..api.containers import selection
from ..axes import Roles
from ..bayes.gamma import Gamma
from ..blocks import Excerpt, Region
from ..io.stack import Stack
from ..threads import use_threads
from .rates import Rates
from .readout import Map, Readout

Chunks = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Graph:
    """Every map is a cheap step on one array of gamma parameters, so maps computed together share it."""

    pair: da.Array

    @classmethod
    def of(cls, image: da.Array, rates: Rates) -> Graph:
        stack, model = rates.stack, rates.model
        dims = Roles.of(stack.axes).volume
        tile = model.tile(stack.volumes()[0].shape)
        steps = dict(zip(dims, tile, strict=True))
        reach = {dim: max(halo) for dim, halo in zip(dims, model.halo, strict=True)}
        cells = da.core.normalize_chunks(tuple(steps.get(dim, 1) for dim in range(stack.ndim)), stack.shape)
        chunks = tuple(_joined(lengths, reach.get(dim, 0)) for dim, lengths in enumerate(cells))
        depth = {dim: reach.get(dim, 0) if len(lengths) > 1 else 0 for dim, lengths in enumerate(chunks)}
        padded = overlap(image.rechunk(chunks), depth, boundary="none", allow_rechunk=False)
        # The tasks get their values from the graph, and must not carry the image's own graph along.
        hollow = rates.blank(stack=replace(stack, source=np.empty(0, stack.dtype)))
        pair = padded.map_blocks(
            partial(_rates_of_chunk, hollow, chunks, depth),
            new_axis=0,
            chunks=((2,), *chunks),
            meta=np.empty((0,) * (stack.ndim + 1), np.float32),
            name=f"photonbayes-rates-{uuid.uuid4().hex}",
        )
        return cls(pair)

    def map(self, summary: Map, readout: Readout, view: Stack) -> da.Array:
        values = self.pair.map_blocks(
            partial(_map_of_chunk, summary, readout, self.pair.chunks[1:]),
            drop_axis=0,
            meta=np.empty((0,) * (self.pair.ndim - 1), np.float32),
            name=f"{summary.name}-{summary.setting}-{self.pair.name}",
        )
        for dim, item in reversed(list(enumerate(selection(view)))):
            values = values[(slice(None),) * dim + (item,)]
        return values


def _joined(lengths: tuple[int, ...], least: int) -> tuple[int, ...]:
    """Dask takes a halo from the next chunk alone, so short chunks are joined. No cut is moved."""
    joined = [0]
    for length in lengths:
        if joined[-1] >= max(least, 1):
            joined.append(0)
        joined[-1] += length
    return (*joined[:-2], sum(joined[-2:])) if joined[-1] < least else tuple(joined)


def _region(chunks: Chunks, block_id: tuple[int, ...]) -> Region:
    places = zip(chunks, block_id[-len(chunks) :], strict=True)
    return tuple(slice(sum(lengths[:place]), sum(lengths[: place + 1])) for lengths, place in places)


def _rates_of_chunk(
    rates: Rates, chunks: Chunks, depth: dict[int, int], values: np.ndarray, block_id: Any = None
) -> np.ndarray:
    region = _region(chunks, block_id)
    origin = tuple(max(part.start - depth[dim], 0) for dim, part in enumerate(region))
    excerpt = Excerpt(values, origin, rates.stack.shape)
    rates = rates.blank(stack=replace(rates.stack, source=excerpt))
    view = Stack.of(rates.stack, rates.stack.axes).view(region)
    with use_threads(1):  # Dask has threads of its own.
        return np.stack([rates.read(view, Map(name)) for name in ("alpha", "beta")])


def _map_of_chunk(
    summary: Map, readout: Readout, chunks: Chunks, pair: np.ndarray, block_id: Any = None
) -> np.ndarray:
    values, part = np.empty(pair.shape[1:], np.float32), readout[_region(chunks, block_id)]
    summary.fill(Gamma(*pair), part.scale, part.shift, values)
    return values
