"""Maps that a killed run can go on with.

Such a map grows in a hidden folder, beside a list of its blocks and their checksums. A block counts as done
only if it reads back with its checksum, so nothing needs to reach the disk in order.
"""

from __future__ import annotations

import contextlib
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from ..blocks import Region
from ..errors import PhotonBayesError, PhotonBayesWarning
from ..files import atomic_path, remove, scratch, writing
from ..io import MapSpec, MapWriter, map_writer
from ..io.formats import open_file
from ..io.omezarr import writing as zarr_maps
from ..io.tiff import writing as tiff_maps
from .tiling import contiguous_cell, grid


class Receipt(NamedTuple):
    """What a writer did with one block."""

    written: int
    clipped: int
    checksum: int


def checksum(spec: MapSpec, values: np.ndarray) -> int:
    """The sum of the stored bits, which is enough to notice a hole and costs next to nothing."""
    stored = spec.encoding.encode(values)[0]
    return int(stored.view(f"u{stored.itemsize}").sum(dtype=np.uint64))


def unfinished_folder(path: Path) -> Path:
    return scratch(path, "unfinished")


def unfinished_bytes(path: Path) -> int:
    """The room on disk that an unfinished map has already. Its file may have holes."""
    statuses = [file.stat() for file in unfinished_folder(path).rglob("*") if file.is_file()]
    return sum(min(s.st_size, 512 * getattr(s, "st_blocks", s.st_size)) for s in statuses)


@dataclass(frozen=True)
class Unfinished:
    path: Path
    """The name that the map takes when it is whole."""
    spec: MapSpec
    done: dict[str, Receipt]
    """By the text of the block's region."""

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path, spec: MapSpec, key: str) -> Iterator[Unfinished]:
        """Go on with what a run of this key left, or start afresh. Only an interrupt leaves it behind."""
        self, head = cls(path, spec, {}), json.dumps([key, spec.record(), spec.compression, spec.chunks])
        try:
            with writing(path):
                if not self._found(head):
                    remove(unfinished_folder(path))
                    unfinished_folder(path).mkdir(parents=True)
                    with (zarr_maps if self._is_zarr else tiff_maps).open_store(
                        self._partial, self._gathered
                    ):
                        pass
                    self._list.write_text(head)
            yield self
        except BaseException as error:
            if not (isinstance(error, KeyboardInterrupt) and self.done):
                remove(unfinished_folder(path))
            raise
        remove(unfinished_folder(path))

    def intact(self, blocks: Sequence[Region]) -> list[Region]:
        """Those of these blocks that need not be made again."""
        if not (listed := [index for index in blocks if str(index) in self.done]):
            return []
        (stored,) = open_file(self._partial, linked=False)

        def is_intact(index: Region) -> bool:
            try:
                return checksum(self.spec, stored[index]) == self.done[str(index)].checksum
            except PhotonBayesError:
                return False

        return list(filter(is_intact, listed))

    def note(self, index: Region, receipt: Receipt) -> None:
        with writing(self.path), self._list.open("a") as file:
            file.write(f"\n{json.dumps([str(index), *receipt])}")
        self.done[str(index)] = receipt

    @contextlib.contextmanager
    def writer(self) -> Iterator[MapWriter]:
        """Like `map_writer`, but the blocks that are in the map already need only be tallied."""
        with writing(self.path), self._reopened() as writer:
            yield writer
        if self._gathered != self.spec:
            (stored,) = open_file(self._partial, linked=False)
            with map_writer(self.path, self.spec) as packed:
                for index in grid(stored.shape, contiguous_cell(stored.shape, 2**22)):
                    packed.write(index, stored[index])
                packed.clipped = writer.clipped
            return
        assert writer.written == math.prod(self.spec.shape)
        with atomic_path(self.path) as partial:
            self._partial.replace(partial)
        if writer.clipped:
            text = f"{self.path}: {writer.clipped} values were clipped. Write float32 to keep them."
            warnings.warn(text, PhotonBayesWarning, stacklevel=1)

    @property
    def _is_zarr(self) -> bool:
        return self.path.suffix == ".zarr"

    @property
    def _gathered(self) -> MapSpec:
        """A TIFF takes blocks in any order only if it is not compressed."""
        return self.spec if self._is_zarr else replace(self.spec, compression=None)

    @property
    def _partial(self) -> Path:
        return unfinished_folder(self.path) / f"map{self.path.suffix}"

    @property
    def _list(self) -> Path:
        return unfinished_folder(self.path) / "blocks.jsonl"

    def _found(self, head: str) -> bool:
        try:
            first, *lines = self._list.read_text().splitlines()
            if first != head or open_file(self._partial, linked=False)[0].shape != self.spec.shape:
                return False
        except (OSError, ValueError, PhotonBayesError):
            return False
        for line in lines:
            with contextlib.suppress(ValueError, TypeError):  # The kill may have cut it off.
                index, *receipt = json.loads(line)
                self.done[index] = Receipt(*receipt)
        return True

    @contextlib.contextmanager
    def _reopened(self) -> Iterator[MapWriter]:
        if self._is_zarr:
            import zarr

            root, positions = zarr.open_group(self._partial.absolute(), mode="r+"), self.spec.stored_shape[0]
            arrays = [root["0"]] if positions == 1 else [root[f"{p}/0"] for p in range(positions)]
            yield MapWriter(
                self.path, self.spec, zarr_maps._Arrays(tuple(arrays), zarr_maps.stored_axes(self.spec))
            )
            return
        with tifffile.TiffFile(self._partial) as tiff:
            start = tiff.pages.first.dataoffsets[0]
        with self._partial.open("r+b") as file:
            yield MapWriter(self.path, self.spec, tiff_maps._RawPlanes(file, start, self.spec))
