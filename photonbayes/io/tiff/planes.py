"""Reading windows of TIFF planes, and nothing around them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from ...blocks import Region, region_shape
from ...errors import FileError
from ..metadata import Metadata
from ..series import by_letter
from ..sources import version
from ..stack import Stack
from .pages import Directory, PageFormat, open_tiff

_CHEAP_ROW_BYTES = 8192


@dataclass(frozen=True, eq=False)
class TiffPlanes:
    """A `LazyArray` whose planes lie in TIFF files. Each read opens the files it needs and closes them."""

    files: tuple[Path, ...]
    table: np.ndarray
    """A `PAGE` for each plane, with the leading dimensions of the stack."""
    format: PageFormat

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape + self.format.shaped[2:4]

    @property
    def dtype(self) -> np.dtype:
        return self.format.dtype.newbyteorder("=")

    def __getitem__(self, region: Region, /) -> np.ndarray:
        planes = np.ravel(self.table[region[:-2]]).tolist()
        values = np.empty((len(planes), *region_shape(region[-2:])), self.dtype)
        for number, group in itertools.groupby(enumerate(planes), lambda item: item[1][0]):
            path, row = self.files[number], 0
            try:
                with path.open("rb") as file:
                    for row, (_, part, directory, model, start) in group:
                        if start >= 0:
                            self._read_raw(file, start, part, region[-2:], values[row])
                        else:
                            self._unpack(
                                file,
                                _model(path, model, version(path)),
                                directory,
                                part,
                                region[-2:],
                                values[row],
                            )
            except MemoryError:
                raise
            except Exception as error:  # Each codec has its own exceptions.
                index = np.unravel_index(row, region_shape(region[:-2]) or (1,))
                place = ", ".join(str(part.start + i) for part, i in zip(region[:-2], index, strict=False))
                raise FileError(
                    f"Cannot read plane {place or 0} from {path}: {error}. "
                    "The file is damaged, or was changed while in use: copy it again."
                ) from error
        return values.reshape(region_shape(region))

    def _read_raw(self, file: IO[bytes], start: int, part: int, window: Region, out: np.ndarray) -> None:
        *_, height, width, samples = self.format.shaped
        rows, columns = window
        layer, sample = divmod(part, samples)
        pixel_bytes = samples * self.dtype.itemsize
        start += (layer * height + rows.start) * width * pixel_bytes
        if out.shape[1] * 4 < width and width * pixel_bytes > _CHEAP_ROW_BYTES:
            values = np.empty((*out.shape, samples), self.format.dtype)
            for row, line in enumerate(values):
                _fill(file, start + (row * width + columns.start) * pixel_bytes, line)
            out[:] = values[..., sample]
        elif out.shape[1] == width and samples == 1 and self.format.dtype.isnative:
            _fill(file, start, out)
        else:
            values = np.empty((len(out), width, samples), self.format.dtype)
            _fill(file, start, values)
            out[:] = values[:, columns, sample]

    def _unpack(
        self,
        file: IO[bytes],
        model: tifffile.TiffPage,
        directory: int,
        part: int,
        window: Region,
        out: np.ndarray,
    ) -> None:
        _, depth, height, width, samples = self.format.shaped
        layer, sample = divmod(part, samples)
        separate, z = divmod(layer, depth)
        deep, high, wide = (1, model.rowsperstrip, width)
        if model.is_tiled:
            deep, high, wide = model.tiledepth, model.tilelength, model.tilewidth
        down, across = math.ceil(height / high), math.ceil(width / wide)
        first = (separate * math.ceil(depth / deep) + z // deep) * down * across
        offsets, counts = Directory(file, model.parent.tiff, directory).pieces()
        for row, source_rows, rows in _overlaps(window[0], high):
            for column, source_columns, columns in _overlaps(window[1], wide):
                index = first + row * across + column
                file.seek(offsets[index])
                data = file.read(counts[index])
                piece = model.decode(data, index, jpegtables=model.jpegtables, jpegheader=model.jpegheader)[0]
                assert piece is not None
                out[rows, columns] = piece[z % deep, source_rows, source_columns, sample]


def _overlaps(part: slice, length: int) -> list[tuple[int, slice, slice]]:
    """The pieces of this length that a slice touches, and the overlap within the piece and the slice."""
    overlaps = []
    for piece in range(part.start // length, math.ceil(part.stop / length)):
        origin = piece * length
        low, high = max(part.start, origin), min(part.stop, origin + length)
        overlaps.append(
            (piece, slice(low - origin, high - origin), slice(low - part.start, high - part.start))
        )
    return overlaps


def _fill(file: Any, offset: int, out: np.ndarray) -> None:
    file.seek(offset)
    if file.readinto(out.view(np.uint8).data) != out.nbytes:
        raise EOFError("the file ends too early")


@lru_cache(maxsize=16)
def _model(path: Path, offset: int, version: tuple[int, ...]) -> tifffile.TiffPage:
    with open_tiff(path) as tiff:
        page = tiff.page_at(offset)
        _ = page.decode  # Built while the file is open. It needs no file afterwards.
        return page


def page_stack(
    files: Sequence[Path],
    pages: np.ndarray,
    model: tifffile.TiffPage | PageFormat,
    axes: str,
    metadata: Metadata,
    format: str,
    *,
    page_axes: str = "CZYXC",
    notes: Sequence[str] = (),
) -> Stack:
    """The stack of an array of pages with these axes. The samples of a pixel become channels."""
    layout = model if isinstance(model, PageFormat) else PageFormat.of(model)
    separate, depth, _, _, samples = layout.shaped
    table = np.repeat(pages[..., None], separate * depth * samples, -1)
    table["part"] = np.arange(table.shape[-1])
    table = table.reshape(*pages.shape, separate, depth, samples)
    table, letters = _merged(table, axes + page_axes[:2] + page_axes[4])
    source = TiffPlanes(tuple(files), table, layout)
    stack = Stack.of(
        source, letters + page_axes[2:4], metadata, files=source.files, format=format, notes=tuple(notes)
    )
    return stack.standard()


def _merged(table: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Join the dimensions that have the same letter, other than Q."""
    groups = by_letter(axes)
    lengths = {dims[0]: math.prod(table.shape[dim] for dim in dims) for dims in groups}
    lengths = {dim: length for dim, length in lengths.items() if length > 1}
    table = table.transpose([dim for dims in groups for dim in dims])
    return table.reshape(list(lengths.values())), "".join(axes[dim] for dim in lengths)
