"""OME-TIFF and Micro-Manager sets, written here as their specifications describe them."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import discover

from .writers import save_micromanager


@pytest.mark.parametrize("stored", ["TZCYX", "CZTYX", "ZTCYX"])
def test_ome_dimension_orders_and_units(tmp_path, noise, stored):
    values, path = noise(2, 5, 3, 6, 7), tmp_path / "a.ome.tif"
    header = {"PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 2, "TimeIncrement": 1.5}
    header |= {"axes": stored, "TimeIncrementUnit": "min", "Channel": {"Name": ["µ", "<b>", "c"]}}
    tifffile.imwrite(
        path,
        values.transpose(["TZCYX".index(letter) for letter in stored]),
        metadata=header,
        photometric="minisblack",
    )
    stack = pb.read(path)
    assert (stack.name, stack.axes, stack.channel_names) == ("a", "TZCYX", ("µ", "<b>", "c"))
    assert (stack.pixel_size, stack.z_step, stack.frame_interval) == pytest.approx((0.08, 2, 90))
    assert_array_equal(stack, values)


def test_ome_colour_and_pyramid(tmp_path, noise):
    values = noise(2, 32, 32, 3, dtype="uint8")
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(values, subifds=1, tile=(16, 16), metadata={"axes": "TYXS"})
        file.write(values[:, ::2, ::2], subfiletype=1, tile=(16, 16))
    assert_array_equal(pb.read(tmp_path / "a.ome.tif"), np.moveaxis(values, -1, 1))


def test_ome_images_are_positions_or_separate_jobs(tmp_path, noise):
    values = noise(2, 5, 6, 7)
    for name, arrays in {"alike": values, "unlike": [values[0], values[1, :2]]}.items():
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as file:
            for array in arrays:
                file.write(array, metadata={"axes": "TYX"})
    jobs = {str(job.name): job.open() for job in discover([tmp_path]).jobs}
    assert jobs["alike"].axes == "PTYX"
    assert_array_equal(jobs["alike"], values)
    assert_array_equal(jobs["unlike_series1"], values[1, :2])


def save_ome_set(folder, values, companion=False):
    """One file for each time point, with the full XML in the first or in a companion file."""
    frames, channels, height, width = values.shape
    links = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="{channels}">'
        f'<UUID FileName="part{t}.ome.tif">urn:{t}</UUID></TiffData>'
        for t in range(frames)
    )
    sizes = f'SizeT="{frames}" SizeC="{channels}" SizeZ="1" SizeY="{height}" SizeX="{width}"'
    image = f'<Image><Pixels DimensionOrder="XYCZT" Type="uint16" {sizes}>{links}</Pixels></Image>'
    home = "set.companion.ome" if companion else "part0.ome.tif"
    if companion:
        (folder / home).write_text(f"<OME>{image}</OME>")
    for t, planes in enumerate(values):
        body = f'<BinaryOnly MetadataFile="{home}"/>' if t or companion else image
        xml = f'<OME UUID="urn:{t}">{body}</OME>'
        tifffile.imwrite(folder / f"part{t}.ome.tif", planes, description=xml, metadata=None, ome=False)


@pytest.mark.parametrize("companion", [False, True])
def test_an_ome_set_from_any_of_its_files(tmp_path, noise, companion):
    values = noise(12, 2, 6, 7)
    save_ome_set(tmp_path, values, companion)
    for path in (tmp_path, tmp_path / "part0.ome.tif", tmp_path / "part7.ome.tif"):
        assert_array_equal(pb.read(path), values)
    assert_array_equal(pb.read(tmp_path / "part7.ome.tif", linked=False), values[7])


@pytest.mark.parametrize("keep", [None, 0, 330])
def test_a_damaged_ome_set_fails_once_and_names_the_file(tmp_path, noise, keep):
    save_ome_set(tmp_path, noise(4, 2, 16, 17))
    victim = tmp_path / "part2.ome.tif"
    victim.unlink() if keep is None else victim.write_bytes(victim.read_bytes()[:keep])
    (job,) = discover([tmp_path]).jobs
    with pytest.raises(pb.PhotonBayesError, match="part2.ome.tif"):
        job.open()


@pytest.fixture
def run(tmp_path, noise):
    """Two positions in files of their own, stopped within the fourth of 100 frames."""
    values = noise(2, 4, 3, 2, 6, 7)
    summary = {"Positions": 2, "Frames": 100, "Slices": 3, "Channels": 2, "ChNames": ["GFP", "RFP"]}
    summary |= {"PixelSize_um": 0.16, "z-step_um": -0.5, "Interval_ms": 250}
    for p in range(2):
        planes = {(c, z, t, p): values[p, t, z, c] for t, c, z in np.ndindex(4 - p, 2, 3)}
        save_micromanager(tmp_path / f"run_MMStack_Pos{p}.ome.tif", planes, summary)
    return values[:, :3]


def test_micromanager_positions_across_files(tmp_path, run):
    with pytest.warns(UserWarning, match="frame 4, whose 6 plane"):
        stack = pb.read(tmp_path)
    assert (stack.axes, stack.channel_names) == ("PTZCYX", ("GFP", "RFP"))
    assert (stack.pixel_size, stack.z_step, stack.frame_interval) == (0.16, 0.5, 0.25)
    assert_array_equal(stack, run)


def test_a_missing_micromanager_position_is_named(tmp_path, run):
    (tmp_path / "run_MMStack_Pos0.ome.tif").unlink()
    with pytest.raises(pb.PhotonBayesError, match="P=0"):
        pb.read(tmp_path)
    assert_array_equal(pb.read(tmp_path, linked=False), run[1])


def test_a_cut_micromanager_file_is_refused(tmp_path, run):
    path = tmp_path / "run_MMStack_Pos1.ome.tif"
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(pb.PhotonBayesError, match="cut off"):
        pb.read(tmp_path)


def test_what_is_left_of_an_ome_set_can_be_joined_on_request(tmp_path, noise):
    values = noise(4, 2, 6, 7)
    save_ome_set(tmp_path, values)
    (tmp_path / "part2.ome.tif").unlink()
    (job,) = discover([tmp_path], grouping="movie").jobs
    assert_array_equal(job.open(), values[[0, 1, 3]])


@pytest.mark.parametrize("frames", [5, 6])
def test_micromanager_channels_that_skip_slices_or_frames(tmp_path, noise, frames):
    values = noise(3, 3, frames, 6, 7)
    taken = [
        (c, z, t) for c, z, t in np.ndindex(3, 3, frames) if (c != 1 or z == 1) and (c != 2 or t % 2 == 0)
    ]
    summary = {"ChNames": ["GFP", "BF", "RFP"], "Interval_ms": 500}
    save_micromanager(
        tmp_path / "run_MMStack.ome.tif", {(*place, 0): values[place] for place in taken}, summary
    )
    full, flat, rare = stacks = [job.open() for job in discover([tmp_path]).jobs]
    found = [(stack.axes, *stack.channel_names, stack.frame_interval) for stack in stacks]
    assert found == [("TZYX", "GFP", 0.5), ("TYX", "BF", 0.5), ("TZYX", "RFP", 1)]
    assert_array_equal(full, values[0].swapaxes(0, 1))
    assert_array_equal(flat, values[1, 1])
    assert_array_equal(rare, values[2, :, ::2].swapaxes(0, 1))


@pytest.mark.parametrize("frames", [(0, 2, 4), (0, 1, 3), (2, 3)])
def test_lost_micromanager_frames_are_not_taken_for_skipped_ones(tmp_path, noise, frames):
    planes = {(c, 0, t, 0): noise(6, 7) for t in frames for c in range(2)}
    save_micromanager(tmp_path / "run_MMStack.ome.tif", planes, {})
    with pytest.raises(pb.PhotonBayesError, match="lacks the planes"):
        pb.read(tmp_path)


@pytest.mark.parametrize(
    ("stored", "axes", "order"),
    [("THYX", "THYX", (0, 1)), ("CEYX", "CHYX", (0, 1)), ("ZAYX", "PZYX", (1, 0)), ("TPYX", "PTYX", (1, 0))],
)
def test_ome_modulo_axes(tmp_path, noise, stored, axes, order):
    values = noise(2, 5, 6, 7)
    tifffile.imwrite(tmp_path / "a.ome.tif", values, metadata={"axes": stored})
    assert pb.read(tmp_path).axes == axes
    assert_array_equal(pb.read(tmp_path), values.transpose(*order, 2, 3))


def test_a_damaged_ome_header_is_named(tmp_path, noise):
    save_ome_set(tmp_path, noise(3, 2, 6, 7), companion=True)
    (tmp_path / "set.companion.ome").write_text("<OME><Image>")
    assert "set.companion.ome is damaged" in pb.read(tmp_path / "part0.ome.tif").notes[0]
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(3, 2, 6, 7), metadata={"axes": "TCYX"})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(pb.PhotonBayesError, match="cut off"):
        pb.read(path)
