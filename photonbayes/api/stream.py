"""A movie that arrives frame by frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..axes import Roles
from ..blocks import Region
from ..errors import InputError
from ..io.arrays import as_stack
from ..io.stack import Stack
from .posterior import Posterior


@dataclass(frozen=True)
class _Movie:
    """The movie so far, of which only the last frames can still be read."""

    frames: tuple[np.ndarray, ...] = ()
    length: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, *self.frames[0].shape)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*{frame.dtype for frame in self.frames})

    def __getitem__(self, region: Region, /) -> np.ndarray:
        times = range(region[0].start, region[0].stop)
        return np.stack([self.frames[time - self.length][region[1:]] for time in times])


class Stream:
    """Made by `Model.stream`. It keeps only the few past frames that the model looks at."""

    def __init__(
        self, infer: Callable[[Stack], Posterior], reach: tuple[int, int], fitted_axes: str, axes: str | None
    ) -> None:
        self._past, future = reach
        if future:
            raise InputError(
                f"This model looks {future} frames ahead, so it cannot run live. "
                "Fit one with prior=LocalPrior(causal=True)."
            )
        self._infer, self._fitted_axes, self._axes = infer, fitted_axes, axes
        self._movie = _Movie()

    def update(self, frame: ArrayLike) -> Posterior:
        """The posterior of the next frame, equal to what the model gives for it in the finished movie."""
        stack = as_stack(frame, self._axes or self._frame_axes(np.ndim(frame)))
        if "T" in stack.axes:
            raise InputError(f"A stream takes one frame at a time, so its axes cannot be {stack.axes!r}.")
        earlier = self._movie.frames
        if earlier and earlier[0].shape != stack.shape:
            raise InputError(
                f"This frame has the shape {stack.shape}, and the earlier ones {earlier[0].shape}. "
                "Start a new stream."
            )
        movie = _Movie((*earlier, np.array(stack))[-self._past - 1 :], self._movie.length + 1)
        latest = self._infer(Stack.of(movie, f"T{stack.axes}"))[-1].compute()
        self._movie = movie  # Only now, so that a refused frame is not kept.
        return latest

    def _frame_axes(self, ndim: int) -> str | None:
        time = Roles.of(self._fitted_axes).t
        axes = "".join(letter for dim, letter in enumerate(self._fitted_axes) if dim != time)
        return axes if len(axes) == ndim else None
