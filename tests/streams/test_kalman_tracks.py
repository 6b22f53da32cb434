"""The model of constant velocity, uneven times, and many tracks in one call."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import path, tracker, with_gaps, with_outliers


def fixes(rng, steps=100):
    times = rng.exponential(size=steps).cumsum()
    return times, np.outer(times, [3, -1]) + rng.standard_t(2, size=(steps, 2))


def test_times_stand_for_the_stack_of_matrices(rng):
    times, z = fixes(rng)
    dt, start = np.diff(times, prepend=times[0]), {"covariance": 9, "bandwidth": math.inf}
    F = np.array([np.kron([[1, t], [0, 1]], np.eye(2)) for t in dt])
    Q = np.array([np.kron([[t**3 / 3, t**2 / 2], [t**2 / 2, t]], np.diag([1, 2])) for t in dt])
    found = CorrentropyKalman.constant_velocity(2, [1, 2], 1, **start).smooth(z, times=times)
    expected = CorrentropyKalman(F, np.eye(2, 4), Q, 1, **start).smooth(z)
    assert_allclose(found.state, expected.state, atol=1e-9)


def test_dates_count_in_days(rng):
    seconds = np.cumsum(rng.integers(1, 100, 100))
    z = rng.normal(size=100) + seconds
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")
    out = CorrentropyKalman.constant_velocity(1).smooth(z, times=dates)
    assert_allclose(out.state[:, 1], 86_400, rtol=0.05)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("method", ["run", "smooth"])
@usually()
def test_the_unit_of_time_does_not_matter(rng, method, unit):
    times, z = fixes(rng)
    first, second = (
        getattr(CorrentropyKalman.constant_velocity(2), method)(z, times=each).state
        for each in (times, unit * times)
    )
    assert_allclose(second[2:] * [1, 1, unit, unit], first[2:], atol=0.05)


def test_the_clock_runs_on_across_calls_and_copies(rng):
    times, z = fixes(rng)
    whole = CorrentropyKalman.constant_velocity(2, 0.01, 1).run(z, times=times)
    kalman = CorrentropyKalman.constant_velocity(2, 0.01, 1)
    states = [kalman.update(row, times=at) for row, at in zip(z[:30], times, strict=False)]
    rest = pickle.loads(pickle.dumps(kalman)).run(z[30:], times=times[30:])
    assert_allclose(np.r_[states, rest.state], whole.state, atol=1e-9)


@pytest.mark.parametrize("method", ["run", "smooth"])
def test_many_tracks_equal_one_call_each_and_leave_the_filter(rng, method):
    z = np.array([with_gaps(rng, with_outliers(rng, path(rng, 80))[0]) for _ in range(7)])
    kalman = tracker()
    for threads in (1, 2):
        many = getattr(kalman, method)(z, n_threads=threads)
        for number, track in enumerate(z):
            one = getattr(tracker(), method)(track)
            assert_array_equal(many.state[number], one.state)
            assert_array_equal(many.weight[number], one.weight)
            assert many.log_likelihood[number] == one.log_likelihood
    assert_array_equal(kalman.state, 0)


def test_each_track_may_have_its_own_times(rng):
    times, z = map(np.array, zip(fixes(rng), fixes(rng), strict=True))
    kalman = CorrentropyKalman.constant_velocity(2, 0.01, 1)
    many = kalman.smooth(z, times=times)
    assert_allclose(many.state[1], kalman.smooth(z[1], times=times[1]).state)


@pytest.mark.parametrize(
    ("times", "message"),
    [([1, 2], "one time per step"), ([1, 3, 2], "times must not"), ([1, np.nan, 2], "times")],
)
def test_bad_times_are_named_and_change_nothing(times, message):
    kalman = CorrentropyKalman.constant_velocity(1)
    with pytest.raises(ValueError, match=message):
        kalman.run([4, 5, 6], times=times)
    assert_array_equal(kalman.state, 0)


def test_times_need_the_model_of_constant_velocity():
    with pytest.raises(TypeError, match="constant_velocity"):
        CorrentropyKalman(1, 1).run([1, 2], times=[1, 2])
