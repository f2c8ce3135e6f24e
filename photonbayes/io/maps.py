"""Writing maps, whatever their format."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..axes import Roles
from ..blocks import Region, region_shape
from ..errors import FileError
from ..files import atomic_path, writing
from .mapspec import MapSpec, Store
from .sources import flat_indices


@dataclass
class MapWriter:
    """Takes the blocks of one map, each once, in any order.

    The writer of an OME-Zarr map can be pickled. Other processes then call `put` with whole chunks, and
    the first process passes what they return to `tally`.
    """

    path: Path
    spec: MapSpec
    store: Store
    written: int = 0
    clipped: int = 0
    """How many values lay outside `spec.encoding.limits`."""

    def write(self, index: Region, values: np.ndarray) -> None:
        """Do what `map[index] = values` would, with one slice for each of the map's axes."""
        self.tally(self.put(index, values))

    def put(self, index: Region, values: np.ndarray) -> tuple[int, int]:
        """Store a block, and return how many of its values were written and how many clipped."""
        shape, roles = self.spec.shape, Roles.of(self.spec.axes)
        index = tuple(slice(*part.indices(length)[:2]) for part, length in zip(index, shape, strict=True))
        if values.shape != region_shape(index):
            raise ValueError(f"A block of shape {values.shape} does not fit {index}.")
        stored, clipped = self.spec.encoding.encode(values)
        dims = (roles.t, roles.z, roles.c, roles.y, roles.x)
        region = tuple(slice(0, 1) if dim is None else index[dim] for dim in dims)
        outer = tuple(index[dim] for dim in roles.positions)
        positions = flat_indices(outer, tuple(shape[dim] for dim in roles.positions))
        blocks = stored.transpose(roles.order).reshape(len(positions), *region_shape(region))
        with writing(self.path):
            for position, block in zip(positions, blocks, strict=True):
                self.store.put(int(position), region, block)
        return values.size, clipped

    def tally(self, counts: tuple[int, int]) -> None:
        self.written += counts[0]
        self.clipped += counts[1]


@contextlib.contextmanager
def map_writer(path: str | os.PathLike[str], spec: MapSpec) -> Iterator[MapWriter]:
    """Write a map: OME-Zarr if the name ends in `.zarr`, else TIFF.

    The map takes its name, replacing any earlier one, when the block ends with every value written.
    After an error or an interrupt nothing is left. Clipped values are reported in a warning.
    """
    path = Path(path)
    if path.suffix.lower() == ".zarr":
        from .omezarr.writing import open_store
    else:
        from .tiff.writing import open_store

    with atomic_path(path) as partial, open_store(partial, spec) as store:
        writer = MapWriter(path, spec, store)
        yield writer
        if writer.written != math.prod(spec.shape):
            raise RuntimeError(f"{path} got {writer.written} of its {math.prod(spec.shape)} values.")
    if writer.clipped:
        low, high = spec.encoding.limits
        warnings.warn(
            f"{path}: {writer.clipped} values lay outside {low:g} to {high:g}, the range of this "
            f"{spec.encoding.dtype} map, and were clipped. Write float32 to keep them.",
            stacklevel=3,
        )


def check_disk(folder: str | os.PathLike[str], nbytes: int) -> None:
    """Refuse if the disk of a folder, which need not exist yet, has no room for so many bytes."""
    folder = Path(folder).absolute()
    with writing(folder):
        free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    if nbytes > free:
        raise FileError(
            f"The maps need {size_text(nbytes)}, but the disk of {folder} has {size_text(free)} free. "
            "Free some space, write elsewhere, or choose fewer maps or a smaller dtype."
        )


def size_text(nbytes: float) -> str:
    """A number of bytes for people.

    >>> size_text(900), size_text(5 * 2**30)
    ('900 bytes', '5.0 GiB')
    """
    power = min(int(math.log2(max(nbytes, 1)) / 10), 5)
    return f"{nbytes / 1024**power:.1f} {'KMGTP'[power - 1]}iB" if power else f"{nbytes:.0f} bytes"
