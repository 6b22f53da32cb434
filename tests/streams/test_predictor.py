"""Predictor, on series whose innovations have a deviation of 1."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from itlkit.filters import Predictor
from rates import in_most_draws, usually

SERIES = {
    "noise": [1],
    "random walk": [1, -1],
    "oscillation": [1, -1.2, 0.8],
    "seasonal": [1, 0, 0, 0, -0.9],
}


def series(rng, name, count=1500):
    return 1e4 + lfilter([1], SERIES[name], rng.normal(size=count))


def spoil(rng, z, size, rate=0.03):
    spikes, gaps = rng.random((2, len(z))) < rate
    heights = size * rng.choice([-1, 1], len(z)) * rng.uniform(0.5, 1.5, len(z))
    return np.where(gaps, np.nan, z + spikes * heights)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("size", [20, 1e6])
@usually(0.9, 25)
def test_spikes_and_gaps_cost_little(rng, name, size):
    z = series(rng, name)
    clean, spoiled = (Predictor(5).run(w).output - z for w in (z, spoil(rng, z, size)))
    assert rms(clean[300:]) < 1.1
    assert rms(spoiled[300:]) < 1.2 * rms(clean[300:])


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("shift", [6, 30, 1e6])
@usually(0.9, 25)
def test_a_change_of_level_is_followed(rng, name, shift):
    z = series(rng, name, 600) + shift * (np.arange(600) >= 500)
    assert rms((Predictor(5).run(spoil(rng, z, 50)).output - z)[510:]) < 1.7


@usually()
def test_a_change_of_trend_is_followed(rng):
    z = np.cumsum(rng.normal(size=1000) + 30 * (np.arange(1000) >= 500))
    assert rms(Predictor(4).run(z).error[800:]) < 2


@pytest.mark.parametrize("week", [[0, 0, 0, 0, 0, 0, -50], [0, 0, 0, 0, 0, 30, 30]])
@usually()
def test_peaks_that_recur_are_forecast_and_are_no_anomalies(rng, week):
    result = Predictor(8).run(np.resize(week, 500) + rng.normal(size=500))
    assert rms(result.error[100:]) < 2
    assert result.weight[100:].min() > 0.1


@usually()
def test_the_weight_marks_spikes_and_gaps_and_not_their_neighbours(rng):
    z, bad = series(rng, "oscillation", 600), [200, 300, 301, 400, 500]
    z[bad] += [40, -60, 90, 1e100, np.nan]
    assert_array_equal(100 + np.flatnonzero(Predictor(4).run(z).weight[100:] < 0.01), bad)


@pytest.mark.parametrize("start", ["zeros", "gap", *range(6)])
@usually()
def test_a_bad_start_is_forgotten(rng, start):
    z = series(rng, "oscillation", 1000) - 1e4
    if isinstance(start, int):
        z[start] = 1e4
    else:
        z[:500] = 0 if start == "zeros" else np.nan
    assert rms(Predictor(4).run(z).error[700:]) < 1.3


@usually()
def test_a_long_gap_in_a_growing_series_stays_bounded(rng):
    z = np.r_[1.05 ** np.arange(150) + rng.normal(size=150), np.full(20_000, np.nan)]
    output = Predictor(3).run(np.r_[z, np.cumsum(rng.normal(size=300))]).output
    assert np.abs(output[:-300]).max() < 5 * np.nanmax(z)
    assert np.isfinite(output).all()


@in_most_draws(5)
def test_kernels_forecast_a_chaotic_series_through_spikes(rng):
    z = [0.1, rng.uniform(0, 0.1)]
    for _ in range(998):
        z.append(1 - 1.4 * z[-1] ** 2 + 0.3 * z[-2])
    seen = spoil(rng, z + 0.01 * rng.normal(size=1000), 5)
    linear, kernel = (rms((Predictor(3, k).run(seen).output - z)[600:]) for k in (False, True))
    assert kernel < 0.1 * linear


@pytest.mark.parametrize("factor", [2.0**-400, 2.0**400])
def test_the_unit_does_not_matter(rng, factor):
    z = spoil(rng, series(rng, "oscillation", 300), 30)
    assert_allclose(Predictor(4).run(factor * z).output / factor, Predictor(4).run(z).output, 1e-6)


@pytest.mark.parametrize("kernel", [False, True])
def test_blocks_updates_and_copies_give_the_same_bits(rng, kernel):
    z, cut = spoil(rng, series(rng, "oscillation", 400), 30), Predictor(3, kernel)
    errors = [cut.update(value) for value in z[:5]]
    for block in np.split(z[5:], np.sort(rng.integers(395, size=12))):
        cut = pickle.loads(pickle.dumps(cut))
        cut.predict(3)
        errors.extend(cut.run(block).error)
    expected = Predictor(3, kernel).run(z)
    assert_array_equal(errors, expected.error)
    cut.reset()
    assert_array_equal(cut.run(z), expected)


def test_a_forecast_uses_only_the_past(rng):
    z, predictor = spoil(rng, series(rng, "oscillation", 100), 30), Predictor(3)
    for sample, forecast in zip(z, Predictor(3).run(z).output, strict=True):
        assert predictor.predict() == [forecast]
        predictor.update(sample)
    assert_array_equal(predictor.predict(5), predictor.run([np.nan] * 5).output)


@pytest.mark.parametrize("kernel", [False, True])
def test_wild_series_give_finite_forecasts(rng, kernel):
    for _ in range(40):
        levels = 10.0 ** rng.choice([-300, -40, 0, 0, 40, 149, -np.inf, np.nan], 8)
        z = levels.repeat(rng.integers(1, 40, 8))
        z *= rng.normal(size=len(z)) if rng.random() < 0.7 else 1
        result = Predictor(rng.integers(1, 6), kernel).run(z)
        assert np.isfinite(result.output).all()
        assert (result.bandwidth > 0).all()


def test_any_kind_of_missing_value_is_a_gap():
    expected = Predictor(2).run([1, 2, np.nan, 4])
    for z in (pd.Series([1, 2, None, 4], dtype="Int64"), np.ma.masked_equal([1, 2, 9, 4], 9)):
        assert_array_equal(Predictor(2).run(z), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda _: Predictor(0), ValueError, "n_taps"),
        (lambda _: Predictor(2, "yes"), TypeError, "kernel"),
        (lambda p: p.run([1, 2, np.inf]), ValueError, "row 2"),
        (lambda p: p.run([1, 1e200]), ValueError, "within.*row 1"),
        (lambda p: p.run([1, 1j]), (TypeError, ValueError), "real numbers"),
        (lambda p: p.run(np.ones((5, 2))), ValueError, r"shape \(n,\)"),
        (lambda p: p.update([1, 2]), ValueError, "one number"),
        (lambda p: p.update(-np.inf), ValueError, "within"),
        (lambda p: p.predict(0), ValueError, "n_steps"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(call, error, message):
    predictor = Predictor(2)
    with pytest.raises(error, match=message):
        call(predictor)
    assert predictor.predict() == [0]
