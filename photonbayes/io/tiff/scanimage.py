"""ScanImage acquisitions: interleaved channels, slices and flyback frames, in one file or several."""

from __future__ import annotations

import glob
import math
import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import FileError
from ..limits import ALONE, IncompleteError, cut_off, listed, unfinished
from ..stack import Stack
from .pages import PageFormat, Tiff, open_tiff
from .planes import page_stack
from .scanimage_header import ScanHeader
from .tags import tag_metadata

_STAMP = re.compile(
    rb'(?:frameTimestamps_sec"?|Frame Timestamp\(s\))\s*[=:]\s*(-?\d+\.?\d*(?:[eE][-+]?\d+)?)'
)


@dataclass(frozen=True)
class _Part:
    """One file of an acquisition."""

    path: Path
    header: ScanHeader
    format: PageFormat

    @classmethod
    def at(cls, path: Path) -> _Part | None:
        with open_tiff(path) as tiff:
            header = ScanHeader.of(tiff)
            return cls(path, header, tiff.format) if header else None

    def continues(self, earlier: _Part) -> bool:
        acquisitions = {part.header.number("acquisitionNumbers") for part in (self, earlier)}
        if self.format != earlier.format or len(acquisitions) > 1:
            return False
        if self.header.first_frame is not None:
            return self.header.first_frame > (earlier.header.first_frame or 0)
        return self.header.frames_per_file < math.inf and bool(re.search(r"_\d+_\d+$", self.path.stem))


