"""OME-Zarr written by hand after its specification."""

import pickle

import pytest
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import discover


def save_image(group, values, nested):
    units = {"t": "millisecond", "z": "micrometer", "y": "nanometer", "x": "nanometer"}
    datasets = [
        {
            "path": f"s{level}",
            "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 2, size, size]}],
        }
        for level, size in enumerate((100, 200))
    ]
    multiscale = {"axes": [{"name": name, "unit": units.get(name)} for name in "tczyx"], "datasets": datasets}
    multiscale["coordinateTransformations"] = [{"type": "scale", "scale": [50, 1, 1, 1, 1]}]
    header = {"multiscales": [multiscale], "omero": {"channels": [{"label": "a"}, {"label": "b"}]}}
    group.attrs.update({"ome": header} if nested else header)
    group.create_array("s0", data=values)
    group.create_array("s1", data=values[..., ::2, ::2])


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_image(tmp_path, noise, version):
    zarr, values = pytest.importorskip("zarr"), noise(4, 2, 3, 6, 8)
    save_image(zarr.create_group(tmp_path / "a.ome.zarr", zarr_format=version), values, nested=version == 3)
    (job,) = discover([tmp_path]).jobs
    stack = pickle.loads(pickle.dumps(job.open()))
    assert (stack.name, stack.axes, stack.channel_names) == ("a", "TZCYX", ("a", "b"))
    assert (stack.pixel_size, stack.z_step, stack.frame_interval) == pytest.approx((0.1, 2, 0.05))
    assert_array_equal(stack, values.swapaxes(1, 2))


def test_ome_zarr_plate(tmp_path, noise):
    zarr, values = pytest.importorskip("zarr"), noise(2, 1, 2, 1, 6, 8)
    wells = [{"path": "A/1"}, {"path": "B/2"}]
    plate = zarr.create_group(tmp_path / "p.zarr", zarr_format=2, attributes={"plate": {"wells": wells}})
    for well, image in zip(wells, values, strict=True):
        group = plate.create_group(well["path"], attributes={"well": {"images": [{"path": "0"}]}})
        save_image(group.create_group("0"), image, nested=False)
    assert pb.read(tmp_path / "p.zarr").axes == "PCYX"
    assert_array_equal(pb.read(tmp_path / "p.zarr"), values.squeeze())


def test_plain_and_absurd_zarr_arrays(tmp_path, noise):
    zarr, values = pytest.importorskip("zarr"), noise(3, 6, 8)
    zarr.create_array(tmp_path / "a.zarr", data=values)
    assert_array_equal(pb.read(tmp_path / "a.zarr"), values)
    zarr.create_array(tmp_path / "b.zarr", shape=(10**9, 10**9), chunks=(64, 64), dtype="u2")
    with pytest.raises(pb.PhotonBayesError, match="claims"):
        pb.read(tmp_path / "b.zarr")


def test_ome_zarr_versions(tmp_path, noise):
    zarr, values = pytest.importorskip("zarr"), noise(3, 6, 8)
    axes = [{"name": "c", "type": "channel"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    steps = [{"type": "scale", "scale": [1, 0.2, 0.2]}, {"type": "translation", "translation": [0, 5, 5]}]
    sequence = {"type": "sequence", "transformations": steps, "output": {"name": "physical"}}
    multiscale = {
        "coordinateSystems": [{"name": "stage", "axes": axes[::-1]}, {"name": "physical", "axes": axes}]
    }
    multiscale["datasets"] = [{"path": "0", "coordinateTransformations": [sequence]}]
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("0", data=values)
    group.attrs["ome"] = {"version": "0.6", "multiscales": [multiscale]}
    assert (pb.read(tmp_path).axes, pb.read(tmp_path).pixel_size) == ("CYX", 0.2)
    for version, cause in {"1.0": "OME-Zarr 1.0", "0.5": "names 0 of its 3 axes"}.items():
        group.attrs["ome"] = {"version": version, "multiscales": [{"datasets": [{"path": "0"}]}]}
        with pytest.raises(pb.PhotonBayesError, match=cause):
            pb.read(tmp_path)
    assert_array_equal(pb.read(tmp_path / "a.zarr/0", axes="CYX"), values)
