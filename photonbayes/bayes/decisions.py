"""Yes or no for each pixel, from the probability that its rate is above a threshold."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from . import arguments


class Decision(IntEnum):
    UNDECIDED = -1
    ABSENT = 0
    PRESENT = 1


def detect(
    probability: ArrayLike,
    *,
    false_alarm_cost: ArrayLike = 1.0,
    miss_cost: ArrayLike = 1.0,
    undecided_cost: ArrayLike | None = None,
) -> np.ndarray:
    """The `Decision` of least expected cost for each probability, as int8. A right answer costs nothing.

    >>> detect([0.05, 0.5, 0.95], undecided_cost=0.1)
    array([ 0, -1,  1], dtype=int8)
    """
    chance = arguments.probability("probability", probability)
    given = {"false_alarm_cost": false_alarm_cost, "miss_cost": miss_cost}
    if undecided_cost is not None:
        given["undecided_cost"] = undecided_cost
    costs = {name: arguments.positive(name, cost) for name, cost in given.items()}
    arguments.common_shape(probability=chance, **costs)
    if_present, if_absent = (1 - chance) * costs["false_alarm_cost"], chance * costs["miss_cost"]
    decisions = np.asarray(if_present < if_absent, np.int8)
    if undecided_cost is None:
        return decisions
    doubtful = costs["undecided_cost"] < np.minimum(if_present, if_absent)
    return np.where(doubtful, np.int8(Decision.UNDECIDED), decisions)


def discoveries(probability: ArrayLike, *, false_discovery_rate: float = 0.05) -> np.ndarray:
    """The largest set of most probable elements whose expected share of false ones is within the rate.

    Equal probabilities get the same answer.

    >>> discoveries([0.99, 0.2, 0.92, 0.7])
    array([ True, False,  True, False])
    """
    chance = np.asarray(arguments.probability("probability", probability))
    rate = arguments.check_level(false_discovery_rate, "false_discovery_rate")
    ranked = np.sort(chance, axis=None)[::-1]
    accepted = np.count_nonzero(np.cumsum((1 - ranked) - rate, dtype=np.float64) <= 0)
    return chance > (ranked[accepted] if accepted < ranked.size else -1)
