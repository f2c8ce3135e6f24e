"""Costly functions of a gamma's shape, read from piecewise cubics.

The leading bits of a float are its exponent and the first digits of its mantissa. They number pieces
that are evenly spread over each octave, so that a look-up needs no logarithm.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..jit import kernel
from .arguments import Values

ShapeFunction = Callable[[Values, float], Values]
"""A smooth, non-negative function of the shape and of one probability."""

_SMALLEST, _LARGEST = 2.0**-16, 2.0**24
_PIECE_BITS = {4: 7, 8: 9}  # By item size: 128 pieces to the octave for float32, 512 for float64.
_WORTH_A_TABLE = 100_000
_NODES = np.array([0.0, 0.28, 0.72, 1.0])  # Near Chebyshev's, and shared by neighbouring pieces.


def tabulated(function: ShapeFunction, alpha: Values, p: float) -> Values:
    """`function(alpha, p)` as a new array of alpha's type.

    Within 1e-4 in float32 and 1e-6 in float64, or 1e-30. Float32 always takes the table, so that a
    pixel's value does not depend on the size of its block.
    """
    if np.ndim(alpha) == 0:
        return float(function(alpha, p))
    if alpha.dtype != np.float32 and alpha.size < _WORTH_A_TABLE:
        return function(alpha, p)
    alpha = np.ascontiguousarray(alpha)
    values = np.empty_like(alpha)
    table, first, shift = _table(function, p, alpha.itemsize)
    bits = alpha.reshape(-1).view(f"i{alpha.itemsize}")
    bits.flags.writeable = False  # One signature to compile, whatever the caller's flags.
    if _look_up(bits, table, first, shift, alpha.dtype.type(2.0**-shift), values.reshape(-1)):
        beyond = np.isnan(values)
        values[beyond] = function(alpha[beyond].astype(np.float64), p)
    return values


@functools.lru_cache(maxsize=32)
def _table(function: ShapeFunction, p: float, itemsize: int) -> tuple[np.ndarray, int, int]:
    """The coefficients of each piece, the number of the first, and the bits left for the place in one."""
    floats, integers = np.dtype(f"f{itemsize}"), np.dtype(f"i{itemsize}")
    shift = np.finfo(floats).nmant - _PIECE_BITS[itemsize]
    first, last = np.array([_SMALLEST, _LARGEST], floats).view(integers) >> shift
    knots = (np.arange(first, last + 1, dtype=integers) << shift).view(floats).astype(np.float64)
    ends = function(knots, p)
    inner = function(knots[:-1, None] + np.diff(knots)[:, None] * _NODES[1:3], p)
    samples = np.column_stack([ends[:-1], inner, ends[1:]])
    samples[samples.max(axis=1) < 1e-31] = 0  # Subnormal numbers are slow.
    table = np.einsum("ij,kj->ik", samples, np.linalg.inv(np.vander(_NODES, increasing=True)))
    return np.ascontiguousarray(table, floats), int(first), int(shift)


@kernel
def _look_up(
    bits: np.ndarray, table: np.ndarray, first: int, shift: int, unit: float, out: np.ndarray
) -> int:
    """Fill `out`, with NaN beyond the table, and count those."""
    beyond = 0
    mask = (1 << shift) - 1
    coefficients = table.reshape(-1)
    pieces = np.uint64(len(table))
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for i in range(len(bits)):
        piece = np.int64((bits[i] >> shift) - first).view(np.uint64)  # Unsigned: one test, no wrap-around.
        if piece < pieces:
            k = four * piece
            t = out.dtype.type(bits[i] & mask) * unit
            high = coefficients[k + two] + t * coefficients[k + three]
            out[i] = abs(coefficients[k] + t * (coefficients[k + one] + t * high))
        else:
            out[i] = np.nan
            beyond += 1
    return beyond
