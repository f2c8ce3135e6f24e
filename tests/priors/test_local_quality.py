"""What the local prior promises, on scenes of known rate."""

import numpy as np
import pytest
from scipy import ndimage

import photonbayes as pb
from photonbayes.blocks import Block
from photonbayes.simulate import expose, record, scene
from photonbayes.simulate.frames import roughened

EFFORTS = ("fast", "normal", "best")


def covered(posterior, rate):
    lower, upper = posterior.interval(0.9)
    return (lower <= rate) & (rate <= upper)


def error(estimate, rate):
    return np.mean((estimate - rate) ** 2)


def decibels(ratio):
    return 10 * np.log10(ratio)


def test_scenes_beat_the_best_blur_and_are_covered():
    leads, coverages = [], []
    for seed, kind in enumerate(("cells", "body", "fibres", "filaments", "spots", "tissue")):
        rate = scene((160, 160), kind=kind, photons=(0.5, 2, 10)[seed % 3], seed=70_000 + seed)
        rate = roughened(np.random.default_rng(seed), rate)  # No real specimen is perfectly smooth.
        counts = expose(rate, seed=seed)
        posterior = pb.infer(counts)
        blurs = (ndimage.gaussian_filter(counts.astype(float), width) for width in np.geomspace(0.5, 6, 12))
        leads.append(decibels(min(error(blur, rate) for blur in blurs) / error(posterior.mean, rate)))
        coverages.append(covered(posterior, rate).mean())
    assert min(leads) > -0.5  # A wide blur is close to ideal for the smoothest scenes.
    assert np.mean(leads) > 1
    assert 0.87 < np.mean(coverages) < 0.93


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize("photons", [0.05, 1, 100, 10_000])
def test_light_is_conserved(photons, effort):
    counts = expose(scene((128, 128), kind="cells", photons=photons, seed=70_010))
    assert pb.infer(counts, effort=effort).mean.sum() == pytest.approx(counts.sum(), rel=0.01)


def test_dim_and_bright_objects_keep_their_sums():
    y, x = np.mgrid[:256, :256]
    distance, kind = np.hypot(y % 32 - 16, x % 32 - 16), (y // 32 + x // 32) % 4
    rate = ndimage.gaussian_filter(np.where(distance <= 8, np.array([2.0, 5, 20, 200])[kind], 0.2), 1)
    counts = expose(rate)
    mean = pb.infer(counts).mean
    for brightness in range(4):
        whole = (distance <= 11) & (kind == brightness)
        assert mean[whole].sum() == pytest.approx(counts[whole].sum(), rel=0.03)


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_lone_bright_pixels_survive_and_leave_their_neighbours_alone(effort):
    rate = np.full((200, 200), 0.5)
    rate[10::20, 10::20] = 50
    spikes = rate > 1
    posterior = pb.infer(expose(rate), effort=effort)
    assert posterior.mean[spikes].mean() > 45
    assert 80 <= covered(posterior, rate)[spikes].sum() <= 97
    around = ndimage.binary_dilation(spikes, np.ones((3, 3))) & ~spikes
    assert posterior.mean[around].mean() == pytest.approx(0.5, rel=0.2)


def test_lone_bright_pixels_survive_on_a_camera_too():
    spikes = np.random.default_rng(0).random((200, 200)) < 0.003
    posterior = pb.infer(record(np.where(spikes, 50, 0.5), pb.Camera(3, 100, 0.7), seed=0), effort="fast")
    assert posterior.mean[spikes].mean() > 100 + 3 * 45
    assert np.std(posterior.mean[~ndimage.binary_dilation(spikes, iterations=3)]) < 0.5


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(("side", "least", "most"), [(32, 0.8, 0.98), (8, 0.65, 0.995)])
def test_small_images_do_not_overfit(effort, side, least, most):
    rates = [scene((side, side), photons=(0.3, 2, 10)[seed % 3], seed=70_020 + seed) for seed in range(12)]
    assert least <= np.mean([covered(pb.infer(expose(rate), effort=effort), rate) for rate in rates]) < most


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (3, 3), (8, 8), (100, 100), (6, 5, 5)])
def test_darkness_never_proves_less_than_one_photon(shape):
    posterior = pb.infer(np.zeros(shape))
    assert posterior.interval(0.9)[1].min() >= 1 / np.prod(shape)
    assert posterior.mean.sum() < 2 + 0.002 * np.prod(shape)


def test_edges_are_unbiased_and_covered():
    rates = np.array([scene((96, 96), photons=3, seed=70_080 + seed) for seed in range(12)])
    posterior = pb.infer(expose(rates), axes="PYX", effort="fast")
    edge = np.pad(np.zeros((94, 94), bool), 1, constant_values=True)
    assert posterior.mean[:, edge].sum() == pytest.approx(rates[:, edge].sum(), rel=0.02)
    assert 0.87 < covered(posterior, rates)[:, edge].mean() < 0.97


def test_a_hole_gets_a_wide_prior():
    rate = scene((128, 128), kind="cells", photons=5, seed=70_040)
    counts = expose(rate).astype(float)
    counts[40:90, 40:90] = np.nan
    posterior = pb.infer(counts, effort="fast")
    assert posterior.mean[65, 65] == pytest.approx(np.nanmean(counts), rel=0.01)
    assert 0.7 < covered(posterior, rate)[40:90, 40:90].mean() < 0.99