def read_scanimage(tiff: Tiff, linked: bool) -> list[Stack]:
    header = ScanHeader.of(tiff)
    if header is None or tiff.file.is_imagej:
        return []
    parts = [_Part(tiff.path, header, tiff.format)]
    parts = _acquisition(parts[0]) if linked else parts
    paths, header = [part.path for part in parts], parts[0].header
    try:
        found = [_pages(part.path, number) for number, part in enumerate(parts)]
        _check_joints(parts, [len(pages) for pages in found])
    except FileError as error:
        raise IncompleteError(str(error)).of(paths) from error
    pages, channels, period = np.concatenate(found), len(header.channels), header.period
    metadata = header.metadata().completed(tag_metadata(tiff.first))
    if (
        not header.known
        or len(pages) < channels
        or (len(pages) % (channels * period) and not header.fits(*tiff.format.shaped[2:4]))
    ):
        note = "Its ScanImage header does not describe these pages, so they are read as they come."
        return [page_stack(paths, pages, tiff.format, "Q", metadata, "ScanImage TIFF", notes=[note])]

    notes = []
    if before := header.first_frame or 0:
        notes.append(f"It starts at frame {before + 1} of its acquisition.")
    frames = pages[: len(pages) // channels * channels].reshape(-1, channels)[-before % period :]
    used = header.slices * header.repeats
    volumes = (len(frames) + period - used) // period  # The last flyback is not always saved.
    if linked and len(frames) > volumes * period and len(found[-1]) == header.frames_per_file * channels:
        raise IncompleteError(
            f"{paths[-1]} ends within volume {volumes + 1}, and the file after it, "
            f"{_with_counter(paths[-1], _counter(paths[-1]) + 1)}, is missing. "
            f"Put it in the same folder. {ALONE}"
        ).of(paths)
    if volumes:
        table = frames[np.arange(volumes)[:, None] * period + np.arange(used)]
    elif len(frames) >= header.repeats:  # A stack that was stopped early.
        table = frames[None, : len(frames) // header.repeats * header.repeats]
        notes.append(
            f"It holds {table.shape[1] // header.repeats} of the {header.slices} slices that were planned."
        )
    else:
        note = (
            "It holds less than one slice of what its header describes, so its pages are read as they come."
        )
        return [page_stack(paths, pages, tiff.format, "Q", metadata, "ScanImage TIFF", notes=[note])]
    flyback = min(volumes * period, len(frames)) - volumes * used
    if flyback:
        notes.append(f"Left out {flyback} flyback frames.")
    if early := -before % period * channels:
        notes.append(f"Left out {early} plane(s) before its first whole volume.")
    if rest := len(pages) - early - table.size - flyback * channels:
        unit = "volume" if period > 1 else "frame"
        last = f"{unit} {volumes + 1}" if volumes else f"slice {table.shape[1] // header.repeats + 1}"
        notes.append(unfinished(last, rest))
    table = table.reshape(len(table), -1, header.repeats, channels)
    if len(table) > 1 and header.repeats > 1:
        metadata = replace(metadata, frame_interval=None)
    metadata = metadata.timed(_stamps(paths, table[:, 0, :, 0].ravel()))
    return [page_stack(paths, table, tiff.format, "TZTC", metadata, "ScanImage TIFF", notes=notes)]


def _stamps(paths: list[Path], pages: np.ndarray) -> np.ndarray:
    stamps = []
    for number, path in enumerate(paths):
        with open_tiff(path) as tiff:
            stamps.append(tiff.stamps(pages[pages["file"] == number], 270, _STAMP))
    return np.concatenate(stamps)


def _pages(path: Path, number: int) -> np.ndarray:
    with open_tiff(path) as tiff:
        pages = tiff.like_first()
        # The last page may point to the end of the file, where the next one would have gone.
        ended = len(pages) and tiff.broken_at == tiff.size and pages["directory"][-1] < pages["start"][-1]
        if tiff.broken_at is not None and not ended:
            raise cut_off(path, len(pages))
    pages["file"] = number
    return pages


def _acquisition(part: _Part) -> list[_Part]:
    """The files before and after this one that differ in their last number and carry on its frames."""
    stem = re.fullmatch(r"(.*_)\d+", part.path.stem)
    if not stem or (part.header.frames_per_file == math.inf and part.header.first_frame is None):
        return [part]
    candidates = part.path.parent.glob(f"{glob.escape(stem[1])}*{part.path.suffix}")
    siblings = sorted((path for path in candidates if path.stem[len(stem[1]) :].isdecimal()), key=_counter)
    parts, place = [part], siblings.index(part.path) if part.path in siblings else len(siblings)
    for path in reversed(siblings[:place]):
        if (
            parts[0].header.first_frame == 0
            or not (other := _sibling(path, part))
            or not parts[0].continues(other)
        ):
            break
        parts.insert(0, other)
    for path in siblings[place + 1 :]:
        if not (other := _sibling(path, part)) or not other.continues(parts[-1]):
            break
        parts.append(other)
    return parts


def _sibling(path: Path, part: _Part) -> _Part | None:
    try:
        return _Part.at(path)
    except (FileError, OSError, ValueError, struct.error) as error:
        if not 0 < part.header.frames_per_file < math.inf:
            return None
        raise IncompleteError(f"Cannot read {path}, a part of {part.path}: {error}. {ALONE}").of(
            [path]
        ) from error


def _check_joints(parts: list[_Part], page_counts: list[int]) -> None:
    for earlier, later, count in zip(parts, parts[1:], page_counts, strict=False):
        if skipped := range(_counter(earlier.path) + 1, _counter(later.path)):
            names = listed([_with_counter(earlier.path, number) for number in skipped[:5]], len(skipped))
            raise FileError(
                f"The acquisition of {earlier.path} lacks {names}. Put it in the same folder. {ALONE}"
            )
        start, end = earlier.header.first_frame, later.header.first_frame
        frames = earlier.header.frames_per_file
        if start is not None and end is not None:
            frames = min(frames or math.inf, end - start)
            if count < (expected := int(frames) * len(earlier.header.channels)):
                raise cut_off(earlier.path, count, expected)


def _counter(path: Path) -> int:
    digits = path.stem.rpartition("_")[2]
    return int(digits) if digits.isdecimal() else 0


def _with_counter(path: Path, counter: int) -> str:
    stem, _, digits = path.stem.rpartition("_")
    return f"{stem}_{counter:0{len(digits)}}{path.suffix}"
