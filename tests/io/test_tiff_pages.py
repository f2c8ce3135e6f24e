"""Plain TIFF and ImageJ files in every storage layout, whole and damaged."""

import pickle
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Zelle [1] ü.tif"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True, "rowsperstrip": 7},
        {"compression": "zlib", "predictor": True, "rowsperstrip": 7},
        {"compression": "lzw", "byteorder": ">"},
        {"compression": "packbits"},
        {"tile": (16, 32)},
        {"tile": (32, 16), "compression": "zstd"},
        {"tile": (2, 16, 16), "volumetric": True, "compression": "zlib"},
        {"volumetric": True},
        {"bitspersample": 12},
        {"truncate": True, "metadata": {}},
    ],
    ids=str,
)
def test_windows_of_every_layout(path, noise, options):
    values = noise(5, 45, 70)
    tifffile.imwrite(path, values, photometric="minisblack", **{"metadata": None} | options)
    stack = pickle.loads(pickle.dumps(pb.read(path)))
    assert_array_equal(np.asarray(stack), values, strict=True)
    windows = [np.s_[1:4, top : top + 19, left : left + 33] for top in (0, 15, 30) for left in (0, 31, 69)]
    with ThreadPoolExecutor(3) as pool:
        for window, found in zip(windows, pool.map(stack.__getitem__, windows), strict=True):
            assert_array_equal(found, values[window])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float64"])
def test_number_types(path, noise, dtype):
    values = (noise(9, 11) % 2).astype(dtype)
    tifffile.imwrite(path, values, photometric="minisblack")
    assert_array_equal(np.asarray(pb.read(path)), values, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_samples_are_channels(path, noise, planar, compression):
    values = noise(2, 3, 20, 30)
    stored = np.moveaxis(values, 1, -1) if planar == "contig" else values
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=planar, compression=compression)
    assert pb.read(path).axes == "QCYX"
    assert_array_equal(pb.read(path)[:, 1:, 3:9, 5:], values[:, 1:, 3:9, 5:])


@pytest.mark.parametrize("dark", [False, True])
def test_a_fourth_plane_called_alpha_is_kept(path, noise, dark):
    values = noise(4, 20, 30, dtype="uint8")
    values[3] *= not dark
    tifffile.imwrite(path, values, photometric="rgb", planarconfig="separate")
    assert_array_equal(pb.read(path), values)


@pytest.mark.parametrize(
    ("stored", "axes", "order"),
    [("CTYX", "TCYX", (1, 0, 2, 3)), ("ZYXC", "ZCYX", (0, 3, 1, 2)), (None, "QQYX", None)],
)
def test_axes_in_the_description(path, noise, stored, axes, order):
    values = noise(2, 5, 6, 7)
    tifffile.imwrite(path, values, metadata={"axes": stored} if stored else {})
    assert pb.read(path).axes == axes
    assert_array_equal(pb.read(path), values.transpose(order or range(4)))


def test_unnamed_axes_keep_their_order(path, noise):
    values = noise(2, 3, 5, 6, 7)
    tifffile.imwrite(path, values)
    assert_array_equal(pb.read(path), values)
    assert_array_equal(pb.read(path, axes="TZCYX").select(C=4), values[:, :, 4])


@pytest.mark.parametrize(("shape", "axes"), [((6, 7), "QYX"), ((2, 6, 7), "PQYX")])
def test_appended_arrays(path, noise, shape, axes):
    values = noise(5, *shape)
    for item in values:
        tifffile.imwrite(path, item, append=True)
    assert pb.read(path).axes == axes
    assert_array_equal(pb.read(path), values)


def test_series_of_different_shapes_are_all_offered(path, noise):
    arrays = [noise(2, 20, 30), noise(5, 24, 30)]
    for array in arrays:
        tifffile.imwrite(path, array, append=True)
    with pytest.raises(pb.PhotonBayesError, match="series=0 to 1"):
        pb.read(path)
    for series, array in enumerate(arrays):
        assert_array_equal(pb.read(path, series=series), array)


