"""Whether a worker sees the same files as the process that sent it a block.

Zarr takes a chunk that it cannot find for an empty one, and makes the folders that it misses. So a worker on
another disk would read zeros and write into the void, without any error.
"""

from __future__ import annotations

import contextlib
import os
import socket
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..blocks import Region
from ..errors import FileError
from ..files import remove, scratch, writing
from ..io.formats import is_zarr
from ..io.stack import Stack

_PROBES = 8


@dataclass(frozen=True)
class Sight:
    stack: Stack
    stores: list[Path]
    probe: tuple[Region, np.ndarray]
    """A row of the input, with its values: if possible one that an empty store would not give."""
    token: tuple[Path, str] | None
    """A file beside the output and its text, if workers write there themselves."""
    _probed: set[tuple[str, int]] = field(default_factory=set)

    @classmethod
    @contextlib.contextmanager
    def of(cls, stack: Stack, output: Path | None) -> Iterator[Sight]:
        root = getattr(getattr(stack.source, "store", None), "root", None)  # Of a Zarr array on a disk.
        folders = [*stack.files, root] if isinstance(root, Path) else stack.files
        token = None if output is None else (scratch(output, "token").absolute(), uuid.uuid4().hex)
        self = cls(
            stack, [folder for folder in folders if folder.is_dir() and is_zarr(folder)], _probe(stack), token
        )
        try:
            if token:
                with writing(token[0]):
                    token[0].write_text(token[1])
            yield self
        finally:
            self.withdraw()

    def withdraw(self) -> None:
        """From now on no worker starts to write."""
        if self.token:
            remove(self.token[0])

    def check_input(self) -> None:
        process, (region, values) = (socket.gethostname(), os.getpid()), self.probe
        if not all(map(is_zarr, self.stores)) or not (
            process in self._probed or np.array_equal(self.stack[region], values, equal_nan=True)
        ):
            raise FileError(
                f"A worker on {process[0]} does not see the input {(*self.stores, self.stack.name)[0]}. "
                "Put it on a shared disk, under the same absolute path on every worker."
            )
        self._probed.add(process)

    def check_output(self) -> None:
        with contextlib.suppress(OSError):
            if not self.token or self.token[0].read_text() == self.token[1]:
                return
        assert self.token
        raise FileError(
            f"A worker on {socket.gethostname()} does not see the output folder {self.token[0].parent}. "
            "Put it on a shared disk, under the same path on every worker, or write TIFF."
        )


def _probe(stack: Stack) -> tuple[Region, np.ndarray]:
    rows = [1 if letter == "X" else length for letter, length in zip(stack.axes, stack.shape, strict=True)]
    for share in np.arange(1, _PROBES + 1) * 0.618 % 1:  # The golden ratio spreads them evenly.
        starts = np.unravel_index(int(share * np.prod(rows)), rows)
        region = tuple(
            slice(0, stack.length("X")) if letter == "X" else slice(int(start), int(start) + 1)
            for letter, start in zip(stack.axes, starts, strict=True)
        )
        if len(np.unique(values := stack[region])) > 1:
            break
    return region, values
