"""A small network with the layout of the context that it reads."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ...threads import parallel_map
from . import kernels
from .context import RUN, Context
from .layout import SCALARS, Layout, Source

RUNS_PER_JOB = 512


@dataclass(frozen=True, eq=False)
class Network:
    layout: Layout
    widths: tuple[int, ...]
    """The units of each layer, in multiples of 32."""
    weights: np.ndarray

    def __post_init__(self) -> None:
        # The kernels check no bounds, and a network may come from a file.
        fits = all(width > 0 and width % 32 == 0 for width in self.widths)
        if not fits or self.weights.shape != (sum(a * b for a, b in self.shapes),):
            raise ValueError("the network's weights do not match its layers")

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.cumsum([0, self.layout.inputs, *(SCALARS + width for width in self.widths)], dtype=np.int64)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return shapes(self.layout, self.widths)

    def matrices(self, flat: np.ndarray) -> list[np.ndarray]:
        """Views of the weights, or of anything laid out like them, layer by layer."""
        ends = np.cumsum([0, *(a * b for a, b in self.shapes)])
        return [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), self.shapes, strict=True)]

    def predict(self, context: Context, passes: int, runs: np.ndarray | None = None) -> np.ndarray:
        """[(mean, variance, valid area around), run, pixel], averaged over flips and transposes."""
        runs = context.runs if runs is None else runs

        def some(runs: np.ndarray) -> np.ndarray:
            out = np.empty((3, len(runs), RUN), np.float32)
            kernels.predict(out, context.pool, runs, self.layout.taps[:passes], self.weights, self.blocks)
            return out

        if len(runs) <= RUNS_PER_JOB or runs is context.runs:
            return some(runs)
        return np.concatenate(parallel_map(some, np.array_split(runs, -(-len(runs) // RUNS_PER_JOB))), 1)

    def surer(self, factor: float) -> Network:
        """The network with its variances multiplied by this."""
        surer = replace(self, weights=self.weights.copy())
        self.matrices(surer.weights)[-1][1, 0] += np.log(factor)
        return surer

    def dimmed(self, factor: float) -> Network:
        """The network that answers as this one would if the light were so many times as bright."""
        # The brightness enters every layer as 3.2 (light^(1/8) - 1), beside an input that is always 1.
        dimmed, root = replace(self, weights=self.weights.copy()), np.float32(factor**0.125)
        *layers, head = self.matrices(dimmed.weights)
        for rows in (*layers, *(head.T[first:] for first in self.blocks[:-1])):
            rows[0] += 3.2 * (root - 1) * rows[1]
            rows[1] *= root
        return dimmed

    def state(self) -> dict[str, Any]:
        design = {"sources": [astuple(source) for source in self.layout.sources], "widths": self.widths}
        return {"design": json.dumps(design), "weights": self.weights}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Network:
        design = json.loads(str(state["design"]))
        layout = Layout(tuple(Source(tuple(radii), *planes) for radii, *planes in design["sources"]))
        return cls(layout, tuple(design["widths"]), np.array(state["weights"], np.float32))


def shapes(layout: Layout, widths: tuple[int, ...]) -> list[tuple[int, int]]:
    rows = [layout.inputs, *(SCALARS + width for width in widths)]
    return [*((inputs, 2 * width) for inputs, width in zip(rows, widths, strict=False)), (2, sum(rows))]
