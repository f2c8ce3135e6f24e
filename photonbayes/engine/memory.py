"""Refusing what memory cannot hold, and keeping a user's array as it was."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.arrays import as_stack
from ..io.maps import size_text
from ..io.sources import Unmasked
from ..io.stack import Stack
from ..machine import free_memory

_TRIFLE = 2**24
_SMALL = 2**28


def require_memory(nbytes: int, what: str, advice: str) -> None:
    if nbytes > _TRIFLE and nbytes > (free := free_memory()):
        raise InputError(
            f"{what} needs {size_text(nbytes)} of memory, but {size_text(free)} is free. {advice}"
        )


def snapshot(data: Any, axes: str | None) -> Stack:
    """The data as a stack that later changes to an array in memory do not reach.

    Stacks, stores and large memory maps are read when they are needed, like files.
    """
    stack = as_stack(data, axes)
    source: Any = stack.source
    if isinstance(data, Stack) or (isinstance(source, np.memmap) and source.nbytes > _SMALL):
        return stack
    if isinstance(source, Unmasked):
        return replace(stack, source=Unmasked(source.array.copy()))
    if getattr(source, "_in_memory", False):  # An xarray variable. Its `data` would load a file.
        source = source.data
    if not isinstance(source, np.ndarray):
        return stack
    distinct = compact(np.asarray(source))
    advice = "Pass photonbayes.io.as_stack(array), which is not copied, and write the maps with write()."
    require_memory(distinct.nbytes, "A copy of the image", advice)
    return replace(stack, source=np.broadcast_to(distinct.copy(), source.shape))


def compact(array: np.ndarray) -> np.ndarray:
    """A view with length 1 along the axes that the array was broadcast along."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]
