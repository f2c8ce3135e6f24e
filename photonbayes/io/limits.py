"""Sizes past which a header is taken to be damaged, and the errors for data that is not all there."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..errors import FileError, InputError

MAX_PLANES = 5_000_000
MAX_VALUES = 2**46
MAX_PIECE_BYTES = 2**30
"""For what can only be unpacked whole: a compressed strip, tile or chunk, or a PNG."""
MAX_COMPRESSION = 2**16

ALONE = "To read just what is there, use --movie or --batch (in Python, linked=False)."
CUT_FROM_A_STACK = "Its header describes a stack, but the file holds one frame."
_ENDS_WITHIN = "It ends within"


class IncompleteError(FileError):
    """Planes are missing. `files` are those that belong to the damaged set, so it is reported just once."""

    files: tuple[Path, ...] = ()

    def of(self, files: Iterable[Path]) -> IncompleteError:
        self.files = tuple(files)
        return self


def check_values(shape: tuple[int, ...], dtype: np.dtype, what: str) -> None:
    """Refuse what cannot be an image."""
    if dtype.kind == "c":
        raise InputError(f"{what} holds complex numbers. Pass intensities: real numbers.")
    if dtype.kind not in "buif":
        raise InputError(f"{what} must be an array of numbers, but its type is {dtype}.")
    if any(length != length for length in shape):
        raise InputError(f"{what} has an unknown shape. Call compute_chunk_sizes() on it first.")
    if 0 in shape:
        raise InputError(f"{what} is empty: its shape is {shape}.")


def check_array(path: Path, shape: tuple[int, ...], dtype: np.dtype, chunks: Sequence[int] = ()) -> None:
    """Refuse a stored array that is no image, or is past the limits."""
    check_values(shape, dtype, "Its array")
    if len(shape) < 2:
        raise FileError(f"{path} holds an array of the shape {shape}. An image needs two axes or more.")
    if min(shape) < 0 or math.prod(shape) > MAX_VALUES:
        raise absurd(path, f"the shape {shape}")
    if math.prod(chunks) * dtype.itemsize > MAX_PIECE_BYTES:
        raise FileError(f"{path} has chunks of more than 1 GiB. Save it with smaller ones.")


def check_length(path: Path, nbytes: int) -> None:
    if (lacking := nbytes - path.stat().st_size) > 0:
        raise IncompleteError(f"{path} is cut off: {lacking:,} bytes are missing. Copy or export it again.")


def check_planes(path: Path, count: int) -> None:
    if count > MAX_PLANES:
        raise absurd(path, f"{count:,} planes, and {MAX_PLANES:,} is the limit")


def absurd(path: Path, claim: str) -> FileError:
    return FileError(f"The header of {path} claims {claim}. The file is damaged: copy or export it again.")


def cut_off(path: Path, present: int, total: int | None = None) -> IncompleteError:
    """Planes are counted from 1 here, as viewers count them."""
    if total is None:
        lost = f"plane {present + 1} and any after it are"
    else:
        lost = (
            f"plane {total} of {total} is" if present + 1 == total else f"planes {present + 1} to {total} are"
        )
    return IncompleteError(
        f"{path} is cut off, or its header is wrong: {lost} missing. Copy or export it again."
    )


def unfinished(what: str, planes: int) -> str:
    """The note for a recording that is sound, but was stopped within a volume or time point."""
    return f"{_ENDS_WITHIN} {what}, whose {planes} plane(s) are left out."


def is_unfinished(note: str) -> bool:
    return note.startswith(_ENDS_WITHIN)


def planes_text(indices: np.ndarray, axes: str, shape: Sequence[int]) -> str:
    """Rows of indices in words.

    >>> planes_text(np.array([[4, 0, 1]]), "TZC", (9, 1, 2))
    '(T=4, C=1)'
    """
    long = [dim for dim, length in enumerate(shape) if length > 1] or [0]
    names = [f"({', '.join(f'{axes[dim]}={row[dim]}' for dim in long)})" for row in indices[:5]]
    return listed(names, len(indices))


def listed(names: Sequence[object], total: int | None = None) -> str:
    """The first few of many.

    >>> listed("abcdefg")
    'a, b, c, d, e and 2 more'
    """
    more = (total or len(names)) - 5
    return ", ".join(map(str, names[:5])) + (f" and {more} more" if more > 0 else "")