def test_thumbnails_between_planes_are_left_out(path, noise):
    values = noise(3, 40, 40)
    with tifffile.TiffWriter(path) as file:
        for plane in values:
            file.write(plane[::4, ::4], metadata=None)
            file.write(plane, metadata=None)
    assert_array_equal(pb.read(path), values)


@pytest.mark.parametrize("options", [{"tile": (128, 128), "compression": "zlib"}, {}], ids=str)
def test_a_window_of_a_wide_frame_takes_little_memory(path, options):
    values = np.add.outer(np.arange(600, dtype="u2"), np.arange(8000, dtype="u2"))
    tifffile.imwrite(path, values, **options)
    stack = pb.read(path)
    stack[0, 0]
    tracemalloc.start()
    window = stack[100:400, 4000:4100]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(window, values[100:400, 4000:4100])
    assert peak < values.nbytes / 10


@pytest.mark.parametrize(
    ("header", "axes"),
    [
        ({}, "QYX"),
        ({"spacing": 0.5}, "ZYX"),
        ({"finterval": 0.1}, "TYX"),
        ({"finterval": 0.1, "Labels": [f"z:{z}/5 - a" for z in range(1, 6)]}, "ZYX"),
        ({"spacing": 1, "Info": " SizeT = 80\n SizeZ = 1\n"}, "TYX"),
    ],
)
def test_what_imagej_slices_mean(path, noise, header, axes):
    tifffile.imwrite(path, noise(5, 6, 7), imagej=True, metadata={"axes": "ZYX"} | header)
    assert pb.read(path).axes == axes


@pytest.mark.parametrize(
    "options", [{"truncate": True}, {"compression": "zlib"}, {"byteorder": ">"}], ids=str
)
def test_imagej_hyperstack(path, noise, options):
    values = noise(4, 3, 2, 6, 7)
    header = {"axes": "TZCYX", "unit": "nm", "spacing": 300, "finterval": 20, "tunit": "ms"}
    tifffile.imwrite(path, values, imagej=True, resolution=(1 / 65, 1 / 65), metadata=header, **options)
    stack = pb.read(path)
    assert (stack.pixel_size, stack.z_step, stack.frame_interval) == pytest.approx((0.065, 0.3, 0.02))
    assert_array_equal(stack, values)


@pytest.mark.parametrize(
    ("value", "unit", "size"),
    [(72, "inch", None), (300, "inch", None), (1, "none", None), (2e4, "centimeter", 0.5)],
)
def test_resolution_placeholders(path, noise, value, unit, size):
    tifffile.imwrite(path, noise(6, 7), resolution=(value, value), resolutionunit=unit)
    assert pb.read(path).pixel_size == size


def test_shape_deinterleaves(path, noise):
    values = noise(5, 3, 2, 6, 7)
    tifffile.imwrite(path, values.reshape(30, 6, 7))
    for shape in [(5, 3, 2), (-1, 3, 2), values.shape]:
        assert_array_equal(pb.read(path, axes="tzcyx", shape=shape)[1:, 2], values[1:, 2])
    with pytest.raises(pb.PhotonBayesError, match="30 planes"):
        pb.read(path, axes="TCYX", shape=(-1, 4))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"metadata": None, "compression": "zlib"},
        {"tile": (16, 16)},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
        {"ome": True, "metadata": {"axes": "TYX"}},
    ],
    ids=str,
)
def test_a_cut_file_is_refused_or_read_right(path, noise, options):
    values = noise(6, 32, 32)
    tifffile.imwrite(path, values, **options)
    data = path.read_bytes()
    for length in range(0, len(data), 311):
        path.write_bytes(data[:length])
        try:
            assert_array_equal(pb.read(path), values)
        except pb.PhotonBayesError as error:
            assert path.name in str(error)


def test_the_missing_planes_are_named(path, noise):
    tifffile.imwrite(path, noise(10, 32, 32), imagej=True, metadata={"axes": "TYX"})
    path.write_bytes(path.read_bytes()[: 2048 * 7 + 1000])
    with pytest.raises(pb.PhotonBayesError, match="planes 8 to 10"):
        pb.read(path)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
