import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from photonbayes import Camera, PhotonBayesError, infer
from photonbayes.blocks import Block
from photonbayes.detector import Detector, fit_detector, noise_curve
from photonbayes.simulate.detectors import record


@given(st.floats(-0.3, 2.5), st.integers(0, 32768), st.floats(0.6, 2), st.sampled_from([2, 10]))
def test_the_gain_is_found(cells, find, decades, offset, read_noise, photons):
    detector = find(record(cells * photons, Camera(10**decades, offset, read_noise), seed=offset))
    assert detector.camera.gain == pytest.approx(10**decades, rel=0.1)
    assert (detector.whitening, detector.summary()["fill"], detector.camera.saturation) == (None, None, None)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("camera", [Camera(3, 0, 1.5), Camera(30, 500, 0.2, 2**0.5)])
def test_counts_have_a_variance_equal_to_their_mean(cells, find, volume, camera, known):
    rate = cells * 5
    image = record(rate, camera, seed=0)
    detector = find(image, camera if known else None)
    block = Block.read(volume(image))
    scale, shift = detector.affine(block.region)
    counts = detector.counts(block).values[0, 0]
    expected = (camera.offset + camera.gain * rate - shift) / scale
    np.testing.assert_allclose(scale * counts + shift, image, atol=1e-3)
    for part in (rate < 1, rate > 10):
        assert np.var((counts - expected)[part]) == pytest.approx(expected[part].mean(), rel=0.12)


@pytest.mark.parametrize("factor", [1e-9, 1 / 65535, 1e12])
def test_the_estimate_follows_the_scale_of_the_values(cells, find, factor):
    image = record(cells * 5, Camera(2.5, 100, 1), seed=0, dtype=float)
    assert find(image * factor).camera.gain == pytest.approx(find(image).camera.gain * factor, rel=1e-4)


@pytest.mark.parametrize("photons", [0.02, 0.3])
def test_a_dim_estimate_is_positive_and_knows_its_error(cells, find, photons):
    detector = find(record(cells * photons, Camera(4, 100, 2), seed=0))
    assert detector.camera.gain > 0
    assert abs(detector.camera.gain - 4) < 3 * detector.gain_error
    assert detector.gain_error > 0.05 * detector.camera.gain


def test_darkness_shows_no_gain_but_its_noise_is_right(cells, find):
    detector = find(record(cells * 0, Camera(4, 100, 2), seed=0))
    assert detector.gain_error > 0.5 * detector.camera.gain > 0
    assert detector.camera.variance(100) == pytest.approx((4 * 2) ** 2, rel=0.05)


def test_still_texture_does_not_raise_the_gain_of_a_movie(cells, find):
    rate = 10 * cells * np.random.default_rng(0).gamma(2, 1 / 2, cells.shape)
    movie = record(np.broadcast_to(rate, (4, *rate.shape)), Camera(4, 100, 1), seed=0)
    assert find(movie).camera.gain == pytest.approx(4, rel=0.05)


def test_repeated_frames_and_missing_or_masked_pixels_do_not_mislead(cells, find):
    image = record(cells * 10, Camera(4, 100, 1), seed=0, dtype=float)
    holes = np.random.default_rng(0).random(image.shape) < 0.15
    for detector in (
        find(np.array([image, image])),
        find(np.where(holes, np.nan, image)),
        find(np.where(holes, 1e4, image), mask=holes),
    ):
        assert detector.camera.gain == pytest.approx(4, rel=0.1)


def test_a_huge_input_is_only_sampled():
    class Endless:
        shape = (100_000, 1, 20_000, 20_000)
        pixels = 0

        def __getitem__(self, region):
            shape = [part.stop - part.start for part in region]
            Endless.pixels += np.prod(shape)
            return record(
                np.broadcast_to(np.linspace(0, 20, shape[3]), shape), Camera(4, 100, 1), seed=region[0].start
            )

    assert fit_detector([Endless()] * 1000).camera.gain == pytest.approx(4, rel=0.03)
    assert Endless.pixels < 2e6


