import json

import numpy as np
import pytest
import tifffile

from photonbayes import Camera, PhotonBayesError, calibrate
from photonbayes.blocks import Block
from photonbayes.cli import main
from photonbayes.simulate.detectors import record

LIGHT = np.linspace(0.5, 1.5, 48) * np.ones((48, 1))


def frames(camera, photons, count=20, **options):
    return record(np.array([LIGHT * photons] * count), camera, seed=photons, **options)


@pytest.mark.parametrize("truth", [Camera(2.1, 100, 1.5), Camera(30, 500, 0.5, 2**0.5)])
def test_an_even_sensor_gets_plain_numbers(truth):
    camera = calibrate(
        frames(truth, 0), [frames(truth, 50), frames(truth, 500)], excess_noise=truth.excess_noise
    )
    assert camera.shape == ()
    assert (camera.gain, camera.read_noise) == pytest.approx((truth.gain, truth.read_noise), rel=0.025)
    assert camera.offset == pytest.approx(truth.offset, abs=0.03 * truth.gain)


def test_flicker_and_saturation_do_not_bend_the_gain():
    truth = Camera(3, 100, 1.5, saturation=4095)
    flicker = 1 + 0.05 * np.random.default_rng(0).standard_normal((30, 1, 1))
    camera = calibrate(frames(truth, 0), record(1000 * LIGHT * flicker, truth, seed=1))
    assert camera.gain == pytest.approx(3, rel=0.03)
    assert camera.saturation == 4095


def test_the_gain_counts_photons_when_noise_is_shared():
    truth = Camera(3, 100, 1.5)
    camera = calibrate(*(frames(truth, photons, 60, sharing="scan") for photons in (0, 200)))
    assert (camera.gain, camera.read_noise) == pytest.approx((3, 1.5), rel=0.15)


def test_an_uneven_sensor_gets_maps_that_remove_its_pattern(find):
    rng = np.random.default_rng(0)
    noise = rng.lognormal(0, 0.3, LIGHT.shape)
    noise[5, 7] = 12
    truth = Camera(rng.normal(2, 0.25, LIGHT.shape), rng.normal(100, 4, LIGHT.shape), noise)
    camera = calibrate(frames(truth, 0, 200), frames(truth, 300, 1000))
    assert np.std(camera.offset - truth.offset) < 0.25
    assert np.std(camera.gain - truth.gain) < 0.12
    assert np.median(np.abs(camera.read_noise / noise - 1)) < 0.07

    image = frames(truth, 4, 100)
    detector = find(image, camera)
    assert np.argwhere(detector.defects).tolist() == [[5, 7]]
    scale, shift = detector.affine(units="photons")
    photons = scale * detector.counts(Block.read(image[:, None])).values.mean((0, 1)) + shift
    assert np.nanstd(photons - 4 * LIGHT) < 0.4
    assert detector.summary()["source"] == "calibrated"


def test_unusable_frames_are_refused():
    dark, flat = (frames(Camera(2, 100, 1), photons, 4) for photons in (0, 100))
    for darks, flats in [
        (flat, dark),
        (dark, dark),
        (dark[0], flat),
        (dark, flat[:, 1:]),
        (dark, []),
        (dark, flat * np.nan),
    ]:
        with pytest.raises(PhotonBayesError):
            calibrate(darks, flats)
    with pytest.raises(PhotonBayesError, match="dark frames"):
        calibrate(dark, flat, maps=True)


def test_the_command_writes_a_camera_and_replaces_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, photons in (("dark.tif", 0), ("flat.tif", 200)):
        tifffile.imwrite(name, frames(Camera(2.1, 100, 1.5), photons))
    command = ["calibrate", "dark.tif", "flat.tif", "-o"]
    assert main([*command, "camera.npz"]) == 0
    assert Camera.load("camera.npz").gain == pytest.approx(2.1, rel=0.03)
    assert main([*command, "camera.npz"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "camera.npz", "--overwrite"]) == 0
    assert main([*command, "dark.tif", "--overwrite"]) == 1
    assert main([*command, "other.npz", "--channel", "1"]) == 1


def test_inspect_shows_each_channels_camera(cells, tmp_path, capsys):
    channels = [record(cells * 5, camera, seed=0) for camera in (Camera(), Camera(7, 100, 1))]
    tifffile.imwrite(tmp_path / "two.tif", np.array(channels), imagej=True, metadata={"axes": "CYX"})
    assert main(["inspect", str(tmp_path / "two.tif"), "--json", "--plot", str(tmp_path / "noise.png")]) == 0
    counts, estimated = json.loads(capsys.readouterr().out)["cameras"]
    assert (counts["source"], estimated["source"]) == ("counts", "estimated")
    assert estimated["gain"] == pytest.approx(7, rel=0.05)
    assert (tmp_path / "noise.png").read_bytes().startswith(b"\x89PNG")
