"""NumPy, HDF5 and NWB files."""

import json
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import MapSpec, discover, map_writer


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("shape", "axes"), [((6, 7), "YX"), ((16, 17, 3), "YXC"), ((2, 5, 6, 7), "QQYX")])
def test_npy(tmp_path, noise, order, shape, axes):
    values = noise(*shape)
    np.save(tmp_path / "a.npy", values.astype(">u2", order=order))
    stack = pickle.loads(pickle.dumps(pb.read(tmp_path)))
    assert stack.axes == axes
    assert_array_equal(stack[1:, 2:], values[1:, 2:], strict=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"fs": 30}, "numbers"), (np.ones(5), "two axes"), (np.ones((4, 4), complex), "complex")],
)
def test_an_npy_that_is_no_image(tmp_path, content, cause):
    np.save(tmp_path / "a.npy", content)
    with pytest.raises(pb.PhotonBayesError, match=f"a.npy.*{cause}"):
        pb.read(tmp_path / "a.npy")


def test_arrays_beside_images_are_named_but_not_read(tmp_path, noise):
    np.save(tmp_path / "F.npy", noise(6, 70))
    tifffile.imwrite(tmp_path / "movie.tif", noise(5, 6, 7))
    found = discover([tmp_path])
    assert [str(job.name) for job in found.jobs] == ["movie"] and "F.npy" in found.summary
    assert len(discover([tmp_path, tmp_path / "F.npy"]).jobs) == len(discover([tmp_path / "*"]).jobs) == 2


def test_arrays_beside_their_own_maps_are_still_read(tmp_path, noise):
    np.save(tmp_path / "movie.npy", noise(5, 6, 7))
    with map_writer(tmp_path / "mean/movie_mean.tif", MapSpec("mean", (6, 7), "YX")) as writer:
        writer.write(np.s_[:, :], noise(6, 7))
    assert pb.read(tmp_path).name == "movie"


def test_hdf5_with_time_last(tmp_path, noise, h5py):
    values = noise(32, 40, 5)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("run/movie", data=values, chunks=(8, 8, 1), compression="gzip")
        file["mean"], file["rate"], file["times"] = values.mean(-1), 30, np.arange(5)
    notes = " ".join(pb.read(tmp_path / "a.h5").notes)
    assert all(words in notes for words in ("/run/movie", "Left out /mean", "--axes YXT"))
    stack = pickle.loads(pickle.dumps(pb.read(tmp_path / "a.h5", axes="YXT")))
    assert_array_equal(stack.select(T=3), values[..., 3])


def test_hdf5_axes_by_label_and_by_ilastik(tmp_path, noise, h5py):
    values = noise(3, 6, 7, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"] = file["b"] = values
        for dim, label in zip(file["a"].dims, ("time", "y", "x", "channel"), strict=True):
            dim.label = label
        file["b"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "zyxc"]})
        file["b"].attrs["element_size_um"] = [2, 0.5, 0.5]
    movie, volume = (job.open() for job in discover([tmp_path]).jobs)
    assert (movie.axes, volume.axes, volume.pixel_size, volume.z_step) == ("TCYX", "ZCYX", 0.5, 2)
    assert_array_equal(movie, np.moveaxis(values, -1, 1))


def test_hdf5_values_that_are_not_there(tmp_path, noise, h5py):
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file.create_dataset("a", (4, 6, 7), "u2", chunks=(1, 6, 7))[:3] = noise(3, 6, 7)
    assert "1 of its 4 chunks were never written" in pb.read(tmp_path / "part.h5").notes[0]
    layout = h5py.VirtualLayout((4, 6, 7), "u2")
    layout[:] = h5py.VirtualSource("part.h5", "a", (4, 6, 7))
    with h5py.File(tmp_path / "whole.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    assert_array_equal(pb.read(tmp_path / "whole.h5"), pb.read(tmp_path / "part.h5"))
    (tmp_path / "part.h5").unlink()
    with pytest.raises(pb.PhotonBayesError, match="part.h5"):
        pb.read(tmp_path / "whole.h5")


@pytest.mark.parametrize("stamped", [False, True])
def test_nwb(tmp_path, noise, h5py, stamped):
    values = noise(4, 7, 6, 3)
    with h5py.File(tmp_path / "a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file["general/plane/grid_spacing"] = [1e-6, 2e-6, 5e-6]
        file["processing/masks"], file["acquisition/eye/data"] = noise(2, 5, 7, 6)
        file["acquisition/eye"].attrs["neurodata_type"] = "ImageSeries"
        series = file.create_group("acquisition/cells")
        series.attrs["neurodata_type"] = "TwoPhotonSeries"
        series["data"], series["imaging_plane"] = values, h5py.SoftLink("/general/plane")
        if stamped:
            series["timestamps"] = [10, 10.25, 10.5, 12]
        else:
            series.create_dataset("starting_time", data=0.0).attrs["rate"] = 4.0
    stack = pb.read(tmp_path)
    assert (stack.axes, stack.frame_interval, stack.times) == (
        "TZYX",
        0.25,
        (0, 0.25, 0.5, 2) if stamped else None,
    )
    assert [stack.metadata.step(letter) for letter in "XYZ"] == pytest.approx([1, 2, 5])
    assert "/acquisition/eye" in stack.notes[-1]
    assert_array_equal(stack, values.transpose(0, 3, 2, 1))