def test_photon_units_need_a_known_camera(cells, find):
    camera = Camera(4, 100, 1.5, 1.2)
    image = record(cells * 5, camera, seed=0)
    with pytest.raises(PhotonBayesError, match="calibrate"):
        find(image).affine(units="photons")
    scale, shift = find(image, camera).affine(units="photons")
    counts = find(image, camera).counts(Block.read(image[None, None])).values
    assert scale * counts.mean() + shift == pytest.approx(5, rel=0.01)


@given(
    arrays(
        st.sampled_from(["?", "u1", ">i2", "i8", "f2", "f4"]),
        array_shapes(min_dims=2, max_dims=3, max_side=24),
    )
)
def test_any_array_gets_a_detector_that_gives_it_back(find, volume, image):
    if image.dtype.kind == "f" and np.isinf(image).any():
        with pytest.raises(PhotonBayesError, match="infinite"):
            find(image)
        return
    detector = find(image)
    json.dumps(detector.summary(), allow_nan=False)
    counts = detector.counts(Block.read(volume(image))).values
    scale, shift = detector.affine()
    kept = ~np.isnan(counts)
    restored = scale * counts[kept].astype(float) + shift
    np.testing.assert_allclose(restored, volume(image)[kept], rtol=1e-5, atol=1e-5 * abs(shift))
    assert counts.dtype == np.float32


def test_a_detector_survives_its_state_and_a_pickle(cells, find, volume):
    image = record(np.array([cells * 9] * 8), Camera(4, 100, 1), seed=0, sharing="scan", border=5)
    detector, block = find(image), Block.read(volume(image))
    for copy in (Detector.from_state(detector.state()), pickle.loads(pickle.dumps(detector))):
        assert str(copy) == str(detector)
        np.testing.assert_array_equal(copy.counts(block).values, detector.counts(block).values)


def test_the_noise_curve_exposes_a_wrong_camera(cells, volume):
    camera = Camera(4, 100, 1)
    volumes = [volume(record(cells * 10, camera, seed=0))]
    right, wrong = (noise_curve(volumes, Detector(c, "given")) for c in (camera, Camera(8, 100, 0.5)))
    np.testing.assert_allclose(right.variance, camera.variance(right.mean), rtol=0.15)
    np.testing.assert_allclose(right.expected, camera.variance(right.mean), rtol=1e-5)
    assert wrong.variance[-1] / wrong.expected[-1] == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("offset", [100, 101])
@pytest.mark.parametrize("read_noise", [0, 0.3])
@pytest.mark.parametrize("gain", [0.5, 0.7])
def test_rounding_does_not_raise_a_gain_below_one(cells, find, gain, read_noise, offset):
    detector = find(record(cells * 2, Camera(gain, offset, read_noise), seed=0))
    assert detector.camera.gain == pytest.approx(gain, rel=0.12)


def test_light_is_kept_where_the_zero_lies_far_below_the_values(cells):
    image = np.random.default_rng(0).normal(1000 + 20 * cells, 1)
    posterior = infer(image, effort="fast")
    assert posterior.shift.max() < 950
    assert posterior.mean.mean(dtype=float) == pytest.approx(image.mean(), abs=0.002)


@pytest.mark.parametrize("read_noise", [0, 0.5])
@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**31), (1e-60, 0), (1e60, 0), (3, -1e12)])
def test_values_beyond_float32_give_the_same_maps(cells, scale, offset, read_noise):
    image = record(cells[:96, :96] * 5, Camera(1, 0, read_noise), seed=0, dtype=float)
    plain, moved = (infer(each, effort="fast") for each in (image, image * scale + offset))
    np.testing.assert_allclose((moved.mean - offset) / scale, plain.mean, atol=0.02)
    np.testing.assert_allclose(moved.std / scale, plain.std, rtol=0.02)
