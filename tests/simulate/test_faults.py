import numpy as np
import pytest
from scipy import ndimage, stats

from photonbayes.errors import InputError
from photonbayes.simulate import best_blur, degrade, mixture, scene
from photonbayes.simulate.faults import DETECTORS
from photonbayes.simulate.mixtures import FAULTS

RATE = scene((6, 24, 28), kind="moving", photons=4, seed=1)
FLAT = np.full((24, 48, 48), 20.0)
CLIPS = ("saturated", "clipped_at_zero")


def noise(*faults, rate=FLAT, seed=0):
    made = degrade(rate, faults, seed=seed)
    return made.image - made.truth


def correlation(values, axis, lag=1):
    values = np.moveaxis(values, axis, 0)
    return np.corrcoef(values[lag:].ravel(), values[:-lag].ravel())[0, 1]


def gain_and_variance(detector):
    """The grey levels per photon, and the variance that a photon adds, in photons."""
    dark, lit = degrade(0 * FLAT, [detector]), degrade(FLAT, [detector])
    gain = (lit.image.mean() - dark.image.mean()) / 20
    return gain, (lit.image.var() - dark.image.var()) / gain**2 / 20


@pytest.mark.parametrize(
    "faults",
    [
        *([name] for name in (*DETECTORS, *FAULTS) if name not in CLIPS),
        ["pmt", "slow_amplifier", "gamma_curve", "registered"],
        ["counts", "flat_fielded", "rotated", "dropped_frames"],
        ["scmos", "eight_bits", "background_subtracted", "enlarged"],
    ],
    ids="+".join,
)
def test_the_mean_of_many_takes_is_the_truth(faults):
    takes = [degrade(RATE, faults, seed=2, take=take) for take in range(50)]
    images, made = np.array([take.image for take in takes], float), takes[0]
    error, variance = images.mean(0) - made.truth, images.var(0, ddof=1)
    assert np.mean(error**2) == pytest.approx(variance.mean() / len(takes), rel=0.25)
    assert abs(error.mean()) < 0.03 * np.sqrt(variance.mean())
    assert made.image.shape == made.valid.shape == RATE.shape
    assert not made.image[~made.valid & (made.truth == 0)].any()


@pytest.mark.parametrize(
    ("detector", "low", "high"),
    [("counts", 1, 1), ("ccd", 1, 1), ("scmos", 1, 1), ("emccd", 2, 2), ("pmt", 1.14, 1.69)],
)
def test_amplification_widens_shot_noise(detector, low, high):
    assert 0.96 * low < gain_and_variance(detector)[1] < 1.04 * high


def test_only_an_scmos_has_a_read_noise_for_each_pixel():
    def persistence(detector):
        halves = noise(detector, rate=0 * FLAT).reshape(2, 12, -1)
        return np.corrcoef(halves.var(1))[0, 1]

    assert abs(persistence("ccd")) < 0.1 < 0.3 < persistence("scmos")


def test_dead_time_is_binomial():
    image = degrade(FLAT, ["dead_time"]).image
    lost = image.var() / image.mean()  # The chance exp(-rate / slots) that a slot stays empty.
    assert lost < 0.9
    assert image.mean() == pytest.approx(20 * (1 - lost) / -np.log(lost), rel=0.02)


def test_a_slow_amplifier_is_autoregressive_along_lines():
    values = noise("pmt", "slow_amplifier")
    pole = correlation(values, 2)
    assert 0.13 < pole < 0.67
    assert (correlation(values, 2, 2), correlation(values, 1)) == pytest.approx((pole**2, 0), abs=0.03)
    assert values.var() / noise("pmt").var() == pytest.approx((1 - pole) / (1 + pole), rel=0.08)


def test_a_ringing_amplifier_undershoots():
    values = noise("pmt", "ringing_amplifier")
    assert min(correlation(values, 2), correlation(values, 2, 2)) < -0.05
    assert abs(correlation(values, 1)) < 0.02


@pytest.mark.parametrize(("fault", "along"), [("row_offsets", 2), ("column_offsets", 1)])
def test_offsets_are_shared_by_one_line_of_one_frame(fault, along):
    values = noise("ccd", fault)
    shared = values.mean(along).var() - values.var(along, ddof=1).mean() / 48
    assert shared > 0.02 * values.var()
    assert values.var() - shared == pytest.approx(noise("ccd").var(), rel=0.03)
    assert (correlation(values, 0), correlation(values, 3 - along)) == pytest.approx((0, 0), abs=0.04)


def test_ripple_is_one_frequency():
    power = np.mean(np.abs(np.fft.fft2(noise("ccd", "ripple"))) ** 2, 0)
    assert power.max() > 8 * np.median(power)
    assert np.median(power) == pytest.approx(48**2 * noise("ccd").var(), rel=0.06)


@pytest.mark.parametrize("fault", ["uneven_dwell", "flat_fielded", "bleach_corrected", "mosaic"])
def test_corrected_light_leaves_the_truth_flat_and_the_noise_uneven(fault):
    made = degrade(FLAT, ["counts", fault])
    np.testing.assert_allclose(made.truth, 20)
    variances = ndimage.uniform_filter((made.image - made.truth) ** 2, (6, 24, 3))
    plain = ndimage.uniform_filter(noise("counts") ** 2, (6, 24, 3))
    assert variances.std() / variances.mean() > 1.3 * plain.std() / plain.mean()


