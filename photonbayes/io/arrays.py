"""Arrays of any library as stacks."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..axes import checked_axes
from ..errors import InputError
from .metadata import Metadata, microns, seconds
from .sources import Unmasked
from .stack import Stack

_DIMENSION_NAMES = {
    "P": "p position positions pos series scene well site field fov",
    "T": "t time times frame frames timepoint",
    "Z": "z depth plane planes slice slices",
    "C": "c ch channel channels band wavelength rgb",
    "Y": "y row rows height",
    "X": "x col cols column columns width",
}
_PICTURE = 16
"""So many planes of so many rows, but 4 columns at most, are rather a picture with its colours last."""
_LETTER_OF = {name: letter for letter, names in _DIMENSION_NAMES.items() for name in names.split()}


def as_stack(data: Any, axes: str | None = None) -> Stack:
    """A stack from a NumPy, xarray, Zarr or Dask array, a path or a stack. Nothing is read or copied.

    Masked values become NaN. Without `axes`, an xarray or Zarr array is named after its dimensions, and
    any other array is YX or QYX, or YXC if it has the shape of a colour picture.
    """
    if isinstance(data, str | os.PathLike):
        from .reading import read

        return read(data, axes=axes)
    if isinstance(data, Stack):
        return data if axes is None else replace(data, axes=checked_axes(axes, data.shape))
    if isinstance(data, np.matrix) or not isinstance(getattr(data, "dtype", None), np.dtype):
        try:
            data = np.asarray(data)
        except (TypeError, ValueError) as error:
            raise InputError(f"The image must be an array of numbers or a path: {error}") from None
    check_values(data.shape, data.dtype, "The image")
    is_xarray = hasattr(data, "dims") and hasattr(data, "variable")
    names = data.dims if is_xarray else getattr(getattr(data, "metadata", None), "dimension_names", None)
    if axes is None and names and data.ndim > 1:
        axes = axes_from_names(names)
    elif axes is None and len(data.shape) == 3 and data.shape[2] <= 4 and min(data.shape[:2]) >= _PICTURE:
        axes = "YXC"
    axes = checked_axes(axes, tuple(data.shape))
    if is_xarray:
        return Stack.of(data.variable, axes, _from_coordinates(data, axes), name=str(data.name or "array"))
    return Stack.of(Unmasked(data) if np.ma.is_masked(data) else data, axes)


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


def axes_from_names(names: Any) -> str:
    """Letters for named dimensions. If Y and X are not named, they are the last two unknown ones.

    >>> axes_from_names(["time", "dim_1", "dim_2", "channel"])
    'TYXC'
    """
    letters = [_LETTER_OF.get(str(name).lower(), "Q") for name in names]
    letters = [letter if letters.index(letter) == dim else "Q" for dim, letter in enumerate(letters)]
    for letter in "XY":
        if letter not in letters:
            if "Q" not in letters:
                raise InputError(
                    f"Cannot tell which of the dimensions {tuple(names)} are Y and X. Pass axes."
                )
            letters["".join(letters).rindex("Q")] = letter
    return "".join(letters)


def _from_coordinates(array: Any, axes: str) -> Metadata:
    """Steps count only if they are even and their unit is stated."""
    coordinates = {
        letter: array.coords[dim] for letter, dim in zip(axes, array.dims, strict=True) if dim in array.coords
    }

    def step(letter: str) -> tuple[float | None, str]:
        if letter not in coordinates or coordinates[letter].dtype.kind not in "iufmM":
            return None, ""
        values, attributes = coordinates[letter].values, coordinates[letter].attrs
        if values.dtype.kind in "mM":
            steps, unit = np.diff(values) / np.timedelta64(1, "s"), "s"
        else:
            steps, unit = np.diff(values.astype(float)), attributes.get("units", attributes.get("unit", ""))
        return (abs(steps.mean()) if steps.size and np.allclose(steps, steps[0], 1e-2, 0) else None), unit

    names = tuple(map(str, coordinates["C"].values)) if "C" in coordinates else None
    return Metadata(microns(*step("X")), microns(*step("Y")), microns(*step("Z")), seconds(*step("T")), names)
