import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from photonbayes import Camera
from photonbayes.detector import Detector
from photonbayes.simulate import expose, record, scaled, scene

PLAIN = Detector().summary()


@given(st.integers(1, 70), st.integers(1, 70), st.floats(-1.3, 4), st.sampled_from(["i4", "f4", "f8"]))
def test_counts_of_any_size_and_brightness_are_taken_as_they_are(cells, find, height, width, decades, dtype):
    image = record(cells[:height, :width] * 10**decades, seed=height, dtype=dtype)
    assert find(image).summary() == PLAIN


AWKWARD = {
    "zeros": lambda rate, rng: np.zeros((40, 40)),
    "constant": lambda rate, rng: np.full((40, 40), 255, np.uint8),
    "sparse": lambda rate, rng: rng.random(rate.shape) < 0.01,
    "spikes": lambda rate, rng: rng.poisson(np.where(rng.random(rate.shape) < 0.005, 50, 0.5)),
    "equal spikes": lambda rate, rng: np.where(
        rng.random(rate.shape) < 0.005, 50, rng.poisson(0.5, rate.shape)
    ),
    "texture": lambda rate, rng: rng.poisson(10 * rate * rng.gamma(4, 1 / 4, rate.shape)),
    "dark margin": lambda rate, rng: np.pad(rng.poisson(rate + 20), 12),
    "blank planes": lambda rate, rng: rng.poisson(np.arange(12)[:, None, None] % 3 * (rate[:90] + 9)),
    "missing": lambda rate, rng: np.where(rng.random(rate.shape) < 0.3, np.nan, rng.poisson(5 * rate)),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_counts_are_taken_as_they_are(cells, find, name):
    fill = 0 if name in ("dark margin", "blank planes") else None
    assert find(AWKWARD[name](cells, np.random.default_rng(0))).summary() == PLAIN | {"fill": fill}


@pytest.mark.parametrize("photons", [0.3, 10])
@pytest.mark.parametrize(
    ("gain", "offset", "dtype"), [(16, 0, "u2"), (1, 32768, "u2"), (3, 100, "u2"), (1 / 211, 0, "f4")]
)
def test_scaled_counts_are_found_exactly(cells, find, photons, gain, offset, dtype):
    detector = find(record(cells * photons, Camera(gain, offset), seed=0, dtype=dtype))
    assert detector.source == "counts"
    assert (detector.camera.gain, detector.camera.offset) == (pytest.approx(gain, rel=1e-6), offset)


@pytest.mark.parametrize("camera", [Camera(1.3), Camera(1.3, 100, 1), Camera(0.5, 20, 1), Camera(1, 100, 2)])
def test_a_gain_near_one_is_not_mistaken_for_counts(cells, find, camera):
    detector = find(record(cells * 10, camera, seed=0))
    assert detector.camera != Camera()
    assert detector.camera.gain == pytest.approx(camera.gain, rel=0.05)


@pytest.mark.parametrize("top", [1, 255])
def test_bright_frames_of_two_values_are_binary(cells, find, top):
    assert find(record(cells, Camera(binary=True), seed=0) * top).camera == Camera(top, binary=True)


def test_real_counts_are_recognised(shared_data, find):
    for path in sorted((shared_data / "counts").glob("*.tif")):
        assert find(tifffile.imread(path)).summary() == PLAIN, path.name


@pytest.mark.parametrize("kind", ["cells", "body", "fibres", "filaments", "spots", "tissue", "particles"])
def test_simulated_counts_are_recognised_however_they_are_stored(find, kind):
    rate = scene((6, 96, 96) if kind == "particles" else (128, 128), kind=kind, photons=1, seed=1)
    for photons in (0.05, 0.5, 2, 100, 10_000):
        counts = expose(rate, photons).astype(float)
        assert find(counts).summary() == PLAIN
        for gain, offset in ((16, 0), (1, 32768), (1 / counts.max(), 0)):
            found = find(gain * counts + offset).summary()
            assert found == PLAIN | {"gain": pytest.approx(gain, rel=1e-4), "offset": offset}, photons


def test_a_comb_is_seen_where_no_level_repeats(find):
    assert find(16 * expose(np.full((6, 9), 2000))).camera == Camera(16)


def test_light_at_the_rims_of_tiles_is_not_taken_for_a_lack_of_noise(find):
    rate = (0.1 + 20 * np.sin(np.pi * (np.arange(256) + 0.5) / 16) ** 16) * np.ones((256, 1))
    assert find(expose(rate)).summary() == PLAIN


@pytest.mark.parametrize("photons", [10, 30])
def test_counts_of_real_scenes_with_a_grain_are_recognised(shared_data, find, photons):
    for path in sorted((shared_data / "scenes").glob("*.tif")):
        assert find(expose(scaled(tifffile.imread(path), photons))).summary() == PLAIN, path.name


@pytest.mark.parametrize("seed", range(3))
def test_an_evenly_lit_camera_without_an_offset_is_not_taken_for_counts(cells, find, seed):
    image = record(3 + cells / 20, Camera(6, 0, 0.5), seed=seed, dtype="u2")
    assert find(image).source == "estimated"
