"""The defaults on what detectors and software produce, against the truth and a blur that knows it."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.simulate import degrade, expose, record, scene
from photonbayes.simulate.frames import roughened

pytestmark = pytest.mark.filterwarnings("ignore::photonbayes.PhotonBayesWarning")

FRAME = roughened(np.random.default_rng(0), scene((192, 192), kind="cells", photons=6, seed=71_000))
MOVIE = scene((16, 64, 64), kind="moving", photons=5, seed=71_001)


def judged(made, **settings):
    posterior = pb.infer(made.image, axes=made.axes, effort="fast", **settings)
    assert np.isfinite(posterior.mean).all() and np.isfinite(posterior.std).all()
    return posterior, made.lead(posterior.mean), made.coverage(*posterior.interval(0.9))


@pytest.mark.parametrize(
    ("rate", "faults", "key", "found"),
    [
        (FRAME, "ccd ripple", "patterns", ["ripple"]),
        (MOVIE, "scmos row_offsets", "patterns", ["rows"]),
        (MOVIE, "ccd column_offsets", "patterns", ["columns"]),
        (MOVIE, "ccd repeated_frames", "repeated_planes", True),
        (MOVIE, "ccd dropped_frames", "fill", 0),
        (FRAME, "ccd round_field", "fill", 0),
        (FRAME, "ccd stray_zeros", "fill", 0),
        (MOVIE, "ccd deskewed", "fill", 0),
        (MOVIE, "ccd running_mean", "planes_that_share_noise", range(2, 6)),
        (MOVIE, "ccd bleach_corrected", "variance_depends_on", "the place or plane"),
        (MOVIE, "ccd gamma_curve", "variance_depends_on", "the level"),
        (MOVIE, "dead_time", "source", "estimated"),
        (MOVIE, "emccd", "source", "estimated"),
        (FRAME, "pmt slow_amplifier", "source", "estimated"),
        (MOVIE, "ccd bright_background", "patterns", []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_found_and_the_blur_is_beaten(rate, faults, key, found):
    posterior, lead, coverage = judged(degrade(rate, faults.split(), seed=1))
    value = posterior.model.channels[0].detector.summary()[key]
    assert value in found if isinstance(found, range) else found in value if key[0] == "v" else value == found
    assert lead > 0
    assert 0.8 < coverage < 0.99


def test_random_mixtures_mostly_beat_the_blur():
    leads, coverages = np.transpose([judged(pb.simulate.mixture(seed))[1:] for seed in range(500, 520)])
    assert np.median(leads) > 0.5
    assert np.mean(leads > -1) >= 0.85
    assert 0.85 < coverages.mean() < 0.95


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(40, 56), (5, 24, 30), (12, 20, 20)]))
def test_no_mixture_diverges(seed, shape):
    made = pb.simulate.mixture(seed, shape=shape)
    mean = judged(made)[0].mean
    span = float(made.image.max()) - float(made.image.min())
    assert made.image.min() - span <= mean.min() and mean.max() <= made.image.max() + span


def test_a_clean_camera_gets_no_part_that_it_does_not_need():
    for rate in (FRAME, MOVIE):
        model = pb.fit(record(rate, pb.Camera(2.2, 100, 1), seed=0), axes="TYX"[-rate.ndim :], effort="fast")
        (channel,) = model.channels
        assert (channel.detector.cleaning, channel.detector.evening, channel.notes) == ([], [], ())


def test_a_blanked_background_keeps_its_value_small_parts_too():
    image = record(FRAME, pb.Camera(3, 200, 1), seed=0)
    blank = np.zeros(image.shape, bool)
    blank[:, :60] = blank[100:105, 100:104] = True
    posterior = pb.infer(image * ~blank, effort="fast")
    assert not posterior.mean[blank].any() and not posterior.width()[blank].any()
    assert posterior.mean[:, 60].mean() == pytest.approx(200 + 3 * FRAME[:, 60].mean(), abs=1)
    assert posterior.model.summary()["channels"][0]["detector"]["fill"] == 0


def test_a_dropped_frame_does_not_harm_the_others():
    image, kept = record(MOVIE, pb.Camera(2.1, 400, 1.2), seed=0), np.arange(16) != 8
    whole, holed = (
        np.mean((pb.infer(each, axes="TYX", effort="fast").mean - 400 - 2.1 * MOVIE)[kept] ** 2)
        for each in (image, image * kept[:, None, None])
    )
    assert holed < 1.15 * whole


def test_the_frame_after_a_dropped_one_is_no_copy():
    image = record(MOVIE, pb.Camera(2.1, 400, 1.2), seed=0)
    image[3], image[8] = image[2], 0
    posterior = pb.infer(image, axes="TYX", effort="fast")
    assert posterior.model.channels[0].detector.repeats
    errors = np.mean((posterior.mean - (400 + 2.1 * MOVIE)) ** 2, (1, 2))
    assert errors[9] < 1.5 * errors[7]


def test_a_dim_emccd_beats_the_blur_with_its_true_camera():
    camera = pb.Camera(40, 500, 0.2, 2**0.5)
    image, truth = record(MOVIE / 10, camera, seed=0), 500 + 4 * MOVIE
    mean = pb.infer(image, axes="TYX", camera=camera).mean
    assert np.mean((mean - truth) ** 2) < np.mean((pb.simulate.best_blur(image, truth) - truth) ** 2)


def test_demosaiced_cells_without_read_noise_keep_their_gain():
    rate = scene((384, 384), kind="cells", photons=8, seed=0)
    image = record(rate, pb.Camera(2), seed=0, sharing="demosaic")
    # Each photon is in the image four times over.
    assert pb.fit(image, effort="fast").channels[0].detector.camera.gain == pytest.approx(4 * 2, rel=0.3)


def test_saturated_pixels_are_neither_pulled_down_nor_blown_up():
    truth = 100 + 10 * FRAME
    ceiling = np.quantile(truth, 0.97).round()
    posterior = pb.infer(record(FRAME, pb.Camera(10, 100, 1, saturation=ceiling), seed=0), effort="fast")
    near = np.abs(truth / ceiling - 0.97) < 0.05
    assert posterior.mean[near].mean() == pytest.approx(truth[near].mean(), rel=0.03)
    assert posterior.mean.max() < 1.6 * ceiling


def test_read_noise_that_was_cut_off_at_zero_does_not_lift_the_dark():
    image = record(FRAME / 8, pb.Camera(20, 0, 0.7), seed=0, dtype="uint16")
    assert image.mean() > 1.2 * 20 * FRAME.mean() / 8
    assert pb.infer(image, effort="fast").mean.mean() == pytest.approx(20 * FRAME.mean() / 8, rel=0.06)


def test_rescaled_counts_have_no_floor_and_sparse_pulses_are_no_counts():
    for fault in ("flat_fielded", "mosaic"):
        image = degrade(FRAME / 6, ["counts", fault], seed=1).image
        assert pb.fit(image, effort="fast").channels[0].detector.floor is None
    rng = np.random.default_rng(0)
    pulses = rng.gamma(4 * rng.poisson(FRAME / 60) + 1e-9, 15) + rng.normal(0, 2, FRAME.shape)
    assert pb.fit(pulses.round().clip(0), effort="fast").channels[0].detector.source == "estimated"


def test_sharp_spots_that_move_are_no_noise():
    rate = scene((24, 96, 96), kind="particles", photons=30, seed=1)
    image = record(rate, pb.Camera(2, 100, 1), seed=0)
    mean = pb.infer(image, axes="TYX", effort="fast").mean
    assert np.std(mean - (100 + 2 * rate)) < np.std(image - (100 + 2 * rate))


def test_gamma_coded_bytes_are_no_photon_counts():
    with pytest.raises(pb.PhotonBayesError, match="known camera"):
        pb.infer(degrade(FRAME, ["ccd", "gamma_curve"], seed=1).image, effort="fast", units="photons")


@pytest.fixture(scope="module")
def echoing():
    """Each pixel's noise comes again two rows and columns on, which no part of the noise model describes."""
    noise = expose(MOVIE + 5) - MOVIE - 5
    return (100 + 3 * (MOVIE + noise + np.roll(noise, (2, 2), (1, 2)))).astype(np.float32)


