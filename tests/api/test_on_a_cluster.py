import os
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

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
LOCAL["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOCAL) as workers,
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
def test_a_worker_may_die_midway(client, movie, tmp_path, caplog, form):
    caplog.set_level("CRITICAL", "distributed.scheduler")  # pytest raises on its log line for lost results.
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


@pytest.mark.parametrize("hidden", ["movie.ome.zarr", "out"])
def test_workers_that_cannot_see_a_store_stop_the_run(client, movie, tmp_path, monkeypatch, hidden):
    pytest.importorskip("ome_zarr_models")
    zarr = pytest.importorskip("zarr")
    zarr.save_array(tmp_path / "movie.ome.zarr", tifffile.imread(movie))
    send = cluster.Cluster.map

    def blind(*arguments):
        (tmp_path / hidden).rename(tmp_path / "elsewhere")
        try:
            yield from send(*arguments)
        finally:
            (tmp_path / "elsewhere").rename(tmp_path / hidden)  # This fails if a worker wrote into the void.

    monkeypatch.setattr(cluster.Cluster, "map", blind)
    posterior = pb.infer(tmp_path / "movie.ome.zarr", prior=pb.PatchPrior(size=4))
    with pytest.raises(pb.PhotonBayesError, match=f"does not see .*{hidden}"):
        posterior.write(tmp_path / "out", format="zarr", scheduler=client)
    assert not list(tmp_path.glob("out/*/*"))


def test_workers_that_see_other_values_stop_the_run(client, counts, tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    for folder, image in (("here", counts(3, 20, 20)), ("there", np.zeros((3, 20, 20), "u2"))):
        zarr.save_array(tmp_path / folder / "movie.zarr", image)
    client.run(os.chdir, tmp_path / "there")
    monkeypatch.chdir(tmp_path / "here")
    posterior = pb.infer(zarr.open_array("movie.zarr"), prior=pb.PatchPrior(size=4))
    with pytest.raises(pb.PhotonBayesError, match="does not see the input"):
        posterior.write(tmp_path, scheduler=client)


def test_a_scheduler_that_goes_away_is_named(movie, tmp_path):
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOCAL) as workers:

        def close(share):
            if share > 0.2:
                workers.close()

        posterior = pb.infer(movie, prior=pb.PatchPrior(size=4))
        with pytest.raises(pb.PhotonBayesError, match="scheduler is gone"):
            posterior.write(tmp_path / "out", scheduler=workers.scheduler_address, progress=close)
