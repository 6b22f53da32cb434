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
from sklearn.linear_model import HuberRegressor, RANSACRegressor, TheilSenRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit import CorrentropyRegressor


def problem(rows=200, columns=3, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(rows, columns)), rng.uniform(1, 3, columns)
    return X, X @ truth + 2 + noise * rng.normal(size=rows), truth


def spoiled(rows=200, columns=3, **options):
    X, y, truth = problem(rows, columns, **options)
    y[: rows // 10] += 40
    X[-rows // 10 :] += 12
    return X, y, truth


def fit(X, y, weights=None, **options):
    return CorrentropyRegressor(**options).fit(X, y, weights)


def least_squares(X, y):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y, rcond=None)[0][:-1]


def error(coef, truth):
    return np.linalg.norm(coef - truth)


@parametrize_with_checks([CorrentropyRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bandwidth", ["auto", 0.4, 3.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_fit_is_a_maximum_of_correntropy(bandwidth, fit_intercept, rng):
    X, y, _ = spoiled()
    weights = rng.uniform(0.5, 2, len(y))
    model = fit(X, y, weights, bandwidth=bandwidth, fit_intercept=fit_intercept)
    assert bandwidth in ("auto", model.bandwidth_)
    assert fit_intercept or model.intercept_ == 0

    def loss(b):
        residuals = y - X @ b[:-1] - fit_intercept * b[-1]
        return -weights @ np.exp(-(residuals**2) / (2 * model.bandwidth_**2))

    found = np.r_[model.coef_, model.intercept_]
    assert_allclose(minimize(loss, found + 1e-3).x[:-1], model.coef_, atol=1e-5)


def test_the_width_is_as_wide_as_the_outliers_allow(rng):
    X, y, _ = problem(2000, noise=1.0)
    multiples = []
    for shift in (0, 100, 8, 5):
        model = fit(X, y + shift * (np.arange(2000) < 200))
        multiples.append(model.bandwidth_ / model.scale_)
    assert_allclose(multiples[:2], 3.2)
    assert multiples[1] > multiples[2] > multiples[3]


def test_a_huge_bandwidth_gives_least_squares():
    X, y, _ = spoiled()
    assert_allclose(fit(X, y, bandwidth=1e9).coef_, least_squares(X, y), rtol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(20, 1), (40, 10), (200, 5)])
@pytest.mark.parametrize("inputs", ["normal", "lognormal"])
def test_efficiency_on_normal_noise(shape, inputs, rng):
    ours = best = 0
    for _ in range(300):
        X, y = getattr(rng, inputs)(size=shape), rng.normal(size=shape[0])
        ours += np.sum((fit(X, y + X.sum(1)).coef_ - 1) ** 2)
        best += np.sum(least_squares(X, y) ** 2)
    assert best / ours > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("at_high_leverage", [False, True])
def test_beside_the_robust_regressors_of_scikit_learn(at_high_leverage):
    errors = []
    for seed in range(12):
        X, y, truth = problem(seed=seed)
        (X if at_high_leverage else y)[:40] += 20
        fits = [
            fit(X, y),
            HuberRegressor().fit(X, y),
            RANSACRegressor(random_state=0).fit(X, y).estimator_,
            TheilSenRegressor(max_subpopulation=500, random_state=0).fit(X, y),
        ]
        errors.append([error(model.coef_, truth) for model in fits])
    ours, *peers = np.mean(errors, axis=0)
    assert ours < 1.1 * min(peers)


@pytest.mark.parametrize(("rows", "columns"), [(300, 1), (300, 8), (5000, 4), (1500, 60)])
@pytest.mark.parametrize("share", [0.2, 0.35])
@pytest.mark.parametrize("kind", ["target", "tight cluster", "other plane", "sentinel"])
def test_outliers_cost_little_beyond_their_rows(rows, columns, share, kind):
    X, y, truth = problem(rows, columns)
    bad = int(share * rows)
    if kind == "target":
        y[:bad] = 1e3
    elif kind == "tight cluster":
        X[:bad], y[:bad] = 0.01 * X[:bad] + 15 / np.sqrt(columns), 0
    elif kind == "other plane":
        X[:bad] += 6
        y[:bad] = -X[:bad] @ truth
    else:
        X[:bad, 0] = 1e300
    model = fit(X, y)
    assert error(model.coef_, least_squares(X[bad:], y[bad:])) < np.sqrt(columns / rows) * 0.5
    assert model.scale_ == pytest.approx(0.5, rel=0.25)


def bumps(rng, rows, centres, width):
    return np.exp(-(((rng.uniform(0, centres - 1, (rows, 1)) - range(centres)) / width) ** 2) / 2)


PEAKED = {
    "wide bumps": lambda rng, rows: bumps(rng, rows, 12, 1.0),
    "narrow bumps": lambda rng, rows: bumps(rng, rows, 11, 0.2),
    "shares": lambda rng, rows: rng.dirichlet([0.02] * 5, rows),
    "decay": lambda rng, rows: np.exp(-rng.uniform(0, 40, (rows, 1))),
    "jittered flag": lambda rng, rows: (rng.random((rows, 1)) < 0.2) + 1e-9 * rng.random((rows, 1)),
    "rounded flag": lambda rng, rows: rng.choice([0.3, 0.1 + 0.2, 1], (rows, 1), p=[0.5, 0.3, 0.2]),
}


@pytest.mark.parametrize("kind", PEAKED)
@pytest.mark.parametrize(("rows", "bad"), [(100, 0), (400, 60), (3000, 450)])
def test_columns_whose_far_values_are_their_content(kind, rows, bad, rng):
    X = PEAKED[kind](rng, rows)
    truth = X @ rng.normal(20, 10, X.shape[1])
    y = truth + rng.normal(size=rows)
    y[:bad] += 100
    design = np.c_[X, np.ones(rows)][bad:]
    best = design @ np.linalg.lstsq(design, y[bad:], rcond=None)[0]
    assert np.sqrt(np.mean((fit(X, y).predict(X[bad:]) - best) ** 2)) < 0.15


@pytest.mark.parametrize("size", [1e2, 1e4, 1e9])
def test_far_values_that_are_errors_are_not_believed(size, rng):
    X, y, _ = problem()
    X[:40, 0] = size * rng.uniform(1, 2, 40)
    assert error(fit(X, y).coef_, least_squares(X[40:], y[40:])) < 0.05


def test_outliers_that_only_break_a_correlation(rng):
    X = rng.normal(size=(600, 1)) + 0.05 * rng.normal(size=(600, 12))
    y = X @ np.linspace(-20, 20, 12) + rng.normal(size=600)
    X[:120, 0] += 1
    assert error(fit(X, y).coef_, least_squares(X[120:], y[120:])) < 1.5


def test_outliers_near_enough_to_pull_narrow_the_width():
    X, y, truth = problem(5000, 1, noise=1.0)
    X[:1000], y[:1000] = 0.1 * X[:1000] + 6, 6 * truth + 2 - 4.5
    model = fit(X, y)
    assert model.bandwidth_ < 2
    assert error(model.coef_, truth) < 0.15


@pytest.mark.parametrize("rows", [600, 20_000])
def test_rare_categories_are_not_taken_for_outliers(rows, rng):
    groups = np.r_[np.repeat(np.arange(6), 15), rng.integers(6, 9, rows - 90)]
    X = np.c_[np.eye(9)[groups], rng.normal(size=rows)]
    clean = X @ np.r_[100 * rng.normal(size=9), 2]
    y = clean + rng.normal(size=rows)
    y[::5] += 500
    assert np.abs(fit(X, y).predict(X) - clean).max() < 1.2


def test_an_exact_fit_is_found_exactly():
    X, y, truth = spoiled(noise=0)
    model = fit(X, y)
    assert_allclose(np.r_[model.coef_, model.intercept_], np.r_[truth, 2], rtol=1e-12)
    assert model.bandwidth_ > 0


def test_counts_that_are_mostly_zero_keep_their_slope(rng):
    x = rng.random((5000, 1))
    model = fit(x, rng.poisson(0.4 * x[:, 0]))
    assert model.bandwidth_ > 1
    assert 0.2 < model.coef_[0] < 0.45


@pytest.mark.parametrize("level", [0.0, 2.5, 1e200])
def test_a_constant_target(level):
    model = fit(problem()[0], np.full(200, level))
    assert model.intercept_ == level
    assert not model.coef_.any()


def test_constant_and_dependent_columns():
    X, y, _ = spoiled()
    model, wider = fit(X, y), fit(np.c_[X, np.full(200, 7.0), X[:, 0]], y)
    assert wider.coef_[3] == 0
    assert_allclose(wider.coef_[[0, 4]], model.coef_[0] / 2, rtol=1e-3)
    assert_allclose(wider.intercept_, model.intercept_, rtol=1e-3)


def test_nearly_dependent_columns(rng):
    X = np.vander(np.linspace(1, 3, 500), 7)[:, :-1]
    clean = X @ rng.normal(size=6)
    y = clean + 1e-6 * rng.normal(size=500) + 10 * (rng.random(500) < 0.1)
    assert np.abs(fit(X, y).predict(X) - clean).max() < 1e-6


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 1), (5, 20), (4, 3), (20, 3000)])
def test_too_few_rows_are_interpolated(rows, columns):
    X, y, _ = problem(rows, columns)
    assert_allclose(fit(X, y).predict(X), y, rtol=1e-8)


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("factor", [1e-150, 1e-9, 20, 1e150])
def test_units_and_order_do_not_matter(rows, factor, rng):
    X, y, _ = spoiled(rows)
    units, order = np.array([factor, 1, 1 / factor]), rng.permutation(rows)
    model, other = fit(X, y), fit((X * units)[order], factor * y[order])
    assert_allclose(other.coef_ * units / factor, model.coef_, rtol=1e-8)
    assert_allclose(other.bandwidth_ / factor, model.bandwidth_, rtol=1e-8)


