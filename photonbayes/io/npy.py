"""NumPy's own files."""

from __future__ import annotations

import math
from pathlib import Path

from numpy.lib import format

from .dimensions import axes_from_shape
from .sources import strided
from .stack import Stack


def read_npy(path: Path, linked: bool) -> list[Stack]:
    with path.open("rb") as file:
        old = format.read_magic(file) == (1, 0)
        shape, fortran, dtype = (format.read_array_header_1_0 if old else format.read_array_header_2_0)(file)
        offset = file.tell()
    strides = [
        dtype.itemsize * math.prod(shape[:dim] if fortran else shape[dim + 1 :]) for dim in range(len(shape))
    ]
    values = strided(path, offset, shape, dtype, strides)
    return [Stack.of(values, axes_from_shape(shape), files=(path,), format="NumPy")]
