"""Maps written block by block, so that memory does not grow with the data."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from ..blocks import Region, region_shape
from ..errors import FileError, InputError
from ..files import protect_inputs
from ..io.encoding import Encoding
from ..io.maps import MapWriter, check_disk, map_writer
from ..io.stack import Stack
from ..progress import Meter, Progress
from ..threads import parallel_map
from .buffers import PlaneCache
from .output import Output, value_span
from .rates import Rates
from .readout import Map
from .tiling import Shape, grid

if TYPE_CHECKING:
    from ..api.posterior import Posterior
    from .cluster import Cluster

_BAND_PIXELS = 2**23


@dataclass(frozen=True)
class BlockMaps:
    """Makes the maps of any block of a view, in this process or another."""

    rates: Rates
    view: Stack
    maps: tuple[Map, ...]

    def make(self, index: Region) -> Iterator[tuple[Map, np.ndarray]]:
        rates = replace(self.rates, kept=dict(self.rates.kept))  # What is computed here is not kept.
        part = self.view.view(index)
        return ((summary, rates.read(part, summary)) for summary in self.maps)

    def store(self, index: Region, writers: Mapping[Map, MapWriter]) -> dict[Map, tuple[int, int]]:
        return {summary: writers[summary].put(index, values) for summary, values in self.make(index)}


def write_posterior(
    posterior: Posterior, output: Output, name: str, scheduler: Any, progress: Progress | None
) -> dict[str, Path]:
    view = posterior.image
    if "Y" not in view.axes or "X" not in view.axes or not view.size:
        raise InputError(
            f"Only images can be written, and this part has the axes {view.axes!r} {view.shape}."
        )
    paths = {summary: output.path(summary, PurePath(name)) for summary in output.maps}
    protect_inputs(paths.values(), view.files)
    if not output.overwrite and (taken := [path for path in paths.values() if path.exists()]):
        raise FileError(f"{taken[0]} exists already. Pass overwrite=True, another name or another folder.")
    check_disk(output.folder, output.nbytes(view, output.maps))
    encoding = output.encoding([value_span(posterior)] if output.scaled else [])
    with connected(scheduler) as cluster:
        write_maps(posterior, output, paths, encoding, cluster, progress)
    return {summary.name: path for summary, path in paths.items()}


def write_maps(
    posterior: Posterior,
    output: Output,
    paths: Mapping[Map, Path],
    encoding: Encoding,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> None:
    """Each thread reads, computes and writes its own block, so that the three overlap."""
    rates, view = posterior._rates, posterior.image
    volumes = view.volumes()
    shape = volumes[0].shape
    cell = rates.model.tile(shape)
    if output.format == "tiff" and cluster is None:
        cell = _widened(cell, shape)
    blocks = [volume.index(region) for volume in volumes for region in grid(shape, cell)]
    task = BlockMaps(replace(rates, cache=PlaneCache()), view, tuple(paths))
    meter, lock = Meter(view.size, progress), threading.Lock()
    meter.advance(0)
    with contextlib.ExitStack() as files:
        writers = {
            summary: files.enter_context(
                map_writer(path, output.spec(summary, view, encoding, (1, 1, *cell[2:])))
            )
            for summary, path in paths.items()
        }

        def finish(index: Region, counts: Mapping[Map, tuple[int, int]]) -> None:
            with lock:
                for summary, count in counts.items():
                    writers[summary].tally(count)
            meter.advance(math.prod(region_shape(index)))

        if cluster is None:
            parallel_map(
                lambda index: finish(index, task.store(index, writers)), blocks, math.prod(cell), waits=True
            )
        else:
            cluster.write(task, writers, blocks, finish, shared=output.format == "zarr")


def connected(scheduler: Any) -> contextlib.AbstractContextManager[Cluster | None]:
    if scheduler is None:
        return contextlib.nullcontext()
    from .cluster import Cluster

    return Cluster.connected(scheduler)


def _widened(tile: Shape, shape: Shape) -> Shape:
    """Whole rows lie together in a TIFF, and take one write where parts of rows take one each."""
    return (*tile[:3], min(tile[3] * max(_BAND_PIXELS // math.prod(tile), 1), shape[3]))
