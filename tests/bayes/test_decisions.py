import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import photonbayes as pb

costs = st.floats(0.01, 10)


@given(costs, costs, costs)
def test_detection_takes_the_cheapest_action(false_alarm, miss, undecided):
    p = np.random.default_rng(0).random(100)
    expected = np.stack([p * miss, (1 - p) * false_alarm, np.full(100, undecided)])
    options = {"false_alarm_cost": false_alarm, "miss_cost": miss}
    np.testing.assert_array_equal(pb.detect(p, **options), expected[:2].argmin(axis=0))
    np.testing.assert_array_equal(
        pb.detect(p, **options, undecided_cost=undecided) % 3, expected.argmin(axis=0)
    )


def test_the_false_discovery_rate_holds_in_simulation():
    random, prior = np.random.default_rng(0), pb.Gamma(1, 0.5)
    rates, exposure = prior.sample((300, 300), seed=random), random.uniform(1, 3, (300, 300))
    probability = prior.update(random.poisson(rates * exposure), exposure).probability_above(3)
    found = pb.discoveries(probability, false_discovery_rate=0.1)
    assert np.mean(rates[found] <= 3) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("probability", "expected"),
    [([], []), ([1, 1], [1, 1]), ([0.5, 0.1], [0, 0]), ([1, 0.91, 0.91], [1, 0, 0]), (0.99, 1)],
)
def test_discoveries_at_the_edges_and_in_ties(probability, expected):
    np.testing.assert_array_equal(pb.discoveries(probability), expected)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: pb.detect([1.2]), "probability"),
        (lambda: pb.detect([0.2], miss_cost=0), "miss_cost"),
        (lambda: pb.discoveries([np.nan]), "probability"),
        (lambda: pb.discoveries([0.2], false_discovery_rate=5), "false_discovery_rate"),
    ],
)
def test_bad_arguments_are_named(call, word):
    with pytest.raises(pb.PhotonBayesError, match=word):
        call()
