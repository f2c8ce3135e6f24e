"""ScanImage acquisitions, written here page by page in the order that the microscope scans."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import discover

COMMON = {
    "hChannels.channelSave": "[1;3]",
    "hRoiManager.scanFrameRate": 40,
    "hStackManager.stackZStepSize": 5,
}
FAST_2018 = {
    "hFastZ.enable": "true",
    "hFastZ.discardFlybackFrames": "true",
    "hFastZ.numDiscardFlybackFrames": 1,
    "hStackManager.numSlices": 3,
    "hStackManager.framesPerSlice": 1,
}
FAST_2022 = {
    "hStackManager.enable": "true",
    "hStackManager.stackMode": "'fast'",
    "hStackManager.actualNumSlices": 3,
    "hStackManager.framesPerSlice": 1,
    "hStackManager.numFramesPerVolume": 3,
    "hStackManager.numFramesPerVolumeWithFlyback": 4,
}


def save(folder, frames, settings, per_file=None, acquisition=1):
    """Frames have the axes frame, channel, Y, X."""
    settings = COMMON | settings | {"hScan2D.logFramesPerFile": per_file or "Inf"}
    header = "\n".join(f"SI.{key} = {value}" for key, value in settings.items())
    paths = []
    for start in range(0, len(frames), per_file or len(frames)):
        counter = f"_{len(paths) + 1:05}" if per_file else ""
        paths.append(folder / f"scan [a]_{acquisition:05}{counter}.tif")
        with tifffile.TiffWriter(paths[-1], bigtiff=True) as file:
            for number, frame in enumerate(frames[start:][:per_file], start + 1):
                for plane in frame:
                    text = f"acquisitionNumbers = {acquisition}\nframeNumberAcquisition = {number}\n"
                    file.write(plane, software=header, description=text, metadata=None)
    return paths


@pytest.fixture
def volumes(noise):
    return noise(5, 4, 2, 6, 7, dtype="int16")


@pytest.mark.parametrize("settings", [FAST_2018, FAST_2022])
@pytest.mark.parametrize("per_file", [None, 7])
def test_volumes_with_flyback(tmp_path, volumes, settings, per_file):
    paths = save(tmp_path, volumes.reshape(20, 2, 6, 7), settings, per_file)
    for path in (tmp_path, paths[0], paths[-1]):
        stack = pb.read(path)
        assert (stack.axes, stack.z_step, stack.frame_interval) == ("TZCYX", 5, 0.1)
        assert stack.channel_names == ("Channel 1", "Channel 3")
        assert_array_equal(stack, volumes[:, :3])


def test_a_slow_stack_with_repeated_frames(tmp_path, volumes):
    settings = {"hFastZ.enable": "false", "hStackManager.numSlices": 5, "hStackManager.framesPerSlice": 8}
    (path,) = save(tmp_path, volumes.reshape(20, 2, 6, 7), settings | {"hScan2D.logAverageFactor": 2})
    assert_array_equal(pb.read(path), volumes.swapaxes(0, 1))


def test_a_disabled_stack_is_a_movie(tmp_path, volumes):
    (path,) = save(tmp_path, volumes[:, 0], FAST_2022 | {"hStackManager.enable": "false"})
    assert (pb.read(path).axes, pb.read(path).frame_interval) == ("TCYX", 0.025)
    assert_array_equal(pb.read(path), volumes[:, 0])


def test_a_stop_within_a_volume_is_reported(tmp_path, volumes):
    (path,) = save(tmp_path, volumes.reshape(20, 2, 6, 7)[:18], FAST_2018)
    with pytest.warns(UserWarning, match="volume 5, whose 4 plane"):
        assert_array_equal(pb.read(path), volumes[:4, :3])


@pytest.mark.parametrize("lost", [1, 2])
def test_a_missing_file_is_named(tmp_path, volumes, lost):
    paths = save(tmp_path, volumes.reshape(20, 2, 6, 7), FAST_2018, 7)
    paths[lost].unlink()
    with pytest.raises(pb.PhotonBayesError, match=f"00001_0000{lost + 1}.tif"):
        pb.read(tmp_path)


def test_a_later_file_alone_starts_at_its_first_whole_volume(tmp_path, volumes):
    paths = save(tmp_path, volumes.reshape(20, 2, 6, 7), FAST_2018, 7)
    with pytest.warns(UserWarning, match="volume 2, whose 4 plane"):
        assert_array_equal(pb.read(paths[1], linked=False), volumes[2, :3])


def test_a_cut_file_is_named(tmp_path, volumes):
    paths = save(tmp_path, volumes.reshape(20, 2, 6, 7), FAST_2018, 7)
    paths[1].write_bytes(paths[1].read_bytes()[:3000])
    with pytest.raises(pb.PhotonBayesError, match="00002.tif is cut off"):
        pb.read(tmp_path)


@pytest.mark.parametrize("per_file", [None, 3])
def test_separate_acquisitions_are_a_batch(tmp_path, volumes, per_file):
    for index in range(3):
        save(tmp_path, volumes[:, index], {}, per_file, acquisition=index + 1)
    jobs = discover([tmp_path]).jobs
    assert_array_equal([np.asarray(job.open()) for job in jobs], volumes[:, :3].swapaxes(0, 1))
    assert len({job.acquisition for job in jobs}) == 1


@pytest.mark.parametrize(
    "header",
    [
        "state.acq.savingChannel1=1\rstate.acq.savingChannel2=1\rstate.acq.numberOfZSlices=5\r"
        "state.acq.numberOfFrames=1\r",
        "scanimage.SI4.channelsSave = [1;2]\nscanimage.SI4.stackNumSlices = 5",
        "scanimage.SI.hChannels.channelSave = [1 2]\nscanimage.SI.hStackManager.numSlices = 5",
    ],
)
def test_older_versions(tmp_path, volumes, header):
    tifffile.imwrite(tmp_path / "old.tif", volumes[:, 0].reshape(10, 6, 7), description=header, metadata=None)
    assert pb.read(tmp_path / "old.tif").axes == "ZCYX"
    assert_array_equal(pb.read(tmp_path / "old.tif"), volumes[:, 0])
