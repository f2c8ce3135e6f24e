"""What is known about a stack besides its values."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

_MICRONS = {
    **{"pm": 1e-6, "å": 1e-4, "angstrom": 1e-4, "nm": 1e-3, "um": 1.0, "micron": 1.0, "mm": 1e3, "cm": 1e4},
    **{"picometer": 1e-6, "nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3, "centimeter": 1e4},
    **{"m": 1e6, "meter": 1e6, "in": 25400.0, "inch": 25400.0},
}
_SECONDS = {
    **{"ns": 1e-9, "us": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0},
    **{"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0},
    **{"h": 3600.0, "hr": 3600.0, "hour": 3600.0, "d": 86400.0, "day": 86400.0},
}


@dataclass(frozen=True)
class Metadata:
    """Lengths are in µm and times in seconds. None means unknown."""

    pixel_size: float | None = None
    """Along X."""
    pixel_height: float | None = None
    """Along Y. If None, pixels are taken to be square."""
    z_step: float | None = None
    frame_interval: float | None = None
    channel_names: tuple[str, ...] | None = None

    def completed(self, other: Metadata) -> Metadata:
        """These values, and those of another source where these are unknown."""
        values = {f.name: getattr(self, f.name) or getattr(other, f.name) for f in fields(self)}
        if self.pixel_size:
            values["pixel_height"] = self.pixel_height
        return Metadata(**values)

    def step(self, letter: str) -> float | None:
        """The distance between neighbours along an axis."""
        height = self.pixel_height or self.pixel_size
        return {"X": self.pixel_size, "Y": height, "Z": self.z_step, "T": self.frame_interval}.get(letter)


def microns(value: Any, unit: Any = "um") -> float | None:
    """A length from a header in µm, or None if it is no positive number in a known unit.

    >>> microns("250", "nm"), microns(1, "pixel"), microns(0)
    (0.25, None, None)
    """
    return _converted(value, unit, _MICRONS)


def seconds(value: Any, unit: Any = "s") -> float | None:
    """A duration from a header in seconds, or None if it is no positive number in a known unit."""
    return _converted(value, unit, _SECONDS)


def _converted(value: Any, unit: Any, factors: Mapping[str, float]) -> float | None:
    name = re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), str(unit).strip().lower())
    name = re.sub("â?[µμ]", "u", name).replace("metre", "meter")
    try:
        result = float(value) * factors[name if name in factors else name.removesuffix("s")]
    except (KeyError, TypeError, ValueError):
        return None
    return result if 0 < result < math.inf else None
