"""Files that are just pages, and those whose layout tifffile knows."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..limits import CUT_FROM_A_STACK, IncompleteError, cut_off, planes_text
from ..metadata import Metadata, microns, seconds
from ..stack import Stack
from .pages import PAGE, Tiff, pixel_start
from .planes import page_stack
from .tags import tag_metadata

# tifffile's letters. Tiles, angles, wells and events are kept apart, like positions.
_LETTERS = {letter: letter for letter in "TZCHYX"} | {"S": "C", "E": "H"} | dict.fromkeys("PRMAJKLV", "P")
_LSM_XZ_SCANS = (1, 4, 8, 9)


def read_plain(tiff: Tiff, linked: bool, notes: Sequence[str] = ()) -> list[Stack]:
    """One stack for each size and type of page, without previews."""
    pages = tiff.whole_pages()
    groups: dict[tuple[object, ...], list[int]] = {}
    for offset in np.unique(pages["model"]).tolist():
        page = tiff.models[offset]
        groups.setdefault((page.shaped, page.dtype, page.is_reduced or page.is_mask), []).append(offset)
    images = [
        (tiff.models[offsets[0]], pages[np.isin(pages["model"], offsets)]) for offsets in groups.values()
    ]
    main, main_pages = max(images, key=lambda image: _rank(image[0]))
    kept = [
        (page, found)
        for page, found in images
        if page is main or not _is_preview(page, main, len(found) <= len(main_pages))
    ]
    previews = len(pages) - sum(len(found) for _, found in kept)
    if previews:
        notes = [*notes, f"Left out {previews} of {len(pages)} pages as previews."]
    return [
        page_stack([tiff.path], found, page, "Q", tag_metadata(page), "TIFF", notes=notes)
        for page, found in kept
    ]


def _rank(page: tifffile.TiffPage) -> tuple[int, ...]:
    return not (page.is_reduced or page.is_mask), page.bitspersample > 8, page.imagewidth * page.imagelength


def _is_preview(page: tifffile.TiffPage, main: tifffile.TiffPage, few: bool) -> bool:
    small = 4 * page.imagewidth * page.imagelength <= main.imagewidth * main.imagelength
    return (
        page.is_reduced or page.is_mask or (few and (small or page.bitspersample <= 8 < main.bitspersample))
    )


def read_shaped(tiff: Tiff, linked: bool) -> list[Stack]:
    """Files written by tifffile, whose description holds the array's shape and perhaps its axes."""
    try:
        header = json.loads(tiff.first.shaped_description or "")
        shape = [int(length) for length in header["shape"]]
    except (ValueError, KeyError, TypeError):
        return []
    named = str(header.get("axes", "")).upper()
    named = named if len(named) == len(shape) and named.count("Y") == named.count("X") == 1 else ""
    letters = [_LETTERS.get(letter, "Q") for letter, length in zip(named, shape, strict=False) if length != 1]
    shape = [length for length in shape if length != 1]
    page_axes = list("CZYXC")
    for dim, length in reversed(list(enumerate(tiff.format.shaped))):
        if length > 1:
            if not shape or shape.pop() != length:
                return []
            page_axes[dim] = letters.pop() if named else page_axes[dim]
    axes, count = "".join(letters) if named else "Q" * len(shape), math.prod(shape)
    if count < 1 or (count == 1 and len(tiff.pages) > 1):
        return []
    if tiff.is_cut_from(count):
        return read_plain(tiff, linked, [CUT_FROM_A_STACK])
    pages = tiff.run(count).reshape(shape)
    if len(tiff.pages) > count:  # Further arrays follow.
        following = tiff.whole_pages()
        descriptions = {
            tiff.page_at(at).shaped_description for at in following["directory"][::count].tolist()
        }
        if len(descriptions) > 1 or len(tiff.like_first()) != len(following) or len(following) % count:
            return read_series(tiff)
        pages, axes = following.reshape(-1, *shape), "P" + axes
    metadata = tag_metadata(tiff.first)
    return [page_stack([tiff.path], pages, tiff.format, axes, metadata, "TIFF", page_axes="".join(page_axes))]


def read_vendor_tiff(tiff: Tiff, linked: bool) -> list[Stack]:
    """Zeiss LSM, Olympus FluoView and QPTIFF. Their further series are thumbnails and labels."""
    file = tiff.file
    if not (file.is_lsm or file.is_fluoview or file.is_qpi):
        return []
    stack, lsm = _series_stack(tiff, file.series[0]), file.lsm_metadata or {}
    metadata = (_lsm_metadata(lsm, stack) if lsm else _fluoview_metadata(file)).completed(stack.metadata)
    stack = replace(stack, metadata=metadata, format=f"TIFF ({file.series[0].kind})")
    # A lambda scan names its channels after their wavelengths, unless other detectors are among them.
    if lsm.get("SpectralScan") and all(name.isdecimal() for name in stack.channel_names or ()):
        stack = stack.renamed(stack.axes.replace("C", "H")).standard()
    return [stack]


def read_series(tiff: Tiff) -> list[Stack]:
    return [_series_stack(tiff, series) for series in tiff.file.series]


def _series_stack(tiff: Tiff, series: tifffile.TiffPageSeries) -> Stack:
    model = series.keyframe
    shape, axes = list(series.shape), [_LETTERS.get(letter, "Q") for letter in series.axes]
    while shape and math.prod(series.shape) // math.prod(shape) < model.size:
        shape.pop(), axes.pop()
    if len(series) < math.prod(shape):
        raise cut_off(tiff.path, len(series), math.prod(shape))
    files: dict[Path, int] = {}
    rows, lost = np.zeros(math.prod(shape), PAGE), []
    for index, page in zip(range(len(rows)), series, strict=False):
        start = None
        if page is not None:
            handle = page.parent.filehandle
            start = pixel_start(model, page.dataoffsets, page.databytecounts, handle.size)
            number = files.setdefault(Path(handle.path), len(files))
            rows[index] = (number, 0, page.offset, page.offset if number else model.offset, start or 0)
        if start is None:
            lost.append(np.unravel_index(index, shape or [1]))
    if lost:
        names = planes_text(np.array(lost), "".join(axes) or "Q", shape)
        raise IncompleteError(f"{tiff.path} lacks the planes {names}. Copy or export it again.").of(files)
    paths = [tiff.path if path == tiff.path.resolve() else path for path in files]
    return page_stack(paths, rows.reshape(shape), model, "".join(axes), tag_metadata(model), "TIFF")


def _lsm_metadata(lsm: dict[str, Any], stack: Stack) -> Metadata:
    width, height, depth = (microns(lsm.get(f"VoxelSize{axis}"), "m") for axis in "XYZ")
    height = depth if lsm.get("ScanType") in _LSM_XZ_SCANS else height
    names = tuple((lsm.get("ChannelColors") or {}).get("ColorNames", ()))
    metadata = Metadata(
        width, height, depth if "Z" in stack.axes else None, seconds(lsm.get("TimeIntervall")), names or None
    )
    stamps = lsm.get("TimeStamps", ())
    return metadata.timed(stamps) if len(stamps) == stack.length("T") else metadata


def _fluoview_metadata(file: tifffile.TiffFile) -> Metadata:
    steps = {
        entry[0].upper()[:1]: entry[3:5] for entry in (file.fluoview_metadata or {}).get("Dimensions", ())
    }
    width, height, depth = (microns(*steps.get(axis, (None,))) for axis in "XYZ")
    return Metadata(width, height, depth, seconds(*steps.get("T", (None,))))
