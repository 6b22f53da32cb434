import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from itlkit import GradientBandwidth, OnlineBandwidth, reference
from itlkit.filters import LMS, MCC, MEE, RLS, RecursiveMCC
from rates import usually
from systems import (
    FILTERS,
    ROBUST,
    TAPS,
    decibels,
    fixed_speed,
    flipped_systems,
    rows_of,
    steady_error_and_recovery,
    system,
)


class Replay:
    """A tracker that gives the widths that a filter has reported."""

    def __init__(self, widths):
        self.widths = list(widths)

    def update(self, error):
        return self.widths.pop(0)


@pytest.mark.parametrize("n_taps", [1, 3, 8, 21])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (LMS, {"step": 0.01, "normalize": False}),
        (MCC, {"step": 0.01, "normalize": False}),
        (MCC, {"step": 0.01, "normalize": False, "bandwidth": 0.7}),
        (MEE, {"step": 0.01, "normalize": False, "window": 11}),
        (MEE, {"step": 0.01, "normalize": False, "bandwidth": 2.0, "window": 2, "fiducial": 0.0}),
        (RLS, {"forgetting": 0.99, "regularization": 0.1}),
        (RecursiveMCC, {"forgetting": 0.99, "regularization": 0.1}),
        (RecursiveMCC, {"forgetting": 1.0, "regularization": 0.1, "bandwidth": 2.0}),
    ],
)
def test_a_textbook_filter_equals_the_reference(rng, kind, settings, n_taps):
    x, _, d = system(rng, n_taps, 300)
    adapt, ours = rng.random(300) < 0.9, kind(n_taps, **settings)
    found = ours.run(x, d, adapt=adapt)
    widths = {"bandwidth": Replay(found.bandwidth)} if kind in ROBUST else {}
    theirs = getattr(reference, kind.__name__)(n_taps, **widths | settings)
    assert_allclose(found, theirs.run(x, d, adapt=adapt), 1e-7, 1e-7)
    assert_allclose(ours.weights, theirs.weights, atol=1e-8)


@pytest.mark.parametrize("n_taps", [8, 21])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (LMS, {"step": 0.2}),
        (MCC, {"step": 0.2, "bandwidth": 2.0}),
        (RLS, {"forgetting": 0.99}),
        (RecursiveMCC, {"forgetting": 0.99, "bandwidth": 2.0}),
    ],
)
def test_on_a_steady_input_the_safeguards_change_little(rng, kind, settings, n_taps):
    x, _, d = system(rng, n_taps, 3000, "normal")
    ours, theirs = (
        make(n_taps, **settings).run(x, d).output[1500:]
        for make in (kind, getattr(reference, kind.__name__))
    )
    assert np.std(ours - theirs) < 0.05 * 0.03  # Of the noise.


@pytest.mark.parametrize("n_taps", [1, 5, 32])
def test_lms_and_rls_agree_with_padasip(rng, n_taps):
    padasip = pytest.importorskip("padasip").filters
    x, _, d = system(rng, n_taps, 1000)
    for ours, theirs in (
        (LMS(n_taps, step=0.01, normalize=False), padasip.FilterLMS(n_taps, 0.01, w="zeros")),
        (
            RLS(n_taps, forgetting=0.99, regularization=1e-3),
            padasip.FilterRLS(n_taps, 0.99, w="zeros"),
        ),
    ):
        assert_allclose(ours.run(x, d)[:2], theirs.run(d, rows_of(x, n_taps))[:2], atol=1e-8)
        assert_allclose(ours.weights, theirs.w, atol=1e-10)


def test_rls_without_forgetting_is_ridge_regression(rng):
    rows, d = rng.normal(size=(200, 11)), rng.normal(size=200)
    rls = RLS(11, forgetting=1, regularization=3)
    rls.run(rows, d)
    assert_allclose(rls.weights, np.linalg.solve(rows.T @ rows + 3 * np.eye(11), rows.T @ d), 1e-10)


def test_one_mcc_step_by_hand():
    mcc = MCC(2, step=0.1, bandwidth=2, normalize=False)
    mcc.weights = [1, 0]
    assert mcc.update([1, -2], 4) == 3
    assert_allclose(mcc.weights, [1, 0] + 0.1 * np.exp(-9 / 8) * 3 * np.array([1, -2]))


