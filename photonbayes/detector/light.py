"""Keeping the light of an image that sits on a high pedestal.

A prior keeps the sum of the counts to about a part in a thousand. Where nearly all of that sum is the
distance down to an estimated zero, this is several per cent of the signal. So what the rates lack of the
counts is given back, spread too widely to bring noise with it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..blocks import Block
from .filters import box_mean, widened_core

if TYPE_CHECKING:
    from ..bayes.gamma import Gamma

LIGHT_REACH = 32


def infer_keeping_light(counts: Block, infer: Callable[[Block], Gamma]) -> Gamma:
    """The rates of the core. They depend on the rates up to `LIGHT_REACH` pixels around it."""
    wider, core = widened_core(counts, (LIGHT_REACH, LIGHT_REACH))
    rates = infer(replace(counts, core=wider))
    mean = rates.mean
    lacking = np.nan_to_num(counts.values[wider] - mean)
    if counts.saturated is not None:
        lacking[counts.saturated[wider]] = 0
    kept = np.maximum(mean + box_mean(lacking, LIGHT_REACH), mean / 2)
    return rates.from_moments(kept[core], rates.variance[core])
