import socket

import numpy as np
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.engine import cluster, tiling

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def movie(counts, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "BLOCK_PIXELS", 2**13)
    tifffile.imwrite(tmp_path / "movie.tif", counts(24, 130, 120), metadata={"axes": "TYX"})
    return tmp_path / "movie.tif"


@pytest.mark.parametrize("form", ["tiff", "zarr"])
def test_the_command_gives_the_maps_of_a_local_run(client, movie, tmp_path, form):
    if form == "zarr":
        pytest.importorskip("ome_zarr_models")
    command = ["denoise", str(movie), "--prior", "patch", "--maps", "mean,width", "--format", form, "-o"]
    assert main([*command, str(tmp_path / "here")]) == 0
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert main([*command, str(tmp_path / "there"), "--scheduler", client.scheduler.address]) == 0
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before + 20
    for name in ("mean", "width"):
        (here,), (there,) = ((tmp_path / place / name).iterdir() for place in ("here", "there"))
        assert_array_equal(np.asarray(pb.read(there)), np.asarray(pb.read(here)))


def test_dask_arrays_compute_on_workers(client, counts, small_blocks):
    import dask.array as da

    image = counts(3, 50, 50)
    posterior = pb.infer(da.from_array(image), prior=pb.PatchPrior(size=5))
    assert_array_equal(client.compute(posterior.median).result(), posterior.model.infer(image).median)


@pytest.mark.parametrize("form", ["tiff", "zarr"])
def test_a_worker_may_die_midway(client, movie, tmp_path, form):
    if form == "zarr":
        pytest.importorskip("ome_zarr_models")
    client.wait_for_workers(2)
    victims = [psutil.Process(next(iter(client.cluster.workers.values())).pid)]

    def kill(share):
        if share > 0.2 and victims:
            victims.pop().kill()

    posterior = pb.infer(movie, prior=pb.PatchPrior(size=4, shifts=2))
    paths = posterior.write(tmp_path, maps="median", format=form, scheduler=client, progress=kill)
    assert not victims
    assert_array_equal(np.asarray(pb.read(paths["median"])), posterior.median)


def test_an_absent_scheduler_is_named(counts, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(pb.PhotonBayesError, match=address):
            pb.infer(counts(9, 9), prior=pb.PatchPrior()).write(tmp_path, scheduler=address)