@pytest.mark.parametrize("axes", ["TYX", "ZYX", "TZYX"])
def test_neighbouring_planes_help(axes):
    rate = scene((24, 64, 64), kind="still", photons=1, seed=70_050)
    counts = expose(rate)
    shape = (6, 4, 64, 64) if len(axes) == 4 else rate.shape
    together = pb.infer(counts.reshape(shape), axes=axes).mean.reshape(rate.shape)
    assert decibels(error(pb.infer(counts[0]).mean, rate[0]) / error(together, rate)) > 4


def test_the_fit_helps_and_does_not_depend_on_the_threads():
    y, x = np.mgrid[:160, :160]
    rate = 2 + 1.5 * np.sin(0.9 * x + 0.4 * y)  # Nothing like what the starting weights know.
    counts = expose(rate)
    with pb.use_threads(1):
        alone = pb.infer(counts)
    with pb.use_threads(3):
        np.testing.assert_array_equal(pb.infer(counts).mean, alone.mean)
    block = Block.read(counts[None, None].astype(np.float32))
    start = pb.LocalPrior().unfitted([block], "normal").posterior(block).mean[0, 0]
    assert decibels(error(start, rate) / error(alone.mean, rate)) > 1


def test_the_best_effort_beats_the_fast_one_on_a_stack():
    rate = scene((10, 48, 48), kind="moving", photons=3, seed=70_055)
    fast, best = (pb.infer(expose(rate), axes="TYX", effort=effort) for effort in ("fast", "best"))
    assert error(best.mean, rate) < error(fast.mean, rate)
    assert 0.85 < covered(best, rate).mean() < 0.98


def test_a_blur_that_helps_a_dim_movie_leaves_its_events_alone():
    rate = np.full((32, 64, 64), 0.3)
    rate[20:24, 5:15, 5:15] = 6
    posterior = pb.infer(expose(rate), axes="TYX", effort="fast")
    assert posterior.model.channels[0].prior.blend.share > 0.5
    assert posterior.mean[20:24, 7:13, 7:13].mean() == pytest.approx(6, rel=0.12)


def test_unrelated_planes_do_as_well_as_one_by_one():
    rate = np.array([scene((128, 128), photons=2, seed=70_060 + seed) for seed in range(5)])
    counts = expose(rate)
    together = pb.infer(counts, axes="TYX").mean
    losses = [
        decibels(error(m, r) / error(pb.infer(c).mean, r))
        for m, c, r in zip(together, counts, rate, strict=True)
    ]
    assert np.mean(losses) < 0.1


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_a_flash_stays_in_its_frame(effort):
    rate = np.ones((30, 64, 64))
    places = [
        np.s_[t, y : y + 3, x : x + 3] for t, y, x in ((5, 10, 10), (12, 40, 20), (19, 25, 50), (26, 50, 45))
    ]
    for place in places:
        rate[place] = 20
    counts = expose(rate)
    mean = pb.infer(counts, axes="TYX", effort=effort).mean
    for t, *window in places:
        assert mean[t, *window].mean() - 1 > 0.85 * (counts[t, *window].mean() - 1)
        assert abs(mean[[t - 1, t + 1]][:, *window].mean() - 1) < 0.05 * 19


@pytest.mark.parametrize("step", [0.25, 1.2, 2])
def test_each_plane_keeps_its_mean_through_bleaching_and_a_step(step):
    light = np.exp(-np.arange(30) / 60) * np.where(np.arange(30) < 15, 1, step)
    counts = expose(scene((128, 128), kind="cells", photons=4, seed=70_070) * light[:, None, None])
    mean = pb.infer(counts, axes="TYX", effort="fast").mean
    np.testing.assert_allclose(mean.mean((1, 2)), counts.mean((1, 2)), rtol=0.015)


def test_an_overrated_gain_does_not_collapse_the_intervals():
    rate = scene((192, 192), kind="cells", photons=20, seed=70_090)
    posterior = pb.infer(expose(rate), camera=pb.Camera(gain=1.25))
    assert error(posterior.mean, rate) < 4 * np.mean(posterior.std**2)


def test_an_offset_that_is_too_high_spoils_only_the_dark():
    rate = np.where(np.arange(192) < 96, 0.5, 30) * np.ones((192, 1))
    mean = pb.infer(expose(rate), camera=pb.Camera(offset=3)).mean
    np.testing.assert_allclose(mean[:, 110:].mean(), 30, rtol=0.05)
    assert mean[:, :80].max() < 5


@pytest.mark.parametrize("photons", [0.1, 1, 3])
def test_binary_frames_give_the_rate(photons):
    rate = np.minimum(scene((16, 64, 64), kind="still", photons=photons, seed=70_100), 4)
    posterior = pb.infer(expose(rate) > 0, axes="TYX", camera=pb.Camera(binary=True), effort="fast")
    assert posterior.mean.mean() == pytest.approx(rate.mean(), rel=0.05)
    assert 0.85 < covered(posterior, rate).mean() < 0.97
