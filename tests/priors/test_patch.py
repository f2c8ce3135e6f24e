import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import photonbayes as pb
from photonbayes.blocks import Block

GAMMA = pb.Gamma(4, 0.8)


def block(image, **options):
    return replace(Block.read(np.array(image, np.float32, ndmin=4)), **options)


def fit(counts, prior):
    return prior.fit([counts], "normal", lambda share: None)


def infer(counts, prior):
    return fit(counts, prior).posterior(counts)[0, 0]


def mosaic(side, tiles, gamma=GAMMA, seed=0):
    random = np.random.default_rng(seed)
    rates = np.kron(gamma.sample((tiles, tiles), seed=random), np.ones((side, side)))
    return rates, random.poisson(rates).astype(np.float32)


@given(st.tuples(*[st.integers(1, 14)] * 4))
def test_ragged_tiles_and_missing_pixels_match_a_loop(numbers):
    height, width, rows, columns = numbers
    random = np.random.default_rng(numbers)
    image = np.where(random.random((height, width)) < 0.2, np.nan, random.poisson(3, (height, width)))
    posterior = infer(block(image), pb.PatchPrior((rows, columns), gamma=GAMMA, exposure=0.1))
    for y, x in np.ndindex(image.shape):
        tile = image[y - y % rows :, x - x % columns :][:rows, :columns]
        assert posterior.alpha[y, x] == 4 + np.nansum(tile)
        assert posterior.beta[y, x] == pytest.approx((0.8 + 0.1 * np.isfinite(tile).sum()) / 0.1)


@pytest.mark.parametrize("options", [{}, {"shifts": 3}, {"hierarchical": True}])
@pytest.mark.parametrize("method", ["prior", "posterior"])
def test_blocks_do_not_matter(options, method):
    volume = np.minimum(np.random.default_rng(0).poisson(3, (2, 3, 23, 31)), 6).astype(np.float32)
    volume[:, :, 5:9, 7] = np.nan
    whole = replace(Block.read(volume), saturated=volume >= 6)
    fitted = fit(whole, pb.PatchPrior((5, 6), **options))
    region = (slice(1, 2), slice(0, 2), slice(7, 18), slice(13, 31))
    part = Block.read(volume, region, fitted.halo)
    part = replace(part, saturated=part.values >= 6)
    rates = getattr(fitted, method)(part)
    assert rates == getattr(fitted, method)(whole)[region]
    assert rates.alpha.dtype == rates.beta.dtype == np.float32


def test_the_prior_leaves_out_the_pixels_own_count():
    counts = block(mosaic(4, 5)[1])
    fitted = fit(counts, pb.PatchPrior(4))
    updated = fitted.prior(counts).update(counts.values)
    np.testing.assert_allclose(updated.mean, fitted.posterior(counts).mean, rtol=1e-6)


def test_the_fit_maximises_the_negative_binomial():
    image = mosaic(4, 12, pb.Gamma(1.5, 2))[1][:45, :46]
    tiles = [image[y : y + 4, x : x + 4] for y in range(0, 45, 4) for x in range(0, 46, 4)]
    sums, pixels = np.array([(tile.sum(), tile.size) for tile in tiles], float).T

    def loss(logs):
        a, b = np.exp(logs)
        return -stats.nbinom.logpmf(sums, a, b / (b + pixels)).sum()

    summary = fit(block(image), pb.PatchPrior(4)).summary()
    best = np.exp(optimize.minimize(loss, [0, 0]).x)
    np.testing.assert_allclose([summary["alpha"], summary["beta"]], best, rtol=1e-3)


