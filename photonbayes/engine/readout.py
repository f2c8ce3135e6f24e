"""From rates to maps in the user's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..bayes.arguments import check_level, finite
from ..bayes.gamma import Gamma
from ..blocks import Region
from ..detector import Units
from ..errors import InputError
from ..io.stack import Stack

if TYPE_CHECKING:
    from ..api.model import Model

MAPS = ("mean", "median", "mode", "width", "std", "lower", "upper", "probability")
DEFAULT_MAPS = MAPS[:4]


@dataclass(frozen=True, eq=False)
class Readout:
    """`value = scale * rate + shift`. Each axis of these two has the data's length or 1."""

    scale: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, model: Model, stack: Stack, units: Units) -> Readout:
        frame = tuple(slice(0, length) for length in (1, 1, stack.length("Y"), stack.length("X")))
        others = [dim for dim, letter in enumerate(stack.axes) if letter not in "CYX"]
        order = np.argsort([stack.axes.find(letter) for letter in "CYX"])

        def arranged(settings: Sequence[float | np.ndarray]) -> np.ndarray:
            with np.errstate(over="ignore"):
                planes = np.array(np.broadcast_arrays(*map(np.atleast_2d, settings)), np.float32)
            if np.isinf(planes).any():
                raise InputError(f"The values of {stack.name} are too large for float32 maps. Rescale them.")
            return np.expand_dims(planes.transpose(order)[slice(None) if "C" in stack.axes else 0], others)

        for channel in model.channels:
            channel.detector.camera.check_frame((stack.length("Y"), stack.length("X")))
        affines = [channel.detector.affine(frame, units) for channel in model.channels]
        return cls(*map(arranged, zip(*affines, strict=True)))

    def __getitem__(self, region: Region) -> Readout:
        def part(values: np.ndarray) -> np.ndarray:
            spans = zip(region, values.shape, strict=True)
            return values[tuple(span if n > 1 else slice(None) for span, n in spans)]

        return Readout(part(self.scale), part(self.shift))


@dataclass(frozen=True)
class Map:
    """One summary of each pixel's posterior."""

    name: str
    setting: float | None = None
    """The level, probability, threshold or half-width, for the maps that take one."""

    @classmethod
    def named(cls, names: str | Sequence[str], level: float, threshold: float | None) -> tuple[Map, ...]:
        """The maps to write. A threshold adds the map of the probability of exceeding it."""
        chosen = dict.fromkeys([names] if isinstance(names, str) else names)
        if not chosen or set(chosen) - set(MAPS):
            raise InputError(f"maps must be chosen from {', '.join(MAPS)}, not {list(chosen)}.")
        settings = dict.fromkeys(("width", "lower", "upper"), check_level(level))
        if threshold is not None:
            chosen["probability"], settings["probability"] = None, one_number("threshold", threshold)
        elif "probability" in chosen:
            raise InputError("The probability map needs a threshold: it is the chance of lying above it.")
        return tuple(cls(name, settings.get(name)) for name in chosen)

    def fill(self, rate: Gamma, scale: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
        setting = self.setting or 0.0
        match self.name:
            case "probability":
                out[...] = rate.probability_above((np.float64(setting) - shift) / scale)
                return
            case "alpha" | "beta":
                out[...] = getattr(rate, self.name)
                return
            case "width":
                values = rate.width(setting)
            case "lower" | "upper":
                tail = (1 - setting) / 2
                values = rate.quantile(tail if self.name == "lower" else 1 - tail)
            case "quantile":
                values = rate.quantile(setting)
            case "window":
                values = rate.best_window(setting / scale)
            case _:
                values = getattr(rate, self.name)
        np.multiply(values, scale, out=out)
        if self.name not in ("width", "std") and shift.any():
            out += shift


def one_number(name: str, value: float) -> float:
    number = finite(name, value)
    if np.ndim(number):
        raise InputError(f"{name} must be one number, not an array of shape {np.shape(number)}.")
    return number
