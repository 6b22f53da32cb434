"""KernelMCC. Errors are in dB, against the system's true output."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from itlkit import OnlineBandwidth
from itlkit.filters import KernelMCC, RecursiveMCC
from rates import in_most_draws
from systems import NOISES, decibels, rows_of, system

impulses = NOISES["impulses"]


def left_over(rng, x, y, n_taps=None, **settings):
    adaptive = KernelMCC(n_taps or x.shape[1], **settings)
    return adaptive.run(x, y + impulses(rng, len(y))).output - y


@pytest.mark.parametrize(
    ("n_inputs", "function", "goal"),
    [
        (1, lambda x: np.sin(2 * x[0]), -44),
        (1, lambda x: np.sin(20 * x[0]), -37),
        (2, lambda x: x[0] * np.cos(2 * x[1]), -37),
        (8, lambda x: np.sin(x.sum(axis=0) / 2), -34),  # One width for all gives -20.
    ],
)
@in_most_draws(5)
def test_a_static_system_is_learnt_through_impulses(rng, n_inputs, function, goal):
    x = rng.uniform(-2, 2, (1500, n_inputs))
    assert decibels(left_over(rng, x, function(x.T))[1200:]) < goal


@in_most_draws(5)
def test_a_saturating_channel_is_learnt_from_its_signal(rng):
    x = rng.uniform(-2, 2, 1500)
    y = rows_of(np.tanh(2 * x), 2) @ [1, -0.5]
    assert decibels(left_over(rng, x, y, 2)[1200:]) < -32


@pytest.mark.parametrize("n_taps", [1, 6])
@in_most_draws(3)
def test_a_linear_system_costs_nothing(rng, n_taps):
    x, clean, d = system(rng, n_taps, 1000)
    ours, theirs = KernelMCC(n_taps), RecursiveMCC(n_taps)
    errors = [decibels((each.run(x, d).output - clean)[500:]) for each in (ours, theirs)]
    assert errors[0] < errors[1] + 1
    assert_array_equal(ours.weights, theirs.weights)


@pytest.mark.parametrize("units", [(1e-100, 1e100), (1e100, 1e-100)])
@in_most_draws(5)
def test_units_offsets_and_idle_columns_do_not_matter(rng, units):
    t = rng.uniform(-2, 2, 1000)
    x = np.c_[units[0] * (t + 1000), np.full(1000, 0.1), np.zeros(1000)]
    y = 1e4 + np.sin(2 * t)
    output = KernelMCC(3).run(x, units[1] * (y + impulses(rng, 1000))).output / units[1]
    assert decibels((output - y)[700:]) < -38


@in_most_draws(5)
def test_a_change_of_system_is_followed(rng):
    x = rng.uniform(-2, 2, (8000, 1))
    y = np.r_[np.sin(2 * x[:6000, 0]), np.cos(3 * x[6000:, 0])]
    assert decibels(left_over(rng, x, y)[7500:]) < -35


@pytest.mark.parametrize(("start", "wait"), [(0, 1000), (1000, 0)])
@in_most_draws(5)
def test_a_pause_neither_blocks_nor_erases_learning(rng, start, wait):
    x = rng.uniform(-2, 2, (start + 10_000 + wait + 200, 1))
    x[start : start + 10_000] = 0
    assert decibels(left_over(rng, x, np.sin(2 * x[:, 0]))[-200:]) < -35


@in_most_draws(5)
def test_a_complex_amplifier_is_learnt(rng):
    x = rng.uniform(-1, 1, (1000, 2)) @ [1, 1j]
    y = x / np.sqrt(0.3 + np.abs(x) ** 2)
    assert decibels(left_over(rng, x, y, 1)[700:]) < -30


@pytest.mark.parametrize("bandwidth", ["auto", 1.0, OnlineBandwidth(20)])
@pytest.mark.parametrize("unit", [1, 1j])
def test_blocks_updates_and_copies_give_the_same_bits(rng, bandwidth, unit):
    x, known = rng.normal(size=(400, 2)), rng.random(400) < 0.9
    d = np.where(known, unit * (x.prod(axis=1) + impulses(rng, 400)), np.nan)
    whole, cut = (KernelMCC(1, n_channels=2, bandwidth=bandwidth) for _ in range(2))
    errors = [cut.update(x[n], d[n], known[n]) for n in range(70)]
    for block in np.split(np.arange(70, 400), np.sort(rng.integers(330, size=8))):
        cut = pickle.loads(pickle.dumps(cut))
        cut.predict(x[:3])
        errors.extend(cut.run(x[block], d[block], adapt=known[block]).error)
    assert_array_equal(errors, whole.run(x, d, adapt=known).error)


def test_predict_gives_what_a_frozen_run_does(rng):
    x, adaptive = rng.normal(size=400), KernelMCC(2)
    adaptive.run(x[:300], x[:300] ** 2)
    predicted = adaptive.predict(x[300:])
    assert np.median(np.abs(predicted - x[300:] ** 2)) < 0.01
    assert_allclose(adaptive.run(x[300:], np.zeros(100), adapt=False).output, predicted, 1e-9, 1e-9)


def test_memory_is_bounded(rng):
    x, adaptive, sizes = rng.uniform(size=4096), KernelMCC(1), []
    for _ in range(6):
        adaptive.run(x, x**2 + 0.03 * rng.normal(size=4096))
        sizes.append(len(pickle.dumps(adaptive)))
    assert max(sizes) < 2 * 4096 * 2 * 8 + 500_000
    assert sizes[-1] < sizes[2] + 50_000


@pytest.mark.parametrize(("column", "value"), [(0, 1e200), (0, np.nan), (1, np.inf)])
def test_a_call_that_fails_changes_nothing(rng, column, value):
    data, adaptive = rng.normal(size=(2, 200)), KernelMCC(2)
    adaptive.run(*data)
    twin, spoiled = copy.copy(adaptive), data.copy()
    spoiled[column, 150] = value
    with pytest.raises(ValueError, match=r"diverged|row 150"):
        adaptive.run(*spoiled)
    with pytest.raises(ValueError, match=r"diverged|finite"):
        adaptive.update(*spoiled[:, 150])
    assert_array_equal(adaptive.run(*data), twin.run(*data))


def test_wild_signals_give_finite_outputs(rng):
    for _ in range(30):
        levels = 10.0 ** rng.choice([-40, 0, 0, 0, 40, -np.inf], (2, 6)).repeat(30, axis=1)
        x, d = levels * np.where(rng.random((2, 1)) < 0.3, 1, rng.normal(size=(2, 180)))
        result = KernelMCC(rng.integers(1, 4)).run(x, d)
        assert np.isfinite(result.output).all()
        assert (result.bandwidth > 0).all()
