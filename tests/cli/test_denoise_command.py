import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import photonbayes as pb
from photonbayes.cli import console, main

MAPS = ("mean", "median", "mode", "width")
PATCH = pb.PatchPrior(size=4)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def denoise(capsys):
    def run(line, prior="--prior patch --patch-size 4"):
        status = main(["denoise", *line.split(), *prior.split()])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, error=printed.err)

    return run


def save(path, *shape, axes=None, light=1, seed=0):
    image = np.random.default_rng(seed).poisson(light * np.linspace(1, 9, shape[-1]), shape).astype(np.uint16)
    tifffile.imwrite(path, image, photometric="minisblack", metadata={"axes": axes} if axes else None)
    return image


def test_one_image_gives_maps_a_preview_and_a_record(denoise, tmp_path):
    image = save("a.tif", 40, 50)
    result = denoise("a.tif -o out --level 0.8")
    assert result.status == 0 and "KiB" in result.out and "photon counts" in result.out
    posterior = pb.infer(image, prior=PATCH)
    for name, values in zip(
        MAPS, (posterior.mean, posterior.median, posterior.mode, posterior.width(0.8)), strict=True
    ):
        assert_array_equal(tifffile.imread(f"out/{name}/a_{name}.tif"), values)
    record = json.loads((tmp_path / "out/record/a_record.json").read_text())
    assert record["complete"] and record["version"] == pb.__version__
    assert record["maps"]["width"]["setting"] == 0.8
    assert record["fitted"] == posterior.model.summary()
    with Image.open("out/preview/a_preview.png") as picture:
        panels = np.asarray(picture.convert("L"), float)[16::5]
    raw, mean = panels[:, :250:5], panels[:, 260:510:5]
    assert np.corrcoef(raw.ravel(), image.ravel())[0, 1] > 0.95
    assert np.corrcoef(mean.ravel(), posterior.mean.ravel())[0, 1] > 0.99
    assert mean.mean() == pytest.approx(raw.mean(), rel=0.05)


def test_cameras_units_masks_and_the_probability_map(denoise):
    photons = save("a.tif", 2, 24, 28, axes="CYX")
    tifffile.imwrite("a.tif", photons * np.uint16([2, 5])[:, None, None] + 100, metadata={"axes": "CYX"})
    mask = np.eye(24, 28, dtype=np.uint8)
    tifffile.imwrite("mask.tif", mask)
    options = "--maps mean --units photons --threshold 4 --mask mask.tif"
    assert denoise(f"a.tif -o out --gain 2,5 --offset 100 {options}").status == 0
    expected = pb.infer(photons, axes="CYX", prior=PATCH, mask=mask)
    assert_allclose(tifffile.imread("out/mean/a_mean.tif"), expected.mean, rtol=1e-4)
    assert_allclose(
        tifffile.imread("out/probability/a_probability.tif"), expected.probability_above(4), atol=1e-4
    )
    pb.Camera(gain=np.full((24, 28), 5.0), offset=100).save("camera.npz")
    assert denoise(f"a.tif -o part --camera camera.npz --channels 1 --crop 4:20,8: {options}").status == 0
    expected = pb.infer(photons[1, 4:20, 8:], prior=PATCH, mask=mask[4:20, 8:])
    assert_allclose(tifffile.imread("part/mean/a_mean.tif"), expected.mean, rtol=1e-4)


def test_a_saved_model_and_a_part(denoise):
    image = save("a.tif", 6, 2, 24, 28, axes="TCYX")
    for _ in range(2):
        assert denoise("a.tif -o whole --save-model model.npz").status == 0
    assert "model.npz exists" in denoise("a.tif -o other --frames 0 --save-model model.npz").error
    assert denoise("a.tif -o part --model model.npz --frames 2:5 --channels 1 --crop 3:,:21", "").status == 0
    whole = pb.Model.load("model.npz").infer(image).mean
    assert_array_equal(tifffile.imread("whole/mean/a_mean.tif"), whole)
    assert_array_equal(tifffile.imread("part/mean/a_mean.tif"), whole[2:5, 1, 3:, :21])


def test_wells_share_a_fit_and_one_integer_scale(denoise, tmp_path):
    (tmp_path / "plate").mkdir()
    for well, light in (("B02", 1), ("B03", 2), ("C02", 10)):
        save(f"plate/{well}_s1_w1.tif", 64, 64, light=light)
    result = denoise("plate -o out --dtype uint16 --compression zlib")
    assert result.status == 0 and not result.error and "batch" in result.out and "stored" in result.out
    records = [json.loads(path.read_text()) for path in (tmp_path / "out/record").iterdir()]
    assert len(records) == 3 and len({record["model"] for record in records}) == 1
    assert len({record["maps"]["mean"]["encoding"]["scale"] for record in records}) == 1
    dim, bright = (np.mean(pb.read(f"out/mean/{well}_s1_w1_mean.tif")) for well in ("B02", "B03"))
    assert bright / dim == pytest.approx(2, rel=0.03)
    assert denoise("plate -o each --fit each").status == 0
    assert len(list((tmp_path / "each/model").iterdir())) == 3
    assert "3 separate fits" in denoise("plate -o each --fit each --save-model m").error


