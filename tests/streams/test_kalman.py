import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

from itlkit import reference
from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import DRIFT, MOTION, PLANE, error, path, tracker, with_gaps, with_outliers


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
    assert_array_equal(smoothed.weight, ~np.isnan(z))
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


@usually(0.98, 9)
def test_normal_noise_costs_little_and_outliers_little_more(rng):
    truth = path(rng, 20_000)
    z = truth + rng.normal(size=truth.shape)
    assert error(tracker().run(z), truth) < 1.01 * error(tracker(bandwidth=math.inf).run(z), truth)
    z, hit = with_outliers(rng, truth)
    result, knowing = tracker().run(z), tracker(bandwidth=math.inf).run(np.where(hit, np.nan, z))
    assert error(result, truth) < 1.05 * error(knowing, truth)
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
    assert result.weight[100:108, 0].max() < 0.01 < 0.7 < result.weight[100:108, 1].mean()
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


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@usually()
def test_the_default_start_suits_any_unit_and_origin(rng, unit):
    truth = path(rng, 100) + 4e4
    z = unit * (truth + rng.normal(size=truth.shape))
    result = CorrentropyKalman(*PLANE[:2], PLANE[2] * unit**2, unit**2).run(z)
    assert np.abs(result.state[:, ::2] / unit - truth).max() < 4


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


@pytest.mark.parametrize("bandwidth", ["auto", 3.0])
@pytest.mark.parametrize("drift", [1e-2, 1e-8])
@pytest.mark.parametrize("late", [0, 20])
@usually()
def test_the_default_start_suits_a_fast_track_far_from_the_origin(rng, bandwidth, drift, late):
    truth = 6.4e6 + np.arange(60)[:, None] * [7000, -300]
    z = truth + rng.normal(size=truth.shape)
    z[:late, 1] = np.nan
    out = CorrentropyKalman(*PLANE[:2], drift, 1, bandwidth=bandwidth).run(z)
    assert np.abs(out.state[:, ::2] - truth)[~np.isnan(z)].max() < 4


@pytest.mark.parametrize("method", ["run", "smooth"])
@usually()
def test_a_jump_that_only_a_slow_sensor_sees_is_followed(rng, method):
    truth = 500.0 * (np.arange(500) >= 200)
    z = np.column_stack([truth, np.zeros(500)]) + rng.normal(size=(500, 2)) * [1, 0.1]
    z[np.arange(500) % 5 > 0, 0] = np.nan
    z[215, 0] += 1e4  # Ends the first challenger, between two readings.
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


@pytest.mark.parametrize("size", [40, 100, 1e6])
@pytest.mark.parametrize("at", [0, 1, 2, 3, 900, 901, 902])
@pytest.mark.parametrize("spare", [False, True], ids=["two sensors", "and a silent one"])
@usually(0.85, 40)
def test_an_outlier_at_the_start_or_after_a_long_gap_spoils_only_its_own_step(rng, size, at, spare):
    truth = path(rng, 960)
    z = truth + rng.normal(size=truth.shape)
    z[100:900] = np.nan
    z[at, 0] += size
    others = np.setdiff1d(np.r_[:100, 900:960], at)
    rows = PLANE[1][[0, 1, 0][: 2 + spare]]
    z = np.c_[z, np.full((960, int(spare)), np.nan)]
    kalman = CorrentropyKalman(PLANE[0], rows, PLANE[2], 1)
    smoothed, filtered = kalman.smooth(z), kalman.run(z)
    # The reading that ends the gap may be an outlier, so it is not quite taken at face value.
    assert np.abs(filtered.state[:, ::2] - truth)[others[others != 900]].max() < 4 + 1e-4 * size
    assert np.abs(smoothed.state[:, ::2] - truth)[np.r_[others, at]].max() < 5
    assert at >= 900 or smoothed.weight[at, 0] < 0.05


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize("size", [14, 20])
def test_an_early_outlier_too_small_to_surprise_does_not_hold_the_track(at, size):
    z = size * (np.arange(12) == at)
    out = CorrentropyKalman(MOTION, [[1, 0]], DRIFT, 1).run(z)
    assert np.abs(out.state[3:, 0]).max() < 3


@usually(0.995, 200)
def test_smoothing_from_the_default_start_is_as_good_as_knowing_the_outliers(rng):
    truth = path(rng, 50)
    hit = rng.random(truth.shape) < 0.1
    z = truth + rng.normal(size=truth.shape) * np.where(hit, 30, 1)
    known = CorrentropyKalman(*PLANE, bandwidth=math.inf).smooth(np.where(hit, np.nan, z))
    assert np.abs(CorrentropyKalman(*PLANE).smooth(z).state - known.state)[:20].max() < 4


@usually()
def test_smoothing_sees_through_outliers_in_line_under_a_model_that_varies(rng):
    dt, push = rng.uniform(0.5, 1.5, 60), 3 * rng.normal(size=(60, 1))
    F = np.array([[dt**0, dt], [0 * dt, dt**0]]).transpose(2, 0, 1)
    truth = np.cumsum(dt * (np.cumsum(push) - push[:, 0]))
    z = truth + rng.normal(size=60)
    z[:4] += 30 + 10 * np.cumsum(dt)[:4]
    out = CorrentropyKalman(F, [[1, 0]], DRIFT, 1, control_matrix=[[0], [1]]).smooth(z, push)
    assert np.abs(out.state[:, 0] - truth).max() < 3
    assert out.weight[:4].max() == 0


