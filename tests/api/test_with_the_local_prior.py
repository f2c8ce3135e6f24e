import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import photonbayes as pb
from photonbayes.engine import tiling


@pytest.fixture(scope="module")
def movie():
    rng = np.random.default_rng(0)
    light = np.repeat([1, 1.2], 20)[:, None, None]
    return rng.poisson(rng.gamma(2, 2, (30, 135)).repeat(2, 0).repeat(2, 1) * light).astype(np.uint16)


@pytest.fixture(scope="module")
def fitted(movie):
    fitted = pb.fit(movie, axes="TYX", effort="fast")
    assert min(fitted.halo[0]) > 0
    return fitted


def test_maps_do_not_depend_on_blocks_or_threads(movie, fitted, monkeypatch):
    whole = fitted.infer(movie).compute()
    monkeypatch.setattr(tiling, "BLOCK_PIXELS", 2**15)
    with pb.use_threads(1):
        cut = fitted.infer(movie).compute()
    with pb.use_threads(5):
        assert_array_equal(fitted.infer(movie).mean, cut.mean)
    assert_allclose(cut.mean, whole.mean, rtol=1e-5)
    assert_allclose(cut.width(), whole.width(), rtol=1e-5)
    assert_allclose(fitted.infer(movie)[17, 31, 40].mean, whole.mean[17, 31, 40], rtol=1e-5)


def test_a_loaded_movie_model_is_the_same_and_serves_a_frame(movie, fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    assert_array_equal(pb.Model.load(tmp_path / "model.npz").infer(movie[0]).std, fitted.infer(movie[0]).std)


def test_a_causal_stream_equals_the_finished_movie(movie):
    causal = pb.fit(movie, axes="TYX", effort="fast", prior=pb.LocalPrior(causal=True))
    stream = causal.stream()
    assert_allclose([stream.update(frame).mean for frame in movie], causal.infer(movie).mean, rtol=1e-5)
