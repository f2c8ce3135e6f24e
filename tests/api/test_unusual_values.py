"""Blank areas, values that float32 cannot resolve, and the notes of a fit, through every interface."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.detector import Detector

CAUSAL = ((1, 0), (0, 0), (2, 2), (2, 2))
FAR = [(3.0, 2.0**31), (1e-60, 0.0), (1e-60, -7e-59), (1e200, 0.0)]


def maps_of(posterior, threshold):
    lower, upper = posterior.interval()
    values = {name: getattr(posterior, name) for name in ("mean", "median", "mode", "std")}
    values |= {"lower": lower, "upper": upper, "width": posterior.width()}
    return values | {"probability": posterior.probability_above(threshold)}


def through(interface, model, image, threshold, folder, units="input"):
    if interface == "stream":
        stream = model.stream(units=units)
        frames = [maps_of(stream.update(frame), threshold) for frame in image]
        return {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
    if interface == "dask":
        image = pytest.importorskip("dask.array").from_array(image)
    posterior = model.infer(image, axes=model.axes, units=units)
    maps = maps_of(posterior, threshold)
    if interface in ("tiff", "zarr"):
        pytest.importorskip({"tiff": "tifffile", "zarr": "ome_zarr_models"}[interface])
        paths = posterior.write(folder, maps=list(maps), threshold=threshold, format=interface)
        maps = {name: pb.read(path) for name, path in paths.items()}
    assert all(np.asarray(values).dtype == values.dtype for values in maps.values())
    return {name: np.asarray(values) for name, values in maps.items()}


@pytest.mark.parametrize("interface", ["array", "dask", "stream", "tiff", "zarr"])
@pytest.mark.parametrize(("units", "value", "threshold"), [("input", 60, 59), ("photons", -20, 3)])
def test_a_blank_area_keeps_its_value(
    box_prior, counts, small_blocks, blanks, tmp_path, interface, units, value, threshold
):
    image = 100 + 2 * counts(3, 2, 40, 50)
    image[1:, 1, :25, :20] = 60
    blank = image == 60
    camera = pb.Camera(gain=2, offset=np.full((40, 50), 100), read_noise=5)
    model = pb.fit(image, axes="TCYX", prior=box_prior(CAUSAL), camera=camera)
    plain = maps_of(model.infer(image, units=units), threshold)
    blanks(60)
    certain = {"width": 0, "std": 0, "probability": value > threshold}
    for name, values in through(interface, model, image, threshold, tmp_path, units).items():
        assert_array_equal(values[blank], certain.get(name, value))
        assert_allclose(values[~blank], plain[name][~blank], rtol=1e-5, atol=1e-5)


def test_scale_shift_and_integer_maps_hold_a_blank_area(box_prior, counts, blanks, tmp_path):
    image = counts(40, 50).astype(float)
    image[:20] = -300
    blanks(-300)
    posterior = pb.infer(image, prior=box_prior(), camera=pb.Camera(read_noise=20))
    assert_allclose(posterior.scale * posterior.rate.mean + posterior.shift, posterior.mean, atol=1e-3)
    assert_array_equal(posterior.quantile(0.2)[:20], -300)
    written = pb.read(posterior.write(tmp_path, maps="mean", dtype="uint16")["mean"])
    assert_array_equal(written[:20], -300)
    assert_allclose(written, posterior.mean, atol=0.02)


@pytest.mark.parametrize("interface", ["array", "dask", "stream", "tiff", "zarr"])
@pytest.mark.parametrize(("gain", "offset"), FAR)
def test_values_that_float32_would_lose_are_float64(box_prior, counts, tmp_path, interface, gain, offset):
    photons, prior = counts(3, 20, 24), box_prior(CAUSAL)
    image = offset + gain * photons
    model = pb.fit(image, axes="TYX", prior=prior, camera=pb.Camera(gain=gain, offset=offset))
    maps = through(interface, model, image, offset + 5 * gain, tmp_path)
    alpha, beta = (part[:, 0] for part in prior.expected(photons[:, None]))
    assert_allclose((maps["mean"] - offset) / gain, alpha / beta, rtol=1e-5)
    assert_allclose(maps["std"] / gain, np.sqrt(alpha) / beta, rtol=1e-5)
    assert maps["probability"].dtype == model.infer(image, units="photons").mean.dtype == np.float32


@pytest.mark.parametrize(("gain", "offset"), FAR)
def test_the_command_writes_and_shows_such_values(counts, tmp_path, monkeypatch, gain, offset):
    monkeypatch.chdir(tmp_path)
    command = ["denoise", "a.tif", "--prior", "patch", "--patch-size", "4", "--maps", "mean"]
    for folder, (scale, shift) in {"plain": (1.0, 0.0), "far": (gain, offset)}.items():
        tifffile.imwrite("a.tif", shift + scale * counts(20, 24))
        assert main([*command, f"--gain={scale}", f"--offset={shift}", "-o", folder]) == 0
    plain, far = (tifffile.imread(f"{folder}/mean/a_mean.tif") for folder in ("plain", "far"))
    assert_allclose((far - offset) / gain, plain, rtol=1e-5)
    plain, far = (
        np.array(Image.open(f"{name}/preview/a_preview.png"), int)[16:] for name in ("plain", "far")
    )
    assert np.abs(far - plain).max() <= 1


def test_integer_maps_hold_tiny_values(box_prior, counts, tmp_path):
    camera = pb.Camera(gain=1e-60, offset=-7e-59)
    posterior = pb.infer(1e-60 * (counts(20, 24) - 70.0), prior=box_prior(), camera=camera)
    written = pb.read(posterior.write(tmp_path, maps="mean", dtype="uint16")["mean"])
    assert_allclose(written, posterior.mean, rtol=0, atol=1e-62)


def test_the_notes_of_a_fit_reach_the_user(counts, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Detector, "notes", ("a safer model is used",))
    for call in (pb.fit, pb.infer):
        with pytest.warns(pb.PhotonBayesWarning, match="array: a safer model") as caught:
            call(counts(9, 9), prior=pb.PatchPrior())
        assert [warning.filename for warning in caught] == [__file__]
    for well in ("B01", "B02"):
        tifffile.imwrite(tmp_path / f"{well}.tif", counts(9, 9))
    assert main(["denoise", str(tmp_path), "--prior", "patch", "--quiet", "-o", str(tmp_path / "out")]) == 0
    lines = sorted(capsys.readouterr().err.splitlines())
    assert lines == [f"Warning: {well}: a safer model is used" for well in ("B01", "B02")]
    record = json.loads((tmp_path / "out/record/B02_record.json").read_text())
    assert record["fitted"]["channels"][0]["notes"] == ["a safer model is used"]
