import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from photonbayes import Camera, infer, measure
from photonbayes.blocks import Block
from photonbayes.detector.filters import correlate
from photonbayes.detector.stages import passed_through
from photonbayes.simulate.detectors import record, share

CAMERA = Camera(4, 100, 1)
KINDS = ["demosaic", "bilinear", "spline", "scan"]


def correlation(noise, rows, columns):
    return np.mean(noise * np.roll(noise, (rows, columns), (-2, -1))) / np.mean(noise**2)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 4), st.integers(0, 4))
def test_the_filter_is_scipys(height, width, rows, columns):
    rng = np.random.default_rng(0)
    values, weights = rng.random((2, height, width)), rng.random((2 * rows + 1, 2 * columns + 1))
    padded = np.pad(values, [(0, 0), (4, 4), (4, 4)], "symmetric")
    np.testing.assert_allclose(
        correlate(values, weights), ndimage.correlate(padded, weights[None])[:, 4:-4, 4:-4], 1e-5
    )


@pytest.mark.parametrize("frames", [1, 8])
@pytest.mark.parametrize("sharing", KINDS)
def test_whitened_noise_is_white_with_the_variance_of_counts(cells, find, volume, sharing, frames):
    rate = np.array([cells * 8] * frames)
    image = record(rate, CAMERA, seed=3, sharing=sharing)
    detector = find(image)
    scale, shift = detector.affine()
    expected = (100 + 4 * (share(rate, sharing) if sharing == "scan" else rate) - shift) / scale
    stride = detector.whitening.stride
    assert stride == (2 if sharing == "demosaic" else 1)
    expected = expected[:, ::stride, ::stride] * stride**2
    white = passed_through(detector.evening, detector.counts(Block.read(volume(image))))[0]
    noise = (white.values[:, 0] - expected) / np.sqrt(expected)
    # The pixels that a demosaiced image really measured are noisier than those between them.
    assert noise.var() == pytest.approx(1, rel=0.15 if stride == 1 else 0.4)
    lags = [(0, 1), (1, 0), (1, 1), (0, 2), (2, 0)]
    assert max(abs(correlation(noise, *lag)) for lag in lags) < 0.06 * stride


def test_sharing_is_found_behind_a_given_camera_unless_it_is_the_plain_one(cells, find):
    image = record(cells * 8, CAMERA, seed=0, sharing="scan")
    shared = find(image, CAMERA).summary()["shared_noise"]
    assert (shared["correlation_y"], shared["correlation_x"]) == pytest.approx((0, 0.35), abs=0.04)
    assert find(image, Camera()).whitening is None


@pytest.mark.parametrize("width", [1, 2])
def test_a_bright_scene_full_of_texture_is_not_taken_for_shared_noise(find, width):
    field = np.random.default_rng(0).standard_normal((256, 256))
    rate = sum(ndimage.gaussian_filter(field, width * 2**octave) * 2**octave for octave in range(4))
    assert find(record(500 * np.exp(rate / rate.std() / 3), CAMERA, seed=0)).whitening is None


@pytest.mark.parametrize("sharing", ["demosaic", "scan"])
def test_undoing_inverts_whitening(cells, find, sharing):
    whitening = find(record(cells * 8, CAMERA, seed=0, sharing=sharing)).whitening
    rate = (cells * 1e6 + 1e6)[None, None].astype(np.float32)
    white = whitening.apply(rate, (0, 0, 0, 0))
    restored, _ = whitening.undo(white, white, np.s_[:, :, :, :])
    assert np.std(restored - rate) < 0.01 * rate.std()
    assert restored.mean(dtype=float) == pytest.approx(rate.mean(dtype=float), rel=1e-4)


@pytest.mark.parametrize("side", [1, 2, 6])
def test_the_variance_of_sums_is_predicted(cells, find, volume, side):
    image = record(np.array([cells * 8] * 2), CAMERA, seed=0, sharing="demosaic")
    detector = find(image)
    first, second = detector.counts(Block.read(volume(image))).values[:, 0]
    sums = ndimage.uniform_filter(first - second, side) * side**2
    measured = np.mean(sums**2) / 2 / (first.mean() * side**2)
    assert detector.sum_variance(np.ones((side, side))) == pytest.approx(measured, rel=0.1)


@pytest.mark.parametrize("sharing", ["demosaic", "bilinear", "scan"])
def test_inference_removes_shared_noise_and_knows_what_is_left(cells, sharing):
    image = record(cells * 3, CAMERA, seed=3, sharing=sharing)
    truth = 100 + 12 * (share(cells, sharing) if sharing == "scan" else cells)
    posterior = infer(image)
    error = np.std(posterior.mean - truth)
    assert error < 0.45 * np.std(image - truth)
    assert 0.6 < error / np.sqrt(np.mean(posterior.std**2)) < 1.5
    assert posterior.mean.mean() == pytest.approx(image.mean(), abs=0.12)


def test_ringing_adds_no_light_to_a_black_background(cells):
    image = record(np.maximum(cells - 1, 0), Camera(4, 100), seed=0, sharing="demosaic")
    image[100, 50:250] += 100  # A line drawn after the demosaicing is sharper than the filter allows.
    assert infer(image).mean.mean() - 100 == pytest.approx(image.mean() - 100, rel=0.02)


def test_stripes_in_the_scene_are_not_taken_for_shared_noise(find):
    rate = np.random.default_rng(0).gamma(2, 20, 256) * np.ones((256, 1))
    assert find(record(rate, CAMERA, seed=0)).whitening is None


@pytest.mark.parametrize(
    ("sharing", "camera", "given"),
    [("demosaic", CAMERA, True), ("bilinear", CAMERA, True), ("bilinear", Camera(), False)],
)
def test_sums_over_shared_noise_are_covered(cells, sharing, camera, given):
    rate = cells[:128, :128] + 0.05
    image = record(np.array([rate] * 24), camera, seed=0, sharing=sharing)
    labels = np.kron(np.arange(1, 257).reshape(16, 16), np.ones((8, 8), int))
    table = measure(image, labels, camera=camera if given else None)
    truth = np.tile(camera.offset + camera.gain * rate.reshape(16, 8, 16, 8).mean((1, 3)).ravel(), 24)
    assert np.mean((table["lower"] <= truth) & (truth <= table["upper"])) == pytest.approx(0.9, abs=0.07)


def test_demosaicing_does_not_change_the_photons_of_a_given_camera(cells, find, volume):
    image = record([cells * 8] * 2, CAMERA, seed=0, sharing="demosaic")
    detector = find(image, CAMERA)
    scale, shift = detector.affine(units="photons")
    counts = detector.counts(Block.read(volume(image))).values
    assert detector.copies == pytest.approx(4, rel=0.2)
    assert scale * counts.mean() + shift == pytest.approx(8, rel=0.01)
