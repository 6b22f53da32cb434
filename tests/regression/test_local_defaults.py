"""What KernelRegressor's defaults make of outliers, ties, gaps, levels and odd tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from itlkit import KernelRegressor
from rates import usually

GRID = np.linspace(0.02, 0.98, 200)
each_kind = pytest.mark.parametrize(
    "options", [{}, {"adaptive": False}, {"robust": False}, {"degree": 0}], ids=str
)


def curve(x):
    return np.sin(6 * x)


def fit(x, y, weights=None, **options):
    return KernelRegressor(**options).fit(x.reshape(len(x), -1), y, weights)


def error(model, truth=curve):
    """Further columns are queried at 0.5."""
    queries = np.c_[GRID, np.full((len(GRID), model.n_features_in_ - 1), 0.5)]
    return np.sqrt(np.mean((model.predict(queries) - truth(GRID)) ** 2))


@usually()
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("size", [2, 1e3, 1e12, 1e200])
def test_outliers_on_one_side_are_ignored(rng, d, size):
    X = rng.random((600, d))
    y = curve(X[:, 0]) + 0.2 * rng.normal(size=600)
    without = error(fit(X[60:], y[60:]))
    y[:60] += size * rng.uniform(1, 3, 60)
    model = fit(X, y)
    assert error(model) < 1.3 * without
    assert not model.inlier_mask_[:60].any()
    assert model.inlier_mask_[60:].mean() > 0.98
    assert_allclose(model.scale_, 0.2, rtol=0.15)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("share", [0.2, 0.25])
def test_many_outliers_on_one_side_do_not_pass_for_skewed_noise(rng, d, share):
    errors = []
    for _ in range(20):
        X, wrong = rng.random((400, d)), rng.random(400) < share
        y = curve(X[:, 0]) + 0.15 * rng.normal(size=400) + wrong * rng.uniform(1, 5, 400)
        errors.append(error(fit(X, y)))
    # Now and then chance makes outliers the majority in some region.
    assert np.quantile(errors, 0.7 if d == 1 else 0.5) < 0.04 + 0.02 * d


@usually()
def test_outliers_that_meet_by_chance_make_no_peak(rng):
    x = np.sort(rng.random(3000))
    wrong = rng.random(3000) < 0.1
    wrong[1500:1505] = True
    model = fit(x, x + 0.2 * rng.normal(size=3000) + 3 * wrong)
    assert np.abs(model.predict(x[:, None]) - x).max() < 0.1


@usually()
@pytest.mark.parametrize("d", [1, 2])
def test_small_gross_errors_show_beside_a_steep_trend(rng, d):
    X = rng.random((600, d))
    y = 1000 * X[:, 0] + 0.2 * rng.normal(size=600) + 3 * (np.arange(600) < 30)
    assert fit(X, y).inlier_mask_[:30].sum() <= 1


@usually()
def test_a_noisy_region_is_not_taken_for_outliers(rng):
    x = rng.random(2000)
    model = fit(x, x + np.where(x > 0.8, 2, 0.1) * rng.normal(size=2000))
    assert model.inlier_mask_[x > 0.8].mean() > 0.93
    errors = model.predict([[0.4], [0.9]], return_std=True)[1]
    assert errors[1] > 5 * errors[0]


@usually()
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, mean: rng.random(len(mean)) < mean,
        lambda rng, mean: rng.poisson(mean),
        lambda rng, mean: rng.exponential(mean),
        lambda rng, mean: (rng.random(len(mean)) < mean) * rng.gamma(4, 0.25, len(mean)),
    ],
    ids=["binary", "counts", "exponential", "mostly zeros"],
)
def test_skewed_targets_keep_their_mean(rng, draw):
    x = rng.random(5000)
    assert error(fit(x, draw(rng, 0.05 + 0.3 * x)), lambda x: 0.05 + 0.3 * x) < 0.025


@usually()
@pytest.mark.parametrize("d", [1, 2])
def test_a_steep_curve_without_noise_is_followed(rng, d):
    X = rng.random((500, d))
    assert error(fit(X, np.exp(8 * X[:, 0])), lambda x: np.exp(8 * x)) < 0.01 * np.exp(8)


@usually()
def test_a_narrow_peak_does_not_roughen_the_rest(rng):
    def peak(x):
        return 2 * np.exp(-0.5 * ((x - 0.5) / 0.01) ** 2)

    x = rng.random(3000)
    y = peak(x) + 0.2 * rng.normal(size=3000)
    assert error(fit(x, y), peak) < 0.7 * error(fit(x, y, robust=False), peak)


@usually()
@pytest.mark.parametrize("degree", [0, 1])
def test_an_irrelevant_column_is_smoothed_away(rng, degree):
    X = rng.random((1000, 5))
    widths = fit(X, curve(X[:, 0]) + 0.2 * rng.normal(size=1000), degree=degree).bandwidth_
    assert widths[0] < 0.07
    assert widths[1:].min() > 0.3


@usually()
@each_kind
def test_copies_of_rows_do_not_narrow_the_kernel(rng, options):
    x = rng.random(300)
    y = curve(x) + 0.3 * rng.normal(size=300)
    assert error(fit(np.tile(x, 3), np.tile(y, 3), **options)) == error(fit(x, y, **options))
    drawn = rng.integers(0, 300, 600)
    assert fit(x[drawn], y[drawn], **options).bandwidth_ > 0.015


@usually()
@each_kind
def test_rows_that_are_equal_by_chance_count_as_many(rng, options):
    chances, x = np.array([0.2, 0.8, 0.3, 0.9, 0.1]), rng.integers(0, 5, 10_000)
    model = fit(x, rng.random(10_000) < chances[x], **options)
    fitted, errors = model.predict(np.arange(5)[:, None], return_std=True)
    assert_allclose(fitted, chances, atol=0.035)
    assert_allclose(errors, np.sqrt(chances * (1 - chances) / 2000), rtol=0.8)


@usually()
@each_kind
def test_gaps_tails_and_the_far_outside_are_sane(rng, options):
    x = np.r_[rng.random(300), 5 + rng.random(300), 9, 30]
    y = curve(x) + 0.1 * rng.normal(size=len(x))
    queries = np.r_[np.linspace(-50, 80, 3000), -1e300, 1e300, 0.5][:, None]
    fitted, errors = fit(x, y, **options).predict(queries, return_std=True)
    # A single width's line carries its slope some way into a gap.
    assert np.abs(fitted).max() < (4 if options.keys() & {"adaptive", "robust"} else 2)
    assert errors[-1] < 0.06 < errors[-3:-1].min() <= errors.max() < 5


@usually()
@pytest.mark.parametrize("d", [1, 2])
def test_a_far_value_leaves_the_other_rows_their_curve(rng, d):
    X = rng.random((500, d))
    y = curve(X[:, 0]) + 0.2 * rng.normal(size=500)
    without = error(fit(X, y))
    X[0, 0] = 1e9
    assert error(fit(X, y)) < 1.3 * without


@each_kind
@pytest.mark.parametrize("d", [1, 3])
def test_a_plane_and_a_constant_come_back(rng, options, d):
    X = rng.normal(size=(100, d))
    assert_array_equal(fit(X, np.full(100, 2.5), **options).predict(3 * X, True)[0], 2.5)
    if options.get("degree", 1):
        assert_allclose(fit(X, X.sum(axis=1), **options).predict(X / 2), X.sum(1) / 2, atol=1e-3)


@each_kind
@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (3, 1), (4, 1), (1, 3), (2, 3), (5, 20)])
def test_tiny_tables_give_finite_answers(rng, options, shape):
    X, y = rng.normal(size=shape), rng.random(shape[0])
    found = fit(X, y, discrete=False, **options).predict(np.r_[X, 5 * X], return_std=True)
    assert np.abs(found).max() < 20


@usually()
@each_kind
def test_constant_and_dependent_columns_just_work(rng, options):
    x = rng.random(400)
    y = curve(x) + 0.2 * rng.normal(size=400)
    for discrete in (False, "auto"):
        model = fit(np.c_[x, 3 * x, np.full(400, 7)], y, discrete=discrete, **options)
        fitted = model.predict(np.c_[GRID, 3 * GRID, np.full(200, 8)])
        assert np.std(fitted - curve(GRID)) < 0.08


@usually()
def test_levels_are_kept_apart_only_if_they_matter(rng):
    x, (kind, other) = rng.random(1200), rng.integers(0, 4, (2, 1200))
    effects = np.array([0, 3, -2, 1])
    truth = curve(x + kind / 4) + effects[kind]
    frame = pd.DataFrame({"x": x, "kind": kind, "other": other})
    model = KernelRegressor(discrete=["kind", "other"])
    model.fit(frame, truth + 0.2 * rng.normal(size=1200))
    assert np.std(model.predict(frame) - truth) < 0.07
    assert model.bandwidth_[1] < 0.5 < 0.6 < model.bandwidth_[2]
    unseen = model.predict(frame.assign(kind=9))
    assert abs(np.mean(unseen - truth)) < 0.3


@usually()
def test_weights_say_which_rows_to_believe(rng):
    x, light = rng.random(1000), np.arange(1000) % 2 == 0
    y = curve(x) + 0.5 * light + 0.2 * rng.normal(size=1000)
    weights = np.where(light, 1e-3, 1) * rng.uniform(1, 2, 1000)
    assert error(fit(x, y, weights)) < 0.06


@usually()
@each_kind
def test_rows_of_negligible_weight_might_as_well_be_dropped(rng, options):
    x, light = rng.random(600), np.arange(600) < 400
    y = curve(x) + light + 0.2 * rng.normal(size=600)
    weights = np.where(light, 1e-12, 1) * rng.uniform(1, 2, 600)
    without = fit(x[~light], y[~light], weights[~light], **options).predict(GRID[:, None])
    assert np.abs(fit(x, y, weights, **options).predict(GRID[:, None]) - without).max() < 0.1


@usually()
@each_kind
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("weight", [1e6, 1e12, 1e300])
def test_a_heavy_row_pins_the_fit_and_leaves_the_rest(rng, options, d, weight):
    X = rng.random((400, d))
    y = curve(X[:, 0]) + 0.2 * rng.normal(size=400)
    model = fit(X, y, np.r_[weight, np.ones(399)], **options)
    assert_allclose(model.predict(X[:1]), y[0], atol=0.02)
    assert error(model) < 0.15
    assert model.inlier_mask_.mean() > 0.98
    assert 0.01 < np.median(model.predict(X, return_std=True)[1]) < 0.15


@usually()
def test_rare_events_that_meet_by_chance_make_no_peak(rng):
    x = np.linspace(0, 1, 400)
    y = rng.random(400) < 0.04
    y[198:204] = [0, 0, 1, 1, 0, 0]
    assert fit(x, y).predict(x[:, None]).max() < 0.25


@usually()
@pytest.mark.parametrize("rows", [10, 30])
@pytest.mark.parametrize(("offset", "spoilt"), [(5, 3), (-100, 3), (5, 1e12)])
def test_a_rare_level_that_differs_is_not_taken_for_outliers(rng, rows, offset, spoilt):
    x, kind = rng.random(600), rng.integers(0, 4, 600)
    kind[:rows] = 4
    truth = curve(x) + offset * (kind == 4)
    y = truth + 0.2 * rng.normal(size=600) + spoilt * (np.arange(600) >= 570)
    model = fit(np.c_[x, kind], y, discrete=[1])
    assert model.inlier_mask_[:rows].mean() >= 0.9
    assert model.inlier_mask_[570:].sum() <= 1
    assert np.abs(model.predict(np.c_[x, kind]) - truth)[:rows].mean() < 0.4


def test_a_long_column_keeps_its_detail(rng):
    x = rng.lognormal(size=100_000)
    y = curve(10 * x) + 0.3 * rng.normal(size=len(x)) + 9 * (rng.random(len(x)) < 0.05)
    assert error(fit(x, y), lambda x: curve(10 * x)) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("outliers", [0, 30])
def test_the_band_covers_the_curve(rng, outliers):
    covered = []
    for _ in range(40):
        x = rng.random(300)
        y = curve(x) + (0.1 + 0.3 * x) * rng.normal(size=300) + 5 * (np.arange(300) < outliers)
        fitted, errors = fit(x, y).predict(GRID[:, None], return_std=True)
        covered.append(np.abs(fitted - curve(GRID)) < 1.96 * errors)
    assert 0.9 < np.mean(covered) < 0.997


@pytest.mark.parametrize("d", [2, 4])
def test_the_band_covers_a_surface_without_being_wide(rng, d):
    misses, errors = [], []
    for _ in range(8):
        X = rng.random((800, d))
        truth = np.cos(5 * X[:, 0]) * X[:, 1] + np.sin(4 * X[:, -1] * X[:, -2])
        model = fit(X[:400], truth[:400] + 0.15 * rng.normal(size=400))
        fitted, error = model.predict(X[400:], return_std=True)
        misses.append(np.abs(fitted - truth[400:]))
        errors.append(error)
    assert 0.87 < np.mean(np.array(misses) < 1.96 * np.array(errors)) < 0.997
    assert np.mean(errors) < 1.5 * np.sqrt(np.mean(np.square(misses)))


@usually()
@pytest.mark.parametrize("levels", [2, 3, 12])
def test_a_level_without_rows_nearby_keeps_its_own_height(rng, levels):
    x, kind = rng.random(900), rng.integers(0, levels, 900)
    x[kind == 0] /= 2
    model = fit(np.c_[x, kind], curve(x) + 5 * kind + 0.2 * rng.normal(size=900), discrete=[1])
    assert np.abs(model.predict(np.c_[GRID, np.zeros(200)]) - curve(GRID)).mean() < 0.4


@usually()
def test_an_unseen_pair_of_levels_gets_both_offsets(rng):
    X = rng.integers(0, 3, (600, 2))
    X = X[X.sum(axis=1) < 4]
    model = fit(X, X @ [3, 1] + 0.2 * rng.normal(size=len(X)), discrete=True)
    assert_allclose(model.predict([[2, 2]]), 8, atol=0.3)


@pytest.mark.parametrize("d", [1, 2])
def test_the_rows_beside_a_jump_are_no_outliers(rng, d):
    lost = 0
    for _ in range(5):
        X = rng.random((300 * d, d))
        y = (X[:, 0] > 0.5) + 0.04 * rng.normal(size=len(X))
        lost += np.sum(~fit(X, y).inlier_mask_)
    assert lost <= 3 * d


@usually()
def test_a_steep_end_is_followed(rng):
    x = np.linspace(0, 1, 200)
    model = fit(x, 1 / (x + 0.01) + 0.3 * rng.normal(size=200))
    assert model.inlier_mask_.all()
    assert model.predict([[0]]) > 90


def test_counts_that_grow_large_give_a_rising_curve(rng):
    falls, lost = 0, []
    for _ in range(10):
        x = rng.random(1000)
        model = fit(x, rng.poisson(np.exp(7 * x) * rng.gamma(5, 0.2, 1000)))
        fitted = model.predict(GRID[:, None])
        falls += np.max(np.maximum.accumulate(fitted) - fitted) > 20
        lost.append(np.mean(~model.inlier_mask_))
    assert falls <= 1
    assert np.mean(lost) < 0.01


@usually()
@pytest.mark.parametrize("fills", [(-999, -999), (-999, 9999), (1e20, 1e20)])
def test_scattered_codes_for_missing_targets_are_gross_errors(rng, fills):
    x = np.linspace(0, 1, 500)
    y = 20 + curve(x) + 0.2 * rng.normal(size=500)
    y[3::20], y[12::20] = fills
    model = fit(x, y)
    assert error(model, lambda x: 20 + curve(x)) < 0.08
    assert not model.inlier_mask_[np.isin(y, fills)].any()


@usually()
@pytest.mark.parametrize("value", [0, 150, 2000])
def test_a_plateau_is_followed(rng, value):
    x, y = np.linspace(0, 1, 500), 100 + rng.normal(size=500)
    y[200:300] = value
    assert_allclose(fit(x, y).predict([[0.5]]), value, atol=1)


@usually()
def test_the_last_row_of_a_skewed_column_is_not_overshot(rng):
    x = rng.lognormal(size=1000)
    model = fit(x, np.log(x) + 0.3 * rng.normal(size=1000))
    fitted, errors = model.predict([[x.max()]], return_std=True)
    assert abs(fitted - np.log(x.max())) < min(3 * errors, 1.5)


@usually()
@pytest.mark.parametrize("last", [-2, 5])
def test_a_lone_last_row_is_followed_and_leaves_the_rest(rng, last):
    x = np.r_[rng.random(200), 30]
    model = fit(x, np.r_[3 * x[:-1], last] + 0.1 * rng.normal(size=201))
    assert_allclose(model.predict([[30]]), last, atol=0.5)
    assert error(model, lambda x: 3 * x) < 0.04


def test_doses_in_equal_ratios_are_smoothed_and_not_flattened(rng):
    x = np.geomspace(1e-3, 1e3, 25)
    truth = 100 * x / (x + 0.05)
    misses = [
        fit(x, truth + 4 * rng.normal(size=25)).predict(x[:, None]) - truth for _ in range(40)
    ]
    assert np.sqrt(np.mean(np.square(misses))) < 3.4


@usually(0.9, 30)
def test_a_lone_giant_is_believed_or_gets_a_wide_band(rng):
    body = np.r_[rng.lognormal(1, 2.5, 60).clip(max=500), 2500, 6600]
    brain = 8 * body**0.75 * rng.lognormal(0, 0.4, 62)
    fitted, errors = fit(body, brain).predict([[6600]], return_std=True)
    assert fitted + 2 * errors > 2000


@usually()
@pytest.mark.parametrize("d", [1, 2])
def test_jitter_of_tied_inputs_moves_nothing(rng, d):
    X = rng.normal(3, 0.4, (150, d)).round(1)
    y = 2 * (X[:, 0] < 3) + rng.normal(size=150)
    fitted, errors = fit(X, y).predict(X, return_std=True)
    moved = fit(X + 1e-9 * rng.normal(size=X.shape), y).predict(X)
    assert np.max(np.abs(moved - fitted) / errors) < (0.1 if d == 1 else 1)


@usually()
@pytest.mark.parametrize("d", [1, 3])
def test_dropping_a_row_moves_the_fit_by_less_than_its_error(rng, d):
    X = rng.random((200, d))
    y = curve(X[:, 0]) + 0.3 * rng.normal(size=200)
    fitted, errors = fit(X, y).predict(X, return_std=True)
    assert np.max(np.abs(fit(X[1:], y[1:]).predict(X) - fitted) / errors) < 1.5


def test_a_long_tail_with_no_gap_belongs_to_the_mean(rng):
    means, misses = np.exp(0.3 * np.arange(3) + 1.3**2 / 2), []
    for _ in range(40):
        kind = rng.integers(0, 3, 5000)
        model = fit(kind, rng.lognormal(0.3 * kind, 1.3), discrete=True)
        fitted, errors = model.predict([[0], [1], [2]], return_std=True)
        misses.append([fitted / means - 1, np.abs(fitted - means) < 1.96 * errors])
    bias, covered = np.mean(misses, axis=(0, 2))
    assert abs(bias) < 0.06
    assert covered > 0.72


@pytest.mark.parametrize("memory", [0.5, 0.8])
def test_correlated_noise_is_not_traced(rng, memory):
    x, covered = np.linspace(0, 1, 500), []
    for _ in range(30):
        noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=600))[100:]
        fitted, errors = fit(x, curve(x) + 0.3 * noise).predict(x[:, None], return_std=True)
        covered.append(np.abs(fitted - curve(x)) < 1.96 * errors)
    assert np.mean(covered) > 0.78


@usually()
def test_a_trend_is_followed_beyond_the_data_with_a_wider_band(rng):
    X = rng.normal(size=(300, 4))
    queries = np.array([[0, 0, 0, 0], [X[:, 0].max() + 1, 0, 0, 0]])
    assert_allclose(fit(X, X.sum(axis=1)).predict(queries), queries[:, 0], atol=1e-3)
    errors = fit(X, X.sum(axis=1) + 0.1 * rng.normal(size=300)).predict(queries, True)[1]
    assert errors[1] > 1.5 * errors[0]


@pytest.mark.parametrize("d", [1, 3])
def test_intervals_follow_the_size_and_skew_of_the_noise(rng, d):
    below, above, lows = [], [], []
    for _ in range(10):
        X = rng.random((1600, d))
        y = np.exp(3 * X[:, 0]) * rng.gamma(2, 0.5, 1600)
        seen = y[:600] + 1000 * (rng.random(600) < 0.05)
        order = 600 + np.argsort(X[600:, 0])
        low, high = fit(X[:600], seen).predict_interval(X[order]).T
        below.append(y[order] < low), above.append(y[order] > high), lows.append(low)
    # By fifths of the curve. A share rests on 2,000 new rows and 1,200 training ones.
    assert_allclose(np.reshape([below, above], (2, 10, 5, -1)).mean(axis=(1, 3)), 0.05, atol=0.045)
    assert_allclose(np.mean([below, above]), 0.05, atol=0.015)
    assert np.min(lows) >= 0
