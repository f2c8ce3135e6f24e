"""CZI, LIF, ND2, Olympus, SDT and PTU files, against the values that went into them."""

import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.io import discover

from .writers import save_czi, save_lif, save_nd2, save_oib, save_oif, save_sdt

X, Y, Z, T = (1, 2e-7, "m"), (2, 2e-7, "m"), (3, 5e-7, "m"), (4, 0.5, "s")


def assert_holds(stack, axes, values):
    """Whole, and in a window, after a trip to another process."""
    stack = pickle.loads(pickle.dumps(stack))
    assert stack.axes == axes
    assert_array_equal(np.asarray(stack), values, strict=True)
    assert_array_equal(stack[-1, ..., 1:-1], values[-1, ..., 1:-1])
    assert_array_equal(stack[..., 2:, 3:], values[..., 2:, 3:])


@pytest.mark.parametrize(
    ("suffix", "package"),
    {
        "nd2": "nd2",
        "lif": "liffile",
        "oib": "oiffile",
        "sdt": "sdtfile",
        "ptu": "ptufile",
        "nwb": "h5py",
        "dv": "bioio-dv",
    }.items(),
)
def test_a_missing_reader_names_its_install_command(tmp_path, monkeypatch, suffix, package):
    monkeypatch.setitem(sys.modules, package.replace("-", "_"), None)
    (tmp_path / f"a.{suffix}").write_bytes(b"data")
    with pytest.raises(pb.PhotonBayesError, match=f"pip install {package}"):
        pb.read(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("packing", [None, "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"])
@pytest.mark.parametrize("samples", [1, 3])
def test_czi_as_zeiss_writes_it(tmp_path, noise, packing, samples):
    czi, values = pytest.importorskip("pylibCZIrw.czi"), noise(3, 2, 16, 24, samples) * 300
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=packing) as file:
        for t, c in np.ndindex(3, 2):
            file.write(values[t, c], plane={"T": t, "C": c, "Z": 0})
        file.write_metadata(channel_names={0: "a", 1: "b"}, scale_x=2e-7, scale_y=2e-7)
    stack = pb.read(tmp_path / "a.czi")
    assert stack.pixel_size == pytest.approx(0.2)
    assert stack.channel_names[:2] == (("a", "b") if samples == 1 else ("a red", "a green"))
    assert_holds(stack, "TCYX", np.moveaxis(values[..., ::-1], -1, 2).reshape(3, -1, 16, 24))


@pytest.mark.parametrize("key", "HIRVSQ")
def test_czi_axes_that_we_lack_are_kept_apart(tmp_path, noise, key):
    values = noise(3, 4, 6, 8)
    subblocks = [({"T": t, key: p}, values[p, t]) for t, p in np.ndindex(4, 3)]
    save_czi(tmp_path / "a.czi", subblocks, stamps=[7, 7.5, 8, 12])
    stack = pb.read(tmp_path / "a.czi")
    assert_holds(stack, "PTYX", values)
    assert (stack.times, stack.frame_interval) == ((0, 0.5, 1, 5), 0.5)


@pytest.mark.parametrize("numbered", [False, True])
def test_czi_tiles_are_joined_unless_they_overlap(tmp_path, noise, numbered):
    values = noise(2, 12, 13)
    for name, step in {"abutting": 8, "overlapping": 5}.items():
        tiles = {(y, x): values[:, y : y + 6, x : x + 8] for y in (0, 6) for x in (0, step)}
        subblocks = [
            ({"T": t, "Y": y - 3, "X": x} | ({"M": m} if numbered else {}), tile[t])
            for m, ((y, x), tile) in enumerate(tiles.items())
            for t in range(2)
        ]
        save_czi(tmp_path / f"{name}.czi", [*subblocks, ({"T": 0, "zoom": 2}, values[0, ::2, ::2])])
    assert_holds(pb.read(tmp_path / "abutting.czi"), "TYX", values)
    assert_holds(pb.read(tmp_path / "overlapping.czi"), "PTYX", np.stack(list(tiles.values())))


def test_a_czi_subblock_of_many_frames(tmp_path, noise):
    values = noise(6, 4, 8)
    save_czi(tmp_path / "a.czi", [({"T": 0}, values[:4]), ({"T": 4}, values[4:])])
    assert_holds(pb.read(tmp_path / "a.czi"), "TYX", values)


def test_czi_planes_that_are_missing(tmp_path, noise):
    values, path = noise(3, 4, 6, 8), tmp_path / "a.czi"
    subblocks = [({"T": t, "Z": z}, values[t, z]) for t, z in np.ndindex(3, 4)]
    save_czi(path, subblocks[:-1])
    with pytest.warns(UserWarning, match="frame 3, whose 3 plane"):
        assert_holds(pb.read(path), "TZYX", values[:2])
    save_czi(path, subblocks[:5] + subblocks[6:])
    with pytest.raises(pb.PhotonBayesError, match=r"Z=1, T=1"):
        pb.read(path)


def test_lif_axes_and_stamps(tmp_path, noise):
    pytest.importorskip("liffile")
    values, stamps = noise(2, 3, 5, 2, 6, 8), np.add.outer([0, 1, 4, 10, 11, 14], np.arange(10) / 100)
    save_lif(tmp_path / "a.lif", [(values, [(10, 1, ""), T, (5, 1e-8, "m"), "C", Y, X], stamps.ravel())])
    stack = pb.read(tmp_path / "a.lif")
    assert_holds(stack, "PTCHYX", values.swapaxes(2, 3))
    assert (stack.times, stack.select(P=1).times) == ((0, 1, 4), (10, 11, 14))
    assert stack.pixel_size == pytest.approx(0.2)


