"""The standard errors and the mask of inliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from itlkit import CorrentropyRegressor, reference


def fit(X, y, weights=None, **options):
    return CorrentropyRegressor(**options).fit(X, y, weights)


def errors_of(model):
    return np.r_[model.coef_stderr_, model.intercept_stderr_]


def table(rng, rows, columns):
    X = 3 + rng.normal(size=(rows, columns)) * np.linspace(1, 2, columns)
    y = X.sum(1) + rng.normal(size=rows)
    y[::10] += 25
    return X, y


@pytest.mark.parametrize("shape", [(15, 1), (61, 5), (5003, 2), (700, 70)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_errors_agree_with_the_reference(shape, fit_intercept, rng):
    X, y = table(rng, *shape)
    model = fit(X, y, bandwidth=3.0, fit_intercept=fit_intercept)
    design = np.c_[X, np.ones(len(X))] if fit_intercept else X
    plain = reference.correntropy_standard_errors(design, y - model.predict(X), 3.0)
    assert_allclose(errors_of(model)[: len(plain)], plain, rtol=1e-6)
    assert fit_intercept or model.intercept_stderr_ == 0


@pytest.mark.parametrize("shape", [(30, 2), (150, 8)])
@pytest.mark.parametrize("kind", ["clean", "scattered", "shifted", "far", "unequal", "weighted"])
def test_intervals_cover_95_percent(kind, shape, rng):
    bad, covered = shape[0] // 10, []
    for _ in range(2400 // (shape[1] + 1)):
        X, noise = rng.normal(size=shape), rng.normal(size=shape[0])
        y = 2 * X.sum(1) + 2 + noise * (np.exp(X[:, 0] / 3) if kind == "unequal" else 1)
        y[:bad] += {"scattered": 30 * rng.normal(size=bad), "shifted": 10}.get(kind, 0)
        X[:bad] += 10 * (kind == "far")
        model = fit(X, y, rng.uniform(0.2, 2, len(y)) if kind == "weighted" else None)
        covered.append(np.abs(np.r_[model.coef_, model.intercept_] - 2) < 1.96 * errors_of(model))
    rates = np.mean(covered, axis=1)
    slack = 4 * rates.std() / np.sqrt(len(rates))
    assert 0.935 - slack < rates.mean() < 0.965 + slack


def test_a_rare_category_has_the_error_of_its_few_rows(rng):
    X = np.c_[rng.normal(size=400), np.arange(400) == 0]
    model = fit(X, X @ [1, 5] + rng.normal(size=400))
    assert model.coef_stderr_[1] == pytest.approx(1, rel=0.3)


def test_whole_weights_count_rows_and_others_are_relative(rng):
    X, y = table(rng, 200, 3)
    counts, shares = rng.integers(0, 4, 200), rng.uniform(1, 2, 200)
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(errors_of(fit(X, y, counts)), errors_of(repeated), rtol=1e-8)
    assert_allclose(errors_of(fit(X, y, 1e9 * shares)), errors_of(fit(X, y, shares)), rtol=1e-8)


def test_copies_of_measured_rows_are_no_new_evidence(rng):
    X, y = table(rng, 200, 3)
    once, nine = fit(X, y), fit(X.repeat(9, axis=0), y.repeat(9))
    assert_allclose(nine.coef_, once.coef_, rtol=1e-10)
    assert_allclose(errors_of(nine), errors_of(once), rtol=1e-8)


def test_rows_that_are_equal_by_chance_all_count(rng):
    x = rng.integers(0, 3, (4000, 1))
    model = fit(x, x[:, 0] + rng.binomial(4, 0.5, 4000))
    assert model.coef_stderr_[0] == pytest.approx(np.sqrt(1.5 / 4000), rel=0.2)


@pytest.mark.parametrize("factor", [1e-150, 20, 1e150])
def test_errors_follow_the_units(factor, rng):
    X, y = table(rng, 200, 2)
    model, other = fit(X, y), fit(X * [factor, 1], y * factor)
    assert_allclose(errors_of(other), errors_of(model) * [1, factor, factor], rtol=1e-7)
    assert_array_equal(other.inlier_mask_, model.inlier_mask_)


def test_errors_are_unknown_without_spare_rows(rng):
    model = fit(rng.normal(size=(3, 2)), rng.normal(size=3))
    assert np.isnan(errors_of(model)).all()
    assert model.inlier_mask_.all()


def test_the_mask_covers_every_row_in_the_order_given(rng):
    X, y = table(rng, 200, 2)
    X[5, 0] = 1e308
    model = fit(X, y, np.arange(200) >= 3)
    wrong = (np.arange(200) % 10 == 0) | (np.arange(200) == 5)
    assert not model.inlier_mask_[wrong].any()
    assert model.inlier_mask_[[1, 2]].any()
    assert model.inlier_mask_[~wrong].mean() > 0.95


@pytest.mark.parametrize("offset", [0, 1e9])
def test_rounding_makes_no_outliers_in_an_exact_fit(offset, rng):
    X = rng.integers(0, 50, (100, 2)) + offset
    y = (X - offset) @ [1 / 3, 1 / 7]
    y[:10] += 1
    assert_array_equal(fit(X, y).inlier_mask_, np.arange(100) >= 10)
