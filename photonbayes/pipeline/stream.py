"""A movie that arrives frame by frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..axes import Roles
from ..detector import Units
from ..errors import InputError
from ..io.arrays import as_stack
from ..io.stack import Stack
from .buffers import Excerpt

if TYPE_CHECKING:
    from .model import Model
    from .posterior import Posterior


class Stream:
    """Made by `Model.stream`. It keeps only the few past frames that the model looks at."""

    def __init__(self, model: Model, axes: str | None, mask: ArrayLike | None, units: Units) -> None:
        self._past, future = model.halo[0]
        if future:
            raise InputError(
                f"This model looks {future} frames ahead, so it cannot run live. "
                "Fit one with prior=LocalPrior(causal=True)."
            )
        self._model, self._axes, self._mask, self._units = model, axes, mask, units
        self._recent: np.ndarray | None = None
        self._seen = 0

    def update(self, frame: ArrayLike) -> Posterior:
        """The posterior of the next frame, equal to what the model gives for it in the finished movie."""
        stack = as_stack(frame, self._axes or self._frame_axes(np.ndim(frame)))
        if "T" in stack.axes:
            raise InputError(f"A stream takes one frame at a time, so its axes cannot be {stack.axes!r}.")
        latest = np.array(stack)[None]
        if self._recent is None:
            recent = latest
        elif self._recent.shape[1:] == stack.shape:
            recent = np.concatenate([self._recent[max(len(self._recent) - self._past, 0) :], latest])
        else:
            raise InputError(
                f"This frame has the shape {stack.shape}, and the earlier ones {self._recent.shape[1:]}. "
                "Start a new stream."
            )
        origin = (self._seen + 1 - len(recent), *(0,) * stack.ndim)
        movie = Stack.of(Excerpt(recent, origin, (self._seen + 1, *stack.shape)), f"T{stack.axes}")
        posterior = self._model.infer(movie, mask=self._mask, units=self._units)[-1].compute()
        self._recent, self._seen = recent, self._seen + 1  # Only now, so that a refused frame is not kept.
        return posterior

    def _frame_axes(self, ndim: int) -> str | None:
        time = Roles.of(self._model.axes).t
        axes = "".join(letter for dim, letter in enumerate(self._model.axes) if dim != time)
        return axes if len(axes) == ndim else None
