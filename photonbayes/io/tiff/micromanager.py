"""Micro-Manager stacks. Their index of planes is written as they go, so it outlives a crash."""

from __future__ import annotations

import glob
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from natsort import natsorted

from ..limits import ALONE, IncompleteError, planes_text
from ..metadata import Metadata, microns, seconds
from ..series import GRID, frame_stamps, gridded, ranks, whole_parts
from ..stack import Stack
from .ome import check_files, file_places, ome_header, ome_metadata, ome_stamps
from .pages import PAGE, Tiff, open_tiff
from .planes import page_stack
from .tags import tag_metadata

_MARK = 54773648
_PLANE_TAG = 51123
_ELAPSED = re.compile(rb'"ElapsedTime-ms"\s*:\s*"?(-?\d+\.?\d*(?:[eE][-+]?\d+)?)')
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
    lost, present, found = [], [], []
    for path in files:
        with open_tiff(path) as part:
            own_summary, index_map = _header(part)
            if path != tiff.path and _identity(own_summary) != _identity(summary):
                continue
            pages = part.like_first() if part.format == tiff.format else part.pages[:0]
            row_of = {offset: row for row, offset in enumerate(pages["directory"].tolist())}
            rows = np.array([row_of.get(offset, -1) for offset in index_map[:, 4].tolist()], np.int64)
            lost.append(index_map[rows < 0, :4])
            present.append(index_map[rows >= 0, :4])
            found.append(stamped(part, len(paths), pages[rows[rows >= 0]], present[-1]))
            paths.append(path)
    indices, planes, missing = np.concatenate(present), np.concatenate(found), np.concatenate(lost)
    if len(missing):
        names = planes_text(missing, GRID, np.concatenate([indices, missing]).max(0) + 1)
        raise IncompleteError(f"{tiff.path} lacks the planes {names}. A file is cut off: copy it again.").of(
            paths
        )
    metadata = summary_metadata(summary)
    images = xml[0].findall("{*}Image/{*}Pixels") if xml else []
    if images:
        metadata = ome_metadata(images[0]).completed(metadata)
    for position, pixels in enumerate(images):
        own = indices[:, 3] == position
        planes["time"][own] = np.fmin(planes["time"][own], ome_stamps(pixels, indices[own, 2].tolist()))
    frames, planned = indices[:, 2].max() + 1, int(summary.get("Frames") or 1)
    notes = [f"It holds {frames} of the {planned} frames that were planned."] if frames < planned else []
    if linked:
        positions = int(summary.get("Positions") or 1)
    else:
        channels = np.unique(indices[:, 0]).tolist()
        if len(metadata.channel_names or ()) > channels[-1]:
            metadata = metadata.picked("C", channels)
        indices, positions = ranks(indices), 1
    return indexed_stacks(tiff, paths, indices, planes, metadata, "Micro-Manager TIFF", notes, positions)


def stamped(tiff: Tiff, number: int, pages: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """These pages of the file with this number, with the time of the first of each frame and position."""
    planes = np.zeros(len(pages), [("page", PAGE), ("time", "f8")])
    planes["page"], planes["time"] = pages, np.nan
    planes["page"]["file"] = number
    leading = np.unique(indices[:, 2:], axis=0, return_index=True)[1]
    planes["time"][leading] = tiff.stamps(pages[leading], _PLANE_TAG, _ELAPSED) / 1000
    return planes


def indexed_stacks(
    tiff: Tiff,
    paths: list[Path],
    indices: np.ndarray,
    planes: np.ndarray,
    metadata: Metadata,
    format: str,
    notes: Sequence[str],
    positions: int = 1,
) -> list[Stack]:
    """The stacks of `stamped` planes at their indices along `GRID`, of so many positions at least."""
    table, filled = gridded(tiff.path, indices, planes, np.maximum(indices.max(0) + 1, (1, 1, 1, positions)))
    try:
        parts, remarks = whole_parts(tiff.path, filled, f"Put all its files in one folder. {ALONE}")
    except IncompleteError as error:
        raise error.of(paths) from None
    frames = parts[0]["T"].stop
    times = frame_stamps(np.where(filled, table["time"], np.nan), GRID)[:, :frames]
    metadata = metadata.completed(tag_metadata(tiff.first)).timed(times)
    whole = page_stack(
        paths, table["page"][:, :, :frames], tiff.format, GRID, metadata, format, notes=[*notes, *remarks]
    )
    return [whole] if len(parts) == 1 else [whole.select(**part).standard() for part in parts]


def is_marked(tiff: Tiff, mark: int) -> bool:
    tiff.file.filehandle.seek(8)
    return tiff.file.filehandle.read(4) == struct.pack(f"{tiff.file.byteorder}I", mark)


def _header(tiff: Tiff) -> tuple[dict[str, Any], np.ndarray]:
    """The summary, and a row of C, Z, T, P and page offset for each plane."""
    header = {}
    if is_marked(tiff, _MARK):
        header = tifffile.read_micromanager_metadata(tiff.file.filehandle, {"Summary", "IndexMap"})
    index_map = np.asarray(header.get("IndexMap", np.empty((0, 5))), np.int64)
    return header.get("Summary", {}), index_map[index_map[:, 4] > 0]


def _siblings(path: Path) -> list[Path]:
    prefix, marker, _ = path.name.rpartition("_MMStack")
    others = path.parent.glob(f"{glob.escape(prefix)}_MMStack*.tif") if marker else ()
    return natsorted({path, *others}, key=lambda file: file.name.partition(".ome")[0])


def _identity(summary: dict[str, Any]) -> list[Any]:
    return [summary.get(key) for key in ("Prefix", "UUID", "StartTime", "Time", *_PLANNED)]


def summary_metadata(summary: dict[str, Any]) -> Metadata:
    step = summary.get("z-step_um")
    return Metadata(
        pixel_size=microns(summary.get("PixelSize_um")),
        z_step=microns(abs(step) if isinstance(step, int | float) else step),
        frame_interval=seconds(summary.get("Interval_ms"), "ms"),
        channel_names=tuple(map(str, summary.get("ChNames") or ())) or None,
    )
