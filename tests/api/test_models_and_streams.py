import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import photonbayes as pb
from photonbayes.model.channel import ChannelModel

PATCH = pb.PatchPrior(size=3)


def test_a_saved_model_gives_the_same_maps(counts, tmp_path):
    image = counts(4, 2, 16, 18) * 2.0 + 10
    cameras = [pb.Camera(gain=np.full((16, 18), 2.0), offset=10), None]
    model = pb.fit(image, axes="TCYX", prior=PATCH, camera=cameras, effort="fast")
    model.save(tmp_path / "model")
    loaded = pb.Model.load(tmp_path / "model")
    assert_array_equal(loaded.infer(image).width(), model.infer(image).width())
    assert json.dumps(loaded.summary()) == json.dumps(model.summary())
    with pytest.raises(pb.PhotonBayesError, match="16"):
        loaded.infer(image[..., :8, :8])


def test_other_files_are_refused_as_models(counts, tmp_path):
    pb.fit(counts(9, 9), prior=PATCH).save(tmp_path / "good")
    with np.load(tmp_path / "good") as archive:
        header = json.loads(archive["header"].item()) | {"version": 99}
    np.savez(tmp_path / "newer.npz", header=json.dumps(header))
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    (tmp_path / "cut").write_bytes((tmp_path / "good").read_bytes()[:300])
    pb.Camera().save(tmp_path / "camera")
    messages = {"newer.npz": "Update", "absent": "Cannot read"}
    for name in ("newer.npz", "pickled.npz", "cut", "camera", "absent"):
        with pytest.raises(pb.PhotonBayesError, match=messages.get(name, "not a model")):
            pb.Model.load(tmp_path / name)


def test_a_model_serves_other_shapes_but_not_other_channels(counts):
    movie = counts(4, 20, 30)
    of_frame, of_movie = pb.fit(movie[0, :12], prior=PATCH), pb.fit(movie, prior=PATCH)
    assert_array_equal(of_frame.infer(movie).mean[2], of_frame.infer(movie[2]).mean)
    assert_array_equal(of_movie.infer(movie).mean[2], of_movie.infer(movie[2]).mean)
    with pytest.raises(pb.PhotonBayesError, match="1 channel"):
        of_movie.infer(movie, axes="CYX")


@pytest.mark.parametrize(("axes", "shape"), [("TYX", (9, 14, 15)), ("TZCYX", (6, 3, 2, 8, 9))])
def test_a_stream_equals_the_finished_movie(box_prior, counts, axes, shape):
    movie, prior = counts(*shape), box_prior(((3, 0), (1, 1), (2, 2), (2, 2)))
    model = pb.fit(movie, axes=axes, prior=prior, camera=pb.Camera())
    stream, buffer, live = model.stream(), np.empty_like(movie[0]), []
    for frame in movie:
        buffer[...] = frame
        live.append(stream.update(buffer))
        with pytest.raises(pb.PhotonBayesError, match="shape"):
            stream.update(frame[..., 1:])
        with pytest.raises(pb.PhotonBayesError, match="infinite"):
            stream.update(np.full(frame.shape, np.inf))
    assert_allclose([posterior.mean for posterior in live], model.infer(movie).mean, rtol=1e-6)


def test_a_model_that_looks_ahead_cannot_stream(box_prior, counts):
    with pytest.raises(pb.PhotonBayesError, match="causal"):
        pb.fit(counts(9, 9, 9), prior=box_prior()).stream()


@pytest.mark.filterwarnings("error")
def test_only_new_data_is_told_that_a_model_does_not_suit_it(counts, monkeypatch):
    monkeypatch.setattr(ChannelModel, "suits", lambda self, parts: "it is far brighter")
    image = counts(20, 20)
    model = pb.infer(image, prior=PATCH).model
    model.infer(image)
    model.stream().update(image * 9)
    image *= 9
    with pytest.warns(pb.PhotonBayesWarning, match="does not suit.*far brighter") as caught:
        model.infer(image)
    assert caught[0].filename == __file__
