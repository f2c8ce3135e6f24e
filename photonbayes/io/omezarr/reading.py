"""OME-Zarr images, plates and collections, at full resolution, and plain Zarr arrays."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from ...axes import Roles
from ...errors import FileError
from ..dimensions import axes_from_names
from ..extras import optional
from ..limits import check_array
from ..mapspec import MapSpec
from ..metadata import Metadata, microns, seconds
from ..series import as_positions
from ..sources import Joined, OnDisk
from ..stack import Stack
from .writing import PACKAGES, stored_axes

_VERSIONS = re.compile(r"0\.[1-6](?!\d).*")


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


def _checked(array: Any, path: Path) -> OnDisk:
    shape, dtype = tuple(array.shape), np.dtype(array.dtype)
    check_array(path, shape, dtype, array.chunks)
    return OnDisk(path, shape, dtype, array.__getitem__)


def _scale(transformations: Any) -> Any:
    """The product of the scales, which version 0.6 may nest in sequences."""
    return math.prod(
        np.multiply(step.get("scale", 1), _scale(step.get("transformations")))
        for step in transformations or ()
    )


def _described(multiscale: dict[str, Any], version: str, ndim: int) -> tuple[list[Any], Any]:
    """The axes of the full resolution, which are none if they are not stated, and its scale."""
    own = multiscale["datasets"][0].get("coordinateTransformations")
    if systems := multiscale.get("coordinateSystems"):  # Here the image's own transformations lead elsewhere.
        target = own[0].get("output") if own else None
        name = target.get("name") if isinstance(target, dict) else target
        return next((system for system in systems if system["name"] == name), systems[0])["axes"], _scale(own)
    fixed = list("tczyx"[-ndim:]) if version in ("0.1", "0.2") else []
    return multiscale.get("axes", fixed), _scale(own) * _scale(multiscale.get("coordinateTransformations"))


def _image(group: Any, path: Path) -> Stack:
    ome = _ome(group)
    multiscale = ome["multiscales"][0]
    version = str(ome.get("version") or multiscale.get("version") or "0.1")
    way_out = "Name the folder of its first array, and give its axes with --axes."
    if not _VERSIONS.fullmatch(version):
        raise FileError(f"{path} is OME-Zarr {version}, and only 0.1 to 0.6 are known. {way_out}")
    source = _checked(group[multiscale["datasets"][0]["path"]], path)
    stated, scale = _described(multiscale, version, len(source.shape))
    if len(stated) != len(source.shape):
        raise FileError(f"{path} names {len(stated)} of its {len(source.shape)} axes. {way_out}")
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in stated]
    axes = axes_from_names(
        [
            a["type"] if a.get("type") in ("time", "channel") and a["name"] != "h" else a["name"]
            for a in described
        ]
    )
    scale = scale * np.ones(len(axes))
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
