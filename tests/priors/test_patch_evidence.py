import numpy as np
import pytest
from scipy import integrate, special, stats

import photonbayes as pb
from photonbayes.blocks import Block
from photonbayes.priors.population import ALPHA_RANGE, GREATEST_MEAN

RATES = np.kron([[1.0, 6.0, 3.0], [0.5, 9.0, 2.0]], np.ones((2, 2)))
IMAGE = np.random.default_rng(0).poisson(RATES)
TILES = IMAGE.reshape(2, 2, 3, 2).transpose(0, 2, 1, 3).reshape(6, 4)


def test_evidence_is_the_integral_over_each_tiles_rate():
    def joint(rate, tile):
        return stats.gamma.pdf(rate, 4, scale=1 / 0.8) * stats.poisson.pmf(tile, 0.5 * rate).prod()

    expected = sum(np.log(integrate.quad(joint, 0, 80, (tile,), epsabs=0)[0]) for tile in TILES)
    prior = pb.PatchPrior(2, gamma=pb.Gamma(4, 0.8), exposure=0.5)
    assert pb.log_evidence(IMAGE, prior) == pytest.approx(expected, abs=1e-6)


def test_the_hierarchical_prior_matches_a_dense_grid():
    def midpoints(low, high):
        return low * (high / low) ** ((np.arange(500) + 0.5) / 500)

    alpha = midpoints(*ALPHA_RANGE)[:, None, None]
    beta = alpha / midpoints(1 / IMAGE.size, GREATEST_MEAN)[:, None]
    sums = TILES.sum(axis=1)
    log_mass = stats.nbinom.logpmf(sums, alpha, beta / (beta + 4)).sum(axis=-1, keepdims=True)
    split = stats.multinomial.logpmf(TILES, sums, [0.25] * 4).sum()
    prior = pb.PatchPrior(2, hierarchical=True)
    evidence = special.logsumexp(log_mass) - np.log(log_mass.size) + split
    assert pb.log_evidence(IMAGE, prior) == pytest.approx(evidence, abs=0.01)

    weights, means = special.softmax(log_mass), (alpha + sums) / (beta + 4)
    mean = (weights * means).sum(axis=(0, 1))
    variance = (weights * (means / (beta + 4) + (means - mean) ** 2)).sum(axis=(0, 1))
    counts = Block.read(IMAGE[None, None].astype(np.float32))
    posterior = prior.fit([counts], "normal", lambda share: None).posterior(counts)[0, 0, ::2, ::2]
    np.testing.assert_allclose(posterior.mean.ravel(), mean, rtol=2e-3)
    np.testing.assert_allclose(posterior.variance.ravel(), variance, rtol=5e-3)


def test_bright_flat_data_has_the_poisson_evidence():
    image = np.random.default_rng(0).poisson(50_000, (200, 200))
    prior = pb.PatchPrior(1, gamma=pb.Gamma.from_moments(50_000, 1e-3))
    assert pb.log_evidence(image, prior) == pytest.approx(stats.poisson.logpmf(image, 50_000).sum(), abs=0.01)


def test_the_bayes_factor_favours_the_true_size():
    image = np.random.default_rng(0).poisson(np.kron(RATES, np.ones((4, 4))))
    true = pb.PatchPrior(8, hierarchical=True)
    for size in (2, 16):
        assert pb.log_bayes_factor(image, true, pb.PatchPrior(size, hierarchical=True)) > 5


@pytest.mark.parametrize(
    ("counts", "prior", "message"),
    [
        (IMAGE, pb.PatchPrior(2, gamma=pb.Gamma.jeffreys()), "improper"),
        (IMAGE, pb.PatchPrior(2, shifts=2), "shift"),
        (IMAGE, object(), "local prior"),
        (-IMAGE, pb.PatchPrior(2), "counts"),
        (IMAGE[0], pb.PatchPrior(2), "axes"),
        (np.broadcast_to(0, (10**5, 10**5)), pb.PatchPrior(2), "crop"),
    ],
)
def test_refusals(counts, prior, message):
    with pytest.raises(pb.PhotonBayesError, match=message):
        pb.log_evidence(counts, prior)
