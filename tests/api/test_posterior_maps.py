import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import photonbayes as pb
from photonbayes.engine import tiling

COUNTS = pb.Camera()
PATCH = pb.PatchPrior(size=4)
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_maps_match_scipy_in_the_units_of_the_input(box_prior, counts, small_blocks):
    photons, prior = counts(7, 3, 40, 37), box_prior()
    camera = pb.Camera(gain=2.5, offset=100)
    posterior = pb.infer(100 + 2.5 * photons, axes="TZYX", prior=prior, camera=camera)
    alpha, beta = prior.expected(photons)
    truth = stats.gamma(alpha, loc=100, scale=2.5 / beta)
    lower, upper = truth.interval(0.8)
    pairs = [
        (posterior.mean, truth.mean()),
        (posterior.median, truth.median()),
        (posterior.mode, 100 + 2.5 * (alpha - 1) / beta),
        (posterior.std, truth.std()),
        (posterior.width(0.8), upper - lower),
        (posterior.interval(0.8), (lower, upper)),
        (posterior.quantile(0.3), truth.ppf(0.3)),
        (posterior.estimate("absolute"), truth.median()),
        (posterior.scale * posterior.rate.mean + posterior.shift, truth.mean()),
        (posterior.prior.alpha, alpha - photons),
    ]
    for ours, theirs in pairs:
        assert np.asarray(ours).dtype == np.float32
        assert_allclose(ours, theirs, rtol=1e-4)
    assert_allclose(posterior.probability_above(112), truth.sf(112), atol=1e-4)
    centre = posterior.estimate("window", half_width=0.3).astype(float)
    assert_allclose(truth.pdf(centre - 0.3), truth.pdf(centre + 0.3), rtol=1e-2)
    in_photons = posterior.model.infer(100 + 2.5 * photons, units="photons")
    assert_allclose(in_photons.mean, alpha / beta, rtol=1e-5)


def test_decisions_follow_the_probabilities(box_prior, counts):
    posterior = pb.infer(counts(30, 40), prior=box_prior(), camera=COUNTS)
    chance = posterior.probability_above(5)
    assert_array_equal(posterior.detect(5, false_alarm_cost=3), chance > 0.75)
    assert_array_equal(posterior.detect(5, undecided_cost=0.1) == -1, (chance > 0.1) & (chance < 0.9))
    found = posterior.discoveries(5, false_discovery_rate=0.02)
    assert found.any() and np.mean(1 - chance[found]) <= 0.02


@with_fixtures
@given(order=st.permutations(range(6)))
def test_any_order_of_axes_keeps_positions_and_channels_apart(box_prior, counts, small_blocks, order):
    image, prior = counts(2, 4, 3, 2, 18, 21), box_prior()
    axes = "".join("PTZCYX"[dim] for dim in order)
    mean = pb.infer(image.transpose(order), axes=axes, prior=prior, camera=COUNTS).mean
    mean = mean.transpose(np.argsort(order))
    for p, c in np.ndindex(2, 2):
        assert_allclose(mean[p, :, :, c], np.divide(*prior.expected(image[p, :, :, c])), rtol=1e-6)


@with_fixtures
@given(index=basic_indices((6, 2, 20, 23)), computed=st.booleans())
def test_indexing_commutes_with_the_maps(box_prior, counts, small_blocks, index, computed):
    image = counts(6, 2, 20, 23)
    gains = [pb.Camera(gain=np.linspace(1, 2, 460).reshape(20, 23)), pb.Camera(gain=3)]
    model = pb.fit(image, axes="TCYX", prior=box_prior(), camera=COUNTS)
    channels = [
        type(c)(type(c.detector)(gain), c.prior) for c, gain in zip(model.channels, gains, strict=True)
    ]
    model = pb.Model(tuple(channels), "TCYX")
    whole, posterior = model.infer(image), model.infer(image)
    part = (posterior.compute() if computed else posterior)[index]
    assert part.shape == image[index].shape
    assert_array_equal(part.median, whole.median[index])
    assert_array_equal(part.scale, whole.scale[index])


def test_a_pixel_has_its_prior_and_posterior(box_prior, counts):
    image = counts(5, 20, 20)
    pixel = pb.infer(image, prior=box_prior(), camera=COUNTS)[2, 7, 9]
    assert pixel.prior.update(image[2, 7, 9]) == pixel.rate
    assert pixel.mean == pytest.approx(pixel.rate.mean)


def test_blocks_are_computed_on_demand_and_once(box_prior, counts, small_blocks, tmp_path):
    image, prior = counts(9, 30, 30), box_prior()
    posterior = pb.infer(image, prior=prior, camera=COUNTS)
    assert not prior.cores
    _ = posterior[4].mean, posterior[4].width()
    assert sum(prior.cores) == 900
    prior.cores.clear()
    _ = posterior.mean, posterior.median, posterior.interval(), posterior[2:5][1].std, posterior[::2].mode
    posterior.write(tmp_path)
    assert sum(prior.cores) == image.size


