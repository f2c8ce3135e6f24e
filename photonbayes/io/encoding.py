"""How the values of a map are stored."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from .sources import Calibrated

if TYPE_CHECKING:
    from .stack import LazyArray

DTYPES = ("float32", "float64", "uint16", "uint8")


@dataclass(frozen=True)
class Encoding:
    """`value = offset + scale * stored`. In integers the highest code stands for NaN.

    >>> Encoding.spanning("uint16", 0, 300)
    Encoding(dtype='uint16', scale=0.005, offset=0.0)
    """

    dtype: str = "float32"
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"dtype must be one of {', '.join(DTYPES)}, not {self.dtype!r}.")
        if not (0 < self.scale < math.inf and math.isfinite(self.offset)):
            raise InputError(f"The scale must be positive and the offset finite, not {self}.")
        if self.missing is None and (self.scale, self.offset) != (1, 0):
            raise InputError(f"{self.dtype} maps hold true values. Only integer maps have a scale.")

    @classmethod
    def spanning(cls, dtype: str, low: float, high: float) -> Encoding:
        """The encoding with the finest round scale that holds zero and the values from `low` to `high`."""
        missing = cls(dtype).missing
        if missing is None:
            return cls(dtype)
        unit = 1.0 if high - low > 1 or low >= 0 else 10.0 ** math.floor(math.log10(-low))
        offset = min(math.floor(low / unit), 0) * unit
        finest = (high - offset if high > offset else 1.0) / (missing - 1)
        scales = (float(f"{digit}e{math.floor(math.log10(finest))}") for digit in (1, 2, 5, 10))
        return cls(dtype, next(scale for scale in scales if scale >= finest), offset)

    @property
    def missing(self) -> int | None:
        """The code for NaN, which floats do not need."""
        return int(np.iinfo(self.dtype).max) if self.dtype.startswith("uint") else None

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest value that can be stored."""
        if self.missing is None:
            return float(np.finfo(self.dtype).min), float(np.finfo(self.dtype).max)
        return self.offset, self.offset + self.scale * (self.missing - 1)

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """The values to store, and how many of them had to be clipped."""
        if self.missing is None and values.dtype == self.dtype:
            return values, 0
        if self.missing is None:
            codes, (low, high) = np.asarray(values, np.float64), self.limits
        else:
            codes, low, high = (
                np.rint((np.asarray(values, np.float64) - self.offset) / self.scale),
                0,
                self.missing - 1,
            )
        clipped = np.count_nonzero((codes < low) | (codes > high))
        codes = np.clip(codes, low, high)
        if self.missing is not None:
            codes[np.isnan(codes)] = self.missing
        return codes.astype(self.dtype), int(clipped)

    def decoded(self, stored: LazyArray) -> LazyArray:
        """The true values of what was stored."""
        if self.missing is None:
            return stored
        dtype = np.dtype(np.float32 if 1e-35 < self.scale < 1e30 else np.float64)
        return Calibrated(stored, (self.offset, self.scale), dtype, self.missing)
