"""Steps and times are those of the recording: never borrowed, made up, or merely asked for."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import MapSpec, Metadata, as_stack, discover, map_writer

from .writers import save_lsm, save_micromanager, save_ndtiff


def save_series(path, values, headers):
    with tifffile.TiffWriter(path) as file:
        for own, header in zip(values, headers, strict=True):
            file.write(own, metadata={"axes": "TYX"} | header)
    return [job.open() for job in discover([path]).jobs]


@pytest.fixture
def stamped(tmp_path, noise):
    """Two positions, with a pause before the last frame."""
    rows = [3, 3.1, 3.2, 3.3, 9], [3.05, 3.15, 3.25, 3.35, 9.05]
    headers = [{"TimeIncrement": 0.001, "Plane": {"DeltaT": row}} for row in rows]
    (stack,) = save_series(tmp_path / "a.ome.tif", noise(2, 5, 6, 7), headers)
    return stack


def test_times_follow_selections(stamped):
    assert (stamped.axes, stamped.frame_interval, stamped.times) == ("PTYX", 0.1, (0, 0.1, 0.2, 0.3, 6))
    assert stamped.select(T=slice(2, None, 2)).times == (0.2, 6)
    assert stamped.select(P=1, T=[0, 4], Y=slice(0, 3)).times == (0.05, 6.05)
    assert stamped.view(np.s_[0, 3]).times == (0.3,)
    assert as_stack(stamped, "PZYX").times is None
    assert pb.read(stamped.files[0], axes="TCYX", shape=(5, 2)).times is None


def test_a_map_keeps_the_times(stamped, tmp_path):
    part = stamped.select(T=slice(3, 5))
    with map_writer(tmp_path / "map.tif", MapSpec.like(part, "mean")) as writer:
        writer.write(np.s_[:, :, :, :], np.asarray(part))
    assert pb.read(tmp_path / "map.tif").select(P=1).times == (0.35, 6.05)


def test_stamps_in_whole_milliseconds_give_the_true_interval():
    for interval in (1 / 30, 0.0025, 0.0004):
        stamps = np.floor(np.arange(3000) * interval * 1000) / 1000
        assert Metadata().timed(stamps).frame_interval == pytest.approx(interval, rel=1e-3)


@pytest.mark.parametrize("stamps", [[0, 0, 0], [0, 2, 1], [0, np.nan, 2], [5], []])
def test_stamps_that_are_no_times_are_ignored(stamps):
    assert Metadata(frame_interval=2).timed(stamps) == Metadata(frame_interval=2)


def test_uneven_xarray_times(noise):
    xarray = pytest.importorskip("xarray")
    times = {"time": ("time", [100, 200, 300, 900], {"units": "ms"})}
    stack = as_stack(xarray.DataArray(noise(4, 6, 7), times, ("time", "h", "w")))
    assert (stack.axes, stack.times) == ("TYX", (0, 0.1, 0.2, 0.8))


@pytest.mark.parametrize(
    "own", [{"PhysicalSizeX": 0.1}, {"TimeIncrement": 0.5}, {"Channel": {"Name": "GFP"}}], ids=str
)
def test_a_series_does_not_lend_its_metadata(tmp_path, noise, own):
    header = {"PhysicalSizeX": 0.65, "TimeIncrement": 10, "Channel": {"Name": "DAPI"}}
    stacks = save_series(tmp_path / "a.ome.tif", noise(2, 5, 6, 7), [header, header | own])
    for stack, stated in zip(stacks, [header, header | own], strict=True):
        found = stack.pixel_size, stack.frame_interval, {"Name": stack.channel_names[0]}
        assert found == tuple(stated.values())


def test_joined_movies_keep_only_what_they_agree_on(tmp_path, noise):
    for name, interval in (("a", 1), ("b", 2)):
        save_series(
            tmp_path / f"{name}.ome.tif", noise(1, 5, 6, 7), [{"PhysicalSizeX": 3, "TimeIncrement": interval}]
        )
    stack = discover([tmp_path], grouping="movie").jobs[0].open()
    assert (stack.shape, stack.pixel_size, stack.frame_interval) == ((10, 6, 7), 3, None)


def test_renaming_makes_up_no_step(tmp_path, noise):
    path = tmp_path / "a.ome.tif"
    save_series(
        path,
        noise(1, 5, 6, 7),
        [{"PhysicalSizeX": 2, "PhysicalSizeY": 2, "PhysicalSizeZ": 1, "TimeIncrement": 3}],
    )
    assert pb.read(path, axes="ZYX").metadata == Metadata(2, 2)
    assert pb.read(path, axes="YXT").metadata == Metadata()


def test_a_spectral_lsm(tmp_path, noise):
    values, path = noise(1, 1, 6, 16, 24), tmp_path / "a.lsm"
    save_lsm(path, values, SpectralScan=1, VoxelSizeX=2e-7, VoxelSizeY=2e-7, VoxelSizeZ=1e-19)
    assert pb.read(path).axes == "HYX"
    stack = pb.read(path, axes="ZYX")
    assert (stack.pixel_size, stack.z_step) == (pytest.approx(0.2), None)
    assert_array_equal(stack, values[0, 0])


def test_lsm_stamps(tmp_path, noise):
    save_lsm(tmp_path / "a.lsm", noise(4, 1, 3, 16, 24), [50, 52, 54, 59], TimeIntervall=1)
    stack = pb.read(tmp_path / "a.lsm")
    assert (stack.frame_interval, stack.times) == (2, (0, 2, 4, 9))


@pytest.mark.parametrize(
    ("version", "lines", "axes", "z_step", "interval"),
    [
        ("1.53t", "slices=6 unit=um spacing=0.25 finterval=0.1", "TYX", None, 0.1),
        ("1.53t", "slices=6 unit=um spacing=0.25", "ZYX", 0.25, None),
        ("1.53t", "slices=6 unit=um spacing=2 finterval=0.1", "ZYX", 2, None),
        ("1.53t", "slices=3 frames=2 unit=micron", "TZYX", 1, None),
        ("1.53t", "slices=3 frames=2 unit=pixel", "TZYX", None, None),
        ("1.11a", "slices=3 frames=2 unit=um", "TZYX", None, None),
        ("1.53t", "slices=6 unit=um", "QYX", None, None),
    ],
)
def test_imagej_spacing(tmp_path, noise, version, lines, axes, z_step, interval):
    header = "\n".join([f"ImageJ={version}", "images=6", *lines.split()])
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 6, 7), description=header, metadata=None, resolution=(4, 4))
    stack = pb.read(tmp_path / "a.tif")
    assert (stack.axes, stack.z_step, stack.frame_interval) == (axes, z_step, interval)
    if "finterval" in lines:
        assert pb.read(tmp_path / "a.tif", axes="TYX").frame_interval == 0.1


def test_micromanager_stamps_without_xml(tmp_path, noise):
    values, path = noise(4, 2, 6, 7), tmp_path / "run_MMStack.ome.tif"
    planes = {(c, 0, t, 0): values[t, c] for t, c in np.ndindex(4, 2)}
    save_micromanager(path, planes, {"Interval_ms": 1}, lambda c, z, t, p: 30 + 100 * t + 40 * c)
    assert (pb.read(path).frame_interval, pb.read(path).times) == (0.1, (0, 0.1, 0.2, 0.3))


def test_ndtiff_names_axes_and_stamps(tmp_path, noise):
    values, dyes = noise(2, 3, 2, 2, 6, 7), ("GFP", "DAPI")
    planes = [
        ({"angle": angle, "time": t, "z": z - 1, "channel": dyes[c]}, values[angle, t, z, c])
        for t, angle, z, c in np.ndindex(3, 2, 2, 2)
    ]
    path = save_ndtiff(tmp_path, planes, {"PixelSize_um": 0.5})
    stack = pb.read(tmp_path)
    assert (stack.axes, stack.channel_names, stack.pixel_size) == ("PTZCYX", dyes, 0.5)
    assert (stack.times, stack.select(P=1).times) == ((0, 0.8, 1.6), (0.4, 1.2, 2))
    assert_array_equal(stack, values)
    (tmp_path / "NDTiff.index").unlink()
    assert "NDTiff.index" in pb.read(path).notes[0]


@pytest.mark.parametrize("as_json", [False, True])
def test_scanimage_stamps_and_json_headers(tmp_path, noise, as_json):
    values = noise(4, 2, 6, 7)
    header = {"SI": {"hChannels": {"channelSave": [1, 2]}, "hScan2D": {"logFramesPerFile": "_Inf_"}}}
    with tifffile.TiffWriter(tmp_path / "a_00001.tif", bigtiff=True) as file:
        for frame, time in zip(values, (0, 0.5, 1, 7), strict=True):
            texts = json.dumps(header), json.dumps({"frameTimestamps_sec": time})
            static, own = (
                texts if as_json else ("SI.hChannels.channelSave = [1;2]", f"frameTimestamps_sec = {time}")
            )
            for plane in frame:
                file.write(plane, software=static, description=own, metadata=None)
    stack = pb.read(tmp_path)
    assert (stack.axes, stack.frame_interval, stack.times) == ("TCYX", 0.5, (0, 0.5, 1, 7))
    assert_array_equal(stack, values)
