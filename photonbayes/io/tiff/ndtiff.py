"""Micro-Manager's NDTiff. A file beside the TIFFs lists each plane, under axes that users name freely."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...errors import FileError
from ..limits import IncompleteError
from ..series import positions_note
from ..stack import Stack
from .micromanager import indexed_stacks, is_marked, stamped, summary_metadata
from .ome import check_files
from .pages import Tiff, open_tiff
from .plain import read_plain

_MARK = 483729


def read_ndtiff(tiff: Tiff, linked: bool) -> list[Stack]:
    if not is_marked(tiff, _MARK):
        return []
    index = tiff.path.with_name("NDTiff.index")
    listed: dict[Path, dict[int, dict[str, Any]]] = {}
    for axes, name, start, *_ in tifffile.read_ndtiff_index(index) if index.is_file() else ():
        listed.setdefault(tiff.path.parent / name, {})[start] = axes
    if tiff.path not in listed:
        return read_plain(tiff, linked, ["No NDTiff.index lists it, so its pages are read as they come."])
    paths = list(listed) if linked else [tiff.path]
    check_files(tiff.path, paths)
    places = [axes for path in paths for axes in listed[path].values()]
    columns, labels = [], {}
    for axis in dict.fromkeys(("channel", "z", "time", "position", *(key for own in places for key in own))):
        values = [place.get(axis, 0) for place in places]
        ticks = list(dict.fromkeys(values))
        labels[axis] = ticks if any(isinstance(tick, str) for tick in ticks) else sorted(ticks)
        rank = {tick: number for number, tick in enumerate(labels[axis])}
        columns.append([rank[value] for value in values])
    indices = np.transpose([*columns[:3], np.unique(columns[3:], axis=1, return_inverse=True)[1].ravel()])
    found: list[np.ndarray] = []
    for number, path in enumerate(paths):
        with open_tiff(path) as part:
            pages = part.like_first()
            if part.format != tiff.format:
                raise FileError(f"The planes of {path} and {tiff.path} differ in size or type. Use --batch.")
            if pages["start"].tolist() != list(listed[path]):
                raise IncompleteError(
                    f"{path} has {len(pages)} planes, not the {len(listed[path])} that {index.name} "
                    "lists. One of the two is cut off: copy them again."
                ).of(paths)
            found.append(stamped(part, number, pages, indices[sum(map(len, found)) :][: len(pages)]))
    summary = tifffile.read_micromanager_metadata(tiff.file.filehandle, {"Summary"}).get("Summary", {})
    metadata = summary_metadata(summary)
    if isinstance(labels["channel"][0], str):
        metadata = replace(metadata, channel_names=tuple(map(str, labels["channel"])))
    notes = positions_note([(f"steps of its axis {axis!r}", len(labels[axis])) for axis in list(labels)[4:]])
    return indexed_stacks(tiff, paths, indices, np.concatenate(found), metadata, "NDTiff", notes)
