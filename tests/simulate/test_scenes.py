import numpy as np
import pytest
from scipy import ndimage, stats

from photonbayes import PhotonBayesError
from photonbayes.simulate import expose, scaled, scene
from photonbayes.simulate.frames import roughened
from photonbayes.simulate.stacks import STACKS, eventful
from photonbayes.simulate.structures import STRUCTURES, smooth_field, splat

FRAMES = [((70, 90), kind) for kind in ("mixed", *STRUCTURES)]
MOVIES = [((5, 40, 70), kind) for kind in ("mixed", "cells", *STACKS)]
SLIVERS = [(shape, "mixed") for shape in [(1, 1), (1, 300), (3, 2), (1, 1, 1), (1, 9, 9), (2, 130, 1)]]


@pytest.mark.parametrize(("shape", "kind"), FRAMES + MOVIES + SLIVERS)
def test_a_scene_is_positive_and_has_the_mean_that_was_asked_for(shape, kind):
    for seed in range(6):
        rate = scene(shape, kind=kind, photons=3.5, seed=seed)
        assert (rate.shape, rate.dtype) == (shape, np.float32)
        assert rate.min() > 0
        assert rate.mean(dtype=float) == pytest.approx(3.5, rel=1e-5)


@pytest.mark.parametrize(("shape", "kind"), FRAMES + MOVIES)
def test_the_seed_alone_decides(shape, kind):
    first, other, again = (scene(shape, kind=kind, seed=seed) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_brightness_only_scales_a_scene():
    np.testing.assert_allclose(scene((40, 40), photons=50), 500 * scene((40, 40), photons=0.1), rtol=1e-6)
    assert not scene((8, 8), photons=0).any()


@pytest.mark.parametrize("kind", STRUCTURES)
def test_a_scene_is_structure_and_not_noise(kind):
    rate = scene((96, 96), kind=kind, seed=3)
    assert np.corrcoef(rate[:, 1:].ravel(), rate[:, :-1].ravel())[0, 1] > 0.5


@pytest.mark.parametrize("kind", ["cells", *STACKS])
def test_only_still_specimens_keep_still(kind):
    stack = scene((12, 64, 64), kind=kind, seed=2)
    assert np.array_equal(stack[0], stack[-1]) == (kind in ("still", "cells"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"shape": (8,)}, "shape"),
        ({"shape": 8}, "shape"),
        ({"shape": (0, 8)}, "shape"),
        ({"shape": (8.5, 8)}, "shape"),
        ({"shape": (2, 2, 8, 8)}, "shape"),
        ({"shape": (10**5, 10**5)}, "too large"),
        ({"kind": "dragons"}, "kind"),
        ({"kind": "calcium"}, "kind"),
        ({"photons": -1}, "photons"),
        ({"photons": np.nan}, "photons"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(PhotonBayesError, match=named):
        scene(**{"shape": (8, 8)} | arguments)


def test_scaling_keeps_ratios_and_does_not_overflow():
    assert scaled(np.array([[0, 85, 255, 170]], np.uint8), 3).tolist() == [[0, 2, 6, 4]]


@pytest.mark.parametrize("image", [[[0, 0]], [[1, -1]], [[1, np.nan]], [[1, np.inf]], [[1j]], [], [["a"]]])
def test_what_cannot_be_a_rate_is_refused(image):
    with pytest.raises(PhotonBayesError):
        scaled(image, 1)


def test_exposures_are_poisson():
    counts = expose(np.full((300, 300), 0.8), 2.5, seed=4)
    found = np.bincount(np.minimum(counts, 8).ravel())
    expected = counts.size * np.append(stats.poisson.pmf(range(8), 2), stats.poisson.sf(7, 2))
    assert stats.chisquare(found, expected).pvalue > 0.01
    assert np.array_equal(counts, expose(np.full((300, 300), 2.0), seed=4))


def test_bright_exposures_do_not_wrap_around():
    assert expose(np.full((4, 4), 1e6)).mean() == pytest.approx(1e6, rel=1e-3)


@pytest.mark.parametrize("exposure", [-1, np.nan, 1e12])
def test_a_bad_exposure_is_refused(exposure):
    with pytest.raises(PhotonBayesError, match="exposure"):
        expose([[1.0]], exposure)


def test_a_smooth_field_is_blurred_noise_of_unit_variance():
    field = smooth_field(np.random.default_rng(0), (256, 256), 2)
    noise = np.random.default_rng(0).standard_normal((256, 256), np.float32)
    assert np.corrcoef(field.ravel(), ndimage.gaussian_filter(noise, 2, mode="wrap").ravel())[0, 1] > 0.9999
    assert field.std() == pytest.approx(1, abs=0.15)


def test_a_splat_keeps_weight_and_place():
    image = splat((9, 12), np.array([7.25 + 3.5j, -5 + 0j]), np.array([2.0, 9.0]))
    assert image.sum() == pytest.approx(2)
    assert ndimage.center_of_mass(image) == pytest.approx((3.5, 7.25))


@pytest.mark.parametrize("disturb", [roughened, eventful])
def test_disturbances_give_rates_and_leave_their_input(disturb):
    rate = scene((6, 64, 64), kind="still")
    before = rate.copy()
    for seed in range(20):
        result = disturb(np.random.default_rng(seed), rate)
        assert result.shape == rate.shape
        assert np.all((result > 0) & np.isfinite(result))
    assert np.array_equal(rate, before)
