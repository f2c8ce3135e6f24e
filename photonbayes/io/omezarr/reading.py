"""OME-Zarr images, plates and collections, at full resolution, and plain Zarr arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from ...axes import Roles
from ...blocks import Region
from ...errors import FileError
from ..arrays import axes_from_names, check_values
from ..extras import optional
from ..limits import MAX_PIECE_BYTES, MAX_VALUES, absurd
from ..maps import MapSpec
from ..metadata import Metadata, microns, seconds
from ..sequences import as_positions
from ..sources import Joined
from ..stack import Stack
from .writing import PACKAGES, stored_axes


@dataclass(frozen=True)
class _Chunks:
    """A Zarr array whose failures name its folder."""

    array: Any
    path: Path

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.array.dtype)

    def __getitem__(self, region: Region, /) -> np.ndarray:
        try:
            return np.asarray(self.array[region])
        except MemoryError:
            raise
        except Exception as error:  # Each codec has its own exceptions.
            where = ", ".join(f"{part.start}:{part.stop}" for part in region)
            raise FileError(f"Cannot read [{where}] from {self.path}: {error}. Copy it again.") from error


def read_zarr(path: Path, linked: bool) -> list[Stack]:
    node = optional("zarr", f"Reading {path}", PACKAGES).open(path, mode="r")
    if record := node.attrs.get("photonbayes"):
        stacks = [_map(node, MapSpec.from_record(record), path)]
    elif hasattr(node, "shape"):
        names = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        stacks = [Stack.of(_checked(node, path), axes_from_names(names or [None] * node.ndim))]
    else:
        stacks = as_positions([_image(group, path) for group in _image_groups(node)])
    if not stacks:
        raise FileError(
            f"{path} holds no OME-Zarr image. Name the folder of an image or of an array within it."
        )
    return [replace(stack, files=(path,), format="OME-Zarr") for stack in stacks]


def _ome(group: Any) -> dict[str, Any]:
    """Version 0.5 nests what earlier ones keep at the top."""
    attributes = dict(group.attrs)
    return dict(attributes.get("ome", attributes))


def _image_groups(group: Any) -> list[Any]:
    ome = _ome(group)
    if "multiscales" in ome:
        return [group]
    members = ome.get("plate", {}).get("wells") or ome.get("well", {}).get("images") or ()
    names = [member["path"] for member in members] or natsorted(filter(str.isdecimal, group.group_keys()))
    return [image for name in names for image in _image_groups(group[name])]


def _checked(array: Any, path: Path) -> _Chunks:
    source = _Chunks(array, path)
    check_values(source.shape, source.dtype, str(path))
    if math.prod(source.shape) > MAX_VALUES:
        raise absurd(path, f"the shape {source.shape}")
    if math.prod(array.chunks) * source.dtype.itemsize > MAX_PIECE_BYTES:
        raise FileError(f"{path} has chunks of more than 1 GiB. Save it with smaller ones.")
    return source


def _image(group: Any, path: Path) -> Stack:
    ome = _ome(group)
    multiscale = ome["multiscales"][0]
    dataset = multiscale["datasets"][0]
    source = _checked(group[dataset["path"]], path)
    described = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in multiscale.get("axes", "tczyx"[-len(source.shape) :])
    ]
    axes = axes_from_names(
        [a["type"] if a.get("type") in ("time", "channel") else a["name"] for a in described]
    )
    scale = np.ones(len(axes))
    for holder in (dataset, multiscale):
        for transformation in holder.get("coordinateTransformations") or ():
            scale = scale * transformation.get("scale", 1)
    steps = {
        letter: (step, axis.get("unit")) for letter, step, axis in zip(axes, scale, described, strict=True)
    }
    width, height, depth = (microns(*steps.get(letter, (None,))) for letter in "XYZ")
    names = tuple(str(channel.get("label", "")) for channel in (ome.get("omero") or {}).get("channels", ()))
    metadata = Metadata(
        width, height, depth, seconds(*steps.get("T", (None,))), names if any(names) else None
    )
    return Stack.of(source, axes, metadata).standard()


def _map(root: Any, spec: MapSpec, path: Path) -> Stack:
    axes = stored_axes(spec)
    parts = [
        Stack.of(_checked(group["0"], path), axes).arranged(Roles.of(axes).order)
        for group in _image_groups(root)
    ]
    roles = Roles.of(spec.axes)
    return spec.stack(Joined(parts, tuple(spec.shape[dim] for dim in roles.positions)))
