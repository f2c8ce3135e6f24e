"""Where maps go, and in what form."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

import numpy as np

from ..api.posterior import Posterior
from ..blocks import Region
from ..errors import FileError, InputError
from ..io.encoding import Encoding
from ..io.maps import MapSpec
from ..io.omezarr.writing import check_ready
from ..io.stack import Stack
from ..progress import Meter, Progress
from ..threads import parallel_map
from .readout import Map
from .tiling import contiguous_cell, grid

Format = Literal["tiff", "zarr"]

_SUFFIXES = {"tiff": ".tif", "zarr": ".ome.zarr"}


class Span(NamedTuple):
    """The range that the values of some maps stay in, and the size of one photon in their units."""

    low: float
    high: float
    photon: float


@dataclass(frozen=True)
class Output:
    folder: Path
    maps: tuple[Map, ...]
    format: Format = "tiff"
    dtype: str = "float32"
    compression: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.format not in _SUFFIXES:
            raise InputError(f"format must be tiff or zarr, not {self.format!r}.")
        if self.format == "zarr":  # A missing package is named before the fit, not after it.
            check_ready(self.compression)
        if self.folder.is_file():
            raise FileError(f"The output {self.folder} is a file. Name a folder for the maps.")
        MapSpec("mean", (1, 1), "YX", encoding=Encoding(self.dtype), compression=self.compression)

    @property
    def scaled(self) -> bool:
        """Whether the values must be known roughly before they can be stored."""
        return Encoding(self.dtype).missing is not None

    def path(self, summary: Map, name: PurePath) -> Path:
        """Each map has a folder of its own, because some tools join every TIFF of a folder."""
        return (
            self.folder / summary.name / name.parent / f"{name.name}_{summary.name}{_SUFFIXES[self.format]}"
        )

    def encoding(self, spans: Iterable[Span]) -> Encoding:
        """One encoding that holds all these ranges of values. `spans` is used for integers only."""
        if not self.scaled:
            return Encoding(self.dtype)
        lows, highs, photons = zip(*spans, strict=True)
        encoding = Encoding.spanning(self.dtype, min(lows), max(highs))
        if (step := encoding.scale / min(photons)) > 1:
            warnings.warn(
                f"One step of these {self.dtype} maps is {step:.3g} photons, so fainter detail is lost. "
                "A larger dtype keeps it.",
                stacklevel=4,
            )
        return encoding

    def spec(
        self, summary: Map, view: Stack, encoding: Encoding, chunks: tuple[int, ...] | None = None
    ) -> MapSpec:
        if summary.name == "probability":
            encoding = Encoding.spanning(self.dtype, 0, 1)
        return MapSpec.like(
            view, summary.name, encoding=encoding, compression=self.compression, chunks=chunks
        )

    def nbytes(self, view: Stack, maps: Sequence[Map]) -> int:
        """The most that these maps take on disk once they are written."""
        return sum(self.spec(summary, view, Encoding(self.dtype)).nbytes for summary in maps)


def value_span(posterior: Posterior, progress: Progress | None = None) -> Span:
    """The range that the maps stay in, from one pass over the image."""
    rates, view = posterior._rates, posterior.image
    meter = Meter(view.size, progress)

    def brightest(region: Region) -> float:
        values = view[region]
        meter.advance(values.size)
        peak = float(np.fmax.reduce(values, axis=None))
        return peak if math.isfinite(peak) else -math.inf

    peak = max(parallel_map(brightest, list(grid(view.shape, contiguous_cell(view.shape, 2**22))), 2**22))
    frame = tuple(slice(0, n) for n in (1, 1, rates.stack.length("Y"), rates.stack.length("X")))
    rate = 0.0
    for channel in rates.model.channels:
        scale, shift = channel.detector.affine(frame, "input")
        rate = max(rate, float(np.max((peak - shift) / scale)))
    rate += 5 * math.sqrt(rate) + 10  # Room for the upper end of an interval.
    scale, shift = rates.readout.scale, rates.readout.shift
    return Span(float(shift.min()), float(np.max(scale * rate + shift)), float(scale.min()))
