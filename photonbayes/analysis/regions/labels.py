"""Regions as a label image, in which 0 is no region and each other number is one."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from ...axes import Roles
from ...errors import InputError
from ...io.arrays import as_stack
from ...io.stack import Stack
from .footprint import Footprint

MOST_LABELS = 1_000_000
_STRIP_PIXELS = 2**22


class Labels:
    """Labels for one plane, or with any of the image's position, time and depth axes, read lazily."""

    def __init__(self, labels: Stack, image: Stack) -> None:
        self._labels = labels = labels.standard()
        roles = Roles.of(image.axes)
        dims = _matching_dims(labels, image, roles)
        self._used = [(*roles.positions, roles.t, roles.z).index(dim) for dim in dims]
        self.moving, self.deep = roles.t in dims, roles.z in dims
        self._values = _distinct(labels)
        self.names = tuple(str(int(value)) for value in self._values)
        self._rows = functools.lru_cache(2)(self._footprint)

    @classmethod
    def from_array(cls, labels: Any, image: Stack) -> Labels:
        """An array with all of the image's axes but C, or just its plane's, has them in the image's order."""
        axes = None
        if not hasattr(labels, "dims") and hasattr(labels, "ndim"):
            whole, plane = image.axes.replace("C", ""), "".join(sorted("YX", key=image.axes.index))
            axes = whole if labels.ndim == len(whole) else "Q" * (labels.ndim - 2) + plane
        try:
            stack = as_stack(labels, axes)
        except InputError as error:
            raise InputError(f"regions must be labels, masks by name, ROIs or a path. {error}") from None
        return cls(stack, image)

    def footprint(self, position: tuple[int, ...], frame: int, z: int, rows: range) -> Footprint:
        return self._rows(tuple((*position, frame, z)[place] for place in self._used), rows)

    def _footprint(self, plane: tuple[int, ...], rows: range) -> Footprint:
        labels = self._labels[(*plane, slice(rows.start, rows.stop))].ravel()
        pixels = np.flatnonzero(labels)
        pixels = pixels[np.argsort(labels[pixels], kind="stable")]
        values, starts = np.unique(labels[pixels], return_index=True)
        return Footprint(pixels, np.searchsorted(self._values, values), starts)


def _matching_dims(labels: Stack, image: Stack, roles: Roles) -> tuple[int, ...]:
    """The image's dimension for each stack axis of the labels: by length, and if need be by letter."""
    dims = [dim for dim in (*roles.positions, roles.t, roles.z) if dim is not None]
    lengths, letters = labels.shape[:-2], labels.axes[:-2]
    fits = [
        choice
        for choice in itertools.combinations(dims, len(lengths))
        if tuple(image.shape[dim] for dim in choice) == lengths
    ]
    both = (
        f"The regions ({labels.name}: {labels.axes} {labels.shape})",
        f"{image.name} ({image.axes} {image.shape})",
    )
    if not fits or labels.shape[-2:] != (image.length("Y"), image.length("X")):
        raise InputError(
            f"{both[0]} do not fit {both[1]}. Give labels of one frame's shape, or with the image's "
            "position, time or depth axes too, and without channels."
        )
    if len(fits) > 1:
        fits = [choice for choice in fits if "".join(image.axes[dim] for dim in choice) == letters]
    if len(fits) != 1:
        raise InputError(
            f"{both[0]} fit {both[1]} in several ways. Save them with named axes, or give them all of the "
            "image's axes but C."
        )
    return fits[0]


def _distinct(labels: Stack) -> np.ndarray:
    height, width = labels.shape[-2:]
    step = max(_STRIP_PIXELS // width, 1)
    found = np.zeros(1, labels.dtype)
    for plane in np.ndindex(labels.shape[:-2]):
        for top in range(0, height, step):
            strip = labels[(*plane, slice(top, top + step))].ravel()
            found = np.union1d(found, strip[np.r_[True, strip[1:] != strip[:-1]]])
            if not np.all(np.isfinite(found) & (found >= 0) & (found == np.round(found + 0))):
                raise InputError(
                    f"The regions ({labels.name}) must be whole numbers: 0 for no region, and 1 or more for "
                    "each region. Is this the image and not its labels?"
                )
            if len(found) > MOST_LABELS + 1:
                raise InputError(
                    f"The regions ({labels.name}) number over {MOST_LABELS:,}. Measure them in parts."
                )
    if len(found) == 1:
        raise InputError(f"The regions ({labels.name}) are empty: every label is 0.")
    return found[1:]
