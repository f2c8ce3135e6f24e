import numpy as np
import pytest
from scipy import ndimage

from photonbayes import Camera, PhotonBayesError
from photonbayes.blocks import Block
from photonbayes.simulate.detectors import record

CAMERAS = [Camera(), Camera(4, 100, 1)]


def movie(rate, frames=30):
    return np.array([rate[:96, :96]] * frames)


@pytest.mark.parametrize("camera", [Camera(saturation=40), Camera(60, 100, 1, saturation=4095)])
def test_saturation_is_found_and_marked(cells, find, volume, camera):
    image = record(cells * 10, camera, seed=0)
    detector = find(image)
    assert detector.camera.saturation == camera.saturation
    assert detector.camera.gain == pytest.approx(camera.gain, rel=0.05)
    np.testing.assert_array_equal(
        detector.counts(Block.read(volume(image))).saturated[0, 0], image == image.max()
    )


@pytest.mark.parametrize("camera", CAMERAS)
def test_stuck_pixels_and_lines_are_left_out(cells, find, volume, camera):
    hot, dead = np.zeros((2, 96, 96), bool)
    hot[[0, 20, 50, 50], [0, 70, 30, 31]] = dead[[9, 95], [9, 40]] = dead[:, 60] = True
    image = record(movie(cells * 9 + 3), camera, seed=0, hot=hot, dead=dead)
    detector = find(image)
    assert (np.isnan(detector.counts(Block.read(volume(image))).values) == hot | dead).all()
    assert detector.camera.gain == pytest.approx(camera.gain, rel=0.05)
    assert detector.for_volume((1, 1, 50, 50)).defects is None


def test_a_pixel_with_a_raised_dark_level_is_hot(cells, find):
    image = record(movie(cells * 2), Camera(4, 100, 1), seed=0)
    image[:, 40, 50] += 2000
    assert np.argwhere(find(image).defects).tolist() == [[40, 50]]


@pytest.mark.parametrize("camera", [*CAMERAS, Camera(4, 100, 1, saturation=1023)])
@pytest.mark.parametrize(("width", "photons"), [(0, 50), (0.6, 200), (0.6, 1000)])
def test_still_point_sources_are_not_defects(find, camera, width, photons):
    points = np.zeros((96, 96))
    points[8::16, 8::16] = photons
    assert find(record(movie(ndimage.gaussian_filter(points, width) + 0.5), camera, seed=0)).defects is None


@pytest.mark.parametrize(
    ("camera", "fill"), [(CAMERAS[1], 0), (Camera(4, 0, 1), 0), (Camera(1, 32768), 0), (Camera(), 0)]
)
def test_borders_left_by_registration_are_left_out(cells, find, volume, camera, fill):
    rate = movie(cells * 9 + 6, 20)
    image = record(rate, camera, seed=0, border=6, fill=fill)
    border = record(rate, camera, seed=0, border=6, fill=-999) == -999
    detector = find(image)
    left_out = np.isnan(detector.counts(Block.read(volume(image))).values[:, 0])
    assert left_out[border].all()
    assert left_out[~border].mean() < 1e-3
    assert detector.camera.gain == pytest.approx(camera.gain, rel=0.05)


def test_a_black_background_is_not_fill(cells, find):
    image = record(np.maximum(cells * 5 - 0.25, 0), Camera(5, -5, 0.5), seed=0, dtype="uint8")
    assert find(image).summary()["fill"] is None


def test_the_mask_is_applied_where_a_block_lies_and_the_input_is_kept(find, volume):
    image = np.ones((3, 20, 30), np.float32)
    mask = np.random.default_rng(0).random((20, 30)) < 0.3
    region = np.s_[1:2, 0:1, 5:9, 10:25]
    counts = find(image, mask=mask).counts(Block.read(volume(image), region))
    np.testing.assert_array_equal(np.isnan(counts.values[0, 0]), mask[region[2:]])
    assert (image == 1).all()


@pytest.mark.parametrize(
    "options", [{"mask": np.ones((3, 3))}, {"camera": Camera(np.ones((3, 3)))}, {"camera": "camera.npz"}]
)
def test_what_does_not_fit_the_frames_is_refused(find, options):
    with pytest.raises(PhotonBayesError):
        find(np.ones((5, 5)), **options)


def test_a_binary_camera_refuses_other_values(find):
    image = np.arange(4).reshape(1, 1, 2, 2)
    with pytest.raises(PhotonBayesError, match="binary"):
        find(image, Camera(binary=True)).counts(Block.read(image))
