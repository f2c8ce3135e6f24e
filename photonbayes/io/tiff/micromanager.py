"""Micro-Manager stacks. Their index of planes is written as they go, so it outlives a crash."""

from __future__ import annotations

import glob
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from natsort import natsorted

from ..limits import ALONE, MAX_PLANES, IncompleteError, absurd, unfinished
from ..metadata import Metadata, microns, seconds
from ..stack import Stack
from .ome import check_files, file_places, ome_header, ome_metadata
from .pages import Tiff, open_tiff
from .planes import gridded, page_stack
from .tags import tag_metadata

_INDEX_MARK = 54773648
_AXES = "CZTP"
_PLANNED = ("Channels", "Slices", "Frames", "Positions")


def read_micromanager(tiff: Tiff, linked: bool) -> list[Stack]:
    summary, index_map = _header(tiff)
    if not len(index_map):
        return []
    xml = ome_header(tiff)
    files = _siblings(tiff.path) if linked else [tiff.path]
    if linked and xml and len(named := set(file_places(*xml).values())) > len(files):
        check_files(tiff.path, [*natsorted(named - set(files), key=str), *files])
    paths: list[Path] = []
    listed, present, found = [], [], []
    for path in files:
        with open_tiff(path) as part:
            own_summary, index_map = _header(part)
            if path != tiff.path and _identity(own_summary) != _identity(summary):
                continue
            pages = part.like_first() if part.format == tiff.format else part.pages[:0]
        pages["file"] = len(paths)
        row_of = {offset: row for row, offset in enumerate(pages["directory"].tolist())}
        rows = np.array([row_of.get(offset, -1) for offset in index_map[:, 4].tolist()], np.int64)
        paths.append(path)
        listed.append(index_map[:, :4])
        present.append(index_map[rows >= 0, :4])
        found.append(pages[rows[rows >= 0]])
    indices, pages, every = np.concatenate(present), np.concatenate(found), np.concatenate(listed)
    shape, intact = (every.max(0) + 1).tolist(), len(every) == len(indices)
    planned = [int(summary.get(key) or 1) for key in _PLANNED]
    if linked:
        shape[3] = max(shape[3], planned[3])
    if math.prod(shape) > MAX_PLANES:
        raise absurd(tiff.path, f"{math.prod(shape):,} planes, and {MAX_PLANES:,} is the limit")
    notes, last = [], indices[:, 2] == shape[2] - 1
    if linked and intact and shape[2] > 1 and 0 < last.sum() < np.count_nonzero(indices[:, 2] == 0):
        notes.append(unfinished(f"frame {shape[2]}", int(last.sum())))
        indices, pages, shape[2] = indices[~last], pages[~last], shape[2] - 1
    elif shape[2] < planned[2]:
        notes.append(f"It holds {shape[2]} of the {planned[2]} frames that were planned.")
    table, missing = gridded(indices, pages, shape if linked or not intact else None, _AXES)
    if missing:
        advice = (
            f"Put all its files in one folder. {ALONE}" if intact else "A file is cut off: copy it again."
        )
        raise IncompleteError(f"{tiff.path} lacks the planes {missing}. {advice}").of(paths)
    metadata = _metadata(summary)
    if xml and (pixels := xml[0].find("{*}Image/{*}Pixels")) is not None:
        metadata = ome_metadata(pixels).completed(metadata)
    metadata = metadata.completed(tag_metadata(tiff.first))
    return [page_stack(paths, table, tiff.format, _AXES, metadata, "Micro-Manager TIFF", notes=notes)]


def _header(tiff: Tiff) -> tuple[dict[str, Any], np.ndarray]:
    """The summary, and a row of C, Z, T, P and page offset for each plane."""
    header = {}
    tiff.file.filehandle.seek(8)
    if tiff.file.filehandle.read(4) == struct.pack(f"{tiff.file.byteorder}I", _INDEX_MARK):
        header = tifffile.read_micromanager_metadata(tiff.file.filehandle, {"Summary", "IndexMap"})
    index_map = np.asarray(header.get("IndexMap", np.empty((0, 5))), np.int64)
    return header.get("Summary", {}), index_map[index_map[:, 4] > 0]


def _siblings(path: Path) -> list[Path]:
    prefix, marker, _ = path.name.rpartition("_MMStack")
    others = path.parent.glob(f"{glob.escape(prefix)}_MMStack*.tif") if marker else ()
    return natsorted({path, *others}, key=lambda file: file.name.partition(".ome")[0])


def _identity(summary: dict[str, Any]) -> list[Any]:
    return [summary.get(key) for key in ("Prefix", "UUID", "StartTime", "Time", *_PLANNED)]


def _metadata(summary: dict[str, Any]) -> Metadata:
    step = summary.get("z-step_um")
    return Metadata(
        pixel_size=microns(summary.get("PixelSize_um")),
        z_step=microns(abs(step) if isinstance(step, int | float) else step),
        frame_interval=seconds(summary.get("Interval_ms"), "ms"),
        channel_names=tuple(map(str, summary.get("ChNames") or ())) or None,
    )
