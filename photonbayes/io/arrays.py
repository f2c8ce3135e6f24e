"""Arrays of any library as stacks."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..axes import checked_axes
from ..errors import InputError
from .dimensions import axes_from_names, axes_from_shape
from .limits import check_values
from .metadata import Metadata, microns, seconds
from .reading import read
from .sources import Unmasked
from .stack import Stack


def as_stack(data: Any, axes: str | None = None) -> Stack:
    """A stack from a NumPy, xarray, Zarr or Dask array, a path or a stack. Nothing is read or copied.

    Masked values become NaN. Without `axes`, an xarray or Zarr array is named after its dimensions, and
    any other array is YX or QYX, or YXC if it has the shape of a colour picture.
    """
    if isinstance(data, str | os.PathLike):
        return read(data, axes=axes)
    if isinstance(data, Stack):
        return data if axes is None else data.renamed(axes)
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
    elif axes is None and len(data.shape) == 3:
        axes = axes_from_shape(data.shape)
    axes = checked_axes(axes, tuple(data.shape))
    if is_xarray:
        return Stack.of(data.variable, axes, _from_coordinates(data, axes), name=str(data.name or "array"))
    return Stack.of(Unmasked(data) if np.ma.is_masked(data) else data, axes)


def _from_coordinates(array: Any, axes: str) -> Metadata:
    """Steps count only if they are even and their unit is stated."""
    coordinates = {
        letter: array.coords[dim] for letter, dim in zip(axes, array.dims, strict=True) if dim in array.coords
    }

    def places(letter: str) -> tuple[np.ndarray, str]:
        if letter not in coordinates or coordinates[letter].dtype.kind not in "iufmM":
            return np.empty(0), ""
        values, attributes = coordinates[letter].values, coordinates[letter].attrs
        if values.dtype.kind in "mM":
            return (values - values[0]) / np.timedelta64(1, "s"), "s"
        return values.astype(float), attributes.get("units", attributes.get("unit", ""))

    def step(letter: str) -> tuple[float | None, str]:
        values, unit = places(letter)
        steps = np.diff(values)
        return (abs(steps.mean()) if steps.size and np.allclose(steps, steps[0], 1e-2, 0) else None), unit

    names = tuple(map(str, coordinates["C"].values)) if "C" in coordinates else None
    metadata = Metadata(
        microns(*step("X")), microns(*step("Y")), microns(*step("Z")), seconds(*step("T")), names
    )
    times, unit = places("T")
    return metadata.timed(times * (seconds(1, unit) or np.nan)).from_zero()
