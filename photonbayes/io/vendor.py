"""Makers' own formats, through bioio."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..blocks import Region
from ..errors import FileError
from .arrays import check_values
from .extras import optional
from .formats import VENDOR_PLUGINS
from .metadata import Metadata, microns, seconds
from .sequences import as_positions
from .stack import Stack

_LETTERS = {letter: letter for letter in "TZCYX"} | {"M": "P", "S": "C"}
_one_at_a_time = threading.Lock()  # Not every plugin can be called from two threads.


@dataclass(frozen=True)
class _Scene:
    path: Path
    scene: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        with _one_at_a_time:
            try:
                array = _lazy_array(self.path, self.scene, self.path.stat().st_mtime_ns)
                return np.asarray(array[region].compute(scheduler="synchronous"))
            except (MemoryError, FileError):
                raise
            except Exception as error:  # Each plugin has its own exceptions.
                raise FileError(
                    f"Cannot read {self.path}: {error}. Copy it again, or export it as OME-TIFF."
                ) from error


def _image(path: Path) -> Any:
    plugin = VENDOR_PLUGINS[path.suffix.lower()]
    bioio, reader = (
        optional(module, f"Reading {path}", f"bioio {plugin}")
        for module in ("bioio", plugin.replace("-", "_"))
    )
    return bioio.BioImage(path, reader=reader.Reader, reconstruct_mosaic=False)


@lru_cache(maxsize=4)
def _lazy_array(path: Path, scene: int, version: int) -> Any:
    image = _image(path)
    image.set_scene(scene)
    return image.dask_data


def read_vendor(path: Path, linked: bool) -> list[Stack]:
    image = _image(path)
    stacks = as_positions([_scene(image, path, scene) for scene in range(len(image.scenes))])
    return [replace(stack, files=(path,), format=f"{path.suffix[1:].upper()} (bioio)") for stack in stacks]


def _scene(image: Any, path: Path, scene: int) -> Stack:
    image.set_scene(scene)
    source = _Scene(path, scene, tuple(image.shape), np.dtype(image.dtype))
    check_values(source.shape, source.dtype, str(path))
    axes = ""
    for name, length in zip(image.dims.order, source.shape, strict=True):
        letter = _LETTERS.get(name, "Q") if length > 1 or name in "YX" else "Q"
        axes += "Q" if letter in axes else letter
    sizes, interval = image.physical_pixel_sizes, image.time_interval
    metadata = Metadata(
        microns(sizes.X),
        microns(sizes.Y),
        microns(sizes.Z and abs(sizes.Z)),
        seconds(interval.total_seconds() if hasattr(interval, "total_seconds") else interval),
        tuple(map(str, image.channel_names or ())) or None,
    )
    return Stack.of(source, axes, metadata).standard()