def test_clipping_cuts_the_image_and_leaves_the_truth():
    rate = 20 * RATE
    plain, high, low = (degrade(rate, ["ccd", *extra]) for extra in ([], CLIPS[:1], CLIPS[1:]))
    full, black = high.image.max(), np.mean(plain.truth - low.truth).round()
    assert full < plain.image.max() and black > plain.image.min()
    np.testing.assert_array_equal(high.image, np.minimum(plain.image, full))
    np.testing.assert_array_equal(high.truth, plain.truth)
    np.testing.assert_array_equal(high.valid, plain.truth < full)
    np.testing.assert_array_equal(low.image, np.maximum(plain.image - black, 0))


def test_the_truth_behind_a_gamma_curve_is_poissons_sum():
    rate = np.tile(np.geomspace(0.3, 3, 200), (200, 1))
    counts, made = degrade(rate, ["counts"]).image, degrade(rate, ["counts", "gamma_curve"])
    seen, first = np.unique(counts, return_index=True)
    exact = stats.poisson.pmf(seen, rate[0, :, None]) @ made.image.flat[first]
    assert made.image.dtype == np.uint8
    assert np.std(made.truth - exact) < 0.03 * np.std(made.image - exact)


def test_a_bright_background_has_little_contrast():
    made = degrade(RATE, ["counts", "bright_background"])
    assert made.truth.min() > 300 and made.truth.std() < 3 * np.sqrt(made.truth.mean())


def test_a_subtracted_background_leaves_its_noise():
    made = degrade(FLAT, ["counts", "background_subtracted"])
    assert made.image.min() < 0 and np.var(made.image - made.truth) > 25 > made.truth.mean()


def test_a_running_mean_of_n_frames_has_an_nth_of_the_variance():
    values = noise("counts", "running_mean")[3:-3]
    length = round(20 / values.var())
    assert length > 1
    assert correlation(values, 0) == pytest.approx(1 - 1 / length, abs=0.02)


def test_demosaicing_interpolates_three_pixels_of_four():
    values = noise("counts", "demosaiced")[:, :-2, :-2]
    assert values.reshape(24, 23, 2, 23, 2).var((0, 1, 3)).ravel() == pytest.approx([20, 10, 10, 5], rel=0.06)


@pytest.mark.parametrize("fault", ["registered", "deskewed", "rotated", "enlarged"])
def test_resampling_shares_noise_and_marks_its_fill(fault):
    made = degrade(FLAT, ["counts", fault])
    np.testing.assert_allclose(made.truth, 20 * made.valid, atol=0.03)
    assert made.valid.all() == (fault == "enlarged")
    assert correlation(made.image - made.truth, 2) > 0.05


@pytest.mark.parametrize("fault", ["dropped_frames", "empty_frames", "round_field", "stray_zeros"])
def test_lost_pixels_are_zeros_and_the_rest_are_untouched(fault):
    made = degrade(FLAT, ["ccd", fault])
    assert 0.3 < made.valid.mean() < 1
    np.testing.assert_array_equal(made.image, degrade(FLAT, ["ccd"]).image * made.valid)


def test_a_blanked_background_is_data_whose_truth_is_zero():
    made = degrade(RATE, ["ccd", "blanked_background"])
    assert made.valid.all() and 0.2 < np.mean(made.truth == 0) < 0.75
    np.testing.assert_array_equal(made.image == 0, made.truth == 0)


def test_frames_are_repeated_or_dark():
    repeated, dark = (degrade(FLAT, ["counts", name]) for name in ("repeated_frames", "dark_frames"))
    assert 18 < len(np.unique(repeated.image, axis=0)) < 24
    assert dark.valid.all() and not dark.image[0].any() and dark.image[-1].any()


def test_mixtures_are_seeded_finite_and_varied():
    drawn = [mixture(seed, shape=(4, 20, 20) if seed % 2 else (20, 20)) for seed in range(60)]
    assert all(np.isfinite([made.image, made.truth]).all() and made.valid.any() for made in drawn)
    assert {made.faults[0] for made in drawn} == set(DETECTORS)
    assert {len(made.faults) for made in drawn} == {1, 2, 3, 4}
    np.testing.assert_array_equal(mixture(8, shape=(20, 20)).image, drawn[8].image)


def test_the_names_of_a_mixture_remake_it():
    drawn = mixture(4)
    np.testing.assert_array_equal(mixture(4, faults=drawn.faults[::-1]).image, drawn.image)


def test_the_docstring_lists_every_name():
    assert [name for name in (*DETECTORS, *FAULTS) if name not in degrade.__doc__] == []


@pytest.mark.parametrize(
    ("rate", "faults", "message"),
    [
        (RATE, ["fog"], "no fault 'fog'"),
        (RATE, ["ccd", "pmt"], "Name only one"),
        (RATE[0], ["registered"], "needs a stack"),
        (RATE[None], [], "a frame or one stack"),
        (-RATE, [], "at least 0"),
    ],
)
def test_bad_arguments_are_refused(rate, faults, message):
    with pytest.raises(InputError, match=message):
        degrade(rate, faults)


def test_the_blur_is_as_good_as_a_fine_search():
    made = mixture(0, faults=["counts"], shape=(64, 64), photons=3)
    blurs = (ndimage.gaussian_filter(made.image * 1.0, width) for width in np.geomspace(0.3, 14, 80))
    assert abs(made.lead(min(blurs, key=lambda blur: np.mean((blur - made.truth) ** 2)))) < 0.15


def test_the_scores_ignore_pixels_without_data():
    made = degrade(RATE, ["ccd", "dropped_frames"])
    blur = best_blur(np.where(made.valid, made.image, np.nan), made.truth, made.valid)
    halfway = np.where(made.valid, (blur + made.truth) / 2, np.nan)
    assert made.lead(halfway) == pytest.approx(20 * np.log10(2))
    assert made.coverage(1, np.inf) == 1 and made.coverage(-1, 1) == 0
