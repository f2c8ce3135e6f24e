import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import photonbayes as pb
from photonbayes.bayes.censored import at_least


def summed(a, b, k):
    """Mean, variance and log evidence, from the mixture over every count that reaches k."""
    counts = np.arange(k, k + 200 * (1 + 1 / b) + 2 * a / b + 20 * np.sqrt(a * (b + 1)) / b)
    log_weights = stats.nbinom.logpmf(counts, a, b / (b + 1))
    weights, means = special.softmax(log_weights), (a + counts) / (b + 1)
    mean = weights @ means
    return mean, weights @ (means / (b + 1) + (means - mean) ** 2), special.logsumexp(log_weights)


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


@pytest.mark.parametrize("k", [1, 2, 30, 255, 65535])
@given(a=powers(-3, 4), b=powers(-1.5, 4))
def test_matches_the_exact_mixture(a, b, k):
    mean, variance, log_evidence = summed(a, b, k)
    posterior = pb.Gamma(a, 2 * b).update_at_least(k, exposure=2)
    assert posterior.mean == pytest.approx(mean / 2, rel=1e-7)
    assert posterior.variance == pytest.approx(variance / 4, rel=1e-5)
    assert at_least(a, b, k).log_evidence == pytest.approx(log_evidence, rel=1e-7, abs=1e-7)


def test_one_photon_keeps_float32_and_its_digits():
    a, b = np.meshgrid(*[np.geomspace(1e-5, 1e6, 40, dtype=np.float32)] * 2)
    posterior = pb.Gamma(a, b).update_at_least(1)
    assert posterior.alpha.dtype == posterior.beta.dtype == np.float32
    exact = at_least(a, b, 1)
    np.testing.assert_allclose(posterior.mean, exact.mean, rtol=1e-5)
    np.testing.assert_allclose(posterior.variance, exact.variance, rtol=1e-5)


@pytest.mark.parametrize(
    ("a", "b", "k", "times"),
    [
        (0.5, 60, 1, 4),
        (2, 0.01, 1, 64),
        (300, 3, 120, 5),
        (1, 1e-3, 900, 2),
        (1e4, 1e5, 1, 3000),
        (0.01, 1, 1, 2),
    ],
)
def test_repeated_counts_match_integration(a, b, k, times):
    rates = np.geomspace(1e-7, 1e5, 200_001)
    with np.errstate(divide="ignore"):
        log_mass = stats.gamma.logpdf(rates, a, scale=1 / b) + np.log(rates * np.log(rates[1] / rates[0]))
        log_mass += times * np.log(stats.poisson.sf(k - 1, rates))
    mass = special.softmax(log_mass)
    mean = mass @ rates
    posterior = pb.Gamma(a, b).update_at_least(k, times=times)
    assert posterior.mean == pytest.approx(mean, rel=1e-4)
    assert posterior.variance == pytest.approx(mass @ (rates - mean) ** 2, rel=1e-3)
    assert at_least(a, b, k, times).log_evidence == pytest.approx(special.logsumexp(log_mass), abs=1e-3)


def test_repeated_counts_far_in_the_tail_act_like_exact_ones():
    posterior = pb.Gamma(1, 1000).update_at_least(4000, times=3)
    assert posterior.mean == pytest.approx(12001 / 1003, rel=1e-5)
    assert posterior.variance == pytest.approx(12001 / 1003**2, rel=1e-4)


def test_what_says_nothing_leaves_the_prior():
    posterior = pb.Gamma(3, 2).update_at_least([0, np.nan, 5], times=[1, 1, 0])
    np.testing.assert_allclose([posterior.alpha, posterior.beta], [[3] * 3, [2] * 3])


@pytest.mark.parametrize(
    "options", [{"counts": -1}, {"counts": 1, "exposure": 0}, {"counts": 1, "times": 1.5}, {"counts": np.inf}]
)
def test_bad_arguments(options):
    with pytest.raises(pb.PhotonBayesError):
        pb.Gamma(3, 2).update_at_least(**options)
