"""The user's word on the axes and shape of a stack."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

from ..axes import checked_axes
from ..errors import InputError
from .sources import Regrouped
from .stack import Stack

_MANY_CHANNELS = 16


def overridden(stack: Stack, axes: str | None, shape: Sequence[int] | None) -> Stack:
    """The stack with these axes and this shape where given, and only the metadata that its axes bear out."""
    if stack.map_name and axes is None and shape is None:
        return stack
    try:
        if shape is not None:
            stack = _regrouped(stack, axes, shape)
        if axes is not None:
            stack = stack.renamed(axes)
    except InputError as error:
        raise InputError(f"{stack.name} is stored as {stack.axes} {stack.shape}. {error}") from None
    if axes is None and stack.length("C") > _MANY_CHANNELS and not stack.channel_names:
        note = f"Its header declares {stack.length('C')} channels. If they are frames, say so with --axes."
        stack = replace(stack, notes=(*stack.notes, note))
    if axes is None and stack.axes.count("Q") > 1:
        note = "Its stack axes have no names. If one holds channels or positions, say so with --axes."
        stack = replace(stack, notes=(*stack.notes, note))
    if axes is None and stack.axes == "QYX" and stack.format in ("HDF5", "NumPy") and _ends_in_frames(stack):
        note = (
            "Its axes have no names, and are taken as frames, Y, X. If the frames come last, use --axes YXT."
        )
        stack = replace(stack, notes=(*stack.notes, note))
    z_step = stack.z_step if "Z" in stack.axes else None
    interval = stack.frame_interval if "T" in stack.axes else None
    return replace(stack, metadata=replace(stack.metadata, z_step=z_step, frame_interval=interval))


def _ends_in_frames(stack: Stack) -> bool:
    """Whether the first two axes look more like a picture than the last two."""
    first, middle, last = map(math.log, stack.shape)
    return abs(first - middle) < abs(middle - last)


def _regrouped(stack: Stack, axes: str | None, shape: Sequence[int]) -> Stack:
    if not isinstance(shape, Sequence) or not all(
        isinstance(n, Integral) and (n > 0 or n == -1) for n in shape
    ):
        raise InputError(f"shape must be positive whole numbers and at most one -1, not {shape!r}.")
    lengths, plane, planes = [int(n) for n in shape], stack.shape[-2:], math.prod(stack.shape[:-2])
    if tuple(lengths[-2:]) == plane and (axes is None or len(axes) == len(lengths)):
        lengths = lengths[:-2]
    if -1 in lengths:
        lengths[lengths.index(-1)] = planes // abs(math.prod(lengths))
    if math.prod(lengths) != planes or min(lengths, default=1) < 1:
        raise InputError(
            f"Its {planes} planes of {plane[0]} x {plane[1]} do not fill the shape {tuple(shape)}."
        )
    source = Regrouped(stack, (*lengths, *plane))
    axes = checked_axes(axes, source.shape)
    if not axes.endswith("YX"):
        raise InputError(f"With a shape, the axes must end in YX, unlike {axes!r}.")
    if source.shape == stack.shape:
        return stack.renamed(axes)
    # The header's steps were between planes that are no longer neighbours.
    metadata = replace(stack.metadata, z_step=None, frame_interval=None, stamps=None)
    whole = Stack.of(source, axes)
    return replace(stack, source=source, axes=axes, dims=whole.dims, picks=whole.picks, metadata=metadata)


def parse_shape(text: str | None) -> tuple[int, ...] | None:
    """A shape as it is typed on the command line.

    >>> parse_shape("-1,5,2"), parse_shape("100x2")
    ((-1, 5, 2), (100, 2))
    """
    try:
        return None if text is None else tuple(map(int, re.split(r"\s*[,x ]\s*", text.strip("() "))))
    except ValueError:
        raise InputError(
            f"--shape must be whole numbers with commas, such as 100,5,2, not {text!r}."
        ) from None
