"""The Kalman filter when its covariances are wrong, or not given."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import DRIFT, MOTION, PLANE, error, path, tracker, with_outliers


@usually()
def test_a_car_that_starts_and_brakes_is_followed_as_by_the_plain_filter(rng):
    push = np.zeros(300)
    push[60:70], push[150:156], push[200:208] = 2, -3, 2.5
    truth = push.cumsum().cumsum()
    z = truth + rng.normal(size=300)
    robust, plain = (
        CorrentropyKalman(MOTION, [[1, 0]], 20 * DRIFT, 1, bandwidth=width).run(z).state[:, 0]
        for width in ("auto", math.inf)
    )
    assert np.std(robust - truth) < np.std(plain - truth)


@pytest.mark.parametrize(("process", "sensor"), [(0.01, 0.01), (100, 100), (0.01, 1), (1, 0.01)])
@usually()
def test_covariances_that_are_100_times_off_cost_little(rng, process, sensor):
    truth = path(rng, 600)
    z, hit = with_outliers(rng, truth, 0.03)
    found = CorrentropyKalman(*PLANE[:2], process * PLANE[2], sensor, covariance=1).run(z)
    knowing = tracker(bandwidth=math.inf).run(np.where(hit, np.nan, z))
    errors = [np.std(out.state[100:, ::2] - truth[100:]) for out in (found, knowing)]
    assert errors[0] < 1.3 * errors[1]


@usually()
def test_a_walk_whose_steps_grow_is_followed(rng):
    steps = rng.normal(size=1000) * np.geomspace(1, 30, 1000)
    out = CorrentropyKalman(1, 1, steps.var(), 1e-4).smooth(steps.cumsum())
    assert np.mean(out.weight < 0.5) < 0.005


@usually()
def test_a_precise_encoder_stays_in_use_when_the_vehicle_parks(rng):
    truth = np.minimum(np.arange(400.0), 100)
    z = np.c_[truth, truth + 5 * rng.normal(size=400)]
    out = CorrentropyKalman(MOTION, [[1, 0]] * 2, DRIFT, [1e-4, 25]).run(z)
    assert np.abs(out.state[120:, 0] - truth[120:]).max() < 0.01


@usually()
def test_fit_finds_the_covariances_through_outliers(rng):
    truth = path(rng, 2000)
    z = truth + with_outliers(rng, 0 * truth, 0.05)[0] * [0.5, 3]
    kalman = CorrentropyKalman.constant_velocity(2).fit(z)
    assert_allclose(np.diag(kalman.observation_noise), [0.25, 9], rtol=0.2)
    assert_allclose(np.diag(kalman.process_noise), 0.01, rtol=0.4)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@usually()
def test_no_covariance_need_be_given_in_any_unit(rng, unit):
    truth = path(rng, 600)
    z, hit = with_outliers(rng, truth, 0.05)
    knowing = tracker(bandwidth=math.inf).smooth(np.where(hit, np.nan, z))
    found = CorrentropyKalman(*PLANE[:2]).smooth(unit * z)
    assert np.std(found.state[:, ::2] / unit - truth) < 1.2 * error(knowing, truth)


def test_fit_keeps_zero_variances_and_resets_the_filter(rng):
    z = with_outliers(rng, path(rng, 200))[0][:, 0]
    kalman = CorrentropyKalman(MOTION, [[1, 0]], [0, 1], 1)
    kalman.run(z)
    assert kalman.fit(z) is kalman
    assert_array_equal(kalman.process_noise[0], 0)
    fresh = CorrentropyKalman(MOTION, [[1, 0]], kalman.process_noise, kalman.observation_noise)
    assert_array_equal(kalman.run(z).state, fresh.run(z).state)


def test_the_plain_log_likelihood_is_the_joint_normal_density(rng):
    z, steps = rng.normal(size=20), np.arange(1, 21)
    joint = 2 + 0.5 * np.minimum.outer(steps, steps) + 3 * np.eye(20)
    out = CorrentropyKalman(1, 1, 0.5, 3, covariance=2, bandwidth=math.inf).run(z)
    assert out.log_likelihood == pytest.approx(multivariate_normal(cov=joint).logpdf(z))


@usually()
def test_the_log_likelihood_favours_the_true_motion_among_outliers(rng):
    z = with_outliers(rng, path(rng, 500))[0][:, 0]
    trend, level = CorrentropyKalman(MOTION, [[1, 0]]), CorrentropyKalman(1, 1)
    assert trend.fit(z).run(z).log_likelihood > level.fit(z).run(z).log_likelihood


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CorrentropyKalman(1, 1).fit([1, 2, 3]), "fit needs 9 steps with a reading; got 3"),
        (lambda: CorrentropyKalman(1, 1).fit(np.ones(20), process_noise=1), "fit learns"),
        (lambda: CorrentropyKalman(1, 1, bandwidth=2).run([1]), "needs process_noise"),
    ],
)
def test_what_is_lacking_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
