"""Maps, read back by tifffile and by the OME-Zarr models as well as by `read`."""

import errno
import json
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import photonbayes as pb
from photonbayes.files import atomic_path, write_json
from photonbayes.io import (
    Encoding,
    MapSpec,
    Metadata,
    as_stack,
    check_disk,
    map_writer,
)
from photonbayes.io.tiff import writing

NAMES = ('<µ> & "x"', "two\nimages=9")
METADATA = Metadata(0.11, 0.22, 0.5, 0.04, NAMES)
WITH_BINS = ["HYX", "YXH", "THYX", "ZHYX", "CHYX", "TCHYX", "PTZCHYX"]
LENGTHS = {"P": 2, "Q": 4, "T": 3, "Z": 4, "C": 2, "H": 5, "Y": 9, "X": 11}


@pytest.fixture(params=["tif", "ome.zarr"])
def path(request, tmp_path):
    if request.param == "ome.zarr":
        pytest.importorskip("ome_zarr_models")
    return tmp_path / "mean" / f"ü [1]_mean.{request.param}"


def write(path, values, axes, metadata=METADATA, **options):
    """In blocks that cut through planes, last block first."""
    with map_writer(path, MapSpec("mean", values.shape, axes, metadata, **options)) as writer:
        for volume in reversed(as_stack(values, axes).volumes()):
            frames, slices, height, width = (slice(0, length) for length in volume.shape)
            for columns in (slice(4, width.stop), slice(0, 4)):
                region = (frames, slices, height, columns)
                writer.write(volume.index(region), volume.restore(volume[region]))
    return writer


@pytest.fixture
def values(noise):
    return lambda axes: noise(*(LENGTHS[letter] for letter in axes), dtype="float32") / 7


@pytest.mark.parametrize(
    "axes", ["YX", "QYX", "ZYX", "TZCYX", "YXC", "CTYX", "PTYX", "PCYX", "QQQYX", *WITH_BINS]
)
def test_maps_come_back_as_they_went(path, values, axes):
    array = values(axes)
    metadata = METADATA if "C" in axes else Metadata(0.11)
    write(path, array, axes, metadata)
    stack = pb.read(path)
    assert (stack.axes, stack.map_name, stack.metadata) == (axes, "mean", metadata)
    assert_array_equal(np.asarray(stack), array, strict=True)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("compression", [None, "zlib", "lzw"])
def test_imagej_header(tmp_path, values, compression):
    array = values("TZCYX")
    write(tmp_path / "a.tif", array, "TZCYX", compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        header = file.imagej_metadata
        assert (file.series[0].axes, header["spacing"], header["finterval"], header["unit"]) == (
            "TZCYX",
            0.5,
            0.04,
            "um",
        )
        assert header["Labels"][0] == NAMES[0]
        assert file.pages[0].resolution == pytest.approx((1 / 0.11, 1 / 0.22))
        assert_array_equal(file.asarray(), array)


@pytest.mark.parametrize(
    ("axes", "compression"), [("PTCYX", None), ("PTCYX", "zlib"), ("TCYX", "zstd"), ("TCYX", None)]
)
def test_ome_header(tmp_path, values, monkeypatch, axes, compression):
    monkeypatch.setattr(writing, "_CLASSIC_LIMIT", 0)  # As for a map above 4 GiB.
    array = values(axes)
    write(tmp_path / "a.tif", array, axes, compression=compression)
    assert_array_equal(tifffile.imread(tmp_path / "a.tif"), array)
    with tifffile.TiffFile(tmp_path / "a.tif", is_shaped=False) as file:
        assert file.is_bigtiff and file.series[0].axes == "TCYX"
        assert_array_equal(np.squeeze([series.asarray() for series in file.series]), array)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    pixels = (pixels[0] if "P" in axes else pixels)["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["TimeIncrement"], pixels["Channel"][0]["Name"]) == (
        0.11,
        0.04,
        NAMES[0],
    )


@pytest.mark.parametrize("shape", [(3, 9, 11), (4, 9, 11), (5, 9, 3), (2, 5, 1)])
@pytest.mark.parametrize("compression", [None, "zstd"])
def test_never_rgb(tmp_path, noise, shape, compression):
    spec = MapSpec("mean", shape, "TYX", encoding=Encoding("uint8"), compression=compression)
    with map_writer(tmp_path / "a.tif", spec) as writer:
        writer.write(np.s_[:, :, :], noise(*shape))
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert [(page.shape, page.samplesperpixel) for page in file.pages] == [(shape[1:], 1)] * shape[0]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_integers_keep_true_values(path, values, dtype):
    array = values("TYX") - 2.5
    array[0, 0, :2] = np.nan, 0.7
    encoding = Encoding.spanning(dtype, -2.5, 15)
    write(path, array, "TYX", Metadata(), encoding=encoding, compression="zlib")
    assert encoding.scale < 2.5 * 18 / np.iinfo(dtype).max
    assert_allclose(pb.read(path), array, atol=0.501 * encoding.scale)


def test_clipping_is_reported_and_nothing_wraps(path):
    array = np.array([[-3, 1, 2, 3, 1e6, np.inf]], "float32")
    with pytest.warns(UserWarning, match="3 values"):
        assert write(path, array, "YX", Metadata(), encoding=Encoding("uint8")).clipped == 3
    assert_array_equal(pb.read(path), [[0, 1, 2, 3, 254, 254]])


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space"), pb.PhotonBayesError),
        (None, RuntimeError),
    ],
)
def test_an_unfinished_map_leaves_the_earlier_one(path, values, raised, seen):
    earlier, later = values("YX"), values("YX")
    write(path, earlier, "YX", Metadata())
    with pytest.raises(seen), map_writer(path, MapSpec("mean", later.shape, "YX")) as writer:
        writer.write(np.s_[:4, :], later[:4])
        if raised:
            raise raised
    assert list(path.parent.iterdir()) == [path]
    assert_array_equal(pb.read(path), earlier)
    write(path, later, "YX", Metadata())
    assert_array_equal(pb.read(path), later)