def test_a_batch_goes_on_past_bad_files(denoise, tmp_path):
    (tmp_path / "in/día [1]").mkdir(parents=True)
    for name in ("B01", "B02", "B03", "día [1]/B01"):
        image = save(f"in/{name}.tif", 16, 16).astype(np.float32)
        tifffile.imwrite(f"in/{name}.tif", np.full_like(image, np.inf) if name == "B02" else image)
    (tmp_path / "in/B04.tif").write_bytes(b"no image")
    for _ in range(2):
        result = denoise("in -o in/out")
        assert result.status == 1 and "2 input(s) failed" in result.error
        assert "B02" in result.error and "infinite" in result.error and "B04" in result.error
        made = {
            path.relative_to(tmp_path / "in/out/mean").as_posix() for path in tmp_path.rglob("*_mean.tif")
        }
        assert made == {"B01_mean.tif", "B03_mean.tif", "día [1]/B01_mean.tif"}


def test_a_full_disk_is_refused_before_any_work(denoise, tmp_path, monkeypatch):
    save("a.tif", 64, 64)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=20_000))
    result = denoise("a.tif -o out")
    assert result.status == 1 and "free" in result.error and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.tif -o out", "absent.tif"),
        ("-o out", "at least one"),
        ("a.tif -o a.tif", "is a file"),
        ("a.tif -o out --maps mean,best", "maps"),
        ("a.tif -o out --maps probability", "threshold"),
        ("a.tif -o out --level 90", "level"),
        ("a.tif -o out --threads 0", "threads"),
        ("a.tif -o out --frames 1-2", "--frames"),
        ("a.tif -o out --frames 5:9", "nothing at"),
        ("a.tif -o out --crop 0:4", "--crop"),
        ("a.tif -o out --channels red", "--channels"),
        ("a.tif -o out --movie --batch", "--movie"),
        ("a.tif -o out --gain 2", "--offset"),
        ("a.tif -o out --gain 0 --offset 0", "gain"),
        ("a.tif -o out --gain 1,2 --offset 0", "2 cameras"),
        ("a.tif -o out --gain 1,2 --offset 0,0,0", "each channel"),
        ("a.tif -o out --camera a.tif", "camera file"),
        ("a.tif -o out --model a.tif", "--prior"),
        ("a.tif -o out --mask b.tif", "mask"),
        ("a.tif -o out --causal", "--causal"),
        ("a.tif -o out --save-model a.tif --overwrite", "input"),
        ("a.tif -o out --format zarr --compression lzw", "lzw"),
    ],
)
def test_mistakes_get_a_message(denoise, tmp_path, line, message):
    image, _ = save("a.tif", 16, 16), save("b.tif", 8, 8)
    result = denoise(line)
    assert result.status == 1 and result.error.startswith("Error: ") and message in result.error
    assert not list(tmp_path.rglob("*_mean.*"))
    assert_array_equal(tifffile.imread("a.tif"), image)


def test_lists_and_ranges_may_start_below_zero(denoise):
    save("a.tif", 12, 16, 16)
    line = "a.tif -o out --axes TCYX --shape -1,2 --frames -2: --crop -8:,:5 --gain 1 --offset -1,-2"
    assert denoise(line).status == 0
    assert pb.read("out/mean/a_mean.tif").shape == (2, 2, 8, 5)


def test_inputs_may_follow_the_maps(denoise, tmp_path):
    save("a.tif", 16, 16)
    assert denoise("--maps mean std a.tif -o out").status == 0
    assert sorted(path.name for path in tmp_path.glob("out/*/*.tif")) == ["a_mean.tif", "a_std.tif"]
    assert "widht" in denoise("a.tif --maps mean widht -o out").error


def test_channels_keep_their_numbers_and_must_suit_a_model(denoise):
    save("a.tif", 3, 16, 16, axes="CYX")
    assert "Channel 2:" in denoise("a.tif -o out --channels 2 --save-model m.npz").out
    assert "--channels" in denoise("a.tif -o other --model m.npz", prior="").error


def test_a_mask_among_the_inputs_is_not_denoised(denoise, tmp_path):
    save("a.tif", 16, 16)
    tifffile.imwrite("mask.tif", np.eye(16, dtype=np.uint8))
    assert denoise(". -o out --mask mask.tif").status == 0
    assert [path.name for path in tmp_path.glob("out/mean/*")] == ["a_mean.tif"]


def test_what_a_reader_left_out_is_said(denoise):
    tifffile.imwrite("a.tif", np.full((16, 16, 4), 255, np.uint8), photometric="rgb")
    assert "a: Left out the alpha channel." in denoise("a.tif -o out").out


def test_a_tilde_is_the_home_folder(denoise, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    image = save("a.tif", 16, 16)
    assert denoise("a.tif -o ~/out --save-model ~/m.npz").status == 0
    pb.Model.load("~/m.npz").infer(image).write("~/again")
    assert sorted(path.name for path in tmp_path.glob("home/*")) == ["again", "m.npz", "out"]
    assert not (tmp_path / "~").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_gives_no_traceback():
    save("a.tif", 16, 16)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "photonbayes", "inspect", "a.tif"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_map_is_no_input(denoise):
    save("a.tif", 16, 16)
    denoise("a.tif -o out")
    assert "raw image" in denoise("out/mean/a_mean.tif -o again").error


def test_a_log_gets_the_time_left(monkeypatch, capsys):
    clock = iter([0, 1, 30, 31])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.Console().stage("Writing") as progress:
        for share in (0.01, 0.25, 0.26):
            progress(share)
    assert capsys.readouterr().err == "Writing: 25%, about 0:01:30 left\n"


def test_compiling_is_announced_once(capsys):
    numba = pytest.importorskip("numba")
    if numba.config.DISABLE_JIT:
        pytest.skip("nothing is compiled")

    def double(value):
        return 2 * value

    double.__module__ = "photonbayes"
    with console.Console().compile_notice():
        compiled = numba.njit(double)
        compiled(1), compiled(1.0)
    assert capsys.readouterr().out.count("Compiling") == 1
