"""The estimates of `check`, held against known truths."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import metrics

import photonbayes as pb
from photonbayes.analysis.check.estimate import Estimate
from photonbayes.simulate import expose, record, scene
from photonbayes.simulate.detectors import share


@pytest.fixture(scope="module")
def rate():
    return scene((192, 192), kind="tissue", photons=5, seed=1)


def assert_close(estimate, true):
    assert abs(estimate.value - true) < 3.5 * estimate.standard_error
    assert estimate.standard_error < 0.25 * true


def assert_errors_match(check):
    for name in ("result", "blur"):
        assert_close(getattr(check.error, name), getattr(check.truth, name).error)
    assert check.error.raw.value == pytest.approx(check.truth.raw.error, rel=0.06)


def test_counts_against_scikit_image(rate):
    counts = expose(rate)
    (check,) = pb.check(counts, truth=rate).channels
    assert_errors_match(check)
    assert check.verdict == "pass"
    for level, share_inside in check.predictions.coverage.items():
        assert share_inside.value == pytest.approx(level, abs=0.015)

    posterior, peak = pb.infer(counts), np.ptp(rate)
    lower, upper = posterior.interval(0.9)
    psnr = metrics.peak_signal_noise_ratio(rate, posterior.mean, data_range=peak)
    ssim = metrics.structural_similarity(rate, posterior.mean, data_range=peak)
    assert check.truth.result.psnr == pytest.approx(psnr, abs=1e-3)
    assert check.truth.result.ssim == pytest.approx(ssim, abs=0.005)
    assert check.truth.coverage == pytest.approx(np.mean((lower <= rate) & (rate <= upper)), abs=1e-3)
    blurs = [np.mean((ndimage.gaussian_filter(counts * 1.0, s) - rate) ** 2) for s in np.arange(0.5, 3, 0.1)]
    assert check.truth.blur.error == pytest.approx(min(blurs), rel=0.03)


@pytest.mark.parametrize("sharing", [None, "scan"])
def test_grey_levels_are_in_the_units_of_the_image(rate, sharing):
    camera = pb.Camera(gain=7.3, offset=100, read_noise=1.2)
    image = record(rate, camera, seed=0, sharing=sharing)
    truth = 100 + 7.3 * (share(rate, sharing) if sharing else rate)
    (check,) = pb.check(image, camera=None if sharing else camera, truth=truth, effort="fast").channels
    assert any(check.noise.shared) == bool(sharing)
    assert_errors_match(check)


def test_the_patch_prior_is_measured_too_and_fails_on_structure(rate):
    (check,) = pb.check(expose(rate), prior=pb.PatchPrior(4), truth=rate).channels
    assert_errors_match(check)
    assert [f.verdict for f in check.findings if f.topic == "Intervals"] == ["fail"]


def test_masked_pixels_are_not_scored(rate):
    counts, mask = expose(rate), np.zeros(rate.shape, bool)
    mask[30:90, 50:] = True
    counts[mask] = 999
    (check,) = pb.check(counts, mask=mask, truth=rate, effort="fast").channels
    assert check.pixels == np.count_nonzero(~mask)
    assert_errors_match(check)


def test_the_blur_of_a_still_movie_runs_along_time():
    movie = scene((16, 48, 48), kind="still", photons=3, seed=2)
    (check,) = pb.check(expose(movie), axes="TYX", truth=movie, effort="fast").channels
    assert check.error.blur_sigma[0] > 2
    assert set(check.predictions.correlation) == set("TYX")
    assert abs(check.error.result.value - check.truth.result.error) < 3.5 * check.error.result.standard_error


def stepped_movie():
    rate = scene((12, 48, 48), kind="moving", photons=3, seed=2)
    rate[6:] *= 3
    return expose(rate), "TYX"


RECORDINGS = {
    "counts": lambda rate: (expose(rate), "YX"),
    "blind camera": lambda rate: (record(rate, pb.Camera(7.3, 100, 1.2), seed=0), "YX"),
    "step in the light": lambda rate: stepped_movie(),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_check_scores_exactly_what_infer_returns(rate, name):
    image, axes = RECORDINGS[name](rate[:96, :96])
    posterior = pb.infer(image, axes=axes, effort="fast")
    mean, variance = np.asarray(posterior.mean), np.asarray(posterior.std, float) ** 2
    # With the result of `infer` as the truth, any other result would have an error.
    (check,) = pb.check(image, axes=axes, effort="fast", truth=mean).channels
    assert check.pixels == image.size
    assert check.truth.result.error < 1e-9 * variance.mean()
    assert check.error.claimed == pytest.approx(variance.mean(), rel=1e-5)


def test_pixels_that_keep_their_value_are_not_scored(rate):
    image = record(rate, pb.Camera(7.3, 100, 1.2), seed=0)
    image[:, :64] = 0
    assert not np.asarray(pb.infer(image, effort="fast").mean)[:, :64].any()
    (check,) = pb.check(image, truth=100 + 7.3 * rate, effort="fast").channels
    assert 192 * 124 <= check.pixels <= 192 * 128
    assert check.truth.coverage > 0.8


def test_saturation_does_not_bias_the_error(rate):
    camera = pb.Camera(7.3, 100, 1.2)
    image = record(rate, camera, seed=0)
    full = int(np.quantile(image, 0.95))
    camera = replace(camera, saturation=full)
    (check,) = pb.check(np.minimum(image, full), camera=camera, truth=100 + 7.3 * rate).channels
    assert check.pixels < 0.95 * image.size
    assert_errors_match(check)


def test_standard_errors_allow_for_correlated_neighbours():
    noise = np.random.default_rng(0).standard_normal((300, 1, 1, 64, 64))
    noise = ndimage.uniform_filter(noise, 2, axes=(3, 4), mode="wrap")
    estimates = [Estimate.of([field], [np.ones(field.shape, bool)]) for field in noise]
    stated = np.mean([estimate.standard_error for estimate in estimates])
    assert stated == pytest.approx(np.std([estimate.value for estimate in estimates]), rel=0.2)


def test_a_real_scene(shared_data):
    rate = pb.simulate.scaled(pb.read(shared_data / "scenes" / "cell_walls.tif"), 10)
    (check,) = pb.check(expose(rate), truth=rate).channels
    assert abs(10 * np.log10(check.error.result.value / check.truth.result.error)) < 0.7
    assert check.verdict == "pass"