@pytest.mark.parametrize("patch", [False, True])
def test_threads_and_blocks_change_nothing(box_prior, counts, monkeypatch, patch):
    image, prior = counts(5, 70, 90), pb.PatchPrior(size=5, shifts=2) if patch else box_prior()
    whole = pb.infer(image, prior=prior).compute()
    assert min(whole.model.halo[2]) > 0
    monkeypatch.setattr(tiling, "BLOCK_PIXELS", 1500)
    results = []
    for threads in (1, 2, 7):
        with pb.use_threads(threads):
            results.append(pb.infer(image, prior=prior).width())
    assert_allclose(results[0], whole.width(), rtol=1e-5)
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, lambda x: np.ma.masked_equal(x, 3)])
def test_later_changes_to_the_array_do_not_reach_the_result(counts, wrap):
    image = wrap(counts(20, 20))
    expected = pb.infer(image.copy(), prior=PATCH).mean
    posterior = pb.infer(image, prior=PATCH)
    assert_array_equal(np.asarray(image), counts(20, 20))
    image[:] = 50
    assert_array_equal(posterior.mean, expected)


@pytest.mark.parametrize("shape", [(20, 24), (3, 2, 20, 24), (2, 1, 24)])
def test_a_mask_is_missing_data(box_prior, counts, small_blocks, shape):
    image, mask = counts(3, 2, 20, 24), np.random.default_rng(0).random(shape) < 0.3
    options = {"axes": "TCYX", "prior": box_prior(), "camera": COUNTS}
    expected = pb.infer(np.where(mask, np.nan, image), **options).mean
    assert_array_equal(pb.infer(np.where(mask, 999, image), mask=mask, **options).mean, expected)


def test_a_map_beyond_memory_points_to_write(counts):
    frame = counts(64, 64)
    posterior = pb.fit(frame, prior=PATCH).infer(np.broadcast_to(frame, (10**9, 64, 64)))
    with pytest.raises(pb.PhotonBayesError, match="write"):
        _ = posterior.mean
    assert posterior[123_456_789].mean.shape == (64, 64)


@pytest.mark.parametrize("threads", [1, 3])
def test_progress_rises_to_one_and_can_cancel(box_prior, counts, small_blocks, threads):
    image, prior, shares = counts(40, 40, 40), box_prior(), []

    def cancel(share):
        raise InterruptedError

    with pb.use_threads(threads):
        with pytest.raises(InterruptedError):
            pb.fit(image, prior=prior, progress=cancel)
        posterior = pb.infer(image, prior=prior, camera=COUNTS, progress=shares.append)
        assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
        with pytest.raises(InterruptedError):
            posterior.compute(cancel)
        assert sum(prior.cores) < image.size / 2
        shares.clear()
        mean = posterior.compute(shares.append).mean
    assert shares == sorted(shares) and len(shares) > 10 and shares[-1] == 1
    assert_allclose(mean, np.divide(*prior.expected(image[:, None]))[:, 0], rtol=1e-6)


def test_a_posterior_pickles(counts):
    posterior = pb.infer(counts(3, 9, 9), prior=PATCH)
    assert_array_equal(pickle.loads(pickle.dumps(posterior[1])).mean, posterior.mean[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.full((8, 8), np.nan)}, "NaN"),
        ({"image": np.full((8, 8), np.inf)}, "infinite"),
        ({"image": np.ones((8, 8), complex)}, "complex"),
        ({"image": np.ones((0, 8))}, "empty"),
        ({"effort": "most"}, "effort"),
        ({"prior": "patch"}, "prior"),
        ({"prior": pb.PatchPrior}, "prior"),
        ({"camera": 2.0}, "camera"),
        ({"camera": [COUNTS, COUNTS]}, "2 cameras"),
        ({"mask": np.ones((3, 3))}, "mask"),
        ({"mask": np.ones((8, 8))}, "masked"),
        ({"units": "volts"}, "units"),
    ],
)
def test_bad_arguments_are_named(counts, arguments, message):
    with pytest.raises(pb.PhotonBayesError, match=message):
        pb.infer(**{"image": counts(8, 8), "prior": PATCH} | arguments)


@pytest.mark.parametrize(
    "call",
    [
        np.asarray,
        lambda p: p.width(1),
        lambda p: p.interval(90),
        lambda p: p.quantile(0),
        lambda p: p.probability_above(np.nan),
        lambda p: p.probability_above([1, 2]),
        lambda p: p.estimate("window"),
        lambda p: p.estimate("window", half_width=-1),
        lambda p: p.estimate("cubic"),
        lambda p: p.detect(1, miss_cost=0),
        lambda p: p.discoveries(1, false_discovery_rate=5),
    ],
)
def test_bad_requests_are_refused_before_any_work(box_prior, counts, call):
    prior = box_prior()
    with pytest.raises(pb.PhotonBayesError):
        call(pb.infer(counts(8, 8), prior=prior, camera=COUNTS))
    assert not prior.cores


def test_a_colour_picture_needs_no_axes():
    picture = np.random.default_rng(0).poisson([1, 10, 100], (20, 24, 3))
    posterior = pb.infer(picture, prior=pb.PatchPrior(size=4))
    assert posterior.axes == "YXC"
    np.testing.assert_allclose(posterior.mean.mean((0, 1)), picture.mean((0, 1)), rtol=0.01)
    with pytest.raises(pb.PhotonBayesError, match="outside axis Y"):
        posterior[100]


def test_editing_a_map_changes_nothing_else(counts, tmp_path):
    posterior = pb.infer(counts(20, 24), prior=PATCH)

    def everything():
        maps = [getattr(posterior, name) for name in ("mean", "median", "mode", "std", "scale", "shift")]
        return [*maps, posterior[3].mean, posterior.rate.alpha, posterior.prior.beta]

    before = [values.copy() for values in everything()]
    for values in everything():
        values -= 1
    for values, expected in zip(everything(), before, strict=True):
        assert_array_equal(values, expected)
    assert_array_equal(pb.read(posterior.write(tmp_path)["mean"]), before[0])
