"""Where the pages of a TIFF file lie, and whether they are whole.

tifffile interprets the tags and unpacks the data. The chain of pages is walked here, because tifffile only
logs a broken chain, and because it would parse the long descriptions of a hundred thousand like pages.
"""

from __future__ import annotations

import contextlib
import logging
import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...errors import FileError
from ..limits import (
    MAX_COMPRESSION,
    MAX_PIECE_BYTES,
    MAX_PLANES,
    IncompleteError,
    absurd,
    check_planes,
    check_values,
    cut_off,
)

PAGE = np.dtype([("file", "i4"), ("part", "i4"), ("directory", "i8"), ("model", "i8"), ("start", "i8")])
"""Where a plane is: the number of its file, its place among the page's samples, the offset of the page's
directory and of the first one with the same format, and the offset of the pixels or -1 if they are packed."""

# Subfile type, size, bits, compression, colour, fill order, samples, strips, predictor, tiles, number type.
_FORMAT_TAGS = (254, 256, 257, 258, 259, 262, 266, 277, 278, 284, 317, 322, 323, 339, 32997, 32998)
# Description, software, MetaMorph, LSM and ImageJ.
_HEADER_TAGS = (270, 305, 33628, 33629, 34412, 50839)
_JPEG_TABLES = 347
_LARGEST_TAG = 2**27
_NUMBERS = {3: "H", 4: "I", 13: "I", 16: "Q", 18: "Q"}

_quiet = ContextVar("quiet", default=False)
logging.getLogger("tifffile").addFilter(lambda record: not _quiet.get())


@dataclass(frozen=True)
class PageFormat:
    shaped: tuple[int, ...]
    """Separate samples, depth, height, width, interleaved samples."""
    dtype: np.dtype
    """In the byte order of the file."""

    @classmethod
    def of(cls, page: tifffile.TiffPage) -> PageFormat:
        path = Path(page.parent.filehandle.path)
        if page.dtype is None:
            raise FileError(
                f"{path} has {page.bitspersample}-bit pixels of an unknown type. Export it again."
            )
        check_values(page.shaped, page.dtype, "Its image")
        size = page.parent.filehandle.size
        claim = f"planes of {page.imagewidth} x {page.imagelength} pixels"
        if page.nbytes > size * MAX_COMPRESSION:
            raise absurd(path, f"{claim}, which its {size} bytes cannot hold")
        if not is_raw(page) and len(page.dataoffsets) < math.prod(page.chunked):
            raise absurd(path, f"{claim}, but lists too few strips or tiles for them")
        if not is_raw(page) and math.prod(page.chunks) * page.dtype.itemsize > MAX_PIECE_BYTES:
            raise FileError(f"{path} packs {claim} in pieces of more than 1 GiB. Save it with tiles.")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise FileError(f"{path} has the unknown compression {page.compression}. Export it without.")
        return cls(page.shaped, page.dtype.newbyteorder(page.parent.byteorder))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shaped) * self.dtype.itemsize


def is_raw(page: tifffile.TiffPage) -> bool:
    """Whether the strips are the pixels themselves."""
    plain = (page.compression, page.fillorder, page.predictor) == (1, 1, 1) and not page.is_subsampled
    return (
        plain
        and not page.is_tiled
        and page.dtype is not None
        and page.bitspersample == 8 * page.dtype.itemsize
    )