@pytest.mark.parametrize("axes", ["HYX", "THYX", "ZHYX", "TCHYX"])
def test_other_programs_see_the_bins(path, values, axes):
    array = values(axes)
    write(path, array, axes, Metadata())
    if path.suffix == ".zarr":
        del pytest.importorskip("zarr").open_group(path).attrs["photonbayes"]
    else:
        with tifffile.TiffFile(path, mode="r+b") as file:
            assert sorted(file.series[0].axes) == sorted(axes)
            file.pages[0].tags["Software"].overwrite("another")
    assert (pb.read(path).axes, pb.read(path).map_name) == (axes, None)
    assert_array_equal(pb.read(path), array)


@pytest.mark.parametrize("axes", ["TZCYX", "PCYX", "THYX", "ZHYX", "TCHYX"])
def test_ome_zarr_is_valid(tmp_path, values, axes):
    models, zarr = pytest.importorskip("ome_zarr_models.v05"), pytest.importorskip("zarr")
    write(tmp_path / "a.zarr", values(axes), axes)
    group = zarr.open_group(tmp_path / "a.zarr" / ("1" if "P" in axes else ""), mode="r")
    (multiscale,) = models.Image.from_zarr(group).ome_attributes.multiscales
    assert multiscale.datasets[0].coordinateTransformations[0].scale[-2:] == [0.22, 0.11]
    assert multiscale.axes[-1].unit == "micrometer"


def test_copies_of_a_zarr_writer_fill_whole_chunks(tmp_path, values):
    pytest.importorskip("ome_zarr_models")
    array = values("TYX")
    with map_writer(tmp_path / "a.zarr", MapSpec("mean", array.shape, "TYX", chunks=(1, 1, 9, 11))) as writer:
        for t in range(3):
            writer.tally(pickle.loads(pickle.dumps(writer)).put(np.s_[t : t + 1, :, :], array[t : t + 1]))
    assert_array_equal(pb.read(tmp_path / "a.zarr"), array)


def test_the_size_estimate_is_a_close_upper_bound(tmp_path):
    array = np.zeros((50, 2, 64, 64), "float32")
    size = write(tmp_path / "a.tif", array, "TCYX").spec.nbytes
    assert 0.95 * size < (tmp_path / "a.tif").stat().st_size <= size


def test_a_full_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**20))
    check_disk(tmp_path / "new" / "folder", 2**20)
    with pytest.raises(pb.PhotonBayesError, match="3.0 GiB.*1.0 MiB free"):
        check_disk(tmp_path, 3 * 2**30)


def test_atomic_files(tmp_path):
    write_json(tmp_path / "a" / "run.json", {"µ": 1})
    assert json.loads((tmp_path / "a" / "run.json").read_bytes()) == {"µ": 1}
    with atomic_path(tmp_path / "model.npz") as partial:
        np.savez(partial, x=1)
        assert not (tmp_path / "model.npz").exists()
    with pytest.raises(pb.PhotonBayesError, match="Cannot write"):
        write_json(tmp_path / "model.npz" / "run.json", {})
