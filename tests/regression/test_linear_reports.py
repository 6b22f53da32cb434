"""Tables as users hold them, the summary, and prediction intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from itlkit import CorrentropyRegressor

TOWNS = {"Bath": 0, "Leeds": -20, "York": 10}


def fit(X, y, weights=None, **options):
    return CorrentropyRegressor(**options).fit(X, y, weights)


def sales(rng, rows=300):
    days = rng.integers(0, 365, rows)
    X = pd.DataFrame(
        {
            "area": rng.uniform(40, 120, rows),
            "town": rng.choice(list(TOWNS), rows),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = 3 * X.area + X.town.map(TOWNS) + 0.1 * days + rng.normal(size=rows)
    return X, y.to_numpy() + 500 * (np.arange(rows) < 30)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_and_dates_get_named_coefficients(dtype, rng):
    X, y = sales(rng)
    model = fit(X.astype({"town": dtype}), y)
    assert model.coef_names_ == ["area", "town=Leeds", "town=York", "sold"]
    assert (np.abs(model.coef_ - [3, -20, 10, 0.1]) < 5 * model.coef_stderr_).all()
    days = (X.sold - pd.Timestamp("1970-01-01")).dt.days
    numbers = np.c_[X.area, X.town == "Leeds", X.town == "York", days]
    assert_allclose(model.predict(X), fit(numbers, y).predict(numbers), rtol=1e-9)


def test_without_an_intercept_every_level_has_a_coefficient(rng):
    X, y = sales(rng)
    model = fit(
        X[["town"]], X.town.map(TOWNS) + 0.01 * rng.normal(size=len(y)), fit_intercept=False
    )
    assert model.summary().names == [f"town={name}" for name in TOWNS]
    assert_allclose(model.coef_, list(TOWNS.values()), atol=0.01)


def test_an_unseen_level_has_the_mean_effect(rng):
    X, y = sales(rng)
    model = fit(X, y)
    assert model.predict(X.assign(town="Ely")).mean() == pytest.approx(model.predict(X).mean())
    assert np.isfinite(model.predict_interval(X.assign(town="Ely"))).all()


def test_a_single_level_leaves_only_the_intercept():
    model = fit(pd.DataFrame({"town": ["Ely"] * 7}), [1, 2, 3, 4, 5, 1e3, 3])
    assert model.coef_names_ == []
    assert_allclose(model.predict(pd.DataFrame({"town": ["Ely", "Bath"]})), 3, atol=0.2)


def test_rows_with_gaps_are_omitted(rng):
    X, y = sales(rng)
    X.loc[40, "area"], X.loc[41, "town"], y[42] = np.nan, None, np.nan
    model, whole = fit(X, y, nan_policy="omit"), ~np.isin(np.arange(300), [40, 41, 42])
    plain = fit(X[whole], y[whole])
    assert_array_equal(model.coef_, plain.coef_)
    assert_array_equal(model.inlier_mask_[whole], plain.inlier_mask_)
    assert not model.inlier_mask_[~whole].any()
    assert_array_equal(np.flatnonzero(np.isnan(model.predict(X))), [40, 41])
    assert_array_equal(np.flatnonzero(np.isnan(model.predict_interval(X)).all(1)), [40, 41])
    assert "; 3 more have missing values" in str(model.summary())


def test_the_summary_holds_the_fit_and_least_squares(rng):
    X, y = sales(rng)
    X, weights = X[["area", "town"]], np.r_[np.zeros(5), rng.uniform(1, 2, 295)]
    model = fit(X, y, weights)
    summary = model.summary()
    design = np.c_[np.ones(300), X.area, X.town == "Leeds", X.town == "York"]
    plain = np.linalg.solve(design.T * weights @ design, design.T @ (weights * y))
    assert summary.names == ["intercept", *model.coef_names_]
    assert_allclose(summary.least_squares, plain, rtol=1e-8)
    assert_allclose(summary.high[1:], model.coef_ + 1.96 * model.coef_stderr_)
    assert (summary.n_rows, summary.n_outliers) == (295, np.sum(~model.inlier_mask_[5:]))
    assert summary.to_pandas().loc["town=York", "coef"] == model.coef_[2]
    line = str(summary).splitlines()[2].split()
    assert (line[0], line[1], line[-1]) == ("area", f"{model.coef_[0]:.4g}", f"{plain[1]:.4g}")


def test_p_values_are_even_without_an_effect_and_agree_with_the_intervals(rng):
    tables = [fit(rng.normal(size=(40, 4)), rng.standard_t(4, 40)).summary() for _ in range(500)]
    p, low, high = (
        np.array([getattr(t, name) for t in tables]) for name in ("pvalue", "low", "high")
    )
    assert_array_equal(p < 0.05, (low > 0) | (high < 0))
    assert 0.015 < np.mean(p < 0.05) < 0.075
    assert 0.42 < np.mean(p < 0.5) < 0.55


NOISES = {
    "normal": lambda rng, X: rng.normal(size=len(X)),
    "heavy": lambda rng, X: rng.standard_t(3, len(X)),
    "skewed": lambda rng, X: rng.exponential(size=len(X)),
    "unequal": lambda rng, X: rng.normal(size=len(X)) * np.exp(X[:, 0] / 2),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("bad", [0, 30])
def test_prediction_intervals_hold_sound_targets(noise, bad, rng):
    inside = []
    for _ in range(30):
        X = rng.normal(size=(700, 2))
        y = 2 * X.sum(1) + NOISES[noise](rng, X)
        y[:bad] += 60
        low, high = fit(X[:300], y[:300]).predict_interval(X[300:], 0.8).T
        inside.append(np.c_[(low < y[300:]) & (y[300:] < high), X[300:, 0] > 0])
    covered, is_right = np.concatenate(inside).T
    assert 0.75 < covered[is_right].mean() < 0.85
    assert 0.75 < covered[~is_right].mean() < 0.85


def test_prediction_intervals_widen_far_from_the_rows_and_survive_pickling(rng):
    X = rng.normal(size=(100, 1))
    model = fit(X, X[:, 0] + rng.normal(size=100))
    ends = model.predict_interval([[0], [100]])
    assert np.ptp(ends[1]) > 4 * np.ptp(ends[0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval([[0], [100]]), ends)


def test_what_cannot_be_reported_is_refused():
    with pytest.raises(NotFittedError):
        CorrentropyRegressor().summary()
    model = fit([[0], [1]], [1, 3])
    assert np.isnan(model.summary().pvalue).all()
    with pytest.raises(ValueError, match="no more rows than coefficients"):
        model.predict_interval([[0]])
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval([[0]], coverage=1)
