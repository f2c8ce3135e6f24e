"""Each compiled part of the local prior against a slow, obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from photonbayes.blocks import Block
from photonbayes.priors.local import kernels
from photonbayes.priors.local.context import Context, pieces
from photonbayes.priors.local.efforts import BUDGETS, along, shipped
from photonbayes.priors.local.layout import PILOT, SIDES, SUPPORT, Layout
from photonbayes.priors.local.likelihood import Likelihood
from photonbayes.priors.local.network import Network, shapes
from photonbayes.priors.local.tuning import loss

LAYOUT = Layout.of((2, 1, 1, 0), ((1, 0, 0, 0), (0, 0, 0, -1)))


def counts(seed, shape=(5, 1, 20, 37), missing=0.0):
    rng = np.random.default_rng(seed)
    values = rng.poisson(6, shape).astype("f4")
    values[rng.random(shape) < missing] = np.nan
    return values


def context_of(values, layout=LAYOUT):
    return Context.of(list(pieces(Block.read(values))), layout)


def random_network(seed, widths=(64, 32, 32)):
    size = sum(a * b for a, b in shapes(LAYOUT, widths))
    return Network(LAYOUT, widths, np.random.default_rng(seed).normal(0, 0.05, size).astype("f4"))


def map_value(context, shape, place, index, dy=0, dx=0):
    t, y, x = place
    per_row = -(-shape[3] // 16)
    _, at, pitch, size = context.runs[(t * shape[2] + y) * per_row + x // 16]
    return context.pool[at + x % 16 + index * size + dy * pitch + dx]


@given(st.integers(0, 1000), st.sampled_from([0.0, 0.3]))
def test_every_tap_is_the_root_of_its_patch_mean(seed, missing):
    values = np.minimum(counts(seed, missing=missing), 6)  # No spikes.
    context = context_of(values)
    t, y, x = place = np.random.default_rng(seed).integers((5, 20, 37))
    others = np.pad(values[:, 0].astype(float), 30, constant_values=np.nan)
    others[t + 30, y + 30, x + 30] = np.nan
    for source, row in zip(LAYOUT.sources, LAYOUT.table, strict=True):
        for level, side in enumerate(SIDES):
            for dy, dx in source.taps(level):
                top, left = y + 30 + dy - side // 2, x + 30 + dx - side // 2
                patch = others[t + 30 + source.first : t + 31 + source.last, top:, left:][:, :side, :side]
                known = patch[~np.isnan(patch)]
                expected = np.sqrt(known.mean() + 0.375 / side**2) if known.size else np.nan
                found = map_value(context, values.shape, place, row[3 + level], dy, dx)
                np.testing.assert_allclose(found, expected, rtol=1e-5)
    around = others[t + 30, y + 17 : y + 44, x + 17 : x + 44]
    assert map_value(context, values.shape, place, SUPPORT) == np.count_nonzero(~np.isnan(around))


@given(st.integers(0, 1000), st.sampled_from([0, 3, 40, 900]))
def test_a_pixel_never_sees_its_own_count_even_beside_spikes(seed, own):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.4, (5, 1, 20, 37)).astype("f4")
    t, y, x = rng.integers((0, 2, 2), (5, 18, 35))
    # The first is just bright enough to be a spike, or not, by this pixel's count.
    for height in (rng.integers(7, 16), 60, 900)[: 1 + seed % 3]:
        dy, dx = rng.choice([-1, 1]), rng.integers(-2, 3)
        values[t, 0, y + dy, x + dx] = height
    changed = values.copy()
    values[t, 0, y, x], changed[t, 0, y, x] = 1, own
    network = shipped("stack")
    before, after = (
        network.predict(context_of(v, network.layout), 8).reshape(3, 5, 20, -1) for v in (values, changed)
    )
    # Its count is added to the widest sum and taken off again, which can round.
    np.testing.assert_allclose(before[:, t, y, x], after[:, t, y, x], rtol=1e-5)
    assert not np.array_equal(before, after)


def slow_outputs(network, weights, context, run, symmetry):
    """The network's two outputs for one run, and the pilot and contrast, in float64."""
    start, at, pitch, size = context.runs[run]
    lanes = at + np.arange(16)
    pilot, support = (context.pool[lanes + index * size].astype(float) for index in (PILOT, SUPPORT))
    taps = network.layout.taps[symmetry]
    steps = [
        context.pool[lanes + m * size + y * pitch + x] - np.sqrt(pilot + 0.375 / s**2)
        for m, y, x, s, _ in taps
    ]
    steps = np.nan_to_num(steps)
    contrast = np.sqrt(1 + np.sum(steps**2, 0) / 128)
    scalars = [np.ones(16), 3.2 * ((pilot + 0.002) ** 0.125 - 1), 16 * (contrast**0.125 - 1)]
    scalars = np.array([*scalars, 2 - 2 * (support / 728) ** 0.25])
    block = np.vstack([scalars, context.pool[start : start + 4, None] * np.ones(16), 2 * steps / contrast])
    blocks = [np.pad(block, [(0, network.layout.inputs - len(block)), (0, 0)])]
    *layers, head = network.matrices(weights)
    for matrix in layers:
        value, gate = np.split(matrix.T @ blocks[-1], 2)
        output = value * (1 + gate / (1 + np.abs(gate)))
        if len(blocks) > 1 and len(output) + 4 == len(blocks[-1]):
            output += blocks[-1][4:]
        blocks.append(np.vstack([scalars, output]))
    return head @ np.vstack(blocks), pilot, contrast


