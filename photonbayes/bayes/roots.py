"""One bisection for many monotone problems at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .arguments import Values


def bisect(too_low: Callable[[Values], Values], low: Values, high: Values, steps: int = 52) -> Values:
    """For each element, the point between `low` and `high` at which `too_low` turns false."""
    for _ in range(steps):
        middle = (low + high) / 2
        below = too_low(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return (low + high) / 2
