"""KernelRegressor against the textbook and statsmodels, and as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import itlkit as itl
from itlkit import KernelRegressor, reference
from rates import usually

MODES = {
    "adaptive": ({}, 1),
    "one width": ({"adaptive": False}, 1),
    "plain": ({"robust": False}, 1),
    "given": ({"bandwidth": 0.1}, 1),
    "table": ({}, 3),
    "plain constants": ({"robust": False, "degree": 0}, 2),
}
each_mode = pytest.mark.parametrize(("options", "d"), MODES.values(), ids=MODES)


def wave(rng, n=200, d=1, outliers=0):
    X = rng.random((n, d))
    y = np.sin(6 * X[:, 0]) + X[:, -1] ** 2 + 0.2 * rng.normal(size=n)
    y[:outliers] += rng.uniform(2, 4, outliers)
    return X, y


def answers(X, y, queries, weights=None, **options):
    model = KernelRegressor(**options).fit(X, y, weights)
    return np.array(model.predict(queries, return_std=True))


@parametrize_with_checks([KernelRegressor(), KernelRegressor(degree=0, robust=False)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize(("n", "d"), [(9, 1), (130, 1), (301, 2), (70, 4)])
def test_the_textbook_fit_is_weighted_least_squares(rng, n, d, degree):
    X, y = wave(rng, n, d)
    widths = rng.uniform(0.1, 0.2, d) * d
    found = KernelRegressor(widths, degree=degree, robust=False).fit(X, y).predict(X)
    assert_allclose(found, reference.local_regression(X, y, X, widths, degree), atol=1e-6)


@pytest.mark.parametrize("d", [1, 3])
def test_a_robust_fit_at_a_given_width_is_the_textbooks_under_its_weights(rng, d):
    X, y = wave(rng, 300, d)
    y[:30] += 1000
    model = KernelRegressor(0.15 * d).fit(X, y)
    assert not model.inlier_mask_[:30].any()
    weights = model.robust_weights_.copy()
    plain = KernelRegressor(0.15 * d, robust=False).fit(X, y, weights)
    assert_allclose(model.predict(X[weights == 1]), plain.predict(X[weights == 1]), atol=1e-5)


def test_the_fast_sums_match_direct_ones(rng):
    X, y = wave(rng, 30_000, 2)
    queries, widths = rng.random((30_000, 2)), np.array([0.05, 0.4])
    model = KernelRegressor(widths, robust=False).fit(X, y)
    expected = [model.predict(query[None])[0] for query in queries[:20]]
    assert_allclose(model.predict(queries)[:20], expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # Of its random generator.
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("d", [1, 2])
def test_statsmodels_gives_the_same_values_on_numbers(rng, d, degree):
    regression = pytest.importorskip("statsmodels.nonparametric.kernel_regression")
    X, y = wave(rng, 60, d)
    ours = KernelRegressor(degree=degree, robust=False).fit(X, y)
    theirs = regression.KernelReg(y, X, "c" * d, ["lc", "ll"][degree], ours.bandwidth_)
    assert_allclose(ours.predict(X), theirs.fit(X)[0], atol=1e-4)


@usually()
@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("tied", [False, True])
def test_the_chosen_widths_minimise_the_leave_one_out_error(rng, degree, tied):
    X = rng.integers(0, 6, (100, 2)) / 6 if tied else rng.random((100, 2))
    y = np.sin(5 * X).sum(axis=1) + 0.3 * rng.normal(size=100)
    widths = KernelRegressor(degree=degree, robust=False).fit(X, y).bandwidth_
    least = reference.loo_regression_error(X, y, widths, degree)
    for step in np.r_[np.eye(2), -np.eye(2)]:
        assert reference.loo_regression_error(
            X, y, widths * np.exp(0.05 * step), degree
        ) > least * (1 - 1e-5)


@each_mode
def test_order_layout_and_threads_change_no_bit(rng, options, d):
    X, y = wave(rng, 1500, d, outliers=30)
    order = rng.permutation(len(y))
    expected = answers(X, y, X[:99], n_threads=1, **options)
    found = answers(np.asfortranarray(X[order]), y[order], X[:99], n_threads=3, **options)
    assert_array_equal(found, expected)


@each_mode
@pytest.mark.parametrize(("factor", "shift"), [(1e-150, 0), (1e150, 0), (20, 1e7)])
def test_units_do_not_matter(rng, options, d, factor, shift):
    X, y = wave(rng, d=d, outliers=5)
    scaled = {k: v * factor if k == "bandwidth" else v for k, v in options.items()}
    fitted, errors = answers(X * factor + shift, y * factor + shift, X * factor + shift, **scaled)
    expected = answers(X, y, X, **options)
    assert_allclose([(fitted - shift) / factor, errors / factor], expected, atol=1e-4)


@each_mode
def test_whole_weights_are_repeated_rows(rng, options, d):
    X, y = wave(rng, d=d)
    counts = rng.integers(0, 4, len(y))
    repeated = answers(X.repeat(counts, axis=0), y.repeat(counts), X, **options)
    assert_array_equal(answers(X, y, X, counts, **options), repeated)
    assert_array_equal(answers(X, y, X, 0.1 * counts, **options), repeated)


@each_mode
def test_a_pickle_gives_the_same_errors(rng, options, d):
    X, y = wave(rng, d=d)
    model = KernelRegressor(**options).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(3 * X - 1, True), model.predict(3 * X - 1, True))


def test_a_frame_of_levels_gives_what_its_codes_do(rng):
    X, y = wave(rng, 300)
    codes, flag = rng.integers(0, 3, 300), rng.random(300) < 0.5
    y += np.array([0, 2, -1])[codes] + flag
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.array(list("abc"))[codes], "flag": flag})
    coded = np.c_[X, codes, flag]
    expected = answers(coded, y, coded, discrete=[1, 2])
    assert_array_equal(answers(frame, y, frame), expected)
    assert_array_equal(answers(frame.astype({"kind": "category"}), y, frame), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": "scott"}, "bandwidth must be 'auto'"),
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"bandwidth": [1, 2, 3]}, "one for each of 2 columns"),
        ({"bandwidth": np.eye(2)}, "one for each of 2 columns"),
        ({"degree": 2}, "degree must be at most 1"),
        ({"robust": "no"}, "robust must be True or False"),
        ({"adaptive": True, "bandwidth": 1}, "chooses its own widths"),
        ({"discrete": ["z"]}, "discrete must"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_a_bad_option_is_named_and_leaves_the_old_fit(rng, options, message):
    X, y = wave(rng, d=2)
    model = KernelRegressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**options).fit(X, -y)
    assert_array_equal(model.set_params(n_threads=None).predict(X), before)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [1], [2]], [0, np.nan, 1], "y must be finite.*row 1"),
        ([[0], [1], [np.inf]], [0, 1, 2], "X must be finite.*row 2"),
        ([[0], [1], [2]], [0, 1], "each of 3 rows"),
        ([0, 1, 2], [0, 1, 2], "Reshape"),
        ([[-1e308], [0], [1e308]], [0, 1, 2], "X must span.*column 0"),
        ([[0], [1], [2]], [-1e308, 0, 1e308], "y must span"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        KernelRegressor().fit(X, y)


def test_the_plot_shows_the_curve_its_band_and_the_outliers(rng):
    X, y = wave(rng, outliers=7)
    ax = itl.plot.regression(pd.Series(X[:, 0], name="dose"), pd.Series(y, name="effect"))
    nodes, curve = ax.lines[0].get_data()
    fitted, errors = answers(X, y, nodes[:, None])
    rows, outliers, band = ax.collections
    assert_allclose(curve, fitted)
    assert_allclose(band.get_paths()[0].vertices[:, 1].max(), max(fitted + 1.96 * errors), 1e-4)
    kept = KernelRegressor().fit(X, y).inlier_mask_
    assert not kept[:7].all()
    assert_array_equal(outliers.get_offsets(), np.c_[X, y][~kept])
    assert_array_equal(rows.get_offsets(), np.c_[X, y][kept])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect")


def test_the_plot_gives_each_level_a_point(rng):
    codes = np.arange(90) % 3
    ax = itl.plot.regression(np.array(list("abc"))[codes], codes**2 + rng.normal(0, 0.1, 90))
    assert [label.get_text() for label in ax.get_xticklabels()] == list("abc")
    assert_allclose(ax.lines[0].get_ydata(), [0, 1, 4], atol=0.1)
    with pytest.raises(ValueError, match="one column"):
        itl.plot.regression(np.eye(3), [1, 2, 3])


def test_rows_with_gaps_are_fitted_and_predicted(rng):
    X, y = wave(rng, 600, 3)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=rng.choice(["a", "b", None], 600))
    y += 2 * frame.kind.isna()
    frame.loc[:199, "x1"] = np.nan
    model = KernelRegressor(nan_policy="omit").fit(frame, y)
    assert np.std(model.predict(frame) - y) < 0.3
    assert model.inlier_mask_.mean() > 0.95
    assert model.bandwidth_.shape == (4,)
    assert np.isfinite(model.predict_interval(frame.assign(x0=np.nan))).all()


def test_one_column_with_gaps_loses_those_rows(rng):
    X, y = wave(rng)
    expected = answers(X[2:], y[2:], X[2:])
    X[0], y[1] = np.nan, np.nan
    model = KernelRegressor(nan_policy="omit").fit(X, y)
    assert_array_equal(model.predict(X[2:], return_std=True), expected)
    assert not model.inlier_mask_[:2].any()
    assert np.isnan(model.predict_interval(X)[0]).all()


@pytest.mark.parametrize("coverage", [0, 1, 95, "most"])
def test_a_bad_coverage_is_named(rng, coverage):
    X, y = wave(rng)
    with pytest.raises((ValueError, TypeError), match="coverage must"):
        KernelRegressor().fit(X, y).predict_interval(X, coverage)
