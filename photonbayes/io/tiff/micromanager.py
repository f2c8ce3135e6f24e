"""Micro-Manager stacks and NDTiff. Their index of planes is written as they go, so it outlives a crash."""

from __future__ import annotations

import glob
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from natsort import natsorted

from ...errors import FileError
from ..limits import ALONE, IncompleteError, planes_text
from ..metadata import Metadata, microns, seconds
from ..series import GRID, frame_stamps, gridded, positions_note, ranks, whole_parts
from ..stack import Stack
from .ome import check_files, file_places, ome_header, ome_metadata, ome_stamps
from .pages import PAGE, Tiff, open_tiff
from .plain import read_plain
from .planes import page_stack
from .tags import tag_metadata

_INDEX_MARK = 54773648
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
    lost, present, found, elapsed = [], [], [], []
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
            lost.append(index_map[rows < 0, :4])
            present.append(index_map[rows >= 0, :4])
            found.append(pages[rows[rows >= 0]])
            leading = np.unique(present[-1][:, 2:], axis=0, return_index=True)[1]
            elapsed.append(np.full(len(found[-1]), np.nan))
            elapsed[-1][leading] = part.stamps(found[-1][leading], _PLANE_TAG, _ELAPSED) / 1000
    indices, missing = np.concatenate(present), np.concatenate(lost)
    if len(missing):
        names = planes_text(missing, GRID, np.concatenate([indices, missing]).max(0) + 1)
        raise IncompleteError(f"{tiff.path} lacks the planes {names}. A file is cut off: copy it again.").of(
            paths
        )
    shape = indices.max(0) + 1
    if linked:
        shape[3] = max(shape[3], int(summary.get("Positions") or 1))
    metadata = _metadata(summary)
    images = xml[0].findall("{*}Image/{*}Pixels") if xml else []
    if images:
        metadata = ome_metadata(images[0]).completed(metadata)
    stamps = gridded(tiff.path, indices, np.concatenate(elapsed), shape)
    times = frame_stamps(np.where(stamps[1], stamps[0], np.nan), GRID)
    if len(images) == len(times):
        times = np.fmin(times, [ome_stamps(pixels, range(shape[2])) for pixels in images])
    notes = []
    if shape[2] < (planned := int(summary.get("Frames") or 1)):
        notes.append(f"It holds {shape[2]} of the {planned} frames that were planned.")
    if not linked:
        channels, _, frames, positions = (np.unique(column).tolist() for column in indices.T)
        times, indices = times[np.ix_(positions, frames)], ranks(indices)
        shape = indices.max(0) + 1
        if len(metadata.channel_names or ()) > channels[-1]:
            metadata = metadata.picked("C", channels)
    table, filled = gridded(tiff.path, indices, np.concatenate(found), shape)
    return _stacks(tiff, paths, table, filled, metadata, times, "Micro-Manager TIFF", notes)


def read_ndtiff(tiff: Tiff, linked: bool) -> list[Stack]:
    """A file beside the TIFFs lists where each plane lies, under axes that the user may name freely."""
    if not tiff.file.is_ndtiff:
        return []
    index = tiff.path.with_name("NDTiff.index")
    entries = list(tifffile.read_ndtiff_index(index)) if index.is_file() else []
    names = list(dict.fromkeys(entry[1] for entry in entries))
    if tiff.path.name not in names:
        note = "No NDTiff.index beside it lists it, so its pages are read as they come."
        return [replace(stack, notes=(note,)) for stack in read_plain(tiff, linked)]
    if not linked:
        entries, names = [entry for entry in entries if entry[1] == tiff.path.name], [tiff.path.name]
    paths = [tiff.path.with_name(name) for name in names]
    check_files(tiff.path, paths)
    pages, elapsed = np.zeros(len(entries), PAGE), np.full(len(entries), np.nan)
    pages["file"], pages["start"] = (
        [names.index(entry[1]) for entry in entries],
        [entry[2] for entry in entries],
    )
    if any(entry[3:5] != tiff.format.shaped[3:1:-1] or entry[6] for entry in entries):
        raise FileError(
            f"The planes that {index} lists differ in size or are packed. Export them as OME-TIFF."
        )
    for number, path in enumerate(paths):
        rows = np.flatnonzero(pages["file"] == number)
        if pages["start"][rows].max() + tiff.format.nbytes > path.stat().st_size:
            raise IncompleteError(f"{path} is cut off. Copy it again.").of(paths)
        with path.open("rb") as file:
            for row in rows:
                file.seek(entries[row][7])
                if found := _ELAPSED.search(file.read(min(entries[row][8], 2**20))):
                    elapsed[row] = float(found[1]) / 1000
    columns, labels = {}, {}
    for axis in dict.fromkeys(
        ("channel", "z", "time", "position", *(key for entry in entries for key in entry[0]))
    ):
        values = [entry[0].get(axis, 0) for entry in entries]
        ticks = list(dict.fromkeys(values))
        labels[axis] = ticks if any(isinstance(tick, str) for tick in ticks) else sorted(ticks)
        place = {tick: number for number, tick in enumerate(labels[axis])}
        columns[axis] = [place[value] for value in values]
    indices = np.transpose(list(columns.values()))
    indices = np.c_[indices[:, :3], np.unique(indices[:, 3:], axis=0, return_inverse=True)[1].ravel()]
    shape = indices.max(0) + 1
    table, filled = gridded(tiff.path, indices, pages, shape)
    times = frame_stamps(np.where(filled, gridded(tiff.path, indices, elapsed, shape)[0], np.nan), GRID)
    metadata = _metadata(
        tifffile.read_micromanager_metadata(tiff.file.filehandle, {"Summary"}).get("Summary", {})
    )
    if isinstance(labels["channel"][0], str):
        metadata = replace(metadata, channel_names=tuple(map(str, labels["channel"])))
    notes = positions_note([(f"steps of its axis {axis!r}", len(labels[axis])) for axis in list(labels)[4:]])
    return _stacks(tiff, paths, table, filled, metadata, times, "NDTiff", list(notes))


def _stacks(
    tiff: Tiff,
    paths: list[Path],
    table: np.ndarray,
    filled: np.ndarray,
    metadata: Metadata,
    times: np.ndarray,
    format: str,
    notes: list[str],
) -> list[Stack]:
    try:
        parts, remarks = whole_parts(tiff.path, filled, f"Put all its files in one folder. {ALONE}")
    except IncompleteError as error:
        raise error.of(paths) from None
    frames = parts[0]["T"].stop
    metadata = metadata.completed(tag_metadata(tiff.first)).timed(times[:, :frames])
    whole = page_stack(
        paths, table[:, :, :frames], tiff.format, GRID, metadata, format, notes=notes + remarks
    )
    return [whole] if len(parts) == 1 else [whole.select(**part).standard() for part in parts]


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
