"""Maps as TIFF: an ImageJ hyperstack where that format can hold them, else OME-TIFF."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from ... import __version__
from ...axes import Roles
from ...blocks import Region
from ..mapspec import MapSpec, Store
from ..sources import flat_indices

RECORD_TAG = 64512
"""A private tag that holds `MapSpec.record` as JSON."""

_CLASSIC_LIMIT = 2**32 - 2**25
_STRIP_BYTES = 2**18


@dataclass
class _RawPlanes:
    """Uncompressed planes, one after the other. Plain writes keep memory flat, as a memory map would not."""

    file: IO[bytes]
    start: int
    spec: MapSpec
    lock: threading.Lock = field(default_factory=threading.Lock)

    def put(self, position: int, region: Region, values: np.ndarray) -> None:
        *planes, height, width = self.spec.stored_shape
        rows, columns = region[-2:]
        places = flat_indices((slice(position, position + 1), *region[:-2]), tuple(planes))
        # Rows of full width lie together in the file.
        run = values.shape[-1] * (values.shape[-2] if values.shape[-1] == width else 1)
        blocks = np.ascontiguousarray(values, _stored_dtype(self.spec)).reshape(len(places), -1, run)
        with self.lock:
            for place, block in zip(places.tolist(), blocks, strict=True):
                for row, line in enumerate(block, place * height + rows.start):
                    self.file.seek(self.start + (row * width + columns.start) * line.itemsize)
                    self.file.write(line.data)


@contextlib.contextmanager
def open_store(path: Path, spec: MapSpec) -> Iterator[Store]:
    """Blocks come in any order, so a compressed map is gathered in a raw file and packed at the end."""
    options = _options(spec)
    if spec.compression is None:
        layout = tifffile.imwrite(path, **options, returnoffset=True)
        assert layout is not None
        with path.open("r+b") as file:
            yield _RawPlanes(file, layout[0], spec)
        return
    with tempfile.TemporaryFile(prefix=".", dir=path.parent) as file:
        yield _RawPlanes(file, 0, spec)
        file.seek(0)
        *_, height, width = spec.stored_shape
        rows = min(max(_STRIP_BYTES // (width * options["dtype"].itemsize), 1), height)
        strips = _packed_strips(file, spec, rows)
        tifffile.imwrite(path, strips, **options, compression=spec.compression, rowsperstrip=rows)


def _packed_strips(file: IO[bytes], spec: MapSpec, rows: int) -> Iterator[bytes]:
    pack = tifffile.TIFF.COMPRESSORS[{"zlib": 8, "zstd": 50000, "lzw": 5}[str(spec.compression)]]
    *planes, height, width = spec.stored_shape
    for _ in np.ndindex(*planes):
        for top in range(0, height, rows):
            yield bytes(pack(file.read(min(rows, height - top) * width * _stored_dtype(spec).itemsize)))


def _stored_dtype(spec: MapSpec) -> np.dtype:
    return np.dtype(spec.encoding.dtype).newbyteorder("<")


def _options(spec: MapSpec) -> dict[str, Any]:
    tags = [(RECORD_TAG, "s", 0, json.dumps(spec.record()), True)]
    options = {"dtype": _stored_dtype(spec), "byteorder": "<", "photometric": "minisblack", "extratags": tags}
    options["software"] = f"photonbayes {__version__}"
    # Noise can grow when it is compressed, by up to a half with LZW.
    big = spec.nbytes * (1.5 if spec.compression else 1) > _CLASSIC_LIMIT
    foreign = spec.compression == "zstd" or spec.encoding.dtype == "float64" or "H" in spec.axes
    if big or foreign or spec.stored_shape[0] > 1:
        # ImageJ would open a classic TIFF itself and ignore the XML. It hands a BigTIFF to Bio-Formats.
        return options | _ome_options(spec) | {"bigtiff": True}
    return options | _imagej_options(spec)


def _imagej_options(spec: MapSpec) -> dict[str, Any]:
    metadata, encoding = spec.metadata, spec.encoding
    _, frames, slices, channels, height, width = spec.stored_shape
    if "T" not in spec.axes and slices == 1:  # An unnamed axis is what ImageJ calls slices.
        frames, slices = 1, frames
    header: dict[str, Any] = {"axes": "TZCYXS", "Info": _summary(spec)}
    options = {"imagej": True, "shape": (frames, slices, channels, height, width, 1), "metadata": header}
    if metadata.pixel_size or metadata.z_step:
        header["unit"] = "um" if metadata.pixel_size else "pixel"
    if metadata.pixel_size:
        options["resolution"] = (1 / metadata.pixel_size, 1 / (metadata.step("Y") or 1))
    if metadata.z_step:
        header |= {"spacing": metadata.z_step} | ({} if metadata.pixel_size else {"zunit": "um"})
    if metadata.frame_interval:
        header["finterval"] = metadata.frame_interval
    if metadata.channel_names:
        header["Labels"] = _channel_names(spec) * (frames * slices)
    if encoding.missing is not None:
        header |= {"cf": 0, "c0": encoding.offset, "c1": encoding.scale, "vunit": "value"}
    return options


def _ome_options(spec: MapSpec) -> dict[str, Any]:
    """Each position is an OME image. A second description lets tifffile, and so napari, see them all."""
    metadata = spec.metadata
    positions, frames, slices, channels, height, width = spec.stored_shape
    known = {
        "PhysicalSizeX": metadata.pixel_size,
        "PhysicalSizeY": metadata.step("Y"),
        "PhysicalSizeZ": metadata.z_step,
        "TimeIncrement": metadata.frame_interval,
        "Channel": metadata.channel_names and {"Name": _channel_names(spec)},
        "Description": _summary(spec),
    }
    lengths = {"T": frames, "Z": slices, "C": channels, "Y": height, "X": width}
    stored = list(lengths.items())
    if along := spec.bins_along:  # OME calls it a modulo axis, which subdivides the one before it.
        place = "TZ".index(along)
        stored[place : place + 1] = (along, 1), ("H", lengths[along])
    xml = tifffile.OmeXml()
    for _ in range(positions):
        xml.addimage(
            spec.encoding.dtype,
            tuple(length for _, length in stored),
            (frames * slices * channels, 1, 1, height, width, 1),
            axes="".join(letter for letter, _ in stored),
            **{key: value for key, value in known.items() if value},
        )
    order = Roles.of(spec.axes).order
    shape, axes = [spec.shape[dim] for dim in order], "".join(spec.axes[dim] for dim in order)
    description = xml.tostring(declaration=True).encode()
    options = {"shape": shape, "description": description, "ome": False}
    options["metadata"] = {"axes": axes} if positions > 1 else None
    if metadata.pixel_size:
        resolution = (1e4 / metadata.pixel_size, 1e4 / (metadata.step("Y") or 1))
        options |= {"resolution": resolution, "resolutionunit": "centimeter"}
    return options


def _channel_names(spec: MapSpec) -> list[str]:
    return [re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", name) for name in spec.metadata.channel_names or ()]


def _summary(spec: MapSpec) -> str:
    encoding = spec.encoding
    summary = f"photonbayes {__version__}: {spec.map_name} map, axes {spec.axes}."
    if names := _channel_names(spec):
        summary += f" Channels: {', '.join(names)}."
    if encoding.missing is None:
        return summary
    formula = f"value = {encoding.offset:g} + {encoding.scale:g} * stored"
    return f"{summary} {formula}; {encoding.missing} is no value."
