"""The Kalman filter among outliers, bursts and true jumps."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import DRIFT, MOTION, error, path, tracker, with_outliers


@usually(0.98, 9)
def test_normal_noise_costs_little_and_outliers_little_more(rng):
    truth = path(rng, 20_000)
    z = truth + rng.normal(size=truth.shape)
    assert error(tracker().run(z), truth) < 1.03 * error(tracker(bandwidth=math.inf).run(z), truth)
    z, hit = with_outliers(rng, truth)
    result, knowing = tracker().run(z), tracker(bandwidth=math.inf).run(np.where(hit, np.nan, z))
    assert error(result, truth) < 1.1 * error(knowing, truth)
    assert np.median(result.weight[hit]) < 0.01 < 0.95 < np.median(result.weight[~hit])
    assert error(tracker().smooth(z), truth) < 0.65 * error(result, truth)
    claimed = np.sqrt(result.covariance[:, 0, 0].mean())
    assert claimed == pytest.approx(error(result, truth), rel=0.1)


@pytest.mark.parametrize("size", [100, 1e9, 1e300])
@pytest.mark.parametrize("correlation", [0, 0.6])
@usually()
def test_a_burst_from_one_sensor_leaves_the_other_in_use(rng, size, correlation):
    truth = path(rng, 200)
    z = truth + rng.normal(size=truth.shape)
    z[100:108, 0] += size
    noise = [[1, correlation], [correlation, 1]]
    result = tracker().run(z, observation_noise=noise)
    assert result.weight[100:108, 0].max() < 0.01
    # Through the correlation, an offset that swamps the first sensor's digits spoils the second.
    assert result.weight[100:108, 1].mean() > 0.4 or (correlation and size == 1e300)
    assert error(result, truth) < 1


@pytest.mark.parametrize("fault", ["bias", "noise"])
@usually()
def test_a_sensor_that_fails_for_good_is_outvoted_even_across_a_jump(rng, fault):
    truth = path(rng, 2000)[:, 0] + 1000 * (np.arange(2000) >= 1500)
    z = truth[:, None] + rng.normal(size=(2000, 3))
    z[500:, 0] += 50 if fault == "bias" else 50 * rng.normal(size=1500)
    result = CorrentropyKalman(MOTION, [[1, 0]] * 3, DRIFT, 1).run(z)
    assert np.abs(np.delete(result.state[:, 0] - truth, np.s_[1500:1530]))[10:].max() < 2.5
    assert result.weight[600:1500, 0].mean() < 0.1 < 0.9 < result.weight[600:1500, 1:].mean()


@pytest.mark.parametrize("size", [6, 15, 60, 1e4, 1e12])
@pytest.mark.parametrize("power", [0, 1], ids=["position", "velocity"])
@pytest.mark.parametrize("bandwidth", ["auto", 2.0])
@usually(0.9, 25)
def test_a_true_jump_is_followed(rng, size, power, bandwidth):
    truth = path(rng, 400)
    truth[300:, 0] += size * np.arange(1, 101) ** power
    z = truth + rng.normal(size=truth.shape)
    assert np.abs(tracker(bandwidth=bandwidth).run(z).state[320:, ::2] - truth[320:]).max() < 3
    if size > 20:
        assert np.abs(tracker(bandwidth=bandwidth).smooth(z).state[:, ::2] - truth).max() < 3


@usually()
def test_a_jump_is_followed_by_a_sensor_that_seldom_reports(rng):
    truth = path(rng, 1000) / 100
    truth[500:, 0] += 1e4
    z = truth + rng.normal(size=truth.shape)
    z[np.arange(1000) % 10 > 0, 0] = np.nan
    assert np.abs(tracker().run(z).state[700::10, 0] - truth[700::10, 0]).max() < 6


@pytest.mark.parametrize("method", ["run", "smooth"])
@usually()
def test_a_jump_that_only_a_slow_sensor_sees_is_followed(rng, method):
    truth = 500.0 * (np.arange(500) >= 200)
    z = np.column_stack([truth, np.zeros(500)]) + rng.normal(size=(500, 2)) * [1, 0.1]
    z[np.arange(500) % 5 > 0, 0] = np.nan
    z[215, 0] += 1e4
    out = getattr(CorrentropyKalman(MOTION, np.eye(2), DRIFT, [1, 0.01]), method)(z)
    assert np.abs(out.state[:, 0] - truth)[350:].max() < 4


@pytest.mark.parametrize("method", ["run", "smooth"])
@pytest.mark.parametrize("garbage", [1, 3, 4, 5])
@usually()
def test_a_sensor_that_fails_and_falls_silent_does_not_hide_a_later_jump(rng, method, garbage):
    truth = 500.0 * (np.arange(400) >= 200)
    z = truth[:, None] + rng.normal(size=(400, 2))
    z[100:, 1] = np.nan
    z[100 : 100 + garbage, 1] = 50
    out = getattr(CorrentropyKalman(MOTION, [[1, 0], [1, 0]], DRIFT, 1), method)(z)
    assert np.abs(out.state[:, 0] - truth)[230:].max() < 4


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize("offset", [1e3, 1e6])
@usually()
def test_two_sensors_outvote_a_third_at_the_start_and_after_a_jump(rng, bad, offset):
    truth = 500.0 * (np.arange(300) >= 200)
    z = truth[:, None] + rng.normal(size=(300, 3))
    z[:, bad] += offset
    out = CorrentropyKalman(MOTION, [[1, 0]] * 3, DRIFT, 1).run(z)
    assert np.abs(out.state[:, 0] - truth)[np.r_[:200, 220:300]].max() < 4
    assert out.weight[:200, bad].max() < 1e-3


@pytest.mark.parametrize("sampling", ["exponential", "bunched"])
@usually()
def test_uneven_sampling_does_not_unsettle_an_old_track(rng, sampling):
    dt = rng.exponential(size=8000) if sampling == "exponential" else np.tile([10, 1, 1, 1], 2000)
    F = np.array([[dt**0, dt], [0 * dt, dt**0]]).transpose(2, 0, 1)
    Q = np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]).transpose(2, 0, 1)
    kicks = np.einsum("tij,tj->it", np.linalg.cholesky(Q), rng.normal(size=(8000, 2)))
    truth = np.cumsum(kicks[0] + dt * (np.cumsum(kicks[1]) - kicks[1]))
    z = truth + rng.normal(size=8000) * np.where(rng.random(8000) < 0.1, 60, 1)
    robust, plain = (
        np.std(CorrentropyKalman(F, [[1, 0]], Q, 1, bandwidth=width).run(z).state[:, 0] - truth)
        for width in ("auto", math.inf)
    )
    assert robust < (0.7 if sampling == "exponential" else 1.05) * plain


@usually()
def test_a_target_that_stops_keeps_its_steady_sensor(rng):
    truth = np.minimum(0.3 * np.arange(300), 30)
    noisy = truth + 5 * rng.normal(size=300)
    # A sensor that only rounds repeats itself beside a noisy one.
    out = CorrentropyKalman(MOTION, [[1, 0]] * 2, DRIFT, [1 / 12, 25]).run(
        np.c_[truth.round(), noisy]
    )
    assert out.weight[120:, 0].mean() > 0.9
    assert tracker().run(np.c_[truth, noisy / 5]).state[-1, 0] == pytest.approx(30)


@pytest.mark.parametrize("size", [1e3, 1e12, 1e300])
@usually()
def test_a_burst_of_erratic_readings_is_no_jump(rng, size):
    truth = path(rng, 200)
    z = truth + rng.normal(size=truth.shape)
    z[100:108] += size * rng.normal(size=(8, 2))
    assert np.abs(tracker().run(z).state[:, ::2] - truth).max() < 8


@usually()
def test_smoothing_leaves_out_a_burst_that_returns_to_the_track(rng):
    truth = path(rng, 200)
    z = truth + rng.normal(size=truth.shape)
    z[100:110] += 17 / np.sqrt(2)
    out = tracker().smooth(z)
    assert np.abs(out.state[:, ::2] - truth).max() < 3
    assert out.weight[100:110].max() < 0.1


@pytest.mark.parametrize("method", ["run", "smooth"])
@usually(0.9, 25)
def test_turning_the_map_does_not_change_the_track(rng, method):
    truth, turn = path(rng, 300), np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    z = truth + rng.normal(size=truth.shape)
    for at in range(40, 300, 40):
        angle = rng.uniform(0, 2 * np.pi)
        z[at : at + 6] += 30 * np.array([np.cos(angle), np.sin(angle)])
    first, second = (getattr(tracker(), method)(each).state[:, ::2] for each in (z, z @ turn))
    assert np.sqrt(np.mean((first @ turn - second) ** 2)) < 0.2


def test_a_missing_reading_has_another_weight_than_a_rejected_one(rng):
    z = path(rng, 60) + rng.normal(size=(60, 2))
    z[40], z[50] = np.nan, 1e4
    for out in (tracker().smooth(z), tracker().run(z)):
        assert_array_equal(np.isnan(out.weight), np.isnan(z))
        assert out.weight[50].max() < 1e-3
