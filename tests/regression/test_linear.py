"""The estimator's contract: what it maximises, its invariances, awkward and bad input."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit import CorrentropyRegressor


def problem(rng, rows=200, columns=3, noise=0.5):
    X, truth = rng.normal(size=(rows, columns)), rng.uniform(1, 3, columns)
    return X, X @ truth + 2 + noise * rng.normal(size=rows), truth


def spoiled(rng, rows=200, columns=3, **options):
    X, y, truth = problem(rng, rows, columns, **options)
    y[: rows // 10] += 40
    X[-rows // 10 :] += 12
    return X, y, truth


def fit(X, y, weights=None, **options):
    return CorrentropyRegressor(**options).fit(X, y, weights)


def least_squares(X, y):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y, rcond=None)[0][:-1]


@parametrize_with_checks([CorrentropyRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bandwidth", [0.4, 3.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_given_width_gives_a_maximum_of_correntropy(bandwidth, fit_intercept, rng):
    X, y, _ = spoiled(rng)
    y -= 2 * (not fit_intercept)
    weights = rng.uniform(0.5, 2, len(y))
    model = fit(X, y, weights, bandwidth=bandwidth, fit_intercept=fit_intercept)
    assert model.bandwidth_ == bandwidth
    assert fit_intercept or model.intercept_ == 0

    def loss(b):
        residuals = y - X @ b[:-1] - fit_intercept * b[-1]
        return -weights @ np.exp(-(residuals**2) / (2 * bandwidth**2))

    found = np.r_[model.coef_, model.intercept_]
    assert_allclose(minimize(loss, found + 1e-3).x[:-1], model.coef_, atol=1e-5)


def test_a_huge_bandwidth_gives_least_squares(rng):
    X, y, _ = spoiled(rng)
    assert_allclose(fit(X, y, bandwidth=1e9).coef_, least_squares(X, y), rtol=1e-8)


def test_an_exact_fit_is_found_exactly(rng):
    X, y, truth = spoiled(rng, noise=0)
    model = fit(X, y)
    assert_allclose(np.r_[model.coef_, model.intercept_], np.r_[truth, 2], rtol=1e-12)
    assert model.bandwidth_ > 0


@pytest.mark.parametrize("level", [0.0, 2.5, 1e200])
def test_a_constant_target(level, rng):
    model = fit(problem(rng)[0], np.full(200, level))
    assert model.intercept_ == level
    assert not model.coef_.any()


def test_constant_and_dependent_columns(rng):
    X, y, _ = spoiled(rng)
    model, wider = fit(X, y), fit(np.c_[X, np.full(200, 7.0), X[:, 0]], y)
    assert wider.coef_[3] == 0
    assert_allclose(wider.coef_[0], wider.coef_[4], rtol=1e-6)
    assert_allclose(
        [2 * wider.coef_[0], wider.intercept_], [model.coef_[0], model.intercept_], atol=0.05
    )


def test_nearly_dependent_columns(rng):
    X = np.vander(np.linspace(1, 3, 500), 7)[:, :-1]
    clean = X @ rng.normal(size=6)
    y = clean + 1e-6 * rng.normal(size=500) + 10 * (rng.random(500) < 0.1)
    assert np.abs(fit(X, y).predict(X) - clean).max() < 2e-6


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 1), (5, 20), (4, 3), (20, 3000)])
def test_too_few_rows_are_interpolated(rows, columns, rng):
    X, y, _ = problem(rng, rows, columns)
    assert_allclose(fit(X, y).predict(X), y, rtol=1e-8)


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("factor", [1e-150, 1e-9, 20, 1e150])
def test_units_and_order_do_not_matter(rows, factor, rng):
    X, y, _ = spoiled(rng, rows)
    units, order = np.array([factor, 1, 1 / factor]), rng.permutation(rows)
    model, other = fit(X, y), fit((X * units)[order], factor * y[order])
    assert_allclose(other.coef_ * units / factor, model.coef_, rtol=1e-5)
    assert_allclose(other.bandwidth_ / factor, model.bandwidth_, rtol=1e-3)


def test_offsets_do_not_matter(rng):
    X, y, _ = spoiled(rng)
    assert_allclose(fit(X + 1e9, y - 1e9).coef_, fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("shape", [(60_000, 12), (2000, 200)])
def test_threads_do_not_matter(shape, rng):
    X, y, _ = problem(rng, *shape)
    y[::5] += 40
    one, three = fit(X, y, n_threads=1), fit(X, y, n_threads=3)
    assert_array_equal(one.coef_, three.coef_)
    assert_array_equal(one.coef_stderr_, three.coef_stderr_)


def test_weights_are_relative_and_count_rows(rng):
    X, y, _ = spoiled(rng)
    counts = rng.integers(0, 4, len(y))
    counts.flags.writeable = False
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(fit(X, y, counts).coef_, repeated.coef_, rtol=1e-10)
    assert_allclose(fit(X, y, 1e-30 * counts).coef_, repeated.coef_, rtol=1e-8)


@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(hold, rng):
    X = rng.integers(0, 60, (50, 2)).astype(float)
    y = X.sum(1) + rng.integers(0, 9, 50)
    model = fit(hold(X), hold(y), discrete=False)
    assert_allclose(model.predict(hold(X)), fit(X, y).predict(X), rtol=1e-13)


@pytest.mark.parametrize("spoil", MISSING.values(), ids=MISSING)
def test_missing_values_are_refused_and_change_nothing(spoil, rng):
    X, y, _ = problem(rng)
    model = fit(X, y)
    before = pickle.dumps(model)
    for arguments in [(spoil(X[:, :2]), y), (X[:, :2], spoil(y)), (X, y, spoil(y**2))]:
        with pytest.raises(ValueError, match="row 3"):
            model.fit(*arguments)
    with pytest.raises(ValueError, match="row 3"):
        model.predict(spoil(X))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("spoil", NOT_REAL_SAMPLES.values(), ids=NOT_REAL_SAMPLES)
def test_other_targets_are_refused(spoil, rng):
    X, y, _ = problem(rng)
    with pytest.raises((ValueError, TypeError)):
        fit(X, spoil(y))


@pytest.mark.parametrize(
    ("name", "value"),
    [("bandwidth", 0), ("bandwidth", "scott"), ("max_iter", 0), ("fit_intercept", "no")],
)
def test_bad_settings_are_named(name, value, rng):
    with pytest.raises((ValueError, TypeError), match=name):
        fit(*problem(rng)[:2], **{name: value})


def test_column_names_are_checked(rng):
    X, y, _ = problem(rng)
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="same order"):
        fit(frame, y).predict(frame[list("cba")])


@pytest.mark.parametrize("shape", [(21, 3), (333, 7), (2501, 3), (403, 70)])
@pytest.mark.parametrize("tails", [3, 100])
def test_repeated_fits_give_the_same_bits(shape, tails, rng):
    X, y = rng.standard_t(tails, shape), rng.standard_t(2, shape[0])
    # The arrays that are held move the next fit's own to other addresses.
    held = [(np.empty(k), pickle.dumps(fit(X, y))) for k in range(300, 308)]
    assert len({bits for _, bits in held}) == 1


def test_stopping_early_warns(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit(*problem(rng)[:2], bandwidth=0.3, max_iter=1)


def test_a_pickle_of_format_1_loads():
    path = Path(__file__).parents[1] / "saved" / "v1" / "regressor.pickle"
    saved, X, predicted_then = pickle.loads(path.read_bytes())
    assert_allclose(saved.predict(X), predicted_then, rtol=1e-12)
    assert vars(saved).keys() == vars(clone(saved).fit(X, predicted_then)).keys()
    assert saved.coef_stderr_.shape == saved.coef_.shape
    assert np.isnan([*saved.coef_stderr_, saved.intercept_stderr_]).all()
    assert saved.inlier_mask_.size == 0
    assert_array_equal(saved.summary().coef[1:], saved.coef_)
    with pytest.raises(ValueError, match="fitted again"):
        saved.predict_interval(X)


def test_an_unfitted_model_of_an_earlier_version_stays_unfitted():
    model = CorrentropyRegressor.__new__(CorrentropyRegressor)
    model.__setstate__(CorrentropyRegressor().__getstate__() | {"format_version": 2})
    assert vars(model) == vars(CorrentropyRegressor())


@settings(max_examples=100)
@given(st.data(), st.integers(1, 25), st.integers(1, 5), st.booleans())
def test_any_finite_table_gives_a_finite_fit_or_a_clear_error(data, rows, columns, fit_intercept):
    cells = st.floats(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
    table = data.draw(arrays(float, (rows, columns + 2), elements=cells))
    weights = data.draw(st.sampled_from([None, np.abs(table[:, -1])]))
    bandwidth = data.draw(st.just("auto") | st.floats(1e-300, 1e300))
    try:
        model = fit(
            table[:, :-2], table[:, -2], weights, bandwidth=bandwidth, fit_intercept=fit_intercept
        )
    except ValueError as problem:
        refusal = str(problem)
    else:
        assert np.isfinite([*model.coef_, model.intercept_]).all()
        assert model.bandwidth_ > 0
        assert not (model.coef_stderr_ < 0).any()
        return
    assert any(cause in refusal for cause in ("overflows", "zero weight"))