def test_lif_series_keep_their_own_plane_and_steps(tmp_path, noise):
    pytest.importorskip("liffile")
    values = noise(4, 3, 6, 8)
    layouts = [T, Y, X], [(4, 0.01, "s"), Y, X], [Y, Z, X], ["C", T, X]
    save_lif(tmp_path / "a.lif", [(own, dims, ()) for own, dims in zip(values, layouts, strict=True)])
    slow, fast, upright, lines = stacks = [job.open() for job in discover([tmp_path]).jobs]
    for stack, axes, own in zip(stacks, ("TYX", "TYX", "ZYX", "CYX"), values, strict=True):
        assert_holds(stack, axes, own)
    assert (slow.frame_interval, fast.frame_interval, lines.frame_interval, slow.times) == (
        0.5,
        0.01,
        None,
        None,
    )
    assert (upright.z_step, upright.metadata.step("Y")) == pytest.approx((0.2, 0.5))


@pytest.fixture
def loops():
    pytest.importorskip("nd2")
    time = {"uiCount": 4, "dStart": 0.0, "dPeriod": 1.0, "dDuration": 0.0}
    return [(1, time), (4, {"uiCount": 3, "dZStep": 0.4, "dZHigh": 0.8})]


def test_nd2_stamps_beat_the_period(tmp_path, noise, loops):
    values = noise(4, 3, 6, 8, 2)
    save_nd2(tmp_path / "a.nd2", values.reshape(12, 6, 8, 2), loops, 0.3, 5 + np.arange(12) / 10)
    stack = pb.read(tmp_path / "a.nd2")
    assert_holds(stack, "TZCYX", np.moveaxis(values, -1, 2))
    assert (stack.pixel_size, stack.z_step, stack.frame_interval) == (0.3, 0.4, 0.3)
    assert (stack.times, stack.channel_names) == ((0, 0.3, 0.6, 0.9), ("dye 0", "dye 1"))


def test_an_uncalibrated_nd2_that_was_stopped(tmp_path, noise, loops):
    frames = noise(7, 6, 8, 1)
    save_nd2(tmp_path / "a.nd2", frames, loops)
    with pytest.warns(UserWarning, match="frame 3, whose 1 plane"):
        stack = pb.read(tmp_path / "a.nd2")
    assert_holds(stack, "TZYX", frames[:6].reshape(2, 3, 6, 8))
    assert (stack.pixel_size, stack.frame_interval, stack.times) == (None, 0.001, None)


@pytest.mark.parametrize(("save", "name"), [(save_oif, "a.oif"), (save_oib, "a.oib")])
@pytest.mark.parametrize(("keys", "axes"), [("TZC", "TZCYX"), ("TCL", "TCHYX")])
def test_olympus(tmp_path, noise, save, name, keys, axes):
    pytest.importorskip("oiffile")
    values = noise(3, 2, 2, 6, 8)
    (folder := tmp_path / "día [1]").mkdir()
    save(folder / name, values, keys, [0, 2, 5])
    (job,) = discover([tmp_path]).jobs
    stack = job.open()
    assert_holds(stack, axes, values)
    assert (stack.name, stack.pixel_size, stack.z_step, stack.times) == (
        "a",
        0.25,
        0.5 if "Z" in keys else None,
        (0, 2, 5),
    )


def test_an_oif_stack_that_was_stopped(tmp_path, noise):
    pytest.importorskip("oiffile")
    save_oif(tmp_path / "a.oif", values := noise(1, 3, 6, 8), "TZ", [0])
    (tmp_path / "a.oif.files/s_Z003T001.tif").unlink()
    assert_holds(pb.read(tmp_path), "ZYX", values[0, :2])
    assert "2 of the 3 slices" in pb.read(tmp_path).notes[0]


def test_an_oif_that_lacks_a_plane(tmp_path, noise):
    pytest.importorskip("oiffile")
    save_oif(tmp_path / "a.oif", noise(3, 2, 6, 8), "TZ", range(3))
    (tmp_path / "a.oif.files/s_Z002T001.tif").unlink()
    with pytest.raises(pb.PhotonBayesError, match="T=0, Z=1"):
        pb.read(tmp_path)


@pytest.mark.parametrize("zipped", [False, True])
def test_sdt(tmp_path, noise, zipped):
    pytest.importorskip("sdtfile")
    values, path = noise(2, 6, 8, 16), tmp_path / "a.sdt"
    save_sdt(path, values, zipped)
    assert_holds(pb.read(path), "CHYX", np.moveaxis(values, -1, 1))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(pb.PhotonBayesError, match="cut off"):
        pb.read(path)


def test_ptu(tmp_path, noise):
    ptufile, values, path = pytest.importorskip("ptufile"), noise(3, 6, 8, 2, 16) % 3, tmp_path / "a.ptu"
    ptufile.imwrite(path, values, 12.5e-9, 25e-12, 1e-5, pixel_resolution=0.4)
    stack = pb.read(path)
    assert_holds(stack, "TCHYX", values.transpose(0, 3, 4, 1, 2))
    assert (stack.pixel_size, stack.frame_interval) == pytest.approx((0.4, 6 * 8 * 1e-5), rel=1e-3)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(pb.PhotonBayesError, match="cut off"):
        pb.read(path)
