"""Files that earlier releases wrote keep their meaning. Never remake these: add the files of a new format."""

from pathlib import Path

import numpy as np
import pytest

import photonbayes as pb

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("prior", ["local", "patch"])
def test_a_model_of_format_1_gives_the_maps_that_it_gave(prior):
    with np.load(STORED / "maps_v1.npz") as then:
        posterior = pb.Model.load(STORED / f"{prior}_v1.npz").infer(then["image"])
        np.testing.assert_allclose([posterior.mean, posterior.std], then[prior], rtol=1e-3)


def test_a_camera_of_format_1_opens_whole():
    camera = pb.Camera.load(STORED / "camera_v1.npz")
    assert (camera.gain, camera.offset, camera.read_noise, camera.saturation) == (2.5, 100, 0.8, 4095)
