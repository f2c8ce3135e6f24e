import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import photonbayes as pb

SHAPES = np.geomspace(0.01, 1e7, 100_003)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-4)])
def test_summaries_match_scipy(dtype, tolerance):
    alpha = SHAPES.astype(dtype)
    beta = np.random.default_rng(0).lognormal(0, 1, alpha.shape).astype(dtype)
    gamma, exact = pb.Gamma(alpha, beta), stats.gamma(np.float64(alpha), scale=1 / np.float64(beta))
    lower, upper = exact.interval(0.9)
    pairs = [
        (gamma.mean, exact.mean()),
        (gamma.variance, exact.var()),
        (gamma.std, exact.std()),
        (gamma.mode, np.maximum(np.float64(alpha) - 1, 0) / beta),
        (gamma.median, exact.median()),
        (gamma.width(0.9), upper - lower),
        (gamma.interval(0.9)[0], lower),
        (gamma.interval(0.9)[1], upper),
        (gamma.cdf(3), exact.cdf(3)),
        (gamma.probability_above(3), exact.sf(3)),
    ]
    for ours, theirs in pairs:
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=1e-30)


@pytest.mark.parametrize("p", [1e-9, 1e-3, 0.999, 1 - 1e-9])
def test_far_quantiles_and_shapes_beyond_the_table(p):
    alpha = np.geomspace(1e-12, 1e15, 3000, dtype=np.float32)
    expected = special.gammaincinv(np.float64(alpha), p)
    np.testing.assert_allclose(pb.Gamma(alpha, 1).quantile(p), expected, rtol=1e-4, atol=1e-30)


def test_layouts_broadcasting_and_inputs_left_alone():
    alpha = np.arange(1, 25, dtype=np.float32).reshape(4, 6)
    alpha.flags.writeable = False
    beta = np.array([1.0, 2.0])[:, None, None]
    gamma = pb.Gamma(alpha.T[::2], beta)
    assert gamma.shape == gamma.mode.shape == gamma.std.shape == (2, 3, 4)
    np.testing.assert_allclose(gamma.median, stats.gamma.median(alpha.T[::2], scale=1 / beta), rtol=1e-5)
    assert gamma[1, 2, 0] == pb.Gamma(5, 2)
    assert pb.Gamma(np.float32([]), 1).width().shape == (0,)
    np.testing.assert_allclose(pb.Gamma(2, 1).quantile([0, 0.3, 1]), stats.gamma.ppf([0, 0.3, 1], 2))
    np.testing.assert_allclose(pb.Gamma(2, np.array([1, 2])).mode, [1, 0.5])


def test_float32_survives_scalars_and_missing_counts():
    posterior = pb.Gamma(np.float64(2), 1).update(np.float32([3, np.nan]), np.float64(2))
    assert posterior.mean.dtype == np.float32
    np.testing.assert_allclose(posterior.mean, [5 / 3, 2])


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9, 0.9999])
def test_highest_density_intervals(level):
    alpha = np.r_[SHAPES[::500], 1, 1 + 1e-9, 1.01]
    lower, upper = pb.Gamma(alpha, 2).highest_density_interval(level)
    exact = stats.gamma(alpha, scale=0.5)
    np.testing.assert_allclose(exact.cdf(upper) - exact.cdf(lower), level, rtol=1e-7)
    assert not lower[alpha <= 1].any()
    inner = lower > 1e-200
    np.testing.assert_allclose(exact.logpdf(lower)[inner], exact.logpdf(upper)[inner], atol=1e-6)


@given(st.floats(0.1, 50), st.floats(0.1, 10))
def test_each_estimate_has_the_least_expected_loss(alpha, beta):
    gamma = pb.Gamma(alpha, beta)
    rates = stats.gamma.ppf((np.arange(20_000) + 0.5) / 20_000, alpha, scale=1 / beta)
    step, reach = gamma.std / 5, gamma.std / 2
    for estimate, loss in [
        (gamma.estimate("squared"), np.square),
        (gamma.estimate("absolute"), np.abs),
        (gamma.estimate("window", half_width=reach), lambda miss: np.abs(miss) > reach * (1 + 1e-12)),
    ]:
        left, best, right = (loss(estimate + move - rates).mean() for move in (-step, 0, step))
        assert best <= min(left, right)
    assert gamma.estimate("zero-one") == gamma.mode


