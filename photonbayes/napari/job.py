"""The work behind the button: fit, one plane, then everything. It knows nothing of Qt."""

from __future__ import annotations

import gc
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..api.fitting import infer
from ..api.posterior import Posterior
from ..blocks import Region
from ..detector import Camera
from ..io import Stack, read
from ..priors.base import Effort

IN_MEMORY_PIXELS = 2**26
"""Larger maps stay on disk."""

_CHUNK_SIDE = 2048


@dataclass(frozen=True)
class Maps:
    posterior: Posterior
    """Of the whole layer. It holds no values, and computes a pixel's again when it is clicked."""
    values: dict[str, Any]
    limits: dict[str, tuple[float, float]]
    """The range of each map in the previewed plane, since napari would have to read a map to find it."""
    region: Region | None = None
    """The part that a preview shows."""


@dataclass(frozen=True)
class Job:
    stack: Stack
    plane: Region
    level: float = 0.9
    effort: Effort = "normal"
    camera: Camera | None = None

    def run(self, progress: Callable[[str, float], None]) -> Iterator[Maps]:
        """Yield the preview, unless it is all there is, and then the whole maps.

        `progress` gets a stage and the share of it that is done, from any thread, and may raise to cancel.
        """
        posterior = infer(
            self.stack, effort=self.effort, camera=self.camera, progress=partial(progress, "Fitting")
        )
        part = posterior[self.plane].compute(partial(progress, "Previewing"))
        values = {"mean": part.mean, "width": part.width(self.level)}
        limits = {name: _limits(plane) for name, plane in values.items()}
        if part.shape != posterior.shape:
            yield Maps(posterior, values, limits, self.plane)
            values = self._whole(posterior, partial(progress, "Computing"))
        yield Maps(posterior, values, limits)

    def _whole(self, posterior: Posterior, progress: Callable[[float], None]) -> dict[str, Any]:
        """By way of files, because writing takes the same memory whatever the size."""
        gc.collect()  # Deleted layers linger in cycles, and their maps on disk with them.
        folder = _Folder()
        try:
            paths = posterior.write(
                folder.path, maps=("mean", "width"), level=self.level, name="map", progress=progress
            )
            if self.stack.size > IN_MEMORY_PIXELS:
                return {name: _OnDisk(read(path), folder).lazy() for name, path in paths.items()}
            return {name: np.asarray(read(path)) for name, path in paths.items()}
        except BaseException:
            folder.remove()  # The traceback would keep it.
            raise


class _Folder:
    """A temporary folder that lasts as long as something refers to it."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="photonbayes-")
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class _OnDisk:
    """A map that keeps its folder from being removed."""

    stack: Stack
    folder: _Folder

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stack.shape

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.stack[index]

    @property
    def dtype(self) -> np.dtype:
        return self.stack.dtype

    def lazy(self) -> da.Array:
        chunks = tuple(_CHUNK_SIDE if letter in "YX" else 1 for letter in self.stack.axes)
        meta = np.empty((0,) * len(chunks), self.dtype)
        return da.from_array(self, chunks, name=False, fancy=False, meta=meta)


def _limits(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0, 0.999]).tolist()
    return low, high if high > low else low + (abs(low) or 1e-6)