def slow_moments(outputs, pilot, contrast):
    unit = 0.25 * contrast * np.sqrt(pilot / (pilot + 0.1))
    shifted = np.sqrt(pilot) + unit * outputs[0]
    mean = (shifted + np.sqrt(shifted**2 + 0.04 * pilot)) ** 2 / 4
    return mean, mean * unit**2 * (1 + outputs[1] / 32) ** 32


def test_prediction_matches_numpy():
    network, context = random_network(0), context_of(counts(0, missing=0.1))
    predicted = network.predict(context, 3)
    for run in (0, 100, len(context.runs) - 3):
        passes = [slow_moments(*slow_outputs(network, network.weights, context, run, s)) for s in range(3)]
        np.testing.assert_allclose(predicted[:2, run], np.mean(passes, 0), rtol=2e-4)


def test_the_gradient_is_that_of_the_loss():
    network, context = random_network(1), context_of(counts(1))
    picks = np.array([[3, 40, 100, 151, 2], [7, 9, 201, 250, 5]])
    targets = np.random.default_rng(1).integers(3, 9, (len(context.runs), 17)).astype("f4")
    targets[:, 16], targets[40, :5] = 0, np.nan
    found, weighting = np.empty_like(network.weights), np.array([1, 0.5], "f4")
    data = context.pool, context.runs, targets, picks, LAYOUT.taps
    kernels.gradient(found, *data, network.weights, network.blocks, weighting)
    direction = np.random.default_rng(2).normal(size=found.size) * 1e-6
    expected = 0
    for *runs, symmetry in picks:
        for run in runs:
            here, there = (
                slow_outputs(network, network.weights + step, context, run, symmetry)
                for step in (0, direction)
            )
            current = np.array(slow_moments(*here))
            # Each output answers for one moment, and the second is the variance's logarithm.
            moved = np.array([slow_moments(*there)[0], current[1] * np.exp(there[0][1] - here[0][1])])
            y = targets[run, :16]
            expected += np.nansum(loss(moved, current, y, 0.5) - loss(current, current, y, 0.5))
    assert found @ direction == pytest.approx(expected, rel=2e-3)


def test_the_network_for_z_answers_as_the_one_for_t():
    values, network = counts(3, (40, 1, 9, 16)), shipped("stack")
    turned = along(network, (1,), causal=False, short=False)
    np.testing.assert_allclose(
        turned.predict(context_of(values.reshape(1, 40, 9, 16), turned.layout), 1),
        network.predict(context_of(values, network.layout), 1),
        rtol=1e-4,
    )


def test_the_causal_network_answers_as_the_whole_one_on_the_last_frame():
    values, network = counts(4, (30, 1, 9, 16)), shipped("stack")
    causal = along(network, (0,), causal=True, short=False)
    assert causal.layout.halo[0][1] == 0
    first, second = (n.predict(context_of(values, n.layout), 1)[:, -9:] for n in (network, causal))
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_weights_that_do_not_fit_their_layers_are_refused():
    network = random_network(0)
    with pytest.raises(ValueError, match="do not match"):
        replace(network, weights=network.weights[:-1])


@pytest.mark.parametrize(
    ("mean", "variance", "count"), [(0.5, 0.02, 7), (0.5, 0.02, 50), (100, 30, 150), (80, 9, 40)]
)
def test_the_update_has_the_moments_of_the_exact_mixture(mean, variance, count):
    likelihood = Likelihood(tail_weight=1e-3, tail_scale=40)
    alpha, beta = likelihood.update(*np.array([[mean], [variance], [count]], "f4"))[:2, 0]
    rate = np.linspace(0, 400, 400_001)
    main = stats.gamma.pdf(rate, mean**2 / variance, scale=variance / mean)
    density = (0.999 * main + 0.001 * stats.expon.pdf(rate, scale=40 + mean)) * stats.poisson.pmf(count, rate)
    mass, first, second = (integrate.trapezoid(density * rate**k, rate) for k in range(3))
    assert alpha / beta == pytest.approx(first / mass, rel=1e-4)
    assert alpha / beta**2 == pytest.approx(second / mass - (first / mass) ** 2, rel=1e-3)


@pytest.mark.parametrize(("shape", "least", "most"), [(np.inf, 0.8, 1), (1, 0.1, 0.5)])
def test_amplified_pulses_are_told_from_point_sources(shape, least, most):
    rng = np.random.default_rng(0)
    photons = rng.poisson(0.5, 200_000)
    values = (rng.gamma(photons + 1e-9) / 2 if shape == 1 else photons).astype("f4")
    mean, variance = np.full((2, len(values)), [[values.mean()], [0.003]], "f4")
    likelihood = Likelihood.fit(mean, variance, values, exact=False, clipped=False)
    assert least <= likelihood.power <= most
    alpha, beta = likelihood.update(mean, variance, values)[:2]
    assert np.sum(alpha / beta > 2 * mean) <= 2


@pytest.mark.parametrize("stack", [False, True])
def test_the_networks_of_all_efforts_reach_equally_far(stack):
    assert len({shipped(budget.weights).layout.halo for (_, s), budget in BUDGETS.items() if s == stack}) == 1
