import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import photonbayes as pb

COUNTS = pb.Camera()


@pytest.mark.parametrize("shape", [(13, 2, 41, 35), (1, 2, 2, 900)])
def test_dask_maps_are_lazy_and_share_one_pass(box_prior, counts, small_blocks, shape):
    da = pytest.importorskip("dask.array")
    image, prior = counts(*shape), box_prior(((3, 0), (0, 0), (3, 3), (2, 2)))
    mask = np.random.default_rng(0).random(shape[2:]) < 0.1
    posterior = pb.infer(
        da.from_array(image, (4, 1, 7, 99)), axes="TCYX", prior=prior, camera=COUNTS, mask=mask
    )
    maps = [posterior.mean, posterior.median, posterior.mode, posterior.width(), posterior.detect(5)]
    assert all(isinstance(values, da.Array) for values in maps) and not prior.cores
    results = da.compute(*maps)
    assert sum(prior.cores) == image.size
    memory = posterior.model.infer(image, mask=mask)
    expected = [memory.mean, memory.median, memory.mode, memory.width(), memory.detect(5)]
    for ours, theirs in zip(results, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)
    assert_array_equal(posterior[0, ::-1, 1:, [5, 2]].std.compute(), memory.std[0, ::-1, 1:][..., [5, 2]])


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray_keeps_its_coordinates(box_prior, counts, chunked):
    xr = pytest.importorskip("xarray")
    pytest.importorskip("dask.array")
    image = counts(2, 12, 14, 5)
    coords = {"channel": ["red", "green"], "time": np.arange(5) * 0.5, "well": "B02"}
    labelled = xr.DataArray(image.copy(), coords, ("channel", "y", "x", "time"))
    posterior = pb.infer(labelled.chunk() if chunked else labelled, prior=box_prior(), camera=COUNTS)
    labelled[:] = 0
    expected = labelled.copy(data=posterior.model.infer(image, axes="CYXT").mean)
    assert (posterior.mean.chunks is not None) == chunked
    xr.testing.assert_equal(posterior.mean, expected)
    xr.testing.assert_equal(posterior[1, :, 3:9, ::-2].mean, expected[1, :, 3:9, ::-2])


def test_zarr_arrays_are_read_lazily(box_prior, counts, small_blocks):
    zarr = pytest.importorskip("zarr")
    image = counts(6, 30, 30)
    posterior = pb.infer(zarr.array(image, chunks=(4, 16, 16)), prior=box_prior(), camera=COUNTS)
    assert_array_equal(posterior.mean, posterior.model.infer(image).mean)


def test_plain_arrays_load_no_optional_library():
    script = (
        "import sys, numpy, photonbayes as pb; pb.infer(numpy.ones((9, 9)), prior=pb.PatchPrior()).width();"
        "print(*{'dask', 'distributed', 'xarray', 'zarr', 'matplotlib', 'skimage'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
