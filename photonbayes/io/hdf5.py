"""HDF5 and NWB, through h5py."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..blocks import Region
from ..errors import FileError
from .dimensions import axes_from_names, axes_from_shape
from .extras import optional
from .limits import IncompleteError, check_array, listed
from .metadata import Metadata, microns, seconds
from .sources import OnDisk
from .stack import Stack

_MICROSCOPES = ("TwoPhotonSeries", "OnePhotonSeries")


def read_hdf5(path: Path, linked: bool) -> list[Stack]:
    """The movies of an NWB file. In any other, the arrays of three axes or more, or else those of two."""
    with _open(path) as file:
        nodes: list[Any] = []
        file.visititems(lambda _, node: nodes.append(node))
        if "nwb_version" in file.attrs:
            found = [
                node
                for node in nodes
                if _text(node.attrs.get("neurodata_type")) in (*_MICROSCOPES, "ImageSeries")
            ]
            kept = [node for node in found if _text(node.attrs["neurodata_type"]) in _MICROSCOPES] or found
            stacks = [_nwb(path, node) for node in kept]
        else:
            arrays = [node for node in nodes if getattr(node, "shape", None) and node.dtype.kind in "buif"]
            found = [node for node in arrays if node.size and sum(length > 1 for length in node.shape) > 1]
            kept = [node for node in found if node.ndim > 2] or found
            stacks = [_plain(path, node) for node in kept]
        if not stacks:
            raise FileError(f"{path} holds no image or movie. Save one in it as an array of numbers.")
        left_out = [node.name for node in found if node not in kept]
        notes = (f"Left out {listed(left_out)}.",) if left_out else ()
        return [
            replace(stack, notes=(f"Read from {node.name}.",) * (len(found) > 1) + stack.notes + notes)
            for stack, node in zip(stacks, kept, strict=True)
        ]


def _open(path: Path) -> Any:
    # Network drives often have no locks.
    return optional("h5py", f"Reading {path}", "h5py").File(path, "r", locking=False)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _stack(path: Path, name: str, array: Any, axes: str, metadata: Metadata, format: str) -> Stack:
    """HDF5 gives a fill value, without a word, for parts that it cannot find or that were never written."""
    check_array(path, array.shape, array.dtype, array.chunks or ())
    home = Path(array.file.filename)
    others = (
        {home.parent / own.file_name for own in array.virtual_sources() if own.file_name != "."}
        if array.is_virtual
        else set()
    )
    if missing := sorted(other.name for other in others if not other.is_file()):
        raise IncompleteError(f"{path} takes its values from {listed(missing)}. Put these beside it.")
    notes = []
    if array.chunks:
        chunks = math.prod(
            math.ceil(length / chunk) for length, chunk in zip(array.shape, array.chunks, strict=True)
        )
        if unwritten := chunks - array.id.get_num_chunks():
            notes.append(
                f"{unwritten} of its {chunks} chunks were never written, and read as {array.fillvalue}."
            )
    values = OnDisk(path, array.shape, array.dtype, partial(_read, path, name))
    return Stack.of(values, axes, metadata, files=(path, *sorted(others)), format=format, notes=tuple(notes))


def _read(path: Path, name: str, region: Region) -> np.ndarray:
    with _open(path) as file:
        return file[name][region]


def _plain(path: Path, array: Any) -> Stack:
    """Axes are named by HDF5's own labels or ilastik's `axistags`, and steps by Fiji's `element_size_um`."""
    names = [dim.label for dim in array.dims]
    if "axistags" in array.attrs:
        names = [axis["key"] for axis in json.loads(array.attrs["axistags"])["axes"]]
    named = any(names) and len(names) == array.ndim
    width, height, depth = [
        *map(microns, np.ravel(array.attrs.get("element_size_um", []))[::-1]),
        None,
        None,
        None,
    ][:3]
    axes = axes_from_names(names) if named else axes_from_shape(array.shape)
    stack = _stack(path, array.name, array, axes, Metadata(width, height, depth), "HDF5")
    return stack.standard() if named else stack


def _nwb(path: Path, series: Any) -> Stack:
    """The schema puts X before Y."""
    if "external_file" in series:
        outside = listed([_text(name) for name in series["external_file"]])
        raise FileError(
            f"{path} keeps the frames of {series.name} in other files. Name those instead: {outside}."
        )
    data, grid = series["data"], series.get("imaging_plane/grid_spacing")
    steps = [] if grid is None else [microns(step, _text(grid.attrs.get("unit", "meters"))) for step in grid]
    width, height, depth = [*steps, None, None, None][:3]
    rate = series["starting_time"].attrs.get("rate") if "starting_time" in series else None
    metadata = Metadata(width, height, depth, seconds(rate and 1 / float(rate)))
    if "timestamps" in series and series["timestamps"].shape == data.shape[:1]:
        metadata = metadata.timed(series["timestamps"][:])
    return _stack(path, f"{series.name}/data", data, "TXYZ"[: data.ndim], metadata, "NWB").standard()