def test_moments_and_named_priors():
    gamma = pb.Gamma.from_moments(5, 2)
    assert (gamma.mean, gamma.variance) == pytest.approx((5, 2))
    assert pb.Gamma.jeffreys().update(3, 2) == pb.Gamma(3.5, 2)
    assert pb.Gamma.log_uniform().update(3, 2).mean == 1.5
    assert pb.Gamma.maximum_entropy(4) == pb.Gamma(1, 0.25)


@pytest.mark.parametrize("geometric_mean", [1e-9, 0.1, 3, 3.999])
def test_maximum_entropy_meets_both_means(geometric_mean):
    gamma = pb.Gamma.maximum_entropy(4, geometric_mean)
    assert gamma.mean == pytest.approx(4)
    assert np.exp(special.psi(gamma.alpha)) / gamma.beta == pytest.approx(geometric_mean)


def test_the_predictive_is_the_negative_binomial():
    alpha, counts = np.array([0.05, 4, 3000]), np.array([-1, 0, 2.5, 7, 9000])[:, None]
    predictive, exact = pb.Gamma(alpha, 0.8).predictive(2.5), stats.nbinom(alpha, 0.8 / 3.3)
    np.testing.assert_allclose([predictive.mean, predictive.variance], exact.stats())
    np.testing.assert_allclose(predictive.cdf(counts), exact.cdf(counts), atol=1e-300)
    np.testing.assert_allclose(predictive.probability_above(counts), exact.sf(counts), atol=1e-300)
    np.testing.assert_allclose(predictive.log_probability(counts[[1, 3, 4]]), exact.logpmf(counts[[1, 3, 4]]))
    np.testing.assert_array_equal(predictive.interval(0.9), exact.interval(0.9))
    np.testing.assert_allclose(predictive.sample(100_000, seed=0).mean(axis=0), exact.mean(), rtol=0.05)


def test_the_exposure_needed_reaches_the_precision_on_average():
    prior, random = pb.Gamma(4, 0.8), np.random.default_rng(0)
    exposure = prior.exposure_needed(relative=0.05)
    counts = random.poisson(prior.sample(100_000, seed=random) * exposure)
    assert prior.update(counts, exposure).variance.mean() == pytest.approx(0.25**2, rel=0.01)
    assert prior.exposure_needed(std=0.25) == pytest.approx(exposure)
    assert prior.exposure_needed(std=10) == 0


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda g: pb.Gamma(-1, 1), "alpha"),
        (lambda g: pb.Gamma(1, [1, np.nan]), "beta"),
        (lambda g: pb.Gamma(np.inf, 1), "alpha"),
        (lambda g: pb.Gamma(1j, 1), "alpha"),
        (lambda g: pb.Gamma("4", 1), "alpha"),
        (lambda g: pb.Gamma([1, 2], [1, 2, 3]), "broadcast"),
        (lambda g: pb.Gamma.jeffreys().median, "improper"),
        (lambda g: pb.Gamma.jeffreys().log_evidence(1), "improper"),
        (lambda g: pb.Gamma.from_moments(1, 0), "variance"),
        (lambda g: pb.Gamma.maximum_entropy(1, 2), "geometric_mean"),
        (lambda g: g.update(-1), "counts"),
        (lambda g: g.update([np.nan, np.inf]), "counts"),
        (lambda g: g.update(1, -1), "exposure"),
        (lambda g: g.update([1, 2, 3]), "broadcast"),
        (lambda g: g.quantile(1.5), "p must"),
        (lambda g: g.width(90), "level"),
        (lambda g: g.interval(0), "level"),
        (lambda g: g.cdf(np.nan), "x must"),
        (lambda g: g.estimate("hinge"), "loss"),
        (lambda g: g.estimate("window"), "half_width"),
        (lambda g: g.best_window(0), "half_width"),
        (lambda g: g.sample(-1), "size"),
        (lambda g: g.exposure_needed(), "relative"),
    ],
)
def test_bad_arguments_are_named(call, word):
    with pytest.raises(pb.PhotonBayesError, match=word):
        call(pb.Gamma([1, 2], 1))


def test_the_patch_prior_and_its_gamma_load_no_heavy_part_of_scipy():
    heavy = {"scipy.stats", "scipy.optimize", "scipy.interpolate"}
    code = f"import sys, photonbayes.priors.patch; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