def test_absurd_planes_are_refused(path, noise, options):
    tifffile.imwrite(path, noise(32, 32), metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(2_000_000_000)
    with pytest.raises(pb.PhotonBayesError, match="2000000000 x 2000000000"):
        pb.read(path)


@pytest.mark.parametrize(
    "description",
    [
        "ImageJ=1.5\nimages=4000000000\nframes=4000000000\n",
        "ImageJ=1.5\nimages=1\nframes=4000000000\n",
        '{"shape": [2000000000, 2000000000, 6, 7]}',
        '<OME><Image><Pixels SizeT="2000000000" SizeZ="9" SizeC="1"><TiffData/></Pixels></Image></OME>',
    ],
)
def test_absurd_counts_are_refused(path, noise, description):
    tifffile.imwrite(path, noise(6, 7), description=description, metadata=None)
    with pytest.raises(pb.PhotonBayesError, match="claims"):
        pb.read(path)


def test_a_loop_of_pages_ends(path, noise):
    tifffile.imwrite(path, noise(6, 7), metadata=None)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 10 + 12 * data[8], 8)
    path.write_bytes(data)
    assert pb.read(path).shape == (6, 7)


def test_damaged_data_names_its_plane(path, noise):
    tifffile.imwrite(path, noise(5, 32, 32), compression="zlib")
    with tifffile.TiffFile(path) as file:
        start = file.pages[3].dataoffsets[0]
    data = path.read_bytes()
    path.write_bytes(data[:start] + bytes(50) + data[start + 50 :])
    with pytest.raises(pb.PhotonBayesError, match="plane 3 from"):
        np.asarray(pb.read(path))


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"hello", "not a TIFF"), (b"\xff\xd8\xff", "JPEG")]
)
def test_other_files_are_refused(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(pb.PhotonBayesError, match=cause):
        pb.read(path)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_zeiss_lsm(path, noise, compression):
    values = noise(4, 2, 3, 16, 24)
    header = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    fields = dict(
        zip([f"Dimension{axis}" for axis in ("Time", "Z", "Channels", "Y", "X")], values.shape, strict=True)
    )
    fields |= {"MagicNumber": 0x0400494C, "StructureSize": header.nbytes, "ScanType": 6}
    for key, value in (fields | {"VoxelSizeX": 2e-7, "VoxelSizeZ": 1e-6}).items():
        header[key] = value
    tags = [(34412, "B", header.nbytes, header.tobytes(), True)]
    with tifffile.TiffWriter(path) as file:
        for planes in values.reshape(8, 3, 16, 24):
            file.write(
                planes,
                photometric="rgb",
                planarconfig="separate",
                compression=compression,
                metadata=None,
                extratags=tags,
            )
            file.write(
                noise(3, 8, 8, dtype="uint8"),
                photometric="rgb",
                planarconfig="separate",
                subfiletype=1,
                metadata=None,
            )
    stack = pb.read(path)
    assert (stack.axes, stack.pixel_size, stack.z_step) == ("TZCYX", pytest.approx(0.2), pytest.approx(1))
    assert_array_equal(stack, values)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None}], ids=str)
def test_a_half_copied_file_is_refused(path, noise, options):
    tifffile.imwrite(path, noise(20, 32, 32), **options)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(pb.PhotonBayesError, match="Copy"):
        pb.read(path)


def test_a_copy_that_stopped_within_the_tags_of_a_page_is_refused(path, noise):
    tifffile.imwrite(path, noise(6, 32, 32), metadata=None)
    with tifffile.TiffFile(path) as file:
        stop = file.pages[3].tags["XResolution"].offset
    data = path.read_bytes()
    path.write_bytes(data[:stop].ljust(len(data), b"\0"))
    with pytest.raises(pb.PhotonBayesError, match="plane 4 and any after it"):
        pb.read(path)
