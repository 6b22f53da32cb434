"""Kinds of table on which a robust linear fit is easily wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from itlkit import CorrentropyRegressor


def fit(X, y, weights=None):
    return CorrentropyRegressor().fit(X, y, weights)


def least_squares(X, y):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y, rcond=None)[0][:-1]


@pytest.fixture(scope="module")
def sm():
    return pytest.importorskip("statsmodels.api")


@pytest.mark.parametrize("rows", [12, 300, 5000])
@pytest.mark.parametrize("standardised", [False, True])
def test_one_quantity_in_two_units_shares_its_effect(rows, standardised, rng):
    celsius = rng.normal(15, 8, rows).astype(np.float32)
    X, units = np.c_[celsius, celsius + np.float32(273.15)], 1
    if standardised:
        X, units = (X - X.mean(0)) / X.std(0), X.std(0)
    model = fit(X, 2 * celsius + rng.normal(size=rows))
    assert_allclose(model.coef_ / units, 1, atol=0.07)


@pytest.mark.parametrize("size", [1e4, 1e5, 1e6])
def test_two_units_in_float32_share_their_effect_far_from_zero(size, rng):
    z = rng.normal(size=500)
    feet = (size + z).astype(np.float32)
    model = fit(np.c_[feet, feet * np.float32(0.3048)], 2 * z + rng.normal(size=500))
    assert_allclose(model.coef_ * [1, 0.3048], 1, atol=0.15)


def test_few_rows_do_not_find_an_effect_in_rounding_by_chance(rng):
    largest = [
        np.abs(fit(np.c_[c, c + np.float32(273.15)], 2 * c + rng.normal(size=15)).coef_).max()
        for c in rng.normal(15, 8, (1000, 15)).astype(np.float32)
    ]
    assert np.sum(np.greater(largest, 2)) <= 2


def test_a_cubic_in_raw_years_is_kept(rng):
    years = np.arange(2000.0, 2020)
    X, truth = np.vander(years, 4)[:, :3], (years - 2010) ** 3 / 25
    assert_allclose(fit(X, truth + rng.normal(size=20)).predict(X), truth, atol=2)


@pytest.mark.parametrize(("span", "degree"), [(15, 3), (5, 3), (15, 4), (60, 5)])
def test_powers_of_a_few_raw_years_are_kept_beside_a_repeated_column(span, degree, rng):
    years = 2000.0 + np.arange(180) % span
    X = np.c_[np.vander(years, degree + 1)[:, :-1], years]
    truth = 20 * (2 * (years - years.mean()) / span) ** degree
    model = fit(X, truth + 0.1 * rng.normal(size=180) + 30 * (rng.random(180) < 0.05))
    assert_allclose(model.predict(X), truth, atol=0.15)
    assert_allclose(model.coef_[-1], model.coef_[-2], rtol=1e-2)


@pytest.mark.parametrize("stored", [lambda x: x, lambda x: x.round(8), lambda x: x.astype("f4")])
def test_two_units_in_a_float64_table_share_their_effect(stored, rng):
    for celsius, other in rng.normal(15, 8, (20, 2, 200)):
        X = np.c_[stored(celsius), stored(1.8 * celsius + 32), other]
        model = fit(X, 2 * celsius + other + rng.normal(size=200))
        assert_allclose(model.coef_ * [1, 1.8, 1], 1, atol=0.05)


def test_a_faint_difference_between_columns_is_kept_if_it_matters(rng):
    common, faint = rng.normal(size=(2, 300))
    model = fit(np.c_[common, common + 3e-6 * faint], faint + rng.normal(size=300))
    assert_allclose(3e-6 * model.coef_, [-1, 1], atol=0.2)


def test_the_stack_loss_data(sm):
    data = sm.datasets.stackloss.load_pandas()
    model = fit(data.exog, data.endog)
    assert_array_equal(np.flatnonzero(~model.inlier_mask_) + 1, [1, 3, 4, 21])
    assert_allclose(model.coef_, [0.81, 0.53, -0.07], atol=0.05)  # statsmodels' RLMDetSMM.


def test_a_few_far_rows_do_not_reverse_a_slope_in_resamples(rng):
    x = np.r_[0.11 * rng.normal(size=43), np.full(4, -0.9)]
    y = np.r_[3 * x[:43], np.ones(4)] + 0.38 * rng.normal(size=47)
    slopes = [fit(x[rows, None], y[rows]).coef_[0] for rows in rng.integers(0, 47, (200, 47))]
    assert np.mean(np.less(slopes, 0)) < 0.08


@pytest.mark.parametrize(("rows", "slope"), [(30, 1.3), (50, 0.8), (200, 0.5)])
def test_far_wrong_values_do_not_erase_a_weak_effect(rows, slope, rng):
    erased = 0
    for _ in range(100):
        X = rng.normal(size=(rows, 2))
        y = X @ [slope, 1] + rng.normal(size=rows)
        X[: rows // 5, 0] = 10 + 0.1 * rng.normal(size=rows // 5)
        erased += fit(X, y).coef_[0] < slope / 4
    assert erased <= 5


def test_one_mistyped_input_is_found_in_a_small_table(rng):
    found = 0
    for _ in range(100):
        X = rng.normal(size=(20, 1))
        y = 1.5 * X[:, 0] + rng.normal(size=20)
        X[0] += 100
        found += not fit(X, y).inlier_mask_[0]
    assert found >= 93


@pytest.mark.parametrize(("rows", "shift"), [(50, 6), (200, 5)])
def test_near_outliers_barely_pull(rows, shift, rng):
    intercepts = []
    for _ in range(100):
        X = rng.normal(size=(rows, 2))
        y = X.sum(1) + rng.normal(size=rows) + shift * (np.arange(rows) < rows // 5)
        intercepts.append(fit(X, y).intercept_)
    assert np.mean(intercepts) < 0.08  # Least squares is off by 1 or more.


def test_a_target_that_is_mostly_zero(sm):
    data = sm.datasets.fair.load_pandas()
    model = fit(data.exog, data.endog)
    assert model.scale_ > 0.5
    assert -0.45 < model.coef_[0] < -0.15
    assert model.inlier_mask_[data.endog > 0].mean() > 0.75


@pytest.mark.parametrize("zeros", [0.4, 0.55, 0.9])
@pytest.mark.parametrize("rows", [200, 5000])
def test_the_rows_beside_a_common_target_matter(zeros, rows, rng):
    X = rng.normal(size=(rows, 2))
    y = (X[:, 0] + rng.normal(size=rows)).clip(min=0) + 0.2 * rng.exponential(size=rows)
    y[y < np.quantile(y, zeros)] = 0
    assert fit(X, y).coef_[0] > 0.5 * least_squares(X, y)[0]


@pytest.mark.parametrize("rows", [300, 10_000])
@pytest.mark.parametrize("intercept", [0, 8])
def test_a_majority_of_all_zero_rows(rows, intercept, rng):
    X = rng.normal(size=(rows, 3))
    y = X @ [1, 2, 3] + intercept + rng.normal(size=rows)
    X[: 7 * rows // 10] = y[: 7 * rows // 10] = 0
    model = fit(X, y)
    assert model.scale_ == pytest.approx(1, rel=0.2)
    assert_allclose(model.coef_, [1, 2, 3], atol=0.35)


def test_a_sloping_plane_is_exact_though_most_targets_are_zero(rng):
    X = np.c_[rng.exponential(size=400) * (rng.random(400) < 0.4), rng.normal(size=400)]
    y = 3 * X[:, 0]
    y[:30] += rng.uniform(1, 5, 30)
    model = fit(X, y)
    assert_allclose(model.coef_, [3, 0], atol=1e-10)
    assert_array_equal(model.inlier_mask_, np.arange(400) >= 30)


def test_firms_of_unequal_noise(sm, rng):
    data = sm.datasets.grunfeld.load_pandas().data
    firms = np.unique(data.firm, return_inverse=True)[1]
    X, y = np.c_[data.value, data.capital, np.eye(11)[firms]], data.invest.to_numpy()
    assert np.bincount(firms, fit(X, y).inlier_mask_).min() >= 15
    ours = theirs = 0
    for held in np.split(rng.permutation(220), 10):
        rest = np.delete(X, held, axis=0), np.delete(y, held)
        ours += np.abs(y[held] - fit(*rest).predict(X[held])).sum()
        theirs += np.abs(y[held] - sm.RLM(*rest[::-1]).fit().predict(X[held])).sum()
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("noisy", [0, 3])
def test_a_noisy_group_is_kept_with_or_without_its_own_flag(noisy, rng):
    groups = np.arange(400) % 5
    X = np.c_[np.eye(5)[groups, 1:], rng.normal(size=400)]
    y = X.sum(1) + rng.normal(size=400) * np.where(groups == noisy, 30, 1)
    assert fit(X, y).inlier_mask_[groups == noisy].mean() > 0.8


def test_small_groups_with_outliers_do_not_raise_the_scale(rng):
    X = np.eye(30)[np.arange(300) % 30]
    y = rng.normal(size=300) + 100 * rng.normal(size=300) * (rng.random(300) < 0.2)
    assert fit(X, y).scale_ < 2.5


@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("correlation", [0, 0.9])
@pytest.mark.parametrize("kind", ["scattered", "shifted", "other plane", "cluster", "inflated"])
def test_many_columns(kind, correlation, noise, rng):
    X, truth = rng.normal(size=(1000, 70)), rng.normal(size=70)
    for column in range(1, 70):
        X[:, column] += correlation * X[:, column - 1]
    y = X @ truth + noise * rng.normal(size=1000)
    if kind == "cluster":
        X[:200], y[:200] = 0.3 * X[:200] + 3 * np.sign(truth), 0
    elif kind == "inflated":
        X[:200] *= 5
    else:
        spoil = {"scattered": 99 * rng.normal(size=200), "shifted": 20, "other plane": -2 * y[:200]}
        y[:200] += spoil[kind]
    model, best = fit(X, y), least_squares(X[200:], y[200:])
    assert np.linalg.norm(model.coef_ - truth) < 1.4 * np.linalg.norm(best - truth)
    assert model.scale_ == pytest.approx(noise, rel=0.2)


def test_a_few_far_values_in_one_of_many_columns(rng):
    slopes = []
    for _ in range(8):
        X = rng.normal(size=(1100, 200))
        y = 0.45 * X.sum(1) + rng.normal(size=1100)
        X[:15, 0] = 14
        slopes.append(fit(X, y).coef_[0])
    assert np.mean(slopes) > 0.35


def test_a_dependence_that_runs_through_many_columns(rng):
    # Every pivot of the Gram matrix is large, yet one eigenvalue is 0 but for rounding.
    for _ in range(8):
        X = rng.normal(size=(800, 70))
        X[:, 1:] -= 3 * X[:, :-1]
        model = fit(X, X[:, 20:].sum(1) + rng.normal(size=800))
        assert_allclose(model.coef_, np.arange(70) >= 20, atol=0.2)
        assert model.coef_stderr_.min() > 1e-3
