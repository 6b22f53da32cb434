"""What the Kalman filter promises about its state and its arguments."""

import copy
import math
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from containers import CONTAINERS
from itlkit.filters import CorrentropyKalman
from tracks import MOTION, path, tracker, with_gaps, with_outliers


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))]
)
def test_calls_of_any_size_and_copies_give_the_same_bits(rng, clone):
    z = with_gaps(rng, with_outliers(rng, path(rng, 300))[0])
    z[100:] += 1000
    whole, kalman = tracker().run(z), tracker()
    assert_array_equal([kalman.update(row) for row in z[:108]], whole.state[:108])
    twin = clone(kalman)
    assert_array_equal(twin.weight, whole.weight[107])
    for each in (kalman, twin):
        assert each.run(z[:0]).covariance.shape == each.smooth(z[:0]).covariance.shape == (0, 4, 4)
        assert_array_equal(each.run(z[108:]).covariance, whole.covariance[108:])
    kalman.reset()
    assert_array_equal(kalman.run(z).state, whole.state)


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_same_result(rng, container):
    z, kalman = rng.integers(256, size=(30, 2)).astype(float), tracker()
    expected = tracker().run(z).state
    assert_array_equal(tracker().run(CONTAINERS[container](z)).state, expected)
    assert_array_equal(kalman.update(CONTAINERS[container](z[0])), expected[0])


def test_the_filter_keeps_its_own_copy_of_the_model():
    transition = np.eye(1)
    kalman = CorrentropyKalman(transition, 1, 0, 1, state=1, covariance=0)
    transition *= 2
    kalman.reset()
    assert kalman.update(np.nan) == 1


def test_a_call_that_fails_changes_nothing():
    def fails_at_five(x):
        return x + 1 if x[0] < 5 else 1 / 0

    extended = CorrentropyKalman(
        fails_at_five, 1, 1, 1, state=0, covariance=1, transition_jacobian=lambda x: 1
    )
    with pytest.raises(ZeroDivisionError):
        extended.run(np.full(9, np.nan))
    assert (extended.state, extended.covariance) == (0, 1)
    growing = CorrentropyKalman(1e100, 1, 1, 1, state=1, covariance=1)
    with pytest.raises(ValueError, match="beyond the range"):
        growing.run(np.full(9, np.nan))
    growing.update(np.nan)
    with pytest.raises(ValueError, match="beyond the range"):
        growing.update(np.nan)
    assert growing.state == 1e100


@pytest.mark.process
def test_ctrl_c_leaves_the_state_as_it_was():
    kalman = CorrentropyKalman(np.eye(1), np.ones((300, 1)), 1, np.eye(300) + 0.5, covariance=1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            kalman.run(np.ones((10_000, 300)))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert kalman.state == 0


def test_threads_take_turns_with_a_model_that_varies():
    kalman = CorrentropyKalman(np.arange(1.0, 13).reshape(-1, 1, 1), 1, 0, 1, state=1, covariance=0)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(kalman.run, [[np.nan] * 2] * 6))
    assert kalman.state == math.factorial(12)
    with pytest.raises(ValueError, match="covers 12 steps"):
        kalman.update(0)


def line(**changes):
    model = {
        "transition": MOTION,
        "observation": [1, 0],
        "process_noise": 1,
        "observation_noise": 1,
    }
    return CorrentropyKalman(**model | changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: line(transition=np.ones((3, 2))), r"transition must have shape \(2, 2\)"),
        (lambda: line(transition=[]), "transition must not be empty"),
        (lambda: line(observation=[[1, 0, 0]]), r"observation must have shape \(1, 2\)"),
        (lambda: line(observation=[1, np.nan]), "observation must be finite"),
        (lambda: line(process_noise=[[1, 0.5], [0, 1]]), "process_noise must be symmetric"),
        (lambda: line(process_noise=[[1, 2], [2, 1]]), "no negative variance"),
        (lambda: line(process_noise=[[0, 1], [1, 1]]), "no negative variance"),
        (lambda: line(process_noise=np.sum), "process_noise must hold real numbers"),
        (lambda: line(covariance=-1), "covariance must be a covariance"),
        (lambda: line(covariance=[np.eye(2)] * 3), r"covariance must .* \(2, 2\); got"),
        (lambda: line(control_matrix=np.ones((3, 2, 1))), r"control_matrix .* \(2, 1\); got"),
        (lambda: line(observation_noise=0), "positive definite"),
        (lambda: line(observation_noise=[[[1]], [[-1]]]), "at step 1"),
        (lambda: line(state=[1, 2, 3]), r"state must have shape \(2,\)"),
        (lambda: line(bandwidth=0), "bandwidth"),
        (lambda: line(bandwidth="wide"), "bandwidth"),
        (lambda: line(transition=np.sin), "transition_jacobian"),
        (lambda: line(transition=np.sin, transition_jacobian=np.diag), "needs a state"),
        (lambda: line(residual=1), "residual must be a function"),
        (lambda: line(residual=lambda z, h: [1, 2]).update(1), "residual's result at step 0"),
        (lambda: line().run(np.ones((3, 2))), r"must have shape \(steps, 1\)"),
        (lambda: line().run(1.0), r"must have shape \(steps, 1\)"),
        (lambda: line().run([1, np.inf]), "infinity in row 1"),
        (lambda: line().update(np.array([np.inf])), "infinity"),
        (lambda: line().update(np.ones(2)), "Use run for many"),
        (lambda: line().run([1j]), "Complex"),
        (lambda: line().run([1, 2], [[1, 1]]), "control must have one row per step"),
        (lambda: line().run([1], [[1, np.nan]]), "control must be finite"),
        (lambda: line().run([1], transition=[MOTION] * 2), "one matrix per step"),
        (lambda: line().run([1], noise=1), "unexpected keyword 'noise'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_vector_is_the_control_matrix_of_one_input():
    kalman = line(control_matrix=[0.5, 1], covariance=0, process_noise=0)
    assert kalman.update(np.nan, control=2).tolist() == [1, 2]


def test_one_number_is_the_noise_of_all_an_extended_filters_sensors():
    twice = {"observation": lambda x: [x[0], x[0]], "observation_jacobian": lambda x: [1, 1]}
    kalman = line(transition=1, state=0, covariance=0, bandwidth=np.inf, **twice)
    assert kalman.update([1, 2]) == pytest.approx([1])
