"""Stacks and their volumes, against NumPy's own indexing."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import photonbayes as pb
from photonbayes.io import Metadata, Stack, as_stack

VALUES = np.arange(4 * 3 * 5 * 6).reshape(4, 3, 5, 6)


@given(basic_indices(VALUES.shape))
def test_indexing_is_numpys(index):
    np.testing.assert_array_equal(as_stack(VALUES, "TCYX")[index], VALUES[index], strict=True)


def test_selections_compose_and_keep_their_metadata():
    stack = Stack.of(VALUES, "TCYX", Metadata(0.1, None, None, 2.0, ("a", "b", "c")))
    part = stack.select(T=slice(0, None, 2), C=[2, 0]).select(X=slice(1, 4))
    np.testing.assert_array_equal(part, VALUES[::2][:, [2, 0], :, 1:4])
    assert (part.frame_interval, part.channel_names, part.pixel_size) == (4.0, ("c", "a"), 0.1)
    assert stack.select(T=[0, 1, 3]).frame_interval is None
    assert stack.select(C=1).axes == "TYX"


def test_frames_of_an_unnamed_axis_can_be_selected():
    assert as_stack(VALUES[:, 0]).select(T=slice(1, 3), C=[0]).shape == (2, 5, 6)


@pytest.mark.parametrize("part", [{"T": slice(9, 12)}, {"C": [3]}, {"Z": 1}])
def test_empty_selections_are_refused(part):
    with pytest.raises(pb.PhotonBayesError, match="has nothing at"):
        as_stack(VALUES, "TCYX").select(**part)


@given(st.permutations("PTZCYX"))
def test_volumes_of_any_axis_order(order):
    standard = np.arange(2 * 3 * 4 * 2 * 5 * 6).reshape(2, 3, 4, 2, 5, 6)
    array = standard.transpose(["PTZCYX".index(letter) for letter in order])
    result = np.zeros_like(array)
    for volume in pickle.loads(pickle.dumps(as_stack(array, "".join(order).lower()).volumes())):
        assert volume.shape == (3, 4, 5, 6)
        for frames in (slice(0, 1), slice(1, 3)):
            region = (frames, slice(0, 4), slice(0, 5), slice(0, 6))
            np.testing.assert_array_equal(
                volume[region], standard[*volume.position, frames, :, volume.channel]
            )
            result[volume.index(region)] = volume.restore(volume[region])
    np.testing.assert_array_equal(result, array)


@pytest.mark.parametrize(
    ("axes", "count", "shape"),
    [
        ("QCYX", 3, (4, 1, 5, 6)),
        ("QTYX", 1, (3, 4, 5, 6)),
        ("QQYX", 1, (4, 3, 5, 6)),
        ("PZYX", 4, (1, 3, 5, 6)),
        ("CHYX", 4, (3, 1, 5, 6)),
        ("THYX", 1, (4, 3, 5, 6)),
        ("HQYX", 1, (3, 4, 5, 6)),
    ],
)
def test_unnamed_axes_take_the_free_places(axes, count, shape):
    volumes = as_stack(VALUES, axes).volumes()
    assert (len(volumes), volumes[0].shape) == (count, shape)


@pytest.mark.parametrize(
    ("data", "axes", "cause"),
    [
        (np.ones((3, 3), complex), None, "complex"),
        (np.ones((0, 3)), None, "empty"),
        (np.array([["a"]]), None, "numbers"),
        ([[1, 2], [3]], None, "numbers"),
        (None, None, "numbers"),
        (np.ones(3), None, "two axes"),
        (VALUES, None, "Name the axes"),
        (VALUES, "TYX", "names 3 axes"),
        (VALUES, "TTYX", "more than once"),
        (VALUES, "TZCX", "Y and X"),
        (VALUES, "ABYX", "letters"),
    ],
)
def test_bad_arrays_are_refused(data, axes, cause):
    with pytest.raises(pb.PhotonBayesError, match=cause):
        as_stack(data, axes)


def test_masked_values_become_nan():
    np.testing.assert_array_equal(as_stack(np.ma.masked_equal([[1, 2], [3, 4]], 3)), [[1, 2], [np.nan, 4]])


def test_xarray_gives_axes_and_steps():
    xarray = pytest.importorskip("xarray")
    coordinates = {
        "time": np.arange(4) * np.timedelta64(50, "ms"),
        "channel": ["a", "b", "c"],
        "x": ("x", np.arange(6) * 200, {"units": "nm"}),
    }
    stack = as_stack(xarray.DataArray(VALUES, coordinates, ("time", "channel", "y", "x")))
    assert (stack.axes, stack.channel_names) == ("TCYX", ("a", "b", "c"))
    assert (stack.pixel_size, stack.frame_interval) == pytest.approx((0.2, 0.05))
    np.testing.assert_array_equal(stack[1:3, 2], VALUES[1:3, 2])
    assert as_stack(xarray.DataArray(VALUES[0])).axes == "QYX"


def test_dask_computes_only_what_is_asked_for():
    array, seen = pytest.importorskip("dask.array"), []

    def spy(block):
        seen.append(block.shape)
        return block

    stack = as_stack(array.from_array(VALUES, (1, 3, 5, 6)).map_blocks(spy, meta=VALUES[:0]), "TCYX")
    assert not seen
    np.testing.assert_array_equal(stack[2], VALUES[2])
    assert len(seen) == 1


def test_zarr_gives_axes():
    zarr = pytest.importorskip("zarr")
    stack = as_stack(zarr.create_array({}, data=VALUES, dimension_names=list("zcyx")))
    assert stack.axes == "ZCYX"
    np.testing.assert_array_equal(stack[::-1], VALUES[::-1])


def test_the_bins_of_a_decay_are_denoised_together():
    rate = np.exp(-np.arange(12) / 6)[:, None, None] * np.full((24, 24), 4.0)
    counts = np.random.default_rng(0).poisson(rate)
    posterior = pb.infer(counts, axes="HYX", effort="fast")
    assert posterior.axes == "HYX"
    assert np.mean((posterior.mean - rate) ** 2) < np.mean((counts - rate) ** 2) / 10
