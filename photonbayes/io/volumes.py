"""One channel of one position of a stack, with the four axes that detectors and priors work on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..axes import Roles
from ..blocks import Region


class Named(Protocol):
    """What a volume needs of its stack."""

    @property
    def axes(self) -> str: ...

    @property
    def format(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, region: Region, /) -> np.ndarray: ...


@dataclass(frozen=True)
class StackVolume:
    """A `blocks.Volume`, with the way back: `result[volume.index(region)] = volume.restore(values)`."""

    stack: Named
    position: tuple[int, ...]
    """The index along P and along each further independent axis."""
    channel: int

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.stack.shape
        return tuple(1 if dim is None else shape[dim] for dim in Roles.of(self.stack.axes).volume)

    @property
    def dtype(self) -> np.dtype:
        return self.stack.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        values = self.stack[self.index(region)]
        lengths = [1 if dim is None else values.shape[dim] for dim in Roles.of(self.stack.axes).volume]
        return values.transpose(Roles.of(self.stack.axes).order).reshape(lengths)

    def index(self, region: Region) -> Region:
        """Where a region of the volume lies in the stack: a slice for each of the stack's axes."""
        roles = Roles.of(self.stack.axes)
        parts = dict(zip(roles.volume, region, strict=True))
        for dim, index in zip((*roles.positions, roles.c), (*self.position, self.channel), strict=True):
            parts[dim] = slice(index, index + 1)
        return tuple(parts[dim] for dim in range(len(self.stack.axes)))

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Values with the axes T, Z, Y, X, given the stack's own axes."""
        roles = Roles.of(self.stack.axes)
        lengths = dict(zip(roles.volume, values.shape, strict=True))
        return values.reshape([lengths.get(dim, 1) for dim in roles.order]).transpose(np.argsort(roles.order))
