import tracemalloc

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import photonbayes as pb
from photonbayes.engine import cache, tiling, writing
from photonbayes.io import Stack

COUNTS = pb.Camera()


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("limit", [2**27, 9000, 100])
def test_file_to_file_equals_memory(box_prior, counts, small_blocks, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(cache, "PLANE_BYTES", limit)
    monkeypatch.setattr(writing, "_BAND_PIXELS", 3000)
    image = counts(12, 2, 70, 50)
    tifffile.imwrite(tmp_path / "a.tif", image, imagej=True, metadata={"axes": "TCYX"}, compression="zlib")
    posterior = pb.infer(pb.read(tmp_path / "a.tif"), prior=box_prior(), camera=COUNTS)
    with pb.use_threads(3):
        paths = posterior.write(tmp_path / "out", level=0.5, threshold=4)
    memory = posterior.model.infer(image)
    expected = {"mean": memory.mean, "median": memory.median, "mode": memory.mode, "width": memory.width(0.5)}
    expected["probability"] = memory.probability_above(4)
    assert paths == {name: tmp_path / "out" / name / f"a_{name}.tif" for name in expected}
    for name, values in expected.items():
        assert_array_equal(tifffile.imread(paths[name]), values)


def test_overlapping_blocks_read_each_plane_once(box_prior, counts, small_blocks, tmp_path):
    class Planes:
        image, pixels = counts(30, 60, 60), []
        shape, dtype = image.shape, image.dtype

        def __getitem__(self, region):
            self.pixels.append(self.image[region].size)
            return self.image[region]

    fitted = pb.fit(Planes.image, prior=box_prior(), camera=COUNTS)
    posterior = fitted.infer(Stack.of(Planes(), "TYX", format="TIFF"))
    Planes.pixels.clear()  # The model was tried on a sample.
    posterior.write(tmp_path)
    assert sum(Planes.pixels) == Planes.image.size


def test_memory_does_not_grow_with_the_movie(counts, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "BLOCK_PIXELS", 2**17)
    frame = counts(128, 128)
    fitted, peaks = pb.fit(frame, prior=pb.PatchPrior(size=4)), []
    for frames in (8, 32, 512):
        tracemalloc.start()
        with pb.use_threads(1):
            fitted.infer(np.broadcast_to(frame, (frames, 128, 128))).write(
                tmp_path / str(frames), maps="mean"
            )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_part_is_written_with_the_context_of_the_whole(box_prior, counts, small_blocks, tmp_path):
    posterior = pb.infer(counts(12, 40, 40), prior=box_prior(), camera=COUNTS)
    path = posterior[3:11:2, 5:35].write(tmp_path, maps="std")["std"]
    assert_array_equal(tifffile.imread(path), posterior.std[3:11:2, 5:35])
    with pytest.raises(pb.PhotonBayesError, match="images"):
        posterior[:, 0].write(tmp_path)


@pytest.mark.filterwarnings("error")
def test_integer_maps_keep_fractions(counts, tmp_path):
    posterior = pb.infer(counts(30, 30) // 6, prior=pb.PatchPrior(size=1), camera=COUNTS)
    paths = posterior.write(tmp_path, maps=["mean", "upper"], dtype="uint16", compression="zlib")
    assert tifffile.imread(paths["mean"]).dtype == np.uint16
    assert_allclose(pb.read(paths["mean"]), posterior.mean, atol=1e-3)
    assert_allclose(pb.read(paths["upper"]), posterior.interval()[1], atol=1e-3)


def test_a_scale_too_coarse_for_single_photons_is_announced(counts, tmp_path):
    with pytest.warns(UserWarning, match="fainter detail"):
        pb.infer(counts(9, 9) * 99, prior=pb.PatchPrior(), camera=COUNTS).write(tmp_path, dtype="uint8")


def test_nothing_is_replaced_unasked_and_inputs_never(counts, tmp_path):
    source = tmp_path / "mean" / "a_mean.tif"
    source.parent.mkdir()
    tifffile.imwrite(source, counts(9, 9))
    posterior = pb.infer(source, prior=pb.PatchPrior())
    with pytest.raises(pb.PhotonBayesError, match="input"):
        posterior.write(tmp_path, name="a", overwrite=True)
    posterior.write(tmp_path)
    with pytest.raises(pb.PhotonBayesError, match="overwrite"):
        posterior.write(tmp_path)
    posterior.write(tmp_path, overwrite=True)
    assert_array_equal(tifffile.imread(source), counts(9, 9))


def test_a_cancelled_or_oversized_write_leaves_nothing(box_prior, counts, small_blocks, tmp_path):
    def cancel(share):
        if share > 0.3:
            raise KeyboardInterrupt

    posterior = pb.infer(counts(30, 40, 40), prior=box_prior(), camera=COUNTS)
    with pytest.raises(KeyboardInterrupt):
        posterior.write(tmp_path, progress=cancel)
    with pytest.raises(pb.PhotonBayesError, match="disk"):
        posterior.model.infer(np.broadcast_to(counts(40, 40), (10**12, 40, 40))).write(tmp_path)
    assert not files(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"maps": "average"}, {"maps": []}, {"maps": "probability"}, {"level": 2}, {"format": "png"}]
    + [{"dtype": "int3"}, {"compression": "rar"}],
)
def test_bad_options_are_refused(counts, tmp_path, options):
    with pytest.raises(pb.PhotonBayesError):
        pb.infer(counts(9, 9), prior=pb.PatchPrior()).write(tmp_path, **options)
    assert not files(tmp_path)


def test_ome_zarr_equals_memory(box_prior, counts, small_blocks, tmp_path):
    zarr = pytest.importorskip("zarr")
    pytest.importorskip("ome_zarr_models")
    posterior = pb.infer(counts(5, 2, 40, 50), axes="TCYX", prior=box_prior(), camera=COUNTS)
    path = posterior.write(tmp_path, maps="median", format="zarr")["median"]
    assert_array_equal(zarr.open_group(path)["0"][:], posterior.median)
