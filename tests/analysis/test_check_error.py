"""The estimates of `check`, held against known truths."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import metrics

import photonbayes as pb
from photonbayes.analysis.check.blur import Blur
from photonbayes.analysis.check.estimate import Estimate
from photonbayes.analysis.check.folds import FOLDS, Folds
from photonbayes.blocks import Block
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


@dataclass
class Memory:
    """A prior that only remembers which pixels it was fitted to."""

    fitted: np.ndarray

    def fit(self, samples, effort, progress):
        fitted = np.zeros_like(self.fitted)
        for block in samples:
            fitted[block.region] = True
        return Memory(fitted)


def test_no_pixel_is_answered_by_a_fit_that_saw_it():
    volume = np.ones((3, 1, 70, 101), np.float32)
    block = Block.read(volume)
    folds = Folds.fit(Memory(volume == 0), [block], "fast", lambda share: None)
    assert np.all(sum(fit.fitted.astype(int) for fit in folds.fits) == FOLDS - 1)
    elsewhere = Block.read(volume, (slice(1, 2), slice(0, 1), slice(9, 61), slice(21, 99)), ((2, 2),) * 4)
    for part in (block, elsewhere):
        assert not folds.maps(part, lambda fit, tile: [fit.fitted[tile.region]]).any()


def test_the_blur_knows_each_pixels_own_weight():
    values = np.random.default_rng(0).poisson(3, (4, 1, 9, 11)).astype(np.float32)
    values[1, 0, 2, 3] = np.nan
    block, blur = Block.read(values), Blur((1.0, 0.0, 1.5))
    before, own = blur.of(block)
    for pixel in [(0, 0, 0, 0), (1, 0, 2, 4)]:
        raised = values.copy()
        raised[pixel] += 1
        after, _ = blur.of(replace(block, values=raised))
        assert after[pixel] - before[pixel] == pytest.approx(own[pixel], rel=1e-3)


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
