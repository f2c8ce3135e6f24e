"""Every stage declares its halo: a part, computed by itself, is what the whole gives there."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import photonbayes as pb
from photonbayes.blocks import Block
from photonbayes.detector import Detector
from photonbayes.detector.dispersion import Dispersion
from photonbayes.detector.fill import Fill
from photonbayes.detector.patterns import Pattern
from photonbayes.detector.whitening import Whitening
from photonbayes.model.channel import ChannelModel
from photonbayes.model.template import Template
from photonbayes.priors.local.blend import Blend

PLANES = (0, 2, 2)
CAMERA = Detector(pb.Camera(2, 10, saturation=40), "estimated", 0.1)


def shared(rows, columns):
    return Whitening(np.array([[0, columns], [rows, 0]]))


DETECTORS = {
    "counts": Detector(),
    "saturated": CAMERA,
    "fill": replace(CAMERA, fills=(Fill(0, rim=2, stray=True), Fill(12))),
    "repeats": replace(CAMERA, repeats=True),
    "lag": replace(CAMERA, lag=2),
    "ripple": replace(CAMERA, patterns=(Pattern("ripple", 0.5, (0, 0, 0), (0.04, 0.11)),)),
    "lines": replace(CAMERA, patterns=(Pattern("rows", 0.5, PLANES), Pattern("columns", 0.5, PLANES))),
    "scan": replace(CAMERA, whitening=shared(0, 0.8)),
    "demosaiced": replace(CAMERA, whitening=shared(1.7, 1.7)),
    "enlarged": replace(CAMERA, whitening=shared(4, 4)),
    "bins": replace(CAMERA, bins=3),
    "dispersion": replace(CAMERA, dispersion=Dispersion([0, 9], [0.7, 1.5], True, PLANES)),
}


@pytest.fixture(scope="module")
def movie():
    rng = np.random.default_rng(0)
    rate = rng.gamma(2, 2, (30, 35)).repeat(10, 0).repeat(10, 1) * np.linspace(1, 1.5, 7)[:, None, None, None]
    movie = np.minimum(10 + 2 * rng.poisson(rate), 40).astype(np.float32)
    movie[:, :, 100:140, 120:135] = movie[2, 0, 130, 250] = 0
    movie[:, :, 250:260, 250:262] = np.nan
    movie[4] = movie[3]
    return movie


@pytest.fixture(scope="module")
def priors(movie):
    blocks = [CAMERA.counts(Block.read(movie[:, :, :64, :64]))]
    local = pb.LocalPrior().unfitted(blocks, "fast")
    short = pb.LocalPrior().unfitted([replace(blocks[0], exposure=np.ones_like(blocks[0].values))], "fast")
    frame = pb.LocalPrior().unfitted([CAMERA.counts(Block.read(movie[:1]))], "fast")
    return {
        "template": {"prior": short, "template": Template(frame, 0.5)},
        "coarse": {"prior": frame, "coarse": 3},
        "local": {"prior": replace(local, blend=Blend(0.5, 8, 1.5, (0, 27, 27), 1.0))},
        "patch": {"prior": pb.PatchPrior(64).fit([CAMERA.counts(Block.read(movie))], "fast", lambda _: None)},
    }


def test_the_strides_are_those_meant():
    assert [DETECTORS[name].whitening.stride for name in ("scan", "demosaiced", "enlarged")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "prior"), [*product(DETECTORS, ["local", "patch", "template"]), ("fill", "coarse")]
)
def test_a_slice_equals_the_whole(movie, priors, name, prior):
    model = ChannelModel(DETECTORS[name], **priors[prior])
    whole = model.answer(movie, Block.read(movie).core, None, "posterior")
    for region in (np.s_[4:5, 0:1, 131:150, 129:140], np.s_[6:7, 0:1, 257:300, 0:9]):
        part = model.answer(movie, region, None, "posterior")
        np.testing.assert_allclose(part.rates.mean, whole.rates.mean[region], 1e-4)
        np.testing.assert_allclose(part.rates.std, whole.rates.std[region], 1e-4)
        if part.kept is not None:
            np.testing.assert_array_equal(part.kept, whole.kept[region])