def test_a_fit_that_learns_noise_is_not_used(echoing):
    with pytest.warns(pb.PhotonBayesWarning, match="lost its test on held-out data"):
        posterior = pb.infer(echoing, axes="TYX")
    assert np.std(posterior.mean - 100 - 3 * MOVIE) < 0.4 * np.std(echoing - 100 - 3 * MOVIE)


def test_the_step_down_is_told_for_each_input_and_recorded(echoing, tmp_path, capsys):
    for name in ("a", "b"):
        tifffile.imwrite(tmp_path / f"{name}.tif", echoing, imagej=True, metadata={"axes": "TYX"})
    assert main(["denoise", str(tmp_path), "-o", str(tmp_path / "out"), "--effort", "fast"]) == 0
    assert " ".join(capsys.readouterr().err.split()).count("lost its test") == 2
    (channel,) = json.loads((tmp_path / "out/record/b_record.json").read_text())["fitted"]["channels"]
    assert "safer model" in channel["notes"][0]


@pytest.mark.parametrize("fault", ["flat_fielded", "gamma_curve", "row_offsets", "bleach_corrected"])
def test_the_intervals_of_regions_follow_the_noise_model(fault):
    made = degrade(MOVIE * 2, ["ccd", fault], seed=1)
    table = pb.measure(made.image, np.kron(np.arange(1, 65).reshape(8, 8), np.ones((8, 8), int)), axes="TYX")
    truth = made.truth.reshape(16, 8, 8, 8, 8).mean((2, 4)).ravel()
    inside = ((table["lower"] <= truth) & (truth <= table["upper"])).reshape(16, -1)
    for half in (inside[:8], inside[8:], inside.ravel()[truth > np.median(truth)]):
        assert 0.8 < half.mean() < 0.96


def test_a_model_serves_more_of_the_same_but_notices_another_camera():
    camera = pb.Camera(4, 100, 1)
    model = pb.fit(record(FRAME, camera, seed=0), effort="fast")

    def misfits(image):
        return model.misfits(pb.Stack.of(image, "YX"), None)

    assert not misfits(record(FRAME.T, camera, seed=1))
    assert "noise is" in misfits(record(FRAME, pb.Camera(16, 100, 1), seed=1))[0]
    assert "below the dark level" in misfits(record(FRAME, pb.Camera(4, 0, 1), seed=1, dtype=float))[0]
