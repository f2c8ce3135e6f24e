import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import photonbayes as pb

A, B = np.array([0.5, 0.3, 2, 40, 7, 0.7]), np.array([3, 0.6, 2, 900, 0.8, 0.4])
FAMILIES = {
    "gamma": (pb.Gamma(A, B), stats.gamma(A, scale=1 / B)),
    "beta": (pb.Beta(A, B), stats.beta(A, B)),
    "dirichlet": (pb.Dirichlet(A), stats.beta(A, A.sum() - A)),
    "normal": (pb.Normal(A, B), stats.norm(A, B)),
}
families = pytest.mark.parametrize(("ours", "exact"), FAMILIES.values(), ids=FAMILIES)


@families
def test_summaries_match_scipy(ours, exact):
    np.testing.assert_allclose([ours.mean, ours.variance], exact.stats())
    np.testing.assert_allclose([ours.median, ours.std], [exact.median(), exact.std()])
    np.testing.assert_allclose(ours.interval(0.8), exact.interval(0.8))
    for x in (-1, 0.04, 2):
        np.testing.assert_allclose([ours.cdf(x), ours.probability_above(x)], [exact.cdf(x), exact.sf(x)])


@families
def test_no_interval_is_shorter_and_no_window_holds_more(ours, exact):
    lower, upper = ours.highest_density_interval(0.75)
    below = np.linspace(0, 0.25, 201)[:, None]
    np.testing.assert_allclose(exact.cdf(upper) - exact.cdf(lower), 0.75)
    assert (upper - lower <= exact.ppf(below + 0.75) - exact.ppf(below) + 1e-9).all()

    def mass(centre):
        return exact.cdf(centre + 0.05) - exact.cdf(centre - 0.05)

    rivals = exact.ppf(np.linspace(0.001, 0.999, 999)[:, None])
    assert (mass(ours.estimate("window", half_width=0.05)) >= mass(rivals) - 1e-7).all()


@families
def test_samples_are_seeded_and_follow_the_distribution(ours, exact):
    draws = ours.sample(2000, seed=1)
    np.testing.assert_array_equal(draws, ours.sample(2000, seed=1))
    assert stats.kstest(exact.cdf(draws), "uniform").pvalue.min() > 1e-3


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=6))
def test_updating_in_steps_equals_updating_at_once(pairs):
    gamma, beta, dirichlet, normal = pb.Gamma(2, 1), pb.Beta(), pb.Dirichlet([1, 2]), pb.Normal(3, 5)
    x, y = np.sum(pairs, axis=0)
    at_once = [
        gamma.update(x, y),
        beta.update(x, x + y),
        dirichlet.update([x, y]),
        normal.update(x / len(pairs), 2 / np.sqrt(len(pairs))),
    ]
    for x, y in pairs:
        gamma, beta = gamma.update(x, y), beta.update(x, x + y)
        dirichlet, normal = dirichlet.update([x, y]), normal.update(x, 2)
    for stepped, whole in zip([gamma, beta, dirichlet, normal], at_once, strict=True):
        np.testing.assert_allclose([stepped.mean, stepped.std], [whole.mean, whole.std])


def test_evidence_matches_scipy():
    assert pb.Beta(2, 3).log_evidence(4, 11) == pytest.approx(stats.betabinom.logpmf(4, 11, 2, 3))
    expected = stats.dirichlet_multinomial.logpmf([3, 0, 5], [0.5, 1, 2], 8)
    assert pb.Dirichlet([0.5, 1, 2]).log_evidence([3, 0, 5]) == pytest.approx(expected)
    assert pb.Normal(1, 3).log_evidence(7, 4) == pytest.approx(stats.norm.logpdf(7, 1, 5))


def test_modes():
    np.testing.assert_allclose(pb.Beta(A, B).mode, [0, 0, 0.5, 39 / 938, 1, 1])
    np.testing.assert_allclose(
        pb.Dirichlet([[2, 4, 0.5], [0.2, 0.9, 0.5]]).mode, [[0.25, 0.75, 0], [0, 1, 0]]
    )


def test_missing_data_changes_nothing_and_float32_stays():
    data = np.float32([[np.nan, 1], [1, 0]])
    for prior, posterior in [
        (pb.Beta(), pb.Beta().update(data[:, 0])),
        (pb.Normal(2, 3), pb.Normal(2, 3).update(data[:, 0], 1)),
        (pb.Dirichlet([1, 2]), pb.Dirichlet(np.float32([1, 2])).update(data)),
    ]:
        assert posterior[0] == prior
        assert posterior.mean.dtype == posterior.median.dtype == np.float32


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: pb.Beta(0, 1), "alpha"),
        (lambda: pb.Beta().update(3, 2), "trials"),
        (lambda: pb.Dirichlet(1), "channels"),
        (lambda: pb.Dirichlet([1, 1]).update([1, 2, 3]), "channels"),
        (lambda: pb.Dirichlet([1, 1]).update([1, -2]), "counts"),
        (lambda: pb.Normal(np.nan, 1), "mu"),
        (lambda: pb.Normal(0, 1).update(1, 0), "noise"),
        (lambda: pb.Normal(0, 1).update(np.inf, 1), "values"),
    ],
)
def test_bad_arguments_are_named(call, word):
    with pytest.raises(pb.PhotonBayesError, match=word):
        call()
