"""The Kalman filter beside the textbook, and its rounding."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

from itlkit import reference
from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import MOTION, PLANE, error, path, tracker, with_gaps, with_outliers


def random_model(rng, n, m, steps=(), correlated=True):
    def covariance(size):
        root = rng.normal(size=(*steps, size, size + 2))
        return root @ root.swapaxes(-1, -2) / size

    transition = 0.9 * np.linalg.qr(rng.normal(size=(*steps, n, n)))[0]
    noise = covariance(m) * (1 if correlated else np.eye(m))
    return transition, rng.normal(size=(*steps, m, n)), covariance(n), noise


def posterior(model, z, shift):
    """The mean and covariances of all states, by conditioning one joint normal on all of z."""
    F, H, Q, R = model
    steps, n = len(z), F.shape[-1]
    mean, root, means, roots = np.zeros(n), np.eye(n, n * (steps + 1)), [], []
    for t in range(steps):
        mean, root = F[t] @ mean + shift[t], F[t] @ root
        root[:, n * (t + 1) : n * (t + 2)] = np.linalg.cholesky(Q[t])
        means.append(mean)
        roots.append(root)
    mean, prior, seen = (
        np.concatenate(means),
        np.vstack(roots) @ np.vstack(roots).T,
        ~np.isnan(z.ravel()),
    )
    rows, noise = block_diag(*H)[seen], block_diag(*R)[seen][:, seen]
    gain = np.linalg.solve(rows @ prior @ rows.T + noise, rows @ prior).T
    blocks = (prior - gain @ rows @ prior).reshape(steps, n, steps, n)
    return (mean + gain @ (z.ravel()[seen] - rows @ mean)).reshape(steps, n), np.einsum(
        "titj->tij", blocks
    )


each_size = pytest.mark.parametrize(
    ("n", "m"), [(1, 1), (3, 2), (4, 9), (7, 3), (12, 6), (13, 4), (18, 17)]
)


@each_size
@pytest.mark.parametrize("bandwidth", [2.0, math.inf])
@pytest.mark.parametrize("correlated", [False, True])
def test_filter_and_smoother_equal_the_reference(rng, bandwidth, n, m, correlated):
    model = random_model(rng, n, m, correlated=correlated)
    # So small that only the lone outliers surprise. Three in a row would be taken for a jump.
    z = with_gaps(rng, rng.uniform(-0.5, 0.5, (60, m)) * np.sqrt(np.diag(model[3])))
    z[::20, 0] += 1e4
    start = {"state": 0.1 * rng.normal(size=n), "covariance": np.eye(n), "bandwidth": bandwidth}
    ours, theirs = CorrentropyKalman(*model, **start), reference.CorrentropyKalman(*model, **start)
    for method in ("smooth", "run"):
        for found, expected in zip(
            getattr(ours, method)(z), getattr(theirs, method)(z), strict=True
        ):
            assert_allclose(found, expected, 1e-8, 1e-9)


@each_size
@pytest.mark.parametrize("correlated", [False, True])
@usually()
def test_the_default_is_near_a_plain_filter_that_knows_the_outliers(rng, n, m, correlated):
    model = F, H, Q, R = random_model(rng, n, m, correlated=correlated)
    truth = rng.multivariate_normal(np.zeros(n), Q, 400)
    for step in range(1, 400):
        truth[step] += F @ truth[step - 1]
    z = with_gaps(rng, truth @ H.T + rng.multivariate_normal(np.zeros(m), R, 400))
    hit = rng.random(z.shape) < 0.03
    for method in ("smooth", "run"):
        ours, knowing = (
            getattr(CorrentropyKalman(*model, covariance=Q, bandwidth=width), method)(readings)
            for width, readings in (("auto", z + 1e4 * hit), (math.inf, np.where(hit, np.nan, z)))
        )
        assert np.std(ours.state - truth) < 1.1 * np.std(knowing.state - truth)


@pytest.mark.parametrize("given", ["at the start", "in the call"])
def test_a_varying_model_with_control_and_gaps_gives_the_exact_posterior(rng, given):
    model, z = random_model(rng, 3, 2, (25,)), with_gaps(rng, rng.normal(size=(25, 2)))
    gain, control = rng.normal(size=(3, 2)), rng.normal(size=(25, 2))
    names = ("transition", "observation", "process_noise", "observation_noise")
    own, keywords = (
        (model, {})
        if given == "at the start"
        else (random_model(rng, 3, 2), dict(zip(names, model, strict=True)))
    )
    kalman = CorrentropyKalman(*own, covariance=1, bandwidth=math.inf, control_matrix=gain)
    state, covariance = posterior(model, z, control @ gain.T)
    smoothed = kalman.smooth(z, control, **keywords)
    assert_allclose(smoothed.state, state, atol=1e-9)
    assert_allclose(smoothed.covariance, covariance, atol=1e-9)
    assert_array_equal(smoothed.weight, np.where(np.isnan(z), np.nan, 1))
    for t in range(25):
        kalman.update(z[t], control[t], **{name: part[t] for name, part in keywords.items()})
    assert_allclose(kalman.state, state[-1], atol=1e-9)
    assert_allclose(kalman.covariance, covariance[-1], atol=1e-9)


def test_a_replaced_matrix_lasts_for_one_call(rng):
    kalman = CorrentropyKalman(1, 1, 0, 1, state=1, covariance=0)
    assert [
        kalman.update(np.nan),
        kalman.update(np.nan, transition=3),
        kalman.update(np.nan, 2),
    ] == [1, 3, 5]
    assert kalman.update(np.nan) == 5


def test_the_plain_filter_agrees_with_statsmodels_and_filterpy(rng):
    theirs = pytest.importorskip("statsmodels.tsa.statespace.kalman_smoother")
    other = pytest.importorskip("filterpy.kalman").KalmanFilter(5, 3)
    F, H, Q, R = other.F, other.H, other.Q, other.R = random_model(rng, 5, 3)
    z, kalman = (
        rng.normal(size=(200, 3)),
        CorrentropyKalman(F, H, Q, R, covariance=1, bandwidth=math.inf),
    )
    smoothed, filtered = kalman.smooth(z), kalman.run(z)
    states, covariances, *_ = other.batch_filter(z[..., None])
    assert_allclose(filtered.state, states[..., 0], atol=1e-9)
    assert_allclose(filtered.covariance, covariances, atol=1e-9)
    peer = theirs.KalmanSmoother(
        3, 5, transition=F, design=H, state_cov=Q, obs_cov=R, selection=np.eye(5), tolerance=0
    )
    peer.bind(z)
    peer.initialize_known(np.zeros(5), F @ F.T + Q)
    found = peer.smooth()
    assert_allclose(filtered.state, found.filtered_state.T, atol=1e-9)
    assert_allclose(smoothed.state, found.smoothed_state.T, atol=1e-9)
    assert_allclose(smoothed.covariance, found.smoothed_state_cov.T, atol=1e-9)


def test_linear_functions_give_the_linear_filter(rng):
    F, H, Q, R = PLANE
    z, control = (
        with_gaps(rng, with_outliers(rng, path(rng, 200))[0]),
        0.01 * rng.normal(size=(200, 4)),
    )
    z[100:] += 500
    extended = CorrentropyKalman(
        lambda x, u: F @ x + u,
        lambda x: H @ x,
        Q,
        R,
        state=np.zeros(4),
        covariance=1,
        transition_jacobian=lambda x, u: F,
        observation_jacobian=lambda x: H,
    )
    for method in ("smooth", "run"):
        found, expected = (getattr(each, method)(z, control) for each in (extended, tracker()))
        assert_allclose(found.state, expected.state, atol=1e-6)


@usually()
def test_range_and_bearing_are_tracked_across_the_cut_of_the_angle(rng):
    def radar(x):
        return np.array([np.hypot(x[0], x[2]), np.arctan2(x[2], x[0])])

    def slopes(x):
        r = np.hypot(x[0], x[2])
        return np.array([[x[0] / r, 0, x[2] / r, 0], [-x[2] / r**2, 0, x[0] / r**2, 0]])

    def wrapped(z, expected):
        return [z[0] - expected[0], (z[1] - expected[1] + np.pi) % (2 * np.pi) - np.pi]

    truth = np.c_[np.full(200, -100.0), np.linspace(5, -5, 200)]
    z = (
        np.array([radar([x, 0, y]) for x, y in truth])
        + [1, 0.01] * with_outliers(rng, 0 * truth)[0]
    )
    kalman = CorrentropyKalman(
        PLANE[0],
        radar,
        PLANE[2],
        [1, 1e-4],
        state=[-100, 0, 5, 0],
        covariance=1,
        observation_jacobian=slopes,
        residual=wrapped,
    )
    result = kalman.run(with_gaps(rng, z))
    assert error(result, truth) < 0.9
    assert (result.weight[120:, 1] > 0.5).mean() > 0.5


def assert_sound(covariances):
    assert_array_equal(covariances, covariances.swapaxes(1, 2))
    deviations = np.sqrt(np.einsum("tii->ti", covariances))
    assert np.linalg.eigvalsh(covariances / deviations[:, :, None] / deviations[:, None]).min() > 0


def test_the_states_units_do_not_matter(rng):
    (F, H, Q, R), units = random_model(rng, 4, 2), np.array([1e-12, 1, 1e6, 1e12])
    z = with_outliers(rng, np.zeros((300, 2)))[0]
    scaled = CorrentropyKalman(
        units[:, None] * F / units, H / units, np.outer(units, units) * Q, R, covariance=units**2
    )
    for method in ("smooth", "run"):
        result = getattr(scaled, method)(z)
        assert_allclose(
            result.state / units,
            getattr(CorrentropyKalman(F, H, Q, R, covariance=1), method)(z).state,
            atol=1e-8,
        )
        assert_sound(result.covariance)


@pytest.mark.parametrize("bandwidth", ["auto", math.inf])
@pytest.mark.parametrize("start", [1e8, 1e16, 1e30])
def test_covariances_stay_positive_when_a_sensor_is_far_finer_than_the_start(rng, bandwidth, start):
    motion = [[1, 1, 0.5], [0, 1, 1], [0, 0, 1]]
    kalman = CorrentropyKalman(
        motion, [[1, 1, 0], [1, 1 + 1e-6, 0]], 0, 1e-6, covariance=start, bandwidth=bandwidth
    )
    result = kalman.run(5 + 1e-3 * rng.normal(size=(200, 2)))
    assert_sound(result.covariance)
    assert_allclose(result.state[-1], [5, 0, 0], atol=1e-3)


@pytest.mark.slow
def test_covariances_stay_positive_over_a_million_steps(rng):
    kalman = CorrentropyKalman(MOTION, [[1, 0]], [0, 1e-20], 1)
    for _ in range(10):
        assert_sound(kalman.run(rng.standard_t(2, 100_000)).covariance[::100])


@pytest.mark.parametrize("fading", [0, 1e-12, 0.5])
@usually(0.9, 25)
def test_smoothing_needs_no_transition_that_can_be_reversed(rng, fading):
    z = 50 + rng.normal(size=60)
    out = CorrentropyKalman(np.diag([1, fading]), [[1, 1]], 0.01, 1).smooth(z)
    assert np.abs(out.state.sum(axis=1) - 50).max() < 3
