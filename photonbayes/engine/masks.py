"""The user's mask, in which True leaves a pixel out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..io.stack import Stack
from ..io.volumes import StackVolume
from ..sampling import Part
from .cache import CachedVolume, plane_cache
from .memory import compact


def checked_mask(mask: ArrayLike | None, stack: Stack) -> np.ndarray | None:
    """A copy with the stack's axes, each of the stack's length or 1. A 2-D mask lies on Y and X."""
    if mask is None:
        return None
    given = np.asarray(mask)
    if given.dtype.kind not in "buif" or given.ndim < 2:
        raise InputError("mask must be an image that is True, or not 0, at the pixels to leave out.")
    values = given
    if given.ndim == 2 < stack.ndim:
        others = [dim for dim, letter in enumerate(stack.axes) if letter not in "YX"]
        values = np.expand_dims(given, others)
    try:
        return compact(np.broadcast_to(values, stack.shape)) != 0
    except ValueError:
        raise InputError(
            f"The mask has the shape {given.shape}, but {stack.name} has {stack.shape} ({stack.axes}). "
            "Give a mask of one frame's shape, or of the whole shape."
        ) from None


def volume_mask(mask: np.ndarray | None, volume: StackVolume) -> np.ndarray | None:
    """The part of a checked mask that belongs to one volume, with the axes T, Z, Y, X."""
    if mask is None:
        return None
    stack = Stack.of(np.broadcast_to(mask, volume.stack.shape), volume.stack.axes)
    whole = tuple(slice(0, length) for length in volume.shape)
    return compact(StackVolume(stack, volume.position, volume.channel)[whole])


def channel_parts(stacks: Sequence[Stack], masks: Sequence[np.ndarray | None], channel: int) -> list[Part]:
    """The volumes of one channel of stacks, each with its part of the checked mask."""
    cache = plane_cache()
    return [
        Part(CachedVolume(volume, cache), volume_mask(mask, volume))
        for stack, mask in zip(stacks, masks, strict=True)
        for volume in stack.volumes(channel)
    ]