class Directory:
    """The tags of one page, unparsed."""

    def __init__(self, file: Any, tiff: tifffile.TiffFormat, offset: int) -> None:
        self.file, self.tiff = file, tiff
        file.seek(offset)
        (count,) = struct.unpack(tiff.tagnoformat, file.read(tiff.tagnosize))
        if not 0 < count <= 4096:
            raise struct.error(f"a page with {count} tags")
        data = file.read(count * tiff.tagsize + tiff.offsetsize)
        (self.next,) = struct.unpack(tiff.offsetformat, data[count * tiff.tagsize :])
        if not any(data[-tiff.tagsize - tiff.offsetsize :]) and file.read(16) == bytes(16):
            raise struct.error("a page whose tags end in zero bytes")
        entries = struct.iter_unpack(tiff.tagheaderformat, data[: count * tiff.tagsize])
        self.tags = {entry[0]: entry[1:] for entry in entries}

    def numbers(self, code: int) -> tuple[int, ...]:
        if code not in self.tags or self.tags[code][0] not in _NUMBERS:
            return ()
        kind, count, _ = self.tags[code]
        layout = f"{self.tiff.byteorder}{count}{_NUMBERS[kind]}"
        return struct.unpack_from(layout, self._value(code, struct.calcsize(layout)))

    def text(self, code: int) -> bytes:
        return self._value(code, self.tags[code][1]) if code in self.tags else b""

    def _value(self, code: int, size: int) -> bytes:
        data = self.tags[code][2]
        if size <= len(data):
            return data
        self.file.seek(struct.unpack(self.tiff.offsetformat, data)[0])
        return self.file.read(min(size, _LARGEST_TAG))

    def pieces(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The offsets and byte counts of the tiles or strips."""
        return self.numbers(324) or self.numbers(273), self.numbers(325) or self.numbers(279)

    def signature(self) -> tuple[Any, ...]:
        """Equal for pages of the same format."""
        return *map(self.numbers, _FORMAT_TAGS), self.tags.get(_JPEG_TABLES)


class Tiff:
    """An open file."""

    def __init__(self, path: Path, file: tifffile.TiffFile) -> None:
        self.path, self.file = path, file
        if not file.pages:
            raise cut_off(path, 0)
        self.first = file.pages.first
        self.size = file.filehandle.size
        self.models = {self.first.offset: self.first}
        self.broken_at: int | None = None
        """After `pages` has been read: the offset of the page where the chain breaks, if it does."""

    def check_header(self) -> None:
        """A header may lie at the end of the file. If it is cut off, tifffile drops it, axes and all."""
        tags = Directory(self.file.filehandle, self.file.tiff, self.first.offset).tags
        if any(code in tags and tags[code][1] and code not in self.first.tags for code in _HEADER_TAGS):
            raise IncompleteError(
                f"{self.path} is cut off: its description is missing. Copy or export it again."
            )

    @cached_property
    def format(self) -> PageFormat:
        """The format of the first page."""
        return PageFormat.of(self.first)

    def page_at(self, offset: int) -> tifffile.TiffPage:
        self.file.filehandle.seek(offset)
        return tifffile.TiffPage(self.file, 0)

    @cached_property
    def pages(self) -> np.ndarray:
        """A `PAGE` for each page before the first damaged one."""
        rows: dict[int, tuple[int, ...]] = {}
        models: dict[tuple[Any, ...], tifffile.TiffPage] = {}
        offset = self.first.offset
        while offset and offset not in rows:
            if len(rows) == MAX_PLANES:
                raise FileError(
                    f"{self.path} has more than {MAX_PLANES:,} pages. Split it into several files."
                )
            try:
                directory = Directory(self.file.filehandle, self.file.tiff, min(offset, self.size))
                signature, pieces = directory.signature(), directory.pieces()
                if signature not in models:
                    models[signature] = self.models[offset] = self.models.get(offset) or self.page_at(offset)
                start = pixel_start(models[signature], *pieces, self.size)
            except (struct.error, tifffile.TiffFileError):
                start = None
            if start is None:
                self.broken_at = offset
                break
            rows[offset] = (0, 0, offset, models[signature].offset, start)
            offset = directory.next
        return np.array(list(rows.values()), PAGE)

    def whole_pages(self) -> np.ndarray:
        """All pages, of a file whose header does not say how many there should be."""
        if len(self.pages) == 0:
            PageFormat.of(self.first)
        if self.broken_at is not None:
            raise cut_off(self.path, len(self.pages))
        return self.pages

    def like_first(self) -> np.ndarray:
        """The whole pages that have the shape and type of the first."""
        same = [at for at in np.unique(self.pages["model"]).tolist() if self.has_format(at, self.format)]
        return self.pages[np.isin(self.pages["model"], same)]

    def has_format(self, model: int, format: PageFormat) -> bool:
        page = self.models[model]
        return page.shaped == format.shaped and page.dtype == format.dtype.newbyteorder("=")

    def is_cut_from(self, count: int) -> bool:
        """Whether this is one frame that keeps the header of a stack: a whole page, and nothing besides."""
        check_planes(self.path, count)
        first = self.first
        if count == 1 or Directory(self.file.filehandle, self.file.tiff, first.offset).next:
            return False
        ends = [*map(sum, zip(first.dataoffsets, first.databytecounts, strict=False))]
        ends += [tag.valueoffset + tag.valuebytecount for tag in first.tags]
        return len(self.pages) == 1 and (first.offset > first.dataoffsets[0] or self.size <= max(ends) + 1)

    def stamps(self, pages: np.ndarray, code: int, pattern: re.Pattern[bytes]) -> np.ndarray:
        """The number that a pattern finds in a tag of each of these pages, or NaN."""
        texts = (
            Directory(self.file.filehandle, self.file.tiff, offset).text(code)
            for offset in pages["directory"].tolist()
        )
        return np.array([float(found[1]) if (found := pattern.search(text)) else np.nan for text in texts])

    def run(self, count: int) -> np.ndarray:
        """So many planes. ImageJ and MetaMorph put them behind the first with no pages of their own."""
        format, first = self.format, self.first
        check_planes(self.path, count)
        following = Directory(self.file.filehandle, self.file.tiff, first.offset).next
        start = first.dataoffsets[0]
        end = start + count * format.nbytes
        if (
            first.is_final
            and is_raw(first)
            and not start <= first.offset < end
            and (not following or following >= end)
        ):
            if end > self.size:
                raise cut_off(self.path, max(self.size - start, 0) // format.nbytes, count)
            if not following or following >= self.size or self._second_follows(following):
                pages = np.full(count, np.array((0, 0, first.offset, first.offset, start), PAGE))
                pages["start"] += np.arange(count) * format.nbytes
                return pages
        if len(pages := self.like_first()) < count:
            raise cut_off(self.path, len(pages), count)
        return pages[:count]

    def _second_follows(self, offset: int) -> bool:
        """Whether the pixels of the second page, if it can be read, lie right behind those of the first."""
        try:
            offsets, _ = Directory(self.file.filehandle, self.file.tiff, offset).pieces()
        except struct.error:
            self.file.filehandle.seek(offset)
            if not any(self.file.filehandle.read(16)):  # A copy reserves the whole size, and then fills it.
                raise IncompleteError(
                    f"{self.path} has zero bytes in place of its pages: it was half copied. Copy it again."
                ) from None
            return True
        return offsets[:1] == (self.first.dataoffsets[0] + self.format.nbytes,)


def pixel_start(
    model: tifffile.TiffPage, offsets: Sequence[int], counts: Sequence[int], size: int
) -> int | None:
    """Where a page's pixels start if they lie unpacked in one run, else -1. None if some are missing."""
    if not offsets or not all(offsets):
        return None
    if is_raw(model) and all(a + n == b for a, n, b in zip(offsets, counts, offsets[1:], strict=False)):
        return offsets[0] if offsets[0] + model.nbytes <= size else None
    whole = len(offsets) == len(counts) and all(
        0 < n <= size - a for a, n in zip(offsets, counts, strict=True)
    )
    return -1 if whole else None


@contextlib.contextmanager
def open_tiff(path: Path) -> Iterator[Tiff]:
    """Open a file without tifffile's complaints about tags that are of no use here."""
    token = _quiet.set(True)
    try:
        with np.errstate(all="ignore"), tifffile.TiffFile(path, is_scanimage=False) as file:
            yield Tiff(path, file)
    finally:
        _quiet.reset(token)
