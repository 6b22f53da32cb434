"""The Kalman filter where it must take readings on trust: at the start, and after a gap."""

import math

import numpy as np
import pytest

from itlkit.filters import CorrentropyKalman
from rates import usually
from tracks import DRIFT, MOTION, PLANE, path, tracker, with_outliers


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@usually()
def test_the_default_start_suits_any_unit_and_origin(rng, unit):
    truth = path(rng, 100) + 4e4
    z = unit * (truth + rng.normal(size=truth.shape))
    result = CorrentropyKalman(*PLANE[:2], PLANE[2] * unit**2, unit**2).run(z)
    assert np.abs(result.state[:, ::2] / unit - truth).max() < 4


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


@pytest.mark.parametrize("size", [40, 100, 1e6])
@pytest.mark.parametrize("at", [0, 1, 2, 3, 900, 901, 902])
@pytest.mark.parametrize("spare", [False, True], ids=["two sensors", "and a silent one"])
@usually(0.85, 40)
def test_an_outlier_at_the_start_or_after_a_long_gap_is_soon_given_up(rng, size, at, spare):
    truth = path(rng, 960)
    z = truth + rng.normal(size=truth.shape)
    z[100:900] = np.nan
    z[at, 0] += size
    others = np.setdiff1d(np.r_[:100, 900:960], [at, 2 if at == 0 else at])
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


@usually(0.95, 100)
def test_smoothing_from_the_default_start_is_as_good_as_knowing_the_outliers(rng):
    truth = path(rng, 50)
    hit = rng.random(truth.shape) < 0.1
    z = truth + rng.normal(size=truth.shape) * np.where(hit, 30, 1)
    known = CorrentropyKalman(*PLANE, bandwidth=math.inf).smooth(np.where(hit, np.nan, z))
    assert np.abs(CorrentropyKalman(*PLANE).smooth(z).state - known.state)[:20].max() < 4


@usually()
def test_first_outliers_in_line_do_not_hold_the_smoothed_track_of_a_model_that_varies(rng):
    dt, push = rng.uniform(0.5, 1.5, 60), 3 * rng.normal(size=(60, 1))
    F = np.array([[dt**0, dt], [0 * dt, dt**0]]).transpose(2, 0, 1)
    truth = np.cumsum(dt * (np.cumsum(push) - push[:, 0]))
    z = truth + rng.normal(size=60)
    z[:3] += 30 + 10 * np.cumsum(dt)[:3]
    out = CorrentropyKalman(F, [[1, 0]], DRIFT, 1, control_matrix=[[0], [1]]).smooth(z, push)
    assert np.abs(out.state[:, 0] - truth)[5:].max() < 3


@pytest.mark.parametrize("at", [10, 20])
@usually()
def test_smoothing_keeps_a_true_jump_soon_after_the_start(rng, at):
    truth = path(rng, 80) + 100 * (np.arange(80) >= at)[:, None]
    out = CorrentropyKalman(*PLANE).smooth(truth + rng.normal(size=truth.shape))
    assert np.abs(out.state[:, ::2] - truth).max() < 4


@pytest.mark.parametrize(("axes", "mixed"), [(2, False), (6, False), (6, True)])
def test_the_default_start_settles_among_outliers(rng, axes, mixed):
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
    assert np.median(early) < 0.8


@pytest.mark.parametrize("method", ["run", "smooth"])
@pytest.mark.parametrize("origin", [1e10, -1e12])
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


@pytest.mark.parametrize(("gap", "size"), [(10, 8), (20, 15), (40, 30), (40, 60), (100, 150)])
@usually()
def test_an_outlier_that_ends_a_gap_is_soon_given_up(rng, gap, size):
    truth = path(rng, 160 + gap)
    z = truth + rng.normal(size=truth.shape)
    z[100 : 100 + gap] = np.nan
    z[100 + gap, 0] += size
    # One that the prediction's spread covers passes for the track, until a dozen readings differ.
    settled = gap + (114 if gap < 40 else 103)
    assert np.abs(tracker().run(z).state[:, ::2] - truth)[settled:].max() < 4


@usually(0.97)
def test_a_compass_with_an_early_outlier_finds_the_slowest_turn_that_fits(rng):
    z = 2 * np.arange(60) + rng.normal(size=60)
    z[rng.integers(3)] += rng.uniform(60, 300)
    kalman = CorrentropyKalman(
        MOTION, [[1, 0]], DRIFT, 1, residual=lambda z, expected: (z - expected + 180) % 360 - 180
    )
    assert kalman.run(z % 360).state[-1, 1] == pytest.approx(2, abs=1)
