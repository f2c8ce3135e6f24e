"""Files from real microscopes, against what their own tags say."""

import csv
import json
import pickle
import re

import numpy as np
import pytest

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.io import read


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "files"


@pytest.fixture(scope="module")
def rows(folder):
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_every_readable_row(folder, rows, caplog):
    for row in (row for row in rows if row["outcome"] == "read"):
        stack = pickle.loads(pickle.dumps(read(folder / row["path"])))
        found = stack.axes, ",".join(map(str, stack.shape)), stack.dtype.name
        assert found == (row["axes"], row["shape"], row["dtype"]), row["path"]
        assert np.nansum(np.asarray(stack), dtype=float) == pytest.approx(float(row["sum"]), rel=1e-12)
        assert (f"{stack.pixel_size:.6g}" if stack.pixel_size else "") == row["pixel_size_um"], row["path"]
        if first := re.search(r"the first \w+ sums to (\d+)", row["what_is_special"]):
            assert stack[0].sum(dtype=float) == int(first[1]), row["path"]
    assert not caplog.records


def test_every_refused_row(folder, rows):
    for row in (row for row in rows if row["outcome"] == "refuse"):
        missing = re.search(r"missing file (\S+),", row["what_is_special"])[1]
        with pytest.raises(pb.PhotonBayesError, match=re.escape(missing)):
            read(folder / row["path"])
        assert read(folder / row["path"], linked=False).axes == "YX"


def test_steps_and_names(folder):
    assert read(folder / "spots_hyperstack.tif").z_step == pytest.approx(0.4)
    assert read(folder / "movie_labelled_z.tif").frame_interval == pytest.approx(0.0305885, rel=1e-5)
    assert read(folder / "mmstack_positions.ome.tif").frame_interval == 5
    cycles = read(folder / "prairie_cycles")
    assert (cycles.channel_names, cycles.z_step, len(cycles.files)) == (("Ch1", "Ch2"), None, 6)


def test_samples_equal_pages(folder):
    np.testing.assert_array_equal(read(folder / "two_ch.tif"), read(folder / "ccnandb_eg.tif"))


def test_inspect_reports_the_folder_as_a_batch(folder, rows, capsys):
    assert main(["inspect", str(folder), "--json"]) == 1
    stacks = json.loads(capsys.readouterr().out)["stacks"]
    assert len(stacks) == len(rows)
    assert sum("error" in stack for stack in stacks) == sum(row["outcome"] == "refuse" for row in rows)


MISREAD = [
    (
        "two_series.ome.tif",
        0,
        "TYX",
        (6, 16, 16),
        {"pixel_size": 0.65, "frame_interval": 10, "channel_names": ("DAPI",)},
    ),
    (
        "two_series.ome.tif",
        1,
        "TYX",
        (6, 16, 16),
        {"pixel_size": 0.1, "frame_interval": 0.5, "channel_names": ("GFP",)},
    ),
    ("modulo.ome.tif", None, "THYX", (5, 8, 16, 16), {}),
    ("slow_camera", None, "TYX", (10, 16, 16), {"frame_interval": 0.1, "times": tuple(np.arange(10) / 10)}),
    ("no_z_channel", 0, "ZYX", (5, 6, 8), {}),
    ("no_z_channel", 1, "YX", (6, 8), {}),
    ("json_header_00001.tif", None, "TZCYX", (5, 3, 2, 16, 16), {"frame_interval": 0.1}),
    ("version_06.ome.zarr", None, "CYX", (3, 16, 16), {"pixel_size": 0.2}),
    ("sequence_movie.tif", None, "TYX", (12, 32, 32), {"frame_interval": 0.1, "z_step": None}),
    ("hyper_1um.tif", None, "TZCYX", (4, 5, 2, 32, 32), {"z_step": 1}),
    ("phases.czi", None, "PYX", (5, 16, 16), {}),
    ("rgb_channels.czi", None, "CYX", (21, 81, 147), {}),
    ("tiles_time_z.czi", None, "TZCYX", (2, 2, 2, 512, 512), {"z_step": 4, "notes": ()}),
    ("half_second.lif", None, "TYX", (6, 16, 16), {"frame_interval": 0.5}),
    ("wavelengths.lif", 0, "HYX", (20, 64, 64), {}),
    ("wavelengths.lif", 2, "TZHYX", (2, 11, 10, 64, 64), {"times": (0, 80.91)}),
    ("xz.lif", 0, "TCYX", (20, 2, 128, 128), {"frame_interval": 0.53}),
    ("xz.lif", 1, "ZCYX", (23, 2, 128, 128), {}),
    ("xz.lif", 2, "CYX", (2, 512, 512), {}),
    ("tcspc.sdt", None, "HYX", (256, 128, 128), {}),
    ("movie.h5", None, "QYX", (128, 256, 20), {}),
]


@pytest.mark.parametrize(("name", "series", "axes", "shape", "stated"), MISREAD)
def test_files_that_are_easily_misread(shared_data, capfd, name, series, axes, shape, stated):
    if module := {"zarr": "zarr", "lif": "liffile", "sdt": "sdtfile", "h5": "h5py"}.get(name.split(".")[-1]):
        pytest.importorskip(module)
    stack = read(shared_data / "misread" / name, series=series)
    assert (stack.axes, np.asarray(stack).shape) == (axes, shape)
    assert {key: getattr(stack, key) for key in stated} == stated
    assert capfd.readouterr() == ("", "")


def test_a_half_copied_file(shared_data):
    with pytest.raises(pb.PhotonBayesError, match="half copied"):
        read(shared_data / "misread/half_copied.tif")


def test_czi_pixels_are_those_that_zeiss_reads(shared_data):
    czi, folder = pytest.importorskip("pylibCZIrw.czi"), shared_data / "misread"
    with czi.open_czi(str(folder / "tiles_time_z.czi")) as file:
        planes = [file.read(plane=dict(zip("TZC", place, strict=True))) for place in np.ndindex(2, 2, 2)]
    np.testing.assert_array_equal(read(folder / "tiles_time_z.czi"), np.reshape(planes, (2, 2, 2, 512, 512)))
    with czi.open_czi(str(folder / "rgb_channels.czi")) as file:
        planes = [file.read(plane={"C": c})[..., colour] for c in range(7) for colour in (2, 1, 0)]
    np.testing.assert_array_equal(read(folder / "rgb_channels.czi"), planes)


def test_lif_pixels_are_those_that_liffile_reads(shared_data):
    liffile, folder = pytest.importorskip("liffile"), shared_data / "misread"
    np.testing.assert_array_equal(read(folder / "xz.lif", series=1), liffile.imread(folder / "xz.lif", 1))
    spectra = liffile.imread(folder / "wavelengths.lif", 2)
    np.testing.assert_array_equal(read(folder / "wavelengths.lif", series=2), spectra.swapaxes(1, 2))


def test_the_stamps_of_real_files(folder):
    positions = read(folder / "mmstack_positions.ome.tif")
    assert (positions.times[:3], positions.select(P=1).times[0]) == ((0, 3.916, 8.909), 0.543)
    assert len(read(folder / "puff.stk").times) == 51
