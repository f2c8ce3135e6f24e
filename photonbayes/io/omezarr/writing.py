"""Maps as OME-Zarr 0.5. Several positions are numbered images in one group, as bioformats2raw writes them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...axes import Roles
from ...blocks import Region
from ...errors import InputError
from ..extras import optional
from ..mapspec import MapSpec, Store

PACKAGES = "zarr ome-zarr-models"

_KINDS = {"T": ("time", "second"), "C": ("channel", None)} | dict.fromkeys("ZYX", ("space", "micrometer"))
_DEFAULT_CHUNKS = (1, 1, 512, 512)
_shared_chunks = threading.Lock()


@dataclass(frozen=True)
class _Arrays:
    arrays: tuple[Any, ...]
    axes: str

    def put(self, position: int, region: Region, values: np.ndarray) -> None:
        array, dims = self.arrays[position], ["TZCYX".index(letter) for letter in self.axes]
        index = tuple(region[dim] for dim in dims)
        values = np.moveaxis(values, dims, range(-len(dims), 0)).reshape([values.shape[dim] for dim in dims])
        whole = all(
            part.start % chunk == 0 and (part.stop % chunk == 0 or part.stop == length)
            for part, chunk, length in zip(index, array.chunks, array.shape, strict=True)
        )
        # Part of a chunk is read, changed and written back, which two threads must not do at once.
        with contextlib.nullcontext() if whole else _shared_chunks:
            array[index] = values


def stored_axes(spec: MapSpec) -> str:
    """The axes of each position's array. The format has no unnamed axes, so Q and H lie along T or Z."""
    roles = Roles.of(spec.axes)
    dims = (roles.t, roles.c, roles.z, roles.y, roles.x)
    return "".join(letter for letter, dim in zip("TCZYX", dims, strict=True) if dim is not None)


def check_ready(compression: str | None) -> None:
    """Refuse a compression that the format lacks, and name the packages if they are missing."""
    if compression == "lzw":
        raise InputError("OME-Zarr has no lzw compression. Choose zstd or zlib.")
    for module in ("zarr", "ome_zarr_models"):
        optional(module, "Writing OME-Zarr", PACKAGES)


@contextlib.contextmanager
def open_store(path: Path, spec: MapSpec) -> Iterator[Store]:
    check_ready(spec.compression)
    import zarr
    from ome_zarr_models.v05 import image as models
    from zarr.codecs import GzipCodec, ZstdCodec

    codecs = {None: None, "zlib": GzipCodec(), "zstd": ZstdCodec()}
    positions, axes = spec.stored_shape[0], stored_axes(spec)
    lengths = dict(zip("PTZCYX", spec.stored_shape, strict=True))
    chunks = dict(zip("TZYX", spec.chunks or _DEFAULT_CHUNKS, strict=True))
    image = models.ImageAttrs.model_validate(_image_attributes(spec, axes)).model_dump(
        mode="json", exclude_none=True
    )
    top = image if positions == 1 else {"version": "0.5", "bioformats2raw.layout": 3}
    root = zarr.create_group(
        path.absolute(), zarr_format=3, attributes={"ome": top, "photonbayes": spec.record()}
    )
    groups = (
        [root]
        if positions == 1
        else [root.create_group(str(p), attributes={"ome": image}) for p in range(positions)]
    )
    arrays = tuple(
        group.create_array(
            "0",
            shape=[lengths[letter] for letter in axes],
            chunks=tuple(min(chunks.get(letter, 1), lengths[letter]) for letter in axes),
            dtype=spec.encoding.dtype,
            fill_value=spec.encoding.missing or np.nan,
            compressors=codecs[spec.compression],
            dimension_names=[axis["name"] for axis in image["multiscales"][0]["axes"]],
        )
        for group in groups
    )
    yield _Arrays(arrays, axes)


def _axis(spec: MapSpec, letter: str, axes: str) -> dict[str, Any]:
    kind, unit = _KINDS[letter]
    if letter == spec.bins_along:  # The format allows a type of one's own only in place of the channels.
        return {"name": "h", "type": kind if "C" in axes else "bins"}
    return {"name": letter.lower(), "type": kind, "unit": unit if spec.metadata.step(letter) else None}


def _image_attributes(spec: MapSpec, axes: str) -> dict[str, Any]:
    steps = [spec.metadata.step(letter) for letter in axes]
    multiscale = {
        "name": spec.map_name,
        "axes": [_axis(spec, letter, axes) for letter in axes],
        "datasets": [
            {
                "path": "0",
                "coordinateTransformations": [{"type": "scale", "scale": [s or 1.0 for s in steps]}],
            }
        ],
    }
    attributes: dict[str, Any] = {"version": "0.5", "multiscales": [multiscale]}
    if names := spec.metadata.channel_names:
        # The format keeps channel names among the display settings, which it then requires.
        top = spec.encoding.missing or 100
        window = {"min": 0, "max": top, "start": 0, "end": top}
        channels = [{"label": name, "color": "FFFFFF", "window": window, "active": True} for name in names]
        attributes["omero"] = {"channels": channels}
    return attributes
