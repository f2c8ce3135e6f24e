"""Nothing is destroyed by a write, and no damaged file or odd name gives a traceback."""

import asyncio
import contextlib
import csv
import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.files import atomic_path, locked

IMAGE = np.random.default_rng(0).poisson(5, (4, 20, 24)).astype(np.uint16)
PATCH = ["--prior", "patch"]


@pytest.fixture(autouse=True)
def posterior(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", IMAGE, photometric="minisblack", metadata={"axes": "TYX"})
    roiwrite("rois.zip", [ImagejRoi(roitype=ROI_TYPE.RECT, right=2, bottom=2, name="cell")])
    pb.Camera().save("camera.npz")
    posterior = pb.infer("a.tif", prior=pb.PatchPrior(size=4))
    posterior.model.save("model.npz")
    return posterior


@pytest.mark.parametrize(
    ("victim", "command"),
    [
        ("raw.tif", "denoise a.tif -o out --prior patch --overwrite --save-model raw.tif"),
        ("camera.npz", "denoise a.tif -o out --camera camera.npz --overwrite --save-model camera.npz"),
        ("out/mean/a_mean.tif", "denoise a.tif -o out --prior patch --overwrite"),
        ("out/preview/a_preview.png", "denoise a.tif -o out --prior patch --overwrite"),
        ("model.npz", "calibrate a.tif a.tif --overwrite -o model.npz"),
        ("raw.png", "inspect a.tif --plot raw.png"),
        ("raw.html", "check a.tif --overwrite -o raw.html"),
    ],
)
def test_no_option_replaces_a_file_of_another_kind(capsys, victim, command):
    path = Path(victim)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, IMAGE[0])
    before = path.read_bytes()
    assert main(command.split()) == 1 and "never replaced" in capsys.readouterr().err
    assert path.read_bytes() == before and not Path("out/model").exists()


def test_python_replaces_only_its_own_kind(posterior):
    Path("mean").mkdir()
    tifffile.imwrite("mean/a_mean.tif", IMAGE[0])
    for write in (
        lambda: posterior.model.save("camera.npz"),
        lambda: pb.Camera().save("model.npz"),
        lambda: posterior.write(".", overwrite=True),
        lambda: pb.measure(IMAGE, "rois.zip").to_csv("a.tif"),
    ):
        with pytest.raises(pb.PhotonBayesError, match="never replaced"):
            write()
    Path("empty").touch()
    for name in ("model.npz", "empty"):
        posterior.model.save(name)
    assert pb.Model.load("empty").axes == "TYX"


@pytest.mark.parametrize("name", ["local_v1.npz", "camera_v1.npz"])
def test_files_of_the_first_format_are_known_as_their_kind(posterior, name):
    Path(name).write_bytes((Path(__file__).parent / "stored" / name).read_bytes())
    new = pb.Camera(gain=7) if "camera" in name else posterior.model
    new.save(name)
    assert type(new).load(name).summary() == new.summary()


def test_a_second_writer_is_refused_or_waits(posterior):
    def count(_):
        with atomic_path("count") as partial:
            partial.write_text(str(int(Path("count").read_text()) + 1))

    Path("count").write_text("0")
    with ThreadPoolExecutor(4) as pool:
        with locked(Path("out/mode/a_mode.tif")), pytest.raises(pb.PhotonBayesError, match="Another run"):
            pool.submit(posterior.write, "out").result()
        list(pool.map(count, range(40)))
    assert Path("count").read_text() == "40" and not list(Path().rglob(".*"))


def test_a_disk_without_locks_still_takes_maps(posterior, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.warns(pb.PhotonBayesWarning, match="no locks"):
        assert_array_equal(pb.read(posterior.write("out")["mean"]), posterior.mean)


def test_a_failed_overwrite_keeps_the_old_store(posterior, monkeypatch):
    pytest.importorskip("ome_zarr_models")
    path = posterior.write("out", maps="mean", format="zarr")["mean"]
    rename = Path.replace

    def failing(self, target):
        if self.name.startswith(".part."):
            raise PermissionError(errno.EACCES, "In use")
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(pb.PhotonBayesError, match="In use"):
        patch.setattr(Path, "replace", failing)
        posterior[:2].write("out", maps="mean", format="zarr", overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    path.rename(path.with_name(f".old.{path.name}"))  # As a kill between the two renames leaves it.
    with pytest.raises(pb.PhotonBayesError, match="exists already"):
        posterior[:2].write("out", maps="mean", format="zarr")
    assert_array_equal(pb.read(path), posterior.mean)


def test_a_full_disk_leaves_no_part_of_a_store(posterior, monkeypatch):
    pytest.importorskip("ome_zarr_models")
    from zarr.storage import LocalStore

    write, at_work = LocalStore.set, set()

    async def filling(self, key, value):
        if key == "0/c/0/0/0":
            raise OSError(errno.ENOSPC, "No space left on device")
        at_work.add(key)
        await asyncio.sleep(0.2 * ("/c/" in key))
        await write(self, key, value)
        at_work.remove(key)

    monkeypatch.setattr(LocalStore, "set", filling)
    with pytest.raises(pb.PhotonBayesError, match="Free some space"):
        posterior.write("out", maps="mean", format="zarr")
    assert not at_work and not list(Path("out/mean").iterdir())


@pytest.mark.parametrize("name", ["model.npz", "camera.npz", "rois.zip"])
def test_a_damaged_zip_directory_is_named(name):
    load = {"model.npz": pb.Model.load, "camera.npz": pb.Camera.load}.get(
        name, lambda path: pb.measure(IMAGE[0], path, camera=pb.Camera())
    )
    sound, refused = Path(name).read_bytes(), 0
    first = sound.index(b"PK\1\2")
    for place in [*range(first, first + 50), *range(len(sound) - 22, len(sound))]:
        for flip in (1, 0xFF):
            Path(name).write_bytes(sound[:place] + bytes([sound[place] ^ flip]) + sound[place + 1 :])
            with contextlib.suppress(pb.PhotonBayesError):
                load(name)
                continue
            refused += 1
    assert refused > 40


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8():
    names = [os.fsdecode(name) for name in (b"caf\xe9", b"caf\xe8")]
    Path("raw").mkdir()
    for name in names:
        Path(f"raw/{name}.tif").write_bytes(Path("a.tif").read_bytes())
    assert main(["measure", "raw", "--regions", "rois.zip", "-o", f"{names[0]}.csv"]) == 0
    with Path(f"{names[0]}.csv").open(encoding="utf-8") as file:
        assert len({row["file"] for row in csv.DictReader(file)}) == 2
    assert main(["inspect", "raw", "--plot", f"{names[1]}.svg"]) == 0
    assert main(["denoise", "raw", *PATCH, "-o", names[0]]) == 0
    assert pb.read(f"{names[0]}/mean/{names[1]}_mean.tif").shape == IMAGE.shape
