"""A file or folder as a stack."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import tifffile

from .arrays import as_stack
from .stack import Stack


def read(
    path: str | os.PathLike[str], *, axes: str | None = None, shape: Sequence[int] | None = None
) -> Stack:
    """Open an image file, or a folder that holds one movie."""
    from dataclasses import replace

    return replace(as_stack(tifffile.imread(path), axes), name=Path(path).stem, files=(Path(path),))
