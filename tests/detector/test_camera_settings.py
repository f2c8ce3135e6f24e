import pickle

import numpy as np
import pytest

from photonbayes import Camera, PhotonBayesError
from photonbayes.simulate.detectors import record, share


@pytest.mark.parametrize(
    "settings",
    [
        {"gain": 0},
        {"gain": np.nan},
        {"gain": "2"},
        {"gain": np.ones(3)},
        {"offset": np.inf},
        {"read_noise": -1},
        {"excess_noise": 0.5},
        {"saturation": 50, "offset": 100},
        {"binary": "yes"},
        {"binary": True, "read_noise": 1},
        {"gain": np.ones((2, 2)), "offset": np.ones((2, 3))},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(PhotonBayesError):
        Camera(**settings)


@pytest.mark.parametrize(
    "camera",
    [Camera(), Camera(binary=True), Camera(2, np.arange(6).reshape(2, 3), 1.5, 1.4, 4095, calibrated=True)],
)
def test_a_camera_survives_a_file_and_a_pickle(camera, tmp_path):
    camera.save(tmp_path / "my camera")
    assert Camera.load(tmp_path / "my camera") == camera == pickle.loads(pickle.dumps(camera))
    assert hash(Camera.load(tmp_path / "my camera")) == hash(camera)


def test_other_files_are_refused_by_name(tmp_path):
    (tmp_path / "text").write_text("gain = 2")
    np.savez(tmp_path / "other.npz", gain=2)
    np.savez(tmp_path / "newer.npz", format="photonbayes camera", version=99)
    np.savez(tmp_path / "pickled.npz", format="photonbayes camera", version=1, gain=np.array({}))
    for name in ("text", "other.npz", "newer.npz", "pickled.npz", "absent"):
        with pytest.raises(PhotonBayesError, match=name):
            Camera.load(tmp_path / name)


@pytest.mark.parametrize("camera", [Camera(), Camera(3, 100, 2), Camera(40, 500, 0.3, 2**0.5)])
def test_recordings_have_the_mean_and_variance_of_their_camera(camera):
    image = record(np.full((400, 400), 6.0), camera, seed=0)
    mean = camera.offset + 6 * camera.gain
    assert image.mean() == pytest.approx(mean, abs=0.03 * camera.gain)
    assert image.var() == pytest.approx(camera.variance(mean), rel=0.02)


def test_a_binary_camera_fires_with_the_chance_of_at_least_one_photon():
    image = record(np.full((300, 300), 2.0), Camera(binary=True), seed=0)
    assert image.max() == 1
    assert image.mean() == pytest.approx(1 - np.exp(-2), abs=0.005)


def test_recordings_keep_negative_values_unless_the_type_cannot():
    camera = Camera(4, 0, 2)
    assert record(np.zeros((50, 50)), camera, seed=0).min() < 0
    assert record(np.zeros((50, 50)), camera, seed=0, dtype="uint8").max() < 60


@pytest.mark.parametrize("sharing", ["demosaic", "bilinear", "spline", "scan"])
def test_sharing_keeps_the_light_and_the_scene(cells, sharing):
    shared = share(cells, sharing, seed=1)
    assert shared.mean() == pytest.approx(1, rel=0.01)
    assert np.std(shared - cells) < 0.1 * cells.std()


@pytest.mark.parametrize(
    "options",
    [{"rate": -np.ones((2, 2))}, {"sharing": "blur"}, {"hot": [True]}, {"border": -1}, {"dtype": "U"}],
)
def test_bad_recordings_are_refused(options):
    with pytest.raises(PhotonBayesError):
        record(**{"rate": np.ones((4, 4))} | options, seed=0)