def test_offsets_do_not_matter():
    X, y, _ = spoiled()
    assert_allclose(fit(X + 1e9, y - 1e9).coef_, fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("shape", [(60_000, 12), (2000, 200)])
def test_threads_do_not_matter(shape):
    X, y, _ = problem(*shape)
    y[::5] += 40
    one, three = fit(X, y, n_threads=1), fit(X, y, n_threads=3)
    assert_array_equal(one.coef_, three.coef_)
    assert_array_equal(one.coef_stderr_, three.coef_stderr_)


def test_weights_are_relative_and_count_rows(rng):
    X, y, _ = spoiled()
    counts = rng.integers(0, 4, len(y))
    counts.flags.writeable = False
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(fit(X, y, counts).coef_, repeated.coef_, rtol=1e-10)
    assert_allclose(fit(X, y, 1e-30 * counts).coef_, repeated.coef_, rtol=1e-8)


@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(hold, rng):
    X = rng.integers(0, 60, (50, 2)).astype(float)
    y = X.sum(1) + rng.integers(0, 9, 50)
    assert_allclose(fit(hold(X), hold(y)).predict(hold(X)), fit(X, y).predict(X), rtol=1e-13)


@pytest.mark.parametrize("spoil", MISSING.values(), ids=MISSING)
def test_missing_values_are_refused_and_change_nothing(spoil):
    X, y, _ = problem()
    model = fit(X, y)
    before = pickle.dumps(model)
    for arguments in [(spoil(X[:, :2]), y), (X[:, :2], spoil(y)), (X, y, spoil(y**2))]:
        with pytest.raises(ValueError, match="row 3"):
            model.fit(*arguments)
    with pytest.raises(ValueError, match="row 3"):
        model.predict(spoil(X))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("spoil", NOT_REAL_SAMPLES.values(), ids=NOT_REAL_SAMPLES)
def test_other_values_are_refused(spoil):
    X, y, _ = problem()
    for arguments in [(spoil(X), y), (X, spoil(y))]:
        with pytest.raises((ValueError, TypeError)):
            fit(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [("bandwidth", 0), ("bandwidth", "scott"), ("max_iter", 0), ("fit_intercept", "no")],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fit(*problem()[:2], **{name: value})


def test_column_names_are_checked():
    X, y, _ = problem()
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="same order"):
        fit(frame, y).predict(frame[list("cba")])


@pytest.mark.parametrize("shape", [(21, 3), (333, 7), (2501, 3), (403, 70)])
@pytest.mark.parametrize("tails", [3, 100])
def test_repeated_fits_give_the_same_bits(shape, tails, rng):
    X, y = rng.standard_t(tails, shape), rng.standard_t(2, shape[0])
    # The arrays that are held move the next fit's own to other addresses.
    held = [(np.empty(k), pickle.dumps(fit(X, y))) for k in range(300, 316)]
    assert len({bits for _, bits in held}) == 1


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit(*problem()[:2], max_iter=1)


def test_a_pickle_of_format_1_loads():
    path = Path(__file__).parents[1] / "saved" / "v1" / "regressor.pickle"
    saved, X, predicted_then = pickle.loads(path.read_bytes())
    assert_allclose(saved.predict(X), predicted_then, rtol=1e-12)
    assert vars(saved).keys() == vars(clone(saved).fit(X, predicted_then)).keys()
    assert saved.coef_stderr_.shape == saved.coef_.shape
    assert np.isnan([*saved.coef_stderr_, saved.intercept_stderr_]).all()
    assert saved.inlier_mask_.size == 0


def test_an_unfitted_model_of_an_earlier_version_stays_unfitted():
    model = CorrentropyRegressor.__new__(CorrentropyRegressor)
    model.__setstate__(CorrentropyRegressor().__getstate__() | {"format_version": 2})
    assert vars(model) == vars(CorrentropyRegressor())


@settings(max_examples=150)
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
