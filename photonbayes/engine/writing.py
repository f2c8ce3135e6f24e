"""Maps written block by block, so that memory does not grow with the data."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from ..blocks import Region, region_shape
from ..errors import FileError, InputError
from ..files import protect_inputs
from ..io.encoding import Encoding
from ..io.maps import MapWriter, check_disk, map_writer
from ..progress import Meter, Progress
from ..threads import parallel_map
from .answers import Answers
from .cache import plane_cache
from .cluster import Cluster, connected
from .output import Output, value_spans
from .readout import Map
from .tiling import Shape, block_shape, grid

_BAND_PIXELS = 2**23
_AHEAD = {True: 2048, False: 12}
"""How many blocks a cluster has under way: few if their maps come back, and wait in this process's memory."""


@dataclass(frozen=True)
class _BlockMaps:
    """Makes the maps of any block of a view, in this process or another, and stores those that it can."""

    answers: Answers
    writers: Mapping[Map, MapWriter | None]

    def __call__(self, index: Region) -> tuple[Region, dict[Map, Any]]:
        part = self.answers.part(self.answers.view.view(index))
        return index, {
            summary: part.read(summary) if writer is None else writer.put(index, part.read(summary))
            for summary, writer in self.writers.items()
        }


def write_posterior(
    answers: Answers, output: Output, name: str, scheduler: Any, progress: Progress | None
) -> dict[str, Path]:
    view = answers.view
    if "Y" not in view.axes or "X" not in view.axes or not view.size:
        raise InputError(
            f"Only images can be written, and this part has the axes {view.axes!r} {view.shape}."
        )
    paths = {summary: output.path(summary, PurePath(name)) for summary in output.maps}
    protect_inputs(paths.values(), view.files)
    if not output.overwrite and (taken := [path for path in paths.values() if path.exists()]):
        raise FileError(f"{taken[0]} exists already. Pass overwrite=True, another name or another folder.")
    check_disk(output.folder, output.nbytes(view, output.maps))
    encoding = output.encoding(value_spans(answers) if output.scaled else [])
    with connected(scheduler) as cluster:
        write_maps(answers, output, paths, encoding, cluster, progress)
    return {summary.name: path for summary, path in paths.items()}


def write_maps(
    answers: Answers,
    output: Output,
    paths: Mapping[Map, Path],
    encoding: Encoding,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> None:
    """Each thread reads, computes and writes its own block, so that the three overlap."""
    view, encoding = answers.view, output.widened(encoding, answers.dtype)
    volumes = view.volumes()
    shape = volumes[0].shape
    cell = block_shape(answers.channels, shape)
    if output.format == "tiff" and cluster is None:
        cell = _widened(cell, shape)
    blocks = [volume.index(region) for volume in volumes for region in grid(shape, cell)]
    answers = replace(answers, planes=plane_cache())
    meter, lock = Meter(view.size, progress), threading.Lock()
    meter.advance(0)
    with contextlib.ExitStack() as files:
        writers = {
            summary: files.enter_context(
                map_writer(path, output.spec(summary, view, encoding, (1, 1, *cell[2:])))
            )
            for summary, path in paths.items()
        }

        shared = cluster is None or output.format == "zarr"  # Workers write to a store themselves.
        work = _BlockMaps(answers, writers if shared else dict.fromkeys(writers))

        def finish(index: Region, results: Mapping[Map, Any]) -> None:
            with lock:
                for summary, result in results.items():
                    writers[summary].tally(result if shared else writers[summary].put(index, result))
            meter.advance(math.prod(region_shape(index)))

        if cluster is None:
            parallel_map(lambda index: finish(*work(index)), blocks, math.prod(cell), waits=True)
        else:
            for done in files.enter_context(contextlib.closing(cluster.map(work, blocks, _AHEAD[shared]))):
                finish(*done)


def _widened(tile: Shape, shape: Shape) -> Shape:
    """Whole rows lie together in a TIFF, and take one write where parts of rows take one each."""
    return (*tile[:3], min(tile[3] * max(_BAND_PIXELS // math.prod(tile), 1), shape[3]))
