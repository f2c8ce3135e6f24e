"""Checks on the numbers that the distributions take."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError

Values = Any
"""A float or an array of floats: whichever the arguments were."""


def real(name: str, value: ArrayLike) -> Values:
    """Floats, uncopied where possible. A scalar becomes a Python float, which never widens float32."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must be a number or a rectangular array of numbers.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be real numbers, not {repr(value) if array.ndim == 0 else array.dtype}."
        )
    if array.ndim == 0:
        return float(array)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def finite(name: str, value: ArrayLike) -> Values:
    values = real(name, value)
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    return values


def non_negative(name: str, value: ArrayLike, *, zero: bool = True) -> Values:
    values = real(name, value)
    array = np.asarray(values)
    low, high = array.min(initial=np.inf), array.max(initial=0)
    if not ((low >= 0 if zero else low > 0) and high < np.inf):
        culprit = low if high < np.inf else high
        raise InputError(f"{name} must be finite and {'at least' if zero else 'above'} 0, not {culprit:g}.")
    return values


def positive(name: str, value: ArrayLike) -> Values:
    return non_negative(name, value, zero=False)


def probability(name: str, value: ArrayLike) -> Values:
    values = non_negative(name, value)
    if np.any(values > 1):
        raise InputError(f"{name} must lie between 0 and 1, not {np.max(values):g}.")
    return values


def check_level(level: float, name: str = "level") -> float:
    """One probability strictly between 0 and 1."""
    value = real(name, level)
    if np.ndim(value) or not 0 < value < 1:
        raise InputError(f"{name} must be one number between 0 and 1, such as 0.9, not {level!r}.")
    return value


def common_shape(**arrays: Values) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(np.shape, arrays.values()))
    except ValueError as error:
        shapes = ", ".join(f"{name} {np.shape(array)}" for name, array in arrays.items())
        raise InputError(f"These shapes do not broadcast together: {shapes}.") from error


def observed(counts: ArrayLike, exposure: ArrayLike, name: str = "exposure") -> tuple[Values, Values]:
    """Counts and their exposure, both set to 0 where the count is NaN, which means missing."""
    seen, weight = real("counts", counts), non_negative(name, exposure)
    common_shape(counts=seen, **{name: weight})
    missing = np.isnan(seen)
    if missing.any():
        seen, weight = np.nan_to_num(seen, nan=0, posinf=np.inf, neginf=-np.inf), weight * ~missing
        weight = np.asarray(weight, np.result_type(seen))
    return non_negative("counts", seen), weight


def sample_shape(size: int | tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    draws = np.atleast_1d(size)
    if draws.size and (draws.dtype.kind not in "iu" or draws.min() < 0):
        raise InputError(f"size must be a whole number of at least 0, or a tuple of them, not {size!r}.")
    return (*draws.tolist(), *shape)