@pytest.mark.parametrize("side", [1, 3, 8, 24])
def test_the_evidence_finds_the_tile_size(side):
    assert fit(block(mosaic(side, 96 // side)[1]), pb.PatchPrior()).size == (side, side)


@pytest.mark.parametrize("hierarchical", [False, True])
def test_intervals_cover_the_tiles(hierarchical):
    rates, image = mosaic(4, 48, pb.Gamma(2, 4))
    lower, upper = infer(block(image), pb.PatchPrior(4, hierarchical=hierarchical)).interval(0.9)
    assert np.mean((lower <= rates) & (rates <= upper)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("kind", ["binary", "saturated"])
def test_censored_pixels_are_lower_bounds(kind):
    gamma, ceiling = (pb.Gamma(3, 3), 1) if kind == "binary" else (pb.Gamma(6, 0.3), 24)
    rates, image = mosaic(4, 32, gamma)
    image = np.minimum(image, ceiling)
    counts = (
        block(image, binary=True) if kind == "binary" else block(image, saturated=image[None, None] >= 24)
    )
    fitted = fit(counts, pb.PatchPrior())
    posterior = fitted.posterior(counts)[0, 0]
    lower, upper = posterior.interval(0.9)
    assert fitted.size == (4, 4)
    assert posterior.mean.mean() == pytest.approx(rates.mean(), rel=0.035)
    assert np.mean((lower <= rates) & (rates <= upper)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("photons", [0.05, 2, 10_000])
@pytest.mark.parametrize("options", [{}, {"size": 1}, {"size": 7, "shifts": 3}])
def test_light_is_conserved(photons, options):
    ramp = np.linspace(0, 2 * photons, 100) * np.ones((90, 1))
    image = np.random.default_rng(1).poisson(ramp)
    assert infer(block(image), pb.PatchPrior(**options)).mean.sum() == pytest.approx(image.sum(), rel=0.01)


@pytest.mark.parametrize("size", [2, 8])
def test_negative_pseudo_counts_are_not_clipped_one_by_one(size):
    random = np.random.default_rng(0)
    image = random.normal(0.5, np.sqrt(0.5), (128, 128))
    assert infer(block(image), pb.PatchPrior(size)).mean.mean() == pytest.approx(image.mean(), rel=0.005)


@pytest.mark.parametrize("size", [None, 1, 4, 100])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (16, 16)])
@pytest.mark.parametrize("hierarchical", [False, True])
def test_zeros_leave_room_for_a_photon(size, shape, hierarchical):
    _, upper = infer(block(np.zeros(shape)), pb.PatchPrior(size, hierarchical=hierarchical)).interval(0.9)
    assert upper.min() >= 1 / np.prod(shape)


@pytest.mark.parametrize("size", [1, 8, 32])
def test_without_spread_the_tiles_are_pooled(size):
    posterior = infer(block(np.full((32, 32), 7)), pb.PatchPrior(size))
    np.testing.assert_allclose(posterior.mean, 7, rtol=1e-3)
    np.testing.assert_allclose(posterior.std, np.sqrt(7 / 1024), rtol=1e-3)


@pytest.mark.parametrize("hierarchical", [False, True])
@pytest.mark.parametrize("value", [1, np.nan, -0.5])
def test_degenerate_data_gives_finite_maps(value, hierarchical):
    counts = block(np.full((9, 9), value), binary=value == 1)
    assert np.isfinite(infer(counts, pb.PatchPrior(hierarchical=hierarchical)).width()).all()


def test_shifted_tilings_are_a_mixture():
    image = mosaic(2, 6)[1]
    parts = []
    for y, x in [(0, 0), (0, 2), (2, 0), (2, 2)]:
        padded = np.pad(image, ((y, 0), (x, 0)), constant_values=np.nan)
        parts.append(infer(block(padded), pb.PatchPrior(4, gamma=GAMMA))[y:, x:])
    averaged = infer(block(image), pb.PatchPrior(4, gamma=GAMMA, shifts=2))
    means = [part.mean for part in parts]
    variance = np.mean([part.variance for part in parts], axis=0) + np.var(means, axis=0)
    np.testing.assert_allclose(averaged.mean, np.mean(means, axis=0), rtol=1e-5)
    np.testing.assert_allclose(averaged.variance, variance, rtol=1e-4)


def test_state_remakes_the_prior():
    counts = block(mosaic(4, 5)[1])
    fitted = fit(counts, pb.PatchPrior(hierarchical=True, shifts=2, exposure=0.5))
    again = type(fitted).from_state(fitted.state())
    assert again.posterior(counts) == fitted.posterior(counts)
    assert json.loads(json.dumps(again.summary())) == fitted.summary()


def test_an_improper_prior_needs_photons_in_every_tile():
    assert infer(block([[0, 0]]), pb.PatchPrior(2, gamma=pb.Gamma.jeffreys())).mean[0, 0] == 0.25
    with pytest.raises(pb.PhotonBayesError, match="improper"):
        infer(block([[0, 0]]), pb.PatchPrior(2, gamma=pb.Gamma.log_uniform()))


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"size": 2.5},
        {"size": (1, 2, 3)},
        {"size": 10**9},
        {"shifts": 0},
        {"exposure": 0},
        {"gamma": (4, 0.8)},
        {"gamma": GAMMA, "hierarchical": True},
        {"gamma": pb.Gamma.jeffreys()},
    ],
    ids=str,
)
def test_bad_settings(options):
    with pytest.raises(pb.PhotonBayesError, match=next(iter(options))):
        pb.PatchPrior(**options)
