"""Images that are not raw are named as such, and raw ones are not blamed."""

import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage
from skimage import restoration

import photonbayes as pb
from photonbayes.detector import fit_detector
from photonbayes.simulate import degrade, record, scene

RATE = scene((160, 160), kind="tissue", photons=6, seed=3)
CAMERA = pb.Camera(gain=2.1, offset=10, read_noise=1.2)
RAW = record(RATE, CAMERA, seed=0).astype(float)
NOISE = float(np.std(RAW - 2.1 * RATE))


def history(image, camera=None):
    return fit_detector([np.reshape(image, (-1, 1, *image.shape[-2:]))], camera).history


def jpeg(quality):
    stretched = np.uint8(RAW * 255 / RAW.max())
    return iio.imread(iio.imwrite("<bytes>", stretched, extension=".jpg", quality=quality))


@pytest.mark.parametrize("quality", [75, 90, 95])
def test_a_jpeg_is_named_even_if_cropped(quality):
    assert "JPEG" in history(jpeg(quality))
    assert "JPEG" in history(jpeg(quality)[3:, 5:])


DENOISERS = {
    "light blur": lambda: ndimage.gaussian_filter(RAW, 0.7),
    "heavy blur": lambda: ndimage.gaussian_filter(RAW, 2),
    "rounded blur": lambda: np.rint(ndimage.gaussian_filter(RAW, 2)),
    "median": lambda: ndimage.median_filter(RAW, 3),
    "non-local means": lambda: restoration.denoise_nl_means(RAW, 5, 6, h=0.8 * NOISE, sigma=NOISE),
    "total variation": lambda: restoration.denoise_tv_chambolle(RAW, weight=NOISE),
    "ours": lambda: np.asarray(pb.infer(RAW, effort="fast").mean),
}


@pytest.mark.parametrize("name", DENOISERS)
def test_a_denoised_image_is_named(name):
    assert "denoised" in history(DENOISERS[name]())


@pytest.mark.parametrize(("zoom", "order"), [(2, 0), (2, 1), (2.6, 3)])
def test_an_enlarged_image_is_named(zoom, order):
    assert (
        history(ndimage.zoom(RAW[:80, :80], zoom, order=order, grid_mode=True, mode="reflect")) == "enlarged"
    )


@pytest.mark.parametrize("factor", [1e-60, 1e30])
def test_the_unit_does_not_matter(factor):
    assert "JPEG" in history(factor * jpeg(90).astype(float))
    assert history(factor * RAW) is None


def test_infer_says_so_with_and_without_a_camera():
    for camera in (None, CAMERA):
        with pytest.warns(pb.PhotonBayesWarning) as warned:
            pb.infer(jpeg(75), effort="fast", camera=camera)
        assert any("not raw" in str(each.message) and "JPEG" in str(each.message) for each in warned)


@pytest.mark.parametrize(
    "faults",
    [
        "emccd",
        "demosaiced",
        "slow_amplifier",
        "eight_bits",
        "clipped_at_zero",
        "ripple",
        "blanked_background",
    ],
)
@pytest.mark.parametrize("photons", [2, 200])
def test_raw_images_are_not_blamed(faults, photons):
    assert history(degrade(RATE * photons / 6, faults, seed=1).image) is None


def test_real_raw_files_are_not_blamed(shared_data):
    files = [*(shared_data / "raw").glob("*.tif"), *sorted((shared_data / "pairs" / "raw").glob("*_1.png"))]
    assert len(files) > 10
    assert [file.name for file in files if history(np.asarray(pb.read(file)))] == []
