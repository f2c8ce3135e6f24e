"""How every Numba kernel is compiled."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, keeps NaN checks and is cached on disk.

    The cache notices edits in the kernel's own file only, so clear `__pycache__` after changing a
    kernel that is called from another file.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    if compiled is not function:  # It is the same where NUMBA_DISABLE_JIT is set.
        with contextlib.suppress(RuntimeError):  # No directory is writable: compile on every run.
            compiled.enable_caching()
    return cast(Function, compiled)