@pytest.mark.parametrize("at", [6, 10, 20])
@usually()
def test_smoothing_keeps_a_true_jump_soon_after_the_start(rng, at):
    truth = path(rng, 80) + 100 * (np.arange(80) >= at)[:, None]
    out = CorrentropyKalman(*PLANE).smooth(truth + rng.normal(size=truth.shape))
    assert np.abs(out.state[:, ::2] - truth).max() < 4


@pytest.mark.parametrize("fading", [0, 1e-12, 0.5])
@usually(0.9, 25)
def test_smoothing_needs_no_transition_that_can_be_reversed(rng, fading):
    z = 50 + rng.normal(size=60)
    out = CorrentropyKalman(np.diag([1, fading]), [[1, 1]], 0.01, 1).smooth(z)
    assert np.abs(out.state.sum(axis=1) - 50).max() < 3


@pytest.mark.parametrize(("axes", "mixed"), [(2, False), (6, False), (20, False), (20, True)])
def test_the_default_start_settles_among_outliers_however_many_the_sensors(rng, axes, mixed):
    F, H, Q = (np.kron(np.eye(axes), part) for part in (MOTION, [[1, 0]], DRIFT))
    basis = np.linalg.qr(rng.normal(size=F.shape))[0] if mixed else np.eye(len(F))
    model = basis @ F @ basis.T, H @ basis.T, basis @ Q @ basis.T, 1
    early, late = [], []
    for _ in range(15):
        truth = np.hstack([path(rng, 200) for _ in range(axes // 2)])
        z = with_outliers(rng, truth)[0]
        robust, plain = (
            CorrentropyKalman(*model, bandwidth=width).run(z).state @ model[1].T - truth
            for width in ("auto", math.inf)
        )
        late.append(np.sqrt(np.mean(robust[120:] ** 2)))
        early.append(np.abs(robust[:30]).mean() / np.abs(plain[:30]).mean())
    assert np.sort(late)[-3] < 1
    assert mixed or np.median(early) < 0.5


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
    assert robust < 0.7 * plain


@pytest.mark.parametrize("method", ["run", "smooth"])
@pytest.mark.parametrize("origin", [1e10, -1e14])
@pytest.mark.parametrize("design", ["together", "one late", "mixed"])
@usually()
def test_the_default_start_suits_readings_far_beyond_their_noise(rng, method, origin, design):
    F, H, Q, R = PLANE
    truth = path(rng, 60) + origin * np.array([1, 0.3])
    mixing = np.array([[1, 0.5], [-0.2, 1]]) if design == "mixed" else np.eye(2)
    z = truth @ mixing.T + rng.normal(size=truth.shape)
    z[: 20 * (design == "one late"), 1] = np.nan
    out = getattr(CorrentropyKalman(F, mixing @ H, Q, R), method)(z)
    assert np.abs(out.state[:, ::2] - truth)[~np.isnan(z)].max() < 4


@pytest.mark.parametrize("method", ["run", "smooth"])
@pytest.mark.parametrize("frozen", [0, 1])
@pytest.mark.parametrize("step", [1e-9, 0.1])
@usually()
def test_a_frozen_sensor_is_left_out_until_it_moves(rng, method, frozen, step):
    truth = path(rng, 400)[:, 0]
    z = np.round((truth[:, None] + rng.normal(size=(400, 2))) / step) * step
    z[100:300, frozen] = z[99, frozen]
    out = getattr(CorrentropyKalman(MOTION, [[1, 0]] * 2, DRIFT, 1), method)(z)
    assert np.abs(out.state[:, 0] - truth)[5:].max() < 3.5
    assert out.weight[105:300, frozen].max() == 0
    assert out.weight[310:, frozen].mean() > 0.9


@usually()
def test_a_target_that_stops_is_not_taken_for_a_frozen_sensor(rng):
    truth = np.minimum(0.3 * np.arange(300), 30)
    noisy = truth + 5 * rng.normal(size=300)
    # A sensor that only rounds repeats itself beside a noisy one.
    out = CorrentropyKalman(MOTION, [[1, 0]] * 2, DRIFT, [1 / 12, 25]).run(
        np.c_[truth.round(), noisy]
    )
    assert out.weight[120:, 0].min() > 0.5
    # One that is finer than it was said to be has no stand-in in a sensor of another axis.
    assert tracker().run(np.c_[truth, noisy / 5]).state[-1, 0] == pytest.approx(30)


@pytest.mark.parametrize(("gap", "size"), [(10, 8), (20, 15), (40, 30), (40, 60), (100, 150)])
@usually()
def test_an_outlier_that_ends_a_gap_is_soon_given_up(rng, gap, size):
    truth = path(rng, 160 + gap)
    z = truth + rng.normal(size=truth.shape)
    z[100 : 100 + gap] = np.nan
    z[100 + gap, 0] += size
    assert np.abs(tracker().run(z).state[:, ::2] - truth)[103 + gap :].max() < 4