def test_mee_steps_along_the_gradient_of_its_criterion(rng):
    rows, d = rng.normal(size=(6, 3)), rng.normal(size=6)
    mee = MEE(3, step=1, bandwidth=1.5, normalize=False, window=6, fiducial=0.3)
    mee.run(rows[:5], d[:5])
    mee.weights = TAPS
    mee.update(rows[5], d[5])

    def criterion(weights):
        *earlier, newest = (d - rows @ weights) / 1.5
        potential = np.exp(-((newest - np.array(earlier)) ** 2) / 4).mean()
        return 1.5**2 * (0.3 * np.exp(-(newest**2) / 2) + 0.7 * potential)

    slope = [(criterion(TAPS + h) - criterion(TAPS - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert_allclose(mee.weights - TAPS, slope, 1e-6, 1e-8)


def test_fiducial_term_holds_the_mean_error_at_zero(rng):
    rows = np.c_[rng.normal(size=5000), np.ones(5000)]
    d = rows @ [2, 30] + 0.1 * rng.normal(size=5000)
    assert abs(MEE(2).run(rows, d).error[-1000:].mean()) < 0.02
    assert MEE(2, step=0.05, fiducial=0).run(rows, d).error[-1000:].mean() > 20


@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize(
    "tracker", [OnlineBandwidth(30), OnlineBandwidth(robust=False), GradientBandwidth(0.01)]
)
def test_a_tracker_is_copied_and_its_width_used_as_it_is(rng, kind, tracker):
    x, _, d = system(rng, 4, 300)
    tracker.run(x)
    adaptive = kind(4, bandwidth=tracker)
    result = adaptive.run(x, d)
    assert_array_equal(result.bandwidth, tracker.run(result.error))
    adaptive.reset()
    assert_array_equal(adaptive.run(x, d), result)


@pytest.mark.parametrize("kind", FILTERS)
@pytest.mark.parametrize(
    ("x_level", "d_level"), [(1, 1), (1e-150, 1e-150), (1e150, 1e150), (1e-9, 2e4)]
)
def test_defaults_find_the_taps_at_any_level(rng, kind, x_level, d_level):
    x = rng.normal(size=3000)
    adaptive = kind(3)
    adaptive.run(x_level * x, d_level * lfilter(TAPS, 1, x))
    assert_allclose(adaptive.weights * x_level / d_level, TAPS, 1e-9)


@pytest.mark.parametrize("kind", FILTERS)
@pytest.mark.parametrize("level", [1e-100, 1e-4, 1e4, 1e100])
def test_defaults_follow_a_change_of_level(rng, kind, level):
    x = rng.normal(size=60_000)
    adaptive = kind(3)
    adaptive.run(x[:2000], lfilter(-TAPS, 1, x[:2000]))
    count = 60_000 if level < 1e-4 else 5000  # Forgetting takes time in proportion to the decades.
    adaptive.run(level * x[:count], level * (lfilter(TAPS, 1, x) + 1e-3 * x[::-1])[:count])
    assert_allclose(adaptive.weights, TAPS, atol=2e-3)


@pytest.mark.parametrize("kind", [RLS, RecursiveMCC])
@usually(0.99, 5)
def test_least_squares_take_columns_in_any_units(rng, kind):
    rows, units = rng.normal(size=(300, 3)), np.array([1e-8, 1, 1e8])
    adaptive = kind(3)
    adaptive.run(rows * units, rows @ TAPS)
    assert_allclose(adaptive.weights * units, TAPS, atol=1e-3)


@pytest.mark.parametrize("kind", FILTERS)
@pytest.mark.parametrize("faint", [1e-3, 1e-7, 1e-30])
@pytest.mark.parametrize("length", [1, 1000])
@pytest.mark.parametrize("fixed", [False, True])
@usually(0.98, 9)
def test_a_faint_lead_in_does_not_slow_learning(rng, kind, faint, length, fixed):
    x = np.r_[faint * rng.normal(size=length), rng.normal(size=300)]
    adaptive = kind(8, **fixed_speed(kind, 8) if fixed else {})
    result = adaptive.run(x, lfilter(TAPS, 1, x) + 0.01 * rng.normal(size=len(x)))
    assert np.abs(result.output).max() < 30
    assert_allclose(adaptive.weights[:3], TAPS, atol=0.02)


@usually(0.99, 5)
def test_a_glitch_in_the_input_does_not_cost_learnt_weights(rng):
    x = rng.normal(size=2000)
    d, x[1990] = lfilter(TAPS, 1, x), 1e6
    mcc = MCC(3)
    mcc.run(x, d)
    assert_allclose(mcc.weights, TAPS, 1e-9)


@pytest.mark.parametrize("kind", ROBUST)
@usually(0.99, 5)
def test_an_impulse_among_the_first_samples_does_no_harm(rng, kind):
    x = rng.normal(size=500)
    adaptive = kind(3)
    adaptive.run(x, lfilter(TAPS, 1, x) + 1e12 * np.isin(np.arange(500), [0, 5]))
    assert_allclose(adaptive.weights, TAPS, atol=1e-3)


@pytest.mark.parametrize("size", [20, 1e4])
@usually(0.99, 5)
def test_a_short_burst_is_rejected(rng, size):
    x, clean, d = system(rng, 8, 3000, "normal")
    d[2000:2040] += size * rng.normal(size=40)
    assert decibels((MCC(8).run(x, d).output - clean)[2000:2100]) < -25


def textbook_rls(n_taps):
    return RLS(n_taps, forgetting=0.99, regularization=1e-3)


@pytest.mark.parametrize("make", [*FILTERS, textbook_rls])
@pytest.mark.parametrize("lull", [np.zeros, np.ones, lambda n: np.sin(0.3 * np.arange(n))])
def test_filters_recover_from_input_that_excites_nothing(rng, make, lull):
    x = np.r_[lull(100_000), rng.normal(size=3000)]
    adaptive = make(6)
    result = adaptive.run(x, lfilter(TAPS, 1, x) + 1e-3 * rng.normal(size=len(x)))
    # The first errors after it may be wild, in the directions that it has left unknown.
    assert np.abs(result.error[1000:100_000]).max() < 0.1
    assert np.median(np.abs(result.error[100_000:100_200])) < 1
    assert_allclose(adaptive.weights[:3], TAPS, atol=2e-3)


@pytest.mark.parametrize("kind", FILTERS)
def test_rows_of_regressors_equal_the_signal(rng, kind):
    x, _, d = system(rng, 11, 2500)
    expected, adaptive = kind(11).run(x, d), kind(11)
    rows = rows_of(x, 11)
    assert_array_equal(adaptive.run(rows[:2000], d[:2000]).error, expected.error[:2000])
    assert adaptive.update(rows[2000], d[2000]) == expected.error[2000]
    assert_array_equal(adaptive.run(x[2001:], d[2001:]).error, expected.error[2001:])


def test_a_long_filter_builds_no_matrix_of_regressors(rng):
    x = rng.normal(size=2000)
    tracemalloc.start()
    result = MCC(4096).run(x, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * np.array(result).nbytes


@pytest.mark.parametrize("kind", FILTERS)
@usually(0.99, 5)
def test_adapt_freezes_the_weights(rng, kind):
    x, clean, d = system(rng, 5, 3000, "normal")
    adaptive = kind(5)
    adaptive.run(x[:2000], d[:2000])
    weights = adaptive.weights
    frozen = adaptive.run(x[2000:2500], 5 * rng.normal(size=500), adapt=False)
    assert_array_equal(adaptive.weights, weights)
    assert_allclose(frozen.output, lfilter(weights, 1, x)[2000:2500], atol=1e-12)
    assert decibels(adaptive.run(x[2500:], d[2500:]).output - clean[2500:]) < -30


@pytest.mark.parametrize("count", [200, 20_000])
@pytest.mark.parametrize(
    "make",
    [
        lambda: LMS(8, step=1, normalize=False),
        lambda: LMS(8, step=4),
        lambda: LMS(8, step=1e300),
        lambda: MCC(8, step=50),
        lambda: MEE(8, step=50, normalize=False),
    ],
)
def test_divergence_is_an_error_and_changes_nothing(rng, make, count):
    x, _, d = system(rng, 8, count, "normal")
    adaptive = make()
    with pytest.raises(ValueError, match=r"diverged.*step"):
        adaptive.run(x, d)
    assert not adaptive.weights.any()


def test_large_starting_weights_are_not_divergence(rng):
    lms = LMS(3, step=0.2, normalize=False)
    lms.weights = [1e9, 0, 0]
    lms.run(rng.normal(size=1000), np.zeros(1000))
    assert np.abs(lms.weights).max() < 1e-6


def test_the_weight_is_the_kernel_of_the_error_and_the_result_still_unpacks_in_three():
    result = MCC(1, bandwidth=2.0).run([0.0] * 4, [0, 2, 1e300, np.nan], adapt=False)
    assert_allclose(result.weight, [1, np.exp(-0.5), 0, 0])
    assert len(result) == 3
    assert_array_equal(LMS(1).run([0, 0], [1e9, np.nan], adapt=False).weight, [1, 0])


def test_weights_cannot_be_changed_unnoticed():
    with pytest.raises(ValueError, match="read-only"):
        LMS(3).weights[0] = 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("noise", ["impulses", "loud", "cauchy"])
@pytest.mark.parametrize("n_taps", [4, 32])
def test_beside_a_fixed_step_auto_matches_the_best_fixed_width(rng, kind, noise, n_taps):
    speed, runs = fixed_speed(kind, n_taps), flipped_systems(rng, n_taps, noise)
    auto, *fixed = (
        steady_error_and_recovery(lambda b=b: kind(n_taps, bandwidth=b, **speed), runs)
        for b in ("auto", 0.5, 1, 2, 4)
    )
    best_error, best_recovery = np.min(fixed, axis=0)
    assert auto[0] <= best_error + 0.2
    assert auto[1] <= 1.5 * best_recovery


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "baseline"), [(MCC, LMS), (MEE, LMS), (RecursiveMCC, RLS)])
@pytest.mark.parametrize("n_taps", [4, 32])
def test_beside_a_fixed_step_auto_costs_little_on_normal_noise(rng, kind, baseline, n_taps):
    runs = flipped_systems(rng, n_taps, "normal", 10_000)
    ours, theirs = (
        steady_error_and_recovery(lambda k=k: k(n_taps, **fixed_speed(k, n_taps)), runs)[0]
        for k in (kind, baseline)
    )
    assert -(4 if kind is MEE else 1) < ours - theirs < 1  # MEE gains from its window.


@given(
    st.sampled_from(FILTERS),
    st.integers(1, 10),
    st.lists(st.tuples(*[st.floats() | st.floats(-3, 3) | st.just(0.0)] * 2), max_size=30),
)
def test_any_input_gives_finite_results_or_an_error(kind, n_taps, samples):
    x, d = np.array(samples).reshape(-1, 2).T
    adaptive = kind(n_taps)
    try:
        result = adaptive.run(x, d)
    except ValueError:
        assert not (np.abs(samples) < 1e100).all() or np.abs(x[x != 0]).min() < 1e-50
        assert not adaptive.weights.any()
    else:
        assert np.isfinite(adaptive.weights).all()
        assert_array_equal(result.error, d - result.output)
        assert (result.bandwidth > 0).all()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: LMS(0), ValueError, "n_taps"),
        (lambda: LMS(3, n_channels=0), ValueError, "n_channels"),
        (lambda: LMS(2**20, n_channels=2**20), ValueError, "n_channels must be at most"),
        (lambda: LMS(3).update(1.0, 1.0, adapt=0.5), ValueError, "True or False"),
        (lambda: LMS(3).update(1.0, [1, 2]), ValueError, "d must be one number"),
        (lambda: LMS(3).predict([1, np.nan]), ValueError, "x must be finite"),
        (lambda: LMS(3, step=-1), ValueError, "step"),
        (lambda: LMS(3, normalize=1), TypeError, "normalize"),
        (lambda: RLS(3, forgetting=1.1), ValueError, "forgetting"),
        (lambda: RLS(3, regularization=0), ValueError, "regularization"),
        (lambda: MCC(3, bandwidth="silverman"), ValueError, "bandwidth"),
        (lambda: MCC(3, bandwidth=0), ValueError, "bandwidth"),
        (lambda: MCC(3, bandwidth=None), TypeError, "bandwidth"),
        (lambda: MEE(3, window=1), ValueError, "window"),
        (lambda: MEE(3, fiducial=2), ValueError, "fiducial"),
        (lambda: LMS(3).run(np.ones((5, 2)), np.ones(5)), ValueError, r"\(n, 3\)"),
        (lambda: LMS(3).run(1.0, 1.0), ValueError, "x must have shape"),
        (lambda: LMS(3).run(np.ones(5), np.ones(4)), ValueError, "same length"),
        (lambda: LMS(3).run([1, 2], [1, 2], adapt=[True]), ValueError, "adapt must have shape"),
        (lambda: LMS(3).run([1, 2], [1, 2], adapt=[1, 0.5]), ValueError, "True or False.*row 1"),
        (lambda: LMS(3).run([1e200], [1]), ValueError, "within 1e150"),
        (lambda: LMS(3).update([1, 2], 1), ValueError, r"shape \(3,\)"),
        (lambda: LMS(3).update(1.0, np.inf), ValueError, "d must be finite"),
        (lambda: LMS(3).update(np.nan, 1.0), ValueError, "x must be finite"),
        (lambda: setattr(LMS(3), "weights", [1, 2]), ValueError, r"shape \(3,\)"),
        (lambda: setattr(LMS(1), "weights", [np.nan]), ValueError, "finite"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("kind", [MCC, RecursiveMCC, MEE])
@pytest.mark.parametrize("impulses", [0, 0.05])
@pytest.mark.parametrize("design", ["rare indicator", "skewed one-hot"])
@usually(0.99, 5)
def test_a_weight_that_acts_on_few_samples_is_learnt(rng, kind, impulses, design):
    n = 20_000
    rows = np.eye(3)[rng.choice(3, n, p=[0.9, 0.05, 0.05])]
    if design == "rare indicator":
        rows[:, 0] = 1
    d = rows @ [0.1, 2, -3] + rng.normal(size=n) * np.where(rng.random(n) < impulses, 10, 0.03)
    ours = kind(3)
    ours.run(rows, d)
    assert_allclose(ours.weights, [0.1, 2, -3], atol=0.06)
